//! The oracle as a target, to be searched and timed like any other.

use std::time::Instant;

use tiebreak_model::{
    Answer, Dataset, IndexStats, LoadError, Progress, Promises, Request, Rules, Search,
    SearchError, Searcher, Target, TargetInfo,
};

use crate::Oracle;

/// The `oracle` target.
#[derive(Clone, Copy, Debug)]
pub struct OracleTarget {
    pub rules: Rules,
}

impl Target for OracleTarget {
    fn info(&self) -> TargetInfo {
        TargetInfo {
            version: format!("tiebreak oracle {}", env!("CARGO_PKG_VERSION")),
            rules: self.rules,
            promises: Promises::ALL,
            setup: "tests every document, on every core; no index and no cache".to_owned(),
        }
    }

    fn load(&self, dataset: &Dataset, progress: &Progress) -> Result<Box<dyn Searcher>, LoadError> {
        let start = Instant::now();
        let oracle = Oracle::load(dataset, progress)?;
        let load_nanos = start.elapsed().as_nanos() as u64;
        Ok(Box::new(OracleSearcher { oracle, rules: self.rules, load_nanos }))
    }
}

impl Oracle {
    /// A searcher over the documents that are already loaded.
    pub fn searcher(&self, rules: Rules) -> Box<dyn Searcher> {
        Box::new(OracleSearcher { oracle: self.clone(), rules, load_nanos: 0 })
    }
}

struct OracleSearcher {
    oracle: Oracle,
    rules: Rules,
    load_nanos: u64,
}

impl Searcher for OracleSearcher {
    fn search(&self, search: &Search) -> Result<Answer, SearchError> {
        let request = Request::parse(search, &self.oracle.table.dataset.mapping, self.rules)?;
        let start = Instant::now();
        let response = self.oracle.search(&request)?;
        Ok(Answer { response, took_nanos: start.elapsed().as_nanos() as u64, work: None })
    }

    fn stats(&self) -> IndexStats {
        let table = &self.oracle.table;
        let mut shard_docs = vec![0; table.shard_count() as usize];
        for doc in table.docs().filter(|&doc| table.is_live(doc)) {
            shard_docs[table.shard(doc) as usize] += 1;
        }
        IndexStats {
            load_nanos: self.load_nanos,
            segments: table.segment_count as u64,
            shard_docs,
            ..IndexStats::default()
        }
    }
}
