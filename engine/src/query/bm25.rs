//! Lucene's BM25, bit for bit, and the statistics that it needs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tantivy::fieldnorm::FieldNormReader;
use tantivy::postings::TermInfo;
use tiebreak_model::{Field, FieldId, FieldKind, Mapping, Query};

use super::{Compiler, Filter};
use crate::Switches;
use crate::blocks::{Mask, Span};
use crate::encoding::{Encoding, KeyRange};
use crate::index::Segment;
use crate::parallel;
use crate::structures::Column;
use crate::switches::Scan;

const K1: f32 = 1.2;
const B: f32 = 0.75;
/// About what it takes to find a term in one segment.
const LOOK_UP_PACE: Duration = Duration::from_nanos(400);

pub fn uses_bm25(field: &Field) -> bool {
    field.kind == FieldKind::Text || field.kind == FieldKind::Keyword && field.use_similarity
}

/// The live documents that have a token in a field, and their tokens.
#[derive(Clone, Copy, Debug, Default)]
pub struct FieldLengths {
    docs: u64,
    tokens: u64,
}

impl FieldLengths {
    pub fn measure(
        field: &Field,
        column: Option<&Column>,
        docs: u32,
        alive: Option<&[u64]>,
    ) -> Self {
        let mut lengths = Self::default();
        let Some(column) = column.filter(|_| uses_bm25(field)) else {
            return lengths;
        };
        let (is_text, scan) = (field.kind == FieldKind::Text, &mut Scan::new(Switches::ALL_ON));
        for block in Span::root(docs).descendants(0) {
            let mut mask = Mask::full(block);
            if let Some(alive) = alive {
                mask.and(block.words(alive));
            }
            if is_text {
                column.keep_in_range(block, KeyRange { low: 1, high: u64::MAX }, &mut mask, scan);
            }
            let totals = column.totals(block, &mask, Encoding::Unsigned, scan);
            lengths.docs += totals.docs;
            lengths.tokens += if is_text { totals.key_sum as u64 } else { totals.values };
        }
        lengths
    }
}

/// The statistics of a query's scored terms, over some segments. Deleted documents do not count,
/// so neither merges nor sharding can move a score.
#[derive(Debug, Default)]
pub struct TermStatistics {
    fields: BTreeMap<FieldId, FieldStatistics>,
}

#[derive(Debug, Default)]
struct FieldStatistics {
    lengths: FieldLengths,
    terms: BTreeMap<String, Occurrences>,
}

#[derive(Debug, Default)]
struct Occurrences {
    docs: u64,
    postings: Postings,
}

/// The segments that have a term, by ascending number. Counting has looked it up in each, and
/// matching need not do so again.
pub type Postings = Arc<Vec<(u32, TermInfo)>>;

impl TermStatistics {
    pub fn gather<'a>(
        query: &Query,
        mapping: &Mapping,
        segments: impl Iterator<Item = &'a Segment>,
    ) -> Self {
        let mut statistics = Self::default();
        statistics.add_terms(query, mapping);
        let terms = statistics
            .fields
            .iter()
            .flat_map(|(&id, field)| field.terms.keys().map(move |term| (id, term.as_bytes())));
        let count = terms.clone().count() as u32;
        if count == 0 {
            return statistics;
        }
        let segments = Vec::from_iter(segments);
        let found = parallel::map(&segments, LOOK_UP_PACE * count, |segment| {
            let find = |(id, term)| {
                segment.look_up(id, term).map(|term| (live_docs_with(segment, id, &term), term))
            };
            Vec::from_iter(terms.clone().map(find))
        });
        for (segment, found) in segments.into_iter().zip(found) {
            let mut found = found.into_iter();
            for (&id, field) in &mut statistics.fields {
                field.lengths.docs += segment.fields[id].lengths.docs;
                field.lengths.tokens += segment.fields[id].lengths.tokens;
                for occurrences in field.terms.values_mut() {
                    let Some((docs, term)) = found.next().flatten() else { continue };
                    occurrences.docs += docs;
                    Arc::make_mut(&mut occurrences.postings).push((segment.number, term));
                }
            }
        }
        statistics
    }

    fn add_terms(&mut self, query: &Query, mapping: &Mapping) {
        let (field, terms) = match query {
            Query::Term { field, term, .. } => (*field, std::slice::from_ref(term)),
            Query::Phrase { field, terms, .. } => (*field, &terms[..]),
            Query::Bool(bool) => {
                return bool
                    .must
                    .iter()
                    .chain(&bool.should)
                    .for_each(|clause| self.add_terms(clause, mapping));
            }
            Query::Best(clauses) => {
                return clauses.iter().for_each(|clause| self.add_terms(clause, mapping));
            }
            _ => return,
        };
        if uses_bm25(&mapping.fields[field]) {
            self.fields
                .entry(field)
                .or_default()
                .terms
                .extend(terms.iter().map(|term| (term.clone(), Occurrences::default())));
        }
    }

    /// `None` unless the term is scored by BM25.
    pub fn postings(&self, field: FieldId, term: &str) -> Option<Postings> {
        Some(self.fields.get(&field)?.terms.get(term)?.postings.clone())
    }

    /// The documents that have the rarest of `terms`.
    pub fn rarest(&self, field: FieldId, terms: &[String]) -> u64 {
        terms.iter().map(|term| self.fields[&field].terms[term].docs).min().unwrap_or(0)
    }

    /// The weight of a term, or of a phrase of several.
    pub fn weight(&self, field: FieldId, terms: &[String], boost: f32) -> Bm25Weight {
        let FieldStatistics { lengths, terms: found } = &self.fields[&field];
        let idf = |term: &String| {
            let (all, with_term) = (lengths.docs as f64, found[term].docs as f64);
            f64::from((1.0 + (all - with_term + 0.5) / (with_term + 0.5)).ln() as f32)
        };
        // With no live document in the field nothing can match, and any length will do.
        let average_length = (lengths.tokens.max(1) as f64 / lengths.docs.max(1) as f64) as f32;
        let inverse_norm = |id: usize| {
            let length = FieldNormReader::id_to_fieldnorm(id as u8) as f32;
            1.0 / (K1 * ((1.0 - B) + B * length / average_length))
        };
        Bm25Weight {
            limit: boost * terms.iter().map(idf).sum::<f64>() as f32,
            inverse_norms: Box::new(std::array::from_fn(inverse_norm)),
        }
    }
}

fn live_docs_with(segment: &Segment, field: FieldId, term: &TermInfo) -> u64 {
    if segment.alive.is_none() {
        return term.doc_freq.into();
    }
    let scan = &mut Scan::new(Switches::ALL_ON);
    let postings = Compiler::new(segment, scan.switches).postings(field, term.clone());
    Filter::and([postings, Filter::alive(segment)]).count_all(segment.docs, u64::MAX, scan)
}

pub struct Bm25Weight {
    /// What the score approaches as the frequency grows.
    pub limit: f32,
    inverse_norms: Box<[f32; 256]>,
}

impl Bm25Weight {
    /// Written this way, it never falls as `frequency` grows or `norm` shrinks, even after rounding.
    #[inline]
    pub fn score(&self, frequency: u32, norm: u8) -> f32 {
        self.limit - self.limit / (1.0 + frequency as f32 * self.inverse_norms[usize::from(norm)])
    }
}
