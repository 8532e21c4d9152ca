//! Date formats and date math. A date is milliseconds since 1970-01-01T00:00:00Z.
//!
//! ```
//! use jiff::tz::TimeZone;
//! use tiebreak_model::dates::DateFormat;
//!
//! let format = DateFormat::new("dd/MM/yyyy||epoch_second")?;
//! assert_eq!(format.parse("02/01/1970"), Some(86_400_000));
//! assert_eq!(format.print(0, &TimeZone::UTC), "01/01/1970");
//! # Ok::<(), tiebreak_model::RequestError>(())
//! ```

mod civil;
mod math;
mod named;
mod pattern;
mod print;
mod read;

use std::fmt;
use std::sync::{Arc, LazyLock};

use jiff::tz::TimeZone;

use crate::RequestError;
use crate::json::invalid;
use crate::limits::MAX_PATTERN_CHARS;
pub use math::{parse_duration_millis, parse_zone};
use pattern::Item;

/// One or more formats joined by `||`. All are tried when reading; the first prints.
#[derive(Clone)]
pub struct DateFormat {
    text: Arc<str>,
    formats: Arc<[Format]>,
}

enum Format {
    /// A decimal count of units, each of this many microseconds.
    Epoch {
        unit_micros: i64,
    },
    Pattern(Vec<Item>),
    UtcPattern(Vec<Item>),
    /// ISO 8601 with optional parts, which prints in full.
    Iso {
        read: Vec<Item>,
        print: Vec<Item>,
    },
}

/// What stands in for the time of day, or the part of it, that a date leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// 00:00:00.000
    Down,
    /// 23:59:59.999
    Up,
}

impl DateFormat {
    /// Reads OpenSearch's named formats and Java's patterns.
    pub fn new(text: &str) -> Result<Self, RequestError> {
        if text.len() > MAX_PATTERN_CHARS {
            return Err(invalid!("a date format has at most {MAX_PATTERN_CHARS} characters"));
        }
        let one = |part: &str| match named::find(part) {
            Some(format) => format,
            None => pattern::compile(part, pattern::Style::Exact).map(Format::Pattern),
        };
        // A leading 8 once chose Java's patterns over Joda's.
        let parts = text.strip_prefix('8').unwrap_or(text).split("||");
        Ok(Self { text: text.into(), formats: parts.map(one).collect::<Result<_, _>>()? })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Reads a date as a document's is read.
    pub fn parse(&self, text: &str) -> Option<i64> {
        self.parse_in(text, &TimeZone::UTC, Fill::Down)
    }

    /// Reads a date that lies in `zone` unless it names its own.
    pub fn parse_in(&self, text: &str, zone: &TimeZone, fill: Fill) -> Option<i64> {
        self.formats.iter().find_map(|format| match format {
            Format::Epoch { unit_micros } => read::epoch(text, *unit_micros, fill),
            Format::Pattern(items) | Format::UtcPattern(items) => {
                read::pattern(items, text, zone, fill)
            }
            Format::Iso { read, .. } => {
                read::full_utc(text, fill).or_else(|| read::pattern(read, text, zone, fill))
            }
        })
    }

    pub fn print(&self, millis: i64, zone: &TimeZone) -> String {
        match &self.formats[0] {
            Format::Epoch { unit_micros } => print::epoch(millis, *unit_micros),
            Format::UtcPattern(items) => print::pattern(items, millis, &TimeZone::UTC),
            Format::Pattern(print) | Format::Iso { print, .. } => {
                print::pattern(print, millis, zone)
            }
        }
    }
}

impl Default for DateFormat {
    fn default() -> Self {
        static DEFAULT: LazyLock<DateFormat> = LazyLock::new(|| {
            DateFormat::new("strict_date_optional_time||epoch_millis").expect("both are named")
        });
        DEFAULT.clone()
    }
}

impl PartialEq for DateFormat {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Debug for DateFormat {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.text.fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_format_reads_as_recorded_from_opensearch() {
        for (text, expected) in [
            ("2020-01-01T", Some(1_577_836_800_000)),
            ("2020-01-01T10Z", Some(1_577_872_800_000)),
            ("2020-01-01T10:00+01", Some(1_577_869_200_000)),
            ("2020-01-01T10:00:00Europe/Berlin", Some(1_577_869_200_000)),
            ("2020-01-01T10:00:00UTC", Some(1_577_872_800_000)),
            ("+12020-01-01", Some(317_147_356_800_000)),
            ("-0001-01-01", Some(-62_198_755_200_000)),
            ("-1000", Some(-93_724_128_000_000)),
            ("1969-12-31T23:59:59.9949Z", Some(-6)),
            ("1.5", Some(1)),
            ("-1.5", Some(-2)),
            ("2020-01-01Z", None),
            ("2020-01-01T24:00:00Z", None),
            ("2020-01-01T10:00:60Z", None),
            ("2020-01-01T10:00:00.Z", None),
            ("2020-01-01 10:00:00", None),
            ("2020-1-1", None),
            ("2003-02-30", None),
            ("1e3", None),
            ("", None),
        ] {
            assert_eq!(DateFormat::default().parse(text), expected, "{text}");
        }
    }

    #[test]
    fn formats_print_as_recorded_from_opensearch() {
        let zone = parse_zone("+05:30").unwrap();
        for (name, expected) in [
            ("basic_date", "20090213"),
            ("basic_date_time", "20090214T050130.123+05:30"),
            ("basic_ordinal_date", "2009045"),
            ("basic_week_date_time", "2009W076T050130.123+0530"),
            ("date_optional_time", "2009-02-14T05:01:30.123+05:30"),
            ("strict_date_time_no_millis", "2009-02-14T05:01:30+05:30"),
            ("week_date", "2009-W07-6"),
            ("t_time", "T05:01:30.123+05:30"),
            ("epoch_second", "1234567890.123"),
            ("epoch_micros", "1234567890123000"),
            ("X Z xxx", "+0530 +0530 +05:30"),
        ] {
            let format = DateFormat::new(name).unwrap();
            assert_eq!(format.print(1_234_567_890_123, &zone), expected);
        }
    }

    #[test]
    fn patterns_read_names_and_twelve_hour_clocks() {
        let format = DateFormat::new("EEE, d MMM yy h:mm a Z").unwrap();
        let expected = DateFormat::default().parse("2009-02-14T00:05:00-08:00");
        assert_eq!(format.parse("Sat, 14 Feb 09 12:05 AM -0800"), expected);
        assert_eq!(format.parse("Sun, 14 Feb 09 12:05 AM -0800"), None);
    }

    quickcheck::quickcheck! {
        fn a_printed_date_reads_back(millis: i64, shift: u8) -> bool {
            let millis = millis >> (shift % 64);
            let zone = parse_zone("-03:30").unwrap();
            ["strict_date_optional_time", "epoch_millis", "epoch_second", "ordinal_date_time",
                "week_date_time", "uuuu-MM-dd HH:mm:ss.SSS"].iter().all(|name| {
                let format = DateFormat::new(name).unwrap();
                format.parse_in(&format.print(millis, &zone), &zone, Fill::Down) == Some(millis)
            })
        }

        fn no_pattern_or_date_panics(pattern: String, text: String, millis: i64) -> () {
            let format = DateFormat::new(&pattern).unwrap_or_default();
            format.print(millis, &TimeZone::UTC);
            format.parse_math(&text, millis, &TimeZone::UTC, Fill::Up).ok();
        }
    }
}
