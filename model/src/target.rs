//! The interface between the harness and anything that it verifies or times.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Dataset, DatasetError, RequestError, Response, Rules, Search, Work};

/// A search engine.
pub trait Target: Send + Sync {
    fn info(&self) -> TargetInfo;

    /// Builds an index, calling `progress` with the number of writes done since the last call.
    fn load(&self, dataset: &Dataset, progress: &Progress) -> Result<Box<dyn Searcher>, LoadError>;
}

pub type Progress<'a> = dyn Fn(u64) + Sync + 'a;

/// Takes each answer of [`Searcher::search_each`], in order.
pub type Receive<'a> = dyn FnMut(Result<Answer, SearchError>) + 'a;

/// A loaded index. Dropping it releases whatever the target holds for it.
pub trait Searcher: Send + Sync {
    fn search(&self, search: &Search) -> Result<Answer, SearchError>;

    /// Answers `searches` one after another. A target in another process can be sent them all at
    /// once, so that it does not sleep, and lose its caches, between two of them.
    fn search_each(&self, searches: &[&Search], receive: &mut Receive) {
        searches.iter().for_each(|search| receive(self.search(search)));
    }

    fn stats(&self) -> IndexStats {
        IndexStats::default()
    }

    /// An equivalent search, for a target that lacks a feature. The harness sends, judges and
    /// times that one in place of `search`, and labels the row.
    fn rewrite(&self, _search: &Search) -> Option<Rewrite> {
        None
    }

    /// How the target would run `search`, a step a line.
    fn plan(&self, _search: &Search) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TargetInfo {
    pub version: String,
    pub rules: Rules,
    pub promises: Promises,
    /// Threads and caches, in words, for the report.
    pub setup: String,
}

/// How strictly a target is judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Promises {
    /// Hits carry their [`GlobalDocId`](crate::GlobalDocId), and ties come in that order.
    pub addresses: bool,
    /// Terms across shards and cardinalities are exact, and deleted documents change no score.
    pub exact: bool,
    /// A total is given whenever the request asks for one.
    pub totals: bool,
}

impl Promises {
    pub const ALL: Self = Self { addresses: true, exact: true, totals: true };

    /// What OpenSearch promises.
    pub const TOTALS: Self = Self { addresses: false, exact: false, totals: true };
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub response: Response,
    /// Measured by the target's adapter. In process it runs from the parsed request to the
    /// fetched hits; over HTTP it is the round trip.
    pub took_nanos: u64,
    pub work: Option<Work>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rewrite {
    pub search: Search,
    /// Shown beside the row, such as `fixed interval`.
    pub label: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct IndexStats {
    /// How long the index took to build, even if that was in an earlier run.
    pub load_nanos: u64,
    /// Whether an earlier run built it.
    pub cached: bool,
    pub bytes: u64,
    /// The bytes of each structure, where the target can tell.
    pub bytes_by_part: BTreeMap<String, u64>,
    /// The time of each stage of the build, summed over threads, where the target can tell.
    pub nanos_by_stage: BTreeMap<String, u64>,
    pub segments: u64,
    /// Live documents in each shard.
    pub shard_docs: Vec<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Dataset(#[from] DatasetError),
    #[error("unsupported: {0}")]
    Unsupported(String),
    /// The target cannot be reached, or could not build the index.
    #[error("{0}")]
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SearchError {
    /// The target holds the request to be invalid.
    #[error("{0}")]
    Refused(String),
    /// The request is valid, and the target has no way to run it.
    #[error("unsupported: {0}")]
    Unsupported(String),
    /// A 5xx, a crash or a timeout.
    #[error("{0}")]
    Failed(String),
    #[error("unreachable: {0}")]
    Unreachable(String),
}

impl From<RequestError> for SearchError {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Unsupported(what) => Self::Unsupported(what),
            invalid => Self::Refused(invalid.to_string()),
        }
    }
}

impl From<SearchError> for LoadError {
    fn from(error: SearchError) -> Self {
        match error {
            SearchError::Unsupported(what) => Self::Unsupported(what),
            other => Self::Failed(other.to_string()),
        }
    }
}
