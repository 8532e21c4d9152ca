//! `range`, `filter` and `filters`: each bucket is the parent's documents under one more filter.

use std::time::Duration;

use tiebreak_model::{Aggregation, AggregationResult, Bucket, BucketRange, Query, Values};

use super::doc_set::DocSet;
use super::metrics::{Measured, MetricFields};
use super::{Aggregator, Stopped};
use crate::parallel;
use crate::query::{Compiler, Filter};

impl<'a> Aggregator<'a> {
    pub(super) fn ranges(
        &self,
        docs: &DocSet<'a>,
        values: &Values,
        ranges: &[BucketRange],
        subs: &[Aggregation],
    ) -> Result<AggregationResult, Stopped> {
        self.reserve(ranges.len())?;
        let encoding = self.index.encoding(values.field, values.missing.as_ref());
        self.filtered_buckets(ranges, subs, |range| {
            let keys = encoding.half_open(range.from, range.to);
            let stand_in = values.missing.as_ref().map(|missing| encoding.key(missing));
            let takes_missing = keys.zip(stand_in).is_some_and(|(keys, key)| keys.contains(key));
            docs.and(|segment| {
                let within =
                    values.field.map(|field| Filter::range(segment, field, keys, self.switches));
                let without =
                    takes_missing.then(|| Filter::exists(segment.column(values.field)).negated());
                Filter::at_least(1, within.into_iter().chain(without))
            })
        })
    }

    pub(super) fn filter(
        &self,
        docs: &DocSet<'a>,
        query: &Query,
        subs: &[Aggregation],
    ) -> Result<AggregationResult, Stopped> {
        self.filtered_buckets(&[query], subs, |query| self.narrowed(docs, query))
    }

    pub(super) fn filters(
        &self,
        docs: &DocSet<'a>,
        filters: &[(Option<String>, Query)],
        with_other: bool,
        subs: &[Aggregation],
    ) -> Result<AggregationResult, Stopped> {
        let queries = || filters.iter().map(|(_, query)| query);
        let buckets: Vec<Option<&Query>> =
            queries().map(Some).chain(with_other.then_some(None)).collect();
        self.reserve(buckets.len())?;
        self.filtered_buckets(&buckets, subs, |bucket| match bucket {
            Some(query) => self.narrowed(docs, query),
            None => docs.and(|segment| {
                let mut compiler = Compiler::new(segment, self.switches);
                Filter::at_least(1, queries().map(|query| compiler.compile(query))).negated()
            }),
        })
    }

    pub(super) fn narrowed(&self, docs: &DocSet<'a>, query: &Query) -> DocSet<'a> {
        docs.and(|segment| Compiler::new(segment, self.switches).compile(query))
    }

    fn filtered_buckets<T: Sync>(
        &self,
        buckets: &[T],
        subs: &[Aggregation],
        docs_of: impl Fn(&T) -> DocSet<'a> + Sync,
    ) -> Result<AggregationResult, Stopped> {
        let fields = MetricFields::of(subs, self.index);
        let bucket = |bucket: &T| {
            let docs = docs_of(bucket);
            let (doc_count, totals) = self.measure(&docs, &fields);
            let measured = Measured { fields: &fields, doc_count, totals: &totals };
            let docs = if doc_count == 0 { DocSet::new([]) } else { docs };
            Ok(Bucket {
                key: Vec::new(),
                doc_count,
                subs: self.evaluate(&docs, subs, Some(measured))?,
            })
        };
        parallel::map(buckets, Duration::ZERO, bucket)
            .into_iter()
            .collect::<Result<_, _>>()
            .map(AggregationResult::Buckets)
    }
}
