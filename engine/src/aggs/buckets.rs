//! From counted buckets to the response: choosing, ordering, and evaluating sub-aggregations.

use std::cmp::Ordering;
use std::time::Duration;

use foldhash::HashMap;
use itertools::Itertools;
use tiebreak_model::{
    Aggregation, AggregationKind, Bucket, BucketOrder, Order, OrderBy, Scalar, Stat, Stats,
};

use super::coder::{Coder, Rows};
use super::doc_set::{DocSet, Part, Visitor, descend};
use super::groups::{Groups, Page};
use super::metrics::{Measured, MetricFields, metric_values};
use super::{Aggregator, Stopped};
use crate::blocks::Span;
use crate::parallel;
use crate::query::{Cover, DocList, Filter};
use crate::structures::Totals;
use crate::switches::Scan;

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
        page: Option<Page>,
    ) -> Self {
        let metrics = MetricFields::of(subs, aggregator.index);
        Self {
            aggregator,
            docs,
            coder,
            subs,
            groups: aggregator.group_page(docs, coder, &metrics, page),
            metrics,
        }
    }

    /// Replaces the buckets with those that `picks` names. `None` makes an empty one.
    pub fn rearrange(&mut self, picks: &[Option<usize>]) {
        let (
            Groups {
                codes,
                counts,
                totals,
            },
            width,
        ) = (&self.groups, self.metrics.len());
        let pick_totals = |totals: &Vec<Totals>| {
            let of = |pick: Option<usize>, field| {
                pick.map_or(Totals::EMPTY, |at| totals[at * width + field])
            };
            picks
                .iter()
                .flat_map(|&pick| (0..width).map(move |field| of(pick, field)))
                .collect()
        };
        self.groups = Groups {
            codes: picks
                .iter()
                .map(|pick| pick.map_or(0, |at| codes[at]))
                .collect(),
            counts: picks
                .iter()
                .map(|pick| pick.map_or(0, |at| counts[at]))
                .collect(),
            totals: totals.as_ref().map(pick_totals),
        };
    }

    /// The first `size` under `order` of the buckets that have at least `min_doc_count` documents.
    pub fn first(&self, order: &[BucketOrder], size: usize, min_doc_count: u64) -> Vec<usize> {
        let counts = &self.groups.counts;
        let eligible = counts.iter().positions(|&count| count >= min_doc_count);
        if let [
            BucketOrder {
                by: OrderBy::Key,
                order: Order::Asc,
            },
            ..,
        ] = order
        {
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
                if criterion.order == Order::Asc {
                    ascending
                } else {
                    ascending.reverse()
                }
            });
            orderings
                .find(|ordering| ordering.is_ne())
                .unwrap_or(Ordering::Equal)
        };
        let mut floor = 0;
        if let [
            BucketOrder {
                by: OrderBy::Count,
                order: Order::Desc,
            },
            ..,
        ] = order
        {
            // Plain integers settle most buckets far quicker than the general comparison does.
            floor = counts
                .iter()
                .k_largest_relaxed(size.min(counts.len()))
                .last()
                .map_or(0, |&count| count);
        }
        eligible
            .filter(|&at| counts[at] >= floor)
            .k_smallest_relaxed_by(size.min(counts.len()), compare)
            .collect()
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
        parallel::map(&self.doc_sets(&all), Duration::ZERO, |docs| {
            match (&sub.kind, values) {
                (_, Some(values)) => {
                    let (doc_count, totals) = aggregator.measure(docs, &self.metrics);
                    figure(
                        Measured {
                            fields: &self.metrics,
                            doc_count,
                            totals: &totals,
                        }
                        .stats(values),
                    )
                }
                (AggregationKind::Cardinality(values), _) => {
                    aggregator.cardinality(docs, values) as f64
                }
                (AggregationKind::Filter(query), _) => {
                    aggregator.count(&aggregator.narrowed(docs, query)) as f64
                }
                _ => unreachable!("the parser only orders by a metric or a filter"),
            }
        })
    }

    fn measured(&self, at: usize) -> Option<Measured<'_>> {
        let totals = &self.groups.totals.as_ref()?[at * self.metrics.len()..][..self.metrics.len()];
        Some(Measured {
            fields: &self.metrics,
            doc_count: self.groups.counts[at],
            totals,
        })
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
        let doc_sets = if self.subs.iter().all(known) {
            Vec::new()
        } else {
            self.doc_sets(chosen)
        };
        let none = DocSet::new([]);
        let bucket = |&(nth, &at): &(usize, &usize)| {
            let subs = self.aggregator.evaluate(
                doc_sets.get(nth).unwrap_or(&none),
                self.subs,
                self.measured(at),
            )?;
            Ok(Bucket {
                key: key_of(at),
                doc_count: self.groups.counts[at],
                subs,
            })
        };
        parallel::map(
            &chosen.iter().enumerate().collect_vec(),
            Duration::ZERO,
            bucket,
        )
        .into_iter()
        .collect()
    }

    /// The documents of each chosen bucket, from one more pass.
    fn doc_sets(&self, chosen: &[usize]) -> Vec<DocSet<'a>> {
        let occupied = chosen
            .iter()
            .enumerate()
            .filter(|&(_, &at)| self.groups.counts[at] > 0);
        let partition = Partition {
            coder: self.coder,
            places: occupied
                .map(|(nth, &at)| (self.groups.codes[at], nth))
                .collect(),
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
            let lists = state
                .0
                .into_iter()
                .enumerate()
                .filter(|(_, docs)| !docs.is_empty());
            let part = |docs| Part {
                segment: part.segment,
                filter: Filter::docs(DocList::new(docs, Vec::new())),
            };
            lists.map(|(nth, docs)| (nth, part(docs))).collect_vec()
        });
        divided
            .into_iter()
            .flatten()
            .for_each(|(nth, part)| doc_sets[nth].parts.push(part));
        doc_sets
    }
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
        (
            vec![Vec::new(); self.places.values().max().map_or(0, |last| last + 1)],
            Rows::default(),
        )
    }
}
