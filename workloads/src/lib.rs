//! Generated corpora, random cases and workload folders for tiebreak.
//!
//! A [`Workload`] is a dataset with named searches. It comes from a built-in generator, a workload
//! folder, a bare corpus file or an OpenSearch Benchmark folder.
//!
//! ```
//! use tiebreak_workloads::{Options, Workload};
//!
//! let mut options = Options::default();
//! options.generator.docs = Some(1_000);
//! let workload = Workload::open("http_logs", &options)?;
//! assert_eq!(workload.dataset.corpus.doc_count(), 1_000);
//! assert!(workload.case("hourly_agg_with_filter").is_some());
//! # Ok::<(), tiebreak_model::DatasetError>(())
//! ```

mod benchmark;
mod case;
mod corpus;
mod derive;
mod folder;
mod generated;
mod index_body;
mod infer;
mod options;
pub mod random;
mod workload;

pub use case::*;
pub use corpus::{FileCorpus, MAX_LINE_BYTES};
pub use generated::{DOCS_PER_HOUR, TIMESTAMP, hybrid};
pub use options::*;
pub use workload::*;

use tiebreak_model::DatasetError;

/// An error in the user's input at `origin`.
fn invalid(origin: impl ToString, cause: impl ToString) -> DatasetError {
    DatasetError::Invalid { origin: origin.to_string(), cause: cause.to_string() }
}
