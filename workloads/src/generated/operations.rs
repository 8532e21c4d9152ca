//! The pieces that the built-in operations are made of.

use serde_json::{Value, json};

use super::TIMESTAMP;
use super::timeline::Timeline;
use crate::Case;

/// How many sets of parameter values each operation has, its main one included.
pub const TAKES: usize = 4;

/// Named request bodies, for one set of parameter values.
pub type Bodies = Vec<(&'static str, Value)>;

/// Makes cases from take 0 of `bodies`, with the other takes as their variants.
///
/// Samples rotate through the variants, so they must all cost about the same.
pub fn with_variants<N: Into<String>>(bodies: impl Fn(usize) -> Vec<(N, Value)>) -> Vec<Case> {
    let mut cases: Vec<Case> =
        (bodies(0).into_iter()).map(|(name, body)| Case::new(name, body)).collect();
    for take in 1..TAKES {
        for (case, (_, body)) in cases.iter_mut().zip(bodies(take)) {
            case.add_variant(body);
        }
    }
    cases
}

/// Reads 25,000 documents in time order, as upstream's scroll reads them in index order.
pub fn scroll() -> Case {
    let body = json!({"size": 1000, "track_total_hits": false, "sort": [{TIMESTAMP: "asc"}]});
    Case { pages: 25, ..Case::new("scroll", body) }
}

/// A range of times that starts at share `from` of the corpus and holds share `width` of it.
pub fn during(timeline: &Timeline, from: f64, width: f64) -> Value {
    json!({"range": {TIMESTAMP: {
        "gte": timeline.time_at(from).to_string(),
        "lte": timeline.time_at(from + width).to_string(),
    }}})
}

pub fn between(field: &str, low: usize, high: usize) -> Value {
    json!({"range": {field: {"gte": low, "lte": high}}})
}

pub fn everything() -> Value {
    json!({"match_all": {}})
}

pub fn all_of(clauses: &[&Value]) -> Value {
    json!({"bool": {"must": clauses}})
}

/// The ten best hits by score.
pub fn top(query: &Value) -> Value {
    json!({"query": query})
}

/// The first ten hits by `field`.
pub fn sorted(query: &Value, field: &str, order: &str) -> Value {
    json!({"query": query, "sort": [{field: order}]})
}

/// `body` with one more key.
pub fn with(mut body: Value, key: &str, value: impl Into<Value>) -> Value {
    body[key] = value.into();
    body
}

pub fn uncounted(body: Value) -> Value {
    with(body, "track_total_hits", false)
}

/// The ten documents that follow the time at `share`.
pub fn page_after(timeline: &Timeline, share: f64, order: &str) -> Value {
    let cursor = json!([timeline.time_at(share).to_string()]);
    let body = uncounted(sorted(&everything(), TIMESTAMP, order));
    with(body, "search_after", cursor)
}

/// Aggregations without hits.
pub fn aggregate(query: &Value, aggs: Value) -> Value {
    json!({"size": 0, "query": query, "aggs": aggs})
}

/// One aggregation over every document.
pub fn of_all(aggregation: Value) -> Value {
    aggregate(&everything(), json!({"result": aggregation}))
}

/// A `range` aggregation, cut at `edges` and open at both ends.
pub fn ranges(field: &str, edges: &[Value]) -> Value {
    let mut ranges = vec![json!({"to": edges[0]})];
    ranges.extend((edges.windows(2)).map(|pair| json!({"from": pair[0], "to": pair[1]})));
    ranges.push(json!({"from": edges.last()}));
    json!({"range": {"field": field, "ranges": ranges}})
}

/// An aggregation that needs only a field.
pub fn over(kind: &str, field: &str) -> Value {
    json!({kind: {"field": field}})
}

/// A `date_histogram` of the timestamp.
pub fn per(unit: &str) -> Value {
    json!({"date_histogram": {"field": TIMESTAMP, "calendar_interval": unit}})
}
