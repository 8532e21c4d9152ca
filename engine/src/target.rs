//! The engine as a target of the harness.

use std::time::Instant;

use tiebreak_model::{
    Answer, Dataset, IndexStats, LoadError, Progress, Promises, Request, Rules, Search,
    SearchError, Searcher, Target, TargetInfo,
};

use crate::shards::Coordinator;
use crate::{Index, ShardFault, Storage, Switches, explain};

#[derive(Clone, Debug)]
pub struct Engine {
    pub switches: Switches,
    pub rules: Rules,
    pub storage: Storage,
    pub faults: Vec<ShardFault>,
}

impl Default for Engine {
    fn default() -> Self {
        Self {
            switches: Switches::ALL_ON,
            rules: Rules::Reference,
            storage: Storage::Memory,
            faults: Vec::new(),
        }
    }
}

impl Engine {
    /// Searches an index that is already built, so that several settings can share one.
    pub fn searcher(&self, index: Index) -> Box<dyn Searcher> {
        let coordinator = Coordinator::new(index.clone(), &self.faults);
        Box::new(EngineSearcher { index, coordinator, switches: self.switches, rules: self.rules })
    }
}

impl Target for Engine {
    fn info(&self) -> TargetInfo {
        TargetInfo {
            version: format!("tiebreak-engine {}", env!("CARGO_PKG_VERSION")),
            rules: self.rules,
            promises: Promises::ALL,
            setup: format!(
                "up to {} threads; no result or filter cache; 4,096 small blocks of source cached",
                rayon::current_num_threads()
            ),
        }
    }

    fn load(&self, dataset: &Dataset, progress: &Progress) -> Result<Box<dyn Searcher>, LoadError> {
        Ok(self.searcher(Index::build(dataset, &self.storage, progress)?))
    }
}

struct EngineSearcher {
    index: Index,
    coordinator: Coordinator,
    switches: Switches,
    rules: Rules,
}

impl Searcher for EngineSearcher {
    fn search(&self, search: &Search) -> Result<Answer, SearchError> {
        let request = Request::parse(search, self.index.mapping(), self.rules)?;
        let started = Instant::now();
        let (response, work) = self.coordinator.search(&request, self.switches)?;
        Ok(Answer { took_nanos: started.elapsed().as_nanos() as u64, response, work: Some(work) })
    }

    fn stats(&self) -> IndexStats {
        self.index.stats()
    }

    fn plan(&self, search: &Search) -> Vec<String> {
        let request = Request::parse(search, self.index.mapping(), self.rules);
        request
            .map(|request| explain::plan(&request, &self.index.0, self.switches))
            .unwrap_or_default()
    }
}
