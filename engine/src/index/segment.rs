//! One segment, open for searching.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use tantivy::columnar::ColumnValues;
use tantivy::fieldnorm::FieldNormReader;
use tantivy::index::SegmentComponent;
use tantivy::postings::TermInfo;
use tantivy::{InvertedIndexReader, SegmentReader};
use tiebreak_model::{FieldId, GlobalDocId, Mapping, Missing, Order};

use super::{Writes, schema};
use crate::blocks::{Mask, Span, empty_bitmap, set_bit};
use crate::encoding::{KeyRange, first_key};
use crate::query::FieldLengths;
use crate::shards::Graph;
use crate::structures::{self, Array, Column, Damaged, FieldStructures};

/// Reading a file that is mapped and has passed its checksum cannot fail.
pub const READABLE: &str = "a verified index is readable";

pub struct Segment {
    /// The segment's place in address order within the whole index.
    pub number: u32,
    pub split: u32,
    /// Its place within its split.
    pub ordinal: u32,
    pub docs: u32,
    pub live_docs: u32,
    /// `None` when no document is deleted.
    pub alive: Option<Vec<u64>>,
    pub fields: Vec<SegmentField>,
    pub reader: SegmentReader,
    mapping: Arc<Mapping>,
    writes: Arc<dyn ColumnValues<u64>>,
}

pub struct SegmentField {
    pub structures: FieldStructures,
    pub postings: Option<Arc<InvertedIndexReader>>,
    pub norms: Option<FieldNormReader>,
    pub global_ordinals: Option<Array<u32>>,
    /// BM25's statistics over the live documents.
    pub lengths: FieldLengths,
    /// Built by the first approximate search of a vector field.
    pub graph: OnceLock<Graph>,
}

impl Segment {
    /// `place` holds the segment's number, split and ordinal.
    pub fn open(
        reader: SegmentReader,
        (number, split, ordinal): (u32, u32, u32),
        global_ordinals: Vec<Option<Array<u32>>>,
        mapping: &Arc<Mapping>,
        writes: &Writes,
    ) -> tantivy::Result<Self> {
        let file = reader.open_read(SegmentComponent::Custom(structures::EXTENSION.into()))?;
        let (docs, structures) = structures::open(file.read_bytes()?)?;
        if docs != reader.max_doc() || structures.len() != mapping.fields.len() {
            return Err(Damaged("a segment disagrees with its skip-index file").into());
        }
        let deleted = writes.deleted_docs(&reader)?;
        let alive = (!deleted.is_empty()).then(|| {
            let mut dead = empty_bitmap(docs);
            deleted.iter().for_each(|&doc| set_bit(&mut dead, doc));
            let alive_in = |block: Span| {
                let mut mask = Mask::full(block);
                mask.and_not(block.words(&dead));
                mask.0
            };
            Span::root(docs).descendants(0).flat_map(alive_in).collect::<Vec<u64>>()
        });
        let mut fields = Vec::new();
        for (id, (structures, global_ordinals)) in
            structures.into_iter().zip(global_ordinals).enumerate()
        {
            let mapped = &mapping.fields[id];
            let indexed = schema::has_postings(mapped.kind);
            fields.push(SegmentField {
                postings: indexed.then(|| reader.inverted_index(schema::field(id))).transpose()?,
                norms: reader.fieldnorms_readers().get_field(schema::field(id))?,
                lengths: FieldLengths::measure(
                    mapped,
                    structures.column.as_ref(),
                    docs,
                    alive.as_deref(),
                ),
                structures,
                global_ordinals,
                graph: OnceLock::new(),
            });
        }
        Ok(Self {
            number,
            split,
            ordinal,
            docs,
            live_docs: docs - deleted.len() as u32,
            alive,
            fields,
            mapping: mapping.clone(),
            writes: reader.fast_fields().u64(schema::WRITE)?.values,
            reader,
        })
    }

