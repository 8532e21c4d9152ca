//! Random aggregations, nested.

use serde_json::{Map, Value, json};
use tiebreak_model::{FieldKind, Scalar};

use super::Requests;
use super::samples::{Sample, as_f64};
use super::values::write_raw;

/// About how many buckets one aggregation may make, with those below it.
const BUCKET_BUDGET: usize = 1500;
const DEEPEST: usize = 2;
const METRICS: [&str; 7] = ["min", "max", "sum", "avg", "stats", "value_count", "cardinality"];

impl Requests {
    pub(super) fn aggregations(&self) -> Value {
        self.level(0, BUCKET_BUDGET)
    }

    fn level(&self, depth: usize, budget: usize) -> Value {
        let names = &["a", "b", "c"][..self.dice.weighted(&[(8, 1), (2, 2), (1, 3)])];
        let entry = |name: &&str| ((*name).to_owned(), self.aggregation(depth, budget));
        Value::Object(names.iter().map(entry).collect())
    }

    fn aggregation(&self, depth: usize, budget: usize) -> Value {
        let dice = &self.dice;
        if dice.chance(if depth == 0 {
            0.12
        } else if depth < DEEPEST {
            0.6
        } else {
            0.9
        }) {
            return self.metric();
        }
        let has_subs = depth < DEEPEST && dice.chance(0.55);
        let most = if has_subs { budget.isqrt().max(2) } else { budget };
        let subs = if has_subs { self.level(depth + 1, most) } else { json!({}) };
        let (name, options) = match dice.range(0..100) {
            0..24 => ("date_histogram", self.date_histogram(most, &subs)),
            24..32 => ("auto_date_histogram", self.auto_date_histogram(most)),
            32..43 => ("histogram", self.histogram(most, &subs)),
            43..55 => ("range", self.ranges(Sample::is_number)),
            55..60 => ("date_range", self.ranges(Sample::is_date)),
            60..66 => ("multi_terms", self.multi_terms(most, &subs)),
            66..75 if depth == 0 => ("composite", self.composite(most)),
            75..79 => ("significant_terms", self.significant_terms(most)),
            79..82 => ("filter", Some(self.query(1))),
            82..85 => ("filters", Some(self.filters())),
            _ => ("terms", None),
        };
        let mut aggregation = match options {
            Some(options) => json!({name: options}),
            None => json!({"terms": self.terms_aggregation(most, &subs)}),
        };
        // A server lists every term under each bucket of a shard, which is slow enough to pass
        // for a hang when all buckets are kept.
        if self.profile.portable && subs.to_string().contains(r#""min_doc_count":0"#) {
            let options = aggregation.as_object_mut().into_iter().flat_map(Map::values_mut);
            options
                .filter_map(Value::as_object_mut)
                .for_each(|it| drop(it.shift_remove("shard_size")));
        }
        if has_subs {
            aggregation["aggs"] = subs;
        }
        aggregation
    }

    fn metric(&self) -> Value {
        let name = self.dice.pick(&METRICS);
        let is_count = matches!(name, "value_count" | "cardinality");
        let suits = |sample: &Sample| match sample.kind() {
            FieldKind::Boolean => is_count || !self.profile.portable,
            kind => is_count && kind.is_sortable() || sample.is_number() || sample.is_date(),
        };
        json!({name: self.values_option(self.field(suits).filter(|_| self.dice.chance(0.98)))})
    }

    /// `field`, and now and then `missing`. Without a sample, the field is an unmapped one.
    pub(super) fn values_option(&self, sample: Option<&Sample>) -> Value {
        let mut options = json!({"field": sample.map_or("unmapped", Sample::name)});
        if let Some(sample) = sample {
            // A stand-in far from the data would make a histogram too long.
            self.dice.maybe(0.15, &mut options, "missing", || {
                match self.held_value(sample) {
                    // OpenSearch does not round it to a `float` field's 32 bits.
                    float @ Scalar::Float(_) => write_raw(&float),
                    other => self.write(sample, &other),
                }
            });
        }
        options
    }

    fn ranges(&self, suits: fn(&Sample) -> bool) -> Option<Value> {
        let (dice, sample) = (&self.dice, self.field(suits)?);
        let mut bounds = dice.several(1, 6, || self.value(sample));
        if dice.chance(0.75) {
            bounds.sort_by(|left, right| as_f64(left).total_cmp(&as_f64(right)));
        }
        let mut bounds =
            Vec::from_iter(bounds.iter().map(|bound| Some(self.write_bound(sample, bound))));
        bounds.insert(0, None);
        bounds.push(None);
        let range = |pair: &[Option<Value>]| {
            let sides = ["from", "to"].into_iter().zip(pair);
            Value::Object(
                sides.filter_map(|(side, bound)| Some((side.to_owned(), bound.clone()?))).collect(),
            )
        };
        let mut ranges = Vec::from_iter(bounds.windows(2).map(range));
        dice.shuffle(&mut ranges);
        ranges.truncate(dice.pick(&[1, 2, 9, 9]));
        let mut options = self.values_option(Some(sample));
        if dice.chance(0.15) {
            ranges.iter_mut().zip('a'..).for_each(|(range, key)| range["key"] = json!(key));
            options["keyed"] = json!(dice.chance(0.5));
        }
        options["ranges"] = ranges.into();
        Some(options)
    }

