//! A search request, checked against a mapping. Both request forms lower to it.

mod aggregation;
mod parse;
mod query;
mod sort;
mod source;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use aggregation::*;
pub use query::*;
pub use sort::*;

use crate::{FieldId, Hit, Mapping};

/// A search as the user wrote it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Search {
    pub body: serde_json::Value,
    /// URL parameters, such as `search_type`.
    #[serde(default)]
    pub params: BTreeMap<String, String>,
    /// What `now` means in date math. It is fixed once a run, so that all targets agree.
    #[serde(default)]
    pub now_millis: i64,
}

impl Search {
    pub fn new(body: serde_json::Value) -> Self {
        Self { body, params: BTreeMap::new(), now_millis: 0 }
    }

    /// Whether the body is in Quickwit's form, with a string for its query.
    pub fn is_quickwit_form(&self) -> bool {
        self.body["query"].is_string()
    }

    /// The search for the page that follows `last`. `request` is this search, parsed. If the hit has
    /// an address, so has the cursor, and no tie is lost.
    pub fn next_page(&self, last: &Hit, request: &Request, mapping: &Mapping) -> Self {
        let mut next = self.clone();
        next.params.remove("from");
        if let Some(body) = next.body.as_object_mut() {
            body.retain(|key, _| key != "from" && key != "start_offset");
            body.insert("search_after".into(), last.cursor(request, mapping));
        }
        next
    }
}

/// Whose conventions decide the answer where engines differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rules {
    Reference,
    OpenSearch,
    Tantivy,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub query: Query,
    /// Never implicit: the OpenSearch form without a sort has `_score` descending here. Empty for
    /// the Quickwit form without `sort_by`.
    pub sort: Vec<SortKey>,
    /// Whether the request named its sort. Only then do hits carry their sort values.
    pub explicit_sort: bool,
    /// The direction of the addresses of hits that tie on every key.
    pub tie_order: Order,
    pub from: usize,
    pub size: usize,
    pub search_after: Option<Cursor>,
    /// Keeps the best hit for each value of a field (its least, if it has several). Documents
    /// without one form one group. With `search_after`, documents are cut by the cursor first.
    pub collapse: Option<FieldId>,
    pub total: TotalMode,
    /// Hits carry scores, and `max_score` covers every match, whatever the sort.
    pub track_scores: bool,
    pub source: SourceFilter,
    pub aggregations: Vec<Aggregation>,
    pub statistics: Statistics,
    pub bm25: Bm25,
    /// Shards that have not answered by then are left out, and the response is marked partial.
    pub timeout: Option<Duration>,
    /// When set, hits come from the vector search, and `query` is `All`. The sort is by score,
    /// there are no aggregations, cursor or collapse, and the total is the length of the list.
    pub retrieval: Option<Retrieval>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TotalMode {
    Exact,
    /// Exact up to this many matches; above it, this figure marked `gte`.
    UpTo(u64),
    /// Any true lower bound.
    LowerBound,
    Omit,
}

/// Which live documents BM25's statistics are taken over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistics {
    Global,
    PerShard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bm25 {
    Lucene,
    Tantivy,
}

/// Which part of the stored source hits carry.
#[derive(Clone, Debug, PartialEq)]
pub enum SourceFilter {
    All,
    None,
    Paths { includes: Vec<String>, excludes: Vec<String> },
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RequestError {
    /// Wrong for any engine.
    #[error("{0}")]
    Invalid(String),
    /// Valid in OpenSearch, and outside the language that tiebreak checks.
    #[error("unsupported: {0}")]
    Unsupported(String),
}

impl Request {
    /// Checks a search of either form against a mapping.
    pub fn parse(search: &Search, mapping: &Mapping, rules: Rules) -> Result<Self, RequestError> {
        parse::parse(search, mapping, rules)
    }

    /// Whether hits carry a score.
    pub fn needs_scores(&self) -> bool {
        self.track_scores || self.sort.iter().any(|key| matches!(key, SortKey::Score(_)))
    }
}
