//! `gate` and `budgets`. No test here depends on how long anything takes.

use tiebreak_reports::GateVerdict;

use crate::run::SORTED;
use crate::sandbox::{Sandbox, TIEBREAK, assert_has, finish};

#[test]
fn a_gate_of_equals_passes_and_writes_its_four_files() {
    let sandbox = Sandbox::with_cases(&[SORTED]);
    sandbox.expect(
        0,
        "gate tiny --baseline engine --candidate engine --margin 9000% --time 0s --out out",
    );
    let run = sandbox.run_file("out/run.json");
    let gate = run.gate.unwrap();
    assert!(gate.restarted);
    assert_ne!(gate.verdicts[0].verdict, GateVerdict::Slower);
    assert!(run.results.iter().all(|result| result.samples_nanos.len() >= gate.rule.batch));
    assert_has(&sandbox.read("out/junit.xml"), r#"failures="0""#);
    assert_has(&sandbox.read("out/summary.md"), "## Gate passed");
    assert_has(&sandbox.read("out/report.html"), "engine (candidate) against engine (baseline)");
}

#[test]
fn the_counters_alone_catch_each_lost_optimisation() {
    let sandbox = Sandbox::new();
    for switch in ["early_termination", "split_pruning", "skip_index", "filter_rewrite"] {
        let sides = format!("--baseline engine --candidate engine:off={switch}");
        let workload =
            "http_logs --docs 60k --docs-per-hour 6k --index-sort desc --only 'sort|hourly'";
        let finished = sandbox.expect(3, &format!("gate {workload} {sides} --no-timing"));
        assert_has(&finished.stdout, "Gate failed");
    }
}

#[cfg(unix)]
#[test]
fn against_builds_both_trees_and_leaves_the_repository_alone() {
    let sandbox = Sandbox::new();
    let git = |arguments| {
        let mut command = sandbox.command("git", arguments);
        finish(
            0,
            command
                .env("GIT_CONFIG_GLOBAL", "/dev/null")
                .env_remove("GIT_DIR")
                .env_remove("GIT_INDEX_FILE"),
        )
        .stdout
    };
    let engine = |target| format!("exec '{TIEBREAK}' worker --target {target}");
    sandbox.write("source.sh", &engine("engine"));
    sandbox.write(".gitignore", "/cache\n/built.sh\n");
    git("init --quiet");
    git("add .");
    git("-c user.name=test -c user.email=test@example.invalid commit --quiet -m first");
    let gate = |reference, build| {
        let workload = "http_logs --docs 20k --only hourly_agg$";
        format!(
            "gate {workload} --against {reference} --build '{build}' --exec 'sh built.sh' --no-timing"
        )
    };
    sandbox.expect(0, &gate("HEAD", "cp source.sh built.sh"));
    sandbox.write("source.sh", &engine("engine:off=all"));
    sandbox.expect(3, &gate("HEAD", "cp source.sh built.sh"));
    assert_has(&sandbox.expect(4, &gate("HEAD", "false")).stderr, "the build of HEAD failed");
    assert_has(&sandbox.expect(2, &gate("nowhere", "true")).stderr, "nowhere names no commit");
    assert_eq!(git("status --short"), " M source.sh\n");
}

#[test]
fn budgets_hold_after_an_update_and_break_without_an_optimisation() {
    let sandbox = Sandbox::new();
    let suites =
        r#"{"generator": "tiebreak budgets", "suites": [{"workload": "http_logs", "docs": 5000}]}"#;
    sandbox.write("ci/budgets.json", suites);
    assert_has(&sandbox.expect(3, "budgets").stdout, "has no budget");
    sandbox.expect(0, "budgets --update");
    sandbox.expect(0, "budgets");
    assert_has(&sandbox.expect(3, "budgets --target engine:off=all").stdout, "documents visited");
}
