//! The values that a random field draws from, in ascending order.

use serde_json::{Value, json};
use tiebreak_model::Scalar;
use tiebreak_model::dates::DateFormat;

use super::dice::Dice;
use super::values::{DAY, HOUR, integer, integer_limits, write_date};

/// Few enough that they repeat, and with something for the analyzer to do.
const WORDS: [&str; 20] = [
    "the", "error", "disk", "full", "Error", "retry", "a", "timeout", "user_id", "can't", "café",
    "日本", "10.0.0.1", "x-ray", "404", "kernel", "panic", "ok", "zebra", "?!",
];

/// UTF-8 and UTF-16 disagree on the order of the last two.
const ODD_KEYWORDS: [&str; 12] =
    ["", " ", "0", "10", "9", "A", "a", "a b", "a*", "é", "\u{ff5e}", "\u{1f600}"];

/// Instants around which dates are drawn: 1970, a leap day, the turn of a year, and changes of
/// the clocks in the zones that requests use.
const ANCHORS: [&str; 12] = [
    "1970-01-01T00:00:00Z",
    "1985-12-31T18:30:00Z",
    "2015-10-03T15:30:00Z",
    "2015-11-01T05:00:00Z",
    "2016-04-02T15:00:00Z",
    "2017-10-15T03:00:00Z",
    "2018-02-18T02:00:00Z",
    "2023-03-12T07:00:00Z",
    "2023-10-29T01:00:00Z",
    "2023-11-05T06:00:00Z",
    "2024-01-01T00:00:00Z",
    "2024-02-29T12:00:00Z",
];

pub fn integers(dice: &Dice, type_name: &str, count: usize) -> Vec<Value> {
    let (least, most) = integer_limits(type_name);
    let step = dice.pick(&[1, 1, 1, 2, 7, 1000]);
    let span = step * count as i128;
    let start = dice.weighted(&[
        (8, 0),
        (4, 1),
        (6, -span / 2),
        (2, 1_000_000),
        (1, (1 << 53) - span / 2),
        (1, (1 << 63) - span / 2),
        (1, least),
        (1, most - span + step),
    ]);
    let start = start.min(most - span + step).max(least);
    let mut numbers = Vec::from_iter(
        (0..count as i128).map(|at| (start + at * step + dice.range(0..step)).min(most)),
    );
    add_extremes(dice, &mut numbers, least, most);
    numbers.into_iter().map(integer).collect()
}

pub fn floats(dice: &Dice, type_name: &str, count: usize) -> Vec<Value> {
    let divisor = dice.pick(&[1.0, 4.0, 4.0, 10.0, 10.0, 3.0, 0.001]);
    let start = dice.pick(&[0, 1, -(count as i64) / 2, -(count as i64) / 2, 16_777_214]);
    let mut numbers =
        Vec::from_iter((start..start + count as i64).map(|step| step as f64 / divisor));
    if let Some(zero) =
        numbers.iter().position(|number| *number == 0.0).filter(|_| dice.chance(0.3))
    {
        numbers.insert(zero, -0.0);
    }
    let huge = if type_name == "float" { 1e30 } else { 1e290 };
    add_extremes(dice, &mut numbers, -huge, huge);
    numbers.into_iter().map(Value::from).collect()
}

fn add_extremes<T>(dice: &Dice, numbers: &mut Vec<T>, least: T, most: T) {
    if dice.chance(0.15) {
        if dice.chance(0.7) {
            numbers.insert(0, least);
        }
        if dice.chance(0.7) {
            numbers.push(most);
        }
    }
}

pub fn dates(dice: &Dice, format: &DateFormat, count: usize) -> Vec<Value> {
    let anchor = DateFormat::default().parse(dice.pick(&ANCHORS)).expect("anchors are ISO dates");
    let step =
        dice.pick(&[1, 250, 1000, 1000, 60_000, 17 * 60_000, HOUR, HOUR, 7 * HOUR, DAY, 45 * DAY]);
    // Twenty years in all, at most.
    let step = step.min(7300 * DAY / count as i64);
    let start = anchor - step * dice.pick(&[0, count as i64 / 2]);
    let is_on_the_beat = dice.chance(0.5);
    let as_numbers = dice.chance(0.4);
    let instant =
        |at: i64| start + at * step + if is_on_the_beat { 0 } else { dice.range(0..step) };
    (0..count as i64).map(|at| write_date(format, instant(at), as_numbers)).collect()
}

pub fn keywords(dice: &Dice, count: usize) -> Vec<Value> {
    let prefix = dice.pick(&["", "k", "/var/log/", "a shared prefix longer than a machine word "]);
    let mut keywords = Vec::from_iter((0..count).map(|at| format!("{prefix}{at}")));
    if dice.chance(0.4) {
        keywords
            .iter_mut()
            .take(6)
            .for_each(|keyword| *keyword = dice.pick(&ODD_KEYWORDS).to_owned());
    }
    keywords.sort();
    keywords.into_iter().map(Value::from).collect()
}

pub fn addresses(dice: &Dice, count: usize) -> Vec<Value> {
    const VERSION_4: u128 = 0xffff << 32;
    let start = dice.pick(&[VERSION_4 + 0x0a00_00fa, VERSION_4, 0x2001_0db8 << 96]);
    let step = dice.pick(&[1, 251]);
    let mut addresses = Vec::from_iter((0..count as u128).map(|at| start + at * step));
    add_extremes(dice, &mut addresses, 1, u128::MAX);
    addresses.into_iter().map(|bits| json!(Scalar::Ip(bits).to_string())).collect()
}

pub fn texts(dice: &Dice, count: usize) -> Vec<Value> {
    let vocabulary = dice.pick(&[3, 8, WORDS.len()]);
    // Lengths above 40 are stored inexactly.
    let longest = dice.pick(&[1, 4, 4, 12, 70]);
    let word = || WORDS[dice.range(0..vocabulary).min(dice.range(0..vocabulary + 4))];
    (0..count).map(|_| json!(dice.several(0, longest, word).join(" "))).collect()
}

/// Small whole components make scores tie.
pub fn vector(dice: &Dice, dimension: usize) -> Value {
    let mut components = dice.several(dimension, dimension, || dice.range(-3..=3));
    components[dice.range(0..dimension)] = dice.pick(&[-1, 1, 2]);
    json!(components)
}
