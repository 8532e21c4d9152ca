//! `exec:` targets and `tiebreak worker`.

use crate::sandbox::{Sandbox, TIEBREAK, assert_has};

#[test]
fn a_worker_answers_as_the_engine_does_in_process() {
    let sandbox = Sandbox::new();
    let search = |target: &str| {
        sandbox
            .expect(0, &format!("search http_logs --docs 3000 --shards 2 --target \"{target}\""))
            .stdout
    };
    assert_eq!(search(&format!("exec:'{TIEBREAK}' worker")), search("engine"));
}

#[cfg(unix)]
#[test]
fn a_crash_a_hang_and_nonsense_are_findings_and_the_program_is_restarted() {
    let case =
        |name, from| format!(r#"{{"name": "{name}", "request": {{"size": 0, "from": {from}}}}}"#);
    let cases = [case("crash", 1), case("hang", 2), case("nonsense", 3), case("fine", 4)];
    let sandbox = Sandbox::with_cases(&cases.each_ref().map(String::as_str));
    let script = r#"
        while read -r line; do case $line in
          *'"hello"'*) echo '{"ok": {"version": "1", "rules": "reference", "setup": "",
            "promises": {"addresses": false, "exact": true, "totals": false}}}' | tr -d '\n'; echo ;;
          *'"load"'*) echo '{"progress": 3}'; echo '{"ok": {}}' ;;
          *'"search"'*'"from":1'*) exit 7 ;;
          *'"search"'*'"from":2'*) read -r never ;;
          *'"search"'*'"from":3'*) echo 'Segment opened' ;;
          *'"search"'*) echo '{"ok": {"response": {"hits": {"hits": []}}, "took_nanos": 5}}' ;;
          *'"rewrite"'*'"from":4'*) exit 9 ;;
          *) echo '{"unsupported": "that"}' ;;
        esac; done"#;
    sandbox.write("engine.sh", script);
    let finished = sandbox.expect(1, "verify tiny --timeout 3s --target 'exec:sh engine.sh'");
    for part in ["exit status: 7", "no answer within 3s", "Segment opened", "1 right, 3 wrong"] {
        assert_has(&finished.stdout, part);
    }
    assert_has(&finished.stderr, "failed on `rewrite`");
}

#[test]
fn a_program_that_cannot_start_checks_nothing() {
    let finished = Sandbox::new().expect(4, "verify --target exec:./absent");
    assert_has(&finished.stderr, "cannot start `./absent`");
}
