//! The judge, against answers that are wrong on purpose.

use serde_json::{Value, json};
use tiebreak_model::{AggregationResult, Bucket, Scalar, ShardFailure};

use super::MismatchKind as Kind;
use super::*;
use crate::testing::Fixture;

const NONE: Promises = Promises { addresses: false, exact: false, totals: false };

fn docs() -> Value {
    json!([
        {"n": 1, "k": "a", "x": 0.1, "text": "red fox", "v": [1, 0]},
        {"n": 2, "k": "a", "x": 0.2, "text": "red red hen", "v": [1, 1]},
        {"n": 2, "k": "a", "x": 0.3, "text": "grey fox in a field", "v": [0, 1]},
        {"n": 2, "k": "b", "x": -0.0, "text": "hen", "v": [-1, 1]},
        {"n": 5, "k": "b", "text": "red"},
        {"n": 7, "k": "c"},
    ])
}

/// What a target that promises everything, and one that promises nothing, are told after `spoil`.
fn kinds(fixture: &Fixture, body: Value, spoil: impl Fn(&mut Response)) -> [Option<Kind>; 2] {
    let expectation = fixture.expect(body);
    let mut answer = expectation.response().unwrap().clone();
    spoil(&mut answer);
    [Promises::ALL, NONE].map(|promises| match expectation.judge(promises, Ok(&answer)) {
        Verdict::Wrong(mismatch) => Some(mismatch.kind),
        verdict => {
            assert!(verdict.is_pass(), "{verdict:?}");
            None
        }
    })
}

type Spoil<'a> = &'a dyn Fn(&mut Response);

fn buckets(response: &mut Response) -> &mut Vec<Bucket> {
    match &mut response.aggregations[0] {
        AggregationResult::Buckets(buckets)
        | AggregationResult::Terms { buckets, .. }
        | AggregationResult::AutoBuckets { buckets, .. } => buckets,
        other => panic!("{other:?}"),
    }
}

fn aggregate(aggregation: Value) -> Value {
    json!({"size": 0, "aggs": {"a": aggregation}})
}

#[test]
fn wrong_hits_are_caught_whatever_the_promises() {
    let fixture = Fixture::with(json!({}), json!({"delete": ["2"]}), docs());
    let all = fixture.answer(json!({"sort": ["n"]})).hits;
    let cases: [(Kind, Spoil); 12] = [
        (Kind::StrayHit, &|answer| answer.hits[0].id = "99".into()),
        (Kind::StrayHit, &|answer| answer.hits[0].id = "01".into()),
        (Kind::StrayHit, &|answer| answer.hits[0].id = "2".into()),
        (Kind::StrayHit, &|answer| answer.hits[0] = all[0].clone()),
        (Kind::RepeatedHit, &|answer| answer.hits[1] = answer.hits[0].clone()),
        (Kind::SortValue, &|answer| answer.hits[2].sort = vec![Some(Scalar::Int(4))]),
        (Kind::Source, &|answer| answer.hits[0].source = Some("{}".into())),
        (Kind::Source, &|answer| answer.hits[0].source = None),
        (Kind::HitOrder, &|answer| answer.hits.swap(1, 2)),
        (Kind::HitCount, &|answer| answer.hits.truncate(2)),
        (Kind::WrongHits, &|answer| answer.hits[2] = all[4].clone()),
        (Kind::Total, &|answer| answer.total = Some(Total::Exact(5))),
    ];
    for (kind, spoil) in cases {
        let body = json!({"query": {"range": {"n": {"gte": 2}}}, "sort": ["n"], "size": 3});
        assert_eq!(kinds(&fixture, body, spoil), [Some(kind); 2]);
    }
    let next_page = json!({"sort": ["n"], "search_after": [2]});
    let spoil = |answer: &mut Response| answer.hits[0] = all[1].clone();
    assert_eq!(kinds(&fixture, next_page, spoil), [Some(Kind::HitBeforeCursor); 2]);
    let collapsed = json!({"sort": ["n"], "collapse": {"field": "k"}});
    let spoil = |answer: &mut Response| {
        answer.hits[1] =
            tiebreak_model::Hit { group: answer.hits[0].group.clone(), ..all[1].clone() }
    };
    assert_eq!(kinds(&fixture, collapsed, spoil), [Some(Kind::RepeatedHit); 2]);
}

