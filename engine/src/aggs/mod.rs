//! Aggregations.
//!
//! Each one is a function from a set of documents to a result. A bucket aggregation first counts,
//! then picks the buckets that reach the response, and only then evaluates its sub-aggregations on
//! each of those. So no work goes into buckets that are cut, and every answer is exact however the
//! documents are spread over shards.

mod buckets;
mod coder;
mod digits;
mod doc_set;
mod filters;
mod groups;
mod histogram;
mod metrics;
mod rounding;
mod steps;
mod terms;

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use tiebreak_model::limits::MAX_BUCKETS;
use tiebreak_model::{Aggregation, AggregationKind, AggregationResult, Query, Values, Work};

use doc_set::DocSet;
use metrics::MetricFields;

use crate::Switches;
use crate::index::{IndexData, Segment};
use crate::query::Compiler;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopped {
    TooManyBuckets,
    Deadline,
}

/// Evaluates one request's aggregations.
pub struct Aggregator<'a> {
    index: &'a IndexData,
    /// The segments of the shards that answered.
    segments: &'a [&'a Segment],
    switches: Switches,
    deadline: Option<Instant>,
    buckets: AtomicUsize,
    work: Mutex<Work>,
    /// The terms of all live documents, which every parent bucket of this request shares.
    backgrounds: Vec<(Values, terms::Background<'a>)>,
}

impl<'a> Aggregator<'a> {
    pub fn new(
        index: &'a IndexData,
        segments: &'a [&'a Segment],
        switches: Switches,
        deadline: Option<Instant>,
    ) -> Self {
        Self {
            index,
            segments,
            switches,
            deadline,
            buckets: 0.into(),
            work: Mutex::default(),
            backgrounds: Vec::new(),
        }
    }

    pub fn run(
        mut self,
        query: &Query,
        aggregations: &[Aggregation],
    ) -> Result<(Vec<AggregationResult>, Work), Stopped> {
        let docs = self.matching(query);
        self.count_backgrounds(aggregations);
        let results = self.evaluate(&docs, aggregations, None)?;
        // Scans stop short at the deadline, so their counts are only whole if it has not come.
        if self.is_late() {
            return Err(Stopped::Deadline);
        }
        Ok((results, self.work.into_inner().expect("nothing panics under this lock")))
    }

    fn matching(&self, query: &Query) -> DocSet<'a> {
        DocSet::new(
            self.segments
                .iter()
                .map(|&segment| (segment, Compiler::new(segment, self.switches).live(query))),
        )
    }

    /// The result of each aggregation. `measured` holds the metrics, if they are already known.
    fn evaluate(
        &self,
        docs: &DocSet<'a>,
        aggregations: &[Aggregation],
        measured: Option<metrics::Measured>,
    ) -> Result<Vec<AggregationResult>, Stopped> {
        // Once one bucket has gone past the limit, its siblings need not be worked out.
        self.reserve(0)?;
        let own;
        let measured = match measured {
            Some(measured) => measured,
            None => {
                let fields = MetricFields::of(aggregations, self.index);
                let (count, totals) =
                    if fields.is_empty() { (0, Vec::new()) } else { self.measure(docs, &fields) };
                own = (fields, totals);
                metrics::Measured { fields: &own.0, doc_count: count, totals: &own.1 }
            }
        };
        let result = |Aggregation { kind, subs, .. }: &Aggregation| match kind {
            AggregationKind::Metric(..) | AggregationKind::ValueCount(_) => {
                Ok(measured.result(kind))
            }
            AggregationKind::Cardinality(values) => {
                Ok(AggregationResult::Count(self.cardinality(docs, values)))
            }
            AggregationKind::DateHistogram(histogram) => self.date_histogram(docs, histogram, subs),
            AggregationKind::AutoDateHistogram(histogram) => {
                self.auto_date_histogram(docs, histogram, subs)
            }
            AggregationKind::Histogram(histogram) => self.histogram(docs, histogram, subs),
            AggregationKind::Range { values, ranges } => self.ranges(docs, values, ranges, subs),
            AggregationKind::Terms(terms) => self.terms(docs, terms, subs),
            AggregationKind::Composite(composite) => self.composite(docs, composite, subs),
            AggregationKind::SignificantTerms(terms) => self.significant_terms(docs, terms, subs),
            AggregationKind::Filter(query) => self.filter(docs, query, subs),
            AggregationKind::Filters { filters, other } => {
                self.filters(docs, filters, other.is_some(), subs)
            }
        };
        aggregations.iter().map(result).collect()
    }

    /// Counts buckets against the limit before they are made.
    fn reserve(&self, buckets: usize) -> Result<(), Stopped> {
        if self.buckets.fetch_add(buckets, Ordering::Relaxed) + buckets > MAX_BUCKETS {
            return Err(Stopped::TooManyBuckets);
        }
        Ok(())
    }

    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn record(&self, work: Work) {
        *self.work.lock().expect("nothing panics under this lock") += work;
    }
}
