//! A column's distinct keys in order, with cumulative document counts.
//!
//! It does for counting what a points tree does in Lucene: any range is two searches.

use std::io::{self, Write};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Array, Damaged, FileReader, FileWriter, Section};
use crate::encoding::KeyRange;

/// A number costs 12 bytes here, so it has to stand for this many documents on average.
const MIN_DOCS_PER_KEY: usize = 8;
/// This few keys are always worth their bytes.
const FEW_KEYS: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct SummaryContents {
    keys: Option<Section>,
    below: Section,
}

pub struct ValueSummary {
    /// `None` for ordinals, which count up from 0.
    keys: Option<Array<u64>>,
    /// The documents before each key, and then all of them.
    below: Array<u32>,
}

impl ValueSummary {
    /// Summarises one number a document, unless too many of them differ.
    pub fn write_numbers(
        mut keys: Vec<u64>,
        file: &mut FileWriter<impl Write>,
    ) -> io::Result<Option<SummaryContents>> {
        keys.sort_unstable();
        let runs = || keys.chunk_by(u64::eq);
        if runs().count() > FEW_KEYS.max(keys.len() / MIN_DOCS_PER_KEY) {
            return Ok(None);
        }
        let distinct: Vec<u64> = runs().map(|run| run[0]).collect();
        let counts = Self::write_ordinals(runs().map(|run| run.len() as u32), file)?;
        Ok(Some(SummaryContents { keys: Some(file.array(&distinct)?), ..counts }))
    }

    /// Summarises a dictionary, given the documents of each term.
    pub fn write_ordinals(
        counts: impl Iterator<Item = u32>,
        file: &mut FileWriter<impl Write>,
    ) -> io::Result<SummaryContents> {
        let mut below = vec![0];
        counts.for_each(|count| below.push(below[below.len() - 1] + count));
        Ok(SummaryContents { keys: None, below: file.array(&below)? })
    }

    pub fn open(file: &FileReader, contents: SummaryContents) -> Result<Self, Damaged> {
        let below: Array<u32> = file.array(contents.below)?;
        let distinct = below.len().checked_sub(1).ok_or(Damaged("an empty value summary"))?;
        Ok(Self { keys: contents.keys.map(|keys| file.sized(keys, distinct)).transpose()?, below })
    }

    pub fn distinct(&self) -> usize {
        self.below.len() - 1
    }

    /// The places in the summary of the keys within `range`.
    fn places(&self, range: KeyRange) -> Range<usize> {
        match &self.keys {
            Some(keys) => {
                let past = range.high.checked_add(1);
                keys_before(keys, range.low)..past.map_or(keys.len(), |key| keys_before(keys, key))
            }
            None => {
                let distinct = self.distinct() as u64;
                range.low.min(distinct) as usize
                    ..range.high.saturating_add(1).min(distinct) as usize
            }
        }
    }

    /// The values within `range`, which are also the documents if none has several.
    pub fn count(&self, range: KeyRange) -> u32 {
        let places = self.places(range);
        self.below[places.end] - self.below[places.start]
    }

    /// Each key within `range`, with the number of documents that have it.
    pub fn counts(
        &self,
        range: KeyRange,
    ) -> impl DoubleEndedIterator<Item = (u64, u32)> + ExactSizeIterator {
        let (keys, below) = (self.keys.as_deref(), &*self.below);
        self.places(range)
            .map(move |at| (keys.map_or(at as u64, |keys| keys[at]), below[at + 1] - below[at]))
    }

    pub fn bytes(&self) -> u64 {
        self.keys.as_ref().map_or(0, Array::bytes) + self.below.bytes()
    }
}

/// How many of `keys`, which ascend, are less than `key`.
///
/// Timestamps are spread evenly, so a guess lands within a cache line or two of the place, where a
/// binary search would miss the cache a dozen times. A bad guess is widened until it holds the place.
fn keys_before(keys: &[u64], key: u64) -> usize {
    let (first, last) = match *keys {
        [first, .., last] if first < key && key <= last => (first, last),
        [.., last] if last < key => return keys.len(),
        _ => return 0,
    };
    let end = keys.len() - 1;
    let guess = ((key - first) as f64 / (last - first) as f64 * end as f64) as usize;
    let mut reach = 4;
    loop {
        let (low, high) = (guess.saturating_sub(reach), (guess + reach).min(end));
        if keys[low] < key && key <= keys[high] {
            return low + keys[low..high].partition_point(|&other| other < key);
        }
        reach *= 32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guess_finds_the_place_however_keys_are_spread() {
        let even = Vec::from_iter((0..5_000).map(|nth| nth * 1_000));
        let skewed = Vec::from_iter((1..5_000).map(|nth: u64| nth.pow(5)));
        let outliers = [&[0], &skewed[..], &[u64::MAX]].concat();
        for keys in [vec![], vec![7], vec![7, 8], even, skewed, outliers] {
            let beside =
                keys.iter().flat_map(|&key| [key.wrapping_sub(1), key, key.wrapping_add(1)]);
            for key in beside.chain([0, u64::MAX]) {
                assert_eq!(keys_before(&keys, key), keys.partition_point(|&other| other < key));
            }
        }
    }
}
