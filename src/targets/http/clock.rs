//! Replaces `now` in date math with the run's own instant, since a server would read its clock.

use jiff::tz::TimeZone;
use serde_json::Value;
use tiebreak_model::dates::DateFormat;
use tiebreak_model::{FieldKind, Mapping, Request, Rules, Search};

/// Any shift that changes every unit of a date.
const SHIFT_MILLIS: i64 = 40_000_000_001;

/// The body to send, or `None` if `now` is somewhere that cannot be rewritten.
pub fn pinned_body(search: &Search, mapping: &Mapping) -> Option<String> {
    let body = search.body.to_string();
    if !body.contains("now") {
        return Some(body);
    }
    let mut pinned = search.clone();
    let anchor = DateFormat::default().print(search.now_millis, &TimeZone::UTC);
    pin(&mut pinned.body, "", &anchor, mapping);
    let at_the_time = Request::parse(&pinned, mapping, Rules::OpenSearch);
    pinned.now_millis = pinned.now_millis.wrapping_add(SHIFT_MILLIS);
    (at_the_time == Request::parse(&pinned, mapping, Rules::OpenSearch))
        .then(|| pinned.body.to_string())
}

/// Finds the options of a range query, which lie under their field's name, and of an aggregation,
/// which name their field.
fn pin(value: &mut Value, key: &str, anchor: &str, mapping: &Mapping) {
    let name = value["field"].as_str().unwrap_or(key);
    let field = mapping.field_id(name).map(|id| &mapping.fields[id]);
    let is_options = ["field", "gt", "gte", "lt", "lte", "from", "to"]
        .iter()
        .any(|key| value.get(key).is_some());
    match (field.filter(|field| field.kind == FieldKind::Date && is_options), value) {
        (Some(field), options) => {
            let format = options["format"].as_str().unwrap_or(field.date_format.as_str());
            let format = format!("{format}||strict_date_optional_time");
            if replace_now(options, anchor) {
                options["format"] = format.into();
            }
        }
        (_, Value::Object(entries)) => {
            entries.iter_mut().for_each(|(key, value)| pin(value, key, anchor, mapping))
        }
        (_, Value::Array(items)) => {
            items.iter_mut().for_each(|item| pin(item, "", anchor, mapping))
        }
        _ => {}
    }
}

fn replace_now(value: &mut Value, anchor: &str) -> bool {
    let any = |found: bool, inner: &mut Value| replace_now(inner, anchor) | found;
    match value {
        Value::String(text) if text.starts_with("now") => {
            text.replace_range(.."now".len(), &format!("{anchor}||"));
            true
        }
        Value::Object(entries) => {
            let dates = entries.iter_mut().filter(|(key, _)| *key != "field" && *key != "key");
            dates.map(|(_, inner)| inner).fold(false, any)
        }
        Value::Array(items) => items.iter_mut().fold(false, any),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn now_becomes_a_date_that_the_field_can_read() {
        let fields =
            json!({"t": {"type": "date", "format": "epoch_second"}, "k": {"type": "keyword"}});
        let mapping = Mapping::parse(&json!({"mappings": {"properties": fields}})).unwrap();
        let pinned = |query| pinned_body(&Search::new(json!({"query": query})), &mapping);
        let range = pinned(json!({"range": {"t": {"gte": "now-1d/d"}}})).unwrap();
        let expected = r#""gte":"1970-01-01T00:00:00.000Z||-1d/d","format":"epoch_second||strict_"#;
        assert!(range.contains(expected), "{range}");
        assert!(pinned(json!({"range": {"k": {"gte": "now"}}})).unwrap().contains("\"now\""));
        assert_eq!(pinned(json!({"query_string": {"query": "t:>now"}})), None);
    }
}
