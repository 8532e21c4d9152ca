//! `date_histogram`, `auto_date_histogram` and `histogram`.

use itertools::Itertools;
use tiebreak_model::limits::MAX_BUCKETS;
use tiebreak_model::{
    AUTO_INTERVALS, Aggregation, AggregationResult, AutoDateHistogram, Bucket, BucketOrder,
    CalendarUnit, DateHistogram, DateInterval, Histogram, Values,
};

use super::buckets::{BY_KEY, Buckets, Keep};
use super::coder::Coder;
use super::digits::Digits;
use super::doc_set::DocSet;
use super::rounding::Rounder;
use super::steps::{Bucketing, Steps};
use super::{Aggregator, Stopped};
use crate::encoding::{Encoding, KeyRange, date_key, first_key};

/// A table of buckets is only made in advance up to this length. Twice the limit on buckets leaves
/// room for those that a change of clocks cuts in two.
const MAX_STEPS: usize = 2 * MAX_BUCKETS;
/// A table this short is always cheaper than finding out which buckets occur.
const FEW_STEPS: u64 = 256;

/// The options that both kinds of histogram share. Keys are labels here.
struct Shape<'a, Fill> {
    labels: Encoding,
    min_doc_count: u64,
    order: &'a [BucketOrder],
    /// The keys that `hard_bounds` allow.
    allowed: Option<KeyRange>,
    /// Every key of the response, given the first and the last that have documents.
    fill: Fill,
}

pub fn date_bucketing(rounder: &Rounder) -> impl Bucketing {
    move |key| {
        let (start, end) = rounder.step(Encoding::Signed.int(key));
        (date_key(start), date_key(end - 1))
    }
}

pub fn numeric_bucketing(encoding: Encoding, interval: f64, offset: f64) -> impl Bucketing {
    move |key| {
        let start = |key| round(encoding.float(key), interval, offset);
        let own = start(key);
        let past =
            first_key(KeyRange { low: key, ..encoding.domain() }, |later| start(later) > own);
        (tantivy::f64_to_u64(own), past.map_or(u64::MAX, |past| past - 1))
    }
}

fn round(value: f64, interval: f64, offset: f64) -> f64 {
    ((value - offset) / interval).floor() * interval + offset
}

impl<'a> Aggregator<'a> {
    pub(super) fn date_histogram(
        &self,
        docs: &DocSet<'a>,
        histogram: &DateHistogram,
        subs: &[Aggregation],
    ) -> Result<AggregationResult, Stopped> {
        let rounder = Rounder::of(&histogram.rounding);
        let rounded =
            |bound: Option<i64>| bound.map(|millis| rounder.round_without_offset(millis.into()));
        let (hard, extended) = (histogram.hard_bounds, histogram.extended_bounds);
        let fill = |occupied: Option<KeyRange>| {
            let ends = |key: Option<u64>, bound| {
                key.map(|key| Encoding::Signed.int(key))
                    .into_iter()
                    .chain(rounded(bound).map(|start| start + rounder.offset))
            };
            let first = ends(occupied.map(|keys| keys.low), extended.min).min();
            let last = ends(occupied.map(|keys| keys.high), extended.max).max();
            let Some((first, last)) = first.zip(last) else {
                return Some(Vec::new());
            };
            Some(
                rounder
                    .buckets_between(first, last, MAX_BUCKETS)?
                    .into_iter()
                    .map(date_key)
                    .collect(),
            )
        };
        let shape = Shape {
            labels: Encoding::Signed,
            min_doc_count: histogram.min_doc_count,
            order: &histogram.order,
            allowed: KeyRange::new(
                rounded(hard.min).map_or(0, date_key),
                rounded(hard.max).map_or(u64::MAX, |max| date_key(max - 1)),
            ),
            fill,
        };
        self.fill_and_order(docs, &histogram.values, &date_bucketing(&rounder), shape, subs)
            .map(AggregationResult::Buckets)
    }

