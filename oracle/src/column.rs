//! The values of one field, for every document.
//!
//! Each distinct value is stored once, and a document holds a list of 4-byte codes. That is only
//! to save memory: codes are in no useful order, and nothing leads from a value to its documents.

use std::hash::{Hash, Hasher};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{Equivalent, IndexSet};
use tiebreak_model::{FieldKind, Scalar, analyzer};

use crate::table::Doc;
use crate::value::Value;

/// Stands for one distinct value of a column.
pub type Code = u32;

/// Follows the tokens of each value of a text field, so that no phrase spans two values and a
/// value without tokens still exists.
const END_OF_TEXT: Code = Code::MAX;

#[derive(Default)]
pub struct Column {
    distinct: IndexSet<Stored, RandomState>,
    codes: Vec<Code>,
    /// Where each document's codes start. Documents past the end have none.
    starts: Vec<u32>,
    vectors: HashMap<Doc, Vec<f32>>,
}

impl Column {
    /// Sets the values of `doc`, which comes after every document added so far.
    pub fn push(&mut self, doc: Doc, kind: FieldKind, values: &mut Vec<Value>) {
        self.start(doc);
        if matches!(kind, FieldKind::Text | FieldKind::MatchOnlyText) {
            for value in values {
                let Value::Text(text) = value else {
                    panic!("a text field holds {value:?}");
                };
                analyzer::analyze(text, |token| self.push_value(Value::Text(token)));
                self.codes.push(END_OF_TEXT);
            }
        } else {
            values.sort();
            if matches!(kind, FieldKind::Keyword | FieldKind::Ip) {
                values.dedup();
            }
            values.iter().for_each(|value| self.push_value(*value));
        }
    }

    pub fn push_vector(&mut self, doc: Doc, vector: Vec<f32>) {
        self.vectors.insert(doc, vector);
    }

    /// Adds the documents of `other`, numbering them from `first`.
    pub fn append(&mut self, first: Doc, other: &Column) {
        let intern = |stored: &Stored| self.intern(stored.value());
        let new_codes: Vec<Code> = other.distinct.iter().map(intern).collect();
        for doc in 0..other.starts.len() as Doc {
            self.start(first + doc);
            let recode = |&code| match code {
                END_OF_TEXT => END_OF_TEXT,
                code => new_codes[code as usize],
            };
            self.codes.extend(other.codes(doc).iter().map(recode));
        }
        for (doc, vector) in &other.vectors {
            self.push_vector(first + doc, vector.clone());
        }
    }

    /// Whether the column holds more values than its offsets can count.
    pub fn has_overflowed(&self) -> bool {
        self.codes.len() >= u32::MAX as usize
    }

    /// The document's values in ascending order, or its tokens as written.
    #[inline]
    pub fn values(&self, doc: Doc) -> impl DoubleEndedIterator<Item = Value<'_>> {
        let codes = self.codes(doc).iter().filter(|&&code| code != END_OF_TEXT);
        codes.map(|&code| self.distinct[code as usize].value())
    }

    /// The same as codes. Those of a text field include a mark after each value.
    #[inline]
    pub fn codes(&self, doc: Doc) -> &[Code] {
        let start = |doc: usize| self.starts.get(doc).map_or(self.codes.len(), |&at| at as usize);
        &self.codes[start(doc as usize)..start(doc as usize + 1)]
    }

    /// How many values or tokens the document has.
    pub fn length(&self, doc: Doc) -> usize {
        self.codes(doc).iter().filter(|&&code| code != END_OF_TEXT).count()
    }

    pub fn code_of(&self, value: Value) -> Option<Code> {
        self.distinct.get_index_of(&value).map(|at| at as Code)
    }

    pub fn vector(&self, doc: Doc) -> Option<&[f32]> {
        self.vectors.get(&doc).map(Vec::as_slice)
    }

    pub fn exists(&self, doc: Doc) -> bool {
        !self.codes(doc).is_empty() || self.vectors.contains_key(&doc)
    }

    fn start(&mut self, doc: Doc) {
        self.starts.resize(doc as usize + 1, self.codes.len() as u32);
    }

    fn push_value(&mut self, value: Value) {
        let code = self.intern(value);
        self.codes.push(code);
    }

    fn intern(&mut self, value: Value) -> Code {
        self.code_of(value)
            .unwrap_or_else(|| self.distinct.insert_full(Stored(value.to_scalar())).0 as Code)
    }
}

/// An owned value that is found by its borrowed form.
struct Stored(Scalar);

impl Stored {
    #[inline]
    fn value(&self) -> Value<'_> {
        Value::from(&self.0)
    }
}

impl PartialEq for Stored {
    fn eq(&self, other: &Self) -> bool {
        self.value() == other.value()
    }
}

impl Eq for Stored {}

impl Hash for Stored {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.value().hash(state);
    }
}

impl Equivalent<Stored> for Value<'_> {
    fn equivalent(&self, stored: &Stored) -> bool {
        *self == stored.value()
    }
}
