//! A level below the skip index: rough bounds on the codes of each sixteenth of a block.
//!
//! In nearly ordered data, a range that ends within a block leaves only a strip or two in doubt.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::blocks::{BLOCK_DOCS, BLOCK_WORDS, Mask};

const STRIPS: usize = 16;
const STRIP_WORDS: usize = BLOCK_WORDS / STRIPS;

/// The top eight bits of each strip's least and greatest code.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Strips {
    least: [u8; STRIPS],
    greatest: [u8; STRIPS],
    shift: u8,
}

impl Strips {
    /// `code` must keep order, and gives at most `greatest` for these keys.
    pub fn new(keys: &[u64], greatest: u64, code: impl Fn(u64) -> u64) -> Self {
        let shift = (u64::BITS - greatest.leading_zeros()).saturating_sub(8) as u8;
        let mut strips = Self { shift, ..Self::zeroed() };
        let rough = |key: Option<&u64>| key.map_or(0, |&key| (code(key) >> shift) as u8);
        for (at, keys) in keys.chunks(BLOCK_DOCS / STRIPS).enumerate() {
            strips.least[at] = rough(keys.iter().min());
            strips.greatest[at] = rough(keys.iter().max());
        }
        strips
    }

    /// Whether the strips are much narrower than their block, which scattered values never are.
    pub fn are_narrow(&self) -> bool {
        let width = |(least, greatest): (u8, u8)| usize::from(greatest - least);
        let widths: usize = self.least.into_iter().zip(self.greatest).map(width).sum();
        2 * widths < STRIPS * usize::from(self.greatest.into_iter().max().unwrap_or(0))
    }

    /// Clears from `mask` the strips that have no code in `low..=high`, and gives the words that
    /// may still hold a code outside it.
    #[inline]
    pub fn narrow(&self, low: u64, high: u64, mask: &mut Mask) -> Range<usize> {
        let (shift, mut doubtful) = (self.shift, 0u32);
        for (at, words) in mask.0.as_chunks_mut::<STRIP_WORDS>().0.iter_mut().enumerate() {
            let least = u64::from(self.least[at]) << shift;
            let greatest = u64::from(self.greatest[at]) << shift | ((1 << shift) - 1);
            if greatest < low || high < least {
                *words = [0; STRIP_WORDS];
            } else if least < low || high < greatest {
                doubtful |= 1 << at;
            }
        }
        doubtful.checked_ilog2().map_or(0..0, |last| {
            doubtful.trailing_zeros() as usize * STRIP_WORDS..(last as usize + 1) * STRIP_WORDS
        })
    }
}

#[cfg(test)]
mod tests {
    use tantivy::directory::OwnedBytes;

    use super::*;
    use crate::blocks::Span;
    use crate::encoding::KeyRange;
    use crate::structures::{FileReader, FileWriter, Packed};

    #[test]
    fn a_range_over_nearly_ordered_keys_keeps_what_a_plain_loop_does() {
        let docs = 2 * BLOCK_DOCS as u32 + 300;
        for spread in [1, 7, 1 << 20, 1 << 50] {
            let key = |doc: u32| 5 + u64::from(doc ^ 77) / 20 * spread + u64::from(doc % 2);
            let keys = Vec::from_iter((0..docs).map(key));
            let mut file = FileWriter::new(Vec::new());
            let contents = Packed::write(&keys, &mut file).unwrap();
            let (file, contents) =
                FileReader::open(OwnedBytes::new(file.finish(&contents).unwrap())).unwrap();
            let packed = Packed::open(&file, contents, docs).unwrap();
            assert!(packed.block(0).strips.is_some());
            for (first, length) in (0..docs).step_by(61).zip([0, 30, 700, 5_000].iter().cycle()) {
                let Some(range) = KeyRange::new(key(first), key(first + length)) else { continue };
                for block in Span::root(docs).descendants(0) {
                    let (mut actual, mut expected) = (Mask::full(block), Mask::full(block));
                    packed.block(block.index()).keep_in_range(range, &mut actual);
                    expected.retain(block, |doc| range.contains(key(doc)));
                    assert_eq!(actual, expected, "spread {spread}, from {first}");
                }
            }
        }
    }
}
