//! Counts and metrics, from skip entries where a span matches whole and from masks elsewhere.

use tiebreak_model::{
    Aggregation, AggregationKind, AggregationResult, FieldId, Metric, Stats, Values,
};

use super::Aggregator;
use super::doc_set::{DocSet, Part, Visitor};
use crate::blocks::{Mask, Span};
use crate::encoding::{Encoding, KeyRange};
use crate::index::{IndexData, Segment};
use crate::query::Cover;
use crate::structures::{Column, Totals};
use crate::switches::Scan;

/// The distinct fields that some sibling metrics read. Each is totalled once for all of them.
#[derive(Default)]
pub struct MetricFields(Vec<(Option<FieldId>, Encoding)>);

/// The totals of some documents, one for each of `fields`.
#[derive(Clone, Copy)]
pub struct Measured<'a> {
    pub fields: &'a MetricFields,
    pub doc_count: u64,
    pub totals: &'a [Totals],
}

pub fn metric_values(kind: &AggregationKind) -> Option<&Values> {
    match kind {
        AggregationKind::Metric(_, values) | AggregationKind::ValueCount(values) => Some(values),
        _ => None,
    }
}

impl MetricFields {
    pub fn of(aggregations: &[Aggregation], index: &IndexData) -> Self {
        let mut fields = Vec::new();
        for values in aggregations.iter().filter_map(|aggregation| metric_values(&aggregation.kind))
        {
            if !fields.iter().any(|&(field, _)| field == values.field) {
                fields.push((values.field, index.encoding(values.field, None)));
            }
        }
        Self(fields)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each field that has values in `segment`, with its place.
    #[inline]
    fn columns<'a>(
        &self,
        segment: &'a Segment,
    ) -> impl Iterator<Item = (usize, &'a Column, Encoding)> {
        let column = |(at, &(field, encoding))| Some((at, segment.column(field)?, encoding));
        self.0.iter().enumerate().filter_map(column)
    }

    /// Adds the matches of `span` to `totals` and counts them, unless that takes reading values.
    #[inline]
    pub fn settle(
        &self,
        totals: &mut [Totals],
        part: &Part,
        span: Span,
        cover: Cover,
        scan: &mut Scan,
    ) -> Option<u64> {
        if self.columns(part.segment).next().is_none() {
            return Some(part.filter.count_covered(span, cover, u64::MAX, scan));
        }
        if cover != Cover::All
            || self.columns(part.segment).any(|(_, column, _)| scan.entry(column, span).is_none())
        {
            return None;
        }
        for (at, column, encoding) in self.columns(part.segment) {
            totals[at].merge(&scan.entry(column, span)?.totals(encoding));
            scan.used_entry(span);
        }
        scan.counted(span);
        Some(span.docs().into())
    }

    #[inline]
    pub fn add_mask(
        &self,
        totals: &mut [Totals],
        segment: &Segment,
        block: Span,
        mask: &Mask,
        scan: &mut Scan,
    ) {
        for (at, column, encoding) in self.columns(segment) {
            totals[at].merge(&column.totals(block, mask, encoding, scan));
        }
    }

    /// Adds each of `docs`, all of one block, to the totals of its own bucket.
    pub fn add_rows(
        &self,
        totals: &mut [Totals],
        segment: &Segment,
        docs: &[u32],
        buckets: &[u64],
        scan: &mut Scan,
    ) {
        let Some(&first) = docs.first() else { return };
        for (at, column, encoding) in self.columns(segment) {
            scan.scanned(docs.len() as u32);
            let (slots, plain) = (column.slots(first), column.is_plain());
            for (&doc, &bucket) in docs.iter().zip(buckets) {
                let totals = &mut totals[bucket as usize * self.len() + at];
                if plain {
                    totals.docs += 1;
                    totals.add(slots.get(doc), encoding);
                } else {
                    totals.docs += u64::from(column.least(doc).is_some());
                    column.keys(doc).for_each(|key| totals.add(key, encoding));
                }
            }
        }
    }
}

impl Visitor for MetricFields {
    type State = (u64, Vec<Totals>);

    fn new_state(&self) -> Self::State {
        (0, vec![Totals::EMPTY; self.len()])
    }

    fn rewrite(&self, (count, _): &mut Self::State, part: &Part, scan: &mut Scan) -> bool {
        let known = self.is_empty().then(|| part.filter.known_count(scan)).flatten();
        known.map(|known| *count += u64::from(known)).is_some()
    }

    fn settle(
        &self,
        (count, totals): &mut Self::State,
        part: &Part,
        span: Span,
        cover: Cover,
        scan: &mut Scan,
    ) -> bool {
        self.settle(totals, part, span, cover, scan).map(|settled| *count += settled).is_some()
    }

    fn read(&self, (count, totals): &mut Self::State, part: &Part, block: Span, scan: &mut Scan) {
        let mask = part.filter.mask(block, scan);
        let matches = mask.count();
        if matches > 0 {
            *count += u64::from(matches);
            self.add_mask(totals, part.segment, block, &mask, scan);
        }
    }
}

