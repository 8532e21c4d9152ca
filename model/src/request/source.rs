//! `_source` filtering.

use serde_json::{Map, Value};

use crate::SourceFilter;
use crate::json::{Object, Result, invalid, one_or_many, star_match};
use crate::limits::MAX_PARTS;

impl SourceFilter {
    pub(super) fn read(filter: &Value) -> Result<Self> {
        let (includes, excludes) = match filter {
            Value::Bool(true) => return Ok(Self::All),
            Value::Bool(false) => return Ok(Self::None),
            Value::Object(_) => {
                let lists = Object::new("_source", filter)?;
                lists.allow("includes excludes include exclude", "")?;
                let list = |key, old_key| lists.get(key).or(lists.get(old_key));
                (patterns(list("includes", "include"))?, patterns(list("excludes", "exclude"))?)
            }
            _ => (patterns(Some(filter))?, Vec::new()),
        };
        Ok(match includes.is_empty() && excludes.is_empty() {
            true => Self::All,
            false => Self::Paths { includes, excludes },
        })
    }

    /// The JSON text that a hit carries for a document stored as `source`.
    pub fn apply(&self, source: String) -> Option<String> {
        match self {
            Self::All => Some(source),
            Self::None => None,
            Self::Paths { includes, excludes } => {
                let Ok(document) = serde_json::from_str(&source) else {
                    return Some(source);
                };
                let kept = Paths { includes, excludes }.object("", document);
                Some(Value::Object(kept).to_string())
            }
        }
    }
}

fn patterns(list: Option<&Value>) -> Result<Vec<String>> {
    let list = list.map_or(&[][..], one_or_many);
    let patterns = list.iter().map(|pattern| pattern.as_str().map(String::from));
    let patterns = patterns.collect::<Option<_>>().filter(|_| list.len() <= MAX_PARTS);
    patterns
        .ok_or_else(|| invalid!("`_source` takes a boolean or up to {MAX_PARTS} field patterns"))
}

struct Paths<'a> {
    includes: &'a [String],
    excludes: &'a [String],
}

impl Paths<'_> {
    fn object(&self, prefix: &str, entries: Map<String, Value>) -> Map<String, Value> {
        let keep = |(key, value): (String, Value)| {
            let path = format!("{prefix}{key}");
            if covers(self.excludes, &path) {
                return None;
            }
            let included = self.includes.is_empty() || covers(self.includes, &path);
            let inside = path + ".";
            if included && !self.excludes.iter().any(|pattern| may_match_inside(pattern, &inside)) {
                return Some((key, value));
            }
            let kept = self.value(&inside, value, included)?;
            (included || !is_hollow(&kept)).then_some((key, kept))
        };
        entries.into_iter().filter_map(keep).collect()
    }

    fn value(&self, inside: &str, value: Value, included: bool) -> Option<Value> {
        match value {
            Value::Object(entries) => Some(self.object(inside, entries).into()),
            Value::Array(items) => {
                let items = items.into_iter().filter_map(|item| self.value(inside, item, included));
                Some(items.filter(|item| !is_hollow(item)).collect())
            }
            leaf => included.then_some(leaf),
        }
    }
}

/// Whether a pattern matches the path or an object around it.
fn covers(patterns: &[String], path: &str) -> bool {
    let mut ends = path.match_indices('.').map(|(dot, _)| dot).chain([path.len()]);
    ends.any(|end| patterns.iter().any(|pattern| star_match(pattern, &path[..end])))
}

fn may_match_inside(pattern: &str, inside: &str) -> bool {
    let before_star = pattern.split_once('*').map(|(start, _)| start);
    pattern.starts_with(inside) || before_star.is_some_and(|start| inside.starts_with(start))
}

fn is_hollow(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Map::is_empty)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn patterns_reach_into_objects_arrays_and_dotted_keys() {
        let source = r#"{"a":1,"o":[{"x":1,"y":2},{"y":3}],"o.x":4,"p":{"y":5}}"#;
        for (filter, expected) in [
            (json!("o.x"), r#"{"o":[{"x":1}],"o.x":4}"#),
            (json!(["a", "nowhere"]), r#"{"a":1}"#),
            (json!({"includes": "p", "excludes": "*.y"}), r#"{"p":{}}"#),
            (json!({"excludes": "o"}), r#"{"a":1,"p":{"y":5}}"#),
        ] {
            let kept = SourceFilter::read(&filter).unwrap().apply(source.into());
            assert_eq!(kept.as_deref(), Some(expected), "{filter}");
        }
    }
}
