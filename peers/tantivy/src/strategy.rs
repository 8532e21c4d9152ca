//! Finds the fastest of tantivy's ways to run a request, by trying them.
//!
//! Only the choice is remembered. Every search is then run and timed afresh.

use tiebreak_model::SearchError;

use crate::query::RangeForm;

/// Past this, a search has long repaid the handing of its segments to other threads.
const CLEARLY_PARALLEL_NANOS: u64 = 3_000_000;
/// Two ways are tried in turn until they have used this much time, or had `MAX_ROUNDS` turns.
const TRIAL_NANOS: u64 = 20_000_000;
const MAX_ROUNDS: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strategy {
    pub parallel: bool,
    pub ranges: RangeForm,
}

impl Strategy {
    /// What tantivy does unless told otherwise.
    pub const PLAIN: Self = Self { parallel: false, ranges: RangeForm::Column };

    /// `time` runs the request in one way and gives its nanoseconds.
    pub fn fastest(
        has_range: bool,
        mut time: impl FnMut(Self) -> Result<u64, SearchError>,
    ) -> Result<Self, SearchError> {
        let parallel = Self { parallel: true, ..Self::PLAIN };
        // The first run also pages the index in.
        let mut best = (parallel, time(parallel)?);
        if has_range {
            let ranges = RangeForm::Postings;
            best = race([parallel, Self { ranges, ..parallel }], &mut time)?;
        } else if best.1 > CLEARLY_PARALLEL_NANOS {
            best.1 = time(parallel)?;
        }
        if best.1 <= CLEARLY_PARALLEL_NANOS {
            let alone = Self { parallel: false, ..best.0 };
            best = race([best.0, alone], &mut time)?;
        }
        Ok(best.0)
    }
}

/// The way with the lower median time, and that time.
fn race(
    ways: [Strategy; 2],
    time: &mut impl FnMut(Strategy) -> Result<u64, SearchError>,
) -> Result<(Strategy, u64), SearchError> {
    let mut samples = [Vec::new(), Vec::new()];
    for round in 0..MAX_ROUNDS {
        for (way, samples) in ways.iter().zip(&mut samples) {
            samples.push(time(*way)?);
        }
        let [first, second] = [0, 1].map(|way| samples[way].iter().sum::<u64>());
        let is_clear = first.max(second) > 3 * first.min(second);
        if first + second > TRIAL_NANOS && (is_clear || round > 0) {
            break;
        }
    }
    let [first, second] = samples.map(|mut samples| {
        samples.sort_unstable();
        samples[(samples.len() - 1) / 2]
    });
    Ok(if second < first { (ways[1], second) } else { (ways[0], first) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cheapest_way_is_found() {
        for parallel in [false, true] {
            for ranges in [RangeForm::Column, RangeForm::Postings] {
                let cost = |way: Strategy| {
                    Ok(10 + u64::from(way.parallel != parallel) + u64::from(way.ranges != ranges))
                };
                assert_eq!(Strategy::fastest(true, cost), Ok(Strategy { parallel, ranges }));
            }
        }
    }
}
