//! Makes a failing request smaller, on an index that is already loaded.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tiebreak_model::Search;

use super::trial::{Loaded, Specimen};

const MOST_TRIES: usize = 300;
/// Bounds the work when each try ends in a timeout.
const MOST_TIME: Duration = Duration::from_secs(10);
/// Counts that hold back how few documents can show a fault.
const COUNTS: [&str; 7] =
    ["size", "from", "max_hits", "start_offset", "track_total_hits", "buckets", "k"];

/// Takes each edit that keeps the symptom, until none does.
pub(super) fn shrink(loaded: &Loaded, mut specimen: Specimen) -> Specimen {
    let started = Instant::now();
    let mut candidates = smaller(&specimen.search);
    // After a success the edits that came before it are tried last: they have failed once.
    let (mut next, mut failures) = (0, 0);
    for _ in 0..MOST_TRIES {
        if failures >= candidates.len() || started.elapsed() > MOST_TIME {
            break;
        }
        next %= candidates.len();
        match loaded.failure(&candidates[next], &specimen.failure.symptom) {
            Some(failure) => {
                (specimen.search, specimen.failure) = (candidates.swap_remove(next), failure);
                (candidates, failures) = (smaller(&specimen.search), 0);
            }
            None => (next, failures) = (next + 1, failures + 1),
        }
    }
    specimen
}

/// Searches one edit away, the boldest first. Many are invalid, and the oracle turns those away.
pub(super) fn smaller(search: &Search) -> Vec<Search> {
    let body = &search.body;
    let mut bodies = without_a_sort_key(body);
    if body.get("aggs").is_some() && body.get("size").is_some_and(|size| size != 0) {
        bodies.push(json!({"size": 0, "aggs": body["aggs"]}));
    }
    bodies.extend(edits(body, ""));
    // A request for aggregations reads better with `size: 0` than with hits that play no part.
    bodies.retain(|edited| {
        !(body["size"] == 0 && edited.get("size").is_none() && edited.get("aggs").is_some())
    });
    let mut searches: Vec<_> =
        bodies.into_iter().map(|body| Search { body, ..search.clone() }).collect();
    if !search.params.is_empty() {
        searches.insert(0, Search { params: Default::default(), ..search.clone() });
    }
    searches
}

/// A sort key and its part of the cursor have to go together.
fn without_a_sort_key(body: &Value) -> Vec<Value> {
    let (Some(keys), Some(cursor)) = (body["sort"].as_array(), body["search_after"].as_array())
    else {
        return Vec::new();
    };
    let edit = |place| {
        let mut body = body.clone();
        body["sort"] = without(keys, place);
        body["search_after"] = without(cursor, place);
        body
    };
    (0..keys.len()).map(edit).collect()
}

fn without(items: &[Value], place: usize) -> Value {
    let others = items.iter().enumerate().filter(|(other, _)| *other != place);
    others.map(|(_, item)| item.clone()).collect()
}

/// Smaller values for `value`, which lies under `key`.
fn edits(value: &Value, key: &str) -> Vec<Value> {
    let mut edited = inner_parts(value, key);
    match value {
        // Dropping a count brings back its default, which is often larger, so that comes last.
        Value::Object(entries) => {
            let drop = |key: &String| {
                entries
                    .iter()
                    .filter(|entry| entry.0 != key)
                    .map(|(k, v)| (k, v.clone()))
                    .collect::<Value>()
            };
            let is_kept = |key: &String| {
                key == "size" && entries[key].as_u64() < Some(10) && entries[key] != 0
            };
            edited.extend(entries.keys().filter(|key| !is_kept(key)).map(drop));
            for (key, inner) in entries {
                edited
                    .extend(edits(inner, key).into_iter().map(|inner| replaced(value, key, inner)));
            }
        }
        Value::Array(items) => {
            if items.len() > 4 {
                let halves = items.chunks(items.len().div_ceil(2));
                edited.extend(halves.map(Value::from));
            }
            if (2..=8).contains(&items.len()) {
                edited.extend((0..items.len()).map(|place| without(items, place)));
            }
            for (place, item) in items.iter().enumerate().take(8) {
                edited
                    .extend(edits(item, key).into_iter().map(|item| replaced(value, place, item)));
            }
        }
        Value::Number(count) if COUNTS.contains(&key) => {
            let count = count.as_u64().unwrap_or(0);
            let mut less = vec![1, count / 2, count.saturating_sub(1)];
            less.retain(|&less| (1..count).contains(&less) && (less <= count / 2 || count <= 10));
            less.dedup();
            edited.extend(less.into_iter().map(Value::from));
        }
        _ => {}
    }
    edited
}

fn replaced(parent: &Value, at: impl serde_json::value::Index, child: Value) -> Value {
    let mut parent = parent.clone();
    parent[at] = child;
    parent
}

/// What could stand in for a value: a compound query's clauses, or an aggregation's own.
fn inner_parts(value: &Value, key: &str) -> Vec<Value> {
    let values = |object: &Value| {
        object.as_object().into_iter().flatten().map(|entry| entry.1.clone()).collect::<Vec<_>>()
    };
    if key == "aggs" {
        let aggregations = values(value);
        let inner = aggregations.iter().filter_map(|outer| outer.get("aggs").cloned());
        let options = aggregations.iter().flat_map(values);
        let counts = options.filter_map(|options| {
            Some(json!({"a": {"value_count": {"field": options.get("field")?}}}))
        });
        let is_count = aggregations.iter().all(|one| one.get("value_count").is_some());
        return inner.chain(counts.filter(|_| !is_count)).collect();
    }
    let compound = ["bool", "constant_score", "dis_max"].iter().find_map(|kind| value.get(kind));
    let clauses = compound.map(values).unwrap_or_default().into_iter();
    let mut parts: Vec<_> = clauses
        .flat_map(|clause| clause.as_array().cloned().unwrap_or(vec![clause]))
        .filter(Value::is_object)
        .collect();
    // One plain query or aggregation in place of any other makes like faults look alike.
    if matches!(key, "filter" | "query") && value.is_object() && value.get("match_all").is_none() {
        parts.insert(0, json!({"match_all": {}}));
    }
    parts
}
