//! How a mapping becomes a tantivy schema, and a document a tantivy document.
//!
//! A mapped field keeps its id. The engine's own fields follow the mapped ones.

use tantivy::TantivyDocument;
use tantivy::schema::{
    BytesOptions, Field, IndexRecordOption, NumericOptions, Schema, TextFieldIndexing, TextOptions,
};
use tiebreak_model::{Document, FieldId, FieldKind, Mapping, Scalar};

use crate::encoding::{Encoding, with_term_bytes};

/// tantivy looks this name up for every field, text or not.
pub const ANALYZER: &str = "default";
/// The fast field that holds each document's write number.
pub const WRITE: &str = "_write";
/// The fast field by which tantivy sorts a sorted index.
pub const SORT_KEY: &str = "_sort_key";

pub fn field(id: FieldId) -> Field {
    Field::from_field_id(id as u32)
}

/// The name of a field's fast column. Mapped names are not used, since tantivy reads dots in them.
pub fn name(id: FieldId) -> String {
    format!("f{id}")
}

pub fn is_text(kind: FieldKind) -> bool {
    matches!(kind, FieldKind::Text | FieldKind::MatchOnlyText)
}

/// Dates and floats are seldom asked for by exact value, and would make a term for each document.
pub fn has_postings(kind: FieldKind) -> bool {
    use FieldKind::{Date, Double, Float, Unsupported, Vector};
    !matches!(kind, Date | Double | Float | Vector { .. } | Unsupported)
}

pub struct IndexSchema {
    pub schema: Schema,
    kinds: Vec<FieldKind>,
    /// For each text field, the fast field that marks the documents which have it, tokens or not.
    markers: Vec<Option<Field>>,
    write: Field,
    sort_key: Option<Field>,
}

impl IndexSchema {
    pub fn new(mapping: &Mapping) -> Self {
        let kinds: Vec<FieldKind> = mapping.fields.iter().map(|field| field.kind).collect();
        let fast = || NumericOptions::default().set_fast();
        let mut builder = Schema::builder();
        for (id, &kind) in kinds.iter().enumerate() {
            if is_text(kind) {
                let indexing = TextFieldIndexing::default()
                    .set_tokenizer(ANALYZER)
                    .set_index_option(IndexRecordOption::WithFreqsAndPositions)
                    .set_fieldnorms(kind == FieldKind::Text);
                builder.add_text_field(
                    &format!("text{id}"),
                    TextOptions::default().set_indexing_options(indexing),
                );
            } else if Encoding::of(kind) == Encoding::Ordinal {
                builder.add_bytes_field(&name(id), BytesOptions::default().set_indexed());
            } else if has_postings(kind) {
                builder.add_u64_field(&name(id), fast().set_indexed());
            } else {
                builder.add_u64_field(&name(id), fast());
            }
        }
        let marker = |(id, &kind)| is_text(kind).then(|| builder.add_u64_field(&name(id), fast()));
        let markers = kinds.iter().enumerate().map(marker).collect();
        let write = builder.add_u64_field(WRITE, fast());
        let sorted = !mapping.index_sort.is_empty();
        let sort_key =
            sorted.then(|| builder.add_bytes_field(SORT_KEY, BytesOptions::default().set_fast()));
        Self { schema: builder.build(), kinds, markers, write, sort_key }
    }

    pub fn convert(
        &self,
        write: u64,
        source_bytes: usize,
        document: &Document,
        sort_key: &[u8],
    ) -> TantivyDocument {
        let mut out = TantivyDocument::with_capacity(source_bytes + 64);
        let mut marked = smallvec::SmallVec::<[Field; 8]>::new();
        for (id, value) in &document.values {
            match (Encoding::of(self.kinds[*id]), self.markers[*id], value) {
                (_, Some(marker), Scalar::Text(text)) => {
                    out.add_text(field(*id), text);
                    if !marked.contains(&marker) {
                        marked.push(marker);
                        out.add_u64(marker, 0);
                    }
                }
                (Encoding::Ordinal, ..) => {
                    with_term_bytes(value, |term| out.add_bytes(field(*id), term))
                }
                (encoding, ..) => out.add_u64(field(*id), encoding.key(value)),
            }
        }
        for (id, vector) in &document.vectors {
            vector.iter().for_each(|component| out.add_u64(field(*id), component.to_bits().into()));
        }
        out.add_u64(self.write, write);
        if let Some(field) = self.sort_key {
            out.add_bytes(field, sort_key);
        }
        out
    }
}
