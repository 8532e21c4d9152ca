//! A mapping for a corpus that came without one, taken from all of its documents.
//!
//! Dynamic mapping lets the first value decide, and then truncates or refuses the others. Here a
//! field gets the narrowest type that holds every one of its values.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde_json::{Map, Value, json};
use tiebreak_model::dates::DateFormat;
use tiebreak_model::limits::{MAX_FIELD_DEPTH, MAX_FIELDS, MAX_TERM_BYTES};
use tiebreak_model::{Corpus, DatasetError, Mapping};

use crate::corpus::lines::line_error;
use crate::{LeftOut, invalid};

/// Spellings in which year, month and day cannot be mistaken for each other.
const DATE_FORMATS: [&str; 7] = [
    "strict_date_optional_time",
    "yyyy-MM-dd HH:mm:ss",
    "yyyy-MM-dd HH:mm:ss.SSS",
    "yyyy-MM-dd HH:mm:ss.SSSSSS",
    "yyyy-MM-dd HH:mm:ssXXX",
    "yyyy/MM/dd HH:mm:ss",
    "yyyy/MM/dd",
];
/// A field with one of these names that holds only plausible epoch times is a date.
const TIME_NAMES: [&str; 4] = ["@timestamp", "timestamp", "time", "ts"];
/// Strings with this many words on average are text.
const TEXT_WORDS: u64 = 3;

/// What one value could be.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Boolean,
    Number,
    Date,
    Ip,
    /// `""`, which OpenSearch reads as no value in a numeric field and refuses in a date or IP.
    Empty,
    /// A number in quotes that would print otherwise, such as the version `"1.10"`.
    Numeral,
    String,
}

/// What has been seen of one field.
#[derive(Default)]
struct Seen {
    /// How many values of each class, and the position of the first.
    classes: BTreeMap<Class, (u64, u64)>,
    is_object: bool,
    has_fraction: bool,
    integers: Option<(i128, i128)>,
    date_formats: [bool; DATE_FORMATS.len()],
    words: u64,
    longest_bytes: usize,
}

struct Survey {
    fields: BTreeMap<String, Seen>,
    formats: [DateFormat; DATE_FORMATS.len()],
    position: u64,
}

/// A create-index body for `corpus`, and a note on each field whose values disagree.
pub fn index_body(corpus: &dyn Corpus) -> Result<(Value, Vec<LeftOut>), DatasetError> {
    let mut survey = Survey {
        fields: BTreeMap::new(),
        formats: DATE_FORMATS.map(|format| DateFormat::new(format).expect("the formats are valid")),
        position: 0,
    };
    corpus.read(0..corpus.doc_count(), &mut |position, source| {
        survey.position = position;
        let document = serde_json::from_str(source).map_err(|error| line_error(&error));
        let visited = document.and_then(|keys| survey.visit_object(&mut String::new(), &keys));
        visited.map_err(|cause| invalid(corpus.origin(position), cause))
    })?;
    let (mut mappings, mut notes) = (json!({"dynamic": false}), Vec::new());
    'fields: for (name, seen) in &survey.fields {
        let top = name.split('.').next().unwrap_or(name);
        if is_reserved(top) {
            notes.extend((top == name).then(|| LeftOut {
                name: format!("field {name}"),
                reason: "not indexed: the name is reserved, and OpenSearch would refuse it".into(),
            }));
            continue;
        }
        let mut slot = &mut mappings;
        for part in name.split('.') {
            if slot["enabled"] == false {
                continue 'fields;
            }
            slot = &mut slot["properties"][part];
        }
        if seen.classes.is_empty() {
            slot["type"] = "object".into();
        } else {
            *slot = seen.mapping(name);
            notes.extend(
                seen.note(corpus).map(|reason| LeftOut { name: format!("field {name}"), reason }),
            );
        }
    }
    Ok((json!({"mappings": mappings}), notes))
}

/// Whether `name` is metadata to OpenSearch, as is the `_id` that database exports carry.
fn is_reserved(name: &str) -> bool {
    let body = json!({"mappings": {"properties": {name: {"type": "keyword"}}}});
    name.starts_with('_') && Mapping::parse(&body).is_err()
}

impl Survey {
    fn visit_object(&mut self, path: &mut String, keys: &Map<String, Value>) -> Result<(), String> {
        let parent_len = path.len();
        for (key, value) in keys {
            if key.split('.').any(|part| part.trim().is_empty()) {
                return Err(format!("the field name `{key}` has an empty part"));
            }
            path.truncate(parent_len);
            // A dotted key is a path through objects.
            for part in key.split('.') {
                if !path.is_empty() {
                    field(&mut self.fields, path)?.is_object = true;
                    path.push('.');
                }
                path.push_str(part);
            }
            self.visit(path, value)?;
        }
        path.truncate(parent_len);
        Ok(())
    }

