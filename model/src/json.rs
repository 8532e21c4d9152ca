//! Reads the JSON objects of requests and mappings, refusing keys that are not expected.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::RequestError;

pub(crate) type Result<T> = std::result::Result<T, RequestError>;

macro_rules! invalid {
    ($($message:tt)*) => { $crate::RequestError::Invalid(format!($($message)*)) };
}
macro_rules! unsupported {
    ($($message:tt)*) => { $crate::RequestError::Unsupported(format!($($message)*)) };
}
pub(crate) use {invalid, unsupported};

/// An object, with its name for error messages. A key set to `null` counts as absent.
#[derive(Clone, Copy)]
pub(crate) struct Object<'a> {
    pub name: &'a str,
    pub entries: &'a Map<String, Value>,
}

impl<'a> Object<'a> {
    pub fn new(name: &'a str, value: &'a Value) -> Result<Self> {
        let entries = value.as_object();
        let entries = entries.ok_or_else(|| invalid!("`{name}` must be an object"))?;
        Ok(Self { name, entries })
    }

    /// Checks each key against two lists of words: those we read, and those only OpenSearch does.
    pub fn allow(self, known: &str, unsupported: &str) -> Result<Self> {
        let mut others = self.entries.keys().filter(|key| !has_word(known, key));
        if let Some(key) = others.clone().find(|key| !has_word(unsupported, key)) {
            return Err(invalid!("unknown key `{key}` in `{}`", self.name));
        }
        match others.next() {
            Some(key) => Err(unsupported!("`{key}` in `{}`", self.name)),
            None => Ok(self),
        }
    }

    /// The entry of an object that must have exactly one.
    pub fn only_entry(self) -> Result<(&'a str, &'a Value)> {
        match self.entries.iter().next() {
            Some((key, value)) if self.entries.len() == 1 => Ok((key, value)),
            _ => Err(invalid!("`{}` must have exactly one key", self.name)),
        }
    }

    pub fn get(self, key: &str) -> Option<&'a Value> {
        self.entries.get(key).filter(|value| !value.is_null())
    }

    pub fn require(self, key: &str) -> Result<&'a Value> {
        self.get(key).ok_or_else(|| self.lacks(key))
    }

    pub fn lacks(self, key: &str) -> RequestError {
        invalid!("`{}` needs `{key}`", self.name)
    }

    pub fn text(self, key: &str) -> Result<Option<&'a str>> {
        self.read(key, "a string", Value::as_str)
    }

    pub fn require_text(self, key: &str) -> Result<&'a str> {
        self.text(key)?.ok_or_else(|| self.lacks(key))
    }

    pub fn flag(self, key: &str) -> Result<Option<bool>> {
        self.read(key, "true or false", |value| literal(value)?.parse().ok())
    }

    pub fn number(self, key: &str) -> Result<Option<f64>> {
        self.read(key, "a number", |value| finite(&literal(value)?))
    }

    /// A whole number from `least` to Java's largest `int`.
    pub fn count(self, key: &str, least: usize) -> Result<Option<usize>> {
        let allowed = least as f64..=f64::from(i32::MAX);
        match self.number(key)? {
            Some(number) if !allowed.contains(&number) => Err(invalid!(
                "`{key}` in `{}` must be from {least} to {}, not {number}",
                self.name,
                i32::MAX
            )),
            number => Ok(number.map(|number| number as usize)),
        }
    }

    /// One string, or a list of them.
    pub fn texts(self, key: &str) -> Result<Option<Vec<&'a str>>> {
        self.read(key, "a string or a list of strings", |value| {
            one_or_many(value).iter().map(Value::as_str).collect()
        })
    }

    pub fn list(self, key: &str) -> Result<&'a [Value]> {
        let list = self.read(key, "a list", Value::as_array)?;
        Ok(list.ok_or_else(|| self.lacks(key))?)
    }

    pub fn object(self, key: &'a str) -> Result<Option<Self>> {
        self.get(key).map(|value| Self::new(key, value)).transpose()
    }

    /// The value that goes with the word at `key`, in any letter case.
    pub fn choice<T: Copy>(self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let word = self.get(key);
        word.map(|word| choose(key, word, choices)).transpose()
    }

    fn read<T>(
        self,
        key: &str,
        expected: &str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let wrong = || invalid!("`{key}` in `{}` must be {expected}", self.name);
        let value = self.get(key);
        value.map(|v| convert(v).ok_or_else(wrong)).transpose()
    }
}

pub(crate) fn choose<T: Copy>(what: &str, word: &Value, choices: &[(&str, T)]) -> Result<T> {
    let word = literal(word).unwrap_or_default();
    let found = choices.iter().find(|c| c.0.eq_ignore_ascii_case(&word));
    found.map(|choice| choice.1).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        invalid!("`{what}` must be one of {}, not `{word}`", names.join(", "))
    })
}

pub(crate) fn has_word(words: &str, word: &str) -> bool {
    words.split_ascii_whitespace().any(|known| known == word)
}

/// The text of a string, number or boolean.
pub(crate) fn literal(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Number(number) => Some(number.to_string().into()),
        Value::Bool(flag) => Some(flag.to_string().into()),
        _ => None,
    }
}

pub(crate) fn require_literal<'a>(what: &str, value: &'a Value) -> Result<Cow<'a, str>> {
    literal(value).ok_or_else(|| invalid!("`{what}` needs a string, number or boolean"))
}

pub(crate) fn finite(text: &str) -> Option<f64> {
    let number: f64 = text.trim().parse().ok()?;
    number.is_finite().then_some(number)
}

pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Array(values) => values,
        single => std::slice::from_ref(single),
    }
}

/// Whether `name` matches `pattern`, in which `*` stands for any run of characters.
pub fn star_match(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(first).and_then(|n| n.strip_suffix(last));
    between
        .and_then(|between| {
            let mut pieces = middle.split('*');
            pieces.try_fold(between, |left, piece| Some(left.split_once(piece)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stars_match_any_run_and_pieces_do_not_overlap() {
        for (pattern, name, expected) in [
            ("*", "", true),
            ("a*b*c", "a.b.c", true),
            ("a*a", "a", false),
            ("*b*b*", "abc", false),
            ("ab", "abc", false),
        ] {
            assert_eq!(star_match(pattern, name), expected, "{pattern} {name}");
        }
    }
}
