//! Histograms and ranges.

use jiff::tz::TimeZone;
use serde_json::Value;

use super::Parser;
use super::aggregation::{Parsed, SCRIPTED, Source, Takes};
use super::terms::bucket_order;
use crate::dates::{Fill, parse_duration_millis};
use crate::json::{Object, Result, finite, invalid, require_literal, unsupported};
use crate::limits::MAX_BUCKETS;
use crate::{
    Aggregation, AggregationKind, AutoDateHistogram, Bounds, BucketRange, CalendarUnit,
    DateHistogram, DateInterval, DateRounding, Histogram, OrderBy,
};

const HISTOGRAM_KEYS: &str =
    "field missing format keyed order offset min_doc_count extended_bounds hard_bounds interval";
pub(super) const ROUNDING_KEYS: &str = "calendar_interval fixed_interval interval offset time_zone";
const UNITS: [(&str, &str, CalendarUnit); 8] = [
    ("second", "1s", CalendarUnit::Second),
    ("minute", "1m", CalendarUnit::Minute),
    ("hour", "1h", CalendarUnit::Hour),
    ("day", "1d", CalendarUnit::Day),
    ("week", "1w", CalendarUnit::Week),
    ("month", "1M", CalendarUnit::Month),
    ("quarter", "1q", CalendarUnit::Quarter),
    ("year", "1y", CalendarUnit::Year),
];
/// OpenSearch holds up to 30 buckets for each one that it returns.
const MAX_AUTO_BUCKETS: usize = MAX_BUCKETS / 30;
/// About 1,000 years, which keeps the arithmetic on bucket keys far from overflow.
const MAX_INTERVAL_MILLIS: i64 = 365_250 * 86_400_000;

impl Parser<'_> {
    pub(super) fn date_histogram(&self, options: Object, subs: &[Aggregation]) -> Result<Parsed> {
        let options = options.allow(&format!("{HISTOGRAM_KEYS} {ROUNDING_KEYS}"), SCRIPTED)?;
        let source = self.source(options, Takes::Dates)?;
        let (extended_bounds, hard_bounds) =
            self.bounds(options, |value| match value.as_i64() {
                Some(millis) => Ok(millis),
                None => self.position(&source, value).map(|millis| millis as i64),
            })?;
        let display = source.display(options)?;
        let histogram = DateHistogram {
            rounding: rounding(options, &source)?,
            values: source.values,
            min_doc_count: options.count("min_doc_count", 0)?.unwrap_or(0) as u64,
            extended_bounds,
            hard_bounds,
            order: bucket_order(options, subs, OrderBy::Key)?,
        };
        Ok((AggregationKind::DateHistogram(histogram), display))
    }

    pub(super) fn auto_date_histogram(&self, options: Object) -> Result<Parsed> {
        options.allow("field missing format time_zone buckets minimum_interval", SCRIPTED)?;
        let source = self.source(options, Takes::Dates)?;
        let buckets = options.count("buckets", 1)?.unwrap_or(10);
        if buckets > MAX_AUTO_BUCKETS {
            return Err(invalid!("`buckets` is at most {MAX_AUTO_BUCKETS}"));
        }
        let units = UNITS.iter().map(|&(name, _, unit)| (name, unit));
        let units =
            units.filter(|(_, unit)| !matches!(unit, CalendarUnit::Week | CalendarUnit::Quarter));
        let minimum_unit = options.choice("minimum_interval", &Vec::from_iter(units))?;
        let display = source.display(options)?;
        let histogram = AutoDateHistogram {
            values: source.values,
            buckets,
            zone: source.dates.zone.unwrap_or(TimeZone::UTC),
            minimum_unit: minimum_unit.unwrap_or(CalendarUnit::Second),
        };
        Ok((AggregationKind::AutoDateHistogram(histogram), display))
    }

    pub(super) fn histogram(&self, options: Object, subs: &[Aggregation]) -> Result<Parsed> {
        let source = self.source(options.allow(HISTOGRAM_KEYS, SCRIPTED)?, Takes::Numbers)?;
        let (extended_bounds, hard_bounds) = self.bounds(options, number)?;
        let display = source.display(options)?;
        let histogram = Histogram {
            values: source.values,
            interval: interval(options)?,
            offset: options.number("offset")?.unwrap_or(0.0),
            min_doc_count: options.count("min_doc_count", 0)?.unwrap_or(0) as u64,
            extended_bounds,
            hard_bounds,
            order: bucket_order(options, subs, OrderBy::Key)?,
        };
        Ok((AggregationKind::Histogram(histogram), display))
    }

    /// `extended_bounds` and `hard_bounds`.
    fn bounds<T: Copy + PartialOrd>(
        &self,
        options: Object,
        read: impl Fn(&Value) -> Result<T>,
    ) -> Result<(Bounds<T>, Bounds<T>)> {
        let exceeds = |a: Option<T>, b: Option<T>| a.zip(b).is_some_and(|(a, b)| a > b);
        let pair = |key| {
            let ends = options.object(key)?.map(|ends| ends.allow("min max", "")).transpose()?;
            let end = |end| ends.and_then(|ends| ends.get(end)).map(&read).transpose();
            match (end("min")?, end("max")?) {
                (min, max) if exceeds(min, max) => Err(invalid!("`min` is above `max` in `{key}`")),
                (min, max) => Ok(Bounds { min, max }),
            }
        };
        let (extended, hard) = (pair("extended_bounds")?, pair("hard_bounds")?);
        if !exceeds(hard.min, extended.min) && !exceeds(extended.max, hard.max) {
            Ok((extended, hard))
        } else if self.is_opensearch() && options.name == "date_histogram" {
            // OpenSearch compares them after rounding, which is the evaluators' job.
            Err(unsupported!("`extended_bounds` outside `hard_bounds`"))
        } else {
            Err(invalid!("`extended_bounds` must lie within `hard_bounds`"))
        }
    }

    pub(super) fn ranges(&self, options: Object) -> Result<Parsed> {
        let of_dates = options.name == "date_range";
        let zone = if of_dates { "time_zone" } else { "" };
        options.allow(&format!("field missing format keyed ranges {zone}"), SCRIPTED)?;
        let source = self.source(options, if of_dates { Takes::Dates } else { Takes::Numbers })?;
        let read = |range| {
            let range = Object::new("ranges", range)?.allow("key from to", "")?;
            let end = |key, open| match range.get(key) {
                None => Ok(open),
                Some(value) if value.is_number() && !of_dates => number(value),
                Some(value) => self.position(&source, value),
            };
            Ok(BucketRange {
                key: range.text("key")?.map(String::from),
                from: end("from", f64::NEG_INFINITY)?,
                to: end("to", f64::INFINITY)?,
            })
        };
        let mut ranges = options.list("ranges")?.iter().map(read).collect::<Result<Vec<_>>>()?;
        if !(1..=MAX_BUCKETS).contains(&ranges.len()) {
            return Err(invalid!("`ranges` needs from 1 to {MAX_BUCKETS} ranges"));
        }
        ranges.sort_by(|a, b| a.from.total_cmp(&b.from).then(a.to.total_cmp(&b.to)));
        let display = source.display(options)?;
        Ok((AggregationKind::Range { values: source.values, ranges }, display))
    }

    /// A date with its math on a date field, and a number on any other.
    pub(super) fn position(&self, source: &Source, value: &Value) -> Result<f64> {
        let Some(format) = &source.dates.format else {
            return number(value);
        };
        let text = match value.as_f64() {
            Some(number) => (number as i64).to_string().into(),
            None => require_literal("a bound", value)?,
        };
        let zone = source.dates.zone.clone().unwrap_or(TimeZone::UTC);
        Ok(format.parse_math(&text, self.now_millis, &zone, Fill::Down)? as f64)
    }
}