#[test]
fn ties_and_addresses_bind_only_a_target_that_promises_them() {
    let fixture = Fixture::new(docs());
    let all = fixture.answer(json!({"sort": ["n"]})).hits;
    let cases: [(Kind, Spoil); 4] = [
        (Kind::TieOrder, &|answer| answer.hits.swap(1, 2)),
        (Kind::TieOrder, &|answer| answer.hits[2] = all[3].clone()),
        (Kind::Address, &|answer| answer.hits[0].address = None),
        (Kind::Total, &|answer| answer.total = None),
    ];
    for (kind, spoil) in cases {
        assert_eq!(kinds(&fixture, json!({"sort": ["n"], "size": 3}), spoil), [Some(kind), None]);
    }
}

#[test]
fn a_total_follows_its_mode() {
    let fixture = Fixture::new(docs());
    let judge =
        |body: &Value, total| kinds(&fixture, body.clone(), |answer| answer.total = Some(total));
    let capped = json!({"track_total_hits": 4});
    assert_eq!(judge(&capped, Total::AtLeast(4)), [None; 2]);
    assert_eq!(judge(&capped, Total::AtLeast(5)), [Some(Kind::Total); 2]);
    assert_eq!(judge(&capped, Total::Exact(4)), [Some(Kind::Total); 2]);
    let lower_bound = json!({"query": "*", "count_all": false});
    assert_eq!(judge(&lower_bound, Total::AtLeast(2)), [None; 2]);
    assert_eq!(judge(&lower_bound, Total::AtLeast(7)), [Some(Kind::Total); 2]);
}

#[test]
fn scores_have_slack_only_where_arithmetic_or_deletes_allow_it() {
    let scale = |factor: f32| {
        move |answer: &mut Response| *answer.hits[0].score.as_mut().unwrap() *= factor
    };
    let matching = |words| json!({"query": {"match": {"text": words}}});
    let fixture = Fixture::new(docs());
    assert_eq!(kinds(&fixture, matching("red"), scale(1.000_001)), [Some(Kind::Score); 2]);
    assert_eq!(
        kinds(&fixture, matching("red fox hen"), scale(1.000_001)),
        [Some(Kind::Score), None]
    );
    assert_eq!(kinds(&fixture, matching("red fox hen"), scale(1.001)), [Some(Kind::Score); 2]);
    let skip_best = |answer: &mut Response| drop(answer.hits.remove(0));
    assert_eq!(kinds(&fixture, matching("red fox hen"), skip_best), [Some(Kind::HitCount); 2]);
    let spoil = |answer: &mut Response| answer.max_score = Some(9.0);
    assert_eq!(kinds(&fixture, matching("red"), spoil), [Some(Kind::MaxScore); 2]);

    let before = fixture.answer(matching("red"));
    let deleted = Fixture::with(json!({}), json!({"delete": ["2"]}), docs());
    let linger = |answer: &mut Response| *answer = before.clone();
    assert_eq!(kinds(&deleted, matching("red"), linger), [Some(Kind::Score), None]);
    assert_eq!(kinds(&deleted, matching("red"), scale(3.0)), [Some(Kind::Score); 2]);
}

#[test]
fn wrong_buckets_are_caught_whatever_the_promises() {
    let fixture = Fixture::new(docs());
    let cases: [(Kind, Spoil); 6] = [
        (Kind::MissingBucket, &|answer| drop(buckets(answer).remove(1))),
        (Kind::StrayBucket, &|answer| {
            let extra = Bucket { key: vec![Some(Scalar::Int(99))], ..buckets(answer)[0].clone() };
            buckets(answer).push(extra);
        }),
        (Kind::BucketOrder, &|answer| buckets(answer).swap(0, 1)),
        (Kind::BucketCount, &|answer| buckets(answer)[0].doc_count += 1),
        (Kind::Metric, &|answer| buckets(answer)[0].subs[0] = AggregationResult::Value(Some(40.0))),
        (Kind::Shape, &|answer| answer.aggregations.clear()),
    ];
    for mut aggregation in [
        json!({"terms": {"field": "k"}}),
        json!({"histogram": {"field": "n", "interval": 2}}),
        json!({"histogram": {"field": "n", "interval": 2, "order": {"_count": "desc"}}}),
        json!({"composite": {"sources": [{"k": {"terms": {"field": "k"}}}]}}),
    ] {
        aggregation["aggs"] = json!({"m": {"max": {"field": "n"}}});
        for (kind, spoil) in cases {
            let body = aggregate(aggregation.clone());
            assert_eq!(kinds(&fixture, body, spoil), [Some(kind); 2], "{aggregation}");
        }
    }
    let zero = |answer: &mut Response| buckets(answer)[0].key = vec![Some(Scalar::Float(0.0))];
    assert_eq!(
        kinds(&fixture, aggregate(json!({"terms": {"field": "x"}})), zero),
        [Some(Kind::StrayBucket); 2]
    );
}

