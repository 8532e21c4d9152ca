//! What an index cost to build, in time and bytes.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use tantivy::HasLen;
use tantivy::index::SegmentComponent;
use tiebreak_model::IndexStats;

use super::IndexData;
use crate::structures::{Array, EXTENSION, TermFilter, Vectors};

/// Nanoseconds spent in each stage of a build, over all threads. A flush or merge includes its
/// `structures`, and those include the `skip index`.
#[derive(Default)]
pub struct Stages(Mutex<BTreeMap<String, u64>>);

impl Stages {
    pub fn add(&self, stage: &str, took: Duration) {
        let mut stages = self.0.lock().expect("nothing panics under this lock");
        *stages.entry(stage.to_owned()).or_default() += took.as_nanos() as u64;
    }

    pub fn nanos(&self) -> BTreeMap<String, u64> {
        self.0.lock().expect("nothing panics under this lock").clone()
    }
}

impl From<BTreeMap<String, u64>> for Stages {
    fn from(nanos: BTreeMap<String, u64>) -> Self {
        Self(Mutex::new(nanos))
    }
}

impl IndexData {
    pub(super) fn stats(&self) -> IndexStats {
        let mut stats = IndexStats {
            load_nanos: self.load_nanos,
            cached: self.cached,
            bytes: self.sources.bytes,
            nanos_by_stage: self.stages.nanos(),
            segments: self.segments.len() as u64,
            shard_docs: vec![0; self.mapping.shards as usize],
            ..IndexStats::default()
        };
        let mut add = |part: &str, bytes: u64| {
            if bytes > 0 {
                *stats.bytes_by_part.entry(part.to_owned()).or_default() += bytes;
            }
        };
        add("store", self.sources.bytes);
        for segment in &self.segments {
            stats.shard_docs[segment.shard() as usize] += u64::from(segment.live_docs);
            let file_bytes =
                |component| segment.reader.open_read(component).map_or(0, |file| file.len() as u64);
            for (part, component) in [
                ("postings", SegmentComponent::Terms),
                ("postings", SegmentComponent::Postings),
                ("postings", SegmentComponent::Positions),
                ("tantivy columns", SegmentComponent::FastFields),
                ("norms", SegmentComponent::FieldNorms),
            ] {
                let bytes = file_bytes(component);
                add(part, bytes);
                stats.bytes += bytes;
            }
            stats.bytes += file_bytes(SegmentComponent::Custom(EXTENSION.into()));
            for (field, mapped) in segment.fields.iter().zip(&self.mapping.fields) {
                let ordinals = field.global_ordinals.as_ref().map_or(0, Array::bytes);
                stats.bytes += ordinals;
                add("global ordinals", ordinals);
                add("term bitmaps", field.structures.bitmaps.bytes());
                add("term filters", field.structures.terms.as_ref().map_or(0, TermFilter::bytes));
                add("vectors", field.structures.vectors.as_ref().map_or(0, Vectors::bytes));
                let Some(column) = &field.structures.column else {
                    continue;
                };
                add(
                    "value summaries",
                    column.summary.as_ref().map_or(0, |summary| summary.bytes()),
                );
                for (part, bytes) in
                    [("packed columns", column.bytes()), ("skip index", column.skip_index.bytes())]
                {
                    add(part, bytes);
                    add(&format!("{part}: {}", mapped.name), bytes);
                }
            }
        }
        stats
    }
}
