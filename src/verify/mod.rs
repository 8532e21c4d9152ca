//! Holds each target's answers to a case against the oracle's.

mod expectations;
mod recording;

use tiebreak_model::{Mapping, Request, Response, Search, SearchError, Searcher, TargetInfo, Work};
use tiebreak_oracle::{Mismatch, Oracle, Verdict};
use tiebreak_workloads::Case;

use crate::exit::SetupError;
use crate::timing::{Page, Task};
use expectations::Expectations;

/// Checks one case on any number of targets. The oracle evaluates each distinct request once.
pub struct Checker<'a> {
    case: &'a Case,
    mapping: &'a Mapping,
    expectations: Expectations<'a>,
}

/// How a target did on every variant and page of a case.
#[derive(Debug)]
pub struct Check {
    pub status: Status,
    /// The label of the equivalent request that the target asked for.
    pub rewrite: Option<String>,
    /// Summed over variants and pages.
    pub work: Option<Work>,
}

#[derive(Debug)]
pub enum Status {
    /// Right, and ready to be timed.
    Right(Task),
    /// Right, with nothing worth timing: a refusal, or an answer cut short by its own deadline.
    Untimed(String),
    Unsupported(String),
    Wrong(Box<Fault>),
}

#[derive(Debug)]
pub struct Fault {
    /// As it was sent.
    pub search: Search,
    pub summary: String,
    pub diff: String,
    /// Whether the target gave an error in place of an answer.
    pub failed: bool,
}

impl<'a> Checker<'a> {
    pub fn new(oracle: &'a Oracle, mapping: &'a Mapping, case: &'a Case) -> Self {
        let expectations = Expectations::new(oracle, mapping);
        Self { case, mapping, expectations }
    }

    /// Fails only if the target cannot be reached.
    pub fn check(
        &mut self,
        searcher: &dyn Searcher,
        info: &TargetInfo,
    ) -> Result<Check, SetupError> {
        let mut attempt = Attempt { checker: self, searcher, info, rewrite: None, work: None };
        let status = attempt.run()?;
        let Attempt { rewrite, work, .. } = attempt;
        Ok(Check { status, rewrite, work })
    }

    /// Whether the case's own search is valid and selects no document.
    pub fn matches_nothing(&self) -> bool {
        self.expectations.first_match_count() == Some(0)
    }
}

/// One target's way through a case.
struct Attempt<'a, 'b> {
    checker: &'a mut Checker<'b>,
    searcher: &'a dyn Searcher,
    info: &'a TargetInfo,
    rewrite: Option<String>,
    work: Option<Work>,
}

/// What came of one request.
enum Reply {
    /// Right, with the page after it.
    Right(Box<Page>, Option<Box<Search>>),
    Other(Status),
}

impl Attempt<'_, '_> {
    fn run(&mut self) -> Result<Status, SetupError> {
        let case = self.checker.case;
        let mut variants = Vec::new();
        let mut untimed = None;
        for first_page in case.searches() {
            let mut search = first_page.clone();
            let mut pages = Vec::new();
            while pages.len() < case.pages as usize {
                match self.ask(&search)? {
                    Reply::Right(page, next) => {
                        pages.push(*page);
                        let Some(next) = next else { break };
                        search = *next;
                    }
                    Reply::Other(wrong @ Status::Wrong(_)) => return Ok(wrong),
                    // The other variants may still hold a wrong answer.
                    Reply::Other(status) => {
                        if !matches!(untimed, Some(Status::Unsupported(_))) {
                            untimed = Some(status);
                        }
                        break;
                    }
                }
            }
            variants.push(pages);
        }
        Ok(untimed.unwrap_or_else(|| Status::Right(Task::new(variants))))
    }

    fn ask(&mut self, asked: &Search) -> Result<Reply, SetupError> {
        let search = match self.searcher.rewrite(asked) {
            Some(rewrite) => {
                self.rewrite.get_or_insert(rewrite.label);
                rewrite.search
            }
            None => asked.clone(),
        };
        let answer = self.searcher.search(&search);
        if let Ok(Some(work)) = answer.as_ref().map(|answer| answer.work) {
            *self.work.get_or_insert_default() += work;
        }
        let response = answer.as_ref().map(|answer| &answer.response);
        let (paged, mapping) = (self.checker.case.pages > 1, self.checker.mapping);
        let expectation = self.checker.expectations.get(&search, self.info.rules);
        let request = expectation.request();
        let status = match (expectation.judge(self.info.promises, response), response) {
            (Verdict::Pass | Verdict::Approximate { .. }, Ok(response)) => {
                let next = (request.filter(|_| paged))
                    .and_then(|request| next_page(asked, response, request, mapping));
                let page = Page::new(search, response, self.info.promises);
                return Ok(Reply::Right(Box::new(page), next.map(Box::new)));
            }
            (Verdict::Partial { .. }, Ok(response)) => partial(search, request, response),
            (Verdict::Wrong(mismatch), _) => {
                let failed = matches!(response, Err(SearchError::Failed(_)));
                Status::Wrong(Fault::new(search, &mismatch, failed))
            }
            (Verdict::Unsupported(reason), _) => Status::Unsupported(reason),
            (Verdict::Unreachable(cause), _) => return Err(SetupError(cause)),
            (_, response) => {
                let refusal = response.err().map(ToString::to_string).unwrap_or_default();
                Status::Untimed(format!("rightly refused: {refusal}"))
            }
        };
        Ok(Reply::Other(status))
    }
}

impl Fault {
    fn new(search: Search, mismatch: &Mismatch, failed: bool) -> Box<Self> {
        Box::new(Self {
            search,
            summary: mismatch.cause().to_string(),
            diff: mismatch.to_string(),
            failed,
        })
    }
}

/// A partial answer is fair only when the request's own deadline cut it short.
fn partial(search: Search, request: Option<&Request>, response: &Response) -> Status {
    let has_deadline = request.is_some_and(|request| request.timeout.is_some());
    let mut failures = response.failed_shards.iter();
    match failures.find(|failure| !(failure.timed_out && has_deadline)) {
        None => Status::Untimed("partial: right for the shards that met the deadline".into()),
        Some(failure) => Status::Wrong(Box::new(Fault {
            search,
            summary: format!("shard {} gave no answer", failure.shard),
            diff: failure.reason.clone(),
            failed: true,
        })),
    }
}

/// The page that follows `response`, if that has a hit.
fn next_page(
    search: &Search,
    response: &Response,
    request: &Request,
    mapping: &Mapping,
) -> Option<Search> {
    let mut last = response.hits.last()?.clone();
    // Where sort values will do, every target gets the same cursor, and so the same work.
    last.address.take_if(|_| request.explicit_sort);
    Some(search.next_page(&last, request, mapping))
}
