//! A random mapping, with documents and a layout.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use tiebreak_model::{Dataset, DatasetError, Layout};

use super::columns::Column;
use super::dice::Dice;
use super::{Profile, layout};

/// Each field's weight, name and type.
const FIELDS: [(u32, (&str, &str)); 17] = [
    (8, ("n", "long")),
    (3, ("m", "long")),
    (5, ("i", "integer")),
    (1, ("s", "short")),
    (3, ("u", "unsigned_long")),
    (4, ("d", "double")),
    (4, ("f", "float")),
    (9, ("@timestamp", "date")),
    (4, ("t", "date")),
    (3, ("b", "boolean")),
    (8, ("k", "keyword")),
    (3, ("o.k", "keyword")),
    (3, ("ip", "ip")),
    (6, ("text", "text")),
    (1, ("title", "text")),
    (1, ("log", "match_only_text")),
    (2, ("v", "knn_vector")),
];

/// Counts of documents at which engines change how they store or search.
pub(super) const EDGES: [usize; 9] = [64, 128, 512, 1024, 2048, 4096, 8192, 10_000, 32_768];

#[derive(Clone, Debug, PartialEq)]
pub struct RandomIndex {
    /// The create-index body.
    pub index_body: Value,
    pub docs: Vec<Value>,
    pub layout: Layout,
}

impl RandomIndex {
    pub fn generate(seed: u64, profile: &Profile) -> Self {
        let dice = Dice::new(seed, 0);
        let doc_count = match dice.range(0..100) {
            0..2 => dice.range(0..=1),
            2..35 => dice.range(2..=30),
            35..60 => dice.range(30..=400),
            _ => {
                let fitting = EDGES.partition_point(|&edge| edge < profile.max_docs).max(1);
                let edge = dice.pick(&EDGES[..fitting]);
                edge + dice.pick(&[0, 1, 2, edge / 16, dice.range(0..2 * edge)]) - 1
            }
        };
        Self::with_docs(seed, profile, doc_count.min(profile.max_docs))
    }

    /// An index of exactly `doc_count` documents, whatever the profile's limit.
    pub fn with_docs(seed: u64, profile: &Profile, doc_count: usize) -> Self {
        let dice = Dice::new(seed, 1);
        let mut layout = layout::cuts(&dice, profile, doc_count);
        let cuts = [&layout.flush_after[..], &layout.split_after].concat();
        let mut columns: Vec<Column> = Vec::new();
        for _ in 0..dice.range(2..=8) {
            let (name, type_name) = dice.weighted(&FIELDS);
            let is_allowed = type_name != "knn_vector" || !profile.portable;
            if is_allowed && columns.iter().all(|column| column.name != name) {
                columns.push(Column::generate(&dice, name, type_name, doc_count, &cuts));
            }
        }
        let document = |position| {
            let entry =
                |column: &Column| Some((column.name.clone(), column.value(&dice, position)?));
            Value::Object(columns.iter().filter_map(entry).collect())
        };
        let docs: Vec<Value> = (0..doc_count).map(document).collect();
        layout::add_changes(&dice, &mut layout, &docs, &columns, document);

        let shards = match dice.chance(0.55) {
            true => 1,
            false => dice.pick(&[2, 3, dice.range(1..=profile.max_shards)]).min(profile.max_shards),
        };
        let mut settings = json!({"index.number_of_shards": shards});
        let sortable =
            Vec::from_iter(columns.iter().filter(|column| can_sort_index(column, profile)));
        if !sortable.is_empty() && dice.chance(0.35) {
            add_index_sort(&dice, &mut settings, sortable.clone());
        }
        if !sortable.is_empty() && !profile.portable && dice.chance(0.1) {
            layout.route_by = Some(dice.pick(&sortable).name.clone());
        }
        let properties: Map<_, _> =
            columns.into_iter().map(|column| (column.name, column.definition)).collect();
        let index_body =
            json!({"settings": settings, "mappings": {"dynamic": false, "properties": properties}});
        Self { index_body, docs, layout }
    }

    pub fn dataset(&self) -> Result<Dataset, DatasetError> {
        let sources: Vec<String> = self.docs.iter().map(Value::to_string).collect();
        Dataset::new(self.index_body.clone(), self.layout.clone(), Arc::new(sources))
    }
}

fn can_sort_index(column: &Column, profile: &Profile) -> bool {
    match column.type_name() {
        "text" | "match_only_text" | "knn_vector" => false,
        "unsigned_long" => !profile.portable,
        _ => true,
    }
}

fn add_index_sort(dice: &Dice, settings: &mut Value, mut columns: Vec<&Column>) {
    dice.shuffle(&mut columns);
    columns.truncate(dice.pick(&[1, 1, 2, 3]));
    settings["index.sort.field"] = columns.iter().map(|column| column.name.as_str()).collect();
    let each =
        |choices: [&'static str; 2]| Vec::from_iter(columns.iter().map(|_| dice.pick(&choices)));
    dice.maybe(0.8, settings, "index.sort.order", || each(["asc", "desc"]));
    dice.maybe(0.25, settings, "index.sort.mode", || each(["min", "max"]));
    dice.maybe(0.3, settings, "index.sort.missing", || each(["_first", "_last"]));
}
