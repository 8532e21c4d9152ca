//! `sort`, `sort_by`, `search_after` and `collapse`.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::leaf::DateOptions;
use super::{Parser, at_most};
use crate::dates::Fill;
use crate::json::{Object, Result, invalid, one_or_many, require_literal, unsupported};
use crate::limits::MAX_PARTS;
use crate::{
    Cursor, Field, FieldId, FieldKind, FieldSort, GlobalDocId, Missing, Order, Request, Scalar,
    SortKey, SortMode,
};

const MODES: &[(&str, SortMode)] = &[
    ("min", SortMode::Min),
    ("max", SortMode::Max),
    ("sum", SortMode::Sum),
    ("avg", SortMode::Avg),
    ("median", SortMode::Median),
];

impl Parser<'_> {
    pub(super) fn sort(&self, sort: &Value) -> Result<Vec<SortKey>> {
        let mut keys = Vec::new();
        for item in one_or_many(sort) {
            if let Value::String(name) = item {
                keys.push(self.sort_key(name, &json!({}))?);
            } else {
                for (name, options) in Object::new("sort", item)?.entries {
                    keys.push(match options {
                        Value::String(order) => self.sort_key(name, &json!({"order": order}))?,
                        _ => self.sort_key(name, options)?,
                    });
                }
            }
            at_most(keys.len(), MAX_PARTS, "sort keys")?;
        }
        Ok(keys)
    }

    /// Quickwit's keys are descending unless they start with `-`.
    pub(super) fn sort_by(&self, keys: &[&str]) -> Result<Vec<SortKey>> {
        let key = |key: &&str| {
            let order = if key.starts_with('-') { "asc" } else { "desc" };
            let name = key.strip_prefix(['-', '+']).unwrap_or(key);
            self.sort_key(name, &json!({"order": order}))
        };
        keys.iter().map(key).collect()
    }

    fn sort_key(&self, name: &str, options: &Value) -> Result<SortKey> {
        let options = Object::new(name, options)?;
        let order = options.choice("order", Order::NAMES)?;
        if name == "_score" {
            options.allow("order", "")?;
            return Ok(SortKey::Score(order.unwrap_or(Order::Desc)));
        }
        let (id, field) = match (self.column(name, "sort")?, options.text("unmapped_type")?) {
            (Some((id, field)), _) => (Some(id), Cow::Borrowed(field)),
            (None, Some(type_name)) => (None, Cow::Owned(Field::of_type(name, type_name)?)),
            (None, None) => {
                return Err(invalid!("cannot sort on `{name}`, which is not in the mapping"));
            }
        };
        options
            .allow("order mode missing unmapped_type", "numeric_type nested nested_path format")?;
        if !field.kind.is_sortable() {
            return Err(unsupported!("`unmapped_type: {}`", field.type_name));
        }
        let order = order.unwrap_or(Order::Asc);
        let mode = options.choice("mode", MODES)?.unwrap_or(order.default_mode());
        match (mode, field.kind) {
            (SortMode::Min | SortMode::Max, _) => {}
            (_, FieldKind::Boolean) => return Err(unsupported!("arithmetic on a boolean sort")),
            (_, kind) if kind.is_numeric() => {}
            _ => {
                return Err(invalid!("`{name}` is not numeric, so its `mode` is `min` or `max`"));
            }
        }
        let missing = self.missing(&field, order, options.get("missing"))?;
        Ok(SortKey::Field(FieldSort { field: id, order, mode, missing }))
    }

    fn missing(&self, field: &Field, order: Order, written: Option<&Value>) -> Result<Missing> {
        let place = match written.map(|value| (value, value.as_str())) {
            None | Some((_, Some("_last"))) => Missing::Last,
            Some((_, Some("_first"))) => Missing::First,
            Some((value, text)) => {
                let is_word = value.is_boolean() || text.is_some_and(|t| t.parse::<f64>().is_err());
                if is_word
                    && !matches!(
                        field.kind,
                        FieldKind::Keyword | FieldKind::Double | FieldKind::Float
                    )
                {
                    self.extension(&format!("`missing: {value}` in a sort on `{}`", field.name))?;
                }
                return self.sort_value(field, value).map(Missing::Value);
            }
        };
        let low = (place == Missing::First) == (order == Order::Asc);
        let sentinels = sentinels(field.kind).filter(|_| self.is_opensearch());
        Ok(sentinels.map_or(place, |(least, most)| Missing::Value(if low { least } else { most })))
    }

    /// Reads a value as hits print it. A date may also be written in its format.
    fn sort_value(&self, field: &Field, value: &Value) -> Result<Scalar> {
        let text = require_literal("a sort value", value)?;
        let wide = |type_name| Field::of_type(&field.name, type_name);
        let scalar = match (field.kind, &*text) {
            (FieldKind::Date, _) if value.is_string() => {
                let millis = self.date(field, &text, &DateOptions::default(), Fill::Down)?;
                Ok(Scalar::Int(millis.into()))
            }
            (FieldKind::Double | FieldKind::Float, "Infinity") => Ok(Scalar::Float(f64::INFINITY)),
            (FieldKind::Double | FieldKind::Float, "-Infinity") => {
                Ok(Scalar::Float(f64::NEG_INFINITY))
            }
            (FieldKind::Boolean, "true" | "false") => {
                self.extension("`true` or `false` as a sort value: write 1 or 0")?;
                field.convert_json(value)
            }
            // A sum, or the stand-in for a missing value, may be past the field's own range.
            (FieldKind::Integer | FieldKind::Date | FieldKind::Boolean, _) => {
                wide("long")?.convert_json(value)
            }
            (
                FieldKind::Long | FieldKind::UnsignedLong | FieldKind::Double | FieldKind::Float,
                _,
            ) => wide(&field.type_name)?.convert_json(value),
            _ => field.convert_json(value),
        };
        scalar.map_err(|cause| invalid!("sort value for `{}`: {cause}", field.name))
    }

    pub(super) fn cursor(&self, body: Object, request: &Request) -> Result<Cursor> {
        if request.from > 0 {
            return Err(invalid!("a page with `search_after` has to start at 0"));
        }
        let written = body.list("search_after")?;
        let address = match written.get(request.sort.len()..) {
            Some([]) if !written.is_empty() => None,
            Some([Value::String(address)]) if address.contains(':') => {
                let malformed = || invalid!("`{address}` is not an address such as `0:1:17`");
                Some(GlobalDocId::parse(address).ok_or_else(malformed)?)
            }
            _ => {
                let (values, keys) = (written.len(), request.sort.len());
                return Err(invalid!("`search_after` has {values} values for {keys} sort keys"));
            }
        };
        if !request.explicit_sort && address.is_none() {
            self.extension("`search_after` without a sort, or with `_score` alone")?;
        }
        let values = request.sort.iter().zip(written);
        let values = values.map(|(key, value)| self.cursor_value(key, value));
        Ok(Cursor { values: values.collect::<Result<_>>()?, address })
    }

    fn cursor_value(&self, key: &SortKey, value: &Value) -> Result<Option<Scalar>> {
        let stand_in = |type_name| Field::of_type("search_after", type_name).map(Cow::Owned);
        let field = match (key, value) {
            (
                SortKey::Field(FieldSort { missing: Missing::First | Missing::Last, .. }),
                Value::Null,
            ) => {
                return Ok(None);
            }
            (SortKey::Score(_), _) => stand_in("float")?,
            (SortKey::Field(FieldSort { field: Some(id), .. }), _) => {
                Cow::Borrowed(&self.mapping.fields[*id])
            }
            (SortKey::Field(FieldSort { missing: Missing::Value(like), .. }), _) => {
                stand_in(match like {
                    Scalar::Int(_) if value.is_i64() => "long",
                    Scalar::Int(_) => "unsigned_long",
                    Scalar::Float(_) => "double",
                    Scalar::Text(_) => "keyword",
                    Scalar::Ip(_) => "ip",
                })?
            }
            // No document has a value, so any value sorts alike.
            (SortKey::Field(_), _) => {
                stand_in(if value.is_number() { "double" } else { "keyword" })?
            }
        };
        self.sort_value(&field, value).map(Some)
    }

    pub(super) fn collapse(&self, options: Object, request: &Request) -> Result<FieldId> {
        let options = options.allow("field max_concurrent_group_searches", "inner_hits")?;
        let name = options.require_text("field")?;
        let unmapped = || invalid!("cannot collapse on `{name}`, which is not in the mapping");
        let (id, field) = self.column(name, "collapse")?.ok_or_else(unmapped)?;
        if matches!(field.kind, FieldKind::Date | FieldKind::Boolean | FieldKind::Ip) {
            self.extension(&format!("collapsing on a {} field", field.type_name))?;
        }
        let sorted_by_group =
            matches!(&request.sort[..], [SortKey::Field(key)] if key.field == Some(id));
        if request.search_after.is_some() && !sorted_by_group {
            self.extension("`search_after` with `collapse`, unless the sort is on that field")?;
        }
        Ok(id)
    }
}

/// The low and high values that OpenSearch gives a document without one.
fn sentinels(kind: FieldKind) -> Option<(Scalar, Scalar)> {
    let integers = |least: i128, most: i128| Some((Scalar::Int(least), Scalar::Int(most)));
    match kind {
        FieldKind::Long | FieldKind::Date => integers(i64::MIN.into(), i64::MAX.into()),
        FieldKind::Integer | FieldKind::Boolean => integers(i32::MIN.into(), i32::MAX.into()),
        FieldKind::UnsignedLong => integers(0, u64::MAX.into()),
        FieldKind::Double | FieldKind::Float => {
            Some((Scalar::Float(f64::NEG_INFINITY), Scalar::Float(f64::INFINITY)))
        }
        _ => None,
    }
}
