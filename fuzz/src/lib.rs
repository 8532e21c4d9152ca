//! What the fuzz targets share: the conformance suites, as mappings and data to aim at.

use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use serde_json::Value;
use tiebreak_model::{Dataset, Layout, Request, Rules, Search};

/// In the order in which `run` numbers its seed inputs.
const SUITES: [&str; 8] =
    ["histogram", "index_sort", "ingest", "query", "refused", "score", "sort", "terms_metrics"];

pub static DATASETS: LazyLock<[Dataset; 8]> = LazyLock::new(|| SUITES.map(open));

fn open(suite: &str) -> Dataset {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/data/conformance/seed-1");
    let read = |name| fs::read_to_string(folder.join(suite).join(name)).unwrap();
    let docs: Vec<String> = read("docs.ndjson").lines().map(String::from).collect();
    Dataset::new(
        serde_json::from_str(&read("index.json")).unwrap(),
        Layout::default(),
        Arc::new(docs),
    )
    .unwrap()
}

/// An input is one byte that picks a suite, then text.
pub fn split(input: &[u8]) -> Option<(usize, &str)> {
    let (suite, text) = input.split_first()?;
    Some((usize::from(*suite) % SUITES.len(), std::str::from_utf8(text).ok()?))
}

/// Parses `body` under each set of rules. A refusal is fine, and a panic or a hang is not.
pub fn parse(suite: usize, body: Value) {
    let search = Search::new(body);
    for rules in [Rules::Reference, Rules::OpenSearch] {
        let _ = Request::parse(&search, &DATASETS[suite].mapping, rules);
    }
}
