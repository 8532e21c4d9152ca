//! Dynamic mapping: the first value of a new field decides its type.

use serde_json::{Value, json};

use super::{Dynamic, FieldId, Mapping, Node};
use crate::DocumentError;
use crate::dates::DateFormat;
use crate::json::{Object, Result, finite, invalid, star_match, unsupported};
use crate::limits::MAX_FIELDS;
use crate::walk::{Leaves, holds_nothing, walk};

/// What new fields are made by.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct DynamicRules {
    pub max_fields: usize,
    pub coerce: bool,
    pub ignore_malformed: bool,
    numeric_detection: bool,
    /// Empty without `date_detection`.
    date_formats: Vec<DateFormat>,
    templates: Vec<Template>,
}

#[derive(Clone, Debug, PartialEq)]
struct Template {
    conditions: Vec<(Condition, String)>,
    mapping: Value,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Condition {
    Type,
    Name,
    NotName,
    Path,
    NotPath,
}

impl DynamicRules {
    pub fn from_settings(settings: Object) -> Result<Self> {
        let max_fields = settings.count("index.mapping.total_fields.limit", 0)?;
        let slashes = DateFormat::new("yyyy/MM/dd HH:mm:ss||yyyy/MM/dd||epoch_millis")?;
        Ok(Self {
            max_fields: max_fields.unwrap_or(MAX_FIELDS),
            coerce: settings.flag("index.mapping.coerce")?.unwrap_or(true),
            ignore_malformed: settings.flag("index.mapping.ignore_malformed")?.unwrap_or(false),
            numeric_detection: false,
            date_formats: vec![DateFormat::default(), slashes],
            templates: Vec::new(),
        })
    }

    pub fn read(&mut self, root: Object) -> Result<()> {
        self.numeric_detection = root.flag("numeric_detection")?.unwrap_or(false);
        if let Some(formats) = root.texts("dynamic_date_formats")? {
            self.date_formats = formats.into_iter().map(DateFormat::new).collect::<Result<_>>()?;
        }
        if root.flag("date_detection")? == Some(false) {
            self.date_formats.clear();
        }
        if root.get("dynamic_templates").is_some() {
            let templates = root.list("dynamic_templates")?.iter().map(Template::read);
            self.templates = templates.collect::<Result<_>>()?;
        }
        Ok(())
    }

    /// The definition of a new field whose first value is `value`.
    fn define(&self, path: &str, key: &str, value: &Value) -> Value {
        let (json_type, default) = self.detect(value);
        let Some(template) = self.templates.iter().find(|t| t.applies(json_type, path, key)) else {
            return default;
        };
        let default_type = default["type"].as_str().unwrap_or_default();
        let mut definition = substitute(&template.mapping, key, default_type);
        if definition.get("type").is_none() {
            definition["type"] = default_type.into();
        }
        if definition["type"] == "date" && definition.get("format").is_none() {
            definition["format"] = default["format"].clone();
        }
        definition
    }

    /// The name that templates know a value's type by, and its mapping without a template.
    fn detect(&self, value: &Value) -> (&'static str, Value) {
        let long = || ("long", json!({"type": "long"}));
        let float = || ("double", json!({"type": "float"}));
        let text = match value {
            Value::String(text) => text,
            Value::Number(number) if number.is_f64() => return float(),
            Value::Number(_) => return long(),
            Value::Bool(_) => return ("boolean", json!({"type": "boolean"})),
            _ => return ("object", json!({"type": "object"})),
        };
        let date = self.date_formats.iter().find(|format| format.parse(text).is_some());
        match (finite(text), date) {
            (Some(_), _) if self.numeric_detection && text.parse::<i64>().is_ok() => long(),
            (Some(_), _) if self.numeric_detection => float(),
            (None, Some(format)) => ("date", json!({"type": "date", "format": format.as_str()})),
            _ => {
                let keyword = json!({"type": "keyword", "ignore_above": 256});
                ("string", json!({"type": "text", "fields": {"keyword": keyword}}))
            }
        }
    }
}

impl Template {
    fn read(named: &Value) -> Result<Self> {
        let (name, body) = Object::new("a dynamic template", named)?.only_entry()?;
        let known =
            "match_mapping_type match unmatch path_match path_unmatch match_pattern mapping";
        let body = Object::new(name, body)?.allow(known, "runtime")?;
        if body.text("match_pattern")?.is_some_and(|kind| kind != "simple") {
            return Err(unsupported!("a regular expression in dynamic template `{name}`"));
        }
        let mut conditions = Vec::new();
        for (key, condition) in [
            ("match_mapping_type", Condition::Type),
            ("match", Condition::Name),
            ("unmatch", Condition::NotName),
            ("path_match", Condition::Path),
            ("path_unmatch", Condition::NotPath),
        ] {
            conditions.extend(body.text(key)?.map(|pattern| (condition, pattern.to_owned())));
        }
        let mapping = body.require("mapping")?;
        Object::new("mapping", mapping)?;
        Ok(Self { conditions, mapping: mapping.clone() })
    }

