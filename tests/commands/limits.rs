//! Input past each stated limit is refused, within 1 GB of memory.

#![cfg(target_os = "linux")]

use serde_json::{Value, json};
use tiebreak_model::limits::*;
use tiebreak_workloads::MAX_LINE_BYTES;

use crate::sandbox::{Finished, Sandbox, TIEBREAK, assert_has, finish};

fn mapping(properties: Value) -> Value {
    json!({"mappings": {"properties": properties}})
}

/// Runs one case over `docs`, with the address space capped.
fn search(code: i32, target: &str, index: &Value, docs: &str, request: &str) -> Finished {
    let sandbox = Sandbox::new();
    sandbox.write("w/index.json", &index.to_string());
    sandbox.write("w/docs.ndjson", docs);
    sandbox.write("w/cases.ndjson", &format!(r#"{{"name": "case", "request": {request}}}"#));
    let mut command = sandbox.command("sh", r#"-c 'ulimit -v 1048576 && exec "$@"' sh"#);
    // Each thread reserves a stack, and the cap is not about the number of cores.
    finish(
        code,
        command.env("RAYON_NUM_THREADS", "2").args([TIEBREAK, "search", "w", "--target", target]),
    )
}

fn nested(depth: usize, innermost: Value, wrap: impl Fn(Value) -> Value) -> Value {
    (0..depth).fold(innermost, |inner, _| wrap(inner))
}

#[test]
fn a_request_past_a_limit_is_refused() {
    let index =
        mapping(json!({"n": {"type": "long"}, "t": {"type": "date"}, "k": {"type": "keyword"}}));
    let docs =
        String::from_iter((0..2000_i64).map(|at| {
            format!("{}\n", json!({"n": at << 40, "t": at * 1_000_000_000, "k": at % 500}))
        }));
    let query = |query| json!({"query": query});
    let aggregate = |aggregation| json!({"aggs": {"a": aggregation}});
    let term = json!({"term": {"k": "1"}});
    let by_hours = json!({"a": {"date_histogram": {"field": "t", "fixed_interval": "9h"}}});
    let many_metrics = serde_json::Map::from_iter(
        (0..=MAX_PARTS).map(|at| (format!("m{at}"), json!({"max": {"field": "n"}}))),
    );
    let requests = [
        (
            MAX_BUCKETS,
            aggregate(json!({"date_histogram": {"field": "t", "fixed_interval": "1ms"}})),
        ),
        (MAX_BUCKETS, aggregate(json!({"histogram": {"field": "n", "interval": 1e-300}}))),
        (MAX_BUCKETS, aggregate(json!({"terms": {"field": "k", "size": 500}, "aggs": by_hours}))),
        (MAX_RESULT_WINDOW, json!({"from": MAX_RESULT_WINDOW, "size": 1})),
        (
            MAX_DEPTH,
            query(nested(MAX_DEPTH + 1, term.clone(), |inner| json!({"bool": {"must": inner}}))),
        ),
        (MAX_DEPTH, query(json!(format!("{}k:1{}", "(".repeat(10_000), ")".repeat(10_000))))),
        (
            MAX_DEPTH,
            nested(MAX_DEPTH + 1, json!({}), |mut inner| {
                inner["filter"] = term.clone();
                aggregate(inner)
            }),
        ),
        (MAX_CLAUSES, query(json!({"bool": {"should": vec![&term; MAX_CLAUSES + 1]}}))),
        (MAX_TERMS, query(json!({"terms": {"n": Vec::from_iter(0..=MAX_TERMS)}}))),
        (MAX_QUERY_STRING_CHARS, query(json!("k".repeat(MAX_QUERY_STRING_CHARS + 1)))),
        (MAX_PATTERN_CHARS, query(json!({"wildcard": {"k": "*a".repeat(MAX_PATTERN_CHARS)}}))),
        (
            MAX_PATTERN_CHARS,
            query(
                json!({"range": {"t": {"gte": format!("now{}", "+1d".repeat(MAX_PATTERN_CHARS))}}}),
            ),
        ),
        (MAX_PARTS, json!({"sort": vec!["n"; MAX_PARTS + 1]})),
        (MAX_PARTS, json!({"aggs": many_metrics})),
    ];
    for (limit, request) in requests {
        // Only the bucket limit is found while evaluating.
        for target in &["oracle", "engine"][..if limit == MAX_BUCKETS { 2 } else { 1 }] {
            let output = search(0, target, &index, &docs, &request.to_string()).stdout;
            let line: Value = serde_json::from_str(&output).unwrap();
            assert_has(&line["error"].to_string().replace(',', ""), &limit.to_string());
        }
    }
}

#[test]
fn a_mapping_or_a_document_past_a_limit_is_refused() {
    let wide = serde_json::Map::from_iter((0..=MAX_FIELDS).map(|at| (format!("f{at}"), json!(1))));
    let vector =
        json!({"type": "knn_vector", "dimension": MAX_DIMENSION + 1, "space_type": "cosinesimil"});
    let inputs = [
        (
            MAX_SHARDS.to_string(),
            json!({"settings": {"number_of_shards": MAX_SHARDS + 1}}),
            json!({}),
        ),
        (MAX_DIMENSION.to_string(), mapping(json!({"v": vector})), json!({})),
        (MAX_FIELDS.to_string(), json!({}), Value::Object(wide)),
        (
            MAX_FIELD_DEPTH.to_string(),
            json!({}),
            nested(MAX_FIELD_DEPTH + 1, json!(1), |inner| json!({"o": inner})),
        ),
        (
            MAX_TERM_BYTES.to_string(),
            mapping(json!({"k": {"type": "keyword"}})),
            json!({"k": "k".repeat(MAX_TERM_BYTES + 1)}),
        ),
        ((MAX_LINE_BYTES >> 20).to_string(), json!({}), json!({"k": "k".repeat(MAX_LINE_BYTES)})),
    ];
    for (limit, index, doc) in inputs {
        assert_has(
            &search(2, "engine", &index, &doc.to_string(), "{}").stderr.replace(',', ""),
            &limit,
        );
    }
}

#[test]
fn json_that_is_nested_without_end_is_refused() {
    let endless = "[".repeat(1_000_000);
    assert_has(&search(2, "engine", &json!({}), "{}", &endless).stderr, "cases.ndjson:1");
    let doc = format!(r#"{{"k": {endless}1{}}}"#, "]".repeat(endless.len()));
    assert_has(&search(2, "engine", &json!({}), &doc, "{}").stderr, "docs.ndjson:1");
}
