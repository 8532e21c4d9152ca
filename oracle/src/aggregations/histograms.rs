//! Histograms over dates and numbers. Buckets come out by ascending key.

use std::collections::BTreeMap;
use std::iter::successors;

use itertools::Itertools;
use tiebreak_model::limits::MAX_BUCKETS;
use tiebreak_model::{
    AUTO_INTERVALS, AutoDateHistogram, CalendarUnit, DateHistogram, DateInterval, DateRounding,
    Histogram,
};

use super::rounding::{Millis, bucket_key, round_down};
use super::{Aggregator, Group, Source, TooManyBuckets};
use crate::table::Doc;
use crate::value::{Float, Value};

impl<'a> Aggregator<'a> {
    pub(super) fn date_histogram(
        &self,
        histogram: &'a DateHistogram,
        docs: &[Doc],
    ) -> Result<Vec<Group<'a>>, TooManyBuckets> {
        let DateHistogram { rounding, hard_bounds, extended_bounds, .. } = histogram;
        let source = Source::new(self.scope.table, &histogram.values);
        let mut buckets = BTreeMap::from_iter(
            source.group_by(docs, |value| bucket_key(rounding, value.as_int())),
        );

        let round = |bound: Option<i64>| bound.map(|bound| round_down(rounding, bound.into()));
        let (min, max) = (round(hard_bounds.min), round(hard_bounds.max));
        buckets
            .retain(|&key, _| min.is_none_or(|min| min <= key) && max.is_none_or(|max| key < max));

        if histogram.min_doc_count == 0 {
            let extend = |bound| round(bound).map(|key| key + Millis::from(rounding.offset_millis));
            let first = buckets.keys().copied().chain(extend(extended_bounds.min)).min();
            let last = buckets.keys().copied().chain(extend(extended_bounds.max)).max();
            if let (Some(first), Some(last)) = (first, last) {
                for key in keys_between(rounding, first, last, MAX_BUCKETS).ok_or(TooManyBuckets)? {
                    buckets.entry(key).or_default();
                }
            }
        }
        Ok(into_groups(buckets, histogram.min_doc_count, Value::Int))
    }

    /// The buckets at the finest interval that needs no more of them than were asked for, and
    /// that interval. If none is coarse enough, the coarsest.
    pub fn auto_date_histogram(
        &self,
        histogram: &'a AutoDateHistogram,
        docs: &[Doc],
    ) -> Result<(Vec<Group<'a>>, CalendarUnit, u32), TooManyBuckets> {
        let instants = self.values(&histogram.values, docs).map(Value::as_int);
        let Some((earliest, latest)) = instants.minmax().into_option() else {
            return Ok((Vec::new(), histogram.minimum_unit, 1));
        };
        let intervals = AUTO_INTERVALS
            .iter()
            .filter(|(unit, _)| *unit >= histogram.minimum_unit)
            .flat_map(|(unit, multiples)| multiples.iter().map(|multiple| (*unit, *multiple)))
            .collect_vec();
        for &(unit, multiple) in &intervals {
            let rounding = DateRounding {
                interval: DateInterval::Calendar(unit),
                zone: histogram.zone.clone(),
                offset_millis: 0,
            };
            let is_coarsest = intervals.last() == Some(&(unit, multiple));
            let limit =
                multiple as usize * if is_coarsest { MAX_BUCKETS } else { histogram.buckets };
            let (first, last) = (round_down(&rounding, earliest), round_down(&rounding, latest));
            let Some(units) = keys_between(&rounding, first, last, limit) else {
                continue;
            };
            let starts = units.into_iter().step_by(multiple as usize).collect_vec();
            let place = |value: Value| {
                let unit = round_down(&rounding, value.as_int());
                starts.partition_point(|&start| start <= unit).saturating_sub(1)
            };
            let mut members =
                Source::new(self.scope.table, &histogram.values).group_by(docs, place);
            let group = |(at, &start)| {
                Group::new(Value::Int(start), members.remove(&at).unwrap_or_default())
            };
            return Ok((starts.iter().enumerate().map(group).collect(), unit, multiple));
        }
        Err(TooManyBuckets)
    }

    pub(super) fn histogram(
        &self,
        histogram: &'a Histogram,
        docs: &[Doc],
    ) -> Result<Vec<Group<'a>>, TooManyBuckets> {
        let Histogram { interval, offset, hard_bounds, extended_bounds, .. } = *histogram;
        // A step is the number of whole intervals past the offset. Adding zero removes `-0.0`.
        let step = |number: f64| Float(((number - offset) / interval).floor() + 0.0);
        let key = |step: f64| step * interval + offset;
        let source = Source::new(self.scope.table, &histogram.values);
        let mut buckets = BTreeMap::from_iter(source.group_by(docs, |value| step(value.as_f64())));

        let allowed =
            hard_bounds.min.unwrap_or(f64::NEG_INFINITY)..=hard_bounds.max.unwrap_or(f64::INFINITY);
        buckets.retain(|step, _| allowed.contains(&(step.0 * interval)));

        if histogram.min_doc_count == 0 {
            let first = buckets.keys().copied().chain(extended_bounds.min.map(step)).min();
            // Filling goes on while the key is within the bound, which rounding can put either side.
            let last_within = |max: f64| {
                let mut near = [1.0, 0.0, -1.0].into_iter().map(|by| step(max).0 + by);
                Float(near.find(|&step| key(step) <= max).unwrap_or(step(max).0))
            };
            let last = buckets.keys().copied().chain(extended_bounds.max.map(last_within)).max();
            if let (Some(Float(first)), Some(Float(last))) = (first, last) {
                if last - first >= MAX_BUCKETS as f64 {
                    return Err(TooManyBuckets);
                }
                for gap in 0..=(last - first) as i32 {
                    buckets.entry(Float(first + f64::from(gap))).or_default();
                }
            }
        }
        Ok(into_groups(buckets, histogram.min_doc_count, |step| Value::float(key(step.0))))
    }
}

/// Every bucket key from `first` to `last`, unless there are more than `limit`.
fn keys_between(
    rounding: &DateRounding,
    first: Millis,
    last: Millis,
    limit: usize,
) -> Option<Vec<Millis>> {
    // The bucket before a key is the one that holds the millisecond before it.
    let descending = successors(Some(last), |key| Some(bucket_key(rounding, key - 1)));
    let mut keys = descending.take_while(|&key| key >= first).take(limit + 1).collect_vec();
    keys.reverse();
    (keys.len() <= limit).then_some(keys)
}

fn into_groups<'a, K>(
    buckets: BTreeMap<K, Vec<Doc>>,
    min_doc_count: u64,
    key: impl Fn(K) -> Value<'a>,
) -> Vec<Group<'a>> {
    let kept = buckets.into_iter().filter(|(_, docs)| docs.len() as u64 >= min_doc_count);
    kept.map(|(at, docs)| Group::new(key(at), docs)).collect()
}
