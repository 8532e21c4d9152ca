//! The fields of an index and the settings that can change an answer.

mod dynamic;
mod properties;
mod settings;
mod value;

use std::ops::RangeInclusive;

use foldhash::HashMap;

use crate::dates::DateFormat;
use crate::json::Object;
use crate::{FieldSort, RequestError, Scalar};
use dynamic::DynamicRules;
pub use settings::flat_settings;
pub(crate) use value::Literal;

/// A field's place in [`Mapping::fields`].
pub type FieldId = usize;

/// A parsed create-index body.
#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    /// Leaf fields and multi-fields, under their dotted names.
    pub fields: Vec<Field>,
    pub shards: u32,
    /// `index.sort.*`. Modes are `Min` or `Max`, and `missing` is `First` or `Last`.
    pub index_sort: Vec<FieldSort>,
    /// `index.query.default_field`: the names and patterns that a bare word is looked for in.
    pub default_fields: Vec<String>,
    /// Whether hits can carry their source.
    pub source_enabled: bool,
    pub max_result_window: usize,
    pub(crate) routing_shards: Option<u32>,
    /// The tree that documents are read against. The first is the root.
    pub(crate) objects: Vec<ObjectField>,
    pub(crate) ids: HashMap<String, FieldId>,
    rules: DynamicRules,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ObjectField {
    /// The dotted name with a dot after it, or nothing for the root.
    pub prefix: String,
    pub dynamic: Dynamic,
    /// Each child, and how many came before it.
    pub children: HashMap<String, (Node, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Node {
    Object(usize),
    Field(FieldId),
    /// An object with `enabled: false`.
    Disabled,
}

/// What becomes of a key that an object does not map.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dynamic {
    Add,
    Ignore,
    Refuse,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub kind: FieldKind,
    /// Whether the engine builds a skip index for the field.
    pub skip_list: bool,
    /// Whether a keyword term is scored by BM25, with `tf = dl = 1`, rather than a constant.
    pub use_similarity: bool,
    pub date_format: DateFormat,
    /// The `type` as mapped, such as `short` or `geo_point`.
    pub type_name: String,
    /// `index`. Evaluators ignore it and `doc_values`: the parser refuses what they forbid.
    pub indexed: bool,
    pub doc_values: bool,
    /// Why the kind is `Unsupported`.
    pub(crate) unsupported: String,
    pub(crate) null_value: Option<Scalar>,
    pub(crate) ignore_above: Option<usize>,
    pub(crate) ignore_malformed: bool,
    pub(crate) coerce: bool,
    /// The values that an integer field holds.
    pub(crate) integers: RangeInclusive<i128>,
    /// Multi-fields, which receive each of this field's values.
    pub(crate) multi_fields: Vec<FieldId>,
    pub(crate) copy_to: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    Long,
    /// `integer`, `short` and `byte`.
    Integer,
    UnsignedLong,
    Double,
    Float,
    Date,
    Boolean,
    Keyword,
    Ip,
    Text,
    /// Text that scores the boost for each matching word or phrase.
    MatchOnlyText,
    Vector {
        dimension: usize,
        similarity: Similarity,
    },
    /// Kept in the source only. A request that uses it is refused while it is parsed.
    Unsupported,
}

impl FieldKind {
    /// Whether values are analyzed into tokens.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::MatchOnlyText)
    }

    /// Whether the field can be sorted and aggregated on.
    pub fn is_sortable(self) -> bool {
        self.is_numeric() || matches!(self, Self::Keyword | Self::Ip)
    }

    /// Whether values are numbers, as dates and booleans are too.
    pub fn is_numeric(self) -> bool {
        use FieldKind::{Boolean, Date, Double, Float, Integer, Long, UnsignedLong};
        matches!(self, Long | Integer | UnsignedLong | Double | Float | Date | Boolean)
    }
}

