//! Turns the candidates of the final page into hits. Nothing before this reads stored source.

use std::time::Duration;

use tiebreak_model::{Hit, Request, Scalar, SourceFilter};

use super::order::Key;
use super::top_k::Group;
use super::{Candidate, HitOrder};
use crate::index::IndexData;
use crate::parallel;

/// Hits that one thread fetches in a row. Neighbours often share a block of the store.
const RUN: usize = 64;

pub fn fetch(
    page: &[(Candidate, Group)],
    order: &HitOrder,
    request: &Request,
    index: &IndexData,
) -> Vec<Hit> {
    let hit = |(candidate, group): &(Candidate, Group)| {
        let (segment, doc) = order.locate(candidate.tie, index);
        let value = |(key, &rank): (&Key, _)| match key {
            Key::Score(_) => Some(Scalar::Float(candidate.score.into())),
            Key::Field(key) => key.value(rank, index),
        };
        let keys = if request.explicit_sort { &order.keys[..] } else { &[] };
        let write = segment.write_of(doc);
        Hit {
            id: index.writes.id_of(write).to_string(),
            address: Some(segment.address(doc)),
            score: request.needs_scores().then_some(candidate.score),
            sort: keys.iter().zip(&candidate.ranks).map(value).collect(),
            group: request.collapse.zip(*group).map(|(field, key)| index.scalar(field, key)),
            source: (request.source != SourceFilter::None)
                .then(|| request.source.apply(index.sources.get(write)))
                .flatten(),
        }
    };
    if page.len() <= RUN {
        return page.iter().map(hit).collect();
    }
    let runs: Vec<_> = page.chunks(RUN).collect();
    let fetched = parallel::map(&runs, Duration::ZERO, |run| Vec::from_iter(run.iter().map(hit)));
    fetched.into_iter().flatten().collect()
}