    fn filters(&self) -> Value {
        let dice = &self.dice;
        let queries = dice.several(1, 3, || self.query(1));
        let mut options = match dice.chance(0.5) {
            true => json!({"filters": queries}),
            false => {
                json!({"filters": Map::from_iter(["z", "y", "x"].map(String::from).into_iter().zip(queries))})
            }
        };
        dice.maybe(0.4, &mut options, "other_bucket", || true);
        options
    }

    fn terms_aggregation(&self, most: usize, subs: &Value) -> Value {
        let mut options =
            self.values_option(self.sortable_field().filter(|_| self.dice.chance(0.98)));
        self.add_sizes(&mut options, most);
        self.dice.maybe(0.2, &mut options, "min_doc_count", || self.dice.pick(&[0, 0, 2, 5]));
        self.add_order(0.5, &mut options, subs);
        options
    }

    fn multi_terms(&self, most: usize, subs: &Value) -> Option<Value> {
        self.sortable_field()?;
        let mut options =
            json!({"terms": self.dice.several(2, 3, || self.values_option(self.sortable_field()))});
        self.add_sizes(&mut options, most);
        self.dice.maybe(0.1, &mut options, "min_doc_count", || 2);
        self.add_order(0.4, &mut options, subs);
        Some(options)
    }

    fn significant_terms(&self, most: usize) -> Option<Value> {
        let sample = self.field(|sample| {
            matches!(sample.kind(), FieldKind::Keyword | FieldKind::Long | FieldKind::Integer)
        })?;
        let mut options = json!({"field": sample.name()});
        self.add_sizes(&mut options, most);
        self.dice.maybe(0.6, &mut options, "min_doc_count", || self.dice.range(1..=2));
        Some(options)
    }

    fn add_sizes(&self, options: &mut Value, most: usize) {
        self.dice.maybe(0.8, options, "size", || self.dice.pick(&[1, 2, 3, 7, 30, 400]).min(most));
        // With room for every term a target has no excuse for an approximation.
        self.dice.maybe(0.75, options, "shard_size", || 50_000);
    }

    /// With some probability, orders buckets by key, by count or by one of `subs`.
    pub(super) fn add_order(&self, probability: f64, options: &mut Value, subs: &Value) {
        let dice = &self.dice;
        let mut paths = vec!["_key".to_owned(), "_count".to_owned()];
        for (name, sub) in subs.as_object().into_iter().flatten() {
            if sub.get("stats").is_some() {
                paths.push(format!("{name}.{}", dice.pick(&["count", "min", "max", "sum", "avg"])));
            } else if METRICS.iter().chain(&["filter"]).any(|metric| sub.get(metric).is_some()) {
                paths.extend([name.clone(), name.clone()]);
            }
        }
        dice.maybe(probability, options, "order", || {
            let first = dice.pick(&paths);
            match first != "_key" && dice.chance(0.2) {
                true => json!([{first: self.direction()}, {"_key": "desc"}]),
                false => json!({first: self.direction()}),
            }
        });
    }

    fn composite(&self, most: usize) -> Option<Value> {
        let dice = &self.dice;
        let (mut sources, mut after) = (Vec::new(), json!({}));
        for name in &["p", "q", "r"][..dice.pick(&[1, 1, 2, 2, 3])] {
            let sample = self.sortable_field()?;
            let mut key = write_raw(&self.value(sample));
            let (grouping, mut options) = if sample.is_date() && dice.chance(0.7) {
                ("date_histogram", self.date_rounding(sample, most))
            } else if sample.is_number() && sample.is_within(1e15) && dice.chance(0.3) {
                ("histogram", json!({"interval": self.interval(sample, most)}))
            } else {
                if sample.kind() == FieldKind::Boolean {
                    key = json!(key == 1);
                }
                ("terms", json!({}))
            };
            options["field"] = json!(sample.name());
            dice.maybe(0.5, &mut options, "order", || self.direction());
            if dice.chance(0.3) {
                options["missing_bucket"] = json!(true);
                key = dice.pick(&[key, Value::Null]);
            }
            sources.push(json!({*name: {grouping: options}}));
            after[name] = key;
        }
        let mut options =
            json!({"sources": sources, "size": dice.pick(&[1, 2, 5, 20, 300]).min(most)});
        dice.maybe(0.25, &mut options, "after", || after);
        Some(options)
    }
}
