//! Figures and names as people read them.

use crate::Unit;
use crate::stats::Estimate;

impl Unit {
    /// The figure to three significant digits, with its unit.
    pub fn print(self, value: f64) -> String {
        self.print_with(value, significant)
    }

    /// Like [`Unit::print`], and empty for a figure that is not known.
    pub fn print_known(self, value: Option<u64>) -> String {
        value.map(|value| self.print(value as f64)).unwrap_or_default()
    }

    /// As short as a round figure can be, for the ticks of an axis.
    pub fn tick(self, value: f64) -> String {
        self.print_with(value, |value| without_zeros(significant(value)))
    }

    /// The interval of an estimate, or nothing if it has none.
    pub fn interval(self, estimate: Estimate) -> String {
        let print = |(low, high)| format!("{} – {}", self.print(low), self.print(high));
        estimate.interval.map(print).unwrap_or_default()
    }

    fn print_with(self, value: f64, digits: impl Fn(f64) -> String) -> String {
        match self {
            Self::Nanos => scaled(value, &[" ns", " µs", " ms", " s"], digits),
            Self::Bytes => scaled(value, &[" B", " kB", " MB", " GB", " TB"], digits),
            Self::Number => {
                scaled(value, &["", " k", " M", " G"], |value| without_zeros(digits(value)))
            }
            Self::Ratio => digits(value) + "×",
            Self::Share => digits(value * 100.0) + "%",
        }
    }
}

fn scaled(mut value: f64, suffixes: &[&str], digits: impl Fn(f64) -> String) -> String {
    let mut step = 0;
    while value.abs() >= 999.5 && step + 1 < suffixes.len() {
        value /= 1000.0;
        step += 1;
    }
    digits(value) + suffixes[step]
}

fn significant(value: f64) -> String {
    if value == 0.0 || !value.is_finite() {
        return value.abs().to_string();
    }
    if value.abs() >= 999.5 {
        let sign = if value < 0.0 { "-" } else { "" };
        return format!("{sign}{}", count(value.abs().round() as u64));
    }
    // The nudge gives 9.996, which rounds to 10.0, the decimals of 10.
    let magnitude = (value.abs() * 1.0005).log10().floor();
    let decimals = (2.0 - magnitude).clamp(0.0, 9.0) as usize;
    format!("{value:.decimals$}")
}

fn without_zeros(digits: String) -> String {
    if !digits.contains('.') {
        return digits;
    }
    digits.trim_end_matches('0').trim_end_matches('.').into()
}

/// A whole number, with commas.
pub fn count(value: u64) -> String {
    match value / 1000 {
        0 => value.to_string(),
        thousands => format!("{},{:03}", count(thousands), value % 1000),
    }
}

/// `1 answer`, `2 answers`.
pub fn plural(number: usize, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", count(number as u64))
}

/// The first few names, and how many are left.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 3;
    let shown: Vec<_> = names.iter().take(SHOWN).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        left => format!("{} and {left} more", shown.join(", ")),
    }
}

/// A ratio of times as a change, such as `+12.5%`.
pub fn change(ratio: f64) -> String {
    format!("{:+.1}%", (ratio - 1.0) * 100.0)
}

/// Spells out control characters, so that a name cannot break a line or steer a terminal.
pub fn printable(text: &str) -> String {
    let mut printed = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            printed.extend(character.escape_default());
        } else {
            printed.push(character);
        }
    }
    printed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_across_unit_boundaries() {
        assert_eq!(Unit::Nanos.print(320_400.0), "320 µs");
        assert_eq!(Unit::Nanos.print(999_600.0), "1.00 ms");
        assert_eq!(Unit::Nanos.print(9_996_000.0), "10.0 ms");
        assert_eq!(Unit::Nanos.print(4e12), "4,000 s");
        assert_eq!(Unit::Ratio.print(1234.5), "1,235×");
        assert_eq!(Unit::Share.print(0.000_123), "0.0123%");
        assert_eq!(Unit::Number.print(2e6), "2 M");
        assert_eq!(Unit::Bytes.tick(100_000.0), "100 kB");
        assert_eq!(Unit::Nanos.tick(0.0), "0 ns");
    }

    #[test]
    fn escape_sequences_are_spelled_out() {
        assert_eq!(printable("a\u{1b}[2J\né"), "a\\u{1b}[2J\\né");
    }
}
