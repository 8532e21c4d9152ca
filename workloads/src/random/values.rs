//! Values on, beside and outside the data, and how requests write them.

use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tiebreak_model::dates::DateFormat;
use tiebreak_model::{FieldKind, Scalar};

use super::Requests;
use super::samples::{Sample, compare};

pub const HOUR: i64 = 3_600_000;
pub const DAY: i64 = 24 * HOUR;

/// Between them these skip and repeat midnight, move by half an hour, and lie off the hour.
const ZONES: [&str; 10] = [
    "UTC",
    "+05:30",
    "-08:00",
    "America/New_York",
    "America/New_York",
    "Europe/Berlin",
    "America/Sao_Paulo",
    "America/Havana",
    "Australia/Lord_Howe",
    "Asia/Kathmandu",
];

impl Requests {
    /// A value that the field holds, with the least and the greatest more likely.
    pub(super) fn held_value(&self, sample: &Sample) -> Scalar {
        let Some(last) = sample.values.len().checked_sub(1) else {
            return match sample.kind() {
                _ if sample.is_float() => Scalar::Float(1.5),
                FieldKind::Date => Scalar::Int(1_700_000_000_000),
                FieldKind::Ip => Scalar::Ip(1),
                kind if kind.is_text() || kind == FieldKind::Keyword => {
                    Scalar::Text("absent".into())
                }
                _ => Scalar::Int(1),
            };
        };
        sample.values[self.dice.weighted(&[(1, 0), (1, last), (6, self.dice.range(0..=last))])]
            .clone()
    }

    /// A value of the field's type: one that it holds, a neighbour of one, or a far one.
    pub(super) fn value(&self, sample: &Sample) -> Scalar {
        let (dice, held) = (&self.dice, self.held_value(sample));
        if dice.chance(0.6) {
            return held;
        }
        let sign = dice.pick(&[-1, 1]);
        match held {
            Scalar::Int(_) if sample.kind() == FieldKind::Boolean => Scalar::Int(dice.range(0..=1)),
            Scalar::Int(millis) if sample.is_date() => {
                let unit = i128::from(dice.pick(&[1, 1, 1000, HOUR, DAY, 400 * DAY]));
                Scalar::Int(dice.pick(&[millis + sign * unit, millis - millis.rem_euclid(unit)]))
            }
            Scalar::Int(number) => {
                let (least, most) = integer_limits(&sample.field.type_name);
                let near = dice.weighted(&[
                    (8, number + sign),
                    (2, number + sign * 1000),
                    (1, 0),
                    (1, least),
                    (1, most),
                ]);
                Scalar::Int(near.clamp(least, most))
            }
            Scalar::Float(number) => {
                let neighbour = match sample.kind() {
                    FieldKind::Float => {
                        f64::from(dice.pick(&[f32::next_up, f32::next_down])(number as f32))
                    }
                    _ => dice.pick(&[f64::next_up, f64::next_down])(number),
                };
                let near = dice.pick(&[
                    neighbour,
                    number + sign as f64 * 0.125,
                    number + sign as f64 * 1000.0,
                    0.0,
                    -0.0,
                ]);
                let near =
                    if sample.kind() == FieldKind::Float { f64::from(near as f32) } else { near };
                Scalar::Float(if near.is_finite() { near } else { number })
            }
            Scalar::Text(mut text) => {
                match dice.chance(0.5) {
                    true => text.push(dice.pick(&['0', 'z', '!'])),
                    false => drop(text.pop()),
                }
                Scalar::Text(text)
            }
            Scalar::Ip(address) => Scalar::Ip(address.saturating_add_signed(sign)),
        }
    }

    /// Two values, nearly always in ascending order.
    pub(super) fn value_pair(&self, sample: &Sample) -> [Scalar; 2] {
        let mut pair = [self.value(sample), self.value(sample)];
        if self.dice.chance(0.95) {
            pair.sort_by(compare);
        }
        pair
    }

    /// `value` as a document or a query would write it.
    pub(super) fn write(&self, sample: &Sample, value: &Scalar) -> Value {
        match *value {
            Scalar::Int(flag) if sample.kind() == FieldKind::Boolean => json!(flag == 1),
            Scalar::Int(millis) if sample.is_date() => {
                write_date(&sample.field.date_format, millis as i64, self.dice.chance(0.3))
            }
            // The shortest decimal that rounds to the same 32 bits, as a user would write it.
            Scalar::Float(number) if sample.kind() == FieldKind::Float => {
                json!((number as f32).to_string().parse().unwrap_or(number))
            }
            _ => write_raw(value),
        }
    }

    pub(super) fn any_value(&self, sample: &Sample) -> Value {
        self.write(sample, &self.value(sample))
    }

    /// `value` as the bound of a range, which on an integer field may have a fraction.
    pub(super) fn write_bound(&self, sample: &Sample, value: &Scalar) -> Value {
        match *value {
            Scalar::Int(number @ 1..30_000) if sample.is_number() && self.dice.chance(0.15) => {
                json!(number as f64 - 0.5)
            }
            Scalar::Int(number @ -100..=-1) if sample.is_number() && self.dice.chance(0.15) => {
                json!(number as f64 + 0.5)
            }
            _ => self.write(sample, value),
        }
    }

    pub(super) fn zone(&self) -> &'static str {
        self.dice.pick(&ZONES)
    }

    pub(super) fn direction(&self) -> &'static str {
        self.dice.pick(&["asc", "desc"])
    }
}

/// `value` as a response prints it among sort values: dates and booleans are numbers.
pub fn write_raw(value: &Scalar) -> Value {
    match value {
        Scalar::Int(number) => integer(*number),
        Scalar::Float(number) => json!(number),
        other => json!(other.to_string()),
    }
}

pub fn integer(number: i128) -> Value {
    Value::Number(serde_json::Number::from_i128(number).expect("integer fields have 64 bits"))
}

pub fn integer_limits(type_name: &str) -> (i128, i128) {
    match type_name {
        "byte" => (i8::MIN.into(), i8::MAX.into()),
        "short" => (i16::MIN.into(), i16::MAX.into()),
        "integer" => (i32::MIN.into(), i32::MAX.into()),
        "unsigned_long" => (0, u64::MAX.into()),
        _ => (i64::MIN.into(), i64::MAX.into()),
    }
}

/// Writes an instant in a field's format, or as epoch milliseconds if the format reads those.
pub fn write_date(format: &DateFormat, millis: i64, prefer_number: bool) -> Value {
    // Formats take small and negative numbers for years.
    if prefer_number
        && millis >= 10_000_000_000
        && format.parse(&millis.to_string()) == Some(millis)
    {
        return json!(millis);
    }
    let is_in_seconds = format.as_str().starts_with("epoch_second");
    let millis = if is_in_seconds { millis - millis.rem_euclid(1000) } else { millis };
    json!(format.print(millis, &TimeZone::UTC))
}