#[test]
fn a_float_sum_is_held_to_its_bound_and_an_integer_sum_is_exact() {
    let fixture = Fixture::new(docs());
    let judge = |field, sum| {
        let spoil =
            |answer: &mut Response| answer.aggregations[0] = AggregationResult::Value(Some(sum));
        kinds(&fixture, aggregate(json!({"sum": {"field": field}})), spoil)
    };
    assert_eq!(judge("x", 0.3 + 0.2 + 0.1), [None; 2]);
    assert_eq!(judge("x", 0.6 + 1e-14), [Some(Kind::Metric); 2]);
    assert_eq!(judge("x", f64::NAN), [Some(Kind::Metric); 2]);
    assert_eq!(judge("n", 19f64.next_up()), [Some(Kind::Metric); 2]);
}

#[test]
fn a_cardinality_may_be_a_few_percent_off() {
    let fixture = Fixture::new((0..100).map(|n| json!({"n": n})).collect());
    let judge = |count| {
        let spoil =
            |answer: &mut Response| answer.aggregations[0] = AggregationResult::Count(count);
        kinds(&fixture, aggregate(json!({"cardinality": {"field": "n"}})), spoil)
    };
    assert_eq!(judge(96), [Some(Kind::Metric), None]);
    assert_eq!(judge(94), [Some(Kind::Metric); 2]);
}

#[test]
fn terms_across_shards_are_held_to_the_error_that_they_state() {
    let fixture = Fixture::with(json!({"number_of_shards": 2}), json!({}), docs());
    let judge = |shard_size: u64, key: &str, doc_count, error_bound| {
        let bucket = Bucket { key: vec![Some(Scalar::Text(key.into()))], doc_count, subs: vec![] };
        let result = AggregationResult::Terms {
            buckets: vec![bucket],
            other_doc_count: 6 - doc_count,
            error_bound,
        };
        let body = aggregate(json!({"terms": {"field": "k", "size": 1, "shard_size": shard_size}}));
        kinds(&fixture, body, |answer| answer.aggregations[0] = result.clone())
    };
    assert_eq!(judge(1, "a", 2, 1), [Some(Kind::BucketCount), None]);
    assert_eq!(judge(1, "b", 2, 2), [Some(Kind::MissingBucket), None]);
    assert_eq!(judge(1, "a", 2, 0), [Some(Kind::BucketCount); 2]);
    assert_eq!(judge(1, "a", 4, 9), [Some(Kind::BucketCount); 2]);
    assert_eq!(judge(1, "c", 1, 1), [Some(Kind::MissingBucket); 2]);
    assert_eq!(judge(10, "a", 2, 1), [Some(Kind::BucketCount); 2]);
}

#[test]
fn a_partial_answer_has_to_be_marked_and_right_for_the_other_shards() {
    let fixture = Fixture::with(json!({"number_of_shards": 2}), json!({}), docs());
    let expectation = fixture.expect(json!({"query": {"match": {"text": "red fox hen"}}}));
    let whole = expectation.response().unwrap();
    let judge = |answer: &Response| expectation.judge(Promises::ALL, Ok(answer));
    let failure = ShardFailure { shard: 1, timed_out: true, reason: String::new() };

    // Scores stay those of the whole index.
    let mut partial = whole.clone();
    partial.hits.retain(|hit| hit.address.unwrap().split == 0);
    partial.total = Some(Total::Exact(partial.hits.len() as u64));
    partial.max_score = partial.hits[0].score;
    assert!(matches!(judge(&partial), Verdict::Wrong(_)));
    partial.failed_shards.push(failure.clone());
    assert_eq!(judge(&partial), Verdict::Partial { failed_shards: vec![1] });
    partial.hits.pop();
    assert!(matches!(judge(&partial), Verdict::Wrong(_)));
    assert!(matches!(
        judge(&Response { failed_shards: vec![failure], ..whole.clone() }),
        Verdict::Wrong(_)
    ));
}

