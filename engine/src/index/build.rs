//! Writes the segments that a dataset's layout describes.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use itertools::Itertools;
use rayon::prelude::*;
use tantivy::directory::TerminatingWrite;
use tantivy::index::SegmentComponent;
use tantivy::indexer::SingleSegmentIndexWriter;
use tantivy::tokenizer::TokenizerManager;
use tantivy::{Directory, IndexSettings, IndexSortByField};
use tiebreak_model::{Dataset, LoadError, Progress};

use super::batches::{Batch, BatchReader};
use super::schema::{self, IndexSchema};
use super::sources::{Codec, SourceFile};
use super::tokenizer::StandardTokenizer;
use super::{Stages, Storage, Writes, failed, only_segment};
use crate::structures::StructuresPlugin;

/// A segment that is written, and may yet be merged away.
pub struct Written {
    /// Names its directory.
    pub number: u64,
    pub split: u32,
    pub index: tantivy::Index,
}

/// What the writes between two cuts, or all of them, have become.
#[derive(Default)]
pub struct Flushed {
    pub segments: Vec<Written>,
    /// In write order, each with the number of its directory.
    pub sources: Vec<(u64, SourceFile)>,
}

pub struct Builder<'a> {
    dataset: &'a Dataset,
    codec: &'a Codec,
    pub storage: &'a Storage,
    pub stages: Arc<Stages>,
    schema: IndexSchema,
    segments_started: AtomicU64,
}

impl<'a> Builder<'a> {
    pub fn new(
        dataset: &'a Dataset,
        codec: &'a Codec,
        storage: &'a Storage,
        stages: Arc<Stages>,
    ) -> Self {
        let schema = IndexSchema::new(&dataset.mapping);
        Self { dataset, codec, storage, stages, schema, segments_started: AtomicU64::new(0) }
    }

    /// Flushes and merges every segment, and gives them in address order.
    pub fn write_all(&self, writes: &Writes, progress: &Progress) -> Result<Flushed, LoadError> {
        // Bridging hands the cuts out in order, one at a time, which keeps the threads evenly busy.
        let mut flushed: Vec<(u64, Flushed)> = self
            .cuts()
            .into_iter()
            .par_bridge()
            .map(|(range, splits_before)| {
                Ok((range.start, self.flush(range, splits_before, progress)?))
            })
            .collect::<Result<_, LoadError>>()?;
        flushed.sort_by_key(|&(first_write, _)| first_write);

        let mut splits: BTreeMap<u32, Vec<Written>> = BTreeMap::new();
        let mut sources = Vec::new();
        for (_, cut) in flushed {
            sources.extend(cut.sources);
            for segment in cut.segments {
                splits.entry(segment.split).or_default().push(segment);
            }
        }
        let merged: tantivy::Result<Vec<Vec<Written>>> = splits
            .into_par_iter()
            .map(|(_, segments)| self.merge_split(segments, self.dataset.layout.merge, writes))
            .collect();
        let segments = merged.map_err(failed)?.into_iter().flatten().collect_vec();
        segments.par_iter().try_for_each(empty_store).map_err(failed)?;
        Ok(Flushed { segments, sources })
    }

    /// The writes between each cut and the next, with the number of split cuts before them.
    fn cuts(&self) -> Vec<(Range<u64>, u32)> {
        let (layout, writes) = (&self.dataset.layout, self.dataset.write_count());
        let points = |listed: &[u64], every: u64| -> Vec<u64> {
            let regular = (every..writes).step_by(every as usize);
            let all = listed.iter().copied().chain(regular);
            all.filter(|point| (1..writes).contains(point)).sorted().dedup().collect()
        };
        let split_cuts = points(&layout.split_after, layout.split_every);
        let all =
            points(&layout.flush_after, layout.flush_every).into_iter().chain(split_cuts.clone());
        let edges = all.chain([0, writes]).sorted().dedup();
        let splits_before = |start| split_cuts.partition_point(|&cut| cut <= start) as u32;
        edges.tuple_windows().map(|(start, end)| (start..end, splits_before(start))).collect()
    }

