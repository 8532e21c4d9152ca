//! The tree of document ranges that the skip index summarises and every search descends.

use std::ops::Range;

use super::{BLOCK_DOCS, BLOCK_WORDS};

/// Children of each span.
pub const FAN_OUT: usize = 8;

/// The documents under one node of the tree: a block at level 0, and eight times as many at each
/// level above. The last span of a level ends with the segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub level: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The lowest span that covers a segment of `docs` documents.
    pub fn root(docs: u32) -> Self {
        let mut level = 0;
        while 1 << shift(level) < u64::from(docs) {
            level += 1;
        }
        Self { level, start: 0, end: docs }
    }

    /// The block that holds `doc`, up to that document.
    #[inline]
    pub fn block_of(doc: u32) -> Self {
        Self { level: 0, start: doc - doc % BLOCK_DOCS as u32, end: doc + 1 }
    }

    /// The span's place within its level.
    #[inline]
    pub fn index(self) -> usize {
        (u64::from(self.start) >> shift(self.level)) as usize
    }

    #[inline]
    pub fn docs(self) -> u32 {
        self.end - self.start
    }

    #[inline]
    pub fn is_block(self) -> bool {
        self.level == 0
    }

    #[inline]
    pub fn blocks(self) -> Range<usize> {
        self.start as usize / BLOCK_DOCS..(self.end as usize).div_ceil(BLOCK_DOCS)
    }

    /// The span's part of a bitmap that covers the segment.
    #[inline]
    pub fn words(self, bitmap: &[u64]) -> &[u64] {
        let blocks = self.blocks();
        &bitmap[blocks.start * BLOCK_WORDS..blocks.end * BLOCK_WORDS]
    }

    #[inline]
    pub fn children(self) -> impl DoubleEndedIterator<Item = Self> {
        self.descendants(self.level - 1)
    }

    /// The spans at `level` that make up this one.
    #[inline]
    pub fn descendants(self, level: u32) -> impl DoubleEndedIterator<Item = Self> {
        let size = 1u32 << shift(level);
        (0..self.docs().div_ceil(size)).map(move |nth| {
            let start = self.start + nth * size;
            Self { level, start, end: self.end.min(start.saturating_add(size)) }
        })
    }
}

#[inline]
fn shift(level: u32) -> u32 {
    BLOCK_DOCS.ilog2() + level * FAN_OUT.ilog2()
}
