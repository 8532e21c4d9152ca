//! Turns text into a date.

use jiff::civil::{Date, DateTime, ISOWeekDate, Time, Weekday};
use jiff::tz::{Offset, TimeZone};

use super::civil::{Local, split_year};
use super::pattern::{Item, OffsetStyle, PARTS, Part};
use super::{Fill, parse_zone};

pub(super) fn epoch(text: &str, unit_micros: i64, fill: Fill) -> Option<i64> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if !(1..=22).contains(&whole.len()) || fraction.len() > 9 {
        return None;
    }
    let billionths = digits(fraction.as_bytes())? * 10i128.pow(9 - fraction.len() as u32);
    let unit_nanos = i128::from(unit_micros) * 1_000;
    let mut nanos = digits(whole.as_bytes())? * unit_nanos;
    if billionths != 0 {
        nanos += billionths * unit_nanos / 1_000_000_000;
    }
    if unsigned.len() < text.len() {
        nanos = -nanos;
    }
    if fill == Fill::Up && fraction.is_empty() {
        nanos += unit_nanos - 1;
    }
    nanos.div_euclid(1_000_000).try_into().ok()
}

/// The spelling of nearly every log line, `2020-01-02T03:04:05Z` or `2020-01-02T03:04:05.678Z`.
pub(super) fn full_utc(text: &str, fill: Fill) -> Option<i64> {
    let (head, tail) = text.as_bytes().split_first_chunk::<19>()?;
    let millis = match tail {
        b"Z" if fill == Fill::Down => 0,
        [b'.', millis @ .., b'Z'] if millis.len() == 3 => digits(millis)? as i64,
        _ => return None,
    };
    if [head[4], head[7], head[10], head[13], head[16]] != *b"--T::" {
        return None;
    }
    let two = |at: usize| digits(&head[at..at + 2]).map(|number| number as i8);
    let year = digits(&head[..4])? as i16;
    let time = DateTime::new(year, two(5)?, two(8)?, two(11)?, two(14)?, two(17)?, 0).ok()?;
    Some(Offset::UTC.to_timestamp(time).ok()?.as_second() * 1_000 + millis)
}

fn digits(bytes: &[u8]) -> Option<i128> {
    bytes.iter().try_fold(0, |number, byte| {
        let digit = byte.wrapping_sub(b'0');
        (digit < 10).then(|| number * 10 + i128::from(digit))
    })
}

pub(super) fn pattern(items: &[Item], text: &str, zone: &TimeZone, fill: Fill) -> Option<i64> {
    let mut reader = Reader { rest: text, parts: [None; PARTS], millis: None, zone: None };
    reader.read(items)?;
    if !reader.rest.is_empty() {
        return None;
    }
    let local = reader.local(fill)?;
    local.millis(reader.zone.as_ref().unwrap_or(zone), None)
}

#[derive(Clone)]
struct Reader<'a> {
    rest: &'a str,
    parts: [Option<i32>; PARTS],
    millis: Option<i32>,
    zone: Option<TimeZone>,
}

