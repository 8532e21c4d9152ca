//! Single values, as OpenSearch prints them.

use jiff::tz::TimeZone;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::{BucketRange, Display, FieldId, FieldKind, Mapping, Scalar, SortKey};

/// The type of a field that may be unmapped.
pub(super) fn kind_of(mapping: &Mapping, field: Option<FieldId>) -> Option<FieldKind> {
    field.map(|id| mapping.fields[id].kind)
}

/// The type that a key's sort values are printed in.
pub(super) fn sort_kind(key: &SortKey, mapping: &Mapping) -> Option<FieldKind> {
    match key {
        SortKey::Score(_) => Some(FieldKind::Float),
        SortKey::Field(sort) => kind_of(mapping, sort.field),
    }
}

/// A 64-bit float. JSON has no infinity, so that is a string.
pub(super) struct Double(pub f64);

impl Serialize for Double {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0.is_finite() {
            true => out.serialize_f64(self.0),
            false => out.serialize_str(&java_double(self.0)),
        }
    }
}

/// A 32-bit float, as the 64-bit one with the same shortest digits.
pub(super) fn single(number: f32) -> Double {
    Double(format!("{number:e}").parse().unwrap_or(number.into()))
}

/// A value in its plainest form: dates and booleans are numbers.
pub(super) struct Plain<'a>(pub &'a Scalar);

impl Serialize for Plain<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Scalar::Int(number) => match i64::try_from(*number) {
                Ok(number) => out.serialize_i64(number),
                Err(_) => out.serialize_u64(*number as u64),
            },
            Scalar::Float(number) => Double(*number).serialize(out),
            Scalar::Text(text) => out.serialize_str(text),
            Scalar::Ip(_) => out.collect_str(self.0),
        }
    }
}

fn to_value(view: impl Serialize) -> Value {
    serde_json::to_value(view).expect("a single value always serializes")
}

pub(super) fn sort_value(value: Option<&Scalar>, kind: Option<FieldKind>) -> Value {
    match (value, kind) {
        (Some(Scalar::Float(number)), Some(FieldKind::Float)) => to_value(single(*number as f32)),
        _ => to_value(value.map(Plain)),
    }
}

/// How the values of one field are spelt out.
#[derive(Clone, Copy)]
pub(super) struct Style<'a> {
    pub kind: Option<FieldKind>,
    pub display: &'a Display,
}

impl Style<'_> {
    pub fn zone(self) -> TimeZone {
        self.display.zone.clone().unwrap_or(TimeZone::UTC)
    }

    /// The `_as_string` form, which dates and booleans have.
    pub fn spell(self, value: &Scalar) -> Option<String> {
        let number = match value {
            Scalar::Int(number) => *number as i64,
            Scalar::Float(number) => *number as i64,
            _ => return None,
        };
        match &self.display.format {
            Some(format) => Some(format.print(number, &self.zone())),
            None => (self.kind == Some(FieldKind::Boolean)).then(|| (number != 0).to_string()),
        }
    }

    pub fn text(self, value: &Scalar) -> String {
        self.spell(value).unwrap_or_else(|| match value {
            Scalar::Float(number) => java_double(*number),
            _ => value.to_string(),
        })
    }

    /// One part of a `composite` or `multi_terms` key.
    pub fn key_part(self, value: Option<&Scalar>) -> Value {
        match (value, self.kind) {
            (Some(Scalar::Int(number)), Some(FieldKind::Boolean)) => (*number != 0).into(),
            (Some(value), _) if self.display.format.is_some() => self.text(value).into(),
            _ => to_value(value.map(Plain)),
        }
    }

    pub fn range_key(self, range: &BucketRange) -> String {
        let end = |end: f64| match end.is_finite() {
            true => self.text(&Scalar::Float(end)),
            false => "*".to_owned(),
        };
        let key = range.key.clone();
        key.unwrap_or_else(|| format!("{}-{}", end(range.from), end(range.to)))
    }
}

/// How `multi_terms` and `collapse` print a field: dates in the field's own format.
pub(super) fn field_display(mapping: &Mapping, field: Option<FieldId>) -> Display {
    let date = field.map(|id| &mapping.fields[id]).filter(|field| field.kind == FieldKind::Date);
    Display { format: date.map(|field| field.date_format.clone()), ..Display::default() }
}

/// Java's `Double.toString`.
fn java_double(number: f64) -> String {
    if !number.is_finite() {
        return number.to_string().replace("inf", "Infinity");
    }
    if number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        return format!("{number:?}");
    }
    let text = format!("{number:E}");
    if text.contains('.') { text } else { text.replace('E', ".0E") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_are_spelt_as_java_spells_them() {
        let numbers = [-0.0, -13.0, 0.001, 1e-4, 9_999_999.5, 1e7, 1.25e300, f64::NEG_INFINITY];
        let expected = "-0.0 -13.0 0.001 1.0E-4 9999999.5 1.0E7 1.25E300 -Infinity";
        assert_eq!(numbers.map(java_double).join(" "), expected);
    }
}
