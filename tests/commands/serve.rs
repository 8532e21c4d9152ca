//! `tiebreak serve`, through HTTP.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use tiebreak::serve::MAX_BODY_BYTES;

use crate::sandbox::{Sandbox, TIEBREAK, assert_has};

struct Server {
    child: Child,
    url: String,
    sandbox: Sandbox,
}

impl Server {
    fn start() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("data/mine.txt", "not the server's");
        let mut command = sandbox.command(TIEBREAK, "serve --port 0 --data data");
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim().strip_prefix("Listening on ").unwrap().to_owned();
        Self { child, url, sandbox }
    }

    /// `call` is a method and a path.
    fn send_as(&self, media_type: &str, call: &str, body: &str) -> (u16, Value) {
        let (method, path) = call.split_once(' ').unwrap();
        let request =
            ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = request.header("content-type", media_type).body(body).unwrap();
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build();
        let mut response = config.new_agent().run(request).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        (response.status().as_u16(), serde_json::from_str(&text).unwrap_or_default())
    }

    fn send(&self, call: &str, body: &str) -> (u16, Value) {
        self.send_as("application/json", call, body)
    }

    #[track_caller]
    fn ok(&self, call: &str, body: &str) -> Value {
        let (status, answer) = self.send(call, body);
        assert_eq!(status, 200, "{call}: {answer}");
        answer
    }

    fn bulk(&self, path: &str, lines: &[Value]) -> Value {
        self.ok(
            &format!("POST {path}"),
            &String::from_iter(lines.iter().map(|line| format!("{line}\n"))),
        )
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // It has already ended in the test that stops it.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

const INDEX: &str = r#"{
    "settings": {"index": {"number_of_replicas": 0, "refresh_interval": -1, "codec": "best_compression"}},
    "mappings": {"properties": {"v": {"type": "long"}}}
}"#;

#[test]
fn writes_keep_their_ids_and_show_after_a_refresh() {
    let server = Server::start();
    server.ok("PUT /logs", INDEX);
    let reply = server.bulk(
        "/logs/_bulk?filter_path=errors,items.*.status",
        &[
            json!({"index": {"_id": "b"}}),
            json!({"v": 9}),
            json!({"index": {}}),
            json!({"word": "new field"}),
            json!({"index": {"_id": "b"}}),
            json!({"v": 2}),
            json!({"create": {"_id": "b"}}),
            json!({"v": 3}),
            json!({"index": {"_id": "bad"}}),
            json!({"other": 1, "v": "word"}),
            json!({"create": {"_id": "0"}}),
            json!({"v": 1, "other": "not a number"}),
            json!({"index": {"_id": "gone"}}),
            json!({"v": 0}),
            json!({"delete": {"_id": "gone"}}),
            json!({"delete": {"_id": "gone"}}),
        ],
    );
    let items = reply["items"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|item| item.as_object().unwrap().values());
    assert_eq!(
        Value::from_iter(items.map(|item| item["status"].clone())),
        json!([201, 201, 200, 409, 400, 201, 201, 200, 404])
    );
    assert_eq!(reply["errors"], true);

    assert_eq!(server.ok("GET /logs/_count", "")["count"], 0);
    server.ok("POST /logs/_refresh", "");
    assert_eq!(
        server.ok("POST /log*/_count", r#"{"query": {"match": {"word": "new"}}}"#)["count"],
        1
    );
    let path = "POST /logs/_search?request_cache=false&search_type=dfs_query_then_fetch&filter_path=hits.hits,-**._source";
    let hit = |id, value| json!({"_index": "logs", "_id": id, "_score": null, "sort": [value]});
    assert_eq!(
        server.ok(path, r#"{"sort": ["v"]}"#),
        json!({"hits": {"hits": [hit("0", 1), hit("b", 2), hit("1", i64::MAX)]}})
    );
}

#[test]
fn flushes_cut_segments_and_a_force_merge_joins_them() {
    let server = Server::start();
    for value in 0..3 {
        server.bulk("/_bulk", &[json!({"index": {"_index": "made"}}), json!({"v": value})]);
        server.ok("POST /made/_flush", "");
    }
    assert_eq!(server.ok("GET /made/_count", "")["count"], 3);
    let segments =
        || server.ok("GET /made/_stats", "")["_all"]["total"]["segments"]["count"].clone();
    assert_eq!(segments(), 3);
    server.ok("POST /made/_forcemerge?max_num_segments=1", "");
    assert_eq!(segments(), 1);
    server.ok("DELETE /made", "");
    assert_eq!(server.send("GET /made/_count", "").0, 404);
}

#[test]
fn bad_calls_get_errors_in_opensearchs_shape_and_change_nothing() {
    let server = Server::start();
    server.ok("PUT /logs", INDEX);
    let half_bulk = "{\"index\":{}}\n{\"v\":1}\n{\"upsert\":{}}\n{}\n";
    for (call, body, status, cause) in [
        ("PUT /logs", "", 400, "already exists"),
        ("PUT /Logs", "", 400, "lower case"),
        ("PUT /other", r#"{"settings": {"colour": 1}}"#, 400, "colour"),
        ("POST /absent/_search", "", 404, "absent"),
        ("POST /logs/_search", "{", 400, "EOF"),
        ("POST /logs/_search", r#"{"sise": 1}"#, 400, "sise"),
        ("POST /logs/_search?scroll=1m", "", 400, "unsupported"),
        ("POST /logs/_refresh?colour=1", "", 400, "colour"),
        ("POST /logs/_bulk?refresh", half_bulk, 400, "line 3"),
        ("POST /logs/_bulk", "{\"index\":{}}\n{}", 400, "newline"),
        ("GET /_cat/indices", "", 400, "unsupported"),
        ("POST /logs/_search", &" ".repeat(MAX_BODY_BYTES + 1), 413, "at most"),
    ] {
        let (actual, answer) = server.send(call, body);
        assert_eq!((actual, &answer["status"]), (status, &json!(status)), "{call}: {answer}");
        assert_has(answer["error"]["root_cause"][0]["reason"].as_str().unwrap(), cause);
    }
    assert_eq!(server.send_as("text/plain", "POST /logs/_search", "{}").0, 406);
    server.ok("POST /_refresh", "");
    assert_eq!(server.ok("GET /_count", "")["count"], 0);
}

#[test]
fn a_port_in_use_is_a_failed_set_up() {
    let server = Server::start();
    let port = server.url.rsplit(':').next().unwrap();
    assert_has(&server.sandbox.expect(4, &format!("serve --port {port}")).stderr, "cannot listen");
}

#[cfg(unix)]
#[test]
fn stopping_the_server_removes_its_files_and_no_others() {
    let mut server = Server::start();
    server.bulk("/logs/_bulk?refresh=true", &[json!({"index": {}}), json!({"v": 1})]);
    crate::sandbox::finish(
        0,
        &mut server.sandbox.command("sh", &format!("-c 'kill {}'", server.child.id())),
    );
    assert_eq!(server.child.wait().unwrap().code(), Some(130));
    let left =
        server.sandbox.path("data").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(Vec::from_iter(left), ["mine.txt"]);
}
