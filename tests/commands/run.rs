//! `run`, `bench`, `generate`, `verify WORKLOAD` and `report`.

use serde_json::Value;
use tiebreak_reports::Outcome;

use crate::sandbox::{Sandbox, assert_has};

pub const SORTED: &str = r#"{"name": "sorted", "request": {"sort": ["v"]}}"#;

#[test]
fn run_times_every_operation_of_the_engine_and_writes_both_files() {
    let sandbox = Sandbox::new();
    let finished = sandbox.expect(0, "run --docs 3k --only hourly --time 1ms --out out");
    assert_has(&finished.stdout, "geometric mean");
    assert_has(&sandbox.read("out/report.html"), "hourly_agg_with_filter");

    let file: Value = serde_json::from_str(&sandbox.read("out/run.json")).unwrap();
    assert_eq!(file["format"], 1);
    let results = file["results"].as_array().unwrap();
    let headline = results.iter().filter(|result| result["operation"] == "hourly_agg_with_filter");
    let timed =
        headline.filter(|result| result["outcome"] == "timed" && result["median_nanos"].is_u64());
    let targets: Vec<_> = timed.map(|result| &result["target"]).collect();
    assert_eq!(targets, ["engine", "engine:off=all", "engine:off=skip_index", "tantivy"]);
}

#[test]
fn a_generated_folder_verifies() {
    let sandbox = Sandbox::new();
    sandbox.expect(0, "generate big5 --docs 500 --seed 3 --out big5-folder");
    assert_eq!(sandbox.read("big5-folder/docs.ndjson").lines().count(), 500);
    let finished = sandbox.expect(0, "verify big5-folder --shards 3");
    assert_has(&finished.stdout, "right, 0 wrong, 0 unsupported");
}

#[test]
fn a_file_of_the_users_is_never_overwritten() {
    let sandbox = Sandbox::with_cases(&[SORTED]);
    sandbox.expect(0, "bench tiny --time 1ms --out ours.json");
    sandbox.expect(0, "bench tiny --time 1ms --out ours.json");
    for (file, arguments) in [
        ("a/report.html", "run tiny --out a"),
        ("b/run.json", "verify tiny --out b"),
        ("c.json", "bench tiny --out c.json"),
        ("d.csv", "report ours.json --out d.csv"),
        ("e/docs.ndjson", "generate http_logs --docs 10 --out e"),
        ("f/summary.md", "gate tiny --baseline engine --candidate oracle --out f"),
    ] {
        sandbox.write(file, "mine");
        let finished = sandbox.expect(2, arguments);
        assert!(!finished.stderr.contains("Loading"), "it stops before the work");
        assert_eq!(sandbox.read(file), "mine");
    }
    sandbox.expect(2, "report ours.json --out ours.json");
}

#[test]
fn a_recorded_answer_that_the_oracle_contradicts_is_wrong() {
    let recorded = |total: u32| {
        let hits = format!(r#"{{"total": {{"value": {total}, "relation": "eq"}}, "hits": []}}"#);
        format!(r#"{{"name": "count", "request": {{"size": 0}}, "response": {{"hits": {hits}}}}}"#)
    };
    Sandbox::with_cases(&[&recorded(3)]).expect(0, "verify tiny");
    let finished = Sandbox::with_cases(&[&recorded(2)]).expect(1, "verify tiny");
    assert_has(&finished.stdout, "WRONG count on the recording");
    let refusal = r#"{"name": "count", "request": {"size": 0}, "error": {"status": 400}}"#;
    Sandbox::with_cases(&[refusal]).expect(1, "verify tiny");
}

#[test]
fn a_refusal_by_both_passes_untimed_and_an_empty_match_is_warned_of() {
    let sandbox = Sandbox::with_cases(&[
        r#"{"name": "invalid", "request": {"sort": ["unmapped"]}}"#,
        r#"{"name": "empty", "request": {"query": {"term": {"v": 9}}}}"#,
    ]);
    let finished = sandbox.expect(0, "bench tiny --time 1ms --out run.json");
    assert_has(&finished.stderr, "warning: no document matches empty\n");
    let results = sandbox.run_file("run.json").results;
    assert_eq!((results[0].outcome, results[0].median_nanos), (Outcome::Checked, None));
    assert_eq!(results[1].outcome, Outcome::Timed);
}

#[test]
fn checking_nothing_is_not_a_pass() {
    let script = r#"{"name": "script", "request": {"query": {"script": {"script": "true"}}}}"#;
    let finished = Sandbox::with_cases(&[script]).expect(4, "verify tiny");
    assert_has(&finished.stdout, "0 right, 0 wrong, 1 unsupported");
}

#[test]
fn bad_input_exits_with_2_and_names_its_cause() {
    let sandbox = Sandbox::with_cases(&[SORTED]);
    sandbox.write("bad.ndjson", "{\"v\": 1}\n{\"v\": \n");
    sandbox.write("cut.json", r#"{"generator":"tiebreak","format":1,"resu"#);
    for (arguments, cause) in [
        ("run bad.ndjson", "bad.ndjson:2"),
        ("run nowhere", "nowhere"),
        ("verify tiny --target engine:off=speed", "speed"),
        ("verify tiny --only nothing", "--only"),
        ("verify tiny --docs 5", "--docs"),
        ("bench tiny --target oracle --target oracle", "twice"),
        ("report cut.json --out report.html", "cut short"),
    ] {
        assert_has(&sandbox.expect(2, arguments).stderr, cause);
    }
}

#[test]
fn load_is_applied_to_checked_operations() {
    let sandbox = Sandbox::with_cases(&[SORTED]);
    sandbox.expect(0, "bench tiny --time 50ms --rate 200 --clients 2 --out run.json");
    assert_eq!(sandbox.run_file("run.json").loads[0].arrivals, 10);
}

#[test]
fn several_runs_make_a_trend_and_a_csv() {
    let sandbox = Sandbox::with_cases(&[SORTED]);
    sandbox.expect(0, "bench tiny --time 1ms --out one.json");
    sandbox.expect(0, "bench tiny --time 1ms --out two.json");
    sandbox.expect(0, "report one.json two.json --out trend.html");
    assert_has(&sandbox.read("trend.html"), "Last against first");
    sandbox.expect(0, "report one.json two.json --out all.csv");
    assert_eq!(sandbox.read("all.csv").lines().count(), 3);
}

#[test]
fn a_closed_standard_error_stops_nothing() {
    let sandbox = Sandbox::with_cases(&[r#"{"name": "all", "request": {}}"#]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = sandbox.command(crate::sandbox::TIEBREAK, "verify tiny");
    crate::sandbox::finish(0, command.stderr(writer));
}
