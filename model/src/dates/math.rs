//! Date math, such as `now-1d/d`, with the zones and durations that requests name.

use jiff::Span;
use jiff::civil::Time;
use jiff::tz::{Offset, TimeZone};

use super::civil::Local;
use super::{DateFormat, Fill};
use crate::RequestError;
use crate::json::invalid;
use crate::limits::MAX_PATTERN_CHARS;

impl DateFormat {
    /// Reads a date, `now` with steps, or `DATE||` with steps. Under [`Fill::Up`], a plain date and
    /// each rounding step go to the last millisecond, and the date before `||` does not.
    pub fn parse_math(
        &self,
        text: &str,
        now_millis: i64,
        zone: &TimeZone,
        fill: Fill,
    ) -> Result<i64, RequestError> {
        if text.len() > MAX_PATTERN_CHARS {
            return Err(invalid!("a date has at most {MAX_PATTERN_CHARS} characters"));
        }
        let date = |text: &str, fill| {
            let unreadable = || invalid!("`{text}` is not a date in format `{}`", self.as_str());
            self.parse_in(text, zone, fill).ok_or_else(unreadable)
        };
        let (anchor, steps) = match (text.strip_prefix("now"), text.split_once("||")) {
            (Some(steps), _) => (now_millis, steps),
            (None, Some((anchor, steps))) => (date(anchor, Fill::Down)?, steps),
            (None, None) => return date(text, fill),
        };
        apply(anchor, steps, zone, fill).ok_or_else(|| invalid!("bad date math in `{text}`"))
    }
}

fn apply(mut millis: i64, mut steps: &str, zone: &TimeZone, fill: Fill) -> Option<i64> {
    while !steps.is_empty() {
        let (operator, rest) = steps.split_at_checked(1)?;
        let (amount, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let (unit, rest) = rest.split_at_checked(1)?;
        let amount = match amount {
            "" => 1,
            _ => i64::from(amount.parse::<i32>().ok()?),
        };
        millis = match (operator, amount, fill) {
            ("+", ..) => add(millis, amount, unit, zone)?,
            ("-", ..) => add(millis, -amount, unit, zone)?,
            ("/", 1, Fill::Down) => floor(millis, unit, zone)?,
            ("/", 1, Fill::Up) => add(floor(millis, unit, zone)?, 1, unit, zone)? - 1,
            _ => return None,
        };
        steps = rest;
    }
    Some(millis)
}

fn add(millis: i64, amount: i64, unit: &str, zone: &TimeZone) -> Option<i64> {
    let span = match unit {
        "y" => Span::new().try_years(amount),
        "M" => Span::new().try_months(amount),
        "w" => Span::new().try_weeks(amount),
        "d" => Span::new().try_days(amount),
        "h" | "H" => return millis.checked_add(amount * 3_600_000),
        "m" => return millis.checked_add(amount * 60_000),
        "s" => return millis.checked_add(amount * 1_000),
        _ => return None,
    };
    let (mut local, offset) = Local::at(millis, zone);
    local.near = local.near.checked_add(span.ok()?).ok()?;
    local.millis(zone, Some(offset))
}

fn floor(millis: i64, unit: &str, zone: &TimeZone) -> Option<i64> {
    let (mut local, offset) = Local::at(millis, zone);
    let (date, time) = (local.near.date(), local.near.time());
    let since_monday = Span::new().days(date.weekday().to_monday_zero_offset());
    local.near = match unit {
        "y" => date.first_of_year().into(),
        "M" => date.first_of_month().into(),
        "w" => date.checked_sub(since_monday).ok()?.into(),
        "d" => date.to_datetime(Time::midnight()),
        "h" | "H" => date.at(time.hour(), 0, 0, 0),
        "m" => date.at(time.hour(), time.minute(), 0, 0),
        "s" => date.at(time.hour(), time.minute(), time.second(), 0),
        _ => return None,
    };
    local.millis(zone, Some(offset))
}

/// Reads `Z`, an offset such as `+01:00`, `+0100` or `UTC+1`, or an IANA name.
pub fn parse_zone(text: &str) -> Option<TimeZone> {
    let offset = ["UTC", "GMT", "UT", ""].iter().find_map(|prefix| text.strip_prefix(prefix))?;
    if text == "Z" || (offset.is_empty() && !text.is_empty()) {
        return Some(TimeZone::UTC);
    }
    let Some(clock) = offset.strip_prefix(['+', '-']) else {
        let zone = TimeZone::get(text).ok()?;
        return (zone.iana_name() == Some(text)).then_some(zone);
    };
    let (hours, minutes) = match clock.len() {
        1 | 2 => (clock, "0"),
        4 => clock.split_at_checked(2)?,
        5 => clock.split_once(':')?,
        _ => return None,
    };
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    let seconds = i32::from(hours) * 3_600 + i32::from(minutes) * 60;
    let sign = if offset.starts_with('-') { -1 } else { 1 };
    let offset = Offset::from_seconds(sign * seconds).ok()?;
    (minutes < 60 && seconds <= 18 * 3_600).then(|| TimeZone::fixed(offset))
}

/// Reads a duration such as `90m`, dropping what is less than a millisecond.
pub fn parse_duration_millis(text: &str) -> Option<i64> {
    if text == "0" {
        return Some(0);
    }
    let (amount, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let amount: i64 = amount.parse().ok()?;
    match unit {
        "nanos" => Some(amount / 1_000_000),
        "micros" => Some(amount / 1_000),
        "ms" => Some(amount),
        "s" | "S" => amount.checked_mul(1_000),
        "m" => amount.checked_mul(60_000),
        "h" | "H" => amount.checked_mul(3_600_000),
        "d" | "D" => amount.checked_mul(86_400_000),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_follow_the_calendar_of_the_zone() {
        let zone = parse_zone("America/New_York").unwrap();
        let format = DateFormat::default();
        for (text, fill, expected) in [
            ("2011-01-31||+1M", Fill::Up, "2011-02-28T00:00:00.000-05:00"),
            ("2011-08-09||/w", Fill::Up, "2011-08-14T23:59:59.999-04:00"),
            ("2011-03-13||+d", Fill::Up, "2011-03-14T00:00:00.000-04:00"),
            ("2011-06", Fill::Up, "2011-06-01T23:59:59.999-04:00"),
            ("now-1h/d", Fill::Down, "1969-12-31T00:00:00.000-05:00"),
        ] {
            let millis = format.parse_math(text, 0, &zone, fill).unwrap();
            assert_eq!(format.print(millis, &zone), expected, "{text}");
        }
        for text in ["now+", "now/2d", "now+1x", "now+99999999999d", "nowé"] {
            assert!(format.parse_math(text, 0, &zone, Fill::Up).is_err());
        }
    }
}
