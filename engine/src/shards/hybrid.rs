//! Fuses the text list and the vector list, and reranks the result.
//!
//! Only the coordinator can do this: a rank within one shard's list says nothing about the rank
//! in the whole index.

use std::collections::BTreeMap;

use tiebreak_model::Retrieval;

use super::knn::Probe;
use crate::hits::{Candidate, Group, HitOrder, TopK};
use crate::index::{IndexData, Segment};

/// Scores a few documents again, more carefully than the search could afford to for all.
pub trait Reranker {
    fn rescore(&self, segment: &Segment, doc: u32) -> f32;
}

impl Reranker for Probe<'_> {
    fn rescore(&self, segment: &Segment, doc: u32) -> f32 {
        self.score(segment, doc).unwrap_or(0.0)
    }
}

/// The whole list of hits, best first, from the global top-k by text and by vector.
pub fn rank(
    retrieval: &Retrieval,
    by_text: Option<TopK>,
    by_vector: Option<TopK>,
    order: &HitOrder,
    index: &IndexData,
) -> Vec<(Candidate, Group)> {
    let [by_text, by_vector] =
        [by_text, by_vector].map(|top| top.map(TopK::into_sorted).unwrap_or_default());
    let Retrieval::Hybrid(hybrid) = retrieval else {
        return by_vector;
    };
    let mut fused: BTreeMap<u64, f64> = BTreeMap::new();
    for list in [by_text, by_vector] {
        for ((candidate, _), rank) in list.iter().zip(1u32..) {
            *fused.entry(candidate.tie).or_default() +=
                1.0 / (f64::from(hybrid.rank_constant) + f64::from(rank));
        }
    }
    let fused = best_first(fused.into_iter().map(|(tie, score)| order.scored(score as f32, tie)));
    match hybrid.rerank_window {
        Some(window) => {
            rerank(&fused[..window.min(fused.len())], &Probe::new(&hybrid.knn, index), order, index)
        }
        None => fused,
    }
}

fn rerank(
    hits: &[(Candidate, Group)],
    reranker: &dyn Reranker,
    order: &HitOrder,
    index: &IndexData,
) -> Vec<(Candidate, Group)> {
    best_first(hits.iter().map(|(hit, _)| {
        let (segment, doc) = order.locate(hit.tie, index);
        order.scored(reranker.rescore(segment, doc), hit.tie)
    }))
}

fn best_first(candidates: impl ExactSizeIterator<Item = Candidate>) -> Vec<(Candidate, Group)> {
    let mut top = TopK::new(candidates.len().max(1), false);
    candidates.for_each(|candidate| top.offer(candidate, || None));
    top.into_sorted()
}
