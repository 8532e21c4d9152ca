//! Aggregations that give figures rather than buckets.

use foldhash::HashSet;
use tiebreak_model::{AggregationKind, AggregationResult, Metric, Stat, Stats, Values};

use super::{Aggregator, Source};
use crate::table::Doc;
use crate::value::{Float, Value};

/// The statistics of some numbers, with what decides how far their sum can be trusted.
pub struct Summary {
    pub stats: Stats,
    pub has_floats: bool,
    /// The sum of absolute values.
    pub magnitude: f64,
}

pub fn pick(stats: &Stats, stat: Stat) -> Option<f64> {
    match stat {
        Stat::Count => Some(stats.count as f64),
        Stat::Min => stats.min,
        Stat::Max => stats.max,
        Stat::Sum => Some(stats.sum),
        Stat::Avg => stats.avg,
    }
}

impl<'a> Aggregator<'a> {
    pub fn metric(&self, kind: &'a AggregationKind, docs: &[Doc]) -> AggregationResult {
        match kind {
            AggregationKind::Metric(metric, values) => {
                let stats = self.summary(values, docs).stats;
                match metric {
                    Metric::Min => AggregationResult::Value(stats.min),
                    Metric::Max => AggregationResult::Value(stats.max),
                    Metric::Sum => AggregationResult::Value(Some(stats.sum)),
                    Metric::Avg => AggregationResult::Value(stats.avg),
                    Metric::Stats => AggregationResult::Stats(stats),
                }
            }
            AggregationKind::ValueCount(values) => {
                AggregationResult::Count(self.values(values, docs).count() as u64)
            }
            AggregationKind::Cardinality(values) => {
                let distinct: HashSet<Value> = self.values(values, docs).collect();
                AggregationResult::Count(distinct.len() as u64)
            }
            other => panic!("{other:?} is not a metric"),
        }
    }

    pub fn summary(&self, values: &'a Values, docs: &[Doc]) -> Summary {
        let (mut min, mut max) = (Float(f64::INFINITY), Float(f64::NEG_INFINITY));
        let (mut count, mut integer_sum, mut float_sum, mut magnitude) = (0, 0, 0.0, 0.0);
        let mut has_floats = false;
        self.values(values, docs).for_each(|value| {
            let number = value.as_f64();
            count += 1;
            min = min.min(Float(number));
            max = max.max(Float(number));
            magnitude += number.abs();
            match value {
                Value::Int(integer) => integer_sum += integer,
                _ => (float_sum, has_floats) = (float_sum + number, true),
            }
        });
        let sum = if has_floats { float_sum } else { integer_sum as f64 };
        let if_any = |figure| (count > 0).then_some(figure);
        let stats = Stats {
            count,
            min: if_any(min.0),
            max: if_any(max.0),
            sum,
            avg: if_any(sum / count as f64),
        };
        Summary { stats, has_floats, magnitude }
    }

    pub(super) fn values(
        &self,
        values: &'a Values,
        docs: &[Doc],
    ) -> impl Iterator<Item = Value<'a>> {
        let source = Source::new(self.scope.table, values);
        docs.iter().flat_map(move |&doc| source.values(doc))
    }
}
