//! Finds the fields that a request names, and refuses uses that their mapping forbids.

use super::Parser;
use crate::json::{Result, has_word, invalid, star_match, unsupported};
use crate::{Field, FieldId, FieldKind};

const METADATA: &str = "_id _index _routing _seq_no _version _doc _shard_doc _field_names _ignored
    _script _geo_distance";
/// Types that a search across all fields passes over.
const NEVER_SEARCHED: &str = "geo_point geo_shape xy_point xy_shape binary knn_vector dense_vector";

pub(super) type Found<'a> = (FieldId, &'a Field);

impl<'a> Parser<'a> {
    /// The field called `name`, or `None` if it is unmapped.
    pub(super) fn field(&self, name: &str) -> Result<Option<Found<'a>>> {
        if name.is_empty() {
            return Err(invalid!("a field name cannot be empty"));
        }
        if has_word(METADATA, name) {
            return Err(unsupported!("the `{name}` field"));
        }
        let find = |name| self.mapping.field_id(name).map(|id| (id, &self.mapping.fields[id]));
        let mut outer = name.match_indices('.').filter_map(|(dot, _)| find(&name[..dot]));
        let found = find(name).or_else(|| outer.find(|(_, field)| field.holds_objects()));
        match found {
            Some((_, field)) if !field.unsupported.is_empty() => {
                Err(unsupported!("field `{}` {}", field.name, field.unsupported))
            }
            Some((_, field)) if field.kind == FieldKind::Unsupported => {
                Err(invalid!("field `{}` is not indexed and has no doc values", field.name))
            }
            found => Ok(found),
        }
    }

    /// A field to sort, collapse or aggregate on.
    pub(super) fn column(&self, name: &str, verb: &str) -> Result<Option<Found<'a>>> {
        match self.field(name)? {
            Some((_, field)) if !field.kind.is_sortable() => Err(invalid!(
                "cannot {verb} on {} field `{name}`: use a keyword or numeric field",
                field.type_name
            )),
            Some((_, field)) if !field.doc_values => {
                Err(invalid!("cannot {verb} on field `{name}`, which has no doc values"))
            }
            found => Ok(found),
        }
    }

    /// The searchable fields that a name or a pattern with `*` stands for.
    pub(super) fn expand(&self, pattern: &str) -> Result<Vec<Found<'a>>> {
        if !pattern.contains('*') {
            return Ok(self.field(pattern)?.into_iter().collect());
        }
        let fields = self.mapping.fields.iter();
        fields
            .filter(|field| star_match(pattern, &field.name))
            .filter(|field| field.indexed || field.doc_values)
            .filter(|field| !has_word(NEVER_SEARCHED, &field.type_name))
            .filter_map(|field| self.field(&field.name).transpose())
            .collect()
    }
}