    fn visit(&mut self, path: &mut String, value: &Value) -> Result<(), String> {
        match value {
            Value::Null => Ok(()),
            Value::Array(items) => items.iter().try_for_each(|item| self.visit(path, item)),
            Value::Object(keys) => {
                field(&mut self.fields, path)?.is_object = true;
                self.visit_object(path, keys)
            }
            _ => {
                let seen = field(&mut self.fields, path)?;
                let class = seen.classify(value, &self.formats);
                seen.classes.entry(class).or_insert((0, self.position)).0 += 1;
                Ok(())
            }
        }
    }
}

fn field<'a>(fields: &'a mut BTreeMap<String, Seen>, path: &str) -> Result<&'a mut Seen, String> {
    if !fields.contains_key(path) {
        if fields.len() == MAX_FIELDS {
            return Err(format!(
                "more than {MAX_FIELDS} fields: name the ones to index with --mapping"
            ));
        }
        if path.matches('.').count() >= MAX_FIELD_DEPTH {
            return Err(format!("more than {MAX_FIELD_DEPTH} levels of objects"));
        }
        fields.insert(path.to_owned(), Seen::default());
    }
    Ok(fields.get_mut(path).expect("it was just added"))
}

impl Seen {
    fn classify(&mut self, value: &Value, formats: &[DateFormat]) -> Class {
        if let Value::Number(number) = value {
            match number.as_i128() {
                Some(integer) => {
                    let (min, max) = self.integers.unwrap_or((integer, integer));
                    self.integers = Some((min.min(integer), max.max(integer)));
                }
                None => self.has_fraction = true,
            }
            return Class::Number;
        }
        let Value::String(text) = value else {
            return Class::Boolean;
        };
        self.words += text.split_whitespace().count() as u64;
        self.longest_bytes = self.longest_bytes.max(text.len());
        // A bare year would pass as a date, so only strings that hold a day are tried.
        let has_day = text.len() >= 10 && matches!(text.as_bytes()[4], b'-' | b'/');
        if has_day && let Some(format) = formats.iter().position(|f| f.parse(text).is_some()) {
            self.date_formats[format] = true;
            Class::Date
        } else if text.parse::<IpAddr>().is_ok() {
            Class::Ip
        } else if text.is_empty() {
            Class::Empty
        } else if let Ok(number) = text.parse::<serde_json::Number>() {
            let loses_nothing = number.to_string() == *text;
            if loses_nothing { self.classify(&number.into(), formats) } else { Class::Numeral }
        } else {
            Class::String
        }
    }

    fn mapping(&self, name: &str) -> Value {
        if self.is_object {
            return json!({"type": "object", "enabled": false});
        }
        let values: u64 = self.classes.values().map(|(count, _)| count).sum();
        match Vec::from_iter(self.classes.keys())[..] {
            [Class::Boolean] => json!({"type": "boolean"}),
            [Class::Number] | [Class::Number, Class::Empty] => self.number_mapping(name),
            [Class::Ip] => json!({"type": "ip"}),
            [Class::Date] => {
                let used = DATE_FORMATS.iter().zip(self.date_formats);
                let used = Vec::from_iter(used.filter_map(|(name, used)| used.then_some(*name)));
                json!({"type": "date", "format": used.join("||")})
            }
            _ if self.words >= TEXT_WORDS * values || self.longest_bytes > MAX_TERM_BYTES => {
                json!({"type": "text"})
            }
            _ => json!({"type": "keyword"}),
        }
    }

    fn number_mapping(&self, name: &str) -> Value {
        let (min, max) = self.integers.unwrap_or_default();
        let is_time = TIME_NAMES.contains(&name.rsplit('.').next().unwrap_or(name))
            && !self.classes.contains_key(&Class::Empty);
        // From 1973 to 2286.
        let is_epoch =
            |unit: i128| is_time && min >= 10i128.pow(8) * unit && max < 10i128.pow(10) * unit;
        if self.has_fraction || (min < 0 && max > i64::MAX.into()) {
            json!({"type": "double"})
        } else if max > i64::MAX.into() {
            json!({"type": "unsigned_long"})
        } else if is_epoch(1) {
            json!({"type": "date", "format": "epoch_second"})
        } else if is_epoch(1000) {
            json!({"type": "date", "format": "epoch_millis"})
        } else {
            json!({"type": "long"})
        }
    }

