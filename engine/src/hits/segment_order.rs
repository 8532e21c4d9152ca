//! A request's order within one segment, and what no document of a span is better than.

use smallvec::SmallVec;
use tiebreak_model::Order;

use super::order::{Key, score_rank};
use super::rank::{AnyRanks, Ranks};
use super::segment_key::{RankBounds, SegmentKey};
use super::{Candidate, HitOrder};
use crate::Switches;
use crate::blocks::Span;
use crate::index::Segment;
use crate::switches::Scan;

/// A sort key within one segment.
pub enum Source<'a> {
    Score(Order),
    /// With the bounds that hold for the whole segment.
    Field(SegmentKey<'a>, RankBounds),
}

/// The ranks of one segment's documents, and bounds on them. It needs no query.
pub struct SegmentOrder<'a, R> {
    pub segment: &'a Segment,
    pub order: &'a HitOrder,
    pub cursor: Option<Candidate<R>>,
    pub sources: SmallVec<[Source<'a>; 2]>,
    /// How many leading keys follow the index sort, and in which direction of doc ids.
    pub presorted: Option<(usize, Order)>,
}

impl<'a, R: Ranks> SegmentOrder<'a, R> {
    pub fn new(order: &'a HitOrder, segment: &'a Segment, scan: &Scan) -> Self {
        let source = |key: &'a Key| match key {
            Key::Score(order) => Source::Score(*order),
            Key::Field(key) => {
                let key = SegmentKey::new(key, segment);
                let bounds = if scan.switches.split_pruning {
                    key.segment_bounds()
                } else {
                    RankBounds::ANY
                };
                Source::Field(key, bounds)
            }
        };
        let mut sources = SmallVec::new();
        order.keys.iter().for_each(|key| sources.push(source(key)));
        let presorted =
            scan.switches.early_termination.then(|| presorted(&sources, segment)).flatten();
        Self {
            segment,
            order,
            cursor: order.cursor.as_ref().map(Candidate::convert),
            sources,
            presorted,
        }
    }

    /// What no document of the segment is better than, by its metadata alone. `None` if all of
    /// them come before the cursor.
    pub fn segment_bound(&self, max_score: f32) -> Option<Candidate<R>> {
        self.bound_from(self.segment.root(), |_, source| match source {
            Source::Score(order) => score_bounds(max_score, *order),
            Source::Field(_, bounds) => *bounds,
        })
    }

    /// As [`Self::segment_bound`], for a span.
    #[inline]
    pub fn span_bound(&self, span: Span, max_score: f32, scan: &Scan) -> Option<Candidate<R>> {
        self.bound_from(span, |at, source| match (source, self.presorted) {
            (Source::Score(order), _) => score_bounds(max_score, *order),
            // The span's end documents have its best and its worst tuple of sorted keys.
            (Source::Field(key, _), Some((sorted, direction))) if at < sorted => {
                let (first, last) = ends(span, direction);
                RankBounds { best: key.rank(first), worst: key.rank(last) }
            }
            (Source::Field(key, whole), _) => key.span_bounds(span, scan).unwrap_or(*whole),
        })
    }

    #[inline]
    fn bound_from(
        &self,
        span: Span,
        bounds: impl Fn(usize, &Source) -> RankBounds,
    ) -> Option<Candidate<R>> {
        let keys = self.sources.len();
        let (first, last) = ends(span, self.order.tie_order);
        let candidate =
            |ranks, doc| Candidate { ranks, tie: self.order.tie(self.segment, doc), score: 0.0 };
        let best = candidate(R::build(keys, |at| bounds(at, &self.sources[at]).best), first);
        let Some(cursor) = self.cursor.as_ref().filter(|&cursor| best <= *cursor) else {
            return Some(best);
        };
        let worst = candidate(R::build(keys, |at| bounds(at, &self.sources[at]).worst), last);
        if worst <= *cursor {
            return None;
        }
        // Hits here come after the cursor, and if they tie with it on every key, by their address.
        Some(Candidate { ranks: cursor.ranks.clone(), ..best })
    }
}

pub fn follows_index_sort(order: &HitOrder, segment: &Segment, switches: Switches) -> bool {
    SegmentOrder::<AnyRanks>::new(order, segment, &Scan::new(switches)).presorted.is_some()
}

/// How many leading keys follow the index sort or its exact reverse, and in which direction.
fn presorted(sources: &[Source], segment: &Segment) -> Option<(usize, Order)> {
    let mut found = None;
    for (at, (source, sorted)) in sources.iter().zip(&segment.mapping().index_sort).enumerate() {
        let Source::Field(key, _) = source else { break };
        let Some((direction, merges_ties)) = key.follows(sorted) else {
            break;
        };
        if found.is_some_and(|(_, earlier)| earlier != direction) {
            break;
        }
        found = Some((at + 1, direction));
        if merges_ties {
            break;
        }
    }
    found
}

/// The first and the last document of `span`, going in `direction`.
#[inline]
pub fn ends(span: Span, direction: Order) -> (u32, u32) {
    if direction == Order::Asc { (span.start, span.end - 1) } else { (span.end - 1, span.start) }
}

#[inline]
fn score_bounds(max_score: f32, order: Order) -> RankBounds {
    let (low, high) = (score_rank(0.0, order), score_rank(max_score, order));
    RankBounds { best: low.min(high), worst: low.max(high) }
}
