//! Names for what a request and an index use. They describe both coverage and causes.

use std::collections::BTreeSet;

use serde_json::Value;
use tiebreak_model::{Dataset, Document, FieldKind, MergePolicy, Search};

type Features = BTreeSet<String>;

const TOP_KEYS: [&str; 5] = ["search_after", "collapse", "track_scores", "_source", "sort_by"];
/// Options that choose another path through an engine, as a size or a bound does not.
const OPTIONS: [&str; 12] = [
    "missing",
    "order",
    "offset",
    "time_zone",
    "extended_bounds",
    "hard_bounds",
    "min_doc_count",
    "after",
    "missing_bucket",
    "keyed",
    "format",
    "minimum_interval",
];
const METRICS: [&str; 6] = ["min", "max", "sum", "avg", "stats", "value_count"];

pub fn of_request(search: &Search) -> Features {
    let body = &search.body;
    let mut features = Features::new();
    let is_used = |key: &&str| body.get(key).is_some_and(|value| *value != false);
    features.extend(TOP_KEYS.into_iter().filter(is_used).map(String::from));
    features.extend(search.params.get("search_type").cloned());
    if search.is_quickwit_form() {
        features.insert("Quickwit form".into());
    }
    add_query(&mut features, &body["query"]);
    add_sort(&mut features, &body["sort"]);
    add_aggregations(&mut features, body, false);
    features
}

/// Whether a feature often just steers a request on to a faulty path that a plainer one also takes.
pub fn is_detail(feature: &str) -> bool {
    let kinds = [
        " query",
        " sub-aggregation",
        "query_then_fetch",
        "_source",
        "track_scores",
        "segments",
        "merges",
    ];
    OPTIONS.contains(&feature) || kinds.iter().any(|kind| feature.ends_with(kind))
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

fn add_query(features: &mut Features, query: &Value) {
    for (kind, body) in entries(query).filter(|(kind, _)| *kind != "match_all") {
        features.insert(format!("{kind} query"));
        if matches!(&**kind, "bool" | "constant_score" | "dis_max" | "hybrid") {
            let clauses = entries(body).flat_map(|(_, clauses)| one_or_many(clauses));
            clauses.for_each(|clause| add_query(features, clause));
        }
    }
}

fn add_sort(features: &mut Features, sort: &Value) {
    let keys = one_or_many(sort);
    match keys.len() {
        0 => return,
        1 => features.insert("sort".into()),
        _ => features.insert("sort on several keys".into()),
    };
    for (_, options) in keys.iter().flat_map(entries) {
        features.extend(options.get("mode").map(|_| "sort mode".into()));
        let is_value =
            options.get("missing").is_some_and(|missing| missing != "_first" && missing != "_last");
        features.extend(is_value.then(|| "sort missing value".into()));
    }
}

fn add_aggregations(features: &mut Features, parent: &Value, is_nested: bool) {
    for (_, aggregation) in entries(&parent["aggs"]) {
        add_aggregations(features, aggregation, true);
        for (kind, options) in entries(aggregation).filter(|(kind, _)| *kind != "aggs") {
            let kind = if METRICS.contains(&&**kind) { "metric" } else { kind };
            features.insert(format!("{kind} {}aggregation", if is_nested { "sub-" } else { "" }));
            match kind {
                "filter" => add_query(features, options),
                "filters" => {
                    let (listed, named) =
                        (one_or_many(&options["filters"]), entries(&options["filters"]));
                    match options["filters"].is_array() {
                        true => listed.iter().for_each(|query| add_query(features, query)),
                        false => named.for_each(|(_, query)| add_query(features, query)),
                    }
                }
                _ => add_options(features, options),
            }
            let sources = one_or_many(&options["sources"]).iter().flat_map(entries);
            sources
                .flat_map(|(_, source)| entries(source))
                .for_each(|(_, options)| add_options(features, options));
        }
    }
}

fn add_options(features: &mut Features, options: &Value) {
    features.extend(OPTIONS.into_iter().filter(|key| options.get(key).is_some()).map(String::from));
}

/// The layout of an index, and the types of its fields.
pub fn of_index(dataset: &Dataset) -> Features {
    let types = dataset.mapping.fields.iter().map(|field| format!("{} field", field.type_name));
    of_layout(dataset).into_iter().chain(types).collect()
}

fn of_layout(dataset: &Dataset) -> Features {
    let Dataset { mapping, layout, .. } = dataset;
    let writes = dataset.write_count();
    named([
        ("shards", mapping.shards > 1),
        ("index sort", !mapping.index_sort.is_empty()),
        ("segments", !layout.flush_after.is_empty() || layout.flush_every < writes),
        ("splits", !layout.split_after.is_empty() || layout.split_every < writes),
        ("deletes", !layout.delete.is_empty() || !layout.update.is_empty()),
        ("merges", layout.merge != MergePolicy::None),
    ])
}

/// What is left of an index after shrinking is what the fault needs.
pub fn of_shrunk_index(dataset: &Dataset) -> Features {
    const MOST_READ: u64 = 100_000;
    let fields = &dataset.mapping.fields;
    let (mut has_gaps, mut has_arrays, mut document) = (false, false, Document::default());
    let mut note = |write, source: &str| {
        dataset.parse(write, source, &mut document)?;
        for (id, _) in fields.iter().enumerate().filter(|(_, field)| field.kind.is_sortable()) {
            let values = document.values.iter().filter(|value| value.0 == id).count();
            (has_gaps, has_arrays) = (has_gaps || values == 0, has_arrays || values > 1);
        }
        Ok(())
    };
    // The oracle has read these documents already, and an error would only leave a name out.
    dataset.read_writes(0..dataset.write_count().min(MOST_READ), &mut note).ok();
    let has = |kind| fields.iter().any(|field| field.kind == kind);
    let mut features = named([
        ("missing values", has_gaps),
        ("arrays", has_arrays),
        ("unsigned_long", has(FieldKind::UnsignedLong)),
    ]);
    features.extend(of_layout(dataset));
    features
}

fn named<const N: usize>(features: [(&str, bool); N]) -> Features {
    let present = features.into_iter().filter(|feature| feature.1);
    present.map(|feature| feature.0.to_owned()).collect()
}
