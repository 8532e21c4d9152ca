//! Finding the best hits: one order, one [`TopK`], and bounds that let most of the index go unread.

mod collector;
mod fetch;
mod order;
mod pruning;
mod rank;
mod segment_key;
mod segment_order;
mod top_k;

pub use fetch::fetch;
pub use order::HitOrder;
pub use pruning::{HitSearch, Matches};
pub use segment_order::follows_index_sort;
pub use top_k::{Candidate, Group, TopK};
