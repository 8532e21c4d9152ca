//! The naive evaluator of tiebreak, and the judge that holds answers against it.
//!
//! The oracle has no index and takes no shortcut: it tests every document against the query,
//! compares every match, and counts one value at a time.
//!
//! ```
//! use std::sync::Arc;
//!
//! use serde_json::json;
//! use tiebreak_model::{Dataset, Layout, Promises, Rules, Search};
//! use tiebreak_oracle::{MismatchKind, Oracle, Verdict};
//!
//! let index = json!({"mappings": {"properties": {"v": {"type": "long"}}}});
//! let docs = [r#"{"v": 2}"#, "{}", r#"{"v": 1}"#].map(String::from).to_vec();
//! let dataset = Dataset::new(index, Layout::default(), Arc::new(docs))?;
//! let oracle = Oracle::load(&dataset, &|_| ())?;
//!
//! let expectation = oracle.expect(&Search::new(json!({"sort": ["v"]})), Rules::Reference);
//! let mut answer = expectation.response().unwrap().clone();
//! assert_eq!(answer.hits.iter().map(|hit| &hit.id).collect::<Vec<_>>(), ["2", "0", "1"]);
//! assert_eq!(expectation.judge(Promises::ALL, Ok(&answer)), Verdict::Pass);
//!
//! // An engine that forgets the document without a value is caught.
//! answer.hits.pop();
//! let Verdict::Wrong(mismatch) = expectation.judge(Promises::ALL, Ok(&answer)) else { panic!() };
//! assert_eq!(mismatch.kind, MismatchKind::HitCount);
//! # Ok::<(), tiebreak_model::DatasetError>(())
//! ```

mod addresses;
mod aggregations;
mod bm25;
mod column;
mod judge;
mod matching;
mod ranking;
mod retrieval;
mod search;
mod table;
mod target;
#[cfg(test)]
mod testing;
mod value;

use std::sync::Arc;

use tiebreak_model::{
    Dataset, DatasetError, Progress, Promises, Request, Response, Rules, Search, SearchError,
};

pub use judge::{Expectation, Mismatch, MismatchKind, Verdict};
pub use target::OracleTarget;

use search::Scope;
use table::Table;

/// A dataset's values, held in memory. Clones share them.
#[derive(Clone)]
pub struct Oracle {
    table: Arc<Table>,
}

impl Oracle {
    /// Reads every write of `dataset`. Sources are not kept: those of hits are read again.
    pub fn load(dataset: &Dataset, progress: &Progress) -> Result<Self, DatasetError> {
        let table = Arc::new(Table::load(dataset, progress)?);
        Ok(Self { table })
    }

    /// The right answer to `request`.
    pub fn search(&self, request: &Request) -> Result<Response, SearchError> {
        Ok(Scope::whole(&self.table, request).evaluate()?.response)
    }

    /// Evaluates `search` once, for any number of answers to be held against.
    pub fn expect(&self, search: &Search, rules: Rules) -> Expectation {
        Expectation::new(self.table.clone(), search, rules)
    }

    /// Evaluates `search` and holds one answer against it.
    pub fn judge(
        &self,
        search: &Search,
        rules: Rules,
        promises: Promises,
        answer: Result<&Response, &SearchError>,
    ) -> Verdict {
        self.expect(search, rules).judge(promises, answer)
    }
}