    /// Says why a field is not of the type that most of its values have.
    fn note(&self, corpus: &dyn Corpus) -> Option<String> {
        let (&usual, &(_, first)) = self.classes.iter().max_by_key(|(_, (count, _))| *count)?;
        if self.is_object {
            let origin = corpus.origin(first);
            return Some(format!("not indexed: it is an object, but not at {origin}"));
        }
        if let Some(&(_, first)) = self.classes.get(&Class::Numeral)
            && !self.classes.contains_key(&Class::String)
        {
            let origin = corpus.origin(first);
            return Some(format!(
                "read as strings, since the number in quotes at {origin} may be a version or a code: --mapping sets a type"
            ));
        }
        let fits = |class| class == usual || (usual, class) == (Class::Number, Class::Empty);
        let others = self.classes.iter().filter(|(class, _)| !fits(**class));
        let origin = corpus.origin(others.map(|(_, (_, first))| *first).min()?);
        let usual = match usual {
            Class::Boolean => "a boolean",
            Class::Number => "a number",
            Class::Date => "a date",
            Class::Ip => "an address",
            Class::Empty | Class::Numeral | Class::String => return None,
        };
        Some(format!(
            "read as strings, since its value at {origin} is not {usual}: --mapping sets a type"
        ))
    }
}

#[cfg(test)]
mod tests {
    use tiebreak_model::Document;

    use super::*;

    /// The mapping of `time` when it holds each of `values`, which it must then accept.
    fn infer(values: Value) -> (Value, Vec<LeftOut>) {
        let document = |value| json!({"time": value}).to_string();
        let corpus = Vec::from_iter(values.as_array().unwrap().iter().map(document));
        let (body, notes) = index_body(&corpus).unwrap();
        let mapping = Mapping::parse(&body).unwrap();
        for source in &corpus {
            Document::default().read(&mapping, source).unwrap();
        }
        (body["mappings"]["properties"]["time"].clone(), notes)
    }

    #[test]
    fn a_field_takes_the_narrowest_type_that_holds_all_of_its_values() {
        for (values, expected) in [
            (json!([1, null, [2, 3], ""]), "long"),
            (json!([1, 2.5]), "double"),
            (json!(["1", 2, "-3"]), "long"),
            (json!(["1200.5", "7"]), "double"),
            (json!(["007", "8"]), "keyword"),
            (json!([1, u64::MAX]), "unsigned_long"),
            (json!([-1, u64::MAX]), "double"),
            (json!([true, false]), "boolean"),
            (json!(["2024-01-02", "2024-01-02 03:04:05"]), "date"),
            (json!([893_980_800]), "date"),
            (json!(["10.0.0.1", "::1"]), "ip"),
            (json!(["2024", "01/02/2024"]), "keyword"),
            (json!(["2024-01-02", ""]), "keyword"),
            (json!(["a few more words"]), "text"),
            (json!(["x".repeat(40_000)]), "text"),
        ] {
            assert_eq!(infer(values.clone()).0["type"], expected, "{values}");
        }
    }

    #[test]
    fn values_that_disagree_are_pointed_out() {
        let (mapping, notes) = infer(json!([1, 2, "n/a"]));
        assert_eq!(mapping["type"], "keyword");
        assert!(notes[0].reason.contains("document 2 is not a number"));
        let (mapping, notes) = infer(json!(["1.5", "1.10"]));
        assert_eq!(mapping["type"], "keyword");
        assert!(notes[0].reason.contains("in quotes at document 1"));
        let (mapping, notes) = infer(json!([{"a.b": 1}, 5]));
        assert_eq!(mapping, json!({"type": "object", "enabled": false}));
        assert!(notes[0].reason.contains("document 1"));
    }

    #[test]
    fn a_reserved_name_stays_in_the_source() {
        let corpus = vec![r#"{"_id": {"$oid": "x"}, "_time": 1}"#.to_owned()];
        let (body, notes) = index_body(&corpus).unwrap();
        assert_eq!(body["mappings"]["properties"], json!({"_time": {"type": "long"}}));
        assert_eq!(Vec::from_iter(notes.iter().map(|note| &note.name)), ["field _id"]);
        Document::default().read(&Mapping::parse(&body).unwrap(), &corpus[0]).unwrap();
    }

    #[test]
    fn keys_used_as_data_are_refused() {
        let corpus = Vec::from_iter((0..2_000).map(|n| format!(r#"{{"k{n}":1}}"#)));
        let error = index_body(&corpus).unwrap_err().to_string();
        assert!(error.starts_with("document 1000: more than"), "{error}");
    }
}
