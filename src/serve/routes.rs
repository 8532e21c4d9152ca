//! Which endpoint answers a call.

use std::collections::BTreeMap;

use axum::body::Bytes;
use axum::http::Method;
use serde_json::{Value, json};

use super::catalog::Catalog;
use super::error::{ApiError, Result};
use super::index::ServedIndex;
use super::{bulk, filter_path, search, status};

/// Parameters that say how long to wait or how much to show, which no endpoint here needs.
const IGNORED_PARAMS: [&str; 17] = [
    "timeout",
    "master_timeout",
    "cluster_manager_timeout",
    "wait_for_active_shards",
    "wait_for_status",
    "wait_for_nodes",
    "wait_for_no_relocating_shards",
    "wait_for_no_initializing_shards",
    "wait_for_completion",
    "wait_if_ongoing",
    "expand_wildcards",
    "allow_no_indices",
    "level",
    "local",
    "flat_settings",
    "flush",
    "force",
];

/// An HTTP request, read whole.
pub struct Call {
    pub method: Method,
    /// Without its leading slash.
    pub path: String,
    /// The URL parameters that nothing has taken yet.
    pub params: BTreeMap<String, String>,
    pub body: Bytes,
}

impl Call {
    /// An empty body is an empty object.
    pub fn json(&self) -> Result<Value> {
        match self.body.trim_ascii() {
            [] => Ok(json!({})),
            body => serde_json::from_slice(body)
                .map_err(|error| ApiError::invalid("json_parse_exception", error)),
        }
    }

    /// Takes a parameter that is on unless it is absent or `false`.
    pub fn take_flag(&mut self, name: &str) -> Result<bool> {
        match self.params.remove(name).as_deref() {
            None | Some("false") => Ok(false),
            Some("" | "true") => Ok(true),
            Some("wait_for") if name == "refresh" => Ok(true),
            Some(other) => {
                Err(ApiError::bad_request(format!("`{name}` is `true` or `false`, not `{other}`")))
            }
        }
    }

    /// Fails if a parameter is left that could matter.
    pub fn refuse_other_params(&self) -> Result<()> {
        match self.params.keys().find(|name| !IGNORED_PARAMS.contains(&name.as_str())) {
            Some(name) => Err(ApiError::bad_request(format!(
                "request [/{}] contains unrecognized parameter: [{name}]",
                self.path
            ))),
            None => Ok(()),
        }
    }
}

/// The JSON text of a successful answer.
pub fn answer(catalog: &Catalog, mut call: Call) -> Result<String> {
    let paths = call.params.remove("filter_path");
    let is_pretty = call.take_flag("pretty")?;
    call.take_flag("human")?;
    call.take_flag("error_trace")?;
    let mut body = route(catalog, call)?;
    if let Some(paths) = paths {
        body = filter_path::apply(&paths, body)?;
    }
    if is_pretty {
        body = format!("{:#}\n", serde_json::from_str::<Value>(&body).map_err(ApiError::internal)?);
    }
    Ok(body)
}

fn route(catalog: &Catalog, mut call: Call) -> Result<String> {
    let (method, path) = (call.method.clone(), call.path.clone());
    let segments = Vec::from_iter(path.split('/').filter(|segment| !segment.is_empty()));
    let (target, endpoint) = match segments.split_first() {
        Some((&first, rest)) if first == "_all" || !first.starts_with('_') => (Some(first), rest),
        _ => (None, &segments[..]),
    };
    let pattern = target.unwrap_or("_all");
    match (method.as_str(), endpoint) {
        ("GET" | "POST", ["_search"]) => return search::search(catalog, pattern, call),
        ("GET" | "POST", ["_count"]) => return search::count(catalog, pattern, call),
        ("POST" | "PUT", ["_bulk"]) => return bulk::bulk(catalog, target, call),
        _ => {}
    }
    let may_be_absent = call.take_flag("ignore_unavailable")?;
    let max_segments = call.params.remove("max_num_segments").filter(|count| count != "-1");
    call.refuse_other_params()?;
    let indexes = || catalog.resolve(pattern, may_be_absent);
    let on_each = |action: &dyn Fn(&ServedIndex) -> Result<()>| -> Result<Value> {
        let indexes = indexes()?;
        indexes.iter().try_for_each(|index| action(index))?;
        Ok(json!({"_shards": status::shards(&indexes)}))
    };
    let answer = match (method.as_str(), target, endpoint) {
        ("GET" | "HEAD", None, []) => status::root(),
        ("HEAD", Some(name), []) if indexes()?.is_empty() => {
            return Err(ApiError::no_such_index(name));
        }
        ("HEAD", Some(_), []) => json!({}),
        ("PUT", Some(name), []) => {
            catalog.create(name, call.json()?)?;
            json!({"acknowledged": true, "shards_acknowledged": true, "index": name})
        }
        ("DELETE", Some(_), []) => {
            catalog.remove(&indexes()?);
            json!({"acknowledged": true})
        }
        ("GET" | "POST", _, ["_refresh"]) => on_each(&ServedIndex::refresh)?,
        ("GET" | "POST", _, ["_flush"]) => on_each(&ServedIndex::cut_segment)?,
        ("POST", _, ["_forcemerge"]) => match max_segments.as_deref() {
            None => on_each(&|_| Ok(()))?,
            Some("1") => on_each(&ServedIndex::merge_to_one_segment)?,
            Some(_) => return Err(ApiError::unsupported("a `max_num_segments` other than 1")),
        },
        ("POST", _, ["_cache", "clear"]) => on_each(&|_| Ok(()))?,
        ("GET", _, ["_stats"] | ["_stats", _]) => status::stats(&indexes()?)?,
        ("GET", None, ["_cluster", "health"]) => status::health(&indexes()?),
        ("GET", None, ["_cluster", "health", pattern]) => {
            status::health(&catalog.resolve(pattern, false)?)
        }
        ("GET", None, ["_nodes", ..]) => status::nodes(),
        _ => return Err(ApiError::unsupported(format!("{method} /{path}"))),
    };
    Ok(answer.to_string())
}