pub(super) fn number(value: &Value) -> Result<f64> {
    let text = require_literal("a bound", value)?;
    finite(&text).ok_or_else(|| invalid!("`{text}` is not a number"))
}

pub(super) fn interval(options: Object) -> Result<f64> {
    let interval = options.number("interval")?.filter(|interval| *interval > 0.0);
    interval.ok_or_else(|| invalid!("`histogram` needs an `interval` above 0"))
}

pub(super) fn rounding(options: Object, source: &Source) -> Result<DateRounding> {
    let calendar = |text: &str| {
        let found = UNITS.iter().find(|unit| unit.0 == text || unit.1 == text);
        found.map(|unit| DateInterval::Calendar(unit.2)).ok_or_else(|| {
            invalid!(
                "`{text}` is not one calendar unit, such as `day` or `1M`: try `fixed_interval`"
            )
        })
    };
    let fixed = |text: &str| match parse_duration_millis(text) {
        Some(millis @ 1..=MAX_INTERVAL_MILLIS) => Ok(DateInterval::FixedMillis(millis)),
        Some(1..) => Err(unsupported!("an interval of more than 1,000 years")),
        _ => Err(invalid!("`{text}` is not a positive count of `ms`, `s`, `m`, `h` or `d`")),
    };
    let written = ["calendar_interval", "fixed_interval", "interval"].map(|key| options.text(key));
    let interval = match written {
        [Ok(Some(text)), Ok(None), Ok(None)] => calendar(text)?,
        [Ok(None), Ok(Some(text)), Ok(None)] => fixed(text)?,
        [Ok(None), Ok(None), Ok(Some(text))] => calendar(text).or_else(|_| fixed(text))?,
        _ => {
            return Err(invalid!("give one `calendar_interval` or `fixed_interval`, as a string"));
        }
    };
    let offset_millis = match options.get("offset") {
        None => Some(0),
        Some(Value::String(text)) => match text.strip_prefix('-') {
            Some(text) => parse_duration_millis(text).map(|millis| -millis),
            None => parse_duration_millis(text.strip_prefix('+').unwrap_or(text)),
        },
        Some(number) => number.as_i64(),
    };
    let offset_millis =
        offset_millis.ok_or_else(|| invalid!("`offset` is a duration, such as `+6h`"))?;
    if offset_millis.saturating_abs() > MAX_INTERVAL_MILLIS {
        return Err(unsupported!("an offset of more than 1,000 years"));
    }
    let zone = source.dates.zone.clone().unwrap_or(TimeZone::UTC);
    Ok(DateRounding { interval, zone, offset_millis })
}
