//! Sorting documents into groups by their values.

use std::hash::Hash;
use std::iter;

use foldhash::HashMap;
use rayon::prelude::*;
use tiebreak_model::{FieldId, Grouping, Values};

use super::rounding;
use crate::column::Column;
use crate::table::{DOCS_PER_TASK, Doc, Table};
use crate::value::Value;

/// One value for each source of an aggregation.
pub type Key<'a> = Vec<Option<Value<'a>>>;

/// A bucket before it is counted.
pub struct Group<'a> {
    pub key: Key<'a>,
    pub docs: Vec<Doc>,
}

impl<'a> Group<'a> {
    pub fn new(key: Value<'a>, docs: Vec<Doc>) -> Self {
        Self { key: vec![Some(key)], docs }
    }

    pub fn keyless(docs: &[Doc], belongs: impl Fn(Doc) -> bool) -> Self {
        Self { key: Vec::new(), docs: docs.iter().copied().filter(|&doc| belongs(doc)).collect() }
    }
}

/// The values that an aggregation reads.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    column: &'a Column,
    missing: Option<Value<'a>>,
    pub(super) grouping: &'a Grouping,
    /// Whether documents without a value form a group.
    pub(super) missing_bucket: bool,
}

impl<'a> Source<'a> {
    pub fn new(table: &'a Table, values: &'a Values) -> Self {
        Self {
            missing: values.missing.as_ref().map(Value::from),
            ..Self::of_field(table, values.field)
        }
    }

    pub fn of_field(table: &'a Table, field: Option<FieldId>) -> Self {
        Self {
            column: table.column(field),
            missing: None,
            grouping: &Grouping::Terms,
            missing_bucket: false,
        }
    }

    #[inline]
    pub fn values(self, doc: Doc) -> impl Iterator<Item = Value<'a>> {
        let stand_in = self.missing.filter(|_| !self.column.exists(doc));
        self.column.values(doc).chain(stand_in)
    }

    /// Puts each document, once, under the key of each of its values.
    pub fn group_by<K: Eq + Hash + Send>(
        self,
        docs: &[Doc],
        key: impl Fn(Value<'a>) -> K + Sync,
    ) -> HashMap<K, Vec<Doc>> {
        let groups_of = |docs: &[Doc]| {
            let mut groups: HashMap<K, Vec<Doc>> = HashMap::default();
            for &doc in docs {
                for value in self.values(doc) {
                    let members = groups.entry(key(value)).or_default();
                    if members.last() != Some(&doc) {
                        members.push(doc);
                    }
                }
            }
            groups
        };
        if docs.len() <= DOCS_PER_TASK {
            return groups_of(docs);
        }
        // Each core groups its share, and the shares are joined in order.
        let shares = docs.par_chunks(docs.len().div_ceil(rayon::current_num_threads()));
        let joined = shares.map(groups_of).reduce_with(|mut groups, later| {
            for (key, members) in later {
                groups.entry(key).or_default().extend(members);
            }
            groups
        });
        joined.unwrap_or_default()
    }

    fn split(self, docs: &[Doc]) -> HashMap<Option<Value<'a>>, Vec<Doc>> {
        let mut groups = self.group_by(docs, |value| {
            Some(match self.grouping {
                Grouping::Terms => value,
                Grouping::DateHistogram(by) => Value::Int(rounding::bucket_key(by, value.as_int())),
                // Adding zero turns `-0.0` into `0.0`.
                Grouping::Histogram { interval } => {
                    Value::float((value.as_f64() / interval).floor() * interval + 0.0)
                }
            })
        });
        if self.missing_bucket {
            let without = Group::keyless(docs, |doc| !self.column.exists(doc)).docs;
            groups.extend((!without.is_empty()).then_some((None, without)));
        }
        groups
    }
}

/// Every combination of one key from each source that some document has, in no order.
pub fn combinations<'a>(
    sources: Vec<Source<'a>>,
    docs: &[Doc],
) -> impl Iterator<Item = Group<'a>> + use<'a> {
    let everything = Group { key: Vec::new(), docs: docs.to_vec() };
    let mut groups: Box<dyn Iterator<Item = Group>> = Box::new(iter::once(everything));
    for source in sources {
        groups = Box::new(groups.flat_map(move |parent| {
            let parts = source.split(&parent.docs).into_iter();
            parts
                .map(move |(value, docs)| Group { key: [&parent.key[..], &[value]].concat(), docs })
        }));
    }
    groups
}
