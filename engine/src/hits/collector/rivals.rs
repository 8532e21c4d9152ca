//! Lists the few matches that can be hits, before any block is read.

use super::Collector;
use crate::blocks::Span;
use crate::hits::rank::Ranks;
use crate::hits::segment_order::Source;
use crate::hits::{Candidate, TopK};
use crate::query::{FEW_ANYWHERE, Filter};

impl<'a, R: Ranks> Collector<'a, '_, R> {
    /// Matches that include all hits, in ascending order, if they are few and easily found.
    pub(super) fn rivals(&mut self, root: Span) -> Option<Vec<u32>> {
        if let Some(Filter::Docs(best)) = self.best_by_summary() {
            self.scan.work.segments_rewritten += 1;
            return Some(best.docs().to_vec());
        }
        self.set_first_bar();
        let competitive = self.competitive_within(root)?;
        let mut rivals = self.scorer.as_ref()?.needed_pair(root, competitive, self.scan)?;
        (rivals.len() <= FEW_ANYWHERE * root.blocks().len()).then(|| {
            rivals.retain(|&doc| self.filter.matches(doc));
            rivals
        })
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

    /// Scores a few promising documents, so that even the first block has a high bar to beat.
    fn set_first_bar(&mut self) -> Option<()> {
        // Under a cursor or a collapse, `k` good documents need not make `k` hits.
        let is_plain = self.order.cursor.is_none() && self.collapse.is_none();
        if !is_plain || !self.prunes_by_score() || self.top.bar().is_some() {
            return None;
        }
        let mut trial = TopK::new(self.top.k(), false);
        for doc in self.scorer.as_ref()?.promising(self.top.k()) {
            if self.filter.matches(doc) {
                trial.offer(self.candidate(doc), || None);
            }
        }
        trial.tighten();
        // The bar lies just behind the last of them, since they have yet to be collected.
        let last = trial.bar()?;
        self.top.set_bar(Candidate { tie: last.tie + 1, ..last.clone() });
        Some(())
    }
}
