//! Java's date patterns, such as `dd/MMM/yyyy:HH:mm:ss Z`.

use std::iter::Peekable;
use std::str::Chars;

use crate::json::{Result, invalid, unsupported};
use crate::limits::MAX_DEPTH;

pub(super) const MONTHS: &str =
    "January February March April May June July August September October November December";
pub(super) const WEEKDAYS: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday";

pub(super) enum Item {
    Literal(char),
    /// Prints `width` digits or more, and reads from `least` to `most`.
    Number {
        part: Part,
        width: usize,
        least: usize,
        most: usize,
    },
    /// One of `words`, which count from 1, cut to `length` letters.
    Word {
        part: Part,
        words: &'static str,
        length: usize,
    },
    Fraction {
        width: usize,
        least: usize,
        most: usize,
    },
    /// A full stop that also reads a comma.
    DecimalMark,
    Offset(OffsetStyle),
    /// Reads any spelling of an offset, or a zone's name.
    Zone(OffsetStyle),
    Optional(Vec<Item>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Year,
    ShortYear,
    WeekYear,
    Month,
    Week,
    Day,
    DayOfYear,
    Weekday,
    HalfDay,
    ClockHour,
    Hour,
    Minute,
    Second,
}

pub(super) const PARTS: usize = Part::Second as usize + 1;

#[derive(Clone, Copy)]
pub(super) struct OffsetStyle {
    pub z_for_zero: bool,
    pub colon: bool,
    pub optional_minutes: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// A user's pattern.
    Exact,
    /// A named format: a fraction has any length and a zone any spelling.
    Strict,
    /// A named format whose numbers also need no leading zeros.
    Lenient,
}

pub(super) fn compile(pattern: &str, style: Style) -> Result<Vec<Item>> {
    if pattern.trim().is_empty() {
        return Err(invalid!("a date format cannot be empty"));
    }
    if style == Style::Exact && pattern.contains('Y') && !pattern.contains('w') {
        return Err(unsupported!(
            "date format `{pattern}`: `Y` is the year of a week, and `y` the year"
        ));
    }
    let mut compiler = Compiler { pattern, chars: pattern.chars().peekable(), style };
    compiler.section(0)
}

struct Compiler<'a> {
    pattern: &'a str,
    chars: Peekable<Chars<'a>>,
    style: Style,
}

impl Compiler<'_> {
    fn section(&mut self, depth: usize) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        while let Some(c) = self.chars.next() {
            match c {
                '[' if depth < MAX_DEPTH => items.push(Item::Optional(self.section(depth + 1)?)),
                ']' if depth > 0 => break,
                '[' | ']' | '{' | '}' | '#' => return Err(self.misplaced(c)),
                '\'' => self.quoted(&mut items)?,
                '.' if self.style != Style::Exact => items.push(Item::DecimalMark),
                _ if c.is_ascii_alphabetic() => {
                    let repeats = std::iter::from_fn(|| self.chars.next_if_eq(&c)).count();
                    items.push(self.letter(c, 1 + repeats)?);
                }
                _ => items.push(Item::Literal(c)),
            }
        }
        Ok(items)
    }

    fn quoted(&mut self, items: &mut Vec<Item>) -> Result<()> {
        if self.chars.next_if_eq(&'\'').is_some() {
            items.push(Item::Literal('\''));
            return Ok(());
        }
        while let Some(c) = self.chars.next() {
            if c == '\'' && self.chars.next_if_eq(&'\'').is_none() {
                return Ok(());
            }
            items.push(Item::Literal(c));
        }
        Err(self.misplaced('\''))
    }

    fn letter(&mut self, letter: char, width: usize) -> Result<Item> {
        let packed = self.chars.peek().is_some_and(char::is_ascii_alphabetic);
        let named = self.style != Style::Exact;
        let lenient = self.style == Style::Lenient;
        let number = |part, most: usize| Item::Number {
            part,
            width,
            least: if lenient { 1 } else { width },
            most: if packed { width.max(2) } else { most },
        };
        let word = |part, words| Item::Word {
            part,
            words,
            length: if width == 4 { usize::MAX } else { 3 },
        };
        let offset = |z_for_zero, colon, optional_minutes| {
            let item = if named { Item::Zone } else { Item::Offset };
            item(OffsetStyle { z_for_zero, colon, optional_minutes })
        };
        Ok(match (letter, width) {
            ('y' | 'u', 2) => number(Part::ShortYear, 2),
            ('y' | 'u', ..=4) => number(Part::Year, 9),
            ('Y', 4) => number(Part::WeekYear, 9),
            ('M', ..=2) => number(Part::Month, 2),
            ('M', 3 | 4) => word(Part::Month, MONTHS),
            ('w', ..=2) => number(Part::Week, 2),
            ('d', ..=2) => number(Part::Day, 2),
            ('D', ..=3) => number(Part::DayOfYear, 3),
            ('e', 1) => number(Part::Weekday, 1),
            ('E', ..=4) => word(Part::Weekday, WEEKDAYS),
            ('a', 1) => word(Part::HalfDay, "AM PM"),
            ('h', ..=2) => number(Part::ClockHour, 2),
            ('H', ..=2) => number(Part::Hour, 2),
            ('m', ..=2) => number(Part::Minute, 2),
            ('s', ..=2) => number(Part::Second, 2),
            ('S', ..=9) => {
                let (least, most) = if named { (1, 9) } else { (width, width) };
                Item::Fraction { width, least, most }
            }
            ('X' | 'x', ..=3) => offset(letter == 'X', width == 3, width == 1),
            ('Z', ..=3) => offset(false, false, false),
            ('Z', 5) => offset(true, true, false),
            _ if "GyuYQqMLwWEecFBkKAnNVvzOXxZpg".contains(letter) => {
                let run = letter.to_string().repeat(width);
                return Err(unsupported!("`{run}` in date format `{}`", self.pattern));
            }
            _ => return Err(self.misplaced(letter)),
        })
    }

    fn misplaced(&self, c: char) -> crate::RequestError {
        invalid!("bad `{c}` in date format `{}`", self.pattern)
    }
}
