//! The keys of one field in one segment, by document.
//!
//! Every document has a slot for its least key, so that kernels can treat any column as a plain
//! array. A bitmap says which slots are real, and further keys lie in a side table.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::packed::{Packed, PackedBlock, PackedContents};
use super::skip_index::{self, SkipIndex};
use super::value_summary::{SummaryContents, ValueSummary};
use super::{Array, Damaged, FileReader, FileWriter, Section, SkipEntry, Totals};
use crate::blocks::{BLOCK_DOCS, Mask, Span, empty_bitmap, has_bit, kernels, set_bit};
use crate::encoding::{Encoding, KeyRange};
use crate::switches::Scan;

#[derive(Serialize, Deserialize)]
pub struct ColumnContents {
    whole: SkipEntry,
    least: PackedContents,
    present: Option<Section>,
    further: Option<(Section, Section, PackedContents)>,
    skip_levels: Vec<Section>,
    summary: Option<SummaryContents>,
}

pub struct Column {
    /// The summary of the whole segment, which is kept even without a skip index.
    pub whole: SkipEntry,
    least: Packed,
    /// `None` when every document has a value.
    present: Option<Array<u64>>,
    further: Option<Further>,
    pub skip_index: SkipIndex,
    pub summary: Option<ValueSummary>,
}

/// The second and later keys of the documents that have several, in ascending order.
struct Further {
    docs: Array<u64>,
    starts: Array<u32>,
    keys: Packed,
}

impl Column {
    pub fn open(file: &FileReader, contents: ColumnContents, docs: u32) -> Result<Self, Damaged> {
        let open_further = |(bitmap, starts, keys)| {
            let starts: Array<u32> = file.sized(starts, docs as usize + 1)?;
            let keys = Packed::open(file, keys, starts[docs as usize])?;
            Ok(Further { docs: file.bitmap(bitmap, docs)?, starts, keys })
        };
        Ok(Self {
            whole: contents.whole,
            least: Packed::open(file, contents.least, docs)?,
            present: contents.present.map(|bitmap| file.bitmap(bitmap, docs)).transpose()?,
            further: contents.further.map(open_further).transpose()?,
            skip_index: SkipIndex::open(file, contents.skip_levels, docs)?,
            summary: contents
                .summary
                .map(|summary| ValueSummary::open(file, summary))
                .transpose()?,
        })
    }

    /// The documents that have a value, or `None` if all do.
    #[inline]
    pub fn present(&self) -> Option<&[u64]> {
        self.present.as_deref()
    }

    #[inline]
    pub fn is_multi_valued(&self) -> bool {
        self.further.is_some()
    }

    /// Whether every document has exactly one value.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.present.is_none() && self.further.is_none()
    }

    /// The slots of the block that holds `doc`, real or not.
    #[inline]
    pub fn slots(&self, doc: u32) -> PackedBlock<'_> {
        self.least.block(doc as usize / BLOCK_DOCS)
    }

    #[inline]
    pub fn least(&self, doc: u32) -> Option<u64> {
        self.present().is_none_or(|present| has_bit(present, doc)).then(|| self.least.get(doc))
    }

    /// The keys of a document in ascending order.
    #[inline]
    pub fn keys(&self, doc: u32) -> impl DoubleEndedIterator<Item = u64> {
        self.least(doc).into_iter().chain(self.further_keys(doc))
    }

    #[inline]
    pub fn has_key_in(&self, doc: u32, keys: KeyRange) -> bool {
        match self.is_plain() {
            true => keys.contains(self.least.get(doc)),
            false => self.keys(doc).any(|key| keys.contains(key)),
        }
    }

    #[inline]
    fn further_keys(&self, doc: u32) -> impl DoubleEndedIterator<Item = u64> {
        let (keys, places) = match &self.further {
            Some(further) => {
                (&further.keys, further.starts[doc as usize]..further.starts[doc as usize + 1])
            }
            None => (&self.least, 0..0),
        };
        places.map(|at| keys.get(at))
    }

    /// The documents of `mask` that have several values, if any can.
    #[inline]
    fn with_several(&self, block: Span, mask: &Mask) -> Option<Mask> {
        let further = self.further.as_ref()?;
        let mut several = mask.clone();
        several.and(block.words(&further.docs));
        Some(several)
    }

    /// Clears from `mask` each document that has no key within `keys`.
    pub fn keep_in_range(&self, block: Span, keys: KeyRange, mask: &mut Mask, scan: &mut Scan) {
        if let Some(present) = self.present() {
            mask.and(block.words(present));
        }
        scan.scanned(mask.count());
        let several = self.with_several(block, mask);
        let slots = self.slots(block.start);
        if scan.switches.block_kernels {
            slots.keep_in_range(keys, mask);
        } else {
            mask.retain(block, |doc| keys.contains(slots.get(doc)));
        }
        if let Some(mut several) = several {
            several.and_not(&mask.0);
            several.retain(block, |doc| self.further_keys(doc).any(|key| keys.contains(key)));
            mask.or(&several.0);
        }
    }

    /// The totals of the values of the documents in `mask`.
    pub fn totals(&self, block: Span, mask: &Mask, encoding: Encoding, scan: &mut Scan) -> Totals {
        let mut with_value;
        let mut mask = mask;
        if let Some(present) = self.present() {
            with_value = mask.clone();
            with_value.and(block.words(present));
            mask = &with_value;
        }
        let docs = mask.count();
        scan.scanned(docs);
        let slots = self.slots(block.start);
        let mut totals = Totals { docs: docs.into(), ..Totals::EMPTY };
        // Below about one document a word, visiting them beats reading whole vectors.
        if scan.switches.block_kernels && encoding != Encoding::Float && docs > 16 {
            let codes = kernels::totals(slots.codes, mask);
            (totals.values, totals.min, totals.max) =
                (docs.into(), slots.key(codes.min), slots.key(codes.max));
            totals.key_sum =
                u128::from(slots.base) * u128::from(docs) + codes.sum * u128::from(slots.step);
        } else {
            mask.for_each(block, |doc| totals.add(slots.get(doc), encoding));
        }
        if let Some(several) = self.with_several(block, mask) {
            several.for_each(block, |doc| {
                self.further_keys(doc).for_each(|key| totals.add(key, encoding))
            });
        }
        totals
    }

    /// The bytes of the keys, without the skip index and the value summary.
    pub fn bytes(&self) -> u64 {
        let further = |further: &Further| {
            further.docs.bytes() + further.starts.bytes() + further.keys.bytes()
        };
        self.least.bytes()
            + self.present.as_ref().map_or(0, Array::bytes)
            + self.further.as_ref().map_or(0, further)
    }
}

