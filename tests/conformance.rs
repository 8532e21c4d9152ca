//! The oracle and the engine against answers that a real OpenSearch gave.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value, json};
use tiebreak_engine::{Engine, Switches};
use tiebreak_model::{
    Dataset, Layout, Promises, Request, Response, Rules, Search, SearchError, Searcher, Target,
};
use tiebreak_oracle::{Oracle, OracleTarget, Verdict};
use tiebreak_workloads::{Case, Options, Recorded, Workload};

const CASES_PER_RECORDING: usize = 482;
const ORACLE: OracleTarget = OracleTarget { rules: Rules::OpenSearch };

fn engine(switches: Switches) -> Engine {
    Engine { switches, rules: Rules::OpenSearch, ..Engine::default() }
}

fn data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(path)
}

fn suites() -> Vec<Workload> {
    let folders = ["conformance/seed-1", "conformance/seed-2"]
        .map(|recording| data(recording).read_dir().unwrap());
    let open = |folder: PathBuf| Workload {
        name: folder.display().to_string(),
        ..Workload::open(&folder, &Options::default()).unwrap()
    };
    folders.into_iter().flatten().map(|entry| entry.unwrap().path()).sorted().map(open).collect()
}

fn print(searcher: &dyn Searcher, workload: &Workload, case: &Case) -> Result<Value, SearchError> {
    let mapping = &workload.dataset.mapping;
    let answer = searcher.search(&case.search)?;
    Ok(answer.response.to_json(&Request::parse(&case.search, mapping, Rules::OpenSearch)?, mapping))
}

