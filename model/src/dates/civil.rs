//! Local dates over the whole range of 64-bit milliseconds.
//!
//! jiff stops at the year 9999, and a sum of dates is printed as a date. The calendar repeats every
//! 400 years, so a far date is held as a near one and a count of such cycles.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

const CYCLE_YEARS: i64 = 400;
const CYCLE_MILLIS: i64 = 146_097 * 86_400_000;

#[derive(Clone, Copy)]
pub(super) struct Local {
    pub near: DateTime,
    pub cycles: i64,
}

/// A year as one that jiff holds and a count of cycles. Years with zone history stay as they are.
pub(super) fn split_year(year: i64) -> (i16, i64) {
    let cycles = (year - year.clamp(-4_000, 4_000)) / CYCLE_YEARS;
    ((year - cycles * CYCLE_YEARS) as i16, cycles)
}

impl Local {
    pub fn at(millis: i64, zone: &TimeZone) -> (Self, Offset) {
        let kept = 6 * CYCLE_MILLIS;
        let cycles = (millis - millis.clamp(-kept, kept)) / CYCLE_MILLIS;
        let instant = Timestamp::from_millisecond(millis - cycles * CYCLE_MILLIS)
            .expect("seven cycles from 1970 are within jiff's range");
        let offset = zone.to_offset(instant);
        let near = offset.to_datetime(instant);
        (Self { near, cycles }, offset)
    }

    pub fn full_year(self, near_year: i16) -> i64 {
        i64::from(near_year) + self.cycles * CYCLE_YEARS
    }

    /// As in Java, a skipped time moves forward, and a repeated one takes the `preferred` offset
    /// or else the earlier.
    pub fn millis(self, zone: &TimeZone, preferred: Option<Offset>) -> Option<i64> {
        let offset = match zone.to_ambiguous_timestamp(self.near).offset() {
            AmbiguousOffset::Unambiguous { offset } => offset,
            AmbiguousOffset::Fold { after, .. } if preferred == Some(after) => after,
            AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => before,
        };
        let near = offset.to_timestamp(self.near).ok()?.as_millisecond();
        let far = i128::from(self.cycles) * i128::from(CYCLE_MILLIS);
        (i128::from(near) + far).try_into().ok()
    }
}
