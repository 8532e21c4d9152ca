//! What findings are grouped by: a symptom, and the features that shrinking could not remove.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::{Specimen, features};

const GENERAL_CHARS: usize = 90;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    pub symptom: String,
    pub features: BTreeSet<String>,
    is_error: bool,
}

impl Cause {
    /// For a specimen that is shrunk in full.
    pub(super) fn of(specimen: &Specimen) -> Self {
        let mut cause = Self::of_request(specimen);
        cause.features.extend(features::of_shrunk_index(&specimen.dataset));
        cause
    }

    pub(super) fn of_request(specimen: &Specimen) -> Self {
        Self {
            symptom: specimen.failure.symptom.clone(),
            features: features::of_request(&specimen.search),
            is_error: specimen.failure.is_error,
        }
    }

    /// Whether `other` has this symptom and all of these features.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.symptom == other.symptom && (self.is_error || self.features.is_subset(&other.features))
    }

    /// Whether `other` is this cause with details added, and so most likely the same fault.
    pub(super) fn has_variant(&self, other: &Self) -> bool {
        let mut added = other.features.difference(&self.features);
        self.covers(other) && !other.covers(self) && added.all(|name| features::is_detail(name))
    }

    /// An error's message names its cause, whatever request led to it.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.covers(other) && other.covers(self)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.is_error || self.features.is_empty() {
            true => out.write_str(&self.symptom),
            false => write!(out, "{}: {}", self.symptom, self.features.iter().join(", ")),
        }
    }
}

/// A message without the names and numbers of one occurrence. The status and type of an HTTP error
/// go too, since a failed shard gives the same reason without them.
pub(super) fn generalize(message: &str) -> String {
    static PARTICULARS: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
        let rule = |pattern, replacement| {
            (Regex::new(pattern).expect("the pattern is valid"), replacement)
        };
        [
            rule(r"^HTTP \d+: (\w+: )?", ""),
            rule(r#"\[[^\]]*\]+|"[^"]*""#, "_"),
            rule(r"-?\b\d[\w.:+-]*", "N"),
            rule(r"\s+", " "),
        ]
    });
    let general = PARTICULARS.iter().fold(message.to_owned(), |text, (pattern, replacement)| {
        pattern.replace_all(&text, *replacement).into_owned()
    });
    String::from_iter(general.chars().take(GENERAL_CHARS)).trim().to_owned()
}

/// A reason that requests share, whatever their values.
pub(super) fn without_numbers(reason: &str) -> String {
    let word = |word| {
        if str::parse::<f64>(word).is_ok() { "N" } else { word }
    };
    reason.split(' ').map(word).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_fault_gives_one_message() {
        let whole = "HTTP 500: bounds_exception: Index -12 out of bounds for [a.b]";
        assert_eq!(generalize(whole), "Index N out of bounds for _");
        assert_eq!(generalize("Index 3 out of bounds\nfor [c]"), generalize(whole));
    }
}
