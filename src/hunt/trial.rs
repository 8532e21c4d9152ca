//! One search on one index, held against the oracle.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Once};

use serde_json::{Value, json};
use tiebreak_model::*;
use tiebreak_oracle::{Mismatch, MismatchKind, Oracle, Verdict};

use super::cause::generalize;
use crate::exit::SetupError;
use crate::targets::NO_ANSWER;

/// A search that a target gets wrong on a dataset.
#[derive(Clone)]
pub struct Specimen {
    pub dataset: Dataset,
    pub search: Search,
    pub failure: Failure,
}

impl Specimen {
    /// Writes, then the length of the request: the smaller the better.
    pub fn size(&self) -> (u64, usize) {
        (self.dataset.write_count(), self.search.body.to_string().len())
    }
}

#[derive(Clone, Debug)]
pub struct Failure {
    /// What failures of one cause have in common. Shrinking keeps it.
    pub symptom: String,
    /// Whether the target gave an error in place of an answer.
    pub is_error: bool,
    /// Expected against actual.
    pub diff: String,
}

impl Failure {
    /// A hang is not shrunk. Each repeat can tie up one of a server's few threads for good, until
    /// every request hangs and the smallest is blamed.
    pub(super) fn is_hang(&self) -> bool {
        self.symptom.contains(NO_ANSWER)
    }

    pub(super) fn of_load(error: &LoadError) -> Self {
        let diff = format!("the load failed\n- expected: an index\n+ actual:   {error}");
        Self::of_error("load error", &error.to_string(), diff)
    }

    fn of_error(label: &str, message: &str, diff: String) -> Self {
        let symptom = format!("{label} \"{}\"", generalize(message));
        Self { symptom, is_error: true, diff }
    }

    /// Which check trips first depends on the data, so related ones share a symptom.
    fn of_mismatch(mismatch: &Mismatch) -> Self {
        use MismatchKind::*;
        let diff = mismatch.to_string();
        let symptom = match mismatch.kind {
            Failed | Refused => return Self::of_error("error", &mismatch.actual, diff),
            StrayHit | RepeatedHit | HitBeforeCursor | HitOrder | HitCount | WrongHits => {
                "wrong hits".into()
            }
            MissingBucket | StrayBucket | BucketCount | BucketOrder | OtherCount | Interval
            | Metric | Significance => "wrong aggregation".into(),
            other => other.to_string(),
        };
        Self { symptom, is_error: false, diff }
    }
}

pub(super) enum Outcome<'a> {
    /// With a way to print the response, unless both sides refused the request.
    Right(Option<Box<dyn FnOnce() -> Value + 'a>>),
    Unsupported(String),
    Wrong(Failure),
}

/// A dataset in the target and in the oracle.
pub(super) struct Loaded {
    pub dataset: Dataset,
    info: TargetInfo,
    oracle: Oracle,
    searcher: Box<dyn Searcher>,
}

impl Loaded {
    pub fn new(
        target: &dyn Target,
        info: &TargetInfo,
        dataset: &Dataset,
    ) -> Result<Self, LoadError> {
        let oracle = Oracle::load(dataset, &|_| {})?;
        let searcher = catching(|| target.load(dataset, &|_| {}), LoadError::Failed)?;
        Ok(Self { dataset: dataset.clone(), info: info.clone(), oracle, searcher })
    }

    pub fn check(&self, search: &Search) -> Result<Outcome<'_>, SetupError> {
        let rewrite = match catching(|| Ok(self.searcher.rewrite(search)), String::from) {
            Ok(rewrite) => rewrite,
            Err(panic) => {
                return Ok(Outcome::Wrong(Failure::of_error("error", &panic, panic.clone())));
            }
        };
        let search = rewrite.as_ref().map_or(search, |rewrite| &rewrite.search);
        let expectation = self.oracle.expect(search, self.info.rules);
        // Such a target may answer what the oracle refuses, and millions of buckets could kill it.
        if let (Err(why), false) = (expectation.response(), self.info.promises.exact) {
            return Ok(Outcome::Unsupported(match why {
                SearchError::Unsupported(what) => what.clone(),
                _ => format!("the oracle refuses it: {why}"),
            }));
        }
        let answer = catching(|| self.searcher.search(search), SearchError::Failed);
        let verdict =
            expectation.judge(self.info.promises, answer.as_ref().map(|answer| &answer.response));
        Ok(match (verdict, answer) {
            (Verdict::Unreachable(cause), _) => {
                return Err(SetupError(format!("cannot reach the target: {cause}")));
            }
            (Verdict::Unsupported(what), _) => Outcome::Unsupported(what),
            (_, Ok(answer)) if !answer.response.failed_shards.is_empty() => {
                let ShardFailure { shard, reason, .. } = &answer.response.failed_shards[0];
                let diff =
                    format!("shard {shard} failed\n- expected: an answer\n+ actual:   {reason}");
                Outcome::Wrong(Failure::of_error("error", reason, diff))
            }
            (Verdict::Wrong(mismatch), _) => Outcome::Wrong(Failure::of_mismatch(&mismatch)),
            (_, Err(_)) => Outcome::Right(None),
            (_, Ok(answer)) => Outcome::Right(Some(Box::new(move || {
                let print = |request| answer.response.to_json(request, &self.dataset.mapping);
                expectation.request().map(print).unwrap_or_default()
            }))),
        })
    }

    /// Fails if a hang has left the target unable to answer anything.
    pub fn check_responsive(&self) -> Result<(), SetupError> {
        match self.check(&Search::new(json!({"size": 0})))? {
            Outcome::Wrong(failure) if failure.is_hang() => {
                Err(SetupError("after a hang it no longer answers even a count: restart it".into()))
            }
            _ => Ok(()),
        }
    }

    /// The failure of a search, if it has this symptom.
    pub fn failure(&self, search: &Search, symptom: &str) -> Option<Failure> {
        match self.check(search) {
            Ok(Outcome::Wrong(failure)) if failure.symptom == symptom => Some(failure),
            _ => None,
        }
    }
}

/// A panic of a target in this process is its failure, as a crash is of any other.
fn catching<T, E>(work: impl FnOnce() -> Result<T, E>, failed: fn(String) -> E) -> Result<T, E> {
    thread_local!(static IS_CATCHING: Cell<bool> = const { Cell::new(false) });
    static QUIETEN: Once = Once::new();
    // Shrinking repeats a panic hundreds of times, and the finding has its message.
    QUIETEN.call_once(|| {
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !IS_CATCHING.get() {
                print(panic);
            }
        }));
    });
    IS_CATCHING.set(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(false);
    outcome.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        Err(failed(format!("panic: {}", text.unwrap_or("no message"))))
    })
}

/// Tells a target that is down from one that fails on a particular index.
pub(super) fn check_health(target: &dyn Target) -> Result<(), SetupError> {
    let body = json!({"mappings": {"properties": {"n": {"type": "long"}}}});
    let docs = Arc::new(vec![r#"{"n":1}"#.to_owned()]);
    let dataset = Dataset::new(body, Layout::default(), docs).expect("the dataset is valid");
    let loaded = catching(|| target.load(&dataset, &|_| {}), LoadError::Failed);
    loaded.map(drop).map_err(|error| SetupError(format!("cannot load one document: {error}")))
}
