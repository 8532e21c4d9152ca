//! Collects the best hits of one segment: from a list if few documents can compete, and otherwise
//! block by block.

mod blocks;
mod rivals;

use tiebreak_model::{FieldId, Order};

use super::order::score_rank;
use super::rank::{MISSING_FIRST, MISSING_LAST, Ranks};
use super::segment_key::RankBounds;
use super::segment_order::{SegmentOrder, Source, ends};
use super::{Candidate, TopK};
use crate::blocks::Span;
use crate::query::{FEW_ANYWHERE, FEW_IN_A_BLOCK, Filter, Scorer};
use crate::switches::Scan;

pub struct Collector<'a, 'b, R> {
    pub order: SegmentOrder<'a, R>,
    pub filter: &'b Filter<'a>,
    pub scorer: Option<Scorer<'b>>,
    pub collapse: Option<FieldId>,
    pub top: &'b mut TopK<R>,
    pub scan: &'b mut Scan,
}

impl<R: Ranks> Collector<'_, '_, R> {
    pub fn run(mut self) {
        let root = self.order.segment.root();
        let switches = self.scan.switches;
        let few_a_block = if self.is_scattered() { FEW_IN_A_BLOCK } else { FEW_ANYWHERE };
        let prunes = match self.order.sources.first_mut() {
            Some(Source::Field(key, _)) => {
                key.confine_to(self.filter);
                switches.skip_index || self.order.presorted.is_some()
            }
            _ => switches.early_termination,
        };
        let filter = self.filter;
        if let Some(docs) = filter.few_matches(root, few_a_block) {
            self.offer_each(docs, self.direction(root), prunes)
        } else if let Some(rivals) = self.rivals(root) {
            self.scan.skipped(root);
            self.offer_each(rivals.into_iter(), self.order.order.tie_order, prunes)
        } else if prunes {
            self.visit_best_first(root)
        } else {
            self.visit_all(root)
        }
    }

    fn offer_each(
        &mut self,
        mut docs: impl DoubleEndedIterator<Item = u32>,
        direction: Order,
        prunes: bool,
    ) {
        let bound = self.bound(self.order.segment.root()).filter(|_| prunes);
        let (is_scattered, mut worst) = (self.is_scattered(), self.wanted().worst);
        while let Some(doc) = if direction == Order::Asc { docs.next() } else { docs.next_back() } {
            // Scattered values end nothing early, and most lose on the first key alone.
            if is_scattered
                && let Some(Source::Field(key, _)) = self.order.sources.first()
                && key.rank(doc) > worst
            {
                self.scan.work.docs_visited += 1;
            } else if self.offer(doc, direction, bound.as_ref()) {
                worst = self.wanted().worst;
            } else {
                break;
            }
        }
        self.top.tighten();
    }

    /// What no hit of `span` is better than, or `None` if it lies before the cursor.
    #[inline]
    fn bound(&mut self, span: Span) -> Option<Candidate<R>> {
        let max_score = match &self.scorer {
            Some(scorer) if self.scan.switches.early_termination => scorer.bound(span, self.scan),
            _ => f32::INFINITY,
        };
        self.order.span_bound(span, max_score, self.scan)
    }

    /// The direction in which `span` is likely to run from better documents to worse.
    fn direction(&self, span: Span) -> Order {
        match (self.order.presorted, self.order.sources.first()) {
            (Some((_, direction)), _) => direction,
            (None, Some(Source::Field(key, _))) => {
                match key.rank(span.start).cmp(&key.rank(span.end - 1)) {
                    std::cmp::Ordering::Less => Order::Asc,
                    std::cmp::Ordering::Greater => Order::Desc,
                    std::cmp::Ordering::Equal => self.order.order.tie_order,
                }
            }
            _ => self.order.order.tie_order,
        }
    }

    /// The ranks of the first key that can still make a hit.
    fn wanted(&self) -> RankBounds {
        let first_rank = |candidate: &Candidate<R>| candidate.ranks.as_ref().first().copied();
        RankBounds {
            best: self.order.cursor.as_ref().and_then(first_rank).unwrap_or(MISSING_FIRST),
            worst: self.top.bar().and_then(first_rank).unwrap_or(MISSING_LAST),
        }
    }

    fn is_scattered(&self) -> bool {
        let Some(Source::Field(key, _)) = self.order.sources.first() else { return false };
        self.order.presorted.is_none() && key.is_scattered(self.scan)
    }

    fn prunes_by_score(&self) -> bool {
        let by_score = matches!(self.order.sources.first(), Some(Source::Score(Order::Desc)));
        by_score && self.scan.switches.early_termination
    }

    /// Tells whether a score could make a hit of a document in `span`, once there is a bar to beat.
    fn competitive_within(&self, span: Span) -> Option<impl Fn(f32) -> bool + use<R>> {
        let SegmentOrder { segment, order, sources, .. } = &self.order;
        let bar = self.top.bar().filter(|_| self.prunes_by_score())?;
        let best_tie = order.tie(segment, ends(span, order.tie_order).0);
        let (worst, ties_can_win) =
            (bar.ranks.as_ref()[0], sources.len() > 1 || best_tie < bar.tie);
        Some(move |score| {
            let rank = score_rank(score, Order::Desc);
            rank < worst || rank == worst && ties_can_win
        })
    }

    #[inline(always)]
    fn candidate(&mut self, doc: u32) -> Candidate<R> {
        let SegmentOrder { segment, order, sources, .. } = &self.order;
        self.scan.work.docs_visited += 1;
        let score = self.scorer.as_ref().map_or(0.0, |scorer| scorer.score(doc));
        let ranks = R::build(sources.len(), |at| match &sources[at] {
            Source::Score(order) => score_rank(score, *order),
            Source::Field(key, _) => key.rank(doc),
        });
        Candidate { ranks, tie: order.tie(segment, doc), score }
    }

    /// Offers one document, and says whether a later one in `direction` could still be a hit.
    #[inline]
    fn offer(&mut self, doc: u32, direction: Order, bound: Option<&Candidate<R>>) -> bool {
        let candidate = self.candidate(doc);
        let SegmentOrder { segment, order, cursor, presorted, .. } = &self.order;
        let Some(bar) = self.top.bar().filter(|&bar| candidate > *bar) else {
            if cursor.as_ref().is_none_or(|cursor| candidate > *cursor) {
                let group = || {
                    let field = self.collapse?;
                    Some(segment.global_key(field, segment.column(field)?.least(doc)?))
                };
                self.top.offer(candidate, group);
            }
            return true;
        };
        // Strictly worse: a later document that ties on the sorted keys may still win on the rest.
        if presorted
            .is_some_and(|(keys, _)| candidate.ranks.as_ref()[..keys] > bar.ranks.as_ref()[..keys])
        {
            self.scan.work.segments_terminated += u64::from(segment.root().is_block());
            return false;
        }
        // If nothing here ranks better than the bar, only an address could win, and they only get worse.
        !bound.is_some_and(|bound| {
            direction == order.tie_order && bound.ranks == bar.ranks && candidate.tie > bar.tie
        })
    }
}
