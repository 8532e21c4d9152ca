//! Judges metrics, and says how far a sum may stray.

use tiebreak_model::{
    AggregationKind, AggregationResult, FieldKind, Metric, Rules, Scalar, Stat, Values,
};

use super::MismatchKind as Kind;
use super::aggregations::{Walk, wrong_shape};
use super::mismatch::{Check, ensure, ensure_equal};
use crate::aggregations::Summary;
use crate::table::Doc;

/// Every integer below this is a 64-bit float.
const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;

impl<'a> Walk<'a> {
    pub(super) fn check_metric(
        &self,
        kind: &'a AggregationKind,
        docs: &[Doc],
        actual: &AggregationResult,
    ) -> Check {
        match (kind, actual) {
            (AggregationKind::Metric(metric, values), _) => {
                self.check_statistics(*metric, values, docs, actual)
            }
            (_, AggregationResult::Count(actual)) => {
                let AggregationResult::Count(count) = self.oracle.metric(kind, docs) else {
                    panic!("{kind:?} does not give a count");
                };
                let slack = self.count_slack(kind, count as f64) as u64;
                let allowed = count - slack..=count + slack;
                ensure(allowed.contains(actual), Kind::Metric, ".value", &allowed, actual)
            }
            _ => Err(wrong_shape(actual)),
        }
    }

    /// OpenSearch documents that aggregations are approximate for integers from 2^53 up. It shows in
    /// a range's bounds, a `missing` value, and the cardinality of an `unsigned_long`.
    pub(super) fn may_round(&self, kind: &'a AggregationKind, docs: &[Doc]) -> bool {
        let fields = &self.judge.scope.table.dataset.mapping.fields;
        let kind_of = |values: &Values| values.field.map(|id| fields[id].kind);
        let is_vast = |number: f64| number.is_finite() && number.abs() >= EXACT_INTEGERS;
        let has_vast_missing = |values: &Values| matches!(values.missing, Some(Scalar::Int(number)) if is_vast(number as f64));
        let is_rounded = match kind {
            AggregationKind::Range { values, ranges } => {
                matches!(kind_of(values), Some(FieldKind::Long | FieldKind::UnsignedLong))
                    && ranges.iter().any(|range| is_vast(range.from) || is_vast(range.to))
            }
            AggregationKind::Terms(terms) => terms.sources.iter().any(has_vast_missing),
            AggregationKind::Cardinality(values)
                if kind_of(values) == Some(FieldKind::UnsignedLong) =>
            {
                self.oracle.summary(values, docs).stats.max.is_some_and(is_vast)
            }
            AggregationKind::Cardinality(values) => has_vast_missing(values),
            _ => false,
        };
        is_rounded && !self.judge.promises.exact && self.judge.rules == Rules::OpenSearch
    }

    fn check_statistics(
        &self,
        metric: Metric,
        values: &'a Values,
        docs: &[Doc],
        actual: &AggregationResult,
    ) -> Check {
        let summary = self.oracle.summary(values, docs);
        let check = |stat, path, actual: Option<f64>| {
            let expected = crate::aggregations::pick(&summary.stats, stat);
            let slack = self.sum_slack(&summary, stat);
            let is_right = match (expected, actual) {
                // Whether a sum overflows depends on its order.
                _ if slack.is_infinite() => true,
                (Some(expected), Some(actual))
                    if self.judge.promises.exact && matches!(stat, Stat::Min | Stat::Max) =>
                {
                    expected.to_bits() == actual.to_bits()
                }
                (Some(expected), Some(actual)) => (expected - actual).abs() <= slack,
                (expected, actual) => expected == actual,
            };
            ensure(is_right, Kind::Metric, path, &expected, &actual)
        };
        match (metric, actual) {
            (Metric::Min, AggregationResult::Value(value)) => check(Stat::Min, ".value", *value),
            (Metric::Max, AggregationResult::Value(value)) => check(Stat::Max, ".value", *value),
            (Metric::Sum, AggregationResult::Value(value)) => check(Stat::Sum, ".value", *value),
            (Metric::Avg, AggregationResult::Value(value)) => check(Stat::Avg, ".value", *value),
            (Metric::Stats, AggregationResult::Stats(stats)) => {
                ensure_equal(Kind::Metric, ".count", summary.stats.count, stats.count)?;
                check(Stat::Min, ".min", stats.min)?;
                check(Stat::Max, ".max", stats.max)?;
                check(Stat::Sum, ".sum", Some(stats.sum))?;
                check(Stat::Avg, ".avg", stats.avg)
            }
            _ => Err(wrong_shape(actual)),
        }
    }

    /// How far the target's `stat` of a metric over `docs` may be from the oracle's `figure`.
    pub(super) fn slack(
        &self,
        kind: &'a AggregationKind,
        stat: Stat,
        docs: &[Doc],
        figure: f64,
    ) -> f64 {
        match kind {
            AggregationKind::Metric(_, values) => {
                self.sum_slack(&self.oracle.summary(values, docs), stat)
            }
            _ => self.count_slack(kind, figure),
        }
    }

    /// Adding `n` floats in any order is off by less than `n * 2^-53` of their magnitude. That
    /// holds for the oracle too, hence twice as much.
    fn sum_slack(&self, summary: &Summary, stat: Stat) -> f64 {
        let integers_are_exact = self.judge.promises.exact || summary.magnitude < EXACT_INTEGERS;
        let count = summary.stats.count as f64;
        match stat {
            _ if !summary.has_floats && integers_are_exact => 0.0,
            Stat::Sum => count * f64::EPSILON * summary.magnitude,
            // The division rounds once more, by at least the least float.
            Stat::Avg => {
                (count + 1.0) / count * f64::EPSILON * summary.magnitude + f64::from_bits(1)
            }
            Stat::Count | Stat::Min | Stat::Max => 0.0,
        }
    }

    /// A HyperLogLog sketch has a standard error of 0.8% in OpenSearch and 2.3% in tantivy.
    fn count_slack(&self, kind: &AggregationKind, count: f64) -> f64 {
        match kind {
            AggregationKind::Cardinality(_) if !self.judge.promises.exact => {
                (count * if self.judge.rules == Rules::Tantivy { 0.10 } else { 0.05 }).floor()
            }
            _ => 0.0,
        }
    }
}
