//! The HTTP target, against a pretend cluster.

use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::mock::{Mock, bulk_reply};
use crate::sandbox::{Sandbox, TIEBREAK, assert_has, finish};

const COUNT: &str = r#"{"name": "count", "request": {"size": 0}}"#;

/// Every request but the greeting names the one index, and the last deletes it.
#[track_caller]
fn assert_left_nothing(mock: &Mock) {
    let created = &mock.received("PUT")[0].line;
    let index = created["PUT /".len()..].split('?').next().unwrap();
    assert!(index.starts_with("tiebreak-"), "{index}");
    let all = mock.received("");
    assert!(all.iter().all(|request| request.line == "GET /" || request.line.contains(index)));
    assert!(all.last().unwrap().line.starts_with("DELETE"), "{all:?}");
}

#[test]
fn a_busy_cluster_is_asked_again_from_the_first_refused_document() {
    let mock = Mock::start(|request, earlier| match (request.line.contains("_bulk"), earlier) {
        (true, 0) => Some((429, json!({}))),
        (true, 1) => Some((200, bulk_reply(&[201, 429, 201]))),
        _ => None,
    });
    Sandbox::with_cases(&[COUNT]).expect(0, &format!("verify tiny --target {}", mock.url()));
    let sizes = mock.received("_bulk").into_iter().map(|bulk| bulk.body.lines().count() / 2);
    assert_eq!(Vec::from_iter(sizes), [3, 3, 2]);
    assert_left_nothing(&mock);
}

#[test]
fn a_request_that_trips_its_circuit_breaker_is_unsupported_and_is_not_sent_again() {
    let cause = json!({"type": "circuit_breaking_exception", "reason": "[request] Data too large"});
    let mock = Mock::start(move |request, _| {
        request.line.contains("_search").then(|| (429, json!({"error": {"root_cause": [cause]}})))
    });
    let finished =
        Sandbox::with_cases(&[COUNT]).expect(4, &format!("verify tiny --target {}", mock.url()));
    assert_has(&finished.stdout, "1 unsupported");
    assert_eq!(mock.received("_search").len(), 1);
}

#[test]
fn a_refused_document_is_named_and_the_index_is_removed() {
    let mock = Mock::start(|request, _| {
        request.line.contains("_bulk").then(|| (200, bulk_reply(&[201, 400, 201])))
    });
    let finished =
        Sandbox::with_cases(&[COUNT]).expect(4, &format!("verify tiny --target {}", mock.url()));
    assert_has(&finished.stderr, "docs.ndjson:2 was refused: some_exception");
    assert_left_nothing(&mock);
}

#[test]
fn an_error_a_failed_shard_and_silence_are_findings_and_the_rest_still_runs() {
    let mock = Mock::start(|request, earlier| match earlier {
        _ if !request.line.contains("_search") => None,
        0 => Some((500, json!({"error": {"root_cause": [{"type": "oops", "reason": "why"}]}}))),
        1 => Some((200, json!({"_shards": {"failed": 1}, "hits": {"hits": []}}))),
        2 => loop {
            thread::park();
        },
        _ => None,
    });
    let cases = ["error", "shard", "silence", "fine"].map(|name| COUNT.replace("count", name));
    let sandbox = Sandbox::with_cases(&cases.each_ref().map(String::as_str));
    let finished =
        sandbox.expect(1, &format!("verify tiny --timeout 2s --out out --target {}", mock.url()));
    for part in ["HTTP 500: oops: why", "WRONG shard", "no answer within 2s", "1 right, 3 wrong"] {
        assert_has(&finished.stdout, part);
    }
    assert_eq!(sandbox.run_file("out/run.json").findings.len(), 3);
}

#[test]
fn credentials_go_to_their_own_cluster_and_into_no_file() {
    let [ours, other] = [(); 2].map(|()| Mock::start(|_, _| None));
    let sandbox = Sandbox::with_cases(&[r#"{"name": "hits", "request": {}}"#]);
    for mock in [&ours, &other] {
        let mut command =
            sandbox.command(TIEBREAK, &format!("verify tiny --out out --target {}", mock.url()));
        let prefix = format!("TIEBREAK_127_0_0_1_{}", ours.port);
        command.env(format!("{prefix}_USER"), "me").env(format!("{prefix}_PASSWORD"), "hunter2");
        let finished = finish(1, &mut command);
        let replay = sandbox.run_file("out/run.json").findings[0].replay.clone().unwrap();
        let script = sandbox.read(&format!("{}/replay.sh", replay.split(' ').nth(2).unwrap()));
        let everything =
            [finished.stdout, finished.stderr, sandbox.read("out/run.json"), script].concat();
        assert!(!everything.contains("hunter2") && !everything.contains("bWU6aHVudGVyMg"));
    }
    let sent = |mock: &Mock| mock.received("_search")[0].authorization.clone();
    assert_eq!((sent(&ours).as_deref(), sent(&other)), (Some("Basic bWU6aHVudGVyMg=="), None));
}

#[test]
fn a_password_in_the_url_is_percent_decoded() {
    let mock = Mock::start(|_, _| None);
    let url = mock.url().replace("://", "://me:hunter%32@");
    Sandbox::with_cases(&[COUNT]).expect(0, &format!("verify tiny --target {url}"));
    let sent = mock.received("_search")[0].authorization.clone();
    assert_eq!(sent.as_deref(), Some("Basic bWU6aHVudGVyMg=="));
}

#[test]
fn a_mistyped_url_is_echoed_without_its_password() {
    for target in ["'http://me:hunter 2@127.0.0.1:1'", "me:hunter2@127.0.0.1:1"] {
        let sandbox = Sandbox::with_cases(&[COUNT]);
        let finished = sandbox.expect(2, &format!("verify tiny --target={target}"));
        assert!(!finished.stderr.contains("hunter"), "{}", finished.stderr);
    }
}

#[test]
fn a_cluster_that_turns_us_away_gives_one_line() {
    let mock = Mock::start(|_, _| Some((401, json!({}))));
    let finished = Sandbox::new().expect(4, &format!("verify --target {}", mock.url()));
    assert_eq!(finished.stderr.lines().count(), 1, "{}", finished.stderr);
    assert_has(&finished.stderr, &format!("TIEBREAK_127_0_0_1_{}_PASSWORD", mock.port));
}

#[cfg(unix)]
#[test]
fn an_interrupt_waits_for_the_write_in_flight_and_removes_the_index() {
    interrupt_a_write_that_takes(Duration::from_millis(500));
}

#[cfg(unix)]
#[test]
fn an_interrupt_gives_up_on_a_write_that_hangs() {
    interrupt_a_write_that_takes(Duration::from_hours(1));
}

#[cfg(unix)]
fn interrupt_a_write_that_takes(time: Duration) {
    let (in_flight, wait) = mpsc::channel();
    let mock = Mock::start(move |request, _| {
        if request.line.contains("_bulk") {
            in_flight.send(()).unwrap();
            thread::sleep(time);
        }
        while request.line.contains("_refresh") {
            thread::park();
        }
        None
    });
    let sandbox = Sandbox::with_cases(&[COUNT]);
    let mut child =
        sandbox.command(TIEBREAK, &format!("verify tiny --target {}", mock.url())).spawn().unwrap();
    wait.recv().unwrap();
    finish(0, Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]));
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(mock.received("DELETE").len(), 1);
}
