//! A bucketing as a table, so that no document costs a division or any calendar arithmetic.

use std::ops::RangeInclusive;

use crate::encoding::KeyRange;

/// Gives the label of a key's bucket, and the last key that is sure to have the same one.
/// Labels sort as buckets do.
pub trait Bucketing: Fn(u64) -> (u64, u64) {}

impl<F: Fn(u64) -> (u64, u64)> Bucketing for F {}

/// Runs of keys, each in one bucket. Where clocks go back, a bucket can have several runs.
pub struct Steps {
    /// Every key that will be looked up is within these.
    pub keys: KeyRange,
    starts: Vec<u64>,
    /// The bucket of each run, as a place in `labels`.
    buckets: Vec<u32>,
    pub labels: Vec<u64>,
    /// For each equal slice of `keys`, the run that its first key is in.
    slices: Vec<u32>,
    slice_shift: u32,
    pub even: Option<Even>,
}

/// Buckets of one width, which a multiplication finds sooner than the table does.
#[derive(Clone, Copy)]
pub struct Even {
    origin: u64,
    reciprocal: f64,
}

impl Even {
    fn of(keys: KeyRange, starts: &[u64]) -> Option<Self> {
        let (&second, &third, &last) = (starts.get(1)?, starts.get(2)?, starts.last()?);
        let width = third - second;
        let origin = second.checked_sub(width).filter(|&origin| origin <= keys.low)?;
        // This far from the origin, a float's rounding is still much less than the half added below.
        let exact = keys.high - origin < 1 << 48 && keys.high - last < width;
        let even = exact && starts[1..].windows(2).all(|pair| pair[1] - pair[0] == width);
        even.then(|| Self { origin, reciprocal: 1.0 / width as f64 })
    }

    /// Any number for a key outside the steps.
    #[inline(always)]
    pub fn bucket_of(self, key: u64) -> u64 {
        let distance = key.wrapping_sub(self.origin) as i64 as f64 + 0.5;
        // Adding 1.5 × 2^52 leaves the nearest whole number in the low bits, with no conversion to check.
        let rounded = (distance * self.reciprocal - 0.5) + (3u64 << 51) as f64;
        rounded.to_bits() & u64::from(u32::MAX)
    }
}

impl Steps {
    /// The runs that cover `keys`, or `None` if there are more than `limit`.
    pub fn covering(keys: KeyRange, limit: usize, bucketing: &impl Bucketing) -> Option<Self> {
        let (mut runs, mut start): (Vec<(u64, u64)>, _) = (Vec::new(), Some(keys.low));
        while let Some(key) = start.filter(|&key| key <= keys.high) {
            let (label, last) = bucketing(key);
            if runs.last().is_none_or(|&(_, before)| before != label) {
                runs.push((key, label));
            }
            if runs.len() > limit {
                return None;
            }
            start = last.checked_add(1);
        }
        Some(Self::new(keys, runs))
    }

    /// Runs for only the buckets that hold one of `keys`, which ascend.
    pub fn holding(keys: &[u64], bucketing: &impl Bucketing) -> Self {
        let (mut runs, mut rest) = (Vec::new(), keys);
        while let Some(&key) = rest.first() {
            let (label, last) = bucketing(key);
            runs.push((key, label));
            rest = &rest[rest.iter().take_while(|&&key| key <= last).count()..];
        }
        match (keys.first(), keys.last()) {
            (Some(&low), Some(&high)) => Self::new(KeyRange { low, high }, runs),
            _ => Self::new(KeyRange::only(0), vec![(0, 0)]),
        }
    }

    fn new(keys: KeyRange, runs: Vec<(u64, u64)>) -> Self {
        let (starts, run_labels): (Vec<u64>, Vec<u64>) = runs.into_iter().unzip();
        let mut labels = run_labels.clone();
        let ascending = labels.is_sorted_by(|left, right| left < right);
        let buckets = if ascending {
            (0..labels.len() as u32).collect()
        } else {
            labels.sort_unstable();
            labels.dedup();
            run_labels
                .iter()
                .map(|label| labels.partition_point(|other| other < label) as u32)
                .collect()
        };
        // At least as many slices as runs, so that a slice of even buckets holds one edge at most.
        let width = keys.high - keys.low;
        let slice_shift = (width / starts.len() as u64).max(1).ilog2();
        let mut run = 0;
        let first_run = |slice: u64| {
            let key = keys.low + (slice << slice_shift);
            while starts.get(run + 1).is_some_and(|&next| next <= key) {
                run += 1;
            }
            run as u32
        };
        let mut slices: Vec<u32> = (0..=width >> slice_shift).map(first_run).collect();
        slices.push(starts.len() as u32 - 1);
        Self {
            even: Even::of(keys, &starts).filter(|_| ascending),
            keys,
            starts,
            buckets,
            labels,
            slices,
            slice_shift,
        }
    }

    #[inline(always)]
    fn run_of(&self, key: u64) -> usize {
        let key = key.max(self.keys.low).min(self.keys.high);
        let slice = ((key - self.keys.low) >> self.slice_shift) as usize;
        let (first, last) = (self.slices[slice] as usize, self.slices[slice + 1] as usize);
        if last - first <= 1 {
            return std::hint::select_unpredictable(self.starts[last] <= key, last, first);
        }
        first + self.starts[first + 1..=last].partition_point(|&start| start <= key)
    }

    #[inline(always)]
    pub fn bucket_of(&self, key: u64) -> u64 {
        self.buckets[self.run_of(key)].into()
    }

    /// The runs that hold any of `keys`.
    #[inline]
    pub fn runs(&self, keys: KeyRange) -> RangeInclusive<u64> {
        self.run_of(keys.low) as u64..=self.run_of(keys.high) as u64
    }

    /// The keys and the bucket of a run.
    #[inline]
    pub fn run(&self, run: u64) -> (KeyRange, u64) {
        let run = run as usize;
        let high = self.starts.get(run + 1).map_or(self.keys.high, |next| next - 1);
        (KeyRange { low: self.starts[run], high }, self.buckets[run].into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn even_buckets_agree_with_the_table_at_every_edge() {
        for width in [1, 3, 1_000, 3_600_000, 86_400_000 * 7 + 1, (1 << 38) + 1] {
            let keys = KeyRange { low: 5 * width + width / 2, high: 900 * width };
            let steps =
                Steps::covering(keys, 1_000, &|key| (key / width, key / width * width + width - 1))
                    .unwrap();
            let even = steps.even.unwrap();
            let edges = (6..900).flat_map(|bucket| [bucket * width - 1, bucket * width]);
            for key in edges.chain([keys.low, keys.high]) {
                assert_eq!(even.bucket_of(key), steps.bucket_of(key), "width {width}, key {key}");
            }
        }
    }
}