/// The first place where two responses differ. The order of keys does not count, the sign of
/// zero does, and so does every digit of an integer.
fn difference(path: &str, recorded: &Value, printed: &Value) -> Option<String> {
    const NOT_RECORDED: [&str; 5] = ["took", "timed_out", "_shards", "_index", "_address"];
    match (recorded, printed) {
        (Value::Object(left), Value::Object(right)) => {
            let mut keys =
                left.keys().chain(right.keys()).filter(|key| !NOT_RECORDED.contains(&key.as_str()));
            let absent = json!("(absent)");
            keys.find_map(|key| {
                difference(
                    &format!("{path}.{key}"),
                    left.get(key).unwrap_or(&absent),
                    right.get(key).unwrap_or(&absent),
                )
            })
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => (0..left.len())
            .find_map(|at| difference(&format!("{path}[{at}]"), &left[at], &right[at])),
        _ => {
            let (recorded, printed) = (recorded.to_string(), printed.to_string());
            (recorded != printed)
                .then(|| format!("{path}: recorded {recorded:.300}, printed {printed:.300}"))
        }
    }
}

/// Runs `check` on every recorded case, and fails with all that it objects to.
fn check_every_case<T>(
    load: impl Fn(&Workload) -> T,
    check: impl Fn(&T, &Workload, &Case) -> Option<String>,
) {
    let (mut count, mut failures) = (0, Vec::new());
    for suite in suites() {
        let loaded = load(&suite);
        for case in &suite.cases {
            count += 1;
            failures.extend(
                check(&loaded, &suite, case)
                    .map(|why| format!("{}: {}: {why}", suite.name, case.name)),
            );
        }
    }
    assert!(failures.is_empty(), "{} cases differ:\n{}", failures.len(), failures.join("\n"));
    assert_eq!(count, 2 * CASES_PER_RECORDING);
}

fn assert_conforms(target: &dyn Target) {
    check_every_case(
        |suite| target.load(&suite.dataset, &|_| ()).unwrap(),
        |searcher, suite, case| match (
            case.recorded.as_ref().unwrap(),
            print(&**searcher, suite, case),
        ) {
            (Recorded::Response(recorded), Ok(printed)) => difference("", recorded, &printed),
            (Recorded::Error(_), Err(SearchError::Refused(_))) => None,
            (Recorded::Error(_), Ok(_)) => Some("answered, where OpenSearch refuses".to_owned()),
            (_, Err(error)) => Some(error.to_string()),
        },
    );
}

#[test]
fn the_oracle_prints_what_opensearch_did() {
    assert_conforms(&ORACLE);
}

#[test]
fn the_engine_prints_what_opensearch_did() {
    assert_conforms(&engine(Switches::ALL_ON));
}

#[test]
fn the_engine_without_optimisations_prints_what_opensearch_did() {
    assert_conforms(&engine(Switches::ALL_OFF));
}

#[test]
fn the_judge_passes_every_recorded_answer() {
    let promises = Promises { addresses: false, exact: false, totals: true };
    check_every_case(
        |suite| Oracle::load(&suite.dataset, &|_| ()).unwrap(),
        |oracle, suite, case| {
            let expectation = oracle.expect(&case.search, Rules::OpenSearch);
            let answer = match case.recorded.as_ref().unwrap() {
                Recorded::Error(error) => Err(SearchError::Refused(error.to_string())),
                Recorded::Response(json) => {
                    let Some(request) = expectation.request() else {
                        return Some("the request does not parse".to_owned());
                    };
                    Response::from_json(json, request, &suite.dataset.mapping)
                        .map_err(|error| SearchError::Failed(error.0))
                }
            };
            match expectation.judge(promises, answer.as_ref()) {
                Verdict::Pass | Verdict::BothRefused => None,
                verdict => Some(format!("{verdict:?}")),
            }
        },
    );
}

#[test]
fn the_known_faults_of_opensearch_are_answered_rightly() {
    let each = |list: &Value, part: fn(&Value) -> Value| {
        Value::from_iter(list.as_array().unwrap().iter().map(part))
    };
    let ids = |response: &Value| each(&response["hits"]["hits"], |hit| hit["_id"].clone());
    let counts = |response: &Value| {
        each(&response["aggregations"]["a"]["buckets"], |bucket| bucket["doc_count"].clone())
    };
    let sums = |response: &Value| {
        each(&response["aggregations"]["a"]["buckets"], |bucket| {
            json!([bucket["key"], bucket["doc_count"], bucket["s"]["value"]])
        })
    };
    type Part<'a> = &'a dyn Fn(&Value) -> Value;
    let faults: [(&str, Part, Value); 5] = [
        ("approximate_range_counts_deleted", &ids, json!(["520", "521", "522"])),
        (
            "date_histogram_subagg_past_last_bucket",
            &sums,
            json!([[1_704_067_200_000_i64, 720, 720.0]]),
        ),
        ("match_all_sort_drops_missing", &ids, json!(["2", "0", "1"])),
        ("range_agg_fraction_on_long", &counts, json!([1, 1])),
        ("search_after_widens_range", &ids, json!(["3", "4", "5"])),
    ];
    for (name, part, right) in faults {
        let workload =
            Workload::open(data("known-faults").join(name), &Options::default()).unwrap();
        for target in [&ORACLE as &dyn Target, &engine(Switches::ALL_ON)] {
            let searcher = target.load(&workload.dataset, &|_| ()).unwrap();
            let printed = print(&*searcher, &workload, &workload.cases[0]).unwrap();
            assert_eq!(part(&printed), right, "{name} on {}", target.info().version);
        }
    }
}

/// OpenSearch 3.5.0 answers the first of these, and refuses the others.
#[test]
fn the_bucket_of_a_filter_does_not_count_towards_the_limit() {
    let body = json!({"mappings": {"properties": {"t": {"type": "date"}}}});
    let docs = vec![r#"{"t": 0}"#.to_owned()];
    let dataset = Dataset::new(body, Layout::default(), Arc::new(docs)).unwrap();
    let (filter, filters) = (
        json!({"filter": {"match_all": {}}}),
        json!({"filters": {"filters": [{"match_all": {}}]}}),
    );
    let targets: [&dyn Target; 2] = [&ORACLE, &engine(Switches::ALL_ON)];
    for searcher in targets.map(|target| target.load(&dataset, &|_| ()).unwrap()) {
        for (sub, last, fits) in
            [(&filter, 65_534, true), (&filter, 65_535, false), (&filters, 65_534, false)]
        {
            let bounds = json!({"min": 0, "max": last});
            let by_time = json!({"field": "t", "fixed_interval": "1ms", "extended_bounds": bounds});
            let body = json!({"aggs": {"a": {"date_histogram": by_time, "aggs": {"b": sub}}}});
            assert_eq!(searcher.search(&Search::new(body)).is_ok(), fits, "{sub} up to {last}");
        }
    }
}
