//! Turns a date into text.

use jiff::tz::{Offset, TimeZone};

use super::civil::Local;
use super::pattern::{Item, OffsetStyle, Part};

pub(super) fn epoch(millis: i64, unit_micros: i64) -> String {
    let (micros, unit) = (i128::from(millis).abs() * 1_000, i128::from(unit_micros));
    let sign = if millis < 0 { "-" } else { "" };
    let text = format!("{sign}{}.{:06}", micros / unit, micros % unit);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

pub(super) fn pattern(items: &[Item], millis: i64, zone: &TimeZone) -> String {
    let (local, offset) = Local::at(millis, zone);
    let mut out = String::with_capacity(32);
    push_items(&mut out, items, local, offset);
    out
}

fn push_items(out: &mut String, items: &[Item], local: Local, offset: Offset) {
    for item in items {
        match *item {
            Item::Literal(c) => out.push(c),
            Item::DecimalMark => out.push('.'),
            Item::Number { part, width, .. } => {
                let number = value(part, local);
                match number {
                    ..0 => out.push('-'),
                    10_000.. if width == 4 => out.push('+'),
                    _ => {}
                }
                push_digits(out, number.unsigned_abs(), width);
            }
            Item::Word { part, words, length } => {
                let word = words.split(' ').nth(value(part, local) as usize - 1);
                out.extend(word.unwrap_or_default().chars().take(length));
            }
            Item::Fraction { width, .. } => {
                let nanos = local.near.subsec_nanosecond() as u64;
                push_digits(out, nanos / 10u64.pow(9 - width as u32), width);
            }
            Item::Offset(style) | Item::Zone(style) => push_offset(out, offset, style),
            Item::Optional(ref items) => push_items(out, items, local, offset),
        }
    }
}

fn value(part: Part, local: Local) -> i64 {
    let time = local.near;
    match part {
        Part::Year => local.full_year(time.year()),
        Part::ShortYear => i64::from(time.year()).rem_euclid(100),
        Part::WeekYear => local.full_year(time.date().iso_week_date().year()),
        Part::Month => time.month().into(),
        Part::Week => time.date().iso_week_date().week().into(),
        Part::Day => time.day().into(),
        Part::DayOfYear => time.day_of_year().into(),
        Part::Weekday => time.weekday().to_monday_one_offset().into(),
        Part::HalfDay => i64::from(time.hour()) / 12 + 1,
        Part::ClockHour => (i64::from(time.hour()) + 11) % 12 + 1,
        Part::Hour => time.hour().into(),
        Part::Minute => time.minute().into(),
        Part::Second => time.second().into(),
    }
}

fn push_offset(out: &mut String, offset: Offset, style: OffsetStyle) {
    if offset.is_zero() && style.z_for_zero {
        return out.push('Z');
    }
    let minutes = u64::from(offset.seconds().unsigned_abs()) / 60;
    out.push(if offset.is_negative() { '-' } else { '+' });
    push_digits(out, minutes / 60, 2);
    if style.colon {
        out.push(':');
    }
    if minutes % 60 != 0 || !style.optional_minutes {
        push_digits(out, minutes % 60, 2);
    }
}

/// A histogram prints a date for each bucket, and `write!` would take most of that time.
#[inline]
fn push_digits(out: &mut String, number: u64, width: usize) {
    let digit = |place: u64| char::from(b'0' + (number / place % 10) as u8);
    match (width, number) {
        (2, ..100) => out.extend([10, 1].map(digit)),
        (3, ..1_000) => out.extend([100, 10, 1].map(digit)),
        (4, ..10_000) => out.extend([1_000, 100, 10, 1].map(digit)),
        _ => out.push_str(&format!("{number:0width$}")),
    }
}
