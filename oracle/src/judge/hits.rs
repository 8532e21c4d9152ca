//! Judges hits: first each on its own, then their order, then whether they are the right page.

use std::ops::RangeInclusive;

use foldhash::HashSet;
use itertools::Itertools;
use tiebreak_model::{Hit, Hybrid, Order, Retrieval, SortKey, Total};

use super::mismatch::{Check, Show, ensure, ensure_equal, excerpt};
use super::scores::ScoreBounds;
use super::{Judge, Mismatch, MismatchKind as Kind, is_identical};
use crate::matching::matcher;
use crate::ranking::Match;
use crate::retrieval::{vector_matcher, vector_score};
use crate::table::Doc;
use crate::value::{Value, borrow_all};

/// The scores that a document may have, or `None` if it does not match.
type Scores<'a> = dyn Fn(Doc) -> Option<RangeInclusive<f32>> + 'a;

/// The best and the worst that a right page can be, place by place, and its `max_score`.
struct Envelope {
    best: Vec<Match>,
    worst: Vec<Match>,
    max_score: Option<RangeInclusive<f32>>,
}

impl Judge<'_> {
    pub(super) fn check_hits(self) -> Check {
        let (expected, actual) = (&self.expected.response, self.actual);
        let same_hit = |(left, right): (&Hit, &Hit)| {
            left == right && is_identical(&(&left.sort, &left.group), &(&right.sort, &right.group))
        };
        if expected.max_score == actual.max_score
            && expected.hits.len() == actual.hits.len()
            && expected.hits.iter().zip(&actual.hits).all(same_hit)
        {
            return Ok(());
        }
        let bounds = self.score_bounds();
        let page = self.check_each_hit(&|doc| bounds.of(doc))?;
        let envelope = self.envelope(&bounds);
        self.check_page(&page, &envelope)?;

        let request = self.scope.request;
        // OpenSearch does not say whether tracked scores before the cursor count, and it varies.
        let may_be_lower =
            !self.promises.exact && request.track_scores && request.search_after.is_some();
        let is_within = |score| {
            let mut bounds = envelope.max_score.iter();
            bounds.any(|bounds| bounds.contains(&score) || may_be_lower && score < *bounds.start())
        };
        let is_right = match (expected.max_score, actual.max_score) {
            (None, None) => true,
            (Some(_), Some(score)) => is_within(score),
            // Engines differ on when they report it.
            _ => !self.promises.exact,
        };
        ensure(is_right, Kind::MaxScore, "hits.max_score", &envelope.max_score, &actual.max_score)
    }

    /// Checks that the hits of an approximate search are genuine, and returns their recall.
    pub(super) fn check_approximate_hits(self) -> Result<f64, Mismatch> {
        let (table, exact) = (self.scope.table, &self.expected.page);
        let (page, longest_list) = match &self.scope.request.retrieval {
            Some(Retrieval::Hybrid(Hybrid { text, knn, rerank_window, .. })) => {
                let (text, near) = (matcher(table, text, None), vector_matcher(table, knn));
                // A fused score depends on ranks in a list that the response does not show.
                let scores = |doc| match rerank_window {
                    Some(_) => Some(vector_score(table, knn, doc).unwrap_or(0.0))
                        .map(|score| score..=score),
                    None => Some(0.0..=2.0),
                };
                let page = self.check_each_hit(&|doc| text(doc).or(near(doc)).and(scores(doc)))?;
                (page, rerank_window.unwrap_or(2 * knn.k))
            }
            _ => {
                let bounds = self.score_bounds();
                (self.check_each_hit(&|doc| bounds.of(doc))?, self.expected.match_count as usize)
            }
        };
        let request = self.scope.request;
        if page.len() > request.size.min(longest_list.saturating_sub(request.from)) {
            return Err(self.page_mismatch(Kind::HitCount, &page, page.len()));
        }
        if let Some(Total::Exact(total)) = self.actual.total {
            let allowed = page.len()..=longest_list;
            ensure(
                allowed.contains(&(total as usize)),
                Kind::Total,
                "hits.total",
                &allowed,
                &total,
            )?;
        }
        let wanted: HashSet<Doc> = exact.iter().map(|found| found.doc).collect();
        let is_knn = matches!(request.retrieval, Some(Retrieval::Knn(_)));
        let ties_at_cut =
            |found: &Match| is_knn && exact.last().is_some_and(|last| last.score == found.score);
        let found =
            page.iter().filter(|found| wanted.contains(&found.doc) || ties_at_cut(found)).count();
        Ok(if exact.is_empty() { 1.0 } else { found as f64 / exact.len() as f64 })
    }

    /// Checks what can be told without the other matches, and returns the hits as matches.
    fn check_each_hit(self, scores: &Scores) -> Result<Vec<Match>, Mismatch> {
        let ranking = self.scope.ranking();
        let place = |at: usize| move |mismatch: Mismatch| mismatch.within(format!("hits[{at}]"));
        let hits = self.actual.hits.iter().enumerate();
        let page: Vec<Match> = hits
            .clone()
            .map(|(at, hit)| self.identify(hit, scores).map_err(place(at)))
            .try_collect()?;
        let genuine = self
            .scope
            .hits(&page)
            .map_err(|error| Mismatch::new(Kind::Source, "hits", "a readable corpus", error))?;
        let (mut docs, mut groups) = (HashSet::default(), HashSet::default());
        for (at, hit) in hits {
            self.compare_hit(&genuine[at], hit).map_err(place(at))?;
            let found = page[at];
            let group_repeats =
                self.scope.request.collapse.is_some() && !groups.insert(ranking.group(found.doc));
            let kind = if !docs.insert(found.doc) || group_repeats {
                Kind::RepeatedHit
            } else if !ranking.is_past_cursor(found) {
                Kind::HitBeforeCursor
            } else if at > 0 && ranking.compare_keys(page[at - 1], found).is_gt() {
                Kind::HitOrder
            } else if at > 0
                && self.promises.addresses
                && ranking.compare(page[at - 1], found).is_gt()
            {
                Kind::TieOrder
            } else {
                continue;
            };
            return Err(self.page_mismatch(kind, &page, at));
        }
        Ok(page)
    }

    /// The matching document that `hit` names, with the score that the target gave it.
    fn identify(self, hit: &Hit, scores: &Scores) -> Result<Match, Mismatch> {
        let stray = |why| {
            Mismatch::new(
                Kind::StrayHit,
                "",
                "a live document that matches",
                format!("document {:?}, which {why}", hit.id),
            )
        };
        let doc = self.scope.table.find(&hit.id).ok_or_else(|| stray("was never indexed"))?;
        if !self.scope.table.is_live(doc) {
            return Err(stray("is deleted"));
        } else if !self.scope.contains(doc) {
            return Err(stray("is in a shard that is marked as failed"));
        }
        let allowed = scores(doc).ok_or_else(|| stray("does not match"))?;
        if self.scope.request.needs_scores() {
            let is_allowed = hit.score.is_some_and(|score| allowed.contains(&score));
            ensure(
                is_allowed,
                Kind::Score,
                &format!("._score (document {})", hit.id),
                &allowed,
                &hit.score,
            )?;
        }
        // Adding zero turns `-0.0` into `0.0`.
        Ok(Match { doc, score: hit.score.unwrap_or(0.0) + 0.0 })
    }

    fn compare_hit(self, genuine: &Hit, hit: &Hit) -> Check {
        let path = |part| format!(".{part} (document {})", hit.id);
        ensure_equal(
            Kind::SortValue,
            &path("sort"),
            borrow_all(&genuine.sort),
            borrow_all(&hit.sort),
        )?;
        let groups = [genuine, hit].map(|hit| hit.group.as_ref().map(Value::from));
        ensure_equal(Kind::Group, &path("fields"), groups[0], groups[1])?;
        if self.promises.addresses {
            ensure_equal(Kind::Address, &path("address"), genuine.address, hit.address)?;
        }
        if self.promises.exact {
            ensure_equal(Kind::Score, &path("_score"), genuine.score, hit.score)?;
        }
        // A target may print the same JSON in its own way.
        let parsed =
            |hit: &Hit| serde_json::from_str::<serde_json::Value>(hit.source.as_ref()?).ok();
        let is_same = genuine.source == hit.source
            || parsed(genuine).is_some_and(|source| Some(source) == parsed(hit));
        ensure(is_same, Kind::Source, &path("_source"), &genuine.source, &hit.source)
    }

    fn envelope(self, bounds: &ScoreBounds) -> Envelope {
        let (request, ranking) = (self.scope.request, self.scope.ranking());
        if !self.scores_may_differ() {
            let max_score = self.expected.response.max_score.map(|score| score..=score);
            return Envelope {
                best: self.expected.page.clone(),
                worst: self.expected.page.clone(),
                max_score,
            };
        }
        let first_score = request.sort.iter().find(|key| matches!(key, SortKey::Score(_)));
        let high_is_better = first_score.is_none_or(|key| key.order() == Order::Desc);
        let rescore = |found: Match, high: bool| {
            let allowed = bounds.of(found.doc).expect("a match has a score");
            Match { doc: found.doc, score: if high { *allowed.end() } else { *allowed.start() } }
        };
        let matches = self.scope.matches();
        // With every score at its best, and every document that could be past the cursor, each
        // place is as good as it can be. The opposite gives the worst.
        let extreme = |high: bool| {
            let all = matches.iter().map(|&found| rescore(found, high)).collect_vec();
            let is_kept = |found| ranking.is_past_cursor(rescore(found, !high));
            let best = ranking.best(&all, request.from + request.size, is_kept);
            (self.scope.max_score(&all, &best), best.into_iter().skip(request.from).collect_vec())
        };
        let ((least, low), (most, high)) = (extreme(false), extreme(true));
        let (best, worst) = if high_is_better { (high, low) } else { (low, high) };
        Envelope { best, worst, max_score: most.map(|most| least.unwrap_or(0.0)..=most) }
    }

    fn check_page(self, page: &[Match], Envelope { best, worst, .. }: &Envelope) -> Check {
        let ranking = self.scope.ranking();
        let is_misplaced = |at: usize| {
            best.get(at).is_some_and(|&best| ranking.compare_keys(page[at], best).is_lt())
                || worst.get(at).is_some_and(|&worst| ranking.compare_keys(page[at], worst).is_gt())
        };
        let misplaced = (0..page.len()).find(|&at| is_misplaced(at));
        if !(worst.len()..=best.len()).contains(&page.len()) {
            let at = misplaced.unwrap_or(page.len().min(best.len()));
            return Err(self.page_mismatch(Kind::HitCount, page, at));
        }
        if let Some(at) = misplaced {
            return Err(self.page_mismatch(Kind::WrongHits, page, at));
        }
        match page.iter().zip(best).position(|(found, expected)| found.doc != expected.doc) {
            Some(at) if self.promises.addresses && !self.scores_may_differ() => {
                Err(self.page_mismatch(Kind::TieOrder, page, at))
            }
            _ => Ok(()),
        }
    }

    /// Shows both pages around `at`, as ids with their sort values.
    fn page_mismatch(self, kind: Kind, page: &[Match], at: usize) -> Mismatch {
        let describe = |&found: &Match| {
            format!(
                "#{} {}",
                self.scope.table.id(found.doc),
                self.scope.ranking().values(found).show()
            )
        };
        let show = |page: &[Match]| excerpt(page.iter().map(describe), at);
        Mismatch::new(kind, format!("hits[{at}]"), show(&self.expected.page), show(page))
    }
}
