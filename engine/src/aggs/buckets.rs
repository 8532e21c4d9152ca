//! From counted buckets to the response: choosing, ordering, and evaluating sub-aggregations.

use std::cmp::Ordering;
use std::time::Duration;

use foldhash::HashMap;
use itertools::Itertools;
use tiebreak_model::{
    Aggregation, AggregationKind, Bucket, BucketOrder, FieldId, Order, OrderBy, Scalar, Stat, Stats,
};

use super::coder::{Coder, Rows};
use super::digits::Digits;
use super::doc_set::{DocSet, Part, Visitor, descend};
use super::groups::{Groups, Page};
use super::metrics::{Measured, MetricFields, metric_values};
use super::{Aggregator, Stopped};
use crate::blocks::Span;
use crate::parallel;
use crate::query::{Compiler, Cover, DocList, Filter};
use crate::structures::Totals;
use crate::switches::Scan;

pub const BY_KEY: BucketOrder = BucketOrder { by: OrderBy::Key, order: Order::Asc };

/// The most buckets whose documents are read from their terms' postings, one term at a time.
const FEW_TERMS: usize = 32;
/// Looking a term up takes about as long as sorting this many documents into buckets.
const DOCS_PER_LOOK_UP: u64 = 64;

/// Which buckets can reach the response.
#[derive(Clone, Copy)]
pub enum Keep {
    Any,
    /// This many, chosen without regard to their metrics.
    Top(usize),
    Page(Page),
}

/// The buckets of one aggregation, in key order. A bucket is known by its place here.
pub struct Buckets<'a, 'b> {
    aggregator: &'b Aggregator<'a>,
    docs: &'b DocSet<'a>,
    coder: &'b Coder<'a>,
    subs: &'b [Aggregation],
    metrics: MetricFields,
    pub groups: Groups,
}

impl<'a, 'b> Buckets<'a, 'b> {
    pub fn count(
        aggregator: &'b Aggregator<'a>,
        docs: &'b DocSet<'a>,
        coder: &'b Coder<'a>,
        subs: &'b [Aggregation],
        keep: Keep,
    ) -> Self {
        let metrics = MetricFields::of(subs, aggregator.index);
        let groups = match keep {
            Keep::Page(page) => aggregator.group_page(docs, coder, &metrics, Some(page)),
            // Totalling every term would be wasted on those that are cut.
            Keep::Top(size) if !metrics.is_empty() && term_source(coder, docs, size).is_some() => {
                Groups { totals: None, ..aggregator.group(docs, coder, &MetricFields::default()) }
            }
            _ => aggregator.group(docs, coder, &metrics),
        };
        Self { aggregator, docs, coder, subs, metrics, groups }
    }

    /// Replaces the buckets with those that `picks` names. `None` makes an empty one.
    pub fn rearrange(&mut self, picks: &[Option<usize>]) {
        let (Groups { codes, counts, totals }, width) = (&self.groups, self.metrics.len());
        let pick_totals = |totals: &Vec<Totals>| {
            let of = |pick: Option<usize>, field| {
                pick.map_or(Totals::EMPTY, |at| totals[at * width + field])
            };
            picks.iter().flat_map(|&pick| (0..width).map(move |field| of(pick, field))).collect()
        };
        self.groups = Groups {
            codes: picks.iter().map(|pick| pick.map_or(0, |at| codes[at])).collect(),
            counts: picks.iter().map(|pick| pick.map_or(0, |at| counts[at])).collect(),
            totals: totals.as_ref().map(pick_totals),
        };
    }

