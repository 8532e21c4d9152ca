//! BM25, in the order of operations that gives Lucene's or tantivy's bits.

use rayon::prelude::*;
use tiebreak_model::{Bm25, FieldId, FieldKind, Statistics};

use crate::column::{Code, Column};
use crate::table::{DOCS_PER_TASK, Doc, Table};

const K1: f32 = 1.2;
const B: f32 = 0.75;

#[derive(Clone, Copy)]
pub struct Scoring {
    pub formula: Bm25,
    pub statistics: Statistics,
    pub estimate: Estimate,
}

/// A target may go on counting any of the deleted documents, so the judge asks for the least and
/// the most that a score can then be.
#[derive(Clone, Copy, PartialEq)]
pub enum Estimate {
    Exact,
    Least,
    Most,
}

/// Scores one term or phrase.
pub struct Weight<'a> {
    table: &'a Table,
    column: &'a Column,
    formula: Bm25,
    has_lengths: bool,
    /// The boosted idf and the average length: one pair for the index, or one for each shard.
    factors: Vec<(f32, f32)>,
}

pub fn is_scored_by_bm25(table: &Table, field: FieldId) -> bool {
    let field = &table.dataset.mapping.fields[field];
    field.kind == FieldKind::Text || field.kind == FieldKind::Keyword && field.use_similarity
}

impl<'a> Weight<'a> {
    /// `None` if the field scores a constant.
    pub fn new(
        table: &'a Table,
        field: FieldId,
        terms: &[Code],
        boost: f32,
        scoring: Scoring,
    ) -> Option<Self> {
        if !is_scored_by_bm25(table, field) {
            return None;
        }
        let shards: Vec<Option<u32>> = match scoring.statistics {
            Statistics::Global => vec![None],
            Statistics::PerShard => (0..table.shard_count()).map(Some).collect(),
        };
        let factors = |shard| {
            let counts = Counts::estimate(table, table.column(field), terms, shard, scoring);
            match scoring.formula {
                Bm25::Lucene => counts.lucene_factors(boost),
                Bm25::Tantivy => counts.tantivy_factors(boost),
            }
        };
        Some(Self {
            table,
            column: table.column(field),
            formula: scoring.formula,
            has_lengths: table.kind(field) == FieldKind::Text,
            factors: shards.into_iter().map(factors).collect(),
        })
    }

    pub fn score(&self, doc: Doc, frequency: usize) -> f32 {
        let (weight, average_length) = match self.factors[..] {
            [whole_index] => whole_index,
            _ => self.factors[self.table.shard(doc) as usize],
        };
        let length = if self.has_lengths { stored_length(self.column.length(doc)) } else { 1 };
        let norm = K1 * (1.0 - B + B * length as f32 / average_length);
        let frequency = frequency as f32;
        match self.formula {
            Bm25::Lucene => weight - weight / (1.0 + frequency * (1.0 / norm)),
            Bm25::Tantivy => weight * (frequency / (frequency + norm)),
        }
    }
}

/// Both engines store a length in a byte: above 24, only the top four bits of the excess are kept.
fn stored_length(length: usize) -> usize {
    let Some(excess @ 1..) = length.checked_sub(24) else {
        return length;
    };
    let dropped_bits = excess.ilog2().saturating_sub(3);
    24 + (excess >> dropped_bits << dropped_bits)
}

struct Counts {
    docs: u64,
    /// How many documents hold each term.
    docs_with_term: Vec<u64>,
    tokens: u64,
    /// What `tokens` is divided by for the average length.
    docs_for_average: u64,
}

impl Counts {
    fn estimate(
        table: &Table,
        column: &Column,
        terms: &[Code],
        shard: Option<u32>,
        scoring: Scoring,
    ) -> Self {
        let count = |with_deleted: bool| {
            let sum = |amount: &(dyn Fn(Doc) -> usize + Sync)| -> u64 {
                let docs = table.docs().into_par_iter().with_min_len(DOCS_PER_TASK);
                docs.filter(|&doc| with_deleted || table.is_live(doc))
                    .filter(|&doc| shard.is_none_or(|shard| table.shard(doc) == shard))
                    .map(|doc| amount(doc) as u64)
                    .sum()
            };
            let docs = match scoring.formula {
                Bm25::Lucene => sum(&|doc| column.length(doc).min(1)),
                Bm25::Tantivy => sum(&|_| 1),
            };
            let holding = |term| sum(&|doc| column.codes(doc).contains(term).into());
            Self {
                docs,
                docs_with_term: terms.iter().map(holding).collect(),
                tokens: sum(&|doc| column.length(doc)),
                docs_for_average: docs,
            }
        };
        let live = count(false);
        if scoring.estimate == Estimate::Exact || !table.has_deletes() {
            return live;
        }
        // A score rises with the number of documents and with the average length, and falls with
        // the number that hold the term.
        let all = count(true);
        let (rising, falling) = match scoring.estimate {
            Estimate::Most => (all, live),
            _ => (live, all),
        };
        // After a merge, tantivy adds up stored lengths, which can be an eighth short.
        let is_short = scoring.formula == Bm25::Tantivy && scoring.estimate == Estimate::Least;
        Self {
            docs: rising.docs,
            // It may exceed `docs`, which then stands for as many documents as hold the term.
            docs_with_term: falling.docs_with_term,
            tokens: rising.tokens - if is_short { rising.tokens / 8 } else { 0 },
            docs_for_average: falling.docs,
        }
    }

    fn lucene_factors(&self, boost: f32) -> (f32, f32) {
        let idf = |&holding: &u64| {
            let odds = (self.docs.saturating_sub(holding) as f64 + 0.5) / (holding as f64 + 0.5);
            f64::from((1.0 + odds).ln() as f32)
        };
        let idf = self.docs_with_term.iter().map(idf).sum::<f64>() as f32;
        (boost * idf, (self.tokens as f64 / self.docs_for_average as f64) as f32)
    }

    fn tantivy_factors(&self, boost: f32) -> (f32, f32) {
        let idf = |&holding: &u64| {
            let odds = (self.docs.saturating_sub(holding) as f32 + 0.5) / (holding as f32 + 0.5);
            (1.0 + odds).ln()
        };
        let idf = self.docs_with_term.iter().map(idf).sum::<f32>();
        (idf * (1.0 + K1) * boost, self.tokens as f32 / self.docs_for_average as f32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_are_exact_to_forty_and_then_round_down() {
        assert!((0..=40).all(|length| stored_length(length) == length));
        assert_eq!([41, 42, 59, 60, 1000].map(stored_length), [40, 42, 56, 60, 984]);
    }
}
