//! Merges the segments of a split, dropping their deleted documents.

use std::time::Instant;

use itertools::Itertools;
use tantivy::directory::OwnedBytes;
use tantivy::fastfield::{AliveBitSet, write_alive_bitset};
use tantivy::indexer::merge_filtered_segments;
use tantivy::{Result, SegmentReader};
use tantivy_common::BitSet;
use tiebreak_model::{MergePolicy, SegmentSize};

use super::build::{Builder, Written, settings};
use super::{Writes, only_segment, schema};
use crate::structures::Damaged;

/// A segment with what a merge needs to know about it.
struct Input {
    written: Written,
    segment: tantivy::Segment,
    reader: SegmentReader,
    deleted: Vec<u32>,
}

impl Builder<'_> {
    pub fn merge_split(
        &self,
        segments: Vec<Written>,
        policy: MergePolicy,
        writes: &Writes,
    ) -> Result<Vec<Written>> {
        if policy == MergePolicy::None {
            return Ok(segments);
        }
        let mut inputs: Vec<Input> =
            segments.into_iter().map(|written| Input::open(written, writes)).try_collect()?;
        while let Some(range) = policy.next_merge(&inputs.iter().map(Input::size).collect_vec()) {
            let at = range.start;
            let merging = inputs.drain(range).collect_vec();
            if let Some(merged) = self.merge(&merging)? {
                inputs.insert(at, Input::open(merged, writes)?);
            }
            for number in merging.into_iter().map(|input| input.written.number).collect_vec() {
                self.storage.remove_segment(number)?;
            }
        }
        Ok(inputs.into_iter().map(|input| input.written).collect())
    }

    fn merge(&self, inputs: &[Input]) -> Result<Option<Written>> {
        let started = Instant::now();
        let mut inputs = inputs.iter().filter(|input| input.size().live > 0).collect_vec();
        let Some(split) = inputs.first().map(|input| input.written.split) else {
            return Ok(None);
        };

        // tantivy always interleaves on a bytes key. Segments that do not overlap only need
        // stacking in the right order, which is what it does when told of no sort.
        let mut interleave = false;
        if self.is_sorted() {
            let mut ranged: Vec<_> = inputs
                .iter()
                .map(|&input| input.key_range().map(|keys| (keys, input)))
                .try_collect()?;
            ranged.sort_by(|(left, _), (right, _)| left.cmp(right));
            interleave =
                ranged.iter().tuple_windows().any(|(((_, last), _), ((first, _), _))| last > first);
            inputs = ranged.into_iter().map(|(_, input)| input).collect();
        }

        let segments = inputs.iter().map(|input| input.segment.clone()).collect_vec();
        let alive = inputs.iter().map(|input| input.alive()).try_collect()?;
        let (number, directory) = self.new_directory()?;
        let index = merge_filtered_segments(&segments, settings(interleave), alive, directory)?;
        self.stages
            .add(if interleave { "merge interleaved" } else { "merge stacked" }, started.elapsed());
        Ok(Some(Written { number, split, index }))
    }
}

impl Input {
    fn open(written: Written, writes: &Writes) -> Result<Self> {
        let segment = only_segment(&written.index)?;
        let reader = SegmentReader::open(&segment)?;
        Ok(Self { deleted: writes.deleted_docs(&reader)?, written, segment, reader })
    }

    fn size(&self) -> SegmentSize {
        let deleted = self.deleted.len() as u64;
        SegmentSize { live: u64::from(self.reader.max_doc()) - deleted, deleted }
    }

    fn alive(&self) -> Result<Option<AliveBitSet>> {
        if self.deleted.is_empty() {
            return Ok(None);
        }
        let mut alive = BitSet::with_max_value_and_full(self.reader.max_doc());
        for &doc in &self.deleted {
            alive.remove(doc);
        }
        let mut bytes = Vec::new();
        write_alive_bitset(&alive, &mut bytes)?;
        Ok(Some(AliveBitSet::open(OwnedBytes::new(bytes))))
    }

    /// The sort keys of the first and the last document.
    fn key_range(&self) -> Result<(Vec<u8>, Vec<u8>)> {
        let keys =
            self.reader.fast_fields().bytes(schema::SORT_KEY)?.ok_or(Damaged("no sort keys"))?;
        let (mut first, mut last) = (Vec::new(), Vec::new());
        keys.ord_to_bytes(0, &mut first)?;
        keys.ord_to_bytes(keys.num_terms() as u64 - 1, &mut last)?;
        Ok((first, last))
    }
}