    /// The first `size` under `order` of the buckets that have at least `min_doc_count` documents.
    pub fn first(&self, order: &[BucketOrder], size: usize, min_doc_count: u64) -> Vec<usize> {
        let counts = &self.groups.counts;
        let eligible = counts.iter().positions(|&count| count >= min_doc_count);
        if order.first() == Some(&BY_KEY) {
            return eligible.take(size).collect();
        }
        let figures = |criterion: &BucketOrder| match criterion.by {
            OrderBy::Sub(sub, stat) => self.figures(&self.subs[sub], stat),
            OrderBy::Key | OrderBy::Count => Vec::new(),
        };
        let figures: Vec<Vec<f64>> = order.iter().map(figures).collect();
        let compare = |&left: &usize, &right: &usize| {
            let mut orderings = order.iter().zip(&figures).map(|(criterion, figures)| {
                let ascending = match criterion.by {
                    OrderBy::Key => left.cmp(&right),
                    OrderBy::Count => counts[left].cmp(&counts[right]),
                    // The average of nothing is last in both directions.
                    OrderBy::Sub(..) if figures[left].is_nan() || figures[right].is_nan() => {
                        return figures[left].is_nan().cmp(&figures[right].is_nan());
                    }
                    OrderBy::Sub(..) => figures[left].total_cmp(&figures[right]),
                };
                if criterion.order == Order::Asc { ascending } else { ascending.reverse() }
            });
            orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
        };
        let size = size.min(counts.len());
        let [BucketOrder { by: OrderBy::Count, order: Order::Desc }, rest @ ..] = order else {
            return eligible.k_smallest_relaxed_by(size, compare).collect();
        };
        // Plain integers rule out most buckets far quicker than the general comparison does.
        let floor = counts.iter().copied().k_largest_relaxed(size).last().unwrap_or(0);
        let least = floor.saturating_add(1).max(min_doc_count);
        let ties = counts.iter().positions(|&count| count == floor && count >= min_doc_count);
        let ties = ties.take(if rest.first() == Some(&BY_KEY) { size } else { usize::MAX });
        let contenders = counts.iter().positions(|&count| count >= least).chain(ties);
        contenders.k_smallest_relaxed_by(size, compare).collect()
    }

    /// One figure of a sub-aggregation for every bucket.
    fn figures(&self, sub: &Aggregation, stat: Stat) -> Vec<f64> {
        let figure = |stats: Stats| match stat {
            Stat::Count => stats.count as f64,
            Stat::Min => stats.min.unwrap_or(f64::INFINITY),
            Stat::Max => stats.max.unwrap_or(f64::NEG_INFINITY),
            Stat::Sum => stats.sum,
            Stat::Avg => stats.avg.unwrap_or(f64::NAN),
        };
        let all = (0..self.groups.codes.len()).collect_vec();
        let values = metric_values(&sub.kind);
        if let (Some(values), Some(_)) = (values, &self.groups.totals) {
            return all
                .iter()
                .filter_map(|&at| self.measured(at))
                .map(|measured| figure(measured.stats(values)))
                .collect();
        }
        let aggregator = self.aggregator;
        parallel::map(&self.doc_sets(&all), Duration::ZERO, |docs| match (&sub.kind, values) {
            (_, Some(values)) => {
                let (doc_count, totals) = aggregator.measure(docs, &self.metrics);
                figure(Measured { fields: &self.metrics, doc_count, totals: &totals }.stats(values))
            }
            (AggregationKind::Cardinality(values), _) => {
                aggregator.cardinality(docs, values) as f64
            }
            (AggregationKind::Filter(query), _) => {
                aggregator.count(&aggregator.narrowed(docs, query)) as f64
            }
            _ => unreachable!("the parser only orders by a metric or a filter"),
        })
    }

