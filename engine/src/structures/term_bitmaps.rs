//! Frequent terms as bitmaps, which a search can enter and count at any block.

use std::io::{self, Write};

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use tantivy::fieldnorm::FieldNormReader;
use tantivy::postings::TermInfo;

use super::{Array, Damaged, FileReader, FileWriter, Section};
use crate::blocks::{BLOCK_DOCS, BLOCK_WORDS, Span, empty_bitmap, kernels, set_bit};

/// A term in one document of this many gets a bitmap, which then costs at most 4 bytes a posting.
const FREQUENT_ONE_IN: u32 = 32;
/// Keeps every term of a tiny segment from getting one.
const MIN_DOCS: u32 = 8;

pub fn is_frequent(term: &TermInfo, docs: u32) -> bool {
    term.doc_freq >= MIN_DOCS.max(docs / FREQUENT_ONE_IN)
}

#[derive(Serialize, Deserialize)]
pub struct BitmapContents {
    postings_start: usize,
    docs: Section,
    before_blocks: Section,
    impacts: Option<Section>,
    frequencies: Option<(Section, Section)>,
}

/// What bounds a term's score within one block, under any statistics.
///
/// tantivy's own block maximum is picked with one segment's average length, and can be too low
/// under another. These are facts about the documents instead.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Impacts {
    /// The least norm among the documents that have the term once, twice, and more often.
    least_norms: [u8; 3],
    greatest_frequency: u8,
}

impl Impacts {
    /// Pairs of frequency and norm, one of which scores at least as much as any document here.
    pub fn corners(self) -> impl Iterator<Item = (u32, u8)> {
        let greatest = u32::from(self.greatest_frequency);
        [1, 2, greatest].into_iter().zip(self.least_norms).take(greatest as usize)
    }
}

pub struct TermBitmap {
    /// Where the term's postings start, which tells it from the field's other terms.
    postings_start: usize,
    pub docs: Array<u64>,
    /// The postings before each block, and then all of them.
    before_blocks: Array<u32>,
    /// One for each block, in a field that is scored by length and frequency.
    pub impacts: Option<Array<Impacts>>,
    /// The postings before each word of `docs`, and each posting's frequency. `None` if all are 1.
    frequencies: Option<(Array<u32>, Array<u8>)>,
}

impl TermBitmap {
    /// Writes the bitmap of `postings`, unless a frequency is too large to store.
    pub fn write(
        term: &TermInfo,
        postings: &[(u32, u32)],
        norms: Option<&FieldNormReader>,
        docs: u32,
        file: &mut FileWriter<impl Write>,
    ) -> io::Result<Option<BitmapContents>> {
        let Ok(frequencies) =
            postings.iter().map(|&(_, times)| u8::try_from(times)).collect::<Result<Vec<u8>, _>>()
        else {
            return Ok(None);
        };
        let mut bitmap = empty_bitmap(docs);
        postings.iter().for_each(|&(doc, _)| set_bit(&mut bitmap, doc));
        let mut before_blocks = vec![0];
        for (block, words) in bitmap.chunks(BLOCK_WORDS).enumerate() {
            before_blocks.push(before_blocks[block] + kernels::count_ones(words));
        }
        let mut contents = BitmapContents {
            postings_start: term.postings_range.start,
            docs: file.array(&bitmap)?,
            before_blocks: file.array(&before_blocks)?,
            impacts: None,
            frequencies: None,
        };
        let Some(norms) = norms else {
            return Ok(Some(contents));
        };

        let none = Impacts { least_norms: [u8::MAX; 3], greatest_frequency: 0 };
        let mut impacts = vec![none; (docs as usize).div_ceil(BLOCK_DOCS)];
        for (&(doc, _), &times) in postings.iter().zip(&frequencies) {
            let block = &mut impacts[doc as usize / BLOCK_DOCS];
            let norm = &mut block.least_norms[usize::from(times.min(3)) - 1];
            *norm = norms.fieldnorm_id(doc).min(*norm);
            block.greatest_frequency = block.greatest_frequency.max(times);
        }
        contents.impacts = Some(file.array(&impacts)?);
        if frequencies.iter().any(|&times| times > 1) {
            let count_before = |seen: &mut u32, word: &u64| {
                Some(std::mem::replace(seen, *seen + word.count_ones()))
            };
            let before: Vec<u32> = bitmap.iter().scan(0, count_before).collect();
            contents.frequencies = Some((file.array(&before)?, file.array(&frequencies)?));
        }
        Ok(Some(contents))
    }

    /// The documents of `span` that have the term.
    #[inline]
    pub fn count(&self, span: Span) -> u32 {
        let blocks = span.blocks();
        self.before_blocks[blocks.end] - self.before_blocks[blocks.start]
    }

    /// How often `doc`, which has the term, has it.
    #[inline]
    pub fn frequency(&self, doc: u32) -> u32 {
        let Some((before, frequencies)) = &self.frequencies else {
            return 1;
        };
        let word = doc as usize / 64;
        let earlier = self.docs[word] & ((1 << (doc % 64)) - 1);
        frequencies[(before[word] + earlier.count_ones()) as usize].into()
    }
}

/// The bitmaps of one field, in term order.
pub struct TermBitmaps {
    bitmaps: Vec<TermBitmap>,
    segment_docs: u32,
}

impl TermBitmaps {
    pub fn open(
        file: &FileReader,
        contents: Vec<BitmapContents>,
        docs: u32,
    ) -> Result<Self, Damaged> {
        let blocks = (docs as usize).div_ceil(BLOCK_DOCS);
        let open = |contents: BitmapContents| {
            let bitmap = file.bitmap(contents.docs, docs)?;
            let open_frequencies =
                |(before, times)| Ok((file.sized(before, bitmap.len())?, file.array(times)?));
            Ok(TermBitmap {
                postings_start: contents.postings_start,
                before_blocks: file.sized(contents.before_blocks, blocks + 1)?,
                impacts: contents.impacts.map(|impacts| file.sized(impacts, blocks)).transpose()?,
                frequencies: contents.frequencies.map(open_frequencies).transpose()?,
                docs: bitmap,
            })
        };
        let bitmaps = contents.into_iter().map(open).collect::<Result<_, _>>()?;
        Ok(Self { bitmaps, segment_docs: docs })
    }

    pub fn get(&self, term: &TermInfo) -> Option<&TermBitmap> {
        if !is_frequent(term, self.segment_docs) {
            return None;
        }
        let at = self
            .bitmaps
            .binary_search_by_key(&term.postings_range.start, |bitmap| bitmap.postings_start);
        Some(&self.bitmaps[at.ok()?])
    }

    pub fn bytes(&self) -> u64 {
        let bytes = |bitmap: &TermBitmap| {
            bitmap.docs.bytes()
                + bitmap.before_blocks.bytes()
                + bitmap.impacts.as_ref().map_or(0, Array::bytes)
                + bitmap
                    .frequencies
                    .as_ref()
                    .map_or(0, |(before, times)| before.bytes() + times.bytes())
        };
        self.bitmaps.iter().map(bytes).sum()
    }
}
