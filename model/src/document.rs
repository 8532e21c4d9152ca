//! A document, read against a mapping.

use serde_json::value::RawValue;

use crate::limits::MAX_FIELD_DEPTH;
use crate::mapping::Literal;
use crate::walk::{Leaves, holds_nothing, walk};
use crate::{Field, FieldId, FieldKind, Mapping, Scalar, Similarity};

/// The indexed values of one document, after coercion, `null_value` and `ignore_above`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    /// Every value in source order, already of its field's type. A multi-field has its own entry.
    /// Repeats are kept: evaluators drop repeated keywords and IPs, and keep repeated numbers.
    pub values: Vec<(FieldId, Scalar)>,
    /// At most one vector a field, of the mapped dimension.
    pub vectors: Vec<(FieldId, Vec<f32>)>,
}

/// Why a document cannot be indexed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct DocumentError(pub String);

impl Document {
    /// Replaces the contents with those of `source`, keeping the buffers.
    pub fn read(&mut self, mapping: &Mapping, source: &str) -> Result<(), DocumentError> {
        self.values.clear();
        self.vectors.clear();
        let mut reader = Reader { mapping, document: self };
        walk(mapping, source, &mut reader)?;
        // The walk skips unindexed values at any depth, but a hit has to be printable. Only a
        // source with this many brackets can pass the JSON parser's limit of 128 levels.
        if source.bytes().filter(|byte| matches!(byte, b'[' | b'{')).count() >= 128 {
            serde_json::from_str::<serde_json::Value>(source)
                .map_err(|error| DocumentError(error.to_string()))?;
        }
        Ok(())
    }
}

struct Reader<'a> {
    mapping: &'a Mapping,
    document: &'a mut Document,
}

impl Leaves for Reader<'_> {
    fn mapped(&mut self, id: FieldId, json: &str) -> Result<(), String> {
        let field = &self.mapping.fields[id];
        let read = match field.kind {
            FieldKind::Vector { .. } if json == "null" => Ok(()),
            FieldKind::Vector { .. } => self.vector(id, json),
            _ => self.values(id, json, 0),
        };
        read.map_err(|cause| format!("field `{}`: {cause}", field.name))
    }

    fn unmapped(&mut self, name: &dyn Fn() -> String, json: &str) -> Result<(), String> {
        match holds_nothing(json) {
            true => Ok(()),
            false => Err(format!("field `{}` was not learned before the load", name())),
        }
    }
}

impl Reader<'_> {
    fn values(&mut self, id: FieldId, json: &str, depth: usize) -> Result<(), String> {
        let mapping = self.mapping;
        let field = &mapping.fields[id];
        let unescaped: String;
        let literal = match json.as_bytes()[0] {
            b'[' if depth == MAX_FIELD_DEPTH => {
                return Err(format!("more than {MAX_FIELD_DEPTH} levels of arrays"));
            }
            b'[' => {
                let items: Vec<&RawValue> =
                    serde_json::from_str(json).map_err(|e| e.to_string())?;
                return items.iter().try_for_each(|item| self.values(id, item.get(), depth + 1));
            }
            b'{' if field.kind == FieldKind::Unsupported => return Ok(()),
            b'{' => return Err(format!("an object is not a {}", field.type_name)),
            b'n' => None,
            b'"' if json.contains('\\') => {
                unescaped = serde_json::from_str(json).map_err(|e| e.to_string())?;
                Some(Literal::Quoted(&unescaped))
            }
            b'"' => Some(Literal::Quoted(&json[1..json.len() - 1])),
            _ => Some(Literal::Bare(json)),
        };
        self.value(id, literal)?;
        // Only a dynamic template can name a field that is not there.
        field.copy_to.iter().try_for_each(|name| match mapping.field_id(name) {
            Some(copy) => self.value(copy, literal),
            None => Err(format!("`copy_to` of unmapped field `{name}` is not supported")),
        })
    }

    fn value(&mut self, id: FieldId, literal: Option<Literal>) -> Result<(), String> {
        let field = &self.mapping.fields[id];
        for &id in std::iter::once(&id).chain(&field.multi_fields) {
            if let Some(value) = self.mapping.fields[id].indexed_value(literal)? {
                self.document.values.push((id, value));
            }
        }
        Ok(())
    }

    fn vector(&mut self, id: FieldId, json: &str) -> Result<(), String> {
        let vector: Vec<f32> = serde_json::from_str(json).map_err(|_| "not a list of numbers")?;
        self.mapping.fields[id].check_vector(&vector)?;
        if self.document.vectors.iter().any(|(field, _)| *field == id) {
            return Err("more than one vector".into());
        }
        self.document.vectors.push((id, vector));
        Ok(())
    }
}

