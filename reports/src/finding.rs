//! Wrong answers, and what a hunt for them covered.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A wrong answer, with what it takes to see it again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    /// The operation, or the name of the cause that a hunt grouped it under.
    pub name: String,
    pub target: String,
    /// One line.
    pub summary: String,
    /// Expected against actual, in plain text. Lines that start with `-` or `+` are coloured.
    pub diff: String,
    pub request: serde_json::Value,
    pub docs: u64,
    /// How many cases showed it.
    pub occurrences: u64,
    /// The names of causes that only add details to this one, and are most likely the same fault.
    pub variants: Vec<String>,
    /// A shell command that shows it again.
    pub replay: Option<String>,
    /// Whether it is listed as known, so that it fails nothing.
    pub accepted: bool,
}

/// What a hunt exercised.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hunt {
    pub target: String,
    pub indexes: u64,
    /// Requests whose answers were judged.
    pub checked: u64,
    /// Judged requests, by the features that they used.
    pub exercised: BTreeMap<String, u64>,
    /// Requests and indexes that the target could not take, by reason.
    pub unsupported: BTreeMap<String, u64>,
}
