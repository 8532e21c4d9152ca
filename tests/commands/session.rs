//! What the harness makes of a target that misbehaves.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tiebreak::exit::Exit;
use tiebreak::session::{Entrant, Session};
use tiebreak_model::*;
use tiebreak_oracle::OracleTarget;
use tiebreak_reports::{Outcome, Run};
use tiebreak_workloads::{Case, Workload};

type Spoil = fn(&Search, &mut Response) -> Result<(), SearchError>;

/// The oracle, or one of its searchers, with its answers tampered with.
struct Spoilt<T>(T, Spoil);

impl Target for Spoilt<OracleTarget> {
    fn info(&self) -> TargetInfo {
        self.0.info()
    }

    fn load(&self, dataset: &Dataset, progress: &Progress) -> Result<Box<dyn Searcher>, LoadError> {
        Ok(Box::new(Spoilt(self.0.load(dataset, progress)?, self.1)))
    }
}

impl Searcher for Spoilt<Box<dyn Searcher>> {
    fn search(&self, search: &Search) -> Result<Answer, SearchError> {
        let mut answer = self.0.search(search)?;
        self.1(search, &mut answer.response)?;
        Ok(answer)
    }
}

/// Benches three pages of two hits, ascending and as a variant descending.
fn bench(spoil: Spoil) -> anyhow::Result<Run> {
    let index = json!({"mappings": {"properties": {"v": {"type": "long"}}}});
    let docs: Vec<_> = (0..10).map(|v| json!({ "v": v }).to_string()).collect();
    let dataset = Dataset::new(index, Layout::default(), Arc::new(docs))?;
    let body = |order| json!({"size": 2, "sort": [{"v": order}]});
    let case = Case {
        pages: 3,
        variants: vec![Search::new(body("desc"))],
        ..Case::new("pages", body("asc"))
    };
    let workload = Workload::new("ten", dataset, vec![case]);
    let target = Spoilt(OracleTarget { rules: Rules::Reference }, spoil);
    let entrants = [Entrant::new("spoilt", Box::new(target))];
    let mut session = Session::verify(Run::default(), &workload, &entrants)?;
    session.time(Duration::from_millis(1))?;
    Ok(session.finish())
}

#[track_caller]
fn assert_untimed(run: &Run, outcome: Outcome) {
    let result = &run.results[0];
    assert_eq!((result.outcome, result.median_nanos), (outcome, None));
    assert!(result.samples_nanos.is_empty());
    assert_eq!(Exit::of_results(&run.results) as i32, 1);
}

#[test]
fn a_right_answer_is_timed() {
    let run = bench(|_, _| Ok(())).unwrap();
    assert_eq!(run.results[0].outcome, Outcome::Timed);
    assert_eq!(Exit::of_results(&run.results), Exit::Success);
}

#[test]
fn a_wrong_answer_on_the_last_page_of_a_variant_is_not_timed() {
    let run = bench(|search, response| {
        if search.body["search_after"] == json!([6]) {
            response.hits.reverse();
        }
        Ok(())
    });
    let run = run.unwrap();
    assert_untimed(&run, Outcome::Wrong);
    assert_eq!(run.findings[0].request["search_after"], json!([6]));
}

#[test]
fn a_crash_is_a_wrong_answer() {
    let run = bench(|_, _| Err(SearchError::Failed("HTTP 500".into())));
    assert_untimed(&run.unwrap(), Outcome::Failed);
}

#[test]
fn a_partial_answer_is_never_timed() {
    let run = bench(|_, response| {
        let failure = ShardFailure { shard: 0, timed_out: false, reason: "lost".into() };
        *response = Response {
            total: Some(Total::Exact(0)),
            failed_shards: vec![failure],
            ..Response::default()
        };
        Ok(())
    });
    assert_untimed(&run.unwrap(), Outcome::Failed);
}

#[test]
fn an_unreachable_target_ends_the_run_with_4() {
    let error = bench(|_, _| Err(SearchError::Unreachable("refused".into()))).unwrap_err();
    assert_eq!(Exit::of_error(&error) as i32, 4);
}
