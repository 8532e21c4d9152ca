//! The target against the oracle.

use std::sync::Arc;

use serde_json::json;
use tiebreak_model::{Dataset, Layout, Rules, Search, Searcher, Target};
use tiebreak_oracle::{Oracle, Verdict};
use tiebreak_tantivy::Tantivy;
use tiebreak_workloads::{GeneratorOptions, Workload};

struct Loaded {
    oracle: Oracle,
    searcher: Box<dyn Searcher>,
}

impl Loaded {
    fn new(dataset: &Dataset) -> Self {
        Self {
            oracle: Oracle::load(dataset, &|_| {}).unwrap(),
            searcher: Tantivy::default().load(dataset, &|_| {}).unwrap(),
        }
    }

    fn judge(&self, search: &Search) -> Verdict {
        let rewrite = self.searcher.rewrite(search);
        let search = rewrite.as_ref().map_or(search, |rewrite| &rewrite.search);
        let answer = self.searcher.search(search);
        let response = answer.as_ref().map(|answer| &answer.response);
        let promises = Tantivy::default().info().promises;
        self.oracle.judge(search, Rules::Tantivy, promises, response)
    }
}

fn generated(name: &str, docs: u64) -> Workload {
    let options = GeneratorOptions {
        docs: Some(docs),
        docs_per_hour: Some(300),
        ..GeneratorOptions::default()
    };
    Workload::generate(name, &options).unwrap()
}

/// Five writes in two segments, of which one is replaced and one deleted.
fn small() -> Dataset {
    let docs = [
        json!({"at": "2024-01-01T05:00:00Z", "n": 1, "tags": ["b", "a", "b"], "ip": "10.0.0.1"}),
        json!({"at": "2024-01-07T23:30:00Z", "n": 2, "ip": "9.0.0.1", "text": "red fox"}),
        json!({"at": "2024-01-08T00:00:00Z", "tags": "Ab", "text": "fox red"}),
        json!({"at": "2024-01-20T00:00:00Z", "n": 4}),
    ];
    let body =
        json!({"mappings": {"properties": {"ip": {"type": "ip"}, "tags": {"type": "keyword"}}}});
    let update = json!([{"id": "1", "source": docs[1]}]);
    let layout = json!({"flush_after": [2], "update": update, "delete": ["3"]});
    let layout: Layout = serde_json::from_value(layout).unwrap();
    let corpus = docs.map(|doc| doc.to_string()).to_vec();
    Dataset::new(body, layout, Arc::new(corpus)).unwrap()
}

#[test]
fn built_in_operations_are_right_unless_tantivy_lacks_them() {
    let mut unsupported = Vec::new();
    for workload in [generated("http_logs", 25_000), generated("big5", 20_000)] {
        let loaded = Loaded::new(&workload.dataset);
        for case in &workload.cases {
            let expectation = loaded.oracle.expect(&case.search, Rules::Reference);
            assert!(expectation.match_count() > Some(0), "{}", case.name);
            match loaded.judge(&case.search) {
                Verdict::Pass => {}
                Verdict::Unsupported(_) => unsupported.push(case.name.clone()),
                other => panic!("{} {}: {other:?}", workload.name, case.name),
            }
        }
    }
    let expected = [
        "field-collapsing-high-cardinality",
        "field-collapsing-low-cardinality",
        "terms-significant-1",
        "terms-significant-2",
    ];
    assert_eq!(unsupported, expected);
}

#[test]
fn translations_keep_the_meaning() {
    let loaded = Loaded::new(&small());
    let aggregate = |aggregation| json!({"size": 0, "aggs": {"a": aggregation}});
    for body in [
        json!({"track_total_hits": true, "sort": ["tags", {"n": "desc"}], "from": 1}),
        json!({"sort": [{"n": {"order": "desc", "missing": "_first"}}], "_source": false}),
        json!({"query": {"range": {"n": {"gt": 1.5}}}}),
        json!({"query": {"bool": {"must_not": {"term": {"n": 2}}}}}),
        json!({"query": {"match_phrase": {"text": "red fox"}}}),
        json!({"query": {"wildcard": {"tags": {"value": "a?", "case_insensitive": true}}}}),
        aggregate(json!({"terms": {"field": "ip", "size": 1}})),
        aggregate(json!({"value_count": {"field": "tags"}})),
        aggregate(json!({"filter": {"exists": {"field": "n"}}})),
        aggregate(json!({"range": {"field": "n", "ranges": [{"to": 1}, {"from": 2, "to": 3}]}})),
    ] {
        assert_eq!(loaded.judge(&Search::new(body.clone())), Verdict::Pass, "{body}");
    }
}