/// Gathers a column's keys. Documents may come in any order, but each one's keys must ascend.
pub struct ColumnBuilder {
    least: Vec<u64>,
    present: Vec<u64>,
    further: Vec<(u32, u64)>,
    /// For a column of ordinals, the documents of each.
    pub term_docs: Vec<u32>,
}

impl ColumnBuilder {
    pub fn new(docs: u32) -> Self {
        let least = vec![0; docs as usize];
        Self { least, present: empty_bitmap(docs), further: Vec::new(), term_docs: Vec::new() }
    }

    #[inline]
    pub fn add(&mut self, doc: u32, key: u64) {
        if has_bit(&self.present, doc) {
            self.further.push((doc, key));
        } else {
            set_bit(&mut self.present, doc);
            self.least[doc as usize] = key;
        }
    }

    /// Writes the column, if it has a value, and adds the time its skip index took to `skip_time`.
    pub fn write(
        mut self,
        encoding: Encoding,
        skip_list: bool,
        skip_time: &mut Duration,
        file: &mut FileWriter<impl Write>,
    ) -> io::Result<Option<ColumnContents>> {
        let Some((_, mut filler)) = self.real_slots().next() else {
            return Ok(None);
        };
        self.further.sort_unstable();

        let started = Instant::now();
        let blocks = self.block_totals(encoding);
        let whole = SkipEntry::new(&skip_index::merged(&blocks), encoding);
        let skip_levels =
            if skip_list { SkipIndex::write(blocks, encoding, file)? } else { Vec::new() };
        *skip_time += started.elapsed();

        let summary = if encoding == Encoding::Ordinal {
            Some(ValueSummary::write_ordinals(self.term_docs.iter().copied(), file)?)
        } else if self.further.is_empty() {
            ValueSummary::write_numbers(self.real_slots().map(|(_, key)| key).collect(), file)?
        } else {
            None
        };
        let sparse = (whole.docs as usize) < self.least.len();
        if sparse {
            // An empty slot repeats its neighbour, so that it widens no block's codes.
            for (doc, slot) in self.least.iter_mut().enumerate() {
                if has_bit(&self.present, doc as u32) { filler = *slot } else { *slot = filler }
            }
        }
        Ok(Some(ColumnContents {
            whole,
            least: Packed::write(&self.least, file)?,
            present: sparse.then(|| file.array(&self.present)).transpose()?,
            further: (!self.further.is_empty()).then(|| self.write_further(file)).transpose()?,
            skip_levels,
            summary,
        }))
    }

    fn real_slots(&self) -> impl Iterator<Item = (usize, u64)> {
        self.least
            .iter()
            .copied()
            .enumerate()
            .filter(|&(doc, _)| has_bit(&self.present, doc as u32))
    }

    fn block_totals(&self, encoding: Encoding) -> Vec<Totals> {
        let mut blocks = vec![Totals::EMPTY; self.least.len().div_ceil(BLOCK_DOCS)];
        for (doc, key) in self.real_slots() {
            blocks[doc / BLOCK_DOCS].docs += 1;
            blocks[doc / BLOCK_DOCS].add(key, encoding);
        }
        for &(doc, key) in &self.further {
            blocks[doc as usize / BLOCK_DOCS].add(key, encoding);
        }
        blocks
    }

    fn write_further(
        &self,
        file: &mut FileWriter<impl Write>,
    ) -> io::Result<(Section, Section, PackedContents)> {
        let mut docs = empty_bitmap(self.least.len() as u32);
        let mut starts = vec![0u32; self.least.len() + 1];
        for &(doc, _) in &self.further {
            set_bit(&mut docs, doc);
            starts[doc as usize + 1] += 1;
        }
        for doc in 1..starts.len() {
            starts[doc] += starts[doc - 1];
        }
        let keys: Vec<u64> = self.further.iter().map(|&(_, key)| key).collect();
        Ok((file.array(&docs)?, file.array(&starts)?, Packed::write(&keys, file)?))
    }
}
