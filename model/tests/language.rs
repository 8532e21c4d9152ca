//! Requests and responses, through the crate's public interface.

use quickcheck::quickcheck;
use serde_json::{Value, json};
use tiebreak_model::*;

fn mapping() -> Mapping {
    let types = "n:long i:integer u:unsigned_long d:double f:float t:date b:boolean k:keyword ip:ip \
        m:text at:geo_point";
    let field = |pair: &str| {
        pair.split_once(':').map(|(name, kind)| (name.to_owned(), json!({"type": kind})))
    };
    let mut fields: Value = types.split(' ').filter_map(field).collect();
    fields["v"] = json!({"type": "knn_vector", "dimension": 2, "space_type": "innerproduct"});
    fields["stored"] = json!({"type": "keyword", "index": false, "doc_values": false});
    Mapping::parse(&json!({"mappings": {"properties": fields}})).unwrap()
}

fn parse(body: Value, rules: Rules) -> Result<Request, RequestError> {
    Request::parse(&Search::new(body), &mapping(), rules)
}

fn query(query: Value) -> Query {
    parse(json!({"query": query}), Rules::OpenSearch).unwrap().query
}

/// A query of terms in Lucene's notation.
fn lucene(query: &Query) -> String {
    match query {
        Query::Term { term, boost: 1.0, .. } => term.clone(),
        Query::Term { term, boost, .. } => format!("{term}^{boost}"),
        Query::Bool(bool) => {
            let groups = [("+", &bool.must), ("", &bool.should), ("-", &bool.must_not)];
            let clauses = groups.iter().flat_map(|(sign, clauses)| {
                clauses.iter().map(move |c| format!("{sign}{}", lucene(c)))
            });
            format!("({})", Vec::from_iter(clauses).join(" "))
        }
        other => format!("{other:?}"),
    }
}

#[test]
fn query_strings_group_as_recorded_from_opensearch() {
    for (text, operator, expected) in [
        ("a b AND c", "or", "(+b +c a)"),
        ("a AND b OR c", "or", "(+a +b c)"),
        ("a || b && !c", "or", "(+b a -c)"),
        ("a - b", "or", "(a b)"),
        ("a b^2", "or", "(a b^2)"),
        ("m:\\! AND m:a", "or", "a"),
        ("k:(a b)", "or", "a b"),
        ("", "or", "None"),
        ("a OR b c", "and", "(+c a b)"),
        ("a b OR c", "and", "(+a b c)"),
        ("a -b OR c", "and", "(+a c -b)"),
    ] {
        let options = json!({"query": text, "default_field": "m", "default_operator": operator});
        assert_eq!(lucene(&query(json!({"query_string": options}))), expected, "{text}");
    }
}

#[test]
fn the_rules_decide_missing_values_ties_and_statistics() {
    let lowered = |rules| {
        let request = parse(json!({"sort": {"i": "desc"}}), rules).unwrap();
        let [SortKey::Field(key)] = &request.sort[..] else { panic!("{request:?}") };
        (key.missing.clone(), request.tie_order, request.statistics, request.bm25)
    };
    let sentinel = Missing::Value(Scalar::Int(i32::MIN.into()));
    assert_eq!(
        lowered(Rules::OpenSearch),
        (sentinel, Order::Asc, Statistics::PerShard, Bm25::Lucene)
    );
    assert_eq!(
        lowered(Rules::Reference),
        (Missing::Last, Order::Desc, Statistics::Global, Bm25::Lucene)
    );
    assert_eq!(lowered(Rules::Tantivy).3, Bm25::Tantivy);
}

#[test]
fn both_forms_lower_to_one_request() {
    let quickwit =
        json!({"query": "k:a n:-1", "sort_by": "t, -n", "max_hits": 3, "start_offset": 2});
    let opensearch = json!({
        "query": {"bool": {"must": [{"term": {"k": "a"}}, {"term": {"n": -1}}]}},
        "sort": [{"t": "desc"}, "n"], "size": 3, "from": 2, "track_total_hits": true,
    });
    let request = parse(quickwit, Rules::Reference).unwrap();
    assert_eq!(request, parse(opensearch, Rules::Reference).unwrap());
}

