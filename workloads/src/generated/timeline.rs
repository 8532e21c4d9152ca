//! When each generated document happens, and when it arrives.

use jiff::Timestamp;
use rand::{RngExt, SeedableRng};

use super::DOCS_PER_HOUR;
use super::draw::{Rng, mix, permute};
use crate::{Arrival, GeneratorOptions};

const HOUR_MILLIS: u64 = 3_600_000;
const MAX_DOCS: u64 = 2_000_000_000;
const MAX_DOCS_PER_HOUR: u64 = 1_000_000_000;
/// A hundred years.
const MAX_HOURS: u64 = 876_000;

/// The traffic of each hour of the day, in percent of the mean.
const SWELL: [u64; 24] = [
    70, 60, 54, 50, 50, 54, 62, 76, 92, 106, 118, 126, 132, 138, 144, 148, 150, 144, 132, 120, 108,
    98, 88, 80,
];

/// Nearly sorted documents are shuffled within runs of this many. It is odd, so that the runs do
/// not line up with an engine's blocks and hand it the bounds of sorted data.
const DISORDER: u64 = 251;

#[derive(Debug)]
pub struct Timeline {
    start_millis: i64,
    docs: u64,
    docs_per_day: u64,
    arrival: Arrival,
    key: u64,
}

impl Timeline {
    pub fn new(start_seconds: i64, docs: u64, options: &GeneratorOptions) -> Result<Self, String> {
        let docs_per_hour = options.docs_per_hour.unwrap_or(DOCS_PER_HOUR);
        if !(1..=MAX_DOCS).contains(&docs) {
            return Err(format!("--docs must be from 1 to {MAX_DOCS}"));
        }
        if !(1..=MAX_DOCS_PER_HOUR).contains(&docs_per_hour) {
            return Err(format!("--docs-per-hour must be from 1 to {MAX_DOCS_PER_HOUR}"));
        }
        if docs / docs_per_hour > MAX_HOURS {
            return Err("the corpus would span over 100 years: raise --docs-per-hour".into());
        }
        Ok(Self {
            start_millis: start_seconds * 1000,
            docs,
            docs_per_day: docs_per_hour * 24,
            arrival: options.arrival,
            key: mix(options.seed),
        })
    }

    pub fn docs(&self) -> u64 {
        self.docs
    }

    /// The place in time order of the document that arrives at `position`.
    pub fn rank_of(&self, position: u64) -> u64 {
        match self.arrival {
            Arrival::Sorted => position,
            Arrival::NearlySorted => {
                let start = position - position % DISORDER;
                let len = DISORDER.min(self.docs - start);
                start + permute(position - start, len, mix(self.key ^ start))
            }
            Arrival::Shuffled => permute(position, self.docs, self.key),
        }
    }

    /// The time of a document, and the generator to draw the rest of it from.
    pub fn start_document(&self, rank: u64) -> (i64, Rng) {
        let mut rng = Rng::seed_from_u64(self.key ^ mix(rank));
        (self.millis(rank, rng.random_range(0..100)), rng)
    }

    /// The time of `rank`, plus `hundredths` of the gap to the next.
    fn millis(&self, rank: u64, hundredths: u64) -> i64 {
        let docs_per_hour = self.docs_per_day / 24;
        // Counted in hundredths of a document, of which an hour holds `percent * docs_per_hour`.
        let mut left = rank % self.docs_per_day * 100 + hundredths;
        let mut hour = 0;
        while let Some(rest) = left.checked_sub(SWELL[hour] * docs_per_hour) {
            left = rest;
            hour += 1;
        }
        let hours = rank / self.docs_per_day * 24 + hour as u64;
        let within = left * HOUR_MILLIS / (SWELL[hour] * docs_per_hour);
        self.start_millis + (hours * HOUR_MILLIS + within) as i64
    }

    pub fn rank_at(&self, share: f64) -> u64 {
        ((self.docs as f64 * share) as u64).min(self.docs - 1)
    }

    /// The whole second by which `share` of the documents have happened.
    pub fn time_at(&self, share: f64) -> Timestamp {
        let seconds = self.millis(self.rank_at(share), 0) / 1000;
        Timestamp::from_second(seconds).expect("the span is at most 100 years")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timeline(docs: u64) -> Timeline {
        Timeline::new(0, docs, &GeneratorOptions::default()).unwrap()
    }

    #[test]
    fn time_rises_with_rank_and_swells_by_day() {
        assert_eq!(SWELL.iter().sum::<u64>(), 2_400);
        let timeline = timeline(3_000_000);
        let times: Vec<i64> =
            (0..3_000_000).step_by(100).map(|rank| timeline.start_document(rank).0).collect();
        assert!(times.is_sorted());
        let in_hour = |hour| times.iter().filter(|t| *t / 3_600_000 == hour).count();
        assert_eq!((in_hour(3), in_hour(16), in_hour(27)), (300, 900, 300));
    }

    #[test]
    fn nearly_sorted_documents_stay_near_their_rank() {
        let timeline = timeline(10_000);
        let moves = (0..10_000).map(|position| timeline.rank_of(position).abs_diff(position));
        assert!((200..DISORDER).contains(&moves.max().unwrap()));
    }

    #[test]
    fn sizes_past_the_limits_are_refused() {
        for (docs, rate) in [(0, 1), (1, 0), (u64::MAX, 1), (1, u64::MAX), (1_000_000, 1)] {
            let options =
                GeneratorOptions { docs_per_hour: Some(rate), ..GeneratorOptions::default() };
            assert!(Timeline::new(0, docs, &options).is_err());
        }
    }
}