impl Field {
    pub(crate) fn check_vector(&self, vector: &[f32]) -> Result<(), String> {
        let FieldKind::Vector { dimension, similarity } = self.kind else {
            return Err(format!("a {} field holds no vectors", self.type_name));
        };
        if vector.len() != dimension {
            Err(format!("{} numbers, where the dimension is {dimension}", vector.len()))
        } else if !vector.iter().all(|number| number.is_finite()) {
            Err("a number is too large for 32 bits".into())
        } else if similarity == Similarity::Cosine && vector.iter().all(|&number| number == 0.0) {
            Err("a vector of zeros has no cosine".into())
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(source: &str) -> Result<String, DocumentError> {
        let body = json!({"mappings": {"properties": {
            "i": {"type": "byte"}, "l": {"type": "long"}, "d": {"type": "double"},
            "k": {"type": "keyword", "null_value": "none", "ignore_above": 4},
            "c": {"type": "keyword", "copy_to": "k"},
            "lax": {"type": "ip", "ignore_malformed": true},
            "at": {"type": "geo_point"}, "off": {"enabled": false},
            "shut": {"dynamic": "strict", "properties": {}},
            "v": {"type": "knn_vector", "dimension": 2, "space_type": "cosinesimil"},
        }}});
        let mut mapping = Mapping::parse(&body).unwrap();
        mapping.learn(source)?;
        let mut document = Document::default();
        document.read(&mapping, source)?;
        let show =
            |(id, value): &(FieldId, Scalar)| format!("{}={value}", mapping.fields[*id].name);
        Ok(document.values.iter().map(show).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_template_that_copies_to_an_unmapped_field_is_refused() {
        let template = json!({"match": "*", "mapping": {"type": "keyword", "copy_to": "all"}});
        let body = json!({"mappings": {"dynamic_templates": [{"t": template}]}});
        let (mut mapping, source) = (Mapping::parse(&body).unwrap(), r#"{"a": "x"}"#);
        let read = mapping.learn(source).and_then(|_| Document::default().read(&mapping, source));
        assert!(read.unwrap_err().0.contains("unmapped field `all`"));
    }

    #[test]
    fn an_unindexed_value_too_deep_to_print_is_refused() {
        let nested = |levels| format!(r#"{{"off": {}{}}}"#, "[".repeat(levels), "]".repeat(levels));
        assert_eq!(read(&nested(100)).unwrap(), "");
        assert!(read(&nested(200)).unwrap_err().0.contains("recursion limit"));
    }

    #[test]
    fn values_are_coerced_as_opensearch_does() {
        for (source, expected) in [
            (r#"{"i": [-4.9, ["5e1", ""], null, " 5"]}"#, "i=-4 i=50 i=5"),
            (r#"{"l": "9007199254740993.5"}"#, "l=9007199254740993"),
            (r#"{"d": [-0, -0.0]}"#, "d=0.0 d=-0.0"),
            (r#"{"k": [1.50, null, "😀😀😀", "\u0041"]}"#, "k=1.50 k=none k=A"),
            (r#"{"c": "x", "lax": ["?", "::1"]}"#, "c=x k=x lax=::1"),
            (r#"{"at": {"lat": 1}, "off": [{"x": 1}], "new": [null]}"#, ""),
            (r#"{"o.p": 1, "o": [{"p": 2.5}, {}]}"#, "o.p=1 o.p=2"),
            (r#"{"s": "2020", "t": "1970/01/02"}"#, "s=2020 s.keyword=2020 t=86400000"),
        ] {
            assert_eq!(read(source).unwrap(), expected, "{source}");
        }
    }

    #[test]
    fn a_bad_document_is_refused_with_its_cause() {
        let deep = format!(r#"{{"i": {}{}}}"#, "[".repeat(9_999), "]".repeat(9_999));
        for (source, cause) in [
            (r#"{"i": 128}"#, "field `i`"),
            (r#"{"i": true}"#, "field `i`"),
            (r#"{"d": "NaN"}"#, "field `d`"),
            (r#"{"k": {}}"#, "an object"),
            (r#"{"k": 1, "k": 2}"#, "twice"),
            (r#"{"k.x": 1}"#, "not an object"),
            (r#"{"shut": 1}"#, "object"),
            (r#"{"shut": {"x": 1}}"#, "strict"),
            (r#"{"_id": "a"}"#, "metadata"),
            (r#"{"a..b": 1}"#, "empty"),
            (r#"{"v": [0, 0]}"#, "zeros"),
            (r#"{"v": [1]}"#, "dimension"),
            ("[]", "object"),
            ("{} {}", "trailing"),
            (&deep, "levels"),
        ] {
            let message = read(source).unwrap_err().0;
            assert!(message.contains(cause), "{source}: {message}");
        }
    }
}
