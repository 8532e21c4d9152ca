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
        Hit {
            id: index.writes.id_of(segment.write_of(doc)).to_string(),
            address: Some(segment.address(doc)),
            score: request.needs_scores().then_some(candidate.score),
            sort: keys.iter().zip(&candidate.ranks).map(value).collect(),
            group: request.collapse.zip(*group).map(|(field, key)| index.scalar(field, key)),
            source: (request.source != SourceFilter::None)
                .then(|| request.source.apply(segment.source(doc)))
                .flatten(),
        }
    };
    if page.len() <= RUN {
        return page.iter().map(hit).collect();
    }
    // In address order, no block of the store is decompressed twice.
    let mut places: Vec<usize> = (0..page.len()).collect();
    places.sort_unstable_by_key(|&at| page[at].0.tie);
    let runs: Vec<&[usize]> = places.chunks(RUN).collect();
    let fetched = parallel::map(&runs, Duration::ZERO, |run| {
        run.iter().map(|&at| hit(&page[at])).collect::<Vec<_>>()
    });
    let mut hits = vec![None; page.len()];
    places.iter().zip(fetched.into_iter().flatten()).for_each(|(&at, hit)| hits[at] = Some(hit));
    hits.into_iter().flatten().collect()
}
