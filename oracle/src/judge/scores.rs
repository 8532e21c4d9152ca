//! Which scores a target may give.

use std::ops::RangeInclusive;

use foldhash::HashMap;
use tiebreak_model::{Bm25, Hybrid, Knn, Query, Retrieval};

use super::Judge;
use crate::bm25::{Estimate, is_scored_by_bm25};
use crate::matching::Matcher;
use crate::retrieval::vector_matcher;
use crate::search::docs_of;
use crate::table::{Doc, Table};

/// The relative error allowed where the order of 32-bit operations is the target's own choice.
const ROUNDING_SLACK: f32 = 1e-5;

/// The least and the most that each matching document may score.
pub struct ScoreBounds<'a> {
    least: Matcher<'a>,
    /// `None` where it is the same as `least`.
    most: Option<Matcher<'a>>,
    slack: f32,
}

impl ScoreBounds<'_> {
    /// `None` if `doc` does not match.
    pub fn of(&self, doc: Doc) -> Option<RangeInclusive<f32>> {
        let least = (self.least)(doc)?;
        let most = self.most.as_ref().map_or(Some(least), |most| most(doc))?;
        Some(least * (1.0 - self.slack)..=most * (1.0 + self.slack))
    }
}

impl<'a> Judge<'a> {
    pub(super) fn score_bounds(self) -> ScoreBounds<'a> {
        let scope = self.scope;
        let (least, most): (Matcher, _) = match &scope.request.retrieval {
            Some(Retrieval::Knn(knn)) => (vector_matcher(scope.table, knn), None),
            Some(Retrieval::Hybrid(_)) => {
                let fused = scope.matches();
                let scores: HashMap<Doc, f32> = docs_of(&fused)
                    .into_iter()
                    .zip(fused.iter().map(|found| found.score))
                    .collect();
                (Box::new(move |doc| scores.get(&doc).copied()), None)
            }
            None if self.deletes_may_linger() => {
                (scope.matcher(Estimate::Least), Some(scope.matcher(Estimate::Most)))
            }
            None => (scope.matcher(Estimate::Exact), None),
        };
        ScoreBounds {
            least,
            most,
            slack: if self.scores_may_differ() { ROUNDING_SLACK } else { 0.0 },
        }
    }

    /// Whether a right answer can have other scores than the oracle's.
    pub(super) fn scores_may_differ(self) -> bool {
        let request = self.scope.request;
        if self.promises.exact || !request.needs_scores() {
            return false;
        }
        let mut terms = Terms::default();
        terms.add(self.scope.table, &request.query);
        // Two numbers have the same sum in either order. Three need not.
        terms.count > 2
            || terms.has_bm25 && (self.deletes_may_linger() || request.bm25 == Bm25::Tantivy)
            || request.retrieval.is_some()
    }

    pub(super) fn is_approximate(self) -> bool {
        matches!(
            self.scope.request.retrieval,
            Some(
                Retrieval::Knn(Knn { ef_search: Some(_), .. })
                    | Retrieval::Hybrid(Hybrid { knn: Knn { ef_search: Some(_), .. }, .. })
            )
        )
    }
}

/// The terms of the sum that is a query's score.
#[derive(Default)]
struct Terms {
    count: usize,
    has_bm25: bool,
}

impl Terms {
    fn add(&mut self, table: &Table, query: &Query) {
        match query {
            Query::Bool(query) => {
                query.must.iter().chain(&query.should).for_each(|clause| self.add(table, clause))
            }
            Query::Best(clauses) => clauses.iter().for_each(|clause| self.add(table, clause)),
            Query::Term { field, .. } | Query::Phrase { field, .. } => {
                self.count += 1;
                self.has_bm25 |= is_scored_by_bm25(table, *field);
            }
            _ => self.count += 1,
        }
    }
}
