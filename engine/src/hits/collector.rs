//! Collects the best hits of one segment, visiting its spans best bound first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tiebreak_model::{FieldId, Order};

use super::order::score_rank;
use super::rank::{MISSING_FIRST, MISSING_LAST, Rank, Ranks};
use super::segment_key::RankBounds;
use super::segment_order::{SegmentOrder, Source, ends};
use super::{Candidate, TopK};
use crate::blocks::{BLOCK_WORDS, Mask, Span};
use crate::query::{Cover, FEW_ANYWHERE, FEW_IN_A_BLOCK, Filter, Scorer};
use crate::switches::Scan;

/// Blocks read before asking whether postings would list the remaining rivals more quickly.
const FIRST_SHORTLIST: u32 = 4;

pub struct Collector<'a, 'b, R> {
    pub order: SegmentOrder<'a, R>,
    pub filter: &'b Filter<'a>,
    pub scorer: Option<Scorer<'b>>,
    pub collapse: Option<FieldId>,
    pub top: &'b mut TopK<R>,
    pub scan: &'b mut Scan,
}

impl<'a, R: Ranks> Collector<'a, '_, R> {
    pub fn run(mut self) {
        let root = self.order.segment.root();
        let switches = self.scan.switches;
        let mut few_a_block = FEW_ANYWHERE;
        let prunes = match self.order.sources.first_mut() {
            Some(Source::Field(key, _)) => {
                key.confine_to(self.filter);
                if key.is_scattered(self.scan) {
                    few_a_block = FEW_IN_A_BLOCK;
                }
                switches.skip_index || self.order.presorted.is_some()
            }
            _ => switches.early_termination,
        };
        let filter = self.filter;
        if let Some(docs) = filter.few_matches(root, few_a_block) {
            self.offer_each(docs, self.direction(root), prunes)
        } else if let Some(Filter::Docs(best)) = self.best_by_summary() {
            self.scan.work.segments_rewritten += 1;
            self.scan.skipped(root);
            let matches = best.docs().iter().copied();
            self.offer_each(matches, self.order.order.tie_order, prunes)
        } else if let Some(rivals) = self.rivals_by_score(root) {
            self.scan.skipped(root);
            let matches = rivals.into_iter().filter(|&doc| filter.matches(doc));
            self.offer_each(matches, self.order.order.tie_order, prunes)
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
        let next = || if direction == Order::Asc { docs.next() } else { docs.next_back() };
        std::iter::from_fn(next).all(|doc| self.offer(doc, direction, bound.as_ref()));
        self.top.tighten();
    }

    /// Matches that include all hits, if the value summary can tell which few terms hold them.
    fn best_by_summary(&self) -> Option<Filter<'a>> {
        let Some(Source::Field(key, _)) = self.order.sources.first() else { return None };
        let may = self.scan.switches.filter_rewrite && self.collapse.is_none();
        if !may || self.order.presorted.is_some() {
            return None;
        }
        // Reading blocks best first often ends after one, so this has to be nearly as cheap.
        let blocks = self.order.segment.root().blocks().len().min(2 * (self.top.k() + 8));
        let mut wanted = self.wanted();
        let reached = key.reached_by(self.top.k(), wanted.best, self.filter, blocks / 2)?;
        wanted.worst = wanted.worst.min(reached);
        key.shortlist(wanted, blocks)
    }

    fn visit_all(&mut self, span: Span) {
        if self.filter.cover(span, self.scan) == Cover::None {
            self.scan.skipped(span);
        } else if span.is_block() {
            self.collect(span, Mask::full(span), None);
        } else if self.direction(span) == Order::Asc {
            span.children().for_each(|child| self.visit_all(child));
        } else {
            span.children().rev().for_each(|child| self.visit_all(child));
        }
    }

    fn visit_best_first(&mut self, root: Span) {
        let mut queue = BinaryHeap::with_capacity(32);
        let (mut passed_over, mut blocks_read) = (0, 0u32);
        let mut shortlist = Filter::All;
        self.enqueue(root, &mut queue, &mut passed_over);
        while let Some(Reverse((bound, span))) = queue.pop() {
            if !self.top.admits(&bound) {
                passed_over += self.pass_over(span);
                queue.drain().for_each(|Reverse((_, span))| passed_over += self.pass_over(span));
            } else if shortlist.cover(span, self.scan) == Cover::None {
                self.scan.skipped(span);
            } else if span.is_block() {
                let rivals = shortlist.mask(span, self.scan);
                self.collect(span, rivals, Some(&bound));
                self.top.tighten();
                blocks_read += 1;
                if blocks_read >= FIRST_SHORTLIST && blocks_read.is_power_of_two() {
                    let open = queue.iter().filter(|Reverse((bound, _))| self.top.admits(bound));
                    let blocks_left =
                        open.map(|Reverse((_, span))| span.blocks().len()).sum::<usize>();
                    let blocks_left = blocks_left.min(shortlist.size_hint(root.docs()) as usize);
                    shortlist = self.shortlist(blocks_left).unwrap_or(shortlist);
                }
            } else {
                span.children().for_each(|child| self.enqueue(child, &mut queue, &mut passed_over));
            }
        }
        self.scan.work.segments_terminated +=
            u64::from(passed_over > 0 && self.order.presorted.is_some());
    }

    #[inline]
    fn enqueue(
        &mut self,
        span: Span,
        queue: &mut BinaryHeap<Reverse<(Candidate<R>, Span)>>,
        passed_over: &mut u32,
    ) {
        match self.bound(span).filter(|bound| self.top.admits(bound)) {
            None => *passed_over += self.pass_over(span),
            Some(_) if self.filter.cover(span, self.scan) == Cover::None => self.scan.skipped(span),
            Some(bound) => queue.push(Reverse((bound, span))),
        }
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

    /// Records that `span` can hold no hit, and gives its number of documents.
    #[inline]
    fn pass_over(&mut self, span: Span) -> u32 {
        self.scan.skipped(span);
        let by_skip_entry = matches!(self.order.sources.first(), Some(Source::Field(..)))
            && self.order.presorted.is_none();
        if by_skip_entry {
            self.scan.used_entry(span);
        }
        span.docs()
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

    fn shortlist(&self, blocks_left: usize) -> Option<Filter<'a>> {
        match self.order.sources.first() {
            Some(Source::Field(key, _)) if self.scan.switches.filter_rewrite => {
                key.shortlist(self.wanted(), blocks_left)
            }
            _ => None,
        }
    }

    /// Offers the matches among `mask`. `bound` is what none of them is better than.
    fn collect(&mut self, block: Span, mut mask: Mask, bound: Option<&Candidate<R>>) {
        // Needed clauses are rarer than the query that they are part of, so they go first, while a
        // pass over the sort field costs more than most filters.
        let mut narrowed_for = None;
        if matches!(self.order.sources.first(), Some(Source::Score(_))) {
            self.narrow(block, &mut mask, &mut narrowed_for);
        }
        if !mask.is_empty() {
            self.filter.narrow(block, &mut mask, self.scan);
        }
        self.narrow(block, &mut mask, &mut narrowed_for);
        if mask.is_empty() {
            return;
        }
        // Under a cursor or a collapse, `k` good documents need not make `k` hits.
        if let (Some(Source::Field(key, _)), None, None) =
            (self.order.sources.first(), &self.order.cursor, self.collapse)
            && self.scan.switches.block_kernels
            && self.order.presorted.is_none()
        {
            key.keep_best(block, self.top.k(), &mut mask, self.scan);
        }
        if let Some(scorer) = &mut self.scorer {
            scorer.load(block, &mask, self.scan);
        }
        self.scan.work.blocks_scanned += 1;
        let direction = self.direction(block);
        for nth in 0..BLOCK_WORDS {
            // The bar rises fast at first, and each rise lets the kernels drop more.
            if matches!(nth, 1 | 4 | 16) {
                self.top.tighten();
                self.narrow(block, &mut mask, &mut narrowed_for);
            }
            let at = if direction == Order::Asc { nth } else { BLOCK_WORDS - 1 - nth };
            let mut word = std::mem::take(&mut mask.0[at]);
            while word != 0 {
                let bit =
                    if direction == Order::Asc { word.trailing_zeros() } else { word.ilog2() };
                word ^= 1 << bit;
                if !self.offer(block.start + at as u32 * 64 + bit, direction, bound) {
                    return;
                }
            }
        }
    }

    /// Clears from `mask` documents whose first key puts them before the cursor or after the bar,
    /// unless that was already done for the same bar.
    fn narrow(&mut self, block: Span, mask: &mut Mask, done_for: &mut Option<Rank>) {
        let wanted = self.wanted();
        let unbounded = wanted.best == MISSING_FIRST && wanted.worst == MISSING_LAST;
        if unbounded || done_for.replace(wanted.worst) == Some(wanted.worst) || mask.is_empty() {
            return;
        }
        let competitive = self.competitive_within(block);
        match (self.order.sources.first(), self.scorer.as_mut().zip(competitive)) {
            (Some(Source::Field(key, _)), _) if self.scan.switches.block_kernels => {
                key.narrow(block, wanted, mask, self.scan)
            }
            (_, Some((scorer, competitive))) => scorer.prune(block, mask, competitive, self.scan),
            _ => {}
        }
    }

    /// Tells whether a score could make a hit of a document in `span`, once there is a bar to beat.
    fn competitive_within(&self, span: Span) -> Option<impl Fn(f32) -> bool + use<R>> {
        let SegmentOrder { segment, order, sources, .. } = &self.order;
        let by_score = matches!(sources.first(), Some(Source::Score(Order::Desc)));
        let bar = self.top.bar().filter(|_| by_score && self.scan.switches.early_termination)?;
        let best_tie = order.tie(segment, ends(span, order.tie_order).0);
        let (worst, ties_can_win) =
            (bar.ranks.as_ref()[0], sources.len() > 1 || best_tie < bar.tie);
        Some(move |score| {
            let rank = score_rank(score, Order::Desc);
            rank < worst || rank == worst && ties_can_win
        })
    }

    /// The few documents that can still beat the bar of earlier segments, if the scorer can list them.
    fn rivals_by_score(&mut self, root: Span) -> Option<Vec<u32>> {
        let competitive = self.competitive_within(root)?;
        let rivals = self.scorer.as_ref()?.needed_pair(root, competitive, self.scan)?;
        (rivals.len() <= FEW_ANYWHERE * root.blocks().len()).then_some(rivals)
    }

    /// Offers one document, and says whether a later one in `direction` could still be a hit.
    #[inline]
    fn offer(&mut self, doc: u32, direction: Order, bound: Option<&Candidate<R>>) -> bool {
        let SegmentOrder { segment, order, cursor, sources, presorted } = &self.order;
        self.scan.work.docs_visited += 1;
        let score = self.scorer.as_ref().map_or(0.0, |scorer| scorer.score(doc));
        let ranks = R::build(sources.len(), |at| match &sources[at] {
            Source::Score(order) => score_rank(score, *order),
            Source::Field(key, _) => key.rank(doc),
        });
        let candidate = Candidate { ranks, tie: order.tie(segment, doc), score };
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
