//! The HTTP target, against a real node:
//! `TIEBREAK_TEST_OPENSEARCH=http://127.0.0.1:9200 cargo test --test commands opensearch:: -- --ignored`

use serde_json::{Value, json};
use tiebreak::targets::{DEFAULT_TIMEOUT, Http};
use tiebreak_model::*;
use tiebreak_oracle::{Oracle, Verdict};

use crate::sandbox::{Sandbox, assert_has, finish};

fn url() -> String {
    std::env::var("TIEBREAK_TEST_OPENSEARCH").expect("TIEBREAK_TEST_OPENSEARCH holds a node's URL")
}

fn load(shards: u32, layout: Value) -> (Dataset, Box<dyn Searcher>) {
    let docs = (0..60).map(|n| {
        json!({"n": n, "t": n * 86_400, "m": format!("a {}", "b ".repeat(n % 7))}).to_string()
    });
    let body =
        json!({"mappings": {"properties": {"t": {"type": "date", "format": "epoch_second"}}}});
    let corpus = std::sync::Arc::new(Vec::from_iter(docs));
    let dataset = Dataset::new(body, serde_json::from_value(layout).unwrap(), corpus).unwrap();
    let dataset = dataset.with_shards(shards).unwrap();
    let searcher = Http::new(&url(), DEFAULT_TIMEOUT).unwrap().load(&dataset, &|_| {}).unwrap();
    (dataset, searcher)
}

#[track_caller]
fn assert_right((dataset, searcher): &(Dataset, Box<dyn Searcher>), search: &Search) {
    let answer = searcher.search(search);
    let response = answer.as_ref().map(|answer| &answer.response);
    let oracle = Oracle::load(dataset, &|_| {}).unwrap();
    assert_eq!(oracle.judge(search, Rules::OpenSearch, Promises::TOTALS, response), Verdict::Pass);
}

#[test]
#[ignore = "needs OpenSearch"]
fn the_layout_is_reproduced() {
    let cuts = json!({"flush_every": 4, "split_after": [6]});
    assert_eq!(load(1, cuts).1.stats().segments, 16);
    let changes = json!({
        "flush_after": [10], "delete": ["3", "4"], "merge": {"policy": "force"},
        "update": [{"id": "5", "source": {"n": 99}}],
    });
    let loaded = load(1, changes);
    assert_eq!(loaded.1.stats().segments, 1);
    assert_right(&loaded, &Search::new(json!({"size": 100, "sort": "n"})));
}

/// Each shard scores by its own statistics, so the scores are right only if the routing is.
#[test]
#[ignore = "needs OpenSearch"]
fn documents_lie_in_the_shards_that_the_model_computes() {
    for (shards, layout) in [(3, json!({})), (5, json!({})), (4, json!({"route_by": "n"}))] {
        assert_right(
            &load(shards, layout),
            &Search::new(json!({"size": 100, "query": {"match": {"m": "b"}}})),
        );
    }
}

#[test]
#[ignore = "needs OpenSearch"]
fn now_is_the_instant_of_the_run() {
    let body = json!({
        "size": 100, "query": {"range": {"t": {"gte": "now-7d/d", "lt": "now"}}},
        "aggs": {"a": {"date_range": {"field": "t", "ranges": [{"from": "now-2d"}]}}},
    });
    assert_right(
        &load(1, json!({})),
        &Search { now_millis: 30 * 86_400_000 + 1, ..Search::new(body) },
    );
}

/// Both 2.19.1 and 3.5.0 cut the bound to an integer.
#[test]
#[ignore = "needs OpenSearch and curl"]
fn a_real_fault_is_saved_with_a_script_that_shows_it() {
    let aggs = json!({"a": {"range": {"field": "v", "ranges": [{"to": 1.5}]}}});
    let case = json!({"name": "fraction", "request": {"size": 0, "aggs": aggs}});
    let sandbox = Sandbox::with_cases(&[&case.to_string()]);
    sandbox.expect(1, &format!("verify tiny --out out --target {}", url()));
    let replay = sandbox.run_file("out/run.json").findings[0].replay.clone().unwrap();
    let script = format!("{}/replay.sh", replay.split(' ').nth(2).unwrap());
    assert_has(&finish(0, &mut sandbox.command("sh", &script)).stdout, "\"doc_count\" : 0");
}

#[test]
#[ignore = "needs OpenSearch"]
fn the_built_in_workloads_get_right_answers() {
    for workload in ["http_logs", "big5"] {
        Sandbox::new().expect(0, &format!("verify {workload} --docs 3000 --target {}", url()));
    }
}
