//! Which write holds each id, and which writes are deleted.

use foldhash::{HashMap, HashSet};
use tantivy::SegmentReader;
use tiebreak_model::Dataset;

use super::schema;

pub struct Writes {
    corpus_docs: u64,
    /// The id of each write after the corpus.
    updated_ids: Vec<u64>,
    deleted: HashSet<u64>,
}

impl Writes {
    pub fn new(dataset: &Dataset) -> Self {
        let corpus_docs = dataset.corpus.doc_count();
        let updated_ids: Vec<u64> =
            (corpus_docs..dataset.write_count()).map(|write| dataset.id_of(write)).collect();
        let mut latest = HashMap::default();
        let mut deleted = HashSet::default();
        for (&id, write) in updated_ids.iter().zip(corpus_docs..) {
            deleted.insert(latest.insert(id, write).unwrap_or(id));
        }
        deleted.extend(
            dataset.deleted_ids().into_iter().map(|id| latest.get(&id).copied().unwrap_or(id)),
        );
        Self { corpus_docs, updated_ids, deleted }
    }

    pub fn id_of(&self, write: u64) -> u64 {
        write
            .checked_sub(self.corpus_docs)
            .map_or(write, |update| self.updated_ids[update as usize])
    }

    pub fn deleted_docs(&self, reader: &SegmentReader) -> tantivy::Result<Vec<u32>> {
        if self.deleted.is_empty() {
            return Ok(Vec::new());
        }
        let writes = reader.fast_fields().u64(schema::WRITE)?.values;
        Ok((0..reader.max_doc())
            .filter(|&doc| self.deleted.contains(&writes.get_val(doc)))
            .collect())
    }
}
