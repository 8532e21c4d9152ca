//! Building and opening an index.

mod batches;
mod build;
mod merge;
mod ordinals;
pub mod schema;
mod segment;
mod sort_key;
mod sources;
mod stats;
mod storage;
mod tokenizer {
    tiebreak_model::tantivy_tokenizer!();
}
mod writes;

use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;
use tantivy::SegmentReader;
use tantivy::directory::OwnedBytes;
use tiebreak_model::{
    Dataset, IndexStats, LoadError, Mapping, Progress, Request, Response, SearchError, Work,
};

pub use segment::{READABLE, Segment};
use sources::{Codec, SourceFile, Sources};
pub use stats::Stages;
pub use storage::{FORMAT, Storage};
use storage::{Manifest, SegmentEntry};
use writes::Writes;

use crate::Switches;
use crate::encoding::Encoding;
use crate::shards::Coordinator;
use crate::structures::{Damaged, FileReader, FileWriter, StructuresPlugin};

/// An index that is ready to search. Clones share it.
#[derive(Clone)]
pub struct Index(pub(crate) Arc<IndexData>);

pub(crate) struct IndexData {
    pub mapping: Arc<Mapping>,
    /// In address order.
    pub segments: Vec<Segment>,
    /// The distinct terms of each field that has global ordinals.
    pub term_counts: Vec<u32>,
    pub writes: Writes,
    pub sources: Sources,
    pub stages: Stages,
    load_nanos: u64,
    cached: bool,
}

impl Index {
    /// Builds the index of `dataset`, or opens it if `storage` already holds it whole.
    pub fn build(
        dataset: &Dataset,
        storage: &Storage,
        progress: &Progress,
    ) -> Result<Self, LoadError> {
        let fingerprint =
            if *storage == Storage::Memory { String::new() } else { dataset.fingerprint() };
        // Whatever keeps the stored index from opening, building it again is the cure.
        if let Ok(data) = IndexData::reopen(dataset, storage, &fingerprint) {
            progress(dataset.write_count());
            return Ok(Self(Arc::new(data)));
        }
        let started = Instant::now();
        storage.clear().map_err(failed)?;
        let (stages, writes) = (Arc::new(Stages::default()), Writes::new(dataset));
        let codec = Codec::train(dataset)?;
        let builder = build::Builder::new(dataset, &codec, storage, stages.clone());
        let build::Flushed { segments: written, sources } = builder.write_all(&writes, progress)?;
        let (source_numbers, sources): (Vec<u64>, Vec<SourceFile>) = sources.into_iter().unzip();
        let finish = || {
            let open =
                |segment: &build::Written| SegmentReader::open(&only_segment(&segment.index)?);
            let readers: Vec<SegmentReader> = written.iter().map(open).collect::<Result<_, _>>()?;
            let mut file = FileWriter::new(Vec::new());
            let mut segments: Vec<SegmentEntry> = written
                .iter()
                .map(|segment| SegmentEntry {
                    number: segment.number,
                    split: segment.split,
                    ordinals: Vec::new(),
                })
                .collect();
            let ordinals_started = Instant::now();
            let term_counts = write_ordinals(&dataset.mapping, &readers, &mut segments, &mut file)?;
            stages.add("global ordinals", ordinals_started.elapsed());
            let source_dictionary = file.array(&codec.dictionary)?;
            let bytes = file.finish(&Manifest {
                format: FORMAT,
                fingerprint,
                load_nanos: started.elapsed().as_nanos() as u64,
                nanos_by_stage: stages.nanos(),
                segments,
                term_counts,
                sources: source_numbers,
                source_dictionary,
                sources_per_block: codec.docs_per_block,
            })?;
            storage.save_manifest(&bytes)?;
            let (file, manifest) = FileReader::open(OwnedBytes::new(bytes))?;
            IndexData::open(dataset, writes, &file, manifest, readers, sources, false)
        };
        Ok(Self(Arc::new(finish().map_err(failed)?)))
    }

    pub fn mapping(&self) -> &Mapping {
        &self.0.mapping
    }

    pub fn search(
        &self,
        request: &Request,
        switches: Switches,
    ) -> Result<(Response, Work), SearchError> {
        Coordinator::new(self.clone(), &[]).search(request, switches)
    }

    pub fn stats(&self) -> IndexStats {
        self.0.stats()
    }
}