#[test]
fn what_opensearch_has_is_unsupported_and_the_rest_is_invalid() {
    let knn = json!({"knn": {"v": {"vector": [1, 2], "k": 1}}});
    for body in [
        json!({"highlight": {}}),
        json!({"query": {"fuzzy": {"k": "a"}}}),
        json!({"query": {"match": {"m": {"query": "a", "fuzziness": 1}}}}),
        json!({"query": {"exists": {"field": "at"}}}),
        json!({"query": {"bool": {"must": knn}}}),
        json!({"query": knn, "sort": "n"}),
        json!({"aggs": {"a": {"percentiles": {"field": "n"}}}}),
    ] {
        let outcome = parse(body.clone(), Rules::Reference);
        assert!(matches!(outcome, Err(RequestError::Unsupported(_))), "{body}: {outcome:?}");
    }
    for body in [
        json!({"hihglight": {}}),
        json!({"query": "*", "size": 1}),
        json!({"query": "*", "sort_by": "n,,t"}),
        json!({"query": {"term": {"stored": "a"}}}),
        json!({"query": {"range": {"u": {"gt": -1}}}}),
        json!({"query": {"knn": {"v": {"vector": [1], "k": 1}}}}),
        json!({"aggs": {"a": {"max": {"field": "n"}, "aggs": {"b": {"max": {"field": "n"}}}}}}),
    ] {
        let outcome = parse(body.clone(), Rules::Reference);
        assert!(matches!(outcome, Err(RequestError::Invalid(_))), "{body}: {outcome:?}");
    }
}

#[test]
fn a_request_past_a_limit_is_refused() {
    let nest =
        |wrap: fn(Value) -> Value, core| (0..=limits::MAX_DEPTH).fold(core, |inner, _| wrap(inner));
    for body in [
        json!({"query": nest(|inner| json!({"bool": {"must": inner}}), json!({"match_all": {}}))}),
        nest(
            |mut inner| {
                inner["filter"] = json!({"match_all": {}});
                json!({"aggs": {"a": inner}})
            },
            json!({}),
        ),
        json!({"query": "(".repeat(20_000)}),
        json!({"query": "a ".repeat(limits::MAX_CLAUSES + 1)}),
        json!({"query": {"match_phrase": {"m": "a ".repeat(limits::MAX_CLAUSES + 1)}}}),
        json!({"query": {"terms": {"n": vec![0; limits::MAX_TERMS + 1]}}}),
        json!({"query": {"wildcard": {"k": "*".repeat(limits::MAX_PATTERN_CHARS + 1)}}}),
    ] {
        let message = parse(body, Rules::Reference).unwrap_err().to_string();
        assert!(message.contains("at most"), "{message}");
    }
}

fn finite(number: f64) -> f64 {
    if number.is_finite() { number } else { -0.0 }
}

fn survives_printing(response: &Response, request: &Request) -> bool {
    let text = serde_json::to_string(&response.view(request, &mapping())).unwrap();
    assert_eq!(response.view(request, &mapping()).to_text().unwrap(), text);
    let json: Value = serde_json::from_str(&text).unwrap();
    let read = Response::from_json(&json, request, &mapping()).unwrap();
    // `Debug` tells -0.0 from 0.0.
    format!("{read:?}") == format!("{response:?}") && json == response.to_json(request, &mapping())
}

