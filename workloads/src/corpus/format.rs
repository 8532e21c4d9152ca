//! The ways in which a file can hold documents.

use std::collections::BTreeMap;
use std::io::BufRead;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;
use tiebreak_model::DatasetError;

use super::lines::Lines;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A document a line.
    Documents,
    /// An action line before each document, as `_bulk` takes them.
    Bulk,
    /// A search hit a line, with the document under `_source`.
    Hits,
    /// Whole search responses, on one line or many.
    Responses,
}

#[derive(Deserialize)]
struct Hit<'a> {
    #[serde(rename = "_source", borrow)]
    source: &'a RawValue,
}

impl Format {
    /// Tells the format from a file's first line.
    pub fn of(first_line: &str) -> Self {
        if first_line == "{" {
            return Self::Responses;
        }
        let Ok(Value::Object(keys)) = serde_json::from_str(first_line) else {
            return Self::Documents;
        };
        // OpenSearch refuses `_source` as a field, and metadata is all that an action holds.
        let is_action = |(name, metadata): (&String, &Value)| {
            let is_metadata = |key: &String| {
                key.starts_with('_') || ["routing", "pipeline", "version"].contains(&key.as_str())
            };
            ["index", "create", "update", "delete"].contains(&name.as_str())
                && (metadata.as_object()).is_some_and(|all| all.keys().all(is_metadata))
        };
        if keys.contains_key("_source") {
            Self::Hits
        } else if keys.get("hits").is_some_and(|hits| hits["hits"].is_array()) {
            Self::Responses
        } else if keys.len() == 1 && keys.iter().all(is_action) {
            Self::Bulk
        } else {
            Self::Documents
        }
    }

    /// Moves `lines` to the next line that holds a document, if there is one.
    pub fn advance(self, lines: &mut Lines<impl BufRead>) -> Result<bool, DatasetError> {
        if !lines.advance()? {
            return Ok(false);
        }
        if self == Self::Bulk {
            let action: BTreeMap<String, IgnoredAny> = lines.parse()?;
            if action.len() != 1 || !action.keys().all(|key| key == "index" || key == "create") {
                return Err(lines.error(
                    "expected an `index` or `create` action: updates and deletes go in layout.json",
                ));
            }
            let action_line = lines.number;
            if !lines.advance()? {
                lines.number = action_line;
                return Err(lines.error("the last action has no document"));
            }
        }
        Ok(true)
    }

    /// The document on the current line.
    pub fn source<'a>(self, lines: &'a Lines<impl BufRead>) -> Result<&'a str, DatasetError> {
        match self {
            Self::Hits => Ok(lines.parse::<Hit>()?.source.get()),
            _ => lines.text(),
        }
    }
}
