//! Which documents match, and how they score.

use std::ops::Bound;

use crate::{FieldId, Scalar};

/// A query after analysis and date math. Boosts are already multiplied down into the leaves.
///
/// `All`, `Term`, `Phrase`, `Constant`, `Bool` and `Best` score as they say. The other leaves
/// score 0, and the parser wraps them in `Constant`.
#[derive(Clone, Debug, PartialEq)]
pub enum Query {
    /// Every document, scoring `boost`.
    All {
        boost: f32,
    },
    None,
    /// A token of a text field, or a whole keyword. It scores by BM25 on `Text` and on a keyword
    /// with `use_similarity`, and otherwise scores `boost`.
    Term {
        field: FieldId,
        term: String,
        boost: f32,
    },
    /// Two or more adjacent tokens within one value of a text field. Scores as `Term` does.
    Phrase {
        field: FieldId,
        terms: Vec<String>,
        boost: f32,
    },
    /// Some value (or token) lies between the bounds. Equality on a number, date, boolean or IP is
    /// a range too. A numeric bound stays as written, `Int` or `Float` whatever the field's type.
    Range {
        field: FieldId,
        lower: Bound<Scalar>,
        upper: Bound<Scalar>,
    },
    /// Some value (or token) equals one of these. Numbers stay as written.
    AnyOf {
        field: FieldId,
        values: Vec<Scalar>,
    },
    /// Some keyword or token matches the whole pattern. Case folding is for ASCII letters only.
    Wildcard {
        field: FieldId,
        pattern: Vec<Glob>,
        ignore_case: bool,
    },
    Exists {
        field: FieldId,
    },
    /// What `filter` matches, scoring `score`.
    Constant {
        filter: Box<Query>,
        score: f32,
    },
    Bool(BoolQuery),
    /// What any clause matches, scoring the highest among those that do.
    Best(Vec<Query>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BoolQuery {
    pub must: Vec<Query>,
    pub filter: Vec<Query>,
    pub should: Vec<Query>,
    pub must_not: Vec<Query>,
    /// How many `should` clauses have to match, with every default applied. It may exceed their
    /// number.
    pub min_should: usize,
}

/// One piece of a wildcard pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Glob {
    Char(char),
    AnyChar,
    AnyRun,
}

/// Hits that come from vectors.
#[derive(Clone, Debug, PartialEq)]
pub enum Retrieval {
    Knn(Knn),
    Hybrid(Hybrid),
}

/// The `k` best documents of the whole index by vector score, with ties in `tie_order`.
#[derive(Clone, Debug, PartialEq)]
pub struct Knn {
    pub field: FieldId,
    pub vector: Vec<f32>,
    pub k: usize,
    pub filter: Query,
    /// Asks for an approximate search of this width. The judge then reports recall.
    pub ef_search: Option<usize>,
}

/// The best `knn.k` documents by `text` and by `knn`, fused by reciprocal rank.
///
/// A document scores the sum of `1 / (rank_constant + rank)` over the lists that hold it, with
/// ranks from 1, summed in 64 bits and rounded to 32.
#[derive(Clone, Debug, PartialEq)]
pub struct Hybrid {
    pub text: Query,
    pub knn: Knn,
    pub rank_constant: u32,
    /// Keeps this many of the fused list and orders them by exact vector score, which becomes
    /// their score (0 without a vector).
    pub rerank_window: Option<usize>,
}