#[test]
fn what_tantivy_does_not_promise_is_unsupported_rather_than_wrong() {
    let docs =
        [json!({"f": -0.0, "k": "a", "at": "2024-01-01"}), json!({"f": 0.0, "at": "2024-01-03"})];
    let corpus = Arc::new(docs.map(|doc| doc.to_string()).to_vec());
    let loaded = Loaded::new(&Dataset::new(json!({}), Layout::default(), corpus).unwrap());
    let days = json!({"field": "at", "fixed_interval": "1d"});
    let ranges = json!({"b": {"range": {"field": "f", "ranges": [{"to": 1}]}}});
    let mut shifted = days.clone();
    shifted["offset"] = "+1d".into();
    shifted["extended_bounds"] = json!({"min": "2023-12-01", "max": "2024-02-01"});
    for body in [
        json!({"sort": [{"f": "desc"}]}),
        json!({"aggs": {"a": {"terms": {"field": "f"}}}}),
        json!({"aggs": {"a": {"terms": {"field": "k.keyword", "missing": "b", "min_doc_count": 0}}}}),
        json!({"aggs": {"a": {"date_histogram": days, "aggs": ranges}}}),
        json!({"aggs": {"a": {"date_histogram": shifted}}}),
        json!({"aggs": {"a": {"range": {"field": "at", "ranges": [{"to": i64::MAX - 9}]}}}}),
    ] {
        let verdict = loaded.judge(&Search::new(body.clone()));
        assert!(matches!(verdict, Verdict::Unsupported(_)), "{body}: {verdict:?}");
    }
}

#[test]
fn a_rewritten_request_has_the_same_hits_and_buckets() {
    let loaded = Loaded::new(&small());
    let dates = |kind: &str, mut body: serde_json::Value| {
        body["field"] = "at".into();
        json!({"size": 0, "aggs": {"a": {kind: body}}})
    };
    for body in [
        json!({"sort": ["n"], "search_after": [1]}),
        json!({"sort": [{"at": "desc"}], "search_after": ["2024-01-08"]}),
        dates("date_histogram", json!({"calendar_interval": "week"})),
        dates("date_histogram", json!({"calendar_interval": "week", "offset": "-4d"})),
        dates("date_histogram", json!({"calendar_interval": "day", "time_zone": "+05:30"})),
        dates("auto_date_histogram", json!({"buckets": 20})),
        dates("auto_date_histogram", json!({"buckets": 2})),
    ] {
        let search = Search::new(body.clone());
        let rewritten = loaded.searcher.rewrite(&search).unwrap().search;
        let actual = loaded.searcher.search(&rewritten).unwrap().response;
        let expectation = loaded.oracle.expect(&search, Rules::Tantivy);
        let [actual, expected] = [&actual, expectation.response().unwrap()].map(|response| {
            use tiebreak_model::AggregationResult::{AutoBuckets, Buckets};
            let buckets = match response.aggregations.first() {
                Some(Buckets(buckets) | AutoBuckets { buckets, .. }) => &buckets[..],
                _ => &[],
            };
            (Vec::from_iter(response.hits.iter().map(|hit| &hit.id)), buckets)
        });
        assert_eq!(actual, expected, "{body}");
    }
}

#[test]
fn only_a_sound_index_of_the_same_data_is_reopened() {
    let directory = tempfile::tempdir().unwrap();
    let target = Tantivy { directory: Some(directory.path().to_owned()) };
    let is_reopened = |dataset: &Dataset| target.load(dataset, &|_| {}).unwrap().stats().cached;
    let file_with = |extension: &str| {
        let files = std::fs::read_dir(directory.path().join("tantivy-index")).unwrap();
        let mut paths = files.map(|file| file.unwrap().path());
        paths.find(|path| path.extension().is_some_and(|end| end == extension)).unwrap()
    };
    assert!(!is_reopened(&small()));
    assert!(is_reopened(&small()));

    let mut bytes = std::fs::read(file_with("store")).unwrap();
    bytes[3] ^= 1;
    std::fs::write(file_with("store"), bytes).unwrap();
    assert!(!is_reopened(&small()));
    std::fs::remove_file(file_with("fast")).unwrap();
    assert!(!is_reopened(&small()));
    assert!(!is_reopened(&generated("http_logs", 10).dataset));
}
