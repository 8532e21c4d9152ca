//! Random requests for hits: sorts, pages, cursors and totals, in both request forms.

use serde_json::{Value, json};
use tiebreak_model::{FieldKind, FieldSort, Missing, Order, SortMode};

use super::Requests;
use super::samples::Sample;
use super::values::write_raw;

/// A sort key as written, and a made-up cursor value for it.
struct Key {
    written: Value,
    cursor: Value,
}

impl Requests {
    pub(super) fn hits_body(&self) -> Value {
        let dice = &self.dice;
        let mut body = json!({});
        let keys = if dice.chance(0.82) { self.sort_keys() } else { Vec::new() };
        let is_by_score =
            keys.is_empty() || keys.iter().any(|key| key.written.get("_score").is_some());
        match is_by_score {
            true => body["query"] = self.scored_query(),
            false => dice.maybe(0.7, &mut body, "query", || self.query(2)),
        }
        dice.maybe(0.85, &mut body, "size", || self.page_size());
        // OpenSearch takes a sort on `_score` alone for no sort, and then refuses a cursor.
        let is_sorted =
            keys.iter().any(|key| !self.profile.portable || key.written["_score"] != "desc");
        let has_cursor = is_sorted && dice.chance(0.2);
        if has_cursor {
            body["search_after"] = keys.iter().map(|key| key.cursor.clone()).collect();
        } else {
            dice.maybe(0.15, &mut body, "from", || self.page_size());
        }
        if !keys.is_empty() {
            body["sort"] = keys.into_iter().map(|key| key.written).collect();
            dice.maybe(0.07, &mut body, "track_scores", || true);
        }
        dice.maybe(0.6, &mut body, "track_total_hits", || {
            let near_all = self.doc_count.saturating_sub(dice.range(0..=1)).max(1);
            dice.pick(&[
                json!(true),
                json!(false),
                json!(false),
                json!(1),
                json!(dice.range(2..=100)),
                json!(near_all),
            ])
        });
        dice.maybe(0.7, &mut body, "_source", || self.source_filter());
        let may_collapse = dice.chance(0.08) && !(self.profile.portable && has_cursor);
        if let Some(sample) = self.field(|sample| may_collapse && self.can_collapse(sample)) {
            body["collapse"] = json!({"field": sample.name()});
        }
        body
    }

    pub(super) fn quickwit_body(&self) -> Value {
        let dice = &self.dice;
        let query = if dice.chance(0.4) { "*".to_owned() } else { self.query_string() };
        let mut body = json!({"query": query});
        let key = || {
            let name =
                self.sortable_field().filter(|_| dice.chance(0.9)).map_or("_score", Sample::name);
            format!("{}{name}", dice.pick(&["", "-"]))
        };
        dice.maybe(0.7, &mut body, "sort_by", || {
            dice.several(1, dice.pick(&[1, 2, 3]), key).join(",")
        });
        dice.maybe(0.85, &mut body, "max_hits", || self.page_size());
        dice.maybe(0.2, &mut body, "start_offset", || self.page_size());
        dice.maybe(0.6, &mut body, "count_all", || dice.chance(0.2));
        body
    }

    fn page_size(&self) -> u64 {
        let dice = &self.dice;
        let about_all = (self.doc_count + dice.range(0..=1)).min(600);
        let size = dice.weighted(&[
            (1, 0),
            (5, 1),
            (12, dice.range(2..=10)),
            (4, dice.range(11..=130)),
            (1, about_all),
        ]);
        size.min(self.mapping.max_result_window as u64 / 2)
    }

    fn source_filter(&self) -> Value {
        match self.field(|_| self.dice.chance(0.1)).map(Sample::name) {
            Some(name) if self.dice.chance(0.5) => json!([name]),
            Some(name) => json!({"excludes": [name]}),
            None => json!(false),
        }
    }

    fn can_collapse(&self, sample: &Sample) -> bool {
        let is_unsigned = sample.kind() == FieldKind::UnsignedLong;
        (sample.is_number() || sample.kind() == FieldKind::Keyword)
            && !(self.profile.portable && (sample.has_arrays || is_unsigned))
    }

