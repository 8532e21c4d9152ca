//! One index of the server: the writes so far, and the engine's index as of the last refresh.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::http::StatusCode;
use serde_json::Value;
use tempfile::TempDir;
use tiebreak_engine::{Index, Storage};
use tiebreak_model::{Dataset, Document, Layout, Mapping, MergePolicy, flat_settings};

use super::error::{ApiError, Result};
use super::ids::Ids;
use super::spool::Spool;

pub struct ServedIndex {
    pub name: String,
    pub shards: u32,
    writes: Mutex<Writes>,
    visible: Mutex<Option<Arc<Snapshot>>>,
    /// Whether anything has changed since the last refresh.
    is_stale: AtomicBool,
    /// Unless `refresh_interval` is -1, a search refreshes first.
    refreshes_itself: bool,
    directory: TempDir,
}

/// What searches see.
pub struct Snapshot {
    pub index: Index,
    pub ids: Arc<Ids>,
    _files: TempDir,
}

pub struct Writes {
    index_body: Value,
    mapping: Mapping,
    spool: Spool,
    ids: Arc<Ids>,
    deleted: BTreeSet<u64>,
    /// Document counts at which segments end.
    cuts: BTreeSet<u64>,
    /// Documents up to here have been merged into one segment a shard.
    merged: u64,
    scratch: Document,
}

impl ServedIndex {
    pub fn new(name: &str, index_body: Value, parent: &Path) -> Result<Self> {
        let invalid = |error| ApiError::invalid("mapper_parsing_exception", error);
        let mapping = Mapping::parse(&index_body).map_err(invalid)?;
        let interval =
            flat_settings(&index_body).map_err(invalid)?.remove("index.refresh_interval");
        let directory = TempDir::new_in(parent)?;
        let index = Self {
            name: name.to_owned(),
            shards: mapping.shards,
            writes: Mutex::new(Writes {
                index_body,
                mapping,
                spool: Spool::create(directory.path())?,
                ids: Arc::default(),
                deleted: BTreeSet::new(),
                cuts: BTreeSet::new(),
                merged: 0,
                scratch: Document::default(),
            }),
            visible: Mutex::default(),
            is_stale: AtomicBool::new(true),
            refreshes_itself: !interval.is_some_and(|interval| interval == -1 || interval == "-1"),
            directory,
        };
        index.refresh().map(|()| index)
    }

    /// Runs `change` on the writes, and puts what it added on disk.
    pub fn write<T>(&self, change: impl FnOnce(&mut Writes) -> T) -> Result<T> {
        let mut writes = lock(&self.writes)?;
        self.is_stale.store(true, Ordering::SeqCst);
        let outcome = change(&mut writes);
        writes.spool.write_pending()?;
        Ok(outcome)
    }

    pub fn cut_segment(&self) -> Result<()> {
        lock(&self.writes).map(|mut writes| writes.cut())
    }

    pub fn merge_to_one_segment(&self) -> Result<()> {
        self.write(|writes| writes.merged = writes.spool.doc_count())?;
        self.refresh()
    }

    /// Builds the engine's index anew, if anything has changed. Searches go on meanwhile.
    pub fn refresh(&self) -> Result<()> {
        let mut writes = lock(&self.writes)?;
        if !self.is_stale.load(Ordering::SeqCst) {
            return Ok(());
        }
        writes.cut();
        let files = TempDir::new_in(self.directory.path())?;
        let index =
            Index::build(&writes.dataset()?, &Storage::Dir(files.path().to_owned()), &|_| ())
                .map_err(ApiError::internal)?;
        *lock(&self.visible)? =
            Some(Arc::new(Snapshot { index, ids: writes.ids.clone(), _files: files }));
        self.is_stale.store(false, Ordering::SeqCst);
        Ok(())
    }

    /// What a search sees.
    pub fn searchable(&self) -> Result<Arc<Snapshot>> {
        if self.refreshes_itself && self.is_stale.load(Ordering::SeqCst) {
            self.refresh()?;
        }
        self.last_refreshed()
    }

    pub fn last_refreshed(&self) -> Result<Arc<Snapshot>> {
        Ok(lock(&self.visible)?.clone().expect("an index is refreshed when it is made"))
    }
}

impl Writes {
    /// Adds or replaces a document. Returns its id, and whether it replaced a live one.
    pub fn put(
        &mut self,
        id: Option<&str>,
        source: &str,
        may_replace: bool,
    ) -> Result<(String, bool)> {
        let id = id.map_or_else(|| self.ids.unused(), str::to_owned);
        let known = self.ids.position(&id);
        let replaces = known.is_some_and(|position| !self.deleted.contains(&position));
        if replaces && !may_replace {
            let reason = format!("[{id}]: version conflict, document already exists");
            return Err(ApiError::new(
                StatusCode::CONFLICT,
                "version_conflict_engine_exception",
                reason,
            ));
        }
        self.check(source).map_err(|error| ApiError::invalid("mapper_parsing_exception", error))?;
        let position = known.unwrap_or_else(|| Arc::make_mut(&mut self.ids).add(&id));
        self.deleted.remove(&position);
        self.spool.put(position, source);
        Ok((id, replaces))
    }

    /// Returns whether there was such a document.
    pub fn delete(&mut self, id: &str) -> bool {
        self.ids.position(id).is_some_and(|position| self.deleted.insert(position))
    }

    /// Checks that `source` can be indexed, and only then adds its new fields to the mapping.
    fn check(&mut self, source: &str) -> std::result::Result<(), tiebreak_model::DocumentError> {
        if self.scratch.read(&self.mapping, source).is_err() {
            let mut grown = self.mapping.clone();
            grown.learn(source)?;
            self.scratch.read(&grown, source)?;
            self.mapping = grown;
        }
        Ok(())
    }

    fn cut(&mut self) {
        self.cuts.insert(self.spool.doc_count());
    }

    fn dataset(&mut self) -> Result<Dataset> {
        let mut layout = Layout {
            flush_after: self.cuts.range(self.merged.max(1)..).copied().collect(),
            delete: self.deleted.iter().map(u64::to_string).collect(),
            ..Layout::default()
        };
        if self.merged > 0 {
            // Merges stay within a split, so the merged documents get one to themselves.
            (layout.split_after, layout.split_every) = (vec![self.merged], u32::MAX.into());
            layout.merge = MergePolicy::Force;
        }
        Ok(Dataset {
            index_body: self.index_body.clone(),
            mapping: Arc::new(self.mapping.clone()),
            layout,
            corpus: Arc::new(self.spool.corpus()?),
        })
    }
}

fn lock<T>(mutex: &Mutex<T>) -> Result<MutexGuard<'_, T>> {
    mutex
        .lock()
        .map_err(|_| ApiError::internal("an earlier write to this index panicked: delete it"))
}