impl Measured<'_> {
    /// The stats of `values`, with its stand-in counted for each document that has no value.
    pub fn stats(self, values: &Values) -> Stats {
        let at = self
            .fields
            .0
            .iter()
            .position(|&(field, _)| field == values.field)
            .expect("every metric's field is measured");
        let (mut totals, mut encoding) = (self.totals[at], self.fields.0[at].1);
        if let Some(missing) = &values.missing {
            if values.field.is_none() {
                encoding = Encoding::for_literal(Some(missing));
            }
            // Only `value_count` reads terms, and any key will do for a count.
            let key = if encoding == Encoding::Ordinal { 0 } else { encoding.key(missing) };
            totals.add_repeated(key, self.doc_count - totals.docs, encoding);
        }
        let (keys, sum) = (totals.keys(), totals.sum(encoding));
        Stats {
            count: totals.values,
            min: keys.map(|keys| encoding.float(keys.low)),
            max: keys.map(|keys| encoding.float(keys.high)),
            sum,
            avg: keys.map(|_| sum / totals.values as f64),
        }
    }

    pub fn result(self, kind: &AggregationKind) -> AggregationResult {
        let stats = self.stats(metric_values(kind).expect("only metrics are measured"));
        match kind {
            AggregationKind::Metric(Metric::Min, _) => AggregationResult::Value(stats.min),
            AggregationKind::Metric(Metric::Max, _) => AggregationResult::Value(stats.max),
            AggregationKind::Metric(Metric::Sum, _) => AggregationResult::Value(Some(stats.sum)),
            AggregationKind::Metric(Metric::Avg, _) => AggregationResult::Value(stats.avg),
            AggregationKind::Metric(Metric::Stats, _) => AggregationResult::Stats(stats),
            _ => AggregationResult::Count(stats.count),
        }
    }
}

impl Aggregator<'_> {
    /// The number of documents, and their totals for each field.
    pub(super) fn measure(&self, docs: &DocSet, fields: &MetricFields) -> (u64, Vec<Totals>) {
        let merge = |(count, mut totals): (u64, Vec<Totals>),
                     (more, others): (u64, Vec<Totals>)| {
            totals.iter_mut().zip(&others).for_each(|(totals, other)| totals.merge(other));
            (count + more, totals)
        };
        self.visit(docs, fields).into_iter().reduce(merge).expect("the calling thread has a state")
    }

    pub(super) fn count(&self, docs: &DocSet) -> u64 {
        self.measure(docs, &MetricFields::default()).0
    }

    /// The least and the greatest key of a numeric field among `docs`, or of its stand-in.
    pub(super) fn extremes(&self, docs: &DocSet, values: &Values) -> Option<KeyRange> {
        let encoding = self.index.encoding(values.field, values.missing.as_ref());
        let found = if self.switches.skip_index {
            let mut search = Extremes { found: None, scan: Scan::new(self.switches) };
            let columns = || {
                docs.parts
                    .iter()
                    .filter_map(|part| Some((part, part.segment.column(values.field)?)))
            };
            columns().for_each(|(part, column)| {
                search.visit(part, column, part.segment.root(), End::Low)
            });
            columns().rev().for_each(|(part, column)| {
                search.visit(part, column, part.segment.root(), End::High)
            });
            self.record(search.scan.work);
            search.found
        } else {
            self.measure(docs, &MetricFields(vec![(values.field, encoding)])).1[0].keys()
        };
        let without = |_: &_| {
            self.count(&docs.and(|segment| {
                crate::query::Filter::exists(segment.column(values.field)).negated()
            })) > 0
        };
        let stand_in = values
            .missing
            .as_ref()
            .filter(without)
            .map(|missing| KeyRange::only(encoding.key(missing)));
        found.into_iter().chain(stand_in).reduce(KeyRange::hull)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Low,
    High,
}

/// Looks for the least key from the first document on, and for the greatest from the last one back.
/// In logs that finds both at once, and the skip index rules out everything between.
struct Extremes {
    found: Option<KeyRange>,
    scan: Scan,
}

impl Extremes {
    fn visit(&mut self, part: &Part, column: &Column, span: Span, end: End) {
        let could_improve = |held: KeyRange| {
            self.found.is_none_or(|found| {
                if end == End::Low { held.low < found.low } else { held.high > found.high }
            })
        };
        let entry = self.scan.entry(column, span);
        if entry.is_some_and(|entry| !entry.keys().is_some_and(could_improve)) {
            return self.scan.skipped(span);
        }
        let keys = match (part.filter.cover(span, &mut self.scan), entry) {
            (Cover::None, _) => return self.scan.skipped(span),
            (Cover::All, Some(entry)) => entry.keys(),
            _ if span.is_block() => {
                let mask = part.filter.mask(span, &mut self.scan);
                column.totals(span, &mask, Encoding::Unsigned, &mut self.scan).keys()
            }
            _ if end == End::Low => {
                return span.children().for_each(|child| self.visit(part, column, child, end));
            }
            _ => {
                return span
                    .children()
                    .rev()
                    .for_each(|child| self.visit(part, column, child, end));
            }
        };
        self.found = self.found.into_iter().chain(keys).reduce(KeyRange::hull);
    }
}
