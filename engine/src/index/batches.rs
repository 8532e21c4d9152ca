//! Reads writes a batch at a time: it stores their sources, and readies them for tantivy.

use std::ops::Range;

use tantivy::TantivyDocument;
use tiebreak_model::{Dataset, DatasetError, Document, LoadError};

use super::schema::IndexSchema;
use super::sources::{Codec, SourceWriter};
use super::{failed, sort_key};

/// About how much source a batch holds. It should stay in the processor's cache, and yet repay
/// waking a thread and seeking in a file.
const BATCH_BYTES: u64 = 256 << 10;
/// Before the size of a document is known.
const FIRST_BATCH_DOCS: u64 = 64;

/// Documents in write order, each with its shard.
pub type Batch = Vec<(u32, TantivyDocument)>;

pub struct BatchReader<'a> {
    dataset: &'a Dataset,
    schema: &'a IndexSchema,
    left: Range<u64>,
    batch_docs: u64,
    pub sources: SourceWriter,
}

impl<'a> BatchReader<'a> {
    pub fn new(
        dataset: &'a Dataset,
        schema: &'a IndexSchema,
        codec: &Codec,
        writes: Range<u64>,
    ) -> Result<Self, LoadError> {
        let sources = SourceWriter::new(codec, writes.start).map_err(failed)?;
        Ok(Self { dataset, schema, left: writes, batch_docs: FIRST_BATCH_DOCS, sources })
    }

    pub fn is_done(&self) -> bool {
        self.left.is_empty()
    }

    pub fn read(&mut self) -> Result<Batch, DatasetError> {
        let (dataset, mapping) = (self.dataset, &*self.dataset.mapping);
        let writes = self.left.start..self.left.end.min(self.left.start + self.batch_docs);
        self.left.start = writes.end;
        let (mut batch, mut bytes) = (Batch::new(), 1);
        let (mut document, mut key) = (Document::default(), Vec::new());
        dataset.read_writes(writes, &mut |write, source| {
            dataset.parse(write, source, &mut document)?;
            if !mapping.index_sort.is_empty() {
                sort_key::encode(mapping, &document, write, &mut key);
                if key.len() > sort_key::MAX_BYTES {
                    return Err(DatasetError::Invalid {
                        origin: dataset.origin(write),
                        cause: format!(
                            "its index sort values exceed {} bytes",
                            sort_key::MAX_BYTES
                        ),
                    });
                }
            }
            bytes += source.len() as u64;
            let converted = self.schema.convert(write, source.len(), &document, &key);
            batch.push((dataset.shard_of(write, &document), converted));
            Ok(self.sources.add(source)?)
        })?;
        self.batch_docs = (BATCH_BYTES * batch.len() as u64 / bytes).max(1);
        Ok(batch)
    }
}
