//! Decides which splits and segments of a shard can hold a hit, and searches them best first.

use std::sync::OnceLock;
use std::time::Duration;

use smallvec::SmallVec;
use tiebreak_model::{FieldId, Query, Work};

use super::collector::Collector;
use super::order::Key;
use super::rank::{AnyRanks, Rank, Ranks};
use super::segment_order::SegmentOrder;
use super::{Candidate, HitOrder, TopK};
use crate::Switches;
use crate::index::Segment;
use crate::parallel::{self, Waves};
use crate::query::{Compiler, Filter, ScorePlan, Scorer};
use crate::shards::SplitSet;
use crate::switches::Scan;

/// About what it takes to read the positions of one document.
const PHRASE_PACE: Duration = Duration::from_nanos(60);
/// A segment with no more matches than this is counted as soon as it is searched. Its lists are then
/// read and freed on the core that made them, which matters when there are hundreds of segments.
const COUNTED_AT_ONCE: u32 = 256;

/// The live matches of a segment, and the filter of each scored clause.
type Compiled<'a> = (Filter<'a>, Vec<Filter<'a>>);

/// What is kept of a segment from one step of a search to the next.
enum Kept<'a> {
    Compiled(Compiled<'a>),
    Counted(u64, Work),
}

/// A query's matches in some segments, each compiled when it is first needed.
pub struct Matches<'a> {
    segments: &'a [&'a Segment],
    query: &'a Query,
    scoring: Option<&'a ScorePlan<'a>>,
    switches: Switches,
    /// Whether a search is followed by a count, and by nothing else.
    then_counts: bool,
    kept: Vec<OnceLock<Kept<'a>>>,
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
        then_counts: bool,
    ) -> Self {
        Self {
            segments,
            query,
            scoring,
            switches,
            then_counts,
            kept: segments.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    fn compile(&self, at: usize) -> Compiled<'a> {
        let segment = self.segments[at];
        let Some(plan) = self.scoring.filter(|plan| plan.constant().is_none()) else {
            return (Compiler::new(segment, self.switches).live(self.query), Vec::new());
        };
        let mut compiler = Compiler::for_scoring(segment, self.switches, plan);
        match compiler.live(self.query) {
            Filter::None => (Filter::None, Vec::new()),
            filter => (filter, Scorer::leaf_filters(plan, &mut compiler)),
        }
    }

    fn kept(&self, at: usize) -> &Kept<'a> {
        self.kept[at].get_or_init(|| Kept::Compiled(self.compile(at)))
    }

    fn count_segment(&self, at: usize, filter: &Filter, enough: u64) -> (u64, Work) {
        let mut scan = Scan::new(self.switches);
        (filter.count_all(self.segments[at].docs, enough, &mut scan), scan.work)
    }

    /// The number of matches, or some number past `enough` if there are more. Adds the splits that
    /// it counted in to `counted`.
    pub fn count(&self, enough: u64, counted: &mut SplitSet, work: &mut Work) -> u64 {
        // Segments that were searched are ready to count, and often have enough by themselves.
        let is_ready = |at: &usize| self.kept[*at].get().is_some();
        let mut order: SmallVec<[usize; 16]> = (0..self.segments.len()).filter(is_ready).collect();
        order.extend((0..self.segments.len()).filter(|at| !is_ready(at)));
        let (mut count, mut waves) =
            (0, if enough < u64::MAX { Waves::gradual() } else { Waves::at_once(Duration::ZERO) });
        let mut left = &order[..];
        while !left.is_empty() && count <= enough {
            let wave = waves.take(&mut left);
            let still_needed = enough - count;
            let count_in = |&at: &usize| match self.kept(at) {
                Kept::Compiled((filter, _)) => self.count_segment(at, filter, still_needed),
                Kept::Counted(count, work) => (*count, *work),
            };
            waves.run(wave, count_in, |(found, done)| {
                count += found;
                *work += done;
            });
            counted.extend(wave.iter().map(|&at| self.segments[at].split));
        }
        count
    }

    /// The best hits. Adds the splits that it searched to `searched`.
    pub fn top(&self, search: &HitSearch<'a>, searched: &mut SplitSet, work: &mut Work) -> TopK {
        match search.order.keys.len() {
            0 => self.top_with::<[Rank; 0]>(search, searched, work).convert(),
            1 => self.top_with::<[Rank; 1]>(search, searched, work).convert(),
            2 => self.top_with::<[Rank; 2]>(search, searched, work).convert(),
            _ => self.top_with::<AnyRanks>(search, searched, work),
        }
    }

    fn top_with<R: Ranks>(
        &self,
        search: &HitSearch<'a>,
        searched: &mut SplitSet,
        work: &mut Work,
    ) -> TopK<R> {
        let (switches, scan) = (self.switches, Scan::new(self.switches));
        let max_score = self.scoring.map_or(0.0, ScorePlan::ceiling);
        // No bound rules a segment out of a search by score, and phrases are matched up front.
        if let (Some(plan), Some(Key::Score(_))) = (self.scoring, search.order.keys.first())
            && plan.phrase_docs > 0
        {
            let pace =
                PHRASE_PACE.mul_f64(plan.phrase_docs as f64 / self.segments.len().max(1) as f64);
            parallel::map(&Vec::from_iter(0..self.segments.len()), pace, |&at| self.kept(at));
        }
        let mut queue: SmallVec<[_; 4]> = (0..self.segments.len())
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
            let bar = top.bar().cloned();
            let search_in = |&(_, at): &(_, usize)| self.search_segment(at, search, bar.as_ref());
            waves.run(wave, search_in, |outcome| {
                let Some((segment, found, done)) = outcome else { return };
                searched.insert(segment.split);
                unread -= segment.root().blocks().len();
                *work += done;
                if top.is_empty() { top = found } else { top.merge(found) }
            });
        }
        work.blocks_skipped += unread as u64;
        top
    }

    /// Gives the segment, its hits that beat `bar`, and the work, unless it has no match.
    #[inline]
    fn search_segment<R: Ranks>(
        &self,
        at: usize,
        search: &HitSearch<'a>,
        bar: Option<&Candidate<R>>,
    ) -> Option<(&'a Segment, TopK<R>, Work)> {
        if let Some(Kept::Compiled(compiled)) = self.kept[at].get() {
            return self.collect(self.segments[at], compiled, search, bar);
        }
        let (segment, compiled) = (self.segments[at], self.compile(at));
        let outcome = self.collect(segment, &compiled, search, bar);
        self.kept[at].get_or_init(|| {
            if self.then_counts && compiled.0.size_hint(segment.docs) <= COUNTED_AT_ONCE {
                let (count, work) = self.count_segment(at, &compiled.0, u64::MAX);
                return Kept::Counted(count, work);
            }
            Kept::Compiled(compiled)
        });
        outcome
    }

    #[inline]
    fn collect<R: Ranks>(
        &self,
        segment: &'a Segment,
        (filter, clauses): &Compiled<'a>,
        search: &HitSearch<'a>,
        bar: Option<&Candidate<R>>,
    ) -> Option<(&'a Segment, TopK<R>, Work)> {
        if matches!(filter, Filter::None) {
            return None;
        }
        let mut scan = Scan::new(self.switches);
        let mut top = TopK::new(search.k, search.collapse.is_some()).with_bar(bar);
        Collector {
            order: SegmentOrder::new(search.order, segment, &scan),
            filter,
            scorer: self.scoring.map(|plan| Scorer::new(plan, segment, clauses)),
            collapse: search.collapse,
            top: &mut top,
            scan: &mut scan,
        }
        .run();
        Some((segment, top, scan.work))
    }
}
