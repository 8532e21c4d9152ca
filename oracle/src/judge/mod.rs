//! Holds an answer against the oracle's, as strictly as the target's promises and no more.

mod aggregations;
mod hits;
mod metrics;
mod mismatch;
mod scores;
mod terms;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use itertools::Itertools;
use tiebreak_model::{
    FieldSort, Promises, Request, Response, Rules, Search, SearchError, SortKey, SortMode, Total,
    TotalMode,
};

pub use mismatch::{Mismatch, MismatchKind};

use crate::search::{Evaluation, Scope};
use crate::table::Table;
use crate::value::Value;
use mismatch::{Check, ensure};

/// What the judge makes of one answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Pass,
    /// The request is invalid, and the target did not answer it.
    BothRefused,
    /// An approximate vector search whose hits are genuine. `recall` is the share of the exact
    /// page that it found.
    Approximate {
        recall: f64,
    },
    /// Marked partial, and right for the shards that answered. It is not a success.
    Partial {
        failed_shards: Vec<u32>,
    },
    /// Nothing was checked, because the target or the oracle cannot run the request.
    Unsupported(String),
    /// Nothing was checked, because the target or the corpus cannot be reached.
    Unreachable(String),
    Wrong(Mismatch),
}

impl Verdict {
    pub fn is_pass(&self) -> bool {
        matches!(self, Self::Pass | Self::BothRefused | Self::Approximate { .. })
    }
}

/// The oracle's answer to one search.
pub struct Expectation {
    table: Arc<Table>,
    rules: Rules,
    request: Option<Request>,
    outcome: Result<Evaluation, SearchError>,
}

impl Expectation {
    pub(crate) fn new(table: Arc<Table>, search: &Search, rules: Rules) -> Self {
        let request = Request::parse(search, &table.dataset.mapping, rules);
        let outcome = match &request {
            Ok(request) => Scope::whole(&table, request).evaluate(),
            Err(error) => Err(error.clone().into()),
        };
        Self { table, rules, request: request.ok(), outcome }
    }

    /// Reuses the evaluation for other rules, under which the search lowers to the same request.
    pub fn set_rules(&mut self, rules: Rules) {
        self.rules = rules;
    }

    /// `None` if the search does not parse.
    pub fn request(&self) -> Option<&Request> {
        self.request.as_ref()
    }

    pub fn response(&self) -> Result<&Response, &SearchError> {
        self.outcome.as_ref().map(|evaluation| &evaluation.response)
    }

    /// How many documents match, whatever total the request asks for.
    pub fn match_count(&self) -> Option<u64> {
        Some(self.outcome.as_ref().ok()?.match_count)
    }

    pub fn judge(&self, promises: Promises, answer: Result<&Response, &SearchError>) -> Verdict {
        use SearchError::{Failed, Refused, Unreachable, Unsupported};
        let wrong = |kind, expected: &str, actual: &str| {
            Verdict::Wrong(Mismatch::new(kind, "the response", expected, actual))
        };
        let partial;
        let failed_shards = answer.map_or(Vec::new(), |answer| {
            answer.failed_shards.iter().map(|failure| failure.shard).sorted().dedup().collect()
        });
        let scope = self.request.as_ref().map(|request| Scope {
            table: &self.table,
            request,
            failed_shards: &failed_shards,
        });
        let outcome = match scope {
            Some(scope) if !failed_shards.is_empty() => {
                partial = scope.evaluate();
                &partial
            }
            _ => &self.outcome,
        };
        match (outcome, answer) {
            (Err(Unreachable(why)), _) | (_, Err(Unreachable(why))) => {
                Verdict::Unreachable(why.clone())
            }
            (Err(Unsupported(what)), _) | (_, Err(Unsupported(what))) => {
                Verdict::Unsupported(what.clone())
            }
            (Err(_), Err(_)) => Verdict::BothRefused,
            (Err(why), Ok(_)) if promises.exact => {
                wrong(MismatchKind::Accepted, &format!("a refusal: {why}"), "an answer")
            }
            // Such a target has limits of its own, and there is no answer to hold it against.
            (Err(why), Ok(_)) => Verdict::Unsupported(format!("the oracle refuses it: {why}")),
            (Ok(_), Err(Refused(why))) => wrong(MismatchKind::Refused, "an answer", why),
            (Ok(_), Err(Failed(why))) => wrong(MismatchKind::Failed, "an answer", why),
            (Ok(expected), Ok(actual)) => {
                let scope = scope.expect("a search that was evaluated has parsed");
                let judge = Judge { scope, rules: self.rules, promises, expected, actual };
                judge.verdict().unwrap_or_else(Verdict::Wrong)
            }
        }
    }
}

/// Two responses to one request.
#[derive(Clone, Copy)]
struct Judge<'a> {
    scope: Scope<'a>,
    rules: Rules,
    promises: Promises,
    expected: &'a Evaluation,
    actual: &'a Response,
}

impl Judge<'_> {
    fn verdict(self) -> Result<Verdict, Mismatch> {
        let failed_shards = self.scope.failed_shards.to_vec();
        if let Some(&last) = failed_shards.last() {
            let shards = 0..=u64::from(self.scope.table.shard_count() - 1);
            let last = u64::from(last);
            ensure(
                shards.contains(&last),
                MismatchKind::Shape,
                "the failed shard",
                &shards,
                &last,
            )?;
        }
        if !self.promises.exact && self.sorts_by_a_sum_of_negative_zero() {
            return Ok(Verdict::Unsupported(
                "a sort that adds up `-0.0`, whose sign is not promised".into(),
            ));
        }
        let recall = if self.is_approximate() {
            Some(self.check_approximate_hits()?)
        } else {
            self.check_hits()?;
            self.check_total()?;
            None
        };
        self.check_aggregations()?;
        Ok(match recall {
            _ if !failed_shards.is_empty() => Verdict::Partial { failed_shards },
            Some(recall) => Verdict::Approximate { recall },
            None => Verdict::Pass,
        })
    }

    fn check_total(self) -> Check {
        let (expected, actual) = (self.expected.response.total, self.actual.total);
        let matches = self.expected.match_count;
        let is_allowed = match actual {
            None => !self.promises.totals,
            Some(Total::AtLeast(count)) => {
                self.scope.request.total == TotalMode::LowerBound && count <= matches
            }
            // A target that counted further than it was asked to has said nothing false.
            Some(Total::Exact(count)) => !self.promises.exact && count == matches,
        };
        ensure(
            actual == expected || is_allowed,
            MismatchKind::Total,
            "hits.total",
            &expected,
            &actual,
        )
    }

    /// OpenSearch keeps the sign in a segment without arrays, and loses it in one with them.
    fn sorts_by_a_sum_of_negative_zero(self) -> bool {
        self.scope.request.sort.iter().any(|key| match key {
            SortKey::Field(FieldSort { field, mode: SortMode::Sum | SortMode::Avg, .. }) => {
                self.scope.table.column(*field).code_of(Value::float(-0.0)).is_some()
            }
            _ => false,
        })
    }

    /// Whether the target may still be counting deleted documents.
    fn deletes_may_linger(self) -> bool {
        !self.promises.exact && self.scope.table.has_deletes()
    }
}

/// Equality that tells `-0.0` from `0.0`, as `==` does not.
fn is_identical<T: PartialEq + std::fmt::Debug>(left: &T, right: &T) -> bool {
    left == right && format!("{left:?}") == format!("{right:?}")
}