    fn applies(&self, json_type: &str, path: &str, key: &str) -> bool {
        self.conditions.iter().all(|(condition, pattern)| match condition {
            Condition::Type => star_match(pattern, json_type),
            Condition::Name => star_match(pattern, key),
            Condition::NotName => !star_match(pattern, key),
            Condition::Path => star_match(pattern, path),
            Condition::NotPath => !star_match(pattern, path),
        })
    }
}

fn substitute(template: &Value, name: &str, dynamic_type: &str) -> Value {
    let fill = |text: &str| text.replace("{dynamic_type}", dynamic_type).replace("{name}", name);
    match template {
        Value::String(text) => fill(text).into(),
        Value::Object(entries) => entries
            .iter()
            .map(|(key, value)| (fill(key), substitute(value, name, dynamic_type)))
            .collect(),
        other => other.clone(),
    }
}

/// Notes whether a document has a field to add.
struct Novelty(bool);

impl Leaves for Novelty {
    fn mapped(&mut self, _: FieldId, _: &str) -> std::result::Result<(), String> {
        Ok(())
    }

    fn unmapped(&mut self, _: &dyn Fn() -> String, json: &str) -> std::result::Result<(), String> {
        self.0 |= !holds_nothing(json);
        Ok(())
    }
}

impl Mapping {
    /// Adds the fields that dynamic mapping makes from `source`, or on an error none of them.
    pub fn learn(&mut self, source: &str) -> std::result::Result<(), DocumentError> {
        let mut novelty = Novelty(false);
        walk(self, source, &mut novelty)?;
        if novelty.0 {
            let document =
                serde_json::from_str(source).map_err(|e| DocumentError(e.to_string()))?;
            let mut grown = self.clone();
            grown.learn_object(0, &document).map_err(|e| DocumentError(e.to_string()))?;
            *self = grown;
        }
        Ok(())
    }

    fn learn_object(&mut self, object: usize, value: &Value) -> Result<()> {
        match value {
            Value::Array(items) => {
                items.iter().try_for_each(|item| self.learn_object(object, item))
            }
            Value::Object(entries) => {
                entries.iter().try_for_each(|(key, value)| self.learn_key(object, key, value))
            }
            Value::Null => Ok(()),
            _ => {
                let name = self.objects[object].prefix.trim_end_matches('.');
                Err(invalid!("field `{name}` holds both objects and plain values"))
            }
        }
    }

    fn learn_key(&mut self, object: usize, key: &str, value: &Value) -> Result<()> {
        let (key, rest) = key.split_once('.').map_or((key, None), |(a, b)| (a, Some(b)));
        let parent = &self.objects[object];
        let node = match (parent.children.get(key), first_value(value)) {
            (Some(&(node, _)), _) => node,
            (None, Some(first)) if parent.dynamic == Dynamic::Add => {
                let first = if rest.is_some() { &json!({}) } else { first };
                let definition = self.rules.define(&format!("{}{key}", parent.prefix), key, first);
                self.add_property(object, key, &definition)?
            }
            (None, _) => return Ok(()),
        };
        match (node, rest) {
            (Node::Object(inner), Some(rest)) => self.learn_key(inner, rest, value),
            (Node::Object(inner), None) => self.learn_object(inner, value),
            _ => Ok(()),
        }
    }
}

fn first_value(value: &Value) -> Option<&Value> {
    match value {
        Value::Null => None,
        Value::Array(items) => items.iter().find_map(first_value),
        _ => Some(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_template_that_applies_decides() {
        let templates = json!([
            {"ips": {"match": "*ip", "unmatch": "zip", "mapping": {"type": "ip"}}},
            {"labels": {"path_match": "labels.*", "match_mapping_type": "string",
                "mapping": {"type": "keyword"}}},
        ]);
        let body = json!({"mappings": {"dynamic_templates": templates}});
        let mut mapping = Mapping::parse(&body).unwrap();
        let source = r#"{"labels": {"ip": "::1", "env": "a", "n": 1.5}, "zip": [[], 1]}"#;
        mapping.learn(source).unwrap();
        let types: Vec<_> = mapping.fields.iter().map(|f| f.type_name.as_str()).collect();
        assert_eq!(types, ["ip", "keyword", "float", "long"]);
    }

    #[test]
    fn a_refused_document_adds_no_field() {
        let body = json!({"settings": {"mapping.total_fields.limit": 2}});
        let mut mapping = Mapping::parse(&body).unwrap();
        let error = mapping.learn(r#"{"a": 1, "b": 1, "c": 1}"#).unwrap_err();
        assert!(error.0.contains("total_fields.limit"));
        assert!(mapping.fields.is_empty());
    }
}