quickcheck! {
    fn a_hit_survives_printing_and_its_cursor_is_its_sort_values(
        integers: (Option<i64>, u64), floats: (f64, f32), word: String, ip: u128, doc: u32
    ) -> bool {
        let search = Search::new(json!({"sort": ["n", "u", "d", "f", "k", "ip"], "from": 3}));
        let request = Request::parse(&search, &mapping(), Rules::Reference).unwrap();
        let hit = Hit {
            id: word.clone(),
            address: Some(GlobalDocId { split: 1, segment: 2, doc }),
            score: None,
            sort: vec![
                integers.0.map(|n| Scalar::Int(n.into())),
                Some(Scalar::Int(integers.1.into())),
                Some(Scalar::Float(finite(floats.0))),
                Some(Scalar::Float(finite(floats.1.into()))),
                Some(Scalar::Text(word.clone())),
                Some(Scalar::Ip(ip)),
            ],
            group: None,
            source: Some(json!({"k": word}).to_string()),
        };
        let next = search.next_page(&hit, &request, &mapping());
        let cursor = Request::parse(&next, &mapping(), Rules::Reference).unwrap().search_after;
        let expected = Cursor { values: hit.sort.clone(), address: hit.address };
        let response = Response { total: Some(Total::AtLeast(7)), hits: vec![hit], ..Response::default() };
        cursor == Some(expected) && survives_printing(&response, &request)
    }

    fn buckets_survive_printing(millis: i64, flag: bool, number: f64, count: u64) -> bool {
        let aggs = json!({
            "days": {"date_histogram": {"field": "t", "fixed_interval": "1ms", "keyed": true},
                "aggs": {"top": {"max": {"field": "t"}}}},
            "pairs": {"multi_terms": {"terms": [{"field": "t"}, {"field": "b"}, {"field": "d"}]}},
        });
        let request = parse(json!({"aggs": aggs}), Rules::Reference).unwrap();
        let key = [Scalar::Int(millis.into()), Scalar::Int(flag.into()), Scalar::Float(finite(number))];
        let bucket = |parts, subs| vec![Bucket { key: key.iter().take(parts).cloned().map(Some).collect(), doc_count: count, subs }];
        let aggregations = vec![
            AggregationResult::Buckets(bucket(1, vec![AggregationResult::Value(Some(finite(number)))])),
            AggregationResult::Terms { buckets: bucket(3, Vec::new()), other_doc_count: count, error_bound: -1 },
        ];
        survives_printing(&Response { aggregations, ..Response::default() }, &request)
    }

    fn no_query_string_panics(picks: Vec<u8>) -> () {
        let pieces: Vec<_> = r#"a é 1 n: m: t: * ? ( ) [ ] { } TO AND OR - + ! ^ " \ > : now"#.split(' ').collect();
        let piece = |&pick: &u8| format!("{}{}", pieces[pick as usize % pieces.len()], " ".repeat(pick as usize / 128));
        let text: String = picks.iter().take(8).map(piece).collect();
        parse(json!({"query": text}), Rules::Reference).ok();
    }
}

#[test]
fn a_timeout_that_forbids_a_partial_answer_is_unsupported() {
    let parse = |body| {
        let params = [("allow_partial_search_results".into(), "false".into())].into();
        Request::parse(&Search { params, ..Search::new(body) }, &mapping(), Rules::OpenSearch)
    };
    assert!(parse(json!({})).is_ok());
    assert!(matches!(parse(json!({"timeout": "1s"})), Err(RequestError::Unsupported(_))));
}

#[test]
fn a_keyed_bucket_that_was_not_asked_for_is_noticed() {
    let filters = json!({"filters": {"filters": {"all": {"match_all": {}}}}});
    let request = parse(json!({"aggs": {"a": filters}}), Rules::OpenSearch).unwrap();
    let read = |buckets| {
        let answer = json!({"hits": {"hits": []}, "aggregations": {"a": {"buckets": buckets}}});
        Response::from_json(&answer, &request, &mapping())
    };
    assert!(read(json!({"all": {"doc_count": 1}})).is_ok());
    assert!(read(json!({"all": {"doc_count": 1}, "more": {"doc_count": 0}})).is_err());
}