    fn sort_keys(&self) -> Vec<Key> {
        let (dice, index_sort) = (&self.dice, &self.mapping.index_sort);
        if !index_sort.is_empty() && dice.chance(0.5) {
            let is_reversed = dice.chance(0.4);
            let prefix = &index_sort[..dice.range(1..=index_sort.len())];
            let mut keys = Vec::from_iter(
                prefix.iter().filter_map(|key| self.index_sort_key(key, is_reversed)),
            );
            keys.extend(dice.chance(0.15).then(|| self.sort_key()));
            return keys;
        }
        // A second key turns most shortcuts off.
        let count = dice.weighted(&[(12, 1), (5, 2), (2, 3), (1, 4)]);
        dice.several(count, count, || self.sort_key())
    }

    /// The key of the index sort, or its reverse, with now and then an option left at its default.
    fn index_sort_key(&self, key: &FieldSort, is_reversed: bool) -> Option<Key> {
        let sample = self.field(|sample| self.mapping.field_id(sample.name()) == key.field)?;
        let mut options =
            json!({"order": if (key.order == Order::Asc) != is_reversed { "asc" } else { "desc" }});
        self.dice.maybe(0.75, &mut options, "mode", || {
            if key.mode == SortMode::Min { "min" } else { "max" }
        });
        let is_first = (key.missing == Missing::First) != is_reversed;
        self.dice.maybe(
            0.75,
            &mut options,
            "missing",
            || {
                if is_first { "_first" } else { "_last" }
            },
        );
        Some(self.field_key(sample, options))
    }

    fn sort_key(&self) -> Key {
        let dice = &self.dice;
        let mut options = json!({"order": self.direction()});
        let Some(sample) = self.sortable_field().filter(|_| dice.chance(0.9)) else {
            if dice.chance(0.1) {
                options["unmapped_type"] = json!("long");
                return Key { written: json!({"unmapped": options}), cursor: json!(0) };
            }
            let order = dice.pick(&["desc", "desc", "asc"]);
            return Key {
                written: json!({"_score": order}),
                cursor: json!(dice.pick(&[0.0, 0.25, 1.0, 2.0])),
            };
        };
        let modes = ["min", "max", "sum", "avg", "median"];
        let modes = if self.can_add(sample) { &modes[..] } else { &modes[..2] };
        dice.maybe(if sample.has_arrays { 0.6 } else { 0.1 }, &mut options, "mode", || {
            dice.pick(modes)
        });
        dice.maybe(0.35, &mut options, "missing", || {
            let can_stand_in = sample.is_number()
                || sample.kind() == FieldKind::Keyword
                || !self.profile.portable && sample.kind() != FieldKind::Boolean;
            match can_stand_in && dice.chance(0.4) {
                true => self.any_value(sample),
                false => json!(dice.pick(&["_first", "_first", "_last"])),
            }
        });
        self.field_key(sample, options)
    }

    /// OpenSearch does not say what becomes of a sum that is too large for the field's type,
    /// or what sign a sum of `-0.0` has.
    fn can_add(&self, sample: &Sample) -> bool {
        let limit = if sample.kind() == FieldKind::Integer { 1e8 } else { 1e15 };
        (sample.is_number() || sample.is_date())
            && (!self.profile.portable || sample.is_within(limit) && !sample.has_negative_zero())
    }

    fn field_key(&self, sample: &Sample, options: Value) -> Key {
        let has_stand_in =
            options.get("missing").is_some_and(|missing| missing != "_first" && missing != "_last");
        let prints_null =
            !self.profile.portable || matches!(sample.kind(), FieldKind::Keyword | FieldKind::Ip);
        let cursor = match prints_null && !has_stand_in && self.dice.chance(0.1) {
            true => Value::Null,
            false => write_raw(&self.value(sample)),
        };
        Key { written: json!({sample.name(): options}), cursor }
    }
}
