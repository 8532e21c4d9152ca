//! The hunt, against the oracle with faults planted in it.

use std::time::Duration;

use tiebreak::hunt::{Hunt, Options};
use tiebreak_model::*;
use tiebreak_oracle::OracleTarget;

use crate::sandbox::{Sandbox, assert_has};

/// Panics on any `histogram`, and counts one document too many in an index with deletes.
struct Faulty<T>(T, bool);

impl Target for Faulty<OracleTarget> {
    fn info(&self) -> TargetInfo {
        self.0.info()
    }

    fn load(&self, dataset: &Dataset, progress: &Progress) -> Result<Box<dyn Searcher>, LoadError> {
        Ok(Box::new(Faulty(self.0.load(dataset, progress)?, !dataset.layout.delete.is_empty())))
    }
}

impl Searcher for Faulty<Box<dyn Searcher>> {
    fn search(&self, search: &Search) -> Result<Answer, SearchError> {
        let mut answer = self.0.search(search)?;
        if search.body.to_string().contains("\"histogram\"") {
            std::panic::resume_unwind(Box::new("no histograms"));
        }
        if let (true, Some(Total::Exact(total))) = (self.1, &mut answer.response.total) {
            *total += 1;
        }
        Ok(answer)
    }
}

#[test]
fn each_planted_fault_is_found_once_and_shrunk() {
    let target = Faulty(OracleTarget { rules: Rules::Reference }, false);
    let options = Options { time: Duration::from_millis(300), max_docs: 40, ..Options::default() };
    let mut names = std::collections::BTreeSet::new();
    // How far one hunt gets depends on the machine.
    for seed in 1..100 {
        let mut hunt = Hunt::new(&target, Options { seed, ..options }).unwrap();
        hunt.run(None, &mut |_| Ok(())).unwrap();
        let small =
            hunt.findings.iter().map(|found| found.finding()).filter(|finding| finding.docs <= 1);
        names.extend(small.map(|finding| finding.name));
        assert!(hunt.unconfirmed.is_empty());
        assert!(
            hunt.findings.iter().filter(|found| found.cause.symptom.contains("panic")).count() <= 1
        );
        if names.contains("wrong total: deletes")
            && names.contains("error \"panic: no histograms\"")
        {
            return;
        }
    }
    panic!("only found {names:?}");
}

#[test]
fn a_hunt_on_the_engine_finds_nothing_and_says_what_it_covered() {
    let sandbox = Sandbox::with_cases(&[]);
    for workload in ["--docs 100", "tiny"] {
        let finished = sandbox.expect(0, &format!("verify {workload} --time 300ms"));
        assert_has(&finished.stdout, "0 findings");
        assert_has(&finished.stdout, "exercised: ");
        assert!(sandbox.run_file("tiebreak-findings/run.json").hunt.unwrap().checked > 0);
    }
    sandbox.expect(2, "verify --only x");
}

#[test]
fn a_finding_is_a_folder_that_replays_and_can_be_accepted() {
    let mock = crate::mock::Mock::start(|_, _| None);
    let sandbox = Sandbox::with_cases(&[r#"{"name": "../$(a) b", "request": {"sort": "v"}}"#]);
    let verify = format!("verify tiny --target {}", mock.url());
    sandbox.expect(1, &format!("{verify} --out out"));
    let replay = sandbox.run_file("out/run.json").findings[0].replay.clone().unwrap();
    assert!(replay.starts_with("tiebreak verify out/a-b-"), "{replay}");
    sandbox.expect(1, &replay["tiebreak ".len()..]);
    sandbox.expect(0, &replay["tiebreak ".len()..].replace(&mock.url(), "engine"));
    assert_has(
        &sandbox.expect(0, &format!("{verify} --accepted out/findings.txt")).stdout,
        "accepted ../",
    );
}

#[test]
fn a_hunt_stops_when_a_hang_leaves_the_target_silent() {
    let mock = crate::mock::Mock::start(|request, _| {
        if request.line.contains("_search") {
            loop {
                std::thread::park();
            }
        }
        None
    });
    let finished =
        Sandbox::new().expect(4, &format!("verify --timeout 1s --target {}", mock.url()));
    assert_has(&finished.stderr, "no longer answers even a count");
    assert_has(&finished.stderr, "unconfirmed error");
    assert_eq!(mock.received("_search").len(), 2);
}
