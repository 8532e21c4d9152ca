//! Judges aggregations, by going down the target's buckets with the documents of each in hand.

use foldhash::HashSet;
use itertools::Itertools;
use tiebreak_model::{
    Aggregation, AggregationKind, AggregationResult, Bucket, BucketOrder, DateHistogram, Histogram,
    Metric, OrderBy,
};

use super::mismatch::{Check, Show, ensure_equal, excerpt};
use super::{Judge, Mismatch, MismatchKind as Kind, is_identical};
use crate::aggregations::{Aggregator, Group, Key, TooManyBuckets, compare_buckets, figures_of};
use crate::search::docs_of;
use crate::table::Doc;
use crate::value::borrow_all;

/// The oracle's own answer was within the limit, so the target chose a bucket that it did not.
impl From<TooManyBuckets> for Mismatch {
    fn from(_: TooManyBuckets) -> Self {
        Self::new(
            Kind::StrayBucket,
            "",
            "another bucket",
            "one whose sub-aggregation is past the bucket limit",
        )
    }
}

pub struct Walk<'a> {
    pub(super) judge: Judge<'a>,
    pub(super) oracle: Aggregator<'a>,
}

impl Judge<'_> {
    pub(super) fn check_aggregations(self) -> Check {
        if is_identical(&self.expected.response.aggregations, &self.actual.aggregations) {
            return Ok(());
        }
        let walk = Walk { judge: self, oracle: Aggregator::new(self.scope) };
        let docs = docs_of(&self.scope.matches());
        walk.check_all(&self.scope.request.aggregations, &docs, &self.actual.aggregations)
            .map_err(|mismatch| mismatch.within("aggregations"))
    }
}

impl<'a> Walk<'a> {
    fn check_all(
        &self,
        requested: &'a [Aggregation],
        docs: &[Doc],
        actual: &[AggregationResult],
    ) -> Check {
        ensure_equal(Kind::Shape, " (number of aggregations)", requested.len(), actual.len())?;
        for (aggregation, actual) in requested.iter().zip(actual) {
            self.check_one(aggregation, docs, actual)
                .or_else(|mismatch| {
                    if self.may_round(&aggregation.kind, docs) { Ok(()) } else { Err(mismatch) }
                })
                .map_err(|mut mismatch| {
                    mismatch
                        .aggregation
                        .get_or_insert_with(|| type_name(&aggregation.kind).to_owned());
                    mismatch.within(format!(".{}", aggregation.name))
                })?;
        }
        Ok(())
    }

    fn check_one(
        &self,
        aggregation: &'a Aggregation,
        docs: &[Doc],
        actual: &AggregationResult,
    ) -> Check {
        let subs = &aggregation.subs;
        match (&aggregation.kind, actual) {
            (
                kind @ (AggregationKind::Metric(..)
                | AggregationKind::ValueCount(_)
                | AggregationKind::Cardinality(_)),
                _,
            ) => self.check_metric(kind, docs, actual),
            (AggregationKind::Terms(terms), _) => self.check_terms(terms, subs, docs, actual),
            (AggregationKind::SignificantTerms(terms), _) => {
                self.check_significant_terms(terms, subs, docs, actual)
            }
            (
                AggregationKind::AutoDateHistogram(histogram),
                AggregationResult::AutoBuckets { buckets, unit, multiple },
            ) => {
                let (groups, right_unit, right_multiple) =
                    self.oracle.auto_date_histogram(histogram, docs)?;
                let name = |multiple, unit| format!("{multiple} {unit:?}").to_lowercase();
                ensure_equal(
                    Kind::Interval,
                    ".interval",
                    name(right_multiple, right_unit),
                    name(*multiple, *unit),
                )?;
                self.check_list(groups, &[], subs, buckets)
            }
            (AggregationKind::AutoDateHistogram(_), _) => Err(wrong_shape(actual)),
            (kind, AggregationResult::Buckets(buckets)) => {
                let groups = self.oracle.groups(aggregation, docs)?;
                let order = match kind {
                    AggregationKind::DateHistogram(DateHistogram { order, .. })
                    | AggregationKind::Histogram(Histogram { order, .. }) => &order[..],
                    _ => &[],
                };
                self.check_list(groups, order, subs, buckets)
            }
            _ => Err(wrong_shape(actual)),
        }
    }