#[test]
fn approximate_neighbours_have_a_recall_and_true_scores() {
    let fixture = Fixture::new(docs());
    let nearest = |k| json!({"query": {"knn": {"v": {"vector": [1, 0], "k": k, "method_parameters": {"ef_search": 8}}}}});
    let expectation = fixture.expect(nearest(2));
    let mut answer = fixture.answer(nearest(3));
    assert_eq!(
        Vec::from_iter(answer.hits.iter().map(|hit| hit.score.unwrap())),
        [1.0, 0.853_553_4, 0.5]
    );
    answer.hits.remove(1);
    answer.total = Some(Total::Exact(2));
    assert_eq!(expectation.judge(Promises::ALL, Ok(&answer)), Verdict::Approximate { recall: 0.5 });
    answer.hits[1].score = Some(0.9);
    assert!(matches!(expectation.judge(Promises::ALL, Ok(&answer)), Verdict::Wrong(_)));
}

#[test]
fn an_error_passes_only_where_the_oracle_refuses_too() {
    let fixture = Fixture::new(docs());
    let (valid, invalid) = (fixture.expect(json!({})), fixture.expect(json!({"sort": ["text"]})));
    let kind = |verdict| match verdict {
        Verdict::Wrong(Mismatch { kind, .. }) => Some(kind),
        _ => None,
    };
    let failed = SearchError::Failed("500".into());
    assert_eq!(invalid.judge(NONE, Err(&failed)), Verdict::BothRefused);
    assert_eq!(kind(valid.judge(NONE, Err(&failed))), Some(Kind::Failed));
    assert_eq!(
        kind(valid.judge(NONE, Err(&SearchError::Refused("400".into())))),
        Some(Kind::Refused)
    );
    assert_eq!(kind(invalid.judge(Promises::ALL, valid.response())), Some(Kind::Accepted));
    assert!(!valid.judge(NONE, Err(&SearchError::Unsupported("sorting".into()))).is_pass());
}

#[test]
fn the_bucket_limit_counts_the_whole_response() {
    let fixture = Fixture::new(json!([{"n": 0}, {"n": 39_999}]));
    let histogram = json!({"histogram": {"field": "n", "interval": 1}});
    assert!(fixture.expect(json!({"aggs": {"a": histogram}})).response().is_ok());
    assert!(fixture.expect(json!({"aggs": {"a": histogram, "b": histogram}})).response().is_err());
}

#[test]
fn a_mismatch_prints_as_a_short_diff() {
    let expectation = Fixture::new(docs()).expect(json!({"sort": ["n"], "from": 4}));
    let mut answer = expectation.response().unwrap().clone();
    answer.hits.pop();
    let Verdict::Wrong(mismatch) = expectation.judge(NONE, Ok(&answer)) else {
        panic!("a short page passed");
    };
    assert_eq!(
        mismatch.to_string(),
        "wrong number of hits at hits[1]\n\
         - expected: [#4 [5], #5 [7]] (2 in all)\n\
         + actual:   [#4 [5]] (1 in all)"
    );
}

/// As OpenSearch 3.5.0 does.
#[test]
fn a_bucket_may_lack_the_unused_terms_of_other_shards() {
    let docs = json!([{"n": 1, "k": "x"}, {"n": 2, "k": "y"}]);
    let fixture = Fixture::with(json!({"number_of_shards": 2}), json!({}), docs);
    let unused = json!({"terms": {"field": "k", "min_doc_count": 0}});
    let nested = aggregate(json!({"terms": {"field": "n"}, "aggs": {"a": unused}}));
    let verdicts = kinds(&fixture, nested, |answer| {
        if let AggregationResult::Terms { buckets, .. } = &mut buckets(answer)[0].subs[0] {
            buckets.pop();
        }
    });
    assert_eq!(verdicts, [Some(Kind::MissingBucket), None]);
    let top = json!({"query": {"term": {"n": 1}}, "aggs": {"a": unused}});
    let verdicts = kinds(&fixture, top, |answer| drop(buckets(answer).pop()));
    assert_eq!(verdicts, [Some(Kind::MissingBucket); 2]);
}

