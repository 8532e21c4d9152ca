//! The order of buckets.

use std::cmp::Ordering;

use itertools::Itertools;
use tiebreak_model::{
    Aggregation, AggregationKind, AggregationResult, Bucket, BucketOrder, OrderBy, Stat,
};

use super::{Aggregator, Group, pick};
use crate::ranking::first_difference;
use crate::table::Doc;
use crate::value::{Value, directed};

/// A group, with its figure for each criterion of an order.
pub struct Ranked<'a> {
    pub group: Group<'a>,
    pub figures: Vec<f64>,
}

impl Ranked<'_> {
    pub fn compare(&self, other: &Self, order: &[BucketOrder]) -> Ordering {
        compare_buckets(order, (&self.group.key, &self.figures), (&other.group.key, &other.figures))
    }
}

impl<'a> Aggregator<'a> {
    pub(super) fn sort(
        &self,
        groups: Vec<Group<'a>>,
        order: &[BucketOrder],
        subs: &'a [Aggregation],
    ) -> Vec<Group<'a>> {
        let ranked = groups.into_iter().map(|group| self.rank(group, order, subs));
        ranked
            .sorted_by(|left, right| left.compare(right, order))
            .map(|ranked| ranked.group)
            .collect()
    }

    pub fn rank(
        &self,
        group: Group<'a>,
        order: &[BucketOrder],
        subs: &'a [Aggregation],
    ) -> Ranked<'a> {
        let figure = |criterion: &BucketOrder| match criterion.by {
            OrderBy::Key => 0.0,
            OrderBy::Count => group.docs.len() as f64,
            OrderBy::Sub(sub, stat) => self.sub_figure(&subs[sub], stat, &group.docs),
        };
        Ranked { figures: order.iter().map(figure).collect(), group }
    }

    fn sub_figure(&self, sub: &'a Aggregation, stat: Stat, docs: &[Doc]) -> f64 {
        match &sub.kind {
            AggregationKind::Filter(query) => {
                self.filters([query], false, docs)[0].docs.len() as f64
            }
            metric => figure(&self.metric(metric, docs), stat),
        }
    }
}

/// The figures that a finished bucket is ordered on.
pub fn figures_of(bucket: &Bucket, order: &[BucketOrder]) -> Vec<f64> {
    let figure = |criterion: &BucketOrder| match criterion.by {
        OrderBy::Key => 0.0,
        OrderBy::Count => bucket.doc_count as f64,
        OrderBy::Sub(sub, stat) => bucket.subs.get(sub).map_or(f64::NAN, |sub| figure(sub, stat)),
    };
    order.iter().map(figure).collect()
}

/// Over no values, a minimum is infinity, a maximum minus infinity, and an average NaN.
fn figure(result: &AggregationResult, stat: Stat) -> f64 {
    let value = match result {
        AggregationResult::Value(value) => *value,
        AggregationResult::Count(count) => Some(*count as f64),
        AggregationResult::Buckets(filter) => filter.first().map(|bucket| bucket.doc_count as f64),
        AggregationResult::Stats(stats) => pick(stats, stat),
        _ => None,
    };
    value.unwrap_or(match stat {
        Stat::Min => f64::INFINITY,
        Stat::Max => f64::NEG_INFINITY,
        _ => f64::NAN,
    })
}

/// Compares two buckets, each given as its key and its figures. NaN is last in both directions.
pub fn compare_buckets(
    order: &[BucketOrder],
    left: (&[Option<Value>], &[f64]),
    right: (&[Option<Value>], &[f64]),
) -> Ordering {
    let on = |(at, criterion): (usize, &BucketOrder)| match (criterion.by, left.1[at], right.1[at])
    {
        (OrderBy::Key, ..) => directed(left.0.cmp(right.0), criterion.order),
        (_, left, right) if left.is_nan() || right.is_nan() => left.is_nan().cmp(&right.is_nan()),
        (_, left, right) => directed(left.total_cmp(&right), criterion.order),
    };
    first_difference(order.iter().enumerate().map(on))
}