    /// Checks a list that has to hold exactly `groups`.
    fn check_list(
        &self,
        mut groups: Vec<Group>,
        order: &[BucketOrder],
        subs: &'a [Aggregation],
        buckets: &[Bucket],
    ) -> Check {
        let keys = buckets.iter().map(|bucket| borrow_all(&bucket.key)).collect_vec();
        let expected: HashSet<&Key> = groups.iter().map(|group| &group.key).collect();
        let actual: HashSet<&Key> = keys.iter().collect();
        let mismatch = |kind, at| Err(list_mismatch(kind, &groups, buckets, at));
        if let Some(at) = groups.iter().position(|group| !actual.contains(&group.key)) {
            return mismatch(Kind::MissingBucket, at);
        } else if let Some(at) = keys.iter().position(|key| !expected.contains(key)) {
            return mismatch(Kind::StrayBucket, at);
        } else if groups.len() != buckets.len() {
            let kind =
                if groups.len() > buckets.len() { Kind::MissingBucket } else { Kind::StrayBucket };
            return mismatch(kind, groups.len().min(buckets.len()));
        }
        if order.iter().any(|criterion| criterion.by != OrderBy::Key) {
            // The order rests on the target's own figures, which are checked below.
            let places: foldhash::HashMap<&Key, usize> = keys.iter().zip(0..).collect();
            groups.sort_by_cached_key(|group| places[&group.key]);
        } else if let Some(at) = groups.iter().zip(&keys).position(|(group, key)| group.key != *key)
        {
            return mismatch(Kind::BucketOrder, at);
        }
        for (at, (group, bucket)) in groups.iter().zip(buckets).enumerate() {
            self.check_bucket(&group.docs, subs, bucket, at)?;
        }
        check_order(order, buckets)
    }

    pub(super) fn check_bucket(
        &self,
        docs: &[Doc],
        subs: &'a [Aggregation],
        bucket: &Bucket,
        at: usize,
    ) -> Check {
        ensure_equal(Kind::BucketCount, ".doc_count", docs.len() as u64, bucket.doc_count)
            .and_then(|()| self.check_all(subs, docs, &bucket.subs))
            .map_err(|mismatch| mismatch.within(bucket_path(bucket, at)))
    }
}

/// Checks that buckets are in order by their own keys and figures.
pub fn check_order(order: &[BucketOrder], buckets: &[Bucket]) -> Check {
    let standings =
        buckets.iter().map(|bucket| (borrow_all(&bucket.key), figures_of(bucket, order)));
    let is_reversed = |(left, right): ((Key, Vec<f64>), (Key, Vec<f64>))| {
        compare_buckets(order, (&left.0, &left.1), (&right.0, &right.1)).is_gt()
    };
    match standings.tuple_windows().position(is_reversed) {
        None => Ok(()),
        Some(at) => {
            let [first, second] = [at, at + 1]
                .map(|at| describe(&borrow_all(&buckets[at].key), buckets[at].doc_count));
            let path = format!(".buckets[{at}]");
            Err(Mismatch::new(
                Kind::BucketOrder,
                path,
                format!("{second}, {first}"),
                format!("{first}, {second}"),
            ))
        }
    }
}

pub fn bucket_path(bucket: &Bucket, at: usize) -> String {
    match bucket.key[..] {
        [] => format!(".buckets[{at}]"),
        _ => format!(".buckets[key {}]", show_key(&borrow_all(&bucket.key))),
    }
}

/// Shows both lists around `at`, as keys with their counts.
pub fn list_mismatch(kind: Kind, groups: &[Group], buckets: &[Bucket], at: usize) -> Mismatch {
    let expected = groups.iter().map(|group| describe(&group.key, group.docs.len() as u64));
    let actual = buckets.iter().map(|bucket| describe(&borrow_all(&bucket.key), bucket.doc_count));
    Mismatch::new(kind, format!(".buckets[{at}]"), excerpt(expected, at), excerpt(actual, at))
}

pub fn describe(key: &Key, doc_count: u64) -> String {
    format!("{}: {doc_count}", show_key(key))
}

fn show_key(key: &Key) -> String {
    match &key[..] {
        [single] => single.show(),
        _ => key.show(),
    }
}

pub fn wrong_shape(actual: &AggregationResult) -> Mismatch {
    Mismatch::new(Kind::Shape, "", "a result of the requested type", format!("{actual:?}"))
}

fn type_name(kind: &AggregationKind) -> &'static str {
    match kind {
        AggregationKind::Metric(Metric::Min, _) => "min",
        AggregationKind::Metric(Metric::Max, _) => "max",
        AggregationKind::Metric(Metric::Sum, _) => "sum",
        AggregationKind::Metric(Metric::Avg, _) => "avg",
        AggregationKind::Metric(Metric::Stats, _) => "stats",
        AggregationKind::ValueCount(_) => "value_count",
        AggregationKind::Cardinality(_) => "cardinality",
        AggregationKind::DateHistogram(_) => "date_histogram",
        AggregationKind::AutoDateHistogram(_) => "auto_date_histogram",
        AggregationKind::Histogram(_) => "histogram",
        AggregationKind::Range { .. } => "range",
        AggregationKind::Terms(terms) if terms.sources.len() > 1 => "multi_terms",
        AggregationKind::Terms(_) => "terms",
        AggregationKind::Composite(_) => "composite",
        AggregationKind::SignificantTerms(_) => "significant_terms",
        AggregationKind::Filter(_) => "filter",
        AggregationKind::Filters { .. } => "filters",
    }
}
