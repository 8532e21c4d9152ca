//! The splits that a search has touched, for its work counters.

use smallvec::SmallVec;

/// One bit for each split id.
#[derive(Default)]
pub struct SplitSet(SmallVec<[u64; 2]>);

impl SplitSet {
    #[inline]
    pub fn insert(&mut self, split: u32) {
        self.grow(split as usize / 64 + 1);
        crate::blocks::set_bit(&mut self.0, split);
    }

    pub fn add_all(&mut self, other: &Self) {
        self.grow(other.0.len());
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own |= other);
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    #[inline]
    fn grow(&mut self, words: usize) {
        if self.0.len() < words {
            self.0.resize(words, 0);
        }
    }
}

impl Extend<u32> for SplitSet {
    fn extend<I: IntoIterator<Item = u32>>(&mut self, splits: I) {
        splits.into_iter().for_each(|split| self.insert(split));
    }
}
