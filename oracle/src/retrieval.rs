//! Exact nearest neighbours, and their fusion with text matches.

use std::collections::BTreeMap;

use tiebreak_model::{FieldKind, Hybrid, Knn, Retrieval, Similarity};

use crate::bm25::Estimate;
use crate::matching::{Matcher, matcher};
use crate::ranking::Match;
use crate::search::Scope;
use crate::table::{Doc, Table};

/// The list that hits are taken from.
pub fn retrieve(scope: Scope, retrieval: &Retrieval) -> Vec<Match> {
    match retrieval {
        Retrieval::Knn(knn) => best(scope, &vector_matcher(scope.table, knn), knn.k),
        Retrieval::Hybrid(hybrid) => fuse(scope, hybrid),
    }
}

/// Matches every document that has a vector and passes the filter.
pub fn vector_matcher<'a>(table: &'a Table, knn: &'a Knn) -> Matcher<'a> {
    let filter = matcher(table, &knn.filter, None);
    Box::new(move |doc| filter(doc).and_then(|_| vector_score(table, knn, doc)))
}

fn fuse(scope: Scope, hybrid: &Hybrid) -> Vec<Match> {
    let Hybrid { text, knn, rank_constant, rerank_window } = hybrid;
    let by_text = matcher(scope.table, text, Some(scope.scoring(Estimate::Exact)));
    let mut sums: BTreeMap<Doc, f64> = BTreeMap::new();
    for matcher in [by_text, vector_matcher(scope.table, knn)] {
        for (rank, found) in (1..).zip(best(scope, &matcher, knn.k)) {
            *sums.entry(found.doc).or_default() +=
                1.0 / (f64::from(*rank_constant) + f64::from(rank));
        }
    }
    let fused = Vec::from_iter(sums.into_iter().map(|(doc, sum)| Match { doc, score: sum as f32 }));
    let Some(window) = *rerank_window else {
        return fused;
    };
    let rescore = |Match { doc, .. }| Match {
        doc,
        score: vector_score(scope.table, knn, doc).unwrap_or(0.0),
    };
    scope.ranking().best(&fused, window, |_| true).into_iter().map(rescore).collect()
}

fn best(scope: Scope, matcher: &Matcher, k: usize) -> Vec<Match> {
    scope.ranking().best(&scope.matches_of(matcher), k, |_| true)
}

pub fn vector_score(table: &Table, knn: &Knn, doc: Doc) -> Option<f32> {
    let FieldKind::Vector { similarity, .. } = table.kind(knn.field) else {
        panic!("the parser let a k-NN search reach a field without vectors");
    };
    let (query, vector) = (&knn.vector, table.column(knn.field).vector(doc)?);
    let product = dot(query, vector);
    let score = match similarity {
        Similarity::Cosine => {
            (1.0 + product / (dot(query, query).sqrt() * dot(vector, vector).sqrt())) / 2.0
        }
        Similarity::InnerProduct if product >= 0.0 => 1.0 + product,
        Similarity::InnerProduct => 1.0 / (1.0 - product),
    };
    Some(score as f32)
}

fn dot(left: &[f32], right: &[f32]) -> f64 {
    let product = |(&left, &right)| f64::from(left) * f64::from(right);
    left.iter().zip(right).map(product).sum()
}