/// How a query vector scores a document's. Sums are taken in 64 bits and the score is rounded to
/// 32 at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Similarity {
    /// `(1 + cosine) / 2`. Vectors of zero length are refused.
    Cosine,
    /// `1 + dot` when `dot >= 0`, otherwise `1 / (1 - dot)`.
    InnerProduct,
}

/// Why a create-index body is refused.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct MappingError(pub String);

impl From<RequestError> for MappingError {
    fn from(error: RequestError) -> Self {
        Self(error.to_string())
    }
}

impl Mapping {
    /// Reads OpenSearch's create-index body.
    pub fn parse(body: &serde_json::Value) -> Result<Self, MappingError> {
        let top = Object::new("the index body", body)?.allow("settings mappings aliases", "")?;
        let settings = serde_json::Value::Object(flat_settings(body)?);
        let settings = Object::new("settings", &settings)?;
        let mut mapping = Self::from_settings(settings)?;
        if let Some(mappings) = top.object("mappings")? {
            mapping.read_root(mappings)?;
        }
        mapping.index_sort = mapping.read_index_sort(settings)?;
        Ok(mapping)
    }

    /// Whether documents may add fields, so that [`Mapping::learn`] has to see them all first.
    pub fn is_dynamic(&self) -> bool {
        self.objects.iter().any(|o| o.dynamic == Dynamic::Add)
    }

    pub fn field_id(&self, name: &str) -> Option<FieldId> {
        self.ids.get(name).copied()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn settings_read_alike_flat_or_nested() {
        let mappings = json!({"properties": {"a": {"type": "long"}}});
        let flat = json!({"index.number_of_shards": 2, "sort.field": "a", "codec": "zstd"});
        let nested = json!({"index": {"number_of_shards": "2", "sort": {"field": ["a"]}}});
        let parse = |settings| Mapping::parse(&json!({"settings": settings, "mappings": mappings}));
        let mapping = parse(flat).unwrap();
        assert_eq!((mapping.shards, mapping.index_sort.len()), (2, 1));
        assert_eq!(mapping, parse(nested).unwrap());
    }

    #[test]
    fn a_print_format_has_to_be_the_first_format() {
        let kind = |printed: &str| {
            let field = json!({"type": "date", "format": "date||year", "print_format": printed});
            let body = json!({"mappings": {"properties": {"a": field}}});
            Mapping::parse(&body).unwrap().fields[0].kind
        };
        assert_eq!(kind("date"), FieldKind::Date);
        assert_eq!(kind("year"), FieldKind::Unsupported);
    }

    #[test]
    fn a_bad_body_is_refused_with_its_cause() {
        let vector = json!({"type": "knn_vector", "dimension": 2, "space_type": "innerproduct"});
        let fields = json!({"a": {"type": "long"}, "t": {"type": "text"}, "v": vector});
        let settings = |s| json!({"settings": s, "mappings": {"properties": fields}});
        let field = |field| json!({"mappings": {"properties": {"a": field}}});
        for (body, cause) in [
            (settings(json!({"number_of_shard": 1})), "unknown setting"),
            (settings(json!({"number_of_shards": 0})), "from 1"),
            (settings(json!({"sort.field": "b"})), "not in the mapping"),
            (settings(json!({"sort.field": "t"})), "no doc values"),
            (settings(json!({"sort.field": "v"})), "no doc values"),
            (settings(json!({"sort.order": "asc"})), "needs"),
            (settings(json!({"sort.field": "a", "sort.mode": "avg"})), "min, max"),
            (settings(json!({"sort.field": "a", "sort.order": ["asc", "asc"]})), "one for each"),
            (field(json!({"type": "lnog"})), "unknown type"),
            (field(json!({"type": "long", "ignore_above": 3})), "unknown key"),
            (field(json!({"type": "long", "null_value": "x"})), "null_value"),
            (field(json!({"type": "date", "format": "nonsense_"})), "date format"),
            (field(json!({"type": "knn_vector"})), "dimension"),
        ] {
            let message = Mapping::parse(&body).unwrap_err().0;
            assert!(message.contains(cause), "{body}: {message}");
        }
    }
}
