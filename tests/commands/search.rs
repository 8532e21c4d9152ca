//! `search`.

use serde_json::{Value, json};

use crate::run::SORTED;
use crate::sandbox::Sandbox;

fn lines(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    let stdout = sandbox.expect(0, arguments).stdout;
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_case_is_a_line_and_the_rules_decide_how_a_missing_value_prints() {
    let sandbox = Sandbox::with_cases(&[r#"{"name": "bad", "request": {"sise": 1}}"#, SORTED]);
    for (rules, missing) in [("reference", Value::Null), ("opensearch", i64::MAX.into())] {
        let lines = lines(&sandbox, &format!("search tiny --rules {rules}"));
        assert_eq!(lines[0]["error"]["type"], "refused");
        assert_eq!(lines[1]["name"], "sorted");
        assert_eq!(lines[1]["response"]["hits"]["hits"][2]["sort"], json!([missing]));
    }
}

#[test]
fn a_request_file_replaces_the_cases_and_can_be_explained() {
    let sandbox = Sandbox::with_cases(&[SORTED]);
    sandbox.write(
        "request.json",
        "\u{feff}{\"query\": \"*\",\r\n\"sort_by\": \"v\", \"max_hits\": 1}\r\n",
    );
    let [line] = &lines(&sandbox, "search tiny --request request.json --explain")[..] else {
        panic!("one request gives one line");
    };
    assert_eq!(line["response"]["hits"]["hits"][0]["_id"], "0");
    assert_eq!(line["explain"]["work"]["splits_searched"], 1);
    assert!(line["explain"]["plan"][0].is_string());
}