    fn measured(&self, at: usize) -> Option<Measured<'_>> {
        let totals = &self.groups.totals.as_ref()?[at * self.metrics.len()..][..self.metrics.len()];
        Some(Measured { fields: &self.metrics, doc_count: self.groups.counts[at], totals })
    }

    /// The chosen buckets with their sub-aggregations, each under the key that `key_of` gives it.
    pub fn finish(
        &self,
        chosen: &[usize],
        key_of: impl Fn(usize) -> Vec<Option<Scalar>> + Sync,
    ) -> Result<Vec<Bucket>, Stopped> {
        self.aggregator.reserve(chosen.len())?;
        let known =
            |sub: &Aggregation| self.groups.totals.is_some() && metric_values(&sub.kind).is_some();
        let bucket =
            |at: usize, subs| Bucket { key: key_of(at), doc_count: self.groups.counts[at], subs };
        if self.subs.is_empty() {
            return Ok(chosen.iter().map(|&at| bucket(at, Vec::new())).collect());
        }
        if self.subs.iter().all(known) {
            let results = |at| {
                self.subs
                    .iter()
                    .filter_map(|sub| Some(self.measured(at)?.result(&sub.kind)))
                    .collect()
            };
            return Ok(chosen.iter().map(|&at| bucket(at, results(at))).collect());
        }
        let with_docs = chosen.iter().copied().zip(self.doc_sets(chosen)).collect_vec();
        let evaluate = |(at, docs): &(usize, DocSet<'a>)| {
            Ok(bucket(*at, self.aggregator.evaluate(docs, self.subs, self.measured(*at))?))
        };
        parallel::map(&with_docs, Duration::ZERO, evaluate).into_iter().collect()
    }

    /// The documents of each chosen bucket, from its term's postings or else from one more pass.
    fn doc_sets(&self, chosen: &[usize]) -> Vec<DocSet<'a>> {
        if let Some((field, digits)) = term_source(self.coder, self.docs, chosen.len()) {
            let docs_of = |&at: &usize| {
                let term = digits.term(field, self.groups.codes[at]);
                self.docs.and(|segment| {
                    Compiler::new(segment, self.aggregator.switches).term(field, &term)
                })
            };
            return chosen.iter().map(docs_of).collect();
        }
        let occupied = chosen.iter().enumerate().filter(|&(_, &at)| self.groups.counts[at] > 0);
        let partition = Partition {
            coder: self.coder,
            places: occupied.map(|(nth, &at)| (self.groups.codes[at], nth)).collect(),
        };
        let mut doc_sets: Vec<DocSet> = chosen.iter().map(|_| DocSet::new([])).collect();
        if partition.places.is_empty() {
            return doc_sets;
        }
        let pace = Duration::from_nanos(self.docs.size_hint() / self.docs.parts.len() as u64);
        let divided = parallel::map(&self.docs.parts, pace, |part| {
            let (mut state, mut scan) =
                (partition.new_state(), Scan::new(self.aggregator.switches));
            descend(&partition, &mut state, part, part.segment.root(), &mut scan);
            self.aggregator.record(scan.work);
            let lists = state.0.into_iter().enumerate().filter(|(_, docs)| !docs.is_empty());
            let part = |docs| Part {
                segment: part.segment,
                filter: Filter::docs(DocList::new(docs, Vec::new())),
            };
            lists.map(|(nth, docs)| (nth, part(docs))).collect_vec()
        });
        divided.into_iter().flatten().for_each(|(nth, part)| doc_sets[nth].parts.push(part));
        doc_sets
    }
}

/// The source whose postings are the quickest way to the documents of `buckets` buckets, if any.
fn term_source<'c, 'a>(
    coder: &'c Coder<'a>,
    docs: &DocSet,
    buckets: usize,
) -> Option<(FieldId, &'c Digits<'a>)> {
    let few = buckets <= FEW_TERMS
        && (buckets * docs.parts.len()) as u64 * DOCS_PER_LOOK_UP <= docs.size_hint();
    let digits = coder.only_source().filter(|_| few)?;
    Some((digits.field_of_terms()?, digits))
}

/// Lists the documents of some buckets, in doc order.
struct Partition<'a> {
    coder: &'a Coder<'a>,
    /// The list of each wanted code.
    places: HashMap<u64, usize>,
}

impl Visitor for Partition<'_> {
    type State = (Vec<Vec<u32>>, Rows);

    fn settle(&self, _: &mut Self::State, _: &Part, _: Span, _: Cover, _: &mut Scan) -> bool {
        false
    }

    fn read(&self, (lists, rows): &mut Self::State, part: &Part, block: Span, scan: &mut Scan) {
        self.coder.rows(part, block, rows, scan);
        let mut docs = &rows.docs[..];
        for run in rows.codes.chunk_by(u64::eq) {
            let own;
            (own, docs) = docs.split_at(run.len());
            if let Some(&place) = self.places.get(&run[0]) {
                lists[place].extend_from_slice(own);
            }
        }
    }

    fn new_state(&self) -> Self::State {
        (vec![Vec::new(); self.places.values().max().map_or(0, |last| last + 1)], Rows::default())
    }
}
