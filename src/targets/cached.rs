//! The in-process targets, with their indexes in the cache.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use tiebreak_engine::{Engine, Index, Storage};
use tiebreak_model::*;
use tiebreak_tantivy::Tantivy;

use crate::cache::{Cache, Lease};

/// A smaller index is built faster than it is worth keeping, and a hunt builds thousands.
const FEWEST_CACHED_WRITES: u64 = 50_000;

/// The engine's last index, by its dataset's fingerprint, for as long as a searcher has it.
pub type SharedIndex = Arc<Mutex<(String, Weak<(Index, Option<Lease>)>)>>;

pub struct CachedEngine {
    pub engine: Engine,
    pub cache: Option<Cache>,
    pub shared: SharedIndex,
}

impl Target for CachedEngine {
    fn info(&self) -> TargetInfo {
        self.engine.info()
    }

    fn load(&self, dataset: &Dataset, progress: &Progress) -> Result<Box<dyn Searcher>, LoadError> {
        let shared = || self.shared.lock().expect("nothing panics under this lock");
        let fingerprint = dataset.fingerprint();
        let (last_fingerprint, last) = shared().clone();
        let open = last.upgrade().filter(|_| last_fingerprint == fingerprint);
        let reused = open.is_some();
        let held = match open {
            Some(held) => held,
            None => {
                let kind = format!("engine{}", tiebreak_engine::FORMAT);
                Arc::new(build_in(&self.cache, &kind, dataset, |directory| {
                    let storage = directory.map_or(Storage::Memory, Storage::Dir);
                    Index::build(dataset, &storage, progress)
                })?)
            }
        };
        *shared() = (fingerprint, Arc::downgrade(&held));
        let searcher = self.engine.searcher(held.0.clone());
        Ok(Box::new(Holding { searcher, reused, _held: held }))
    }
}

pub struct CachedTantivy(pub Option<Cache>);

impl Target for CachedTantivy {
    fn info(&self) -> TargetInfo {
        Tantivy::default().info()
    }

    fn load(&self, dataset: &Dataset, progress: &Progress) -> Result<Box<dyn Searcher>, LoadError> {
        let kind = format!("tantivy{}", tiebreak_tantivy::FORMAT);
        let build = |directory| Tantivy { directory }.load(dataset, progress);
        let (searcher, lease) = build_in(&self.0, &kind, dataset, build)?;
        Ok(Box::new(Holding { searcher, reused: false, _held: lease }))
    }
}

/// Calls `build` with the dataset's directory in the cache, if it is to have one.
fn build_in<T>(
    cache: &Option<Cache>,
    kind: &str,
    dataset: &Dataset,
    build: impl FnOnce(Option<PathBuf>) -> Result<T, LoadError>,
) -> Result<(T, Option<Lease>), LoadError> {
    let worth_keeping = dataset.write_count() >= FEWEST_CACHED_WRITES;
    let Some(cache) = cache.as_ref().filter(|_| worth_keeping) else {
        return Ok((build(None)?, None));
    };
    let loaded = cache.load(kind, &dataset.fingerprint(), |directory| build(Some(directory)));
    let (built, lease) = loaded.map_err(|cause| LoadError::Failed(cache.trouble(&cause)))??;
    Ok((built, Some(lease)))
}

/// A searcher, and something that has to outlive it.
struct Holding<T> {
    searcher: Box<dyn Searcher>,
    /// Whether another target of this run built the index.
    reused: bool,
    _held: T,
}

impl<T: Send + Sync> Searcher for Holding<T> {
    fn search(&self, search: &Search) -> Result<Answer, SearchError> {
        self.searcher.search(search)
    }

    fn stats(&self) -> IndexStats {
        let mut stats = self.searcher.stats();
        stats.cached |= self.reused;
        stats
    }

    fn rewrite(&self, search: &Search) -> Option<Rewrite> {
        self.searcher.rewrite(search)
    }

    fn plan(&self, search: &Search) -> Vec<String> {
        self.searcher.plan(search)
    }
}
