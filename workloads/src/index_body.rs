//! A create-index body, from the files in which people have one.

use std::path::Path;

use serde_json::{Map, Value, json};
use tiebreak_model::{DatasetError, Mapping};

use crate::corpus::lines::read_json;
use crate::invalid;

/// Settings that `GET INDEX` prints and that describe that one index, so no other can be given them.
const ASSIGNED_SETTINGS: [&str; 5] =
    ["creation_date", "provided_name", "routing", "uuid", "version"];

/// Reads a create-index body, bare mappings, or the output of `GET _mapping` or `GET INDEX`.
pub fn read(path: &Path) -> Result<Value, DatasetError> {
    let body = normalize(read_json(path)?).map_err(|cause| invalid(path.display(), cause))?;
    check(path, &body)?;
    Ok(body)
}

/// Names the file when its mapping is refused.
pub fn check(path: &Path, body: &Value) -> Result<(), DatasetError> {
    let mapping = Mapping::parse(body).map_err(|error| invalid(path.display(), error));
    mapping.map(drop)
}

fn normalize(keys: Map<String, Value>) -> Result<Value, String> {
    if keys.contains_key("properties") {
        return Ok(json!({"mappings": keys}));
    }
    let by_index = keys.values().all(|index| index["mappings"].is_object());
    let Some((first, index)) = keys.iter().next().filter(|_| by_index) else {
        return Ok(keys.into());
    };
    if let Some((other, _)) = (keys.iter()).find(|(_, o)| o["mappings"] != index["mappings"]) {
        return Err(format!("`{first}` and `{other}` have different mappings: export one index"));
    }
    let mut body = json!({"mappings": index["mappings"]});
    if let Value::Object(mut settings) = index["settings"]["index"].clone() {
        settings.retain(|key, _| !ASSIGNED_SETTINGS.contains(&key.as_str()));
        body["settings"] = json!({"index": settings});
    }
    Ok(body)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn normalized(value: Value) -> Result<Value, String> {
        normalize(serde_json::from_value(value).unwrap())
    }

    #[test]
    fn exports_become_create_index_bodies() {
        let mappings = json!({"properties": {"a": {"type": "long"}}});
        let body = json!({"mappings": mappings});
        for form in [&mappings, &body, &json!({"day-1": body, "day-2": body})] {
            assert_eq!(normalized(form.clone()).unwrap(), body);
        }
        let settings = json!({"index": {"uuid": "x", "number_of_shards": "2"}});
        let export = json!({"logs": {"aliases": {}, "mappings": mappings, "settings": settings}});
        let kept = json!({"index": {"number_of_shards": "2"}});
        assert_eq!(normalized(export).unwrap()["settings"], kept);
    }

    #[test]
    fn indices_that_differ_are_refused() {
        let export = json!({"a": {"mappings": {}}, "b": {"mappings": {"dynamic": false}}});
        assert!(normalized(export).unwrap_err().contains("`a` and `b`"));
    }
}