/// OpenSearch 3.5.0 gives the key -9223372036854775808 for the first.
#[test]
fn opensearch_may_round_only_integers_past_53_bits() {
    let fixture = Fixture::with(json!({}), json!({}), json!([{}]));
    for (missing, may_round) in [(i64::MIN + 1, true), (1 - (1 << 53), false)] {
        let mut expectation =
            fixture.expect(aggregate(json!({"terms": {"field": "n", "missing": missing}})));
        let mut answer = expectation.response().unwrap().clone();
        buckets(&mut answer)[0].key = vec![Some(Scalar::Int(i128::from(missing) - 1))];
        assert!(!expectation.judge(NONE, Ok(&answer)).is_pass());
        expectation.set_rules(Rules::OpenSearch);
        assert!(!expectation.judge(Promises::ALL, Ok(&answer)).is_pass());
        assert_eq!(expectation.judge(NONE, Ok(&answer)).is_pass(), may_round);
    }
}

/// As OpenSearch 3.5.0 does when the first key is the score.
#[test]
fn a_tracked_max_score_may_start_at_the_cursor() {
    let fixture = Fixture::with(json!({}), json!({}), docs());
    let mut body =
        json!({"query": {"match": {"text": "red"}}, "sort": ["_score", "n"], "track_scores": true});
    let of_last_hit = |answer: &mut Response| answer.max_score = answer.hits.last().unwrap().score;
    assert_eq!(kinds(&fixture, body.clone(), of_last_hit), [Some(Kind::MaxScore); 2]);
    body["search_after"] = json!([fixture.answer(body.clone()).hits[1].score, 99]);
    assert_eq!(kinds(&fixture, body, of_last_hit), [Some(Kind::MaxScore), None]);
}

#[test]
fn a_deleted_document_may_lower_the_score_of_a_term_that_all_have() {
    let docs = json!([{"text": "red red red red"}, {"text": "red red red red"}]);
    let search = json!({"query": {"match": {"text": "red"}}});
    let undeleted = Fixture::with(json!({}), json!({}), docs.clone()).answer(search.clone());
    let fixture = Fixture::with(json!({}), json!({"delete": ["0"]}), docs);
    let lingering = |answer: &mut Response| {
        answer.max_score = undeleted.max_score;
        answer.hits[0].score = undeleted.max_score;
    };
    assert_eq!(kinds(&fixture, search, lingering), [Some(Kind::Score), None]);
}

/// OpenSearch 3.5.0 gives 28 buckets: the next key would be 1.7500000000000002.
#[test]
fn empty_buckets_end_within_the_extended_bound() {
    let fixture = Fixture::with(json!({}), json!({}), json!([{"x": -1.0}]));
    let options =
        json!({"field": "x", "interval": 0.1, "offset": 0.05, "extended_bounds": {"max": 1.75}});
    assert_eq!(buckets(&mut fixture.answer(aggregate(json!({"histogram": options})))).len(), 28);
}

#[test]
fn the_sign_of_a_summed_negative_zero_is_only_demanded_of_an_exact_target() {
    let fixture = Fixture::with(json!({}), json!({}), docs());
    let verdict = |field: &str, mode: &str, promises| {
        let expectation = fixture.expect(json!({"sort": {field: {"mode": mode}}}));
        expectation.judge(promises, expectation.response())
    };
    assert!(matches!(verdict("x", "sum", NONE), Verdict::Unsupported(_)));
    assert_eq!(verdict("x", "sum", Promises::ALL), Verdict::Pass);
    assert_eq!(verdict("x", "max", NONE), Verdict::Pass);
    assert_eq!(verdict("n", "sum", NONE), Verdict::Pass);
}
