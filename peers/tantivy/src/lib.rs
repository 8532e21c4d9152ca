//! Stock tantivy as a target for tiebreak.
//!
//! Every query, collector and aggregation is tantivy's own. This crate only translates requests and
//! answers, and it does that outside the timer. What tantivy cannot express is rewritten to an
//! equivalent where there is one, and is otherwise unsupported.
//!
//! ```
//! use std::sync::Arc;
//!
//! use serde_json::json;
//! use tiebreak_model::{Dataset, Layout, Search, Target};
//! use tiebreak_tantivy::Tantivy;
//!
//! let docs = vec![r#"{"size": 1}"#.to_owned(), r#"{"size": 2}"#.to_owned()];
//! let dataset = Dataset::new(json!({}), Layout::default(), Arc::new(docs))?;
//! let searcher = Tantivy::default().load(&dataset, &|_| {})?;
//! let answer = searcher.search(&Search::new(json!({"sort": [{"size": "desc"}]})))?;
//! assert_eq!(answer.response.hits[0].id, "1");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod aggregations;
mod buckets;
mod hits;
mod load;
mod query;
mod rewrite;
mod schema;
mod searcher;
mod strategy;
mod tokenizer {
    tiebreak_model::tantivy_tokenizer!();
}

use std::path::PathBuf;

use tiebreak_model::{
    Dataset, LoadError, Progress, Promises, Rules, SearchError, Searcher, Target, TargetInfo,
};

/// Changes whenever an index built by an earlier version must not be reopened.
pub const FORMAT: u32 = 1;

/// The target.
#[derive(Clone, Debug, Default)]
pub struct Tantivy {
    /// Where the index is built, or reopened if a finished and undamaged one of the same dataset is
    /// there. With `None` the index lasts as long as its searcher.
    pub directory: Option<PathBuf>,
}

impl Target for Tantivy {
    fn info(&self) -> TargetInfo {
        TargetInfo {
            version: tantivy::version_string().to_owned(),
            rules: Rules::Tantivy,
            promises: Promises { addresses: false, exact: false, totals: false },
            setup: format!(
                "stock collectors on 1 or {} threads, whichever is faster for the request; \
                 the default doc store cache; no totals unless exact ones are asked for",
                rayon::current_num_threads()
            ),
        }
    }

    fn load(&self, dataset: &Dataset, progress: &Progress) -> Result<Box<dyn Searcher>, LoadError> {
        let loaded = load::open_or_build(dataset, self.directory.as_deref(), progress)?;
        let searcher = searcher::StockSearcher::new(loaded, dataset.mapping.clone());
        Ok(Box::new(searcher.map_err(load::failed)?))
    }
}

fn unsupported<T>(what: &str) -> Result<T, SearchError> {
    Err(SearchError::Unsupported(format!("tantivy has no {what}")))
}
