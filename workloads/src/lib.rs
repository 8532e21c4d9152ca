//! Generated corpora, random cases and workload folders for tiebreak.

mod case;
mod options;
mod workload;

pub use case::*;
pub use options::*;
pub use workload::*;