impl Reader<'_> {
    fn read(&mut self, items: &[Item]) -> Option<()> {
        for item in items {
            match *item {
                Item::Literal(c) => self.rest = self.rest.strip_prefix(c)?,
                Item::DecimalMark => self.rest = self.rest.strip_prefix(['.', ','])?,
                Item::Number { part, least, most, .. } => {
                    self.parts[part as usize] = Some(match part {
                        Part::Year | Part::WeekYear => self.year(least, most)?,
                        _ => self.number(least, most)?.0,
                    });
                }
                Item::Word { part, words, length } => {
                    let (place, rest) = (1..).zip(words.split(' ')).find_map(|(place, word)| {
                        let word = &word[..length.min(word.len())];
                        Some((place, self.rest.strip_prefix(word)?))
                    })?;
                    (self.parts[part as usize], self.rest) = (Some(place), rest);
                }
                Item::Fraction { least, most, .. } => {
                    let (number, length) = self.number(least, most)?;
                    self.millis = Some(number * 10i32.pow(9 - length as u32) / 1_000_000);
                }
                Item::Offset(style) => self.zone = Some(self.offset(style)?),
                // Every named format ends with its zone.
                Item::Zone(_) => self.zone = Some(parse_zone(std::mem::take(&mut self.rest))?),
                Item::Optional(_) if self.rest.is_empty() => {}
                Item::Optional(ref items) => {
                    let mut attempt = self.clone();
                    if attempt.read(items).is_some() {
                        *self = attempt;
                    }
                }
            }
        }
        Some(())
    }

    /// A number and its count of digits.
    fn number(&mut self, least: usize, most: usize) -> Option<(i32, usize)> {
        let candidates = self.rest.bytes().take(most);
        let length = candidates.take_while(u8::is_ascii_digit).count();
        let (number, rest) = self.rest.split_at(length);
        self.rest = rest;
        (length >= least).then_some((number.parse().ok()?, length))
    }

    /// A year of more than four digits needs a sign and more to follow, which tells it from an
    /// epoch number.
    fn year(&mut self, least: usize, most: usize) -> Option<i32> {
        let Some(sign) = self.sign() else {
            return Some(self.number(least, most.min(4))?.0);
        };
        let (year, length) = self.number(least, most)?;
        let well_formed = match length {
            ..=4 => sign < 0,
            _ => !self.rest.is_empty(),
        };
        well_formed.then_some(sign * year)
    }

    fn sign(&mut self) -> Option<i32> {
        let sign = if self.rest.starts_with('-') { -1 } else { 1 };
        self.rest = self.rest.strip_prefix(['+', '-'])?;
        Some(sign)
    }

    fn offset(&mut self, style: OffsetStyle) -> Option<TimeZone> {
        if let Some(rest) = self.rest.strip_prefix('Z').filter(|_| style.z_for_zero) {
            self.rest = rest;
            return Some(TimeZone::UTC);
        }
        let start = self.rest;
        self.sign()?;
        self.number(2, 2)?;
        if style.colon {
            self.rest = self.rest.strip_prefix(':')?;
        }
        if !style.optional_minutes || self.rest.starts_with(|c: char| c.is_ascii_digit()) {
            self.number(2, 2)?;
        }
        parse_zone(&start[..start.len() - self.rest.len()])
    }

    fn part(&self, part: Part) -> Option<i32> {
        self.parts[part as usize]
    }

    fn small(&self, part: Part, default: i32) -> Option<i8> {
        self.part(part).unwrap_or(default).try_into().ok()
    }

    fn local(&self, fill: Fill) -> Option<Local> {
        let year = (self.part(Part::Year).or(self.part(Part::WeekYear)))
            .or(self.part(Part::ShortYear).map(|year| 2000 + year));
        let (year, cycles) = split_year(year.unwrap_or(1970).into());
        let weekday = Weekday::from_monday_one_offset(self.small(Part::Weekday, 1)?).ok()?;
        let date = if self.part(Part::WeekYear).is_some() {
            ISOWeekDate::new(year, self.small(Part::Week, 1)?, weekday).map(ISOWeekDate::date)
        } else if let Some(day) = self.part(Part::DayOfYear) {
            let first = Date::new(year, 1, 1).ok()?;
            first.with().day_of_year(day as i16).build()
        } else {
            Date::new(year, self.small(Part::Month, 1)?, self.small(Part::Day, 1)?)
        };
        let date = date.ok()?;
        if self.part(Part::Weekday).is_some() && date.weekday() != weekday {
            return None;
        }
        let near = date.to_datetime(self.time(fill)?);
        Some(Local { near, cycles })
    }

    fn time(&self, fill: Fill) -> Option<Time> {
        let up = i32::from(fill == Fill::Up);
        let hour = match (self.part(Part::ClockHour), self.part(Part::HalfDay)) {
            (Some(hour @ 1..=12), Some(half)) => hour % 12 + 12 * (half - 1),
            (Some(_), _) => return None,
            (None, _) => 23 * up,
        };
        let time = Time::new(
            self.small(Part::Hour, hour)?,
            self.small(Part::Minute, 59 * up)?,
            self.small(Part::Second, 59 * up)?,
            self.millis.unwrap_or(999 * up) * 1_000_000,
        );
        time.ok()
    }
}
