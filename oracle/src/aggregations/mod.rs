//! Aggregations. A bucket is the list of its documents, and a sub-aggregation is the same
//! evaluation over that list.

mod groups;
mod histograms;
mod metrics;
mod order;
mod rounding;
mod terms;

use std::cell::{Cell, OnceCell};

use itertools::Itertools;
use tiebreak_model::limits::MAX_BUCKETS;
use tiebreak_model::{
    Aggregation, AggregationKind, AggregationResult, Bucket, BucketRange, Query, SearchError,
    SignificantBucket,
};

pub use groups::{Group, Key, Source};
pub use metrics::{Summary, pick};
pub use order::{Ranked, compare_buckets, figures_of};
pub use terms::Significant;

use crate::matching::matcher;
use crate::search::Scope;
use crate::table::Doc;
use crate::value::Value;

pub struct Aggregator<'a> {
    pub scope: Scope<'a>,
    /// Buckets in the response so far.
    bucket_count: Cell<usize>,
    background: OnceCell<Vec<Doc>>,
}

#[derive(Debug)]
pub struct TooManyBuckets;

impl From<TooManyBuckets> for SearchError {
    fn from(_: TooManyBuckets) -> Self {
        Self::Refused(format!("too many buckets: a response holds at most {MAX_BUCKETS}"))
    }
}

impl<'a> Aggregator<'a> {
    pub fn new(scope: Scope<'a>) -> Self {
        Self { scope, bucket_count: Cell::new(0), background: OnceCell::new() }
    }

    pub fn run(
        &self,
        aggregations: &'a [Aggregation],
        docs: &[Doc],
    ) -> Result<Vec<AggregationResult>, TooManyBuckets> {
        aggregations.iter().map(|aggregation| self.run_one(aggregation, docs)).collect()
    }

    fn run_one(
        &self,
        aggregation: &'a Aggregation,
        docs: &[Doc],
    ) -> Result<AggregationResult, TooManyBuckets> {
        let bucket = |group| {
            // As in OpenSearch, the single bucket of a `filter` is not counted.
            if !matches!(aggregation.kind, AggregationKind::Filter(_)) {
                self.count_bucket()?;
            }
            self.bucket(group, &aggregation.subs)
        };
        let buckets =
            |groups: Vec<Group<'a>>| groups.into_iter().map(bucket).collect::<Result<_, _>>();
        Ok(match &aggregation.kind {
            AggregationKind::Metric(..)
            | AggregationKind::ValueCount(_)
            | AggregationKind::Cardinality(_) => self.metric(&aggregation.kind, docs),
            AggregationKind::AutoDateHistogram(histogram) => {
                let (groups, unit, multiple) = self.auto_date_histogram(histogram, docs)?;
                AggregationResult::AutoBuckets { buckets: buckets(groups)?, unit, multiple }
            }
            AggregationKind::Terms(terms) => {
                let (groups, other_doc_count) = self.terms(terms, &aggregation.subs, docs);
                AggregationResult::Terms {
                    buckets: buckets(groups)?,
                    other_doc_count,
                    error_bound: 0,
                }
            }
            AggregationKind::SignificantTerms(terms) => {
                let significant = |Significant { group, score, background_count }| {
                    Ok(SignificantBucket { bucket: bucket(group)?, score, background_count })
                };
                let best = self.significant_terms(terms, docs).into_iter().take(terms.size);
                AggregationResult::Significant {
                    buckets: best.map(significant).try_collect()?,
                    doc_count: docs.len() as u64,
                    background_count: self.background().len() as u64,
                }
            }
            _ => AggregationResult::Buckets(buckets(self.groups(aggregation, docs)?)?),
        })
    }

    /// The buckets of an aggregation whose result is a plain list of them.
    pub fn groups(
        &self,
        aggregation: &'a Aggregation,
        docs: &[Doc],
    ) -> Result<Vec<Group<'a>>, TooManyBuckets> {
        let subs = &aggregation.subs;
        Ok(match &aggregation.kind {
            AggregationKind::DateHistogram(histogram) => {
                self.sort(self.date_histogram(histogram, docs)?, &histogram.order, subs)
            }
            AggregationKind::Histogram(histogram) => {
                self.sort(self.histogram(histogram, docs)?, &histogram.order, subs)
            }
            AggregationKind::Composite(composite) => self.composite(composite, docs),
            AggregationKind::Range { values, ranges } => {
                let source = Source::new(self.scope.table, values);
                let group = |range: &BucketRange| {
                    let holds = |value: Value| (range.from..range.to).contains(&value.as_f64());
                    Group::keyless(docs, |doc| source.values(doc).any(holds))
                };
                ranges.iter().map(group).collect()
            }
            AggregationKind::Filter(query) => self.filters([query], false, docs),
            AggregationKind::Filters { filters, other } => {
                self.filters(filters.iter().map(|(_, query)| query), other.is_some(), docs)
            }
            other => panic!("{other:?} has no plain list of buckets"),
        })
    }

    fn filters(
        &self,
        queries: impl IntoIterator<Item = &'a Query>,
        with_other: bool,
        docs: &[Doc],
    ) -> Vec<Group<'a>> {
        let filters =
            queries.into_iter().map(|query| matcher(self.scope.table, query, None)).collect_vec();
        let matched =
            filters.iter().map(|filter| Group::keyless(docs, |doc| filter(doc).is_some()));
        let other =
            || Group::keyless(docs, |doc| filters.iter().all(|filter| filter(doc).is_none()));
        matched.chain(with_other.then(other)).collect()
    }

    fn count_bucket(&self) -> Result<(), TooManyBuckets> {
        self.bucket_count.update(|count| count + 1);
        if self.bucket_count.get() > MAX_BUCKETS { Err(TooManyBuckets) } else { Ok(()) }
    }

    fn bucket(&self, group: Group, subs: &'a [Aggregation]) -> Result<Bucket, TooManyBuckets> {
        Ok(Bucket {
            key: group.key.iter().map(|value| value.map(Value::to_scalar)).collect(),
            doc_count: group.docs.len() as u64,
            subs: self.run(subs, &group.docs)?,
        })
    }

    /// Every live document of the shards that answer, whatever the query.
    pub fn background(&self) -> &[Doc] {
        let docs = self.scope.table.docs();
        self.background.get_or_init(|| docs.filter(|&doc| self.scope.contains(doc)).collect())
    }
}
