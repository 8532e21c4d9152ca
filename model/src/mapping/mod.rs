//! The fields of an index and the settings that can change an answer.

use crate::dates::DateFormat;
use crate::{DocumentError, FieldSort};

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

impl Mapping {
    /// Reads OpenSearch's create-index body.
    pub fn parse(body: &serde_json::Value) -> Result<Self, MappingError> {
        let _ = body;
        todo!()
    }

    /// Whether documents may add fields, so that [`Mapping::learn`] has to see them all first.
    pub fn is_dynamic(&self) -> bool {
        todo!()
    }

    /// Adds the fields that dynamic mapping makes from `source`.
    pub fn learn(&mut self, source: &str) -> Result<(), DocumentError> {
        let _ = source;
        todo!()
    }

    pub fn field_id(&self, name: &str) -> Option<FieldId> {
        self.fields.iter().position(|field| field.name == name)
    }
}
