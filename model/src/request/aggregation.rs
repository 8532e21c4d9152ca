//! Aggregations, as requested.

use jiff::tz::TimeZone;

use crate::dates::DateFormat;
use crate::{FieldId, Order, Query, Scalar};

#[derive(Clone, Debug, PartialEq)]
pub struct Aggregation {
    pub name: String,
    pub kind: AggregationKind,
    pub subs: Vec<Aggregation>,
    /// How the result is printed. Evaluators ignore it.
    pub display: Display,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Display {
    pub keyed: bool,
    /// Set when values are printed as dates.
    pub format: Option<DateFormat>,
    pub zone: Option<TimeZone>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AggregationKind {
    /// Of numbers, dates or booleans.
    Metric(Metric, Values),
    /// Values of any type. A repeated number counts each time, a repeated keyword or IP once.
    ValueCount(Values),
    Cardinality(Values),
    DateHistogram(DateHistogram),
    AutoDateHistogram(AutoDateHistogram),
    Histogram(Histogram),
    /// `range` and `date_range`, with the ranges already in response order.
    Range {
        values: Values,
        ranges: Vec<BucketRange>,
    },
    /// `terms` with one source and `multi_terms` with several.
    Terms(Terms),
    Composite(Composite),
    SignificantTerms(SignificantTerms),
    Filter(Query),
    /// The filters in response order, then optionally a bucket for what none of them matches.
    Filters {
        filters: Vec<(Option<String>, Query)>,
        other: Option<String>,
    },
}

/// The values that an aggregation reads from each document.
#[derive(Clone, Debug, PartialEq)]
pub struct Values {
    /// `None` for an unmapped field, which no document has.
    pub field: Option<FieldId>,
    /// Stands in for documents without a value. It is of the field's type.
    pub missing: Option<Scalar>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    Min,
    Max,
    Sum,
    Avg,
    Stats,
}

/// How an instant becomes a bucket key: round `t - offset` down in `zone`, then add `offset`.
#[derive(Clone, Debug, PartialEq)]
pub struct DateRounding {
    pub interval: DateInterval,
    pub zone: TimeZone,
    pub offset_millis: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateInterval {
    Calendar(CalendarUnit),
    FixedMillis(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CalendarUnit {
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

/// `extended_bounds` or `hard_bounds`, not yet rounded.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds<T> {
    pub min: Option<T>,
    pub max: Option<T>,
}

/// Over a date field, or a signed integer field read as epoch milliseconds.
#[derive(Clone, Debug, PartialEq)]
pub struct DateHistogram {
    pub values: Values,
    pub rounding: DateRounding,
    pub min_doc_count: u64,
    /// Rounded without the offset, which is then added, as OpenSearch does.
    pub extended_bounds: Bounds<i64>,
    /// Rounded without the offset. A bucket is kept if `min <= key < max`.
    pub hard_bounds: Bounds<i64>,
    pub order: Vec<BucketOrder>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AutoDateHistogram {
    pub values: Values,
    pub buckets: usize,
    pub zone: TimeZone,
    pub minimum_unit: CalendarUnit,
}

/// The intervals that `auto_date_histogram` chooses from, finest first.
pub const AUTO_INTERVALS: [(CalendarUnit, &[u32]); 6] = [
    (CalendarUnit::Second, &[1, 5, 10, 30]),
    (CalendarUnit::Minute, &[1, 5, 10, 30]),
    (CalendarUnit::Hour, &[1, 3, 12]),
    (CalendarUnit::Day, &[1, 7]),
    (CalendarUnit::Month, &[1, 3]),
    (CalendarUnit::Year, &[1, 5, 10, 20, 50, 100]),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Histogram {
    pub values: Values,
    pub interval: f64,
    pub offset: f64,
    pub min_doc_count: u64,
    pub extended_bounds: Bounds<f64>,
    /// A bucket is kept if `min <= key - offset <= max`, taking `key - offset` before the offset
    /// is added.
    pub hard_bounds: Bounds<f64>,
    pub order: Vec<BucketOrder>,
}

/// Holds the documents with a value, read as a 64-bit float, in `from <= value < to`.
#[derive(Clone, Debug, PartialEq)]
pub struct BucketRange {
    pub key: Option<String>,
    /// Minus infinity when open.
    pub from: f64,
    /// Infinity when open.
    pub to: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Terms {
    pub sources: Vec<Values>,
    pub size: usize,
    /// As written. Evaluators ignore it; it tells the judge when a target may approximate.
    pub shard_size: Option<usize>,
    /// At 0, which needs a single source, the values of all live documents are listed.
    pub min_doc_count: u64,
    pub order: Vec<BucketOrder>,
}

/// One criterion of a bucket order. The last in a list is always `Key`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BucketOrder {
    pub by: OrderBy,
    pub order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OrderBy {
    Key,
    Count,
    /// A figure of the sub-aggregation at this index. `value_count`, `cardinality` and the
    /// document count of a `filter` are `Stat::Count`.
    Sub(usize, Stat),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stat {
    Count,
    Min,
    Max,
    Sum,
    Avg,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Composite {
    pub sources: Vec<CompositeSource>,
    pub size: usize,
    /// One for each source, of that source's key type.
    pub after: Option<Vec<Option<Scalar>>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CompositeSource {
    pub name: String,
    pub field: Option<FieldId>,
    pub grouping: Grouping,
    pub order: Order,
    /// Gives documents without a value a null key, which is less than any other.
    pub missing_bucket: bool,
    pub display: Display,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Grouping {
    Terms,
    DateHistogram(DateRounding),
    Histogram { interval: f64 },
}

/// Buckets by descending score, then ascending key. The background is every live document.
#[derive(Clone, Debug, PartialEq)]
pub struct SignificantTerms {
    pub field: Option<FieldId>,
    pub size: usize,
    /// As in [`Terms::shard_size`].
    pub shard_size: Option<usize>,
    pub min_doc_count: u64,
}
