//! `_bulk`

use std::collections::BTreeMap;
use std::time::Instant;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::catalog::Catalog;
use super::error::{ApiError, Result};
use super::index::Writes;
use super::routes::Call;

/// OpenSearch's limit.
const MAX_ID_BYTES: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Index,
    Create,
    Update,
    Delete,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Metadata {
    #[serde(rename = "_index")]
    index: Option<String>,
    #[serde(rename = "_id")]
    id: Option<Value>,
}

struct Action<'a> {
    verb: Verb,
    index: String,
    id: Option<String>,
    /// Empty for a delete.
    source: &'a str,
}

#[derive(Serialize)]
struct Item<'a> {
    #[serde(rename = "_index")]
    index: &'a str,
    #[serde(rename = "_id")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<&'static str>,
    status: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
}

#[derive(Serialize)]
struct Reply<'a> {
    took: u128,
    errors: bool,
    items: Vec<Done<'a>>,
}

/// An item under its verb.
struct Done<'a>(Verb, Item<'a>);

impl Serialize for Done<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        out.collect_map([(&self.0, &self.1)])
    }
}

pub fn bulk(catalog: &Catalog, default_index: Option<&str>, mut call: Call) -> Result<String> {
    let start = Instant::now();
    let refreshes = call.take_flag("refresh")?;
    call.refuse_other_params()?;
    let body = std::str::from_utf8(&call.body)
        .map_err(|error| ApiError::bad_request(format!("the body is not UTF-8: {error}")))?;
    let actions = read_actions(body, default_index)?;

    let (mut items, mut written) = (Vec::new(), BTreeMap::new());
    for run in actions.chunk_by(|left, right| left.index == right.index) {
        match catalog.get_or_create(&run[0].index) {
            Ok(index) => {
                index
                    .write(|writes| items.extend(run.iter().map(|action| action.apply(writes))))?;
                written.insert(&run[0].index, index);
            }
            Err(error) => items.extend(run.iter().map(|action| action.failed(&error))),
        }
    }
    if refreshes {
        written.values().try_for_each(|index| index.refresh())?;
    }
    let reply = Reply {
        took: start.elapsed().as_millis(),
        errors: items.iter().any(|item| item.error.is_some()),
        items: actions.iter().zip(items).map(|(action, item)| Done(action.verb, item)).collect(),
    };
    serde_json::to_string(&reply).map_err(ApiError::internal)
}

/// Reads the whole body first, so that a malformed one changes nothing.
fn read_actions<'a>(body: &'a str, default_index: Option<&str>) -> Result<Vec<Action<'a>>> {
    if !body.ends_with('\n') {
        return Err(ApiError::bad_request("a bulk body has to end with a newline"));
    }
    let mut lines = (1..).zip(body.lines());
    let mut actions = Vec::new();
    while let Some((number, line)) = lines.find(|(_, line)| !line.trim().is_empty()) {
        let malformed = |cause: &str| {
            ApiError::bad_request(format!("malformed action on line {number}: {cause}"))
        };
        let entries: BTreeMap<Verb, Metadata> =
            serde_json::from_str(line).map_err(|error| malformed(&error.to_string()))?;
        let Ok([(verb, metadata)]) = <[_; 1]>::try_from(Vec::from_iter(entries)) else {
            return Err(malformed("expected one of `index`, `create`, `update` and `delete`"));
        };
        let id = match metadata.id {
            None if verb == Verb::Delete => return Err(malformed("a delete needs an `_id`")),
            None => None,
            Some(Value::String(id)) if (1..=MAX_ID_BYTES).contains(&id.len()) => Some(id),
            Some(Value::Number(id)) => Some(id.to_string()),
            Some(_) => {
                return Err(malformed(&format!(
                    "an `_id` is a string of 1 to {MAX_ID_BYTES} bytes"
                )));
            }
        };
        let index = metadata.index.or(default_index.map(str::to_owned));
        let source = match verb {
            Verb::Delete => "",
            _ => lines.next().ok_or_else(|| malformed("no source follows it"))?.1.trim(),
        };
        actions.push(Action {
            verb,
            index: index.ok_or_else(|| malformed("`_index` is missing"))?,
            id,
            source,
        });
    }
    Ok(actions)
}

impl Action<'_> {
    fn apply(&self, writes: &mut Writes) -> Item<'_> {
        let done = |id, result, status| Item {
            index: &self.index,
            id,
            result: Some(result),
            status,
            error: None,
        };
        match (self.verb, self.id.as_deref()) {
            (Verb::Delete, Some(id)) if writes.delete(id) => done(self.id.clone(), "deleted", 200),
            (Verb::Delete, _) => done(self.id.clone(), "not_found", 404),
            (Verb::Update, _) => {
                self.failed(&ApiError::unsupported("partial updates: `index` the whole document"))
            }
            (verb, id) => match writes.put(id, self.source, verb == Verb::Index) {
                Ok((id, true)) => done(Some(id), "updated", 200),
                Ok((id, false)) => done(Some(id), "created", 201),
                Err(error) => self.failed(&error),
            },
        }
    }

    fn failed(&self, error: &ApiError) -> Item<'_> {
        Item {
            index: &self.index,
            id: self.id.clone(),
            result: None,
            status: error.status.as_u16(),
            error: Some(error.cause()),
        }
    }
}
