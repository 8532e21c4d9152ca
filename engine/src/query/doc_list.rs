//! A sorted list of documents: an infrequent term's postings, a phrase's matches, or a bucket.

use std::ops::Range;
use std::sync::OnceLock;

use tantivy::postings::{Postings, TermInfo};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocSet, InvertedIndexReader, TERMINATED};
use tiebreak_model::FieldId;

use crate::blocks::{BLOCK_DOCS, Span};
use crate::encoding::KeyRange;
use crate::index::{READABLE, Segment};
use crate::structures::for_each_run;

/// Documents that a few vector comparisons search together.
const RUN: usize = 16;

/// tantivy's postings only run forwards, while searches visit blocks in any order. So a term is
/// decoded whole on first use, which is cheap because the frequent ones have bitmaps instead.
pub struct DocList<'a> {
    pub len: u32,
    term: Option<(&'a InvertedIndexReader, TermInfo, IndexRecordOption)>,
    decoded: OnceLock<Decoded>,
}

struct Decoded {
    docs: Vec<u32>,
    /// Empty unless they were asked for.
    frequencies: Vec<u32>,
    /// Where each block starts in `docs`. Empty for a list so short that searching it is as quick.
    block_starts: Vec<u32>,
}

impl Decoded {
    fn new(docs: Vec<u32>, frequencies: Vec<u32>) -> Self {
        let blocks = docs.last().map_or(0, |&last| last as usize / BLOCK_DOCS + 1);
        let mut block_starts = Vec::new();
        if docs.len() >= blocks.max(16) {
            block_starts = vec![docs.len() as u32; blocks];
            // Each start lies within a run of the list, and most runs cross none.
            let mut block = 0;
            for (nth, run) in docs.chunks(RUN).enumerate() {
                while (block * BLOCK_DOCS) as u64 <= run[run.len() - 1].into() {
                    let before = run.iter().filter(|&&doc| doc < (block * BLOCK_DOCS) as u32);
                    block_starts[block] = (nth * RUN + before.count()) as u32;
                    block += 1;
                }
            }
        }
        Self { docs, frequencies, block_starts }
    }
}

impl<'a> DocList<'a> {
    pub fn new(docs: Vec<u32>, frequencies: Vec<u32>) -> Self {
        Self { len: docs.len() as u32, term: None, decoded: Decoded::new(docs, frequencies).into() }
    }

    pub fn of_term(
        index: &'a InvertedIndexReader,
        term: TermInfo,
        option: IndexRecordOption,
    ) -> Self {
        Self { len: term.doc_freq, term: Some((index, term, option)), decoded: OnceLock::new() }
    }

    /// The documents with a key within `keys`, if the field has postings and they take no longer
    /// to read than `blocks` blocks take to scan.
    pub fn of_few_keys(
        segment: &Segment,
        field: FieldId,
        keys: KeyRange,
        blocks: usize,
    ) -> Option<Self> {
        let index = segment.fields[field].postings.as_ref()?;
        let summary = segment.column(field)?.summary.as_ref()?;
        let (terms, count) = (summary.counts(keys).len(), summary.count(keys));
        // Opening a term takes about as long as scanning a block, and so does listing 32 documents.
        if terms + count as usize / 32 > blocks {
            return None;
        }
        let first = match segment.fields[field].global_ordinals {
            Some(_) => segment.term(field, keys.low),
            None => keys.low.to_be_bytes().to_vec(),
        };
        let mut stream = index.terms().range().ge(first).into_stream().expect(READABLE);
        let mut docs = Vec::with_capacity(count as usize);
        for _ in 0..terms {
            stream.advance();
            let blocks =
                index.read_block_postings_from_terminfo(stream.value(), IndexRecordOption::Basic);
            for_each_run(&mut blocks.expect(READABLE), |run, _| docs.extend_from_slice(run));
        }
        // Each term added a sorted run.
        docs.sort();
        docs.dedup();
        Some(Self::new(docs, Vec::new()))
    }

    /// The documents in which `terms` are adjacent, with how often they are.
    pub fn of_phrase(index: &InvertedIndexReader, terms: &[TermInfo]) -> Self {
        let option = IndexRecordOption::WithFreqsAndPositions;
        let open = |(place, term)| {
            (place, index.read_postings_from_terminfo(term, option).expect(READABLE))
        };
        let mut words: Vec<_> = (0u32..).zip(terms).map(open).collect();
        words.sort_by_key(|(_, postings)| postings.doc_freq());

        let (mut docs, mut frequencies) = (Vec::new(), Vec::new());
        let (mut ends, mut positions) = (Vec::new(), Vec::new());
        let mut doc = words[0].1.doc();
        while doc != TERMINATED {
            let mut landed =
                words.iter_mut().map(|(_, postings)| postings.seek(doc.max(postings.doc())));
            if let Some(later) = landed.find(|&landed| landed > doc) {
                doc = later;
                continue;
            }
            // Each word's positions are moved to where the phrase would end, and then have to agree.
            for (nth, (place, postings)) in words.iter_mut().enumerate() {
                postings.positions_with_offset(terms.len() as u32 - *place, &mut positions);
                if nth == 0 {
                    std::mem::swap(&mut ends, &mut positions);
                } else {
                    ends.retain(|end| positions.binary_search(end).is_ok());
                }
                if ends.is_empty() {
                    break;
                }
            }
            if !ends.is_empty() {
                docs.push(doc);
                frequencies.push(ends.len() as u32);
            }
            doc = words[0].1.advance();
        }
        Self::new(docs, frequencies)
    }

    #[inline]
    fn decoded(&self) -> &Decoded {
        self.decoded.get_or_init(|| {
            let (index, term, option) =
                self.term.as_ref().expect("a list that is not decoded has a term");
            let mut blocks =
                index.read_block_postings_from_terminfo(term, *option).expect(READABLE);
            let (mut docs, mut frequencies) = (Vec::with_capacity(self.len as usize), Vec::new());
            for_each_run(&mut blocks, |some_docs, some_frequencies| {
                docs.extend_from_slice(some_docs);
                frequencies.extend_from_slice(if option.has_freq() {
                    some_frequencies
                } else {
                    &[]
                });
            });
            Decoded::new(docs, frequencies)
        })
    }

    #[inline]
    pub fn docs(&self) -> &[u32] {
        &self.decoded().docs
    }

    pub fn frequencies(&self) -> &[u32] {
        &self.decoded().frequencies
    }

    /// The places in the list of the documents of `span`.
    #[inline]
    pub fn places(&self, span: Span) -> Range<usize> {
        let Decoded { docs, block_starts, .. } = self.decoded();
        if block_starts.is_empty() {
            return docs.partition_point(|&doc| doc < span.start)
                ..docs.partition_point(|&doc| doc < span.end);
        }
        let start_of =
            |block: usize| block_starts.get(block).map_or(docs.len(), |&start| start as usize);
        start_of(span.blocks().start)..start_of(span.blocks().end)
    }

    #[inline]
    pub fn place_of(&self, doc: u32) -> Option<usize> {
        let places = self.places(Span::block_of(doc));
        Some(places.start + self.docs()[places].binary_search(&doc).ok()?)
    }

    #[inline]
    pub fn within(&self, span: Span) -> &[u32] {
        &self.docs()[self.places(span)]
    }
}
