//! A set of documents within one block.

use std::ops::Range;

use super::{BLOCK_DOCS, BLOCK_WORDS, Span, kernels};

/// One bit for each document of a block. Methods take and give segment doc ids, of which only the
/// place within the block matters.
#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(align(64))]
pub struct Mask(pub [u64; BLOCK_WORDS]);

impl Mask {
    pub const EMPTY: Self = Self([0; BLOCK_WORDS]);

    /// Every document of `block`.
    #[inline]
    pub fn full(block: Span) -> Self {
        let (mut mask, docs) = (Self([u64::MAX; BLOCK_WORDS]), block.docs() as usize);
        if docs < BLOCK_DOCS {
            mask.0[docs / 64..].fill(0);
            mask.0[docs / 64] = (1 << (docs % 64)) - 1;
        }
        mask
    }

    #[inline]
    pub fn insert(&mut self, doc: u32) {
        super::set_bit(&mut self.0, doc % BLOCK_DOCS as u32);
    }

    #[inline]
    pub fn contains(&self, doc: u32) -> bool {
        super::has_bit(&self.0, doc % BLOCK_DOCS as u32)
    }

    #[inline]
    pub fn count(&self) -> u32 {
        kernels::count_ones(&self.0)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0
            .as_chunks::<8>()
            .0
            .iter()
            .all(|words| words.iter().fold(0, |any, word| any | word) == 0)
    }

    #[inline]
    pub fn and(&mut self, words: &[u64]) {
        kernels::combine(self, words, |own, other| own & other);
    }

    #[inline]
    pub fn and_not(&mut self, words: &[u64]) {
        kernels::combine(self, words, |own, other| own & !other);
    }

    #[inline]
    pub fn or(&mut self, words: &[u64]) {
        kernels::combine(self, words, |own, other| own | other);
    }

    /// Keeps the documents whose place in the block is in `places`.
    pub fn keep_between(&mut self, places: Range<u32>) {
        let below = |place: u32, word: usize| {
            let bits = place.saturating_sub(word as u32 * 64);
            if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
        };
        for (at, word) in self.0.iter_mut().enumerate() {
            *word &= below(places.end, at) & !below(places.start, at);
        }
    }

    /// Calls `visit` with each document, in ascending order.
    #[inline]
    pub fn for_each(&self, block: Span, mut visit: impl FnMut(u32)) {
        for (at, &word) in self.0.iter().enumerate() {
            let (first, mut word) = (block.start + at as u32 * 64, word);
            while word != 0 {
                visit(first + word.trailing_zeros());
                word &= word - 1;
            }
        }
    }

    /// Keeps the documents that pass `test`.
    #[inline]
    pub fn retain(&mut self, block: Span, mut test: impl FnMut(u32) -> bool) {
        for (at, word) in self.0.iter_mut().enumerate() {
            let (first, mut left, mut kept) = (block.start + at as u32 * 64, *word, 0);
            while left != 0 {
                let bit = left.trailing_zeros();
                kept |= u64::from(test(first + bit)) << bit;
                left &= left - 1;
            }
            *word = kept;
        }
    }
}
