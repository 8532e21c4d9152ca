//! Rounding an instant down to the start of its bucket, in a time zone.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use tiebreak_model::{CalendarUnit, DateInterval, DateRounding};

/// An instant or a local time, wide enough that no arithmetic on a 64-bit one overflows.
pub type Millis = i128;

const DAY: Millis = 86_400_000;
/// 400 years, after which the calendar repeats, weekdays included.
const CYCLE: Millis = 146_097 * DAY;
/// How far from 1970 the time zone library is asked about, safely inside the years it knows.
const HORIZON: Millis = 19 * CYCLE;

pub fn bucket_key(rounding: &DateRounding, instant: Millis) -> Millis {
    let offset = Millis::from(rounding.offset_millis);
    round_down(rounding, instant - offset) + offset
}

/// Leaves the offset out.
pub fn round_down(rounding: &DateRounding, instant: Millis) -> Millis {
    let zone = &rounding.zone;
    match rounding.interval {
        DateInterval::FixedMillis(length) => {
            by_length(zone, instant, length.into(), Skipped::StartsAtChange)
        }
        DateInterval::Calendar(CalendarUnit::Second) => {
            by_length(zone, instant, 1000, Skipped::JoinsPrevious)
        }
        DateInterval::Calendar(CalendarUnit::Minute) => {
            by_length(zone, instant, 60_000, Skipped::JoinsPrevious)
        }
        DateInterval::Calendar(CalendarUnit::Hour) => {
            by_length(zone, instant, 3_600_000, Skipped::JoinsPrevious)
        }
        DateInterval::Calendar(unit) => {
            let shift = if instant.abs() < HORIZON {
                0
            } else {
                (instant / CYCLE - instant.signum() * 17) * CYCLE
            };
            to_midnight(zone, instant - shift, unit) + shift
        }
    }
}

/// What becomes of a bucket whose start the clocks jump over.
#[derive(PartialEq)]
enum Skipped {
    StartsAtChange,
    JoinsPrevious,
}

/// The latest instant, up to `instant`, at which local time is a multiple of `length`.
fn by_length(zone: &TimeZone, instant: Millis, length: Millis, skipped: Skipped) -> Millis {
    let offset = offset_at(zone, instant);
    let local_start = instant + offset - (instant + offset).rem_euclid(length);
    match last_change(zone, instant) {
        Some(change) if change > local_start - offset => {
            let was_skipped = local_start >= change + offset_at(zone, change - 1);
            if was_skipped && skipped == Skipped::StartsAtChange {
                change
            } else {
                by_length(zone, change - 1, length, skipped)
            }
        }
        _ => local_start - offset,
    }
}

/// The first instant of the local day, week, month, quarter or year.
fn to_midnight(zone: &TimeZone, instant: Millis, unit: CalendarUnit) -> Millis {
    let local = instant + offset_at(zone, instant);
    let date = civil(local).date();
    let days_into_unit = match unit {
        CalendarUnit::Week => date.weekday().to_monday_zero_offset().into(),
        CalendarUnit::Month => i16::from(date.day()) - 1,
        CalendarUnit::Quarter => {
            let first = jiff::civil::date(date.year(), (date.month() - 1) / 3 * 3 + 1, 1);
            date.day_of_year() - first.day_of_year()
        }
        CalendarUnit::Year => date.day_of_year() - 1,
        _ => 0,
    };
    let midnight = local - local.rem_euclid(DAY) - Millis::from(days_into_unit) * DAY;
    match zone.to_ambiguous_timestamp(civil(midnight)).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
            midnight - millis(offset)
        }
        AmbiguousOffset::Gap { before, .. } => {
            last_change(zone, midnight - millis(before)).expect("a gap follows a change of offset")
        }
    }
}

fn offset_at(zone: &TimeZone, instant: Millis) -> Millis {
    millis(zone.to_offset(whole_second(instant)))
}

/// The latest change of the zone's clocks, up to and including `instant`.
fn last_change(zone: &TimeZone, instant: Millis) -> Option<Millis> {
    let change = zone.preceding(whole_second(instant + 1000)).next()?;
    Some(change.timestamp().as_millisecond().into())
}

fn civil(local: Millis) -> DateTime {
    Offset::UTC.to_datetime(whole_second(local))
}

fn whole_second(instant: Millis) -> Timestamp {
    let millis = instant.clamp(-HORIZON - CYCLE, HORIZON + CYCLE) as i64;
    Timestamp::from_second(millis.div_euclid(1000)).expect("the horizon is within range")
}

fn millis(offset: Offset) -> Millis {
    Millis::from(offset.seconds()) * 1000
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounding(zone: &str, interval: DateInterval) -> DateRounding {
        DateRounding { interval, zone: TimeZone::get(zone).unwrap(), offset_millis: 0 }
    }

    fn at(text: &str) -> Millis {
        text.parse::<Timestamp>().unwrap().as_millisecond().into()
    }

    #[test]
    fn a_skipped_start_moves_to_the_change_unless_the_unit_is_an_hour() {
        let round = |interval| {
            round_down(&rounding("Australia/Lord_Howe", interval), at("2015-10-04T02:45+11:00"))
        };
        assert_eq!(round(DateInterval::FixedMillis(3_600_000)), at("2015-10-04T02:30+11:00"));
        assert_eq!(round(DateInterval::Calendar(CalendarUnit::Hour)), at("2015-10-04T01:00+10:30"));
    }

    #[test]
    fn a_repeated_midnight_starts_one_day() {
        let days = rounding("America/Havana", DateInterval::Calendar(CalendarUnit::Day));
        assert_eq!(round_down(&days, at("2015-11-01T00:30-05:00")), at("2015-11-01T00:00-04:00"));
    }

    #[test]
    fn the_calendar_goes_on_past_the_year_9999() {
        let quarters = rounding("UTC", DateInterval::Calendar(CalendarUnit::Quarter));
        for shift in [-700_000 * CYCLE, 19 * CYCLE, 700_000 * CYCLE] {
            assert_eq!(
                round_down(&quarters, at("2024-06-30T12:00Z") + shift),
                at("2024-04-01T00:00Z") + shift
            );
        }
    }
}
