//! Everything that a target needs to build an index.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use crate::{Document, Layout, Mapping};

/// Document sources by position. Ranges can be read in any order and from several threads, so
/// that no reader has to hold the corpus in memory.
pub trait Corpus: Send + Sync {
    fn doc_count(&self) -> u64;

    /// Calls `visit` with each position in `range` and its JSON source, stopping at an error.
    fn read(&self, range: Range<u64>, visit: &mut Visit) -> Result<(), DatasetError>;

    /// Text that differs whenever the contents do.
    fn fingerprint(&self) -> String;

    /// Where a document came from, such as `docs.ndjson:17`, for error messages.
    fn origin(&self, position: u64) -> String {
        format!("document {position}")
    }
}

/// Receives a position and the source found there.
pub type Visit<'a> = dyn FnMut(u64, &str) -> Result<(), DatasetError> + 'a;

#[derive(Debug, thiserror::Error)]
pub enum DatasetError {
    /// The user's input is at fault.
    #[error("{origin}: {cause}")]
    Invalid { origin: String, cause: String },
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A corpus with its mapping and layout, checked against each other.
#[derive(Clone)]
pub struct Dataset {
    /// The create-index body as written, with the shard count in force.
    pub index_body: serde_json::Value,
    /// The mapping, dynamic fields included.
    pub mapping: Arc<Mapping>,
    pub layout: Layout,
    pub corpus: Arc<dyn Corpus>,
}

impl Dataset {
    /// Parses the mapping, learns dynamic fields from every write, and checks the layout.
    pub fn new(
        index_body: serde_json::Value,
        layout: Layout,
        corpus: Arc<dyn Corpus>,
    ) -> Result<Self, DatasetError> {
        let _ = (index_body, layout, corpus);
        todo!()
    }

    /// The same data on another number of shards.
    pub fn with_shards(self, shards: u32) -> Result<Self, DatasetError> {
        let _ = shards;
        todo!()
    }

    /// The corpus, then the layout's updates.
    pub fn write_count(&self) -> u64 {
        self.corpus.doc_count() + self.layout.update.len() as u64
    }

    /// The `_id` of a write.
    pub fn id_of(&self, write: u64) -> u64 {
        let _ = write;
        todo!()
    }

    /// The ids of the layout's `delete`.
    pub fn deleted_ids(&self) -> Vec<u64> {
        todo!()
    }

    /// Calls `visit` with each write in `range` and its source.
    pub fn read_writes(&self, range: Range<u64>, visit: &mut Visit) -> Result<(), DatasetError> {
        let _ = (range, visit);
        todo!()
    }

    /// Reads `source` into `document`, naming the file and line of `write` on failure.
    pub fn parse(
        &self,
        write: u64,
        source: &str,
        document: &mut Document,
    ) -> Result<(), DatasetError> {
        let _ = (write, source, document);
        todo!()
    }

    /// The shard that OpenSearch would send a write to. `document` matters only under `route_by`.
    pub fn shard_of(&self, write: u64, document: &Document) -> u32 {
        let _ = (write, document);
        todo!()
    }

    /// A hash of the corpus, the create-index body and the layout.
    pub fn fingerprint(&self) -> String {
        todo!()
    }
}

impl Corpus for Vec<String> {
    fn doc_count(&self) -> u64 {
        self.len() as u64
    }

    fn read(&self, mut range: Range<u64>, visit: &mut Visit) -> Result<(), DatasetError> {
        range.try_for_each(|position| visit(position, &self[position as usize]))
    }

    fn fingerprint(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for source in self {
            hasher.update(source.as_bytes()).update(b"\0");
        }
        hasher.finalize().to_string()
    }
}
