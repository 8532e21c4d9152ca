//! One random field: its mapping, and its value in each document.

use serde_json::{Value, json};
use tiebreak_model::dates::DateFormat;

use super::dice::Dice;
use super::pools;

const DATE_FORMATS: [&str; 7] = [
    "epoch_millis",
    "epoch_second",
    "strict_date_optional_time||epoch_second",
    "yyyy-MM-dd HH:mm:ss.SSS",
    "dd/MM/yyyy HH:mm:ss||epoch_millis",
    "basic_date_time",
    "strict_date",
];

pub struct Column {
    pub name: String,
    pub definition: Value,
    pool: Vec<Value>,
    arrival: Arrival,
    presence: Presence,
    /// The share of documents that have an array.
    array_share: f64,
    doc_count: usize,
}

#[derive(Clone, Copy)]
enum Arrival {
    Sorted,
    Reversed,
    NearlySorted,
    /// Sorted within each stretch of this many documents, so that segments overlap.
    Sawtooth(usize),
    Shuffled,
    /// Shuffled, with most documents on the first few values.
    Skewed,
}

#[derive(Clone, Copy)]
enum Presence {
    Share(f64),
    /// Every other stretch of this many documents has no value.
    Runs(usize),
    /// No value between these positions, which can be a whole segment.
    Gap(usize, usize),
}

impl Column {
    /// `cuts` are the positions at which segments end.
    pub fn generate(
        dice: &Dice,
        name: &str,
        type_name: &str,
        doc_count: usize,
        cuts: &[u64],
    ) -> Self {
        let many = doc_count.max(2);
        let distinct =
            dice.pick(&[1, 2, 3, 3, 5, 8, 20, 20, 70, 300, many / 8 + 1, many, many]).min(2 * many);
        let mut definition = json!({"type": type_name});
        let pool = pool(dice, &mut definition, distinct);
        let edge = || match cuts {
            [_, ..] if dice.chance(0.7) => dice.pick(cuts) as usize,
            _ => dice.pick(&[0, doc_count, dice.range(0..=doc_count)]),
        };
        let stretch = || dice.pick(&[3, 64, 512, 4096, many / 3 + 1]).min(many / 2);
        let (one, other) = (edge(), edge());
        let sorted_weight = if type_name == "date" { 6 } else { 2 };
        Self {
            name: name.to_owned(),
            arrival: dice.weighted(&[
                (sorted_weight, Arrival::Sorted),
                (2, Arrival::Reversed),
                (sorted_weight, Arrival::NearlySorted),
                (1, Arrival::Sawtooth(stretch())),
                (4, Arrival::Shuffled),
                (3, Arrival::Skewed),
            ]),
            presence: dice.weighted(&[
                (20, Presence::Share(1.0)),
                (3, Presence::Share(1.0 - 1.0 / many as f64)),
                (8, Presence::Share(0.8)),
                (3, Presence::Share(0.2)),
                (1, Presence::Share(0.0)),
                (3, Presence::Runs(stretch())),
                (4, Presence::Gap(one.min(other), one.max(other))),
            ]),
            array_share: match type_name {
                "knn_vector" => 0.0,
                _ => dice.weighted(&[(14, 0.0), (1, 1.0 / many as f64), (4, 0.3), (1, 1.0)]),
            },
            definition,
            pool,
            doc_count,
        }
    }

    pub fn type_name(&self) -> &str {
        self.definition["type"].as_str().expect("a definition has a type")
    }

    /// What the document at `position` holds under the field's name, if anything.
    pub fn value(&self, dice: &Dice, position: usize) -> Option<Value> {
        let is_present = match self.presence {
            Presence::Share(share) => dice.chance(share),
            Presence::Runs(length) => (position / length).is_multiple_of(2),
            Presence::Gap(start, end) => !(start..end).contains(&position),
        };
        if !is_present {
            let may_be_empty = self.type_name() != "knn_vector" && dice.chance(0.1);
            return may_be_empty.then(|| dice.pick(&[Value::Null, json!([])]));
        }
        let first = self.place(dice, position);
        if !dice.chance(self.array_share) {
            return Some(self.pool[first].clone());
        }
        let last = self.pool.len() - 1;
        let another = || dice.pick(&[first, last.min(first + 1), dice.range(0..=last)]);
        let places = dice.several(0, 3, another).into_iter().chain([first]);
        Some(places.map(|place| self.pool[place].clone()).collect())
    }

    /// Where in the pool the document's value is.
    fn place(&self, dice: &Dice, position: usize) -> usize {
        let (size, last) = (self.pool.len(), self.pool.len() - 1);
        let in_order = |position: usize| last.min(position * size / self.doc_count.max(1));
        match self.arrival {
            Arrival::Sorted => in_order(position),
            Arrival::Reversed => last - in_order(position),
            Arrival::NearlySorted if dice.chance(0.002) => dice.range(0..size),
            Arrival::NearlySorted => in_order(position + dice.range(0..=3 + self.doc_count / 200)),
            Arrival::Sawtooth(length) => position % length * size / length,
            Arrival::Shuffled => dice.range(0..size),
            Arrival::Skewed => (dice.range(0.0..1.0f64).powi(5) * size as f64) as usize,
        }
    }
}

/// Draws `count` values for a field, and the mapping parameters that go with them.
fn pool(dice: &Dice, definition: &mut Value, count: usize) -> Vec<Value> {
    let type_name = definition["type"].as_str().expect("a definition has a type").to_owned();
    let pool = match type_name.as_str() {
        "double" | "float" => pools::floats(dice, &type_name, count),
        "date" => {
            dice.maybe(0.3, definition, "format", || dice.pick(&DATE_FORMATS));
            let format = definition["format"].as_str().map(DateFormat::new);
            pools::dates(
                dice,
                &format.map_or_else(DateFormat::default, |format| {
                    format.expect("the formats are valid")
                }),
                count,
            )
        }
        "boolean" => vec![json!(false), json!(true)],
        "keyword" => {
            dice.maybe(0.1, definition, "use_similarity", || true);
            dice.maybe(0.05, definition, "ignore_above", || 2);
            pools::keywords(dice, count)
        }
        "ip" => pools::addresses(dice, count),
        "text" | "match_only_text" => {
            dice.maybe(0.2, definition, "fields", || json!({"raw": {"type": "keyword"}}));
            return pools::texts(dice, count.clamp(5, 2000));
        }
        "knn_vector" => {
            let dimension = dice.pick(&[1, 2, 3, 17]);
            definition["dimension"] = json!(dimension);
            definition["space_type"] = json!(dice.pick(&["cosinesimil", "innerproduct"]));
            return dice.several(count, count, || pools::vector(dice, dimension));
        }
        _ => pools::integers(dice, &type_name, count),
    };
    if !matches!(type_name.as_str(), "keyword" | "ip" | "boolean") {
        dice.maybe(0.3, definition, "skip_list", || dice.chance(0.7));
    }
    dice.maybe(0.04, definition, "null_value", || dice.pick(&pool));
    pool
}