    pub(super) fn histogram(
        &self,
        docs: &DocSet<'a>,
        histogram: &Histogram,
        subs: &[Aggregation],
    ) -> Result<AggregationResult, Stopped> {
        let &Histogram {
            ref values,
            interval,
            offset,
            hard_bounds: hard,
            extended_bounds: extended,
            ..
        } = histogram;
        let fill = |occupied: Option<KeyRange>| {
            let occupied = occupied
                .map(|keys| (Encoding::Float.float(keys.low), Encoding::Float.float(keys.high)));
            let first = occupied
                .map(|(first, _)| first)
                .into_iter()
                .chain(extended.min.map(|min| round(min, interval, offset)))
                .reduce(f64::min);
            let last =
                occupied.map(|(_, last)| last).into_iter().chain(extended.max).reduce(f64::max);
            let Some((first, last)) = first.zip(last) else {
                return Some(Vec::new());
            };
            // Aiming at the middle of the next bucket keeps rounding errors from landing in this one.
            let next = |&key: &f64| {
                (key < last).then(|| round(key + interval + interval / 2.0, interval, offset))
            };
            let keys = std::iter::successors(Some(first), next)
                .take_while(|&key| key <= last)
                .take(MAX_BUCKETS + 1)
                .collect_vec();
            (keys.len() <= MAX_BUCKETS).then(|| keys.into_iter().map(tantivy::f64_to_u64).collect())
        };
        let encoding = self.index.encoding(values.field, values.missing.as_ref());
        let bucketing = numeric_bucketing(encoding, interval, offset);
        let allowed = if hard.min.is_none() && hard.max.is_none() {
            Some(KeyRange::ALL)
        } else {
            // The bounds test a bucket's start before the offset is added, which rises with the value.
            let unshifted = |key| ((encoding.float(key) - offset) / interval).floor() * interval;
            let low = first_key(encoding.domain(), |key| {
                hard.min.is_none_or(|min| unshifted(key) >= min)
            });
            let past = first_key(encoding.domain(), |key| {
                hard.max.is_some_and(|max| unshifted(key) > max)
            });
            let high = past.map_or(Some(encoding.domain().high), |past| {
                past.checked_sub(1).filter(|&high| high >= encoding.domain().low)
            });
            low.zip(high)
                .filter(|(low, high)| low <= high)
                .and_then(|(low, high)| KeyRange::new(bucketing(low).0, bucketing(high).0))
        };
        let shape = Shape {
            labels: Encoding::Float,
            min_doc_count: histogram.min_doc_count,
            order: &histogram.order,
            allowed,
            fill,
        };
        self.fill_and_order(docs, values, &bucketing, shape, subs).map(AggregationResult::Buckets)
    }

    pub(super) fn auto_date_histogram(
        &self,
        docs: &DocSet<'a>,
        histogram: &AutoDateHistogram,
        subs: &[Aggregation],
    ) -> Result<AggregationResult, Stopped> {
        let Some(keys) = self.extremes(docs, &histogram.values) else {
            return Ok(AggregationResult::AutoBuckets {
                buckets: Vec::new(),
                unit: histogram.minimum_unit,
                multiple: 1,
            });
        };
        let (unit, multiple, starts) =
            choose_interval(histogram, keys).ok_or(Stopped::TooManyBuckets)?;
        let rounder = Rounder::new(DateInterval::Calendar(unit), &histogram.zone, 0);
        let by_unit = date_bucketing(&rounder);
        let bucketing = |key| {
            let (unit_start, last) = by_unit(key);
            (starts[starts.partition_point(|&start| start <= unit_start).saturating_sub(1)], last)
        };
        let steps = Steps::covering(keys, MAX_STEPS, &bucketing).ok_or(Stopped::TooManyBuckets)?;
        let shape = Shape {
            labels: Encoding::Signed,
            min_doc_count: 0,
            order: &[BY_KEY],
            allowed: Some(KeyRange::ALL),
            fill: |_| Some(starts.clone()),
        };
        let buckets = self.buckets_of_steps(docs, &histogram.values, steps, shape, subs)?;
        Ok(AggregationResult::AutoBuckets { buckets, unit, multiple })
    }

    /// A table of every bucket that the values of `docs` could be in, if that is not too long.
    fn covering_steps(
        &self,
        docs: &DocSet,
        values: &Values,
        bucketing: &impl Bucketing,
    ) -> Option<Steps> {
        let limit = MAX_STEPS.min(docs.size_hint().max(FEW_STEPS) as usize);
        let cover = |keys: Option<KeyRange>| match keys {
            Some(keys) => Steps::covering(keys, limit, bucketing),
            None => Some(Steps::holding(&[], bucketing)),
        };
        cover(Digits::key_bounds(self.index, docs, values))
            .or_else(|| cover(self.extremes(docs, values)))
    }

    pub(super) fn steps(
        &self,
        docs: &DocSet,
        values: &Values,
        bucketing: &impl Bucketing,
    ) -> Steps {
        self.covering_steps(docs, values, bucketing)
            .unwrap_or_else(|| Steps::holding(&self.distinct_keys(docs, values), bucketing))
    }

