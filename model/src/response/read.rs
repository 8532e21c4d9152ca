//! Reads a response in OpenSearch's shape.

use serde_json::Value;

use super::values::{kind_of, sort_kind};
use crate::{
    FieldKind, GlobalDocId, Hit, Mapping, Request, Response, ResponseError, Scalar, ShardFailure,
    Total,
};

pub(super) type Result<T> = std::result::Result<T, ResponseError>;

pub(super) fn response(json: &Value, request: &Request, mapping: &Mapping) -> Result<Response> {
    let hits = &json["hits"];
    let read = |json| hit(json, request, mapping);
    Ok(Response {
        total: total(&hits["total"])?,
        max_score: score(hits, "max_score")?,
        hits: list(hits, "hits")?.iter().map(read).collect::<Result<_>>()?,
        aggregations: super::read_aggregation::results(
            &json["aggregations"],
            &request.aggregations,
            mapping,
        )?,
        failed_shards: failed_shards(json),
    })
}

pub(super) fn unexpected(key: &str, expected: &str, found: &Value) -> ResponseError {
    let found: String = found.to_string().chars().take(120).collect();
    ResponseError(format!("`{key}` should be {expected}, and is {found}"))
}

pub(super) fn list<'a>(json: &'a Value, key: &str) -> Result<&'a [Value]> {
    let list = json[key].as_array().map(Vec::as_slice);
    list.ok_or_else(|| unexpected(key, "a list", &json[key]))
}

pub(super) fn count(json: &Value, key: &str) -> Result<u64> {
    json[key].as_u64().ok_or_else(|| unexpected(key, "a count", &json[key]))
}

/// A number that may be `null`, or a string such as `Infinity`.
pub(super) fn figure(json: &Value, key: &str) -> Result<Option<f64>> {
    match &json[key] {
        Value::Null => Ok(None),
        value => float(value).map(Some).ok_or_else(|| unexpected(key, "a number", value)),
    }
}

fn float(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

fn score(json: &Value, key: &str) -> Result<Option<f32>> {
    Ok(figure(json, key)?.map(narrow))
}

/// Rounds the printed digits, not their 64-bit reading, which could round a second time.
fn narrow(number: f64) -> f32 {
    format!("{number:e}").parse().unwrap_or(number as f32)
}

/// A value of a field's type, or of the type that it looks like if the field is unmapped.
pub(super) fn scalar(key: &str, value: &Value, kind: Option<FieldKind>) -> Result<Option<Scalar>> {
    let integer = || value.as_number()?.as_i128().map(Scalar::Int);
    let double = || float(value).filter(|number| !number.is_nan()).map(Scalar::Float);
    let text = || value.as_str().map(|text| Scalar::Text(text.to_owned()));
    let scalar = match (value, kind) {
        (Value::Null, _) => return Ok(None),
        (Value::Bool(flag), Some(FieldKind::Boolean)) => Some(Scalar::Int((*flag).into())),
        (_, Some(FieldKind::Double | FieldKind::Float)) => double(),
        (_, Some(FieldKind::Keyword)) => text(),
        (_, Some(FieldKind::Ip)) => value.as_str().and_then(Scalar::parse_ip),
        (_, Some(_)) => integer(),
        (Value::String(word), None) if !word.ends_with("Infinity") => text(),
        (_, None) => integer().or_else(double),
    };
    scalar.map(Some).ok_or_else(|| unexpected(key, "of its field's type", value))
}

fn total(json: &Value) -> Result<Option<Total>> {
    match json["relation"].as_str() {
        _ if json.is_null() => Ok(None),
        Some("eq") => Ok(Some(Total::Exact(count(json, "value")?))),
        Some("gte") => Ok(Some(Total::AtLeast(count(json, "value")?))),
        _ => Err(unexpected("total", "a value with a relation", json)),
    }
}

fn hit(json: &Value, request: &Request, mapping: &Mapping) -> Result<Hit> {
    let id = json["_id"].as_str().ok_or_else(|| unexpected("_id", "a string", &json["_id"]))?;
    let address = |text: &Value| {
        let address = text.as_str().and_then(GlobalDocId::parse);
        address.ok_or_else(|| unexpected("_address", "`split:segment:doc`", text))
    };
    let group = request.collapse.map(|id| &json["fields"][&mapping.fields[id].name][0]);
    Ok(Hit {
        id: id.to_owned(),
        address: json.get("_address").map(address).transpose()?,
        score: score(json, "_score")?,
        sort: sort_values(json, request, mapping)?,
        group: scalar("fields", group.unwrap_or(&Value::Null), kind_of(mapping, request.collapse))?,
        source: json.get("_source").map(Value::to_string),
    })
}

fn sort_values(hit: &Value, request: &Request, mapping: &Mapping) -> Result<Vec<Option<Scalar>>> {
    if !request.explicit_sort {
        return Ok(Vec::new());
    }
    let values = list(hit, "sort")?;
    if values.len() != request.sort.len() {
        return Err(unexpected("sort", "one value for each key", &hit["sort"]));
    }
    let read = |(value, key)| {
        let kind = sort_kind(key, mapping);
        Ok(match (scalar("sort", value, kind)?, kind) {
            (Some(Scalar::Float(number)), Some(FieldKind::Float)) => {
                Some(Scalar::Float(narrow(number).into()))
            }
            (value, _) => value,
        })
    };
    values.iter().zip(&request.sort).map(read).collect()
}

/// A response that is marked partial has at least one, even if it names no shard.
fn failed_shards(json: &Value) -> Vec<ShardFailure> {
    let named = json["_shards"]["failures"].as_array().into_iter().flatten();
    let mut failures: Vec<_> = named
        .map(|failure| {
            let kind = failure["reason"]["type"].as_str().unwrap_or("failure");
            ShardFailure {
                shard: failure["shard"].as_u64().map_or(u32::MAX, |shard| shard as u32),
                timed_out: kind == super::TIMEOUT,
                reason: failure["reason"]["reason"].as_str().unwrap_or(kind).to_owned(),
            }
        })
        .collect();
    let timed_out = json["timed_out"] == true;
    if failures.is_empty() && (timed_out || json["_shards"]["failed"].as_u64() > Some(0)) {
        let reason = "the response names no shard".to_owned();
        failures.push(ShardFailure { shard: u32::MAX, timed_out, reason });
    }
    failures
}