impl IndexData {
    fn reopen(dataset: &Dataset, storage: &Storage, fingerprint: &str) -> tantivy::Result<Self> {
        let (file, manifest): (_, Manifest) = FileReader::open(storage.read_manifest()?)?;
        if manifest.format != FORMAT || manifest.fingerprint != fingerprint {
            return Err(Damaged("built from something else").into());
        }
        let plugin =
            Arc::new(StructuresPlugin { mapping: dataset.mapping.clone(), stages: Arc::default() });
        let expected_schema = schema::IndexSchema::new(&dataset.mapping).schema;
        let open = |entry: &SegmentEntry| {
            let mut index = tantivy::Index::open(storage.open_segment(entry.number)?)?;
            index.register_plugin(plugin.clone());
            if index.schema() != expected_schema || !index.validate_checksum()?.is_empty() {
                return Err(Damaged("a segment fails its checksum").into());
            }
            SegmentReader::open(&only_segment(&index)?)
        };
        let readers = manifest.segments.par_iter().map(open).collect::<Result<_, _>>()?;
        let open_sources = |&number| SourceFile::open(storage.open_segment(number)?);
        let sources = manifest.sources.par_iter().map(open_sources).collect::<Result<_, _>>()?;
        Self::open(dataset, Writes::new(dataset), &file, manifest, readers, sources, true)
    }

    fn open(
        dataset: &Dataset,
        writes: Writes,
        file: &FileReader,
        manifest: Manifest,
        readers: Vec<SegmentReader>,
        sources: Vec<SourceFile>,
        cached: bool,
    ) -> tantivy::Result<Self> {
        let mut segments: Vec<Segment> = Vec::new();
        for (entry, reader) in manifest.segments.into_iter().zip(readers) {
            let ordinal = segments
                .last()
                .filter(|last| last.split == entry.split)
                .map_or(0, |last| last.ordinal + 1);
            let place = (segments.len() as u32, entry.split, ordinal);
            let open_ordinals =
                |section: Option<_>| section.map(|section| file.array(section)).transpose();
            let ordinals =
                entry.ordinals.into_iter().map(open_ordinals).collect::<Result<_, _>>()?;
            segments.push(Segment::open(reader, place, ordinals, &dataset.mapping, &writes)?);
        }
        let codec = Codec {
            dictionary: file.array(manifest.source_dictionary)?.to_vec(),
            docs_per_block: manifest.sources_per_block,
        };
        Ok(Self {
            mapping: dataset.mapping.clone(),
            segments,
            sources: Sources::new(sources, &codec),
            term_counts: manifest.term_counts,
            writes,
            stages: Stages::from(manifest.nanos_by_stage),
            load_nanos: manifest.load_nanos,
            cached,
        })
    }

    /// How the values of `field` become keys. Without a field, `literal` decides.
    pub fn encoding(
        &self,
        field: Option<usize>,
        literal: Option<&tiebreak_model::Scalar>,
    ) -> Encoding {
        field.map_or(Encoding::for_literal(literal), |field| {
            Encoding::of(self.mapping.fields[field].kind)
        })
    }
}

/// Writes the global ordinals of every dictionary field, and gives each field's number of terms.
fn write_ordinals(
    mapping: &Mapping,
    readers: &[SegmentReader],
    segments: &mut [SegmentEntry],
    file: &mut FileWriter<Vec<u8>>,
) -> tantivy::Result<Vec<u32>> {
    let assign = |(id, field): (usize, &tiebreak_model::Field)| {
        (Encoding::of(field.kind) == Encoding::Ordinal)
            .then(|| ordinals::assign(readers, id))
            .transpose()
    };
    let assigned: Vec<_> =
        mapping.fields.par_iter().enumerate().map(assign).collect::<Result<_, _>>()?;
    let mut term_counts = Vec::new();
    for field in assigned {
        term_counts.push(field.as_ref().map_or(0, |&(count, _)| count));
        for (at, segment) in segments.iter_mut().enumerate() {
            segment
                .ordinals
                .push(field.as_ref().map(|(_, globals)| file.array(&globals[at])).transpose()?);
        }
    }
    Ok(term_counts)
}

fn only_segment(index: &tantivy::Index) -> tantivy::Result<tantivy::Segment> {
    Ok(index.searchable_segments()?.pop().ok_or(Damaged("a segment's directory is empty"))?)
}

fn failed(error: impl std::fmt::Display) -> LoadError {
    LoadError::Failed(format!("cannot write the index: {error}"))
}