    /// Writes one segment for each shard that `range` has a document for, and the sources.
    fn flush(
        &self,
        range: Range<u64>,
        splits_before: u32,
        progress: &Progress,
    ) -> Result<Flushed, LoadError> {
        let started = Instant::now();
        let mapping = &*self.dataset.mapping;
        let shard_docs = (range.end - range.start) / u64::from(mapping.shards);
        let mut writers: BTreeMap<u32, (u64, SingleSegmentIndexWriter)> = BTreeMap::new();
        let mut index = |batch: Batch| -> tantivy::Result<()> {
            let docs = batch.len() as u64;
            for (shard, document) in batch {
                let (_, writer) = match writers.entry(shard) {
                    Entry::Occupied(open) => open.into_mut(),
                    Entry::Vacant(none) => none.insert(self.new_writer(shard_docs)?),
                };
                writer.add_document(document)?;
            }
            progress(docs);
            Ok(())
        };
        let mut reader = BatchReader::new(self.dataset, &self.schema, self.codec, range)?;
        let mut batch = reader.read()?;
        // A core with no segment of its own to write reads the next batch meanwhile.
        while !reader.is_done() {
            let (indexed, next) = rayon::join(|| index(batch), || reader.read());
            indexed.map_err(failed)?;
            batch = next?;
        }
        index(batch).map_err(failed)?;

        let finish = |(shard, (number, writer)): (u32, (u64, SingleSegmentIndexWriter))| {
            Ok(Written {
                number,
                split: splits_before * mapping.shards + shard,
                index: writer.finalize()?,
            })
        };
        let finish_all = || {
            let (number, directory) = self.new_directory()?;
            Ok::<_, tantivy::TantivyError>(Flushed {
                sources: vec![(number, reader.sources.finish(directory)?)],
                segments: writers.into_iter().map(finish).collect::<tantivy::Result<_>>()?,
            })
        };
        let flushed = finish_all().map_err(failed);
        self.stages.add("flush", started.elapsed());
        flushed
    }

    fn new_writer(&self, expected_docs: u64) -> tantivy::Result<(u64, SingleSegmentIndexWriter)> {
        let tokenizers = TokenizerManager::new();
        tokenizers.register(schema::ANALYZER, StandardTokenizer::default());
        let plugin =
            StructuresPlugin { mapping: self.dataset.mapping.clone(), stages: self.stages.clone() };
        let (number, directory) = self.new_directory()?;
        let writer = tantivy::Index::builder()
            .schema(self.schema.schema.clone())
            .settings(settings(self.is_sorted()))
            .tokenizers(tokenizers)
            .register_plugin(Arc::new(plugin))
            // The budget only sizes the first term table: this writer never flushes by itself.
            .single_segment_index_writer(directory, (expected_docs as usize * 64).max(1 << 17))?;
        Ok((number, writer))
    }

    pub fn new_directory(&self) -> tantivy::Result<(u64, Box<dyn Directory>)> {
        let number = self.segments_started.fetch_add(1, Ordering::Relaxed);
        Ok((number, self.storage.create_segment(number)?))
    }

    pub fn is_sorted(&self) -> bool {
        !self.dataset.mapping.index_sort.is_empty()
    }
}

/// tantivy's doc store holds no field here, and yet four bytes a document that only a merge reads.
fn empty_store(written: &Written) -> tantivy::Result<()> {
    let path = only_segment(&written.index)?.relative_path(SegmentComponent::Store);
    let directory = written.index.directory();
    directory.delete(&path).map_err(std::io::Error::other)?;
    Ok(directory.open_write(&path)?.terminate()?)
}

pub fn settings(sort: bool) -> IndexSettings {
    let by_key = || IndexSortByField { field: schema::SORT_KEY.into(), order: tantivy::Order::Asc };
    IndexSettings {
        sort_by_field: sort.then(by_key),
        // Every core is already writing a segment.
        docstore_compress_dedicated_thread: false,
        ..IndexSettings::default()
    }
}
