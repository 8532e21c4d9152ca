//! Decides which splits and segments of a shard can hold a hit, and searches them best first.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::Duration;

use tiebreak_model::{FieldId, Query, Work};

use super::collector::Collector;
use super::rank::{AnyRanks, Rank, Ranks};
use super::segment_order::SegmentOrder;
use super::{Candidate, HitOrder, TopK};
use crate::Switches;
use crate::index::Segment;
use crate::parallel::Waves;
use crate::query::{Compiler, Filter, ScorePlan, Scorer};
use crate::switches::Scan;

/// A query's matches in some segments, each compiled when it is first needed.
pub struct Matches<'a> {
    segments: &'a [&'a Segment],
    query: &'a Query,
    scoring: Option<&'a ScorePlan<'a>>,
    switches: Switches,
    /// The live matches, and the filter of each scored clause.
    compiled: Vec<OnceLock<(Filter<'a>, Vec<Filter<'a>>)>>,
}

pub struct HitSearch<'a> {
    pub order: &'a HitOrder,
    pub k: usize,
    pub collapse: Option<FieldId>,
    /// What a hit has to beat, if other shards have already filled the top-k.
    pub bar: Option<&'a Candidate>,
}

impl<'a> Matches<'a> {
    pub fn new(
        segments: &'a [&'a Segment],
        query: &'a Query,
        scoring: Option<&'a ScorePlan<'a>>,
        switches: Switches,
    ) -> Self {
        Self {
            segments,
            query,
            scoring,
            switches,
            compiled: segments.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    fn compiled(&self, at: usize) -> &(Filter<'a>, Vec<Filter<'a>>) {
        self.compiled[at].get_or_init(|| {
            let segment = self.segments[at];
            let Some(plan) = self.scoring else {
                return (Compiler::new(segment, self.switches).live(self.query), Vec::new());
            };
            let mut compiler = Compiler::for_scoring(segment, self.switches);
            (compiler.live(self.query), Scorer::leaf_filters(plan, &mut compiler))
        })
    }

    /// The number of matches, or some number past `enough` if there are more. Adds the splits that
    /// it counted in to `counted`.
    pub fn count(&self, enough: u64, counted: &mut BTreeSet<u32>, work: &mut Work) -> u64 {
        // Segments that were searched are ready to count, and often have enough by themselves.
        let mut order: Vec<usize> = (0..self.segments.len()).collect();
        order.sort_by_key(|&at| self.compiled[at].get().is_none());
        let (mut count, mut waves) =
            (0, if enough < u64::MAX { Waves::gradual() } else { Waves::at_once(Duration::ZERO) });
        let mut left = &order[..];
        while !left.is_empty() && count <= enough {
            let wave = waves.take(&mut left);
            let still_needed = enough - count;
            for (found, done) in waves.run(wave, |&at| {
                let mut scan = Scan::new(self.switches);
                (
                    self.compiled(at).0.count_all(self.segments[at].docs, still_needed, &mut scan),
                    scan.work,
                )
            }) {
                count += found;
                *work += done;
            }
            counted.extend(wave.iter().map(|&at| self.segments[at].split));
        }
        count
    }

    /// The best hits. Adds the splits that it searched to `searched`.
    pub fn top(
        &self,
        search: &HitSearch<'a>,
        searched: &mut BTreeSet<u32>,
        work: &mut Work,
    ) -> TopK {
        let mut top = TopK::new(search.k, search.collapse.is_some());
        match search.order.keys.len() {
            0 => top.merge(self.top_with::<[Rank; 0]>(search, searched, work)),
            1 => top.merge(self.top_with::<[Rank; 1]>(search, searched, work)),
            2 => top.merge(self.top_with::<[Rank; 2]>(search, searched, work)),
            _ => top = self.top_with::<AnyRanks>(search, searched, work),
        }
        top
    }

    fn top_with<R: Ranks>(
        &self,
        search: &HitSearch<'a>,
        searched: &mut BTreeSet<u32>,
        work: &mut Work,
    ) -> TopK<R> {
        let (switches, scan) = (self.switches, Scan::new(self.switches));
        let max_score = self.scoring.map_or(0.0, ScorePlan::ceiling);
        let mut queue: Vec<_> = (0..self.segments.len())
            .filter_map(|at| match switches.split_pruning {
                true => Some((
                    Some(
                        SegmentOrder::<R>::new(search.order, self.segments[at], &scan)
                            .segment_bound(max_score)?,
                    ),
                    at,
                )),
                false => Some((None, at)),
            })
            .collect();
        queue.sort_unstable();

        let mut top = TopK::new(search.k, search.collapse.is_some()).with_bar(search.bar);
        let mut unread: usize =
            self.segments.iter().map(|segment| segment.root().blocks().len()).sum();
        let mut waves =
            if switches.split_pruning || switches.skip_index || switches.early_termination {
                Waves::gradual()
            } else {
                Waves::at_once(Duration::from_nanos(
                    self.segments.first().map_or(0, |segment| segment.docs.into()),
                ))
            };
        let mut left = &queue[..];
        loop {
            left = &left[..left.partition_point(|(bound, _)| {
                bound.as_ref().is_none_or(|bound| top.admits(bound))
            })];
            let wave = waves.take(&mut left);
            if wave.is_empty() {
                break;
            }
            for (split, found, done) in
                waves.run(wave, |&(_, at)| self.search_segment(at, search, top.fork()))
            {
                searched.extend(split);
                *work += done;
                if top.is_empty() { top = found } else { top.merge(found) }
            }
            unread -=
                wave.iter().map(|&(_, at)| self.segments[at].root().blocks().len()).sum::<usize>();
        }
        work.blocks_skipped += unread as u64;
        top
    }

    /// Gives the segment's split if it had to be searched, the hits, and the work.
    fn search_segment<R: Ranks>(
        &self,
        at: usize,
        search: &HitSearch<'a>,
        mut top: TopK<R>,
    ) -> (Option<u32>, TopK<R>, Work) {
        let (segment, (filter, clauses)) = (self.segments[at], self.compiled(at));
        let mut scan = Scan::new(self.switches);
        if matches!(filter, Filter::None) {
            scan.skipped(segment.root());
            return (None, top, scan.work);
        }
        Collector {
            order: SegmentOrder::new(search.order, segment, &scan),
            filter,
            scorer: self.scoring.map(|plan| Scorer::new(plan, segment, clauses)),
            collapse: search.collapse,
            top: &mut top,
            scan: &mut scan,
        }
        .run();
        (Some(segment.split), top, scan.work)
    }
}
