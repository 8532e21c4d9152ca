//! Visits a segment's spans, best bound first where that can end early, and collects from blocks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tiebreak_model::Order;

use super::Collector;
use crate::blocks::{BLOCK_WORDS, Mask, Span};
use crate::hits::Candidate;
use crate::hits::rank::{MISSING_FIRST, MISSING_LAST, Rank, Ranks};
use crate::hits::segment_order::Source;
use crate::query::{Cover, Filter};

/// Blocks read before asking whether postings would list the remaining rivals more quickly.
const FIRST_SHORTLIST: u32 = 4;

impl<'a, R: Ranks> Collector<'a, '_, R> {
    pub(super) fn visit_all(&mut self, span: Span) {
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

    pub(super) fn visit_best_first(&mut self, root: Span) {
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
        match self.order.sources.first() {
            Some(Source::Field(key, _)) if self.scan.switches.block_kernels => {
                key.narrow(block, wanted, mask, self.scan)
            }
            Some(Source::Score(_)) => {
                if let Some((competitive, scorer)) =
                    self.competitive_within(block).zip(self.scorer.as_mut())
                {
                    scorer.prune(block, mask, competitive, self.scan)
                }
            }
            _ => {}
        }
    }
}
