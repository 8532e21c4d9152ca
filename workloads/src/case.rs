//! One named search of a workload, and its line in `cases.ndjson`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tiebreak_model::Search;

/// The most pages that one case may ask for.
pub const MAX_PAGES: u32 = 10_000;

/// A named search.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "CaseLine", into = "CaseLine")]
pub struct Case {
    pub name: String,
    pub search: Search,
    /// How many pages make up the operation, at least 1. Each page after the first is `search`
    /// with `search_after` set from the last hit before it. An empty page ends the operation.
    pub pages: u32,
    /// The same operation with other parameter values, and the same URL parameters.
    pub variants: Vec<Search>,
    /// What some engine once answered to `search`.
    pub recorded: Option<Recorded>,
}

/// A recorded answer, in OpenSearch's shape.
#[derive(Clone, Debug, PartialEq)]
pub enum Recorded {
    Response(Value),
    Error(Value),
}

impl Case {
    /// One page of `body`, with no variants.
    pub fn new(name: impl Into<String>, body: Value) -> Self {
        Self::of_search(name, Search::new(body))
    }

    /// One page of `search`, with no variants.
    pub fn of_search(name: impl Into<String>, search: Search) -> Self {
        Self { name: name.into(), search, pages: 1, variants: Vec::new(), recorded: None }
    }

    /// Adds `body` as a variant, unless the case already has it.
    pub fn add_variant(&mut self, body: Value) {
        if self.searches().all(|search| search.body != body) {
            let search = self.search.clone();
            self.variants.push(Search { body, ..search });
        }
    }

    /// The search, then its variants.
    pub fn searches(&self) -> impl Iterator<Item = &Search> {
        std::iter::once(&self.search).chain(&self.variants)
    }

    pub(crate) fn searches_mut(&mut self) -> impl Iterator<Item = &mut Search> {
        std::iter::once(&mut self.search).chain(&mut self.variants)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CaseLine {
    name: String,
    request: Value,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    params: BTreeMap<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub now_millis: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pages: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    variants: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
}

/// A JSON value as it would be written in a URL.
pub(crate) fn parameter_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

impl TryFrom<CaseLine> for Case {
    type Error = String;

    fn try_from(line: CaseLine) -> Result<Self, String> {
        let pages = line.pages.unwrap_or(1);
        if !(1..=MAX_PAGES).contains(&pages) {
            return Err(format!("`pages` must be from 1 to {MAX_PAGES}"));
        }
        let recorded = match (line.response, line.error) {
            (Some(_), Some(_)) => return Err("give `response` or `error`, not both".into()),
            (Some(response), None) => Some(Recorded::Response(response)),
            (None, error) => error.map(Recorded::Error),
        };
        let params: BTreeMap<_, _> =
            (line.params.into_iter()).map(|(key, value)| (key, parameter_text(value))).collect();
        let search = |body| Search {
            body,
            params: params.clone(),
            now_millis: line.now_millis.unwrap_or(0),
        };
        Ok(Self {
            name: line.name,
            search: search(line.request),
            pages,
            variants: line.variants.into_iter().map(search).collect(),
            recorded,
        })
    }
}

impl From<Case> for CaseLine {
    fn from(case: Case) -> Self {
        let (response, error) = match case.recorded {
            Some(Recorded::Response(response)) => (Some(response), None),
            Some(Recorded::Error(error)) => (None, Some(error)),
            None => (None, None),
        };
        let Search { body, params, now_millis } = case.search;
        // A request that mentions `now` replays the same way only with the same clock.
        let needs_clock =
            mentions_now(&body) || case.variants.iter().any(|other| mentions_now(&other.body));
        Self {
            name: case.name,
            request: body,
            params: params.into_iter().map(|(k, v)| (k, v.into())).collect(),
            now_millis: needs_clock.then_some(now_millis),
            pages: (case.pages != 1).then_some(case.pages),
            variants: case.variants.into_iter().map(|other| other.body).collect(),
            response,
            error,
        }
    }
}

/// Whether `now` is a word of some string in `value`, as it is in date math and not in `snow`.
fn mentions_now(value: &Value) -> bool {
    match value {
        Value::String(text) => text.split(|c: char| !c.is_alphabetic()).any(|word| word == "now"),
        Value::Array(items) => items.iter().any(mentions_now),
        Value::Object(keys) => keys.values().any(mentions_now),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_line_survives_reading_and_writing() {
        let line = json!({
            "name": "recent",
            "request": {"query": {"range": {"at": {"gte": "now-1d"}}}},
            "params": {"search_type": "query_then_fetch"},
            "now_millis": 5,
            "pages": 3,
            "variants": [{"size": 1}],
            "error": {"status": 400},
        });
        let case: Case = serde_json::from_value(line.clone()).unwrap();
        assert_eq!(case.variants[0].params["search_type"], "query_then_fetch");
        assert_eq!(serde_json::to_value(case).unwrap(), line);
    }

    #[test]
    fn the_clock_is_kept_only_where_some_request_needs_it() {
        let keeps_clock = |request: &str, variant: &str| {
            let line = json!({
                "name": "a",
                "request": {"query": request},
                "now_millis": 5,
                "variants": [{"query": variant}],
            });
            let case: Case = serde_json::from_value(line).unwrap();
            serde_json::to_value(case).unwrap().get("now_millis").is_some()
        };
        assert!(keeps_clock("*", "at:[now-1d TO *]"));
        assert!(!keeps_clock("snow", "nowhere"));
    }

    #[test]
    fn contradictions_and_unknown_keys_are_refused() {
        for line in [
            json!({"name": "a", "request": {}, "pages": 0}),
            json!({"name": "a", "request": {}, "response": {}, "error": {}}),
            json!({"name": "a", "request": {}, "parms": {}}),
        ] {
            assert!(serde_json::from_value::<Case>(line).is_err());
        }
    }
}
