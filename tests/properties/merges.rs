//! A merge changes addresses and nothing else.

use std::collections::BTreeMap;

use itertools::Itertools;
use proptest::prelude::TestCaseError;
use proptest::{prop_assert, prop_assert_eq};
use serde_json::json;
use tiebreak_model::{Hit, MergePolicy, Search, SortKey};
use tiebreak_workloads::random::{RandomIndex, Requests};

use crate::loaded::Loaded;
use crate::order::{EVERYTHING, sortable_fields};
use crate::trial::{Outcome, SMALL, Trial, check};

/// The hits by id, without their addresses.
fn by_id(
    loaded: &Loaded,
    body: &serde_json::Value,
) -> Result<BTreeMap<String, Hit>, TestCaseError> {
    let hits = loaded.answer(&Search::new(body.clone()))?.hits;
    Ok(hits.into_iter().map(|hit| (hit.id.clone(), Hit { address: None, ..hit })).collect())
}

fn segments_are_sorted(loaded: &Loaded) -> Outcome {
    let mut request = loaded.parse(&Search::new(json!({"size": EVERYTHING, "sort": ["_score"]})));
    request.sort = loaded.dataset.mapping.index_sort.iter().cloned().map(SortKey::Field).collect();
    request.tie_order = tiebreak_model::Order::Asc;
    // Sorted the slow way, each segment's documents have to come up in the order they lie in.
    let (response, _) = loaded.engine.search(&request, tiebreak_engine::Switches::ALL_OFF).unwrap();
    let addresses = response.hits.iter().map(|hit| hit.address.unwrap());
    for docs in addresses.map(|at| ((at.split, at.segment), at.doc)).into_group_map().values() {
        prop_assert!(docs.is_sorted(), "{:?}", docs);
    }
    Ok(())
}

#[test]
fn a_merge_keeps_the_index_sort_and_every_documents_fields() {
    let generate = |seed: u64| {
        let is_sorted =
            |index: &RandomIndex| index.index_body["settings"].get("index.sort.field").is_some();
        let mut index =
            (seed..).map(|seed| RandomIndex::generate(seed, &SMALL)).find(is_sorted).unwrap();
        index.layout.flush_every = index.docs.len() as u64 / 5 + 1;
        index.layout.merge =
            [MergePolicy::Force, MergePolicy::Log { factor: 2 }][seed as usize % 2];
        Trial::new(seed, index, 15, |requests: &mut Requests| Some(requests.draw_hits()))
    };
    check(25, generate, |trial| {
        let mut index = trial.index.clone();
        index.layout.merge = MergePolicy::None;
        let (before, after) = (Loaded::new(&index), Loaded::new(&trial.index));
        segments_are_sorted(&before)?;
        segments_are_sorted(&after)?;

        // Sort values come from the columns, sources from the store, and scores from postings and norms.
        let both_ends =
            |field: &str| json!({"sort": [{field: "asc"}, {field: "desc"}], "size": EVERYTHING});
        let queries = trial
            .searches
            .iter()
            .filter_map(|search| search.body.get("query").filter(|query| query.is_object()));
        let scored = queries.map(|query| json!({"query": query, "size": EVERYTHING}));
        for body in sortable_fields(&after).map(both_ends).chain(scored) {
            prop_assert_eq!(by_id(&before, &body)?, by_id(&after, &body)?, "{}", body);
        }
        Ok(())
    });
}
