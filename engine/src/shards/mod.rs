//! Scatter and gather: a coordinator asks each shard for its best hits and merges them.

mod coordinator;
mod faults;
mod hybrid;
mod knn;
mod shard;
mod splits;

pub use coordinator::Coordinator;
pub use faults::{FaultKind, ShardFault};
pub use knn::Graph;
pub use splits::SplitSet;