    fn fill_and_order(
        &self,
        docs: &DocSet<'a>,
        values: &Values,
        bucketing: &impl Bucketing,
        shape: Shape<impl Fn(Option<KeyRange>) -> Option<Vec<u64>>>,
        subs: &[Aggregation],
    ) -> Result<Vec<Bucket>, Stopped> {
        let shows_every_bucket = shape.min_doc_count == 0 && shape.allowed == Some(KeyRange::ALL);
        let steps = if shows_every_bucket && docs.size_hint() >= MAX_STEPS as u64 {
            self.covering_steps(docs, values, bucketing).ok_or(Stopped::TooManyBuckets)?
        } else {
            self.steps(docs, values, bucketing)
        };
        self.buckets_of_steps(docs, values, steps, shape, subs)
    }

    fn buckets_of_steps(
        &self,
        docs: &DocSet<'a>,
        values: &Values,
        steps: Steps,
        shape: Shape<impl Fn(Option<KeyRange>) -> Option<Vec<u64>>>,
        subs: &[Aggregation],
    ) -> Result<Vec<Bucket>, Stopped> {
        let coder = Coder::single(Digits::steps(self.index, values, steps, shape.labels));
        let digits = coder.only_source().expect("the coder has one source");
        let mut buckets = Buckets::count(self, docs, &coder, subs, Keep::Any);
        let labelled = buckets
            .groups
            .codes
            .iter()
            .enumerate()
            .map(|(at, &code)| (digits.label(code), Some(at)));
        let mut listed = labelled
            .filter(|&(label, _)| shape.allowed.is_some_and(|keys| keys.contains(label)))
            .collect_vec();
        if shape.min_doc_count == 0 {
            let occupied = listed
                .first()
                .zip(listed.last())
                .map(|(first, last)| KeyRange { low: first.0, high: last.0 });
            listed = with_gaps(&listed, &(shape.fill)(occupied).ok_or(Stopped::TooManyBuckets)?);
        }
        let (labels, picks): (Vec<u64>, Vec<Option<usize>>) = listed.into_iter().unzip();
        buckets.rearrange(&picks);
        let chosen = buckets.first(shape.order, usize::MAX, shape.min_doc_count);
        buckets.finish(&chosen, |at| vec![Some(shape.labels.scalar(labels[at]))])
    }
}

/// `occupied`, with an empty bucket for each of `labels` that it lacks. Both ascend.
fn with_gaps(occupied: &[(u64, Option<usize>)], mut labels: &[u64]) -> Vec<(u64, Option<usize>)> {
    let mut all = Vec::with_capacity(labels.len());
    let mut add = |bucket: (u64, Option<usize>)| {
        if all.last().is_none_or(|&(last, _)| last != bucket.0) {
            all.push(bucket);
        }
    };
    for &bucket in occupied {
        while let Some(&label) = labels.first().filter(|&&label| label < bucket.0) {
            add((label, None));
            labels = &labels[1..];
        }
        add(bucket);
    }
    labels.iter().for_each(|&label| add((label, None)));
    all
}

/// The finest interval that covers `keys` in few enough buckets, and the start of each bucket.
fn choose_interval(
    histogram: &AutoDateHistogram,
    keys: KeyRange,
) -> Option<(CalendarUnit, u32, Vec<u64>)> {
    let rungs = AUTO_INTERVALS.iter().filter(|(unit, _)| *unit >= histogram.minimum_unit);
    rungs.copied().find_map(|(unit, multiples)| {
        let rounder = Rounder::new(DateInterval::Calendar(unit), &histogram.zone, 0);
        let [first, last] = [keys.low, keys.high]
            .map(|key| rounder.round_without_offset(Encoding::Signed.int(key)));
        let greatest = *multiples.last()?;
        // The coarsest interval is taken however many buckets it makes.
        let most = if unit == CalendarUnit::Year { MAX_BUCKETS } else { histogram.buckets };
        let units =
            rounder.buckets_between(first.min(last), first.max(last), most * greatest as usize)?;
        let fits = |multiple: &u32| units.len().div_ceil(*multiple as usize) <= histogram.buckets;
        let multiple = multiples.iter().copied().find(fits).unwrap_or(greatest);
        Some((unit, multiple, units.into_iter().step_by(multiple as usize).map(date_key).collect()))
    })
}
