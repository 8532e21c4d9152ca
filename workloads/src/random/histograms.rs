//! Random histograms, with intervals that suit the span of the data.

use serde_json::{Value, json};
use tiebreak_model::Scalar;
use tiebreak_model::dates::DateFormat;

use super::Requests;
use super::samples::{Sample, as_f64, compare};
use super::values::{DAY, HOUR, write_date};

const CALENDAR_INTERVALS: [(&str, i64); 8] = [
    ("second", 1000),
    ("minute", 60_000),
    ("hour", HOUR),
    ("day", DAY),
    ("week", 7 * DAY),
    ("month", 28 * DAY),
    ("quarter", 90 * DAY),
    ("year", 365 * DAY),
];

const FIXED_INTERVALS: [(&str, i64); 14] = [
    ("1ms", 1),
    ("7ms", 7),
    ("500ms", 500),
    ("1s", 1000),
    ("45s", 45_000),
    ("5m", 300_000),
    ("1h", HOUR),
    ("90m", HOUR * 3 / 2),
    ("12h", 12 * HOUR),
    ("1d", DAY),
    ("36h", 36 * HOUR),
    ("7d", 7 * DAY),
    ("100d", 100 * DAY),
    ("1000d", 1000 * DAY),
];

impl Requests {
    pub(super) fn date_histogram(&self, most: usize, subs: &Value) -> Option<Value> {
        let sample = self.field(Sample::is_date)?;
        let mut options = self.date_rounding(sample, most);
        // Only text is read in the histogram's zone, so a mix could put `min` above `max`.
        let as_numbers = sample.extent().0 > 5e11 && self.dice.chance(0.3);
        let write = |bound: &Scalar| {
            write_date(&sample.field.date_format, as_f64(bound) as i64, as_numbers)
        };
        self.add_common_options(&mut options, sample, subs, write);
        // In a coarser format, two buckets could print as one key.
        if sample.field.date_format == DateFormat::default() {
            self.dice.maybe(0.05, &mut options, "keyed", || true);
        }
        Some(options)
    }

    /// An interval that makes about `most` buckets or fewer, with a zone and an offset.
    pub(super) fn date_rounding(&self, sample: &Sample, most: usize) -> Value {
        let dice = &self.dice;
        let (key, intervals) = match dice.chance(0.55) {
            true => ("calendar_interval", &CALENDAR_INTERVALS[..]),
            false => ("fixed_interval", &FIXED_INTERVALS[..]),
        };
        let least = self.least_interval(sample, most);
        let finest = intervals.partition_point(|(_, millis)| (*millis as f64) < least);
        let place = (finest + dice.pick(&[0, 0, 0, 1, 1, 2, 4])).min(intervals.len() - 1);
        let mut options = json!({key: intervals[place].0});
        dice.maybe(0.35, &mut options, "time_zone", || self.zone());
        dice.maybe(0.2, &mut options, "offset", || {
            dice.pick(&["+1h", "-1h", "+8h", "+30m", "-7m", "+1d", "+250ms"])
        });
        options
    }

    pub(super) fn auto_date_histogram(&self, most: usize) -> Option<Value> {
        let dice = &self.dice;
        let mut options = self.values_option(Some(self.field(Sample::is_date)?));
        dice.maybe(0.85, &mut options, "buckets", || dice.pick(&[1, 2, 3, 7, 20, 100]).min(most));
        dice.maybe(0.25, &mut options, "time_zone", || self.zone());
        dice.maybe(0.15, &mut options, "minimum_interval", || {
            dice.pick(&["second", "minute", "hour", "day", "month", "year"])
        });
        Some(options)
    }

    pub(super) fn histogram(&self, most: usize, subs: &Value) -> Option<Value> {
        let (dice, sample) = (&self.dice, self.field(Sample::is_number)?);
        let interval = self.interval(sample, most);
        let mut options = json!({"interval": interval});
        dice.maybe(0.25, &mut options, "offset", || interval * dice.pick(&[0.25, 0.5, -0.5, 1.5]));
        self.add_common_options(&mut options, sample, subs, |bound| json!(as_f64(bound)));
        dice.maybe(0.05, &mut options, "keyed", || true);
        Some(options)
    }

    pub(super) fn interval(&self, sample: &Sample, most: usize) -> f64 {
        let (least, greatest) = sample.extent();
        // Neighbouring keys have to be different 64-bit floats.
        let resolution = least.abs().max(greatest.abs()) * 1e-13;
        let least = self.least_interval(sample, most).max(resolution);
        let mut interval = self.dice.pick(&[0.1, 0.25, 0.5, 1.0, 1.0, 2.0, 3.0, 5.0, 64.0]);
        while interval < least {
            interval *= 10.0;
        }
        interval
    }

    fn least_interval(&self, sample: &Sample, most: usize) -> f64 {
        let (least, greatest) = sample.extent();
        // Now and then go past the bucket limit, which only an engine in process refuses cheaply.
        let is_excessive = !self.profile.portable && self.dice.chance(0.003);
        let buckets = if is_excessive {
            10_000_000
        } else {
            self.dice.pick(&[most, most.min(40), most.min(6)])
        };
        greatest / buckets as f64 - least / buckets as f64
    }

    fn add_common_options(
        &self,
        options: &mut Value,
        sample: &Sample,
        subs: &Value,
        write: impl Fn(&Scalar) -> Value,
    ) {
        let dice = &self.dice;
        for (key, value) in self.values_option(Some(sample)).as_object().into_iter().flatten() {
            options[key] = value.clone();
        }
        dice.maybe(0.3, options, "min_doc_count", || dice.pick(&[0, 1, 1, 2]));
        self.add_order(0.12, options, subs);
        if !dice.chance(0.25) {
            return;
        }
        let kind = dice.pick(&["extended_bounds", "hard_bounds"]);
        let mut bounds = [self.held_value(sample), self.held_value(sample)];
        bounds.sort_by(compare);
        if dice.chance(0.5) {
            bounds = widen(sample, bounds);
        }
        options[kind] = match dice.range(0..6) {
            0 => json!({"min": write(&bounds[0])}),
            1 => json!({"max": write(&bounds[1])}),
            _ => json!({"min": write(&bounds[0]), "max": write(&bounds[1])}),
        };
    }
}

/// Moves two bounds apart by a part of the data's span, so that they can lie outside it.
fn widen(sample: &Sample, [min, max]: [Scalar; 2]) -> [Scalar; 2] {
    let (least, greatest) = sample.extent();
    let margin = greatest / 4.0 - least / 4.0;
    let shift = |bound: Scalar, by: f64| match bound {
        Scalar::Int(number) => Scalar::Int(number + by as i128),
        other => Scalar::Float(as_f64(&other) + by),
    };
    [shift(min, -margin), shift(max, margin)]
}
