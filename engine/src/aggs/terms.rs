//! The aggregations over distinct values: `terms`, `multi_terms`, `composite`, `significant_terms`
//! and `cardinality`.

use std::cmp::Ordering;

use itertools::Itertools;
use tiebreak_model::{
    Aggregation, AggregationKind, AggregationResult, Composite, CompositeSource, Grouping, Order,
    OrderBy, Query, Scalar, SignificantBucket, SignificantTerms, Terms, Values,
};

use super::buckets::{Buckets, Keep};
use super::coder::Coder;
use super::digits::Digits;
use super::doc_set::DocSet;
use super::groups::{Groups, Page};
use super::histogram::{date_bucketing, numeric_bucketing};
use super::metrics::MetricFields;
use super::rounding::Rounder;
use super::{Aggregator, Stopped};
use crate::encoding::{Encoding, KeyRange, first_key};
use crate::query::Filter;

/// The values of a field among all live documents.
pub struct Background<'a> {
    coder: Coder<'a>,
    groups: Groups,
}

impl<'a> Aggregator<'a> {
    pub(super) fn terms(
        &self,
        docs: &DocSet<'a>,
        terms: &Terms,
        subs: &[Aggregation],
    ) -> Result<AggregationResult, Stopped> {
        let background = (terms.min_doc_count == 0).then(|| self.background(&terms.sources[0]));
        let own_coder;
        let coder = match &background {
            Some(background) => &background.coder,
            None => {
                own_coder = self.coder(
                    docs,
                    terms.sources.iter().map(|values| Digits::terms(self.index, docs, values)),
                );
                &own_coder
            }
        };
        let by_metric =
            terms.order.iter().any(|criterion| matches!(criterion.by, OrderBy::Sub(..)));
        let keep = if by_metric { Keep::Any } else { Keep::Top(terms.size) };
        let mut buckets = Buckets::count(self, docs, coder, subs, keep);
        if let Some(background) = &background {
            let picks = background
                .groups
                .codes
                .iter()
                .map(|code| buckets.groups.codes.binary_search(code).ok());
            buckets.rearrange(&picks.collect_vec());
            buckets.groups.codes.clone_from(&background.groups.codes);
        }
        let chosen = buckets.first(&terms.order, terms.size, terms.min_doc_count);
        let Groups { codes, counts, .. } = &buckets.groups;
        let eligible: u64 = counts.iter().filter(|&&count| count >= terms.min_doc_count).sum();
        Ok(AggregationResult::Terms {
            other_doc_count: eligible - chosen.iter().map(|&at| counts[at]).sum::<u64>(),
            buckets: buckets.finish(&chosen, |at| coder.key(codes[at]))?,
            error_bound: 0,
        })
    }

    pub(super) fn composite(
        &self,
        docs: &DocSet<'a>,
        composite: &Composite,
        subs: &[Aggregation],
    ) -> Result<AggregationResult, Stopped> {
        let coder = self.coder(
            docs,
            composite.sources.iter().map(|source| self.composite_digits(docs, source)),
        );
        let all = KeyRange { low: 0, high: (coder.radix - 1) as u64 };
        let is_past =
            |after: &[_], code| compare_keys(&coder.key(code), after, &composite.sources).is_gt();
        let first = composite
            .after
            .as_ref()
            .map_or(Some(0), |after| first_key(all, |code| is_past(after, code)));
        let Some(first) = first else {
            return Ok(AggregationResult::Buckets(Vec::new()));
        };
        let buckets = Buckets::count(
            self,
            docs,
            &coder,
            subs,
            Keep::Page(Page { first, size: composite.size }),
        );
        let codes = &buckets.groups.codes;
        let start = codes.partition_point(|&code| code < first);
        let chosen = (start..codes.len()).take(composite.size).collect_vec();
        buckets.finish(&chosen, |at| coder.key(codes[at])).map(AggregationResult::Buckets)
    }

