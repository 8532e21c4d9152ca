//! A pretend cluster on loopback, which answers as a test tells it to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Received {
    /// The method and the path.
    pub line: String,
    pub authorization: Option<String>,
    pub body: String,
}

/// Given a request and how many with the same first line came before it, a reply other than the
/// usual one.
type Behaviour = dyn Fn(&Received, usize) -> Option<(u16, Value)> + Send + Sync;

pub struct Mock {
    pub port: u16,
    log: Arc<Mutex<Vec<Received>>>,
}

impl Mock {
    /// Unless `behave` says otherwise, every write succeeds and every search counts three documents.
    pub fn start(
        behave: impl Fn(&Received, usize) -> Option<(u16, Value)> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { port: listener.local_addr().unwrap().port(), log: Arc::default() };
        let (log, behave) = (mock.log.clone(), Arc::new(behave));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (log, behave) = (log.clone(), behave.clone());
                thread::spawn(move || converse(&stream, &log, &*behave));
            }
        });
        mock
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn received(&self, part: &str) -> Vec<Received> {
        let log = self.log.lock().unwrap();
        log.iter().filter(|request| request.line.contains(part)).cloned().collect()
    }
}

fn converse(mut stream: &TcpStream, log: &Mutex<Vec<Received>>, behave: &Behaviour) -> Option<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let head: Vec<_> = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let header =
            |name: &str| head.iter().find_map(|line| Some(line.strip_prefix(name)?.to_owned()));
        let mut body =
            vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        let request = Received {
            line: head.first()?.replace(" HTTP/1.1", ""),
            authorization: header("authorization: "),
            body: String::from_utf8(body).unwrap(),
        };
        let earlier = {
            let mut log = log.lock().unwrap();
            log.push(request.clone());
            log.iter().filter(|other| other.line == request.line).count() - 1
        };
        let (status, reply) = behave(&request, earlier).unwrap_or_else(|| (200, usual(&request)));
        let reply = reply.to_string();
        let response =
            format!("HTTP/1.1 {status} -\r\ncontent-length: {}\r\n\r\n{reply}", reply.len());
        stream.write_all(response.as_bytes()).ok()?;
    }
}

pub fn bulk_reply(statuses: &[u16]) -> Value {
    let item = |status| json!({"index": {"status": status, "error": {"type": "some_exception", "reason": "no"}}});
    json!({"items": Vec::from_iter(statuses.iter().map(item))})
}

fn usual(request: &Received) -> Value {
    match request.line.as_str() {
        "GET /" => json!({"version": {"distribution": "opensearch", "number": "3.5.0"}}),
        line if line.contains("_bulk") => {
            bulk_reply(&vec![201; request.body.matches("\"_id\"").count()])
        }
        line if line.contains("_search") => {
            json!({"hits": {"total": {"value": 3, "relation": "eq"}, "hits": []}})
        }
        _ => json!({"shards_acknowledged": true, "_shards": {"failed": 0}}),
    }
}