    #[inline]
    pub fn root(&self) -> Span {
        Span::root(self.docs)
    }

    pub fn mapping(&self) -> &Mapping {
        &self.mapping
    }

    pub fn shard(&self) -> u32 {
        self.split % self.mapping.shards
    }

    pub fn address(&self, doc: u32) -> GlobalDocId {
        GlobalDocId { split: self.split, segment: self.ordinal, doc }
    }

    #[inline]
    pub fn column(&self, field: impl Into<Option<FieldId>>) -> Option<&Column> {
        self.fields[field.into()?].structures.column.as_ref()
    }

    pub fn postings(&self, field: FieldId) -> &InvertedIndexReader {
        self.fields[field].postings.as_ref().expect("only fields with postings are asked for terms")
    }

    #[inline]
    pub fn look_up(&self, field: FieldId, term: &[u8]) -> Option<TermInfo> {
        self.fields[field].structures.terms.as_ref().filter(|terms| terms.may_hold(term))?;
        self.postings(field).terms().get(term).expect(READABLE)
    }

    /// The global ordinal of each of the segment's own, in ascending order.
    #[inline]
    pub fn global_ordinals(&self, field: FieldId) -> &[u32] {
        self.fields[field].global_ordinals.as_deref().unwrap_or_default()
    }

    /// A key of this segment's column, as a key that means the same in every segment.
    #[inline]
    pub fn global_key(&self, field: FieldId, key: u64) -> u64 {
        self.fields[field]
            .global_ordinals
            .as_ref()
            .map_or(key, |globals| globals[key as usize].into())
    }

    pub fn term(&self, field: FieldId, ordinal: u64) -> Vec<u8> {
        let mut term = Vec::new();
        self.postings(field).terms().ord_to_term(ordinal, &mut term).expect(READABLE);
        term
    }

    /// The ordinal of `term`, or else that of the first term after it.
    pub fn seek_term(&self, field: FieldId, term: &[u8]) -> Result<u64, u64> {
        let dictionary = self.postings(field).terms();
        let mut later = dictionary.range().ge(term).into_stream().expect(READABLE);
        match later.advance() {
            true if later.key() == term => Ok(later.term_ord()),
            true => Err(later.term_ord()),
            false => Err(dictionary.num_terms() as u64),
        }
    }

    /// The documents with a value in `keys`, by binary search, if the index is sorted on `field`.
    pub fn sorted_interval(&self, field: FieldId, keys: KeyRange) -> Option<Range<u32>> {
        let sort = self.mapping.index_sort.first().filter(|sort| sort.field == Some(field))?;
        let column = self.column(field).filter(|column| !column.is_multi_valued())?;
        let start = if sort.missing == Missing::First { self.docs - column.whole.docs } else { 0 };
        let end = start + column.whole.docs;
        let first_doc = |test: &dyn Fn(u64) -> bool| {
            let docs = KeyRange { low: start.into(), high: u64::from(end) - 1 };
            first_key(docs, |doc| test(column.slots(doc as u32).get(doc as u32)))
                .map_or(end, |doc| doc as u32)
        };
        Some(match sort.order {
            Order::Asc => first_doc(&|key| key >= keys.low)..first_doc(&|key| key > keys.high),
            Order::Desc => first_doc(&|key| key <= keys.high)..first_doc(&|key| key < keys.low),
        })
    }

    /// The documents with a value in `keys`, counted from values in order: the filter rewrite.
    /// Deleted documents are included.
    pub fn count_in_order(&self, field: FieldId, keys: KeyRange) -> Option<u32> {
        let column = self.column(field).filter(|column| !column.is_multi_valued())?;
        match &column.summary {
            Some(summary) => Some(summary.count(keys)),
            None => self.sorted_interval(field, keys).map(|docs| docs.len() as u32),
        }
    }

    pub fn write_of(&self, doc: u32) -> u64 {
        self.writes.get_val(doc)
    }
}