    fn composite_digits(&self, docs: &DocSet, source: &CompositeSource) -> Digits<'a> {
        let values = &Values { field: source.field, missing: None };
        let digits = match &source.grouping {
            Grouping::Terms => Digits::terms(self.index, docs, values),
            Grouping::DateHistogram(rounding) => {
                let steps = self.steps(docs, values, &date_bucketing(&Rounder::of(rounding)));
                Digits::steps(self.index, values, steps, Encoding::Signed)
            }
            Grouping::Histogram { interval } => {
                let bucketing =
                    numeric_bucketing(self.index.encoding(source.field, None), *interval, 0.0);
                Digits::steps(
                    self.index,
                    values,
                    self.steps(docs, values, &bucketing),
                    Encoding::Float,
                )
            }
        };
        digits.arranged(source.missing_bucket, source.order)
    }

    pub(super) fn significant_terms(
        &self,
        docs: &DocSet<'a>,
        terms: &SignificantTerms,
        subs: &[Aggregation],
    ) -> Result<AggregationResult, Stopped> {
        let background = self.background(&Values { field: terms.field, missing: None });
        let background_count: u64 =
            self.segments.iter().map(|segment| u64::from(segment.live_docs)).sum();
        let doc_count = self.count(docs);
        let buckets = Buckets::count(self, docs, &background.coder, subs, Keep::Top(terms.size));
        let Groups { codes, counts, .. } = &buckets.groups;
        let score = |at: usize| {
            // A deadline can leave the background short, and then the result is thrown away.
            let everywhere =
                background.groups.counts[background.groups.codes.binary_search(&codes[at]).ok()?];
            let (here, usual) =
                (counts[at] as f64 / doc_count as f64, everywhere as f64 / background_count as f64);
            (here > usual).then(|| (at, (here - usual) * (here / usual), everywhere))
        };
        let scored =
            counts.iter().positions(|&count| count >= terms.min_doc_count).filter_map(score);
        let best = scored
            .k_smallest_relaxed_by(terms.size.min(codes.len()), |a, b| {
                b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))
            })
            .collect_vec();
        let finished = buckets.finish(&best.iter().map(|&(at, ..)| at).collect_vec(), |at| {
            background.coder.key(codes[at])
        })?;
        let significant = |(bucket, (_, score, background_count))| SignificantBucket {
            bucket,
            score,
            background_count,
        };
        let buckets = finished.into_iter().zip(best).map(significant).collect();
        Ok(AggregationResult::Significant { buckets, doc_count, background_count })
    }

    pub(super) fn cardinality(&self, docs: &DocSet, values: &Values) -> u64 {
        let everything = docs.parts.len() == self.index.segments.len()
            && docs.parts.iter().all(|part| matches!(part.filter, Filter::All));
        let dictionary = values
            .field
            .filter(|&field| self.index.encoding(Some(field), None) == Encoding::Ordinal);
        if let Some(field) = dictionary
            .filter(|_| everything && values.missing.is_none() && self.switches.filter_rewrite)
        {
            self.record(tiebreak_model::Work {
                segments_rewritten: docs.parts.len() as u64,
                ..Default::default()
            });
            return self.index.term_counts[field].into();
        }
        let coder = Coder::single(Digits::terms(self.index, docs, values));
        self.group(docs, &coder, &MetricFields::default()).codes.len() as u64
    }

    /// Counts every background that `aggregations` will ask for, before threads can race to.
    pub(super) fn count_backgrounds(&mut self, aggregations: &[Aggregation]) {
        for aggregation in aggregations {
            self.count_backgrounds(&aggregation.subs);
            let values = match &aggregation.kind {
                AggregationKind::SignificantTerms(terms) => {
                    Values { field: terms.field, missing: None }
                }
                AggregationKind::Terms(terms) if terms.min_doc_count == 0 => {
                    terms.sources[0].clone()
                }
                _ => continue,
            };
            if !self.backgrounds.iter().any(|(known, _)| same_values(known, &values)) {
                let all = self.matching(&Query::All { boost: 1.0 });
                let coder = Coder::single(Digits::terms(self.index, &all, &values));
                let groups = self.group(&all, &coder, &MetricFields::default());
                self.backgrounds.push((values, Background { coder, groups }));
            }
        }
    }

    fn background(&self, values: &Values) -> &Background<'a> {
        let found = self.backgrounds.iter().find(|(known, _)| same_values(known, values));
        &found.expect("backgrounds are counted first").1
    }
}

/// Unlike `==`, tells a stand-in of `0.0` from one of `-0.0`.
fn same_values(left: &Values, right: &Values) -> bool {
    left == right && compare_values(&left.missing, &right.missing).is_eq()
}

fn compare_keys(
    left: &[Option<Scalar>],
    right: &[Option<Scalar>],
    sources: &[CompositeSource],
) -> Ordering {
    let mut orderings =
        left.iter().zip(right).zip(sources).map(|((left, right), source)| match source.order {
            Order::Asc => compare_values(left, right),
            Order::Desc => compare_values(right, left),
        });
    orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
}

fn compare_values(left: &Option<Scalar>, right: &Option<Scalar>) -> Ordering {
    match (left, right) {
        (Some(Scalar::Int(left)), Some(Scalar::Int(right))) => left.cmp(right),
        (Some(Scalar::Float(left)), Some(Scalar::Float(right))) => left.total_cmp(right),
        (Some(Scalar::Text(left)), Some(Scalar::Text(right))) => left.cmp(right),
        (Some(Scalar::Ip(left)), Some(Scalar::Ip(right))) => left.cmp(right),
        _ => left.is_some().cmp(&right.is_some()),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;
    use tiebreak_model::{AggregationResult, Dataset, Layout, Search, Target};

    use crate::Engine;

    #[test]
    fn a_composite_resumes_after_the_null_of_a_field_without_terms() {
        for (kind, order) in
            [("keyword", "desc"), ("keyword", "asc"), ("ip", "desc"), ("ip", "asc")]
        {
            let body = json!({"mappings": {"properties": {"k": {"type": kind}}}});
            let docs: Vec<String> = (0..5).map(|n| json!({"n": n}).to_string()).collect();
            let dataset = Dataset::new(body, Layout::default(), Arc::new(docs)).unwrap();
            let searcher = Engine::default().load(&dataset, &|_| ()).unwrap();
            for after in 0..5 {
                let sources = json!([
                    {"k": {"terms": {"field": "k", "order": order, "missing_bucket": true}}},
                    {"n": {"terms": {"field": "n"}}},
                ]);
                let composite = json!({"sources": sources, "after": {"k": null, "n": after}});
                let search = Search::new(json!({"aggs": {"a": {"composite": composite}}}));
                let results = searcher.search(&search).unwrap().response.aggregations;
                let [AggregationResult::Buckets(buckets)] = &results[..] else {
                    panic!("{results:?}")
                };
                assert_eq!(buckets.len(), 4 - after, "{kind}, {order}, after {after}");
            }
        }
    }
}
