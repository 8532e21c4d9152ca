//! Rounds instants to date buckets, across changes of a zone's offset.
//!
//! Times are epoch milliseconds in 128 bits, so that no interval or offset can overflow them.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use tiebreak_model::{CalendarUnit, DateInterval, DateRounding};

const DAY: i128 = 86_400_000;
/// The calendar repeats after 400 years.
const CYCLE: i128 = 146_097 * DAY;
const EPOCH: Date = Date::constant(1970, 1, 1);

pub struct Rounder<'a> {
    interval: DateInterval,
    zone: &'a TimeZone,
    /// The zone's offset, if it never changes.
    fixed: Option<i128>,
    pub offset: i128,
}

/// A stretch of time in which a zone keeps one offset.
#[derive(Clone, Copy)]
struct Period {
    offset: i128,
    start: Option<i128>,
}

impl<'a> Rounder<'a> {
    pub fn new(interval: DateInterval, zone: &'a TimeZone, offset_millis: i64) -> Self {
        let fixed = zone.to_fixed_offset().ok().map(|offset| i128::from(offset.seconds()) * 1_000);
        Self { interval, zone, fixed, offset: offset_millis.into() }
    }

    pub fn of(rounding: &'a DateRounding) -> Self {
        Self::new(rounding.interval, &rounding.zone, rounding.offset_millis)
    }

    /// The bucket of `time`, and a later time before which every instant is in the same bucket.
    #[inline]
    pub fn step(&self, time: i128) -> (i128, i128) {
        let Some(fixed) = self.fixed else {
            return self.step_across_changes(time);
        };
        let (start, end) = self.local_bucket(time - self.offset + fixed);
        (start - fixed + self.offset, end - fixed + self.offset)
    }

    fn step_across_changes(&self, time: i128) -> (i128, i128) {
        let time = time - self.offset;
        let period = self.period(time);
        let (local, next_local) = self.local_bucket(time + period.offset);
        let end = self
            .next_change(time)
            .map_or(next_local - period.offset, |change| change.min(next_local - period.offset));
        (self.resolve(local, period) + self.offset, end + self.offset)
    }

    /// The start of the bucket that holds `time`, leaving the aggregation's offset aside.
    pub fn round_without_offset(&self, time: i128) -> i128 {
        let period = self.period(time);
        self.resolve(self.local_bucket(time + period.offset).0, period)
    }

    /// Every bucket from `first` to `last` in order, or `None` if there are more than `limit`.
    pub fn buckets_between(&self, first: i128, last: i128, limit: usize) -> Option<Vec<i128>> {
        // No day is longer than two, which rules out hopeless intervals without walking them.
        let longest = match self.interval {
            DateInterval::FixedMillis(millis) => millis.into(),
            DateInterval::Calendar(unit) => unit_millis(unit).unwrap_or(366 * DAY),
        };
        if (last - first) / (2 * longest) > limit as i128 + 2 * DAY / longest.max(DAY) {
            return None;
        }
        if let Some(length) = self.even_length() {
            let start = self.step(first - 1).1;
            let count = ((last - start).div_euclid(length) + 1).max(0);
            return (count <= limit as i128)
                .then(|| (0..count as usize).map(|nth| start + nth as i128 * length).collect());
        }
        let expected = ((last - first) / longest).clamp(0, limit as i128) as usize + 1;
        let (mut keys, mut time) = (Vec::with_capacity(expected), first);
        while time <= last {
            let (key, end) = self.step(time);
            // A bucket starts at its key, so any other key was met before.
            if key == time {
                keys.push(key);
            }
            if keys.len() > limit {
                return None;
            }
            time = end;
        }
        Some(keys)
    }

    /// The length of every bucket, if they all have the same.
    fn even_length(&self) -> Option<i128> {
        self.fixed.and(match self.interval {
            DateInterval::FixedMillis(millis) => Some(millis.into()),
            DateInterval::Calendar(unit) => unit_millis(unit),
        })
    }

