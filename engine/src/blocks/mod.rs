//! Blocks of documents, and the kernels that work on one at a time.

pub mod kernels;
mod mask;
mod span;

pub use mask::Mask;
pub use span::{FAN_OUT, Span};

/// Documents in a block.
pub const BLOCK_DOCS: usize = 4_096;
/// 64-bit words in a block's mask.
pub const BLOCK_WORDS: usize = BLOCK_DOCS / 64;

/// A bitmap for `docs` documents, padded to whole blocks, with no bit set.
pub(crate) fn empty_bitmap(docs: u32) -> Vec<u64> {
    vec![0; (docs as usize).div_ceil(BLOCK_DOCS) * BLOCK_WORDS]
}

#[inline]
pub(crate) fn set_bit(words: &mut [u64], doc: u32) {
    words[doc as usize / 64] |= 1 << (doc % 64);
}

#[inline]
pub(crate) fn has_bit(words: &[u64], doc: u32) -> bool {
    words[doc as usize / 64] >> (doc % 64) & 1 == 1
}
