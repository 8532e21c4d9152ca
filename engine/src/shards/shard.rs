//! The interface between the coordinator and a shard, and the shard that searches local segments.

use std::collections::BTreeSet;
use std::sync::Arc;

use smallvec::SmallVec;
use tiebreak_model::{FieldId, Query, Request, Retrieval, TotalMode, Work};

use super::{SplitSet, knn};
use crate::Switches;
use crate::encoding::{Encoding, KeyRange};
use crate::hits::{Candidate, HitOrder, HitSearch, Matches, TopK};
use crate::index::{Index, IndexData, Segment};
use crate::query::{ScorePlan, TermStatistics};

/// Distinct numbers that are worth listing to see whether they can fill a page.
const FEW_GROUPS: usize = 64;

/// What the coordinator sends to every shard beside the request.
#[derive(Clone)]
pub struct Job {
    pub order: HitOrder,
    /// The statistics of the whole index, or `None` if each shard is to use its own.
    pub statistics: Option<Arc<TermStatistics>>,
    /// The worst of a full top-k, if earlier shards have found one.
    pub bar: Option<Candidate>,
    pub switches: Switches,
}

/// Addresses and sort keys only: no shard reads stored source for a hit that may be cut.
#[derive(Default)]
pub struct ShardAnswer {
    pub hits: Option<TopK>,
    /// The nearest vectors, in a k-NN or hybrid search.
    pub neighbours: Option<TopK>,
    /// Exact, or past the request's limit on counting.
    pub count: u64,
    /// The best score of any match, when scores are tracked.
    pub max_score: Option<f32>,
    pub work: Work,
    pub searched_splits: SplitSet,
    pub counted_splits: SplitSet,
}

pub trait Shard: Send + Sync {
    fn search(&self, request: &Request, job: &Job) -> Result<ShardAnswer, String>;
}

pub struct LocalShard {
    pub index: Index,
    pub number: u32,
}

/// The query whose matches a request scores, if it scores any.
pub fn scored_query(request: &Request) -> Option<&Query> {
    match &request.retrieval {
        Some(Retrieval::Hybrid(hybrid)) => Some(&hybrid.text),
        Some(Retrieval::Knn(_)) => None,
        None => (request.needs_scores() && request.size > 0).then_some(&request.query),
    }
}

impl Shard for LocalShard {
    fn search(&self, request: &Request, job: &Job) -> Result<ShardAnswer, String> {
        let index = &*self.index.0;
        let segments: SmallVec<[&Segment; 16]> =
            index.segments.iter().filter(|segment| segment.shard() == self.number).collect();
        let scored = scored_query(request);
        let plan = scored.map(|query| match &job.statistics {
            Some(statistics) => ScorePlan::new(query, &index.mapping, statistics),
            None => ScorePlan::new(
                query,
                &index.mapping,
                &TermStatistics::gather(query, &index.mapping, segments.iter().copied()),
            ),
        });
        let by_score = HitOrder::by_score(request.tie_order);
        let enough = match request.total {
            TotalMode::Exact => Some(u64::MAX),
            TotalMode::UpTo(limit) => Some(limit),
            TotalMode::LowerBound | TotalMode::Omit => None,
        };
        let query = scored.unwrap_or(&request.query);
        let then_counts = enough.is_some() && !request.track_scores && request.retrieval.is_none();
        let matches = Matches::new(&segments, query, plan.as_ref(), job.switches, then_counts);
        let mut answer = ShardAnswer::default();
        let mut top = |order, k, collapse, bar| {
            matches.top(
                &HitSearch { order, k, collapse, bar },
                &mut answer.searched_splits,
                &mut answer.work,
            )
        };

        if let Some(Retrieval::Knn(knn) | Retrieval::Hybrid(tiebreak_model::Hybrid { knn, .. })) =
            &request.retrieval
        {
            answer.hits = scored.map(|_| top(&job.order, knn.k, None, job.bar.as_ref()));
            answer.neighbours = Some(knn::search(index, &segments, knn, job, &mut answer.work));
            answer.searched_splits.extend(segments.iter().map(|segment| segment.split));
            return Ok(answer);
        }
        if request.size > 0 {
            // A top-k that can never fill would never prune.
            let groups = request.collapse.and_then(|field| most_groups(index, field));
            let k = (request.from + request.size).min(groups.unwrap_or(usize::MAX));
            answer.hits = Some(top(&job.order, k, request.collapse, job.bar.as_ref()));
            if request.track_scores {
                answer.max_score =
                    top(&by_score, 1, None, None).into_sorted().first().map(|(best, _)| best.score);
            }
        }
        if let Some(enough) = enough {
            answer.count = matches.count(enough, &mut answer.counted_splits, &mut answer.work);
        }
        Ok(answer)
    }
}

/// At least the number of groups that collapsing on `field` can make, if that is known.
fn most_groups(index: &IndexData, field: FieldId) -> Option<usize> {
    let columns = || index.segments.iter().map(|segment| segment.column(field));
    let values = match index.encoding(Some(field), None) {
        Encoding::Ordinal => index.term_counts[field] as usize,
        _ => {
            let mut keys = BTreeSet::new();
            for column in columns().flatten() {
                let summary =
                    column.summary.as_ref().filter(|summary| summary.distinct() <= FEW_GROUPS)?;
                keys.extend(summary.counts(KeyRange::ALL).map(|(key, _)| key));
            }
            keys.len()
        }
    };
    let some_lack_it =
        columns().any(|column| column.is_none_or(|column| column.present().is_some()));
    Some((values + usize::from(some_lack_it)).max(1))
}