    /// The instant at which a bucket starts, given its start on the clock and the period that some
    /// instant of the bucket is in.
    fn resolve(&self, local: i128, mut period: Period) -> i128 {
        let unit = match self.interval {
            DateInterval::Calendar(unit) => Some(unit),
            DateInterval::FixedMillis(_) => None,
        };
        let starts_at_midnight = unit.is_some_and(|unit| unit >= CalendarUnit::Day);
        loop {
            let instant = local - period.offset;
            let Some(start) = period.start.filter(|&start| instant < start || starts_at_midnight)
            else {
                return instant;
            };
            let before = self.period(start - 1);
            let shown_before = local - before.offset < start;
            if instant >= start {
                // A midnight that comes twice starts one day, not two.
                return if shown_before { local - before.offset } else { instant };
            }
            // A start that the clocks jumped over moves to the change, except that an hour joins
            // the one before.
            if !shown_before && (starts_at_midnight || unit.is_none()) {
                return start;
            }
            if !starts_at_midnight {
                return self.round_without_offset(start - 1);
            }
            period = before;
        }
    }

    /// The start of the bucket that holds a time on the clock, and the start of the next.
    #[inline]
    fn local_bucket(&self, local: i128) -> (i128, i128) {
        let fixed = |length: i128, origin: i128| {
            // 64-bit division is several times quicker.
            let past = match (i64::try_from(local - origin), i64::try_from(length)) {
                (Ok(since), Ok(length)) => since.rem_euclid(length).into(),
                _ => (local - origin).rem_euclid(length),
            };
            (local - past, local - past + length)
        };
        match self.interval {
            DateInterval::FixedMillis(millis) => fixed(millis.into(), 0),
            // 1970 began on a Thursday, and weeks begin on Monday.
            DateInterval::Calendar(CalendarUnit::Week) => fixed(7 * DAY, -3 * DAY),
            DateInterval::Calendar(CalendarUnit::Month) => months(local, 1),
            DateInterval::Calendar(CalendarUnit::Quarter) => months(local, 3),
            DateInterval::Calendar(unit) => {
                unit_millis(unit).map_or_else(|| months(local, 12), |length| fixed(length, 0))
            }
        }
    }

    fn period(&self, time: i128) -> Period {
        if let Some(offset) = self.fixed {
            return Period { offset, start: None };
        }
        let second = whole_second(time);
        let start = self.zone.preceding(second + SignedDuration::from_secs(1)).next();
        Period {
            offset: i128::from(self.zone.to_offset(second).seconds()) * 1_000,
            start: start.map(|change| change.timestamp().as_millisecond().into()),
        }
    }

    fn next_change(&self, time: i128) -> Option<i128> {
        let change = self.zone.following(whole_second(time)).next()?;
        Some(change.timestamp().as_millisecond().into())
    }
}

/// The nearest second at or before `time` that the time zone database can be asked about.
fn whole_second(time: i128) -> Timestamp {
    let limits = (Timestamp::MIN.as_second().into(), (Timestamp::MAX.as_second() - 1).into());
    Timestamp::from_second(time.div_euclid(1_000).clamp(limits.0, limits.1) as i64)
        .expect("clamped to the valid range")
}

fn unit_millis(unit: CalendarUnit) -> Option<i128> {
    match unit {
        CalendarUnit::Second => Some(1_000),
        CalendarUnit::Minute => Some(60_000),
        CalendarUnit::Hour => Some(3_600_000),
        CalendarUnit::Day => Some(DAY),
        CalendarUnit::Week => Some(7 * DAY),
        CalendarUnit::Month | CalendarUnit::Quarter | CalendarUnit::Year => None,
    }
}

/// The start and end of the run of `length` months, counted from January, that holds `local`.
fn months(local: i128, length: i8) -> (i128, i128) {
    let cycle_start = local - local.rem_euclid(CYCLE);
    let date = EPOCH + SignedDuration::from_hours(((local - cycle_start) / DAY * 24) as i64);
    let first = jiff::civil::date(date.year(), (date.month() - 1) / length * length + 1, 1);
    let millis = |date: Date| cycle_start + date.duration_since(EPOCH).as_millis();
    (millis(first), millis(first + jiff::Span::new().months(length)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> i128 {
        text.parse::<Timestamp>().unwrap().as_millisecond().into()
    }

    /// As OpenSearch 3.5.0 answers.
    #[test]
    fn a_fixed_bucket_runs_on_past_the_clocks_going_back() {
        let zone = TimeZone::get("America/Sao_Paulo").unwrap();
        let rounder = Rounder::new(DateInterval::FixedMillis(40 * 60_000), &zone, 0);
        assert_eq!(rounder.step(at("2017-02-18T23:10-03:00")).0, at("2017-02-18T23:20-02:00"));
    }
}
