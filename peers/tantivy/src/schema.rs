//! A mapping as a tantivy schema, and a document as a tantivy document.

use std::cmp::Ordering;

use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, STORED, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::tokenizer::RAW_TOKENIZER_NAME;
use tantivy::{IndexSettings, IndexSortByField, TantivyDocument};
use tiebreak_model::{Document, FieldId, FieldKind, Mapping, Order, Scalar};

/// The name of the tokenizer of text fields.
pub const STANDARD: &str = "standard";

pub const SOURCE: Field = Field::from_field_id(0);
pub const ID: Field = Field::from_field_id(1);
pub const ID_NAME: &str = "id";
/// The number of the write, indexed only for the versions that are then deleted.
pub const DOOMED: Field = Field::from_field_id(2);
const OWN_FIELDS: u32 = 3;

/// How tantivy holds a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Also booleans, and dates in milliseconds. tantivy's own dates end in 2262, are indexed to
    /// the second, and go through the same histogram collector as numbers.
    I64,
    U64,
    F64,
    Ip,
    Keyword,
    Text,
    None,
}

impl Storage {
    pub fn of(mapping: &Mapping, id: FieldId) -> Self {
        match mapping.fields[id].kind {
            FieldKind::Long | FieldKind::Integer | FieldKind::Date | FieldKind::Boolean => {
                Self::I64
            }
            FieldKind::UnsignedLong => Self::U64,
            FieldKind::Double | FieldKind::Float => Self::F64,
            FieldKind::Ip => Self::Ip,
            FieldKind::Keyword => Self::Keyword,
            FieldKind::Text | FieldKind::MatchOnlyText => Self::Text,
            FieldKind::Vector { .. } | FieldKind::Unsupported => Self::None,
        }
    }
}

pub fn field(id: FieldId) -> Field {
    Field::from_field_id(OWN_FIELDS + id as u32)
}

/// Fields are named by number, since a dot in a name means a JSON path to tantivy.
pub fn name(id: FieldId) -> String {
    format!("f{id}")
}

pub fn schema(mapping: &Mapping) -> Schema {
    let mut builder = Schema::builder();
    builder.add_text_field("source", STORED);
    builder.add_u64_field(ID_NAME, STORED | FAST);
    builder.add_u64_field("doomed", INDEXED);
    let numeric = || {
        let options = tantivy::schema::NumericOptions::default();
        options.set_indexed().set_fast()
    };
    for (id, field) in mapping.fields.iter().enumerate() {
        let name = &name(id);
        let indexed = |tokenizer, record| {
            let indexing = TextFieldIndexing::default()
                .set_tokenizer(tokenizer)
                .set_index_option(record)
                .set_fieldnorms(field.kind == FieldKind::Text);
            TextOptions::default().set_indexing_options(indexing)
        };
        match Storage::of(mapping, id) {
            Storage::I64 => builder.add_i64_field(name, numeric()),
            Storage::U64 => builder.add_u64_field(name, numeric()),
            Storage::F64 => builder.add_f64_field(name, numeric()),
            Storage::Ip => {
                let options = tantivy::schema::IpAddrOptions::default();
                builder.add_ip_addr_field(name, options.set_indexed().set_fast())
            }
            Storage::Keyword => {
                let options = indexed(RAW_TOKENIZER_NAME, IndexRecordOption::Basic);
                builder.add_text_field(name, options.set_fast(RAW_TOKENIZER_NAME))
            }
            Storage::Text => {
                let options = indexed(STANDARD, IndexRecordOption::WithFreqsAndPositions);
                builder.add_text_field(name, options)
            }
            Storage::None => builder.add_text_field(name, TextOptions::default()),
        };
    }
    builder.build()
}

/// tantivy sorts an index on one field, so it gets the first.
pub fn settings(mapping: &Mapping) -> IndexSettings {
    let sort_by_field = mapping.index_sort.first().and_then(|sort| {
        let id = (sort.field).filter(|&id| Storage::of(mapping, id) != Storage::Ip)?;
        Some(IndexSortByField {
            field: name(id),
            order: match sort.order {
                Order::Asc => tantivy::Order::Asc,
                Order::Desc => tantivy::Order::Desc,
            },
        })
    });
    IndexSettings { sort_by_field, ..IndexSettings::default() }
}

/// Adds the values of `document` to `out`.
pub fn add_values(mapping: &Mapping, document: &mut Document, out: &mut TantivyDocument) {
    let storage = |id| Storage::of(mapping, id);
    // tantivy sorts by a document's first value, so the least goes first.
    (document.values).sort_by(|(a, left), (b, right)| a.cmp(b).then_with(|| compare(left, right)));
    (document.values)
        .dedup_by(|a, b| a == b && matches!(storage(a.0), Storage::Keyword | Storage::Ip));
    for (id, value) in &document.values {
        match (value, storage(*id)) {
            (&Scalar::Int(value), Storage::U64) => out.add_u64(field(*id), value as u64),
            (&Scalar::Int(value), _) => out.add_i64(field(*id), value as i64),
            (&Scalar::Float(value), _) => out.add_f64(field(*id), value),
            (&Scalar::Ip(value), _) => out.add_ip_addr(field(*id), value.into()),
            (Scalar::Text(value), _) => out.add_text(field(*id), value),
        }
    }
}

/// The order of two values of one field.
pub fn compare(left: &Scalar, right: &Scalar) -> Ordering {
    match (left, right) {
        (Scalar::Int(left), Scalar::Int(right)) => left.cmp(right),
        (Scalar::Float(left), Scalar::Float(right)) => left.total_cmp(right),
        (Scalar::Text(left), Scalar::Text(right)) => left.cmp(right),
        (Scalar::Ip(left), Scalar::Ip(right)) => left.cmp(right),
        _ => unreachable!("the values of a field have one type"),
    }
}
