//! The `filter_path` parameter, which keeps or drops parts of a response.
//!
//! It works on JSON text and opens only the objects that a path leads into, so what it keeps
//! stays as it was printed.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::value::RawValue;
use tiebreak_model::limits::MAX_PATTERN_CHARS;
use tiebreak_model::star_match;

use super::error::{ApiError, Result};

/// The keys of a path that are still to be matched. `**` stands for any number of them.
type Path<'a> = &'a [&'a str];

/// Deeper objects than the JSON parser's own limit are not opened.
const MAX_DEPTH: usize = 128;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Keep,
    Drop,
}

pub fn apply(parameter: &str, mut json: String) -> Result<String> {
    if parameter.len() > MAX_PATTERN_CHARS {
        return Err(ApiError::bad_request(format!(
            "`filter_path` has at most {MAX_PATTERN_CHARS} characters"
        )));
    }
    let written = parameter.split(',').map(str::trim).filter(|path| !path.is_empty());
    let (dropped, kept): (Vec<_>, Vec<_>) = written.partition(|path| path.starts_with('-'));
    for (mode, paths) in [(Mode::Drop, dropped), (Mode::Keep, kept)] {
        let keys = paths
            .iter()
            .map(|path| path.trim_start_matches('-').split('.').collect_vec())
            .collect_vec();
        if !keys.is_empty() {
            let paths = keys.iter().map(Vec::as_slice).collect_vec();
            json = filter(&json, &paths, mode, 0)
                .map_err(ApiError::internal)?
                .unwrap_or("{}".to_owned());
        }
    }
    Ok(json)
}

/// What is left of `json`, if anything.
fn filter(
    json: &str,
    paths: &[Path],
    mode: Mode,
    depth: usize,
) -> serde_json::Result<Option<String>> {
    let is_named = paths.iter().any(|path| path.iter().all(|key| *key == "**"));
    if is_named || paths.is_empty() || !json.starts_with(['{', '[']) || depth > MAX_DEPTH {
        return Ok((is_named == (mode == Mode::Keep)).then(|| json.to_owned()));
    }
    let mut parts = Vec::new();
    let (open, close) = if json.starts_with('[') {
        for item in serde_json::from_str::<Vec<&RawValue>>(json)? {
            parts.extend(filter(item.get(), paths, mode, depth + 1)?);
        }
        ('[', ']')
    } else {
        let entries: BTreeMap<String, &RawValue> = serde_json::from_str(json)?;
        // The values point into `json`, which gives back the order that they were printed in.
        for (key, value) in entries.into_iter().sorted_by_key(|(_, value)| value.get().as_ptr()) {
            if let Some(kept) = filter(value.get(), &enter(paths, &key), mode, depth + 1)? {
                parts.push(format!("{}:{kept}", serde_json::to_string(&key)?));
            }
        }
        ('{', '}')
    };
    Ok((!parts.is_empty()).then(|| format!("{open}{}{close}", parts.join(","))))
}

/// The paths that go on inside `key`.
fn enter<'a>(paths: &[Path<'a>], key: &str) -> Vec<Path<'a>> {
    let mut inside = Vec::new();
    for &path in paths {
        let stars = path.iter().take_while(|key| **key == "**").count();
        if stars > 0 {
            inside.push(path);
        }
        if star_match(path[stars], key) {
            inside.push(&path[stars + 1..]);
        }
    }
    inside.into_iter().unique().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_keep_and_drop_parts_and_emptied_objects_vanish() {
        let json =
            r#"{"took":1,"hits":{"total":2,"hits":[{"_id":"a","n":1.50},{"_id":"b"}]},"none":[]}"#;
        for (paths, expected) in [
            ("took,none", r#"{"took":1,"none":[]}"#),
            ("hits.hits.n", r#"{"hits":{"hits":[{"n":1.50}]}}"#),
            ("h*.*.n", r#"{"hits":{"hits":[{"n":1.50}]}}"#),
            ("**._id", r#"{"hits":{"hits":[{"_id":"a"},{"_id":"b"}]}}"#),
            ("-hits", r#"{"took":1,"none":[]}"#),
            ("hits.**,-hits.hits", r#"{"hits":{"total":2}}"#),
            ("absent", "{}"),
            ("", json),
        ] {
            assert_eq!(apply(paths, json.to_owned()).unwrap(), expected, "{paths}");
        }
    }
}
