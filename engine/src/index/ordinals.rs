//! Global ordinals: each term's place among a field's terms in the whole index.
//!
//! With them, sorting and grouping compare integers across segments and shards, and only the terms
//! that reach the response are turned back into text.

use tantivy::SegmentReader;
use tantivy::termdict::TermMerger;
use tiebreak_model::{FieldId, FieldKind, Scalar};

use super::{IndexData, schema};
use crate::encoding::{Encoding, with_term_bytes};

/// The number of distinct terms, and for each segment the global ordinal of each of its own.
pub fn assign(readers: &[SegmentReader], field: FieldId) -> tantivy::Result<(u32, Vec<Vec<u32>>)> {
    let inverted: Vec<_> = readers
        .iter()
        .map(|reader| reader.inverted_index(schema::field(field)))
        .collect::<Result<_, _>>()?;
    let streams = inverted.iter().map(|index| index.terms().stream()).collect::<Result<_, _>>()?;
    let mut globals: Vec<Vec<u32>> =
        inverted.iter().map(|index| Vec::with_capacity(index.terms().num_terms())).collect();
    let (mut merger, mut count) = (TermMerger::new(streams), 0);
    while merger.advance() {
        merger.matching_segments().for_each(|(segment, _)| globals[segment].push(count));
        count += 1;
    }
    Ok((count, globals))
}

impl IndexData {
    /// The value of `field` that has a key, which for a keyword or IP is its global ordinal.
    pub fn scalar(&self, field: FieldId, key: u64) -> Scalar {
        let kind = self.mapping.fields[field].kind;
        if Encoding::of(kind) != Encoding::Ordinal {
            return Encoding::of(kind).scalar(key);
        }
        let bytes = self.term(field, key);
        match kind {
            FieldKind::Ip => {
                Scalar::Ip(u128::from_be_bytes(bytes.try_into().expect("an IP is 16 bytes")))
            }
            _ => Scalar::Text(String::from_utf8(bytes).expect("a keyword is UTF-8")),
        }
    }

    /// The term that has a global ordinal.
    pub fn term(&self, field: FieldId, ordinal: u64) -> Vec<u8> {
        self.segments
            .iter()
            .find_map(|segment| {
                let local = segment.global_ordinals(field).binary_search(&(ordinal as u32)).ok()?;
                Some(segment.term(field, local as u64))
            })
            .expect("every global ordinal came from some segment")
    }

    /// The global ordinal of `value`, or else that of the first term after it.
    pub fn seek_term(&self, field: Option<FieldId>, value: &Scalar) -> Result<u64, u64> {
        let Some(field) = field else { return Err(0) };
        let mut next = u64::from(self.term_counts[field]);
        for segment in &self.segments {
            let globals = segment.global_ordinals(field);
            match with_term_bytes(value, |term| segment.seek_term(field, term)) {
                Ok(local) => return Ok(globals[local as usize].into()),
                Err(local) => {
                    next =
                        globals.get(local as usize).map_or(next, |&global| next.min(global.into()))
                }
            }
        }
        Err(next)
    }
}
