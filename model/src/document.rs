//! A document, read against a mapping.

use crate::{FieldId, Mapping, Scalar};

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
        let _ = (mapping, source);
        todo!()
    }
}
