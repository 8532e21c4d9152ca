//! The rules of ordering, stated on the engine's answers themselves.

use itertools::Itertools;
use proptest::{prop_assert, prop_assert_eq};
use serde_json::json;
use tiebreak_model::{Order, Search};
use tiebreak_workloads::random::{RandomIndex, Requests};

use crate::loaded::{Loaded, ids};
use crate::trial::{Outcome, SMALL, Trial, check};

/// More hits than a small index has documents.
pub const EVERYTHING: usize = 2000;

pub fn index_only(seed: u64) -> Trial {
    Trial { seed, index: RandomIndex::generate(seed, &SMALL), searches: Vec::new() }
}

pub fn sortable_fields(loaded: &Loaded) -> impl Iterator<Item = &str> {
    let fields = loaded.dataset.mapping.fields.iter();
    fields.filter(|field| field.kind.is_sortable()).map(|field| field.name.as_str())
}

#[test]
fn ties_go_by_global_doc_id_in_the_direction_of_the_first_key() {
    let property = |trial: &Trial| {
        let loaded = Loaded::new(&trial.index);
        for search in &trial.searches {
            let request = loaded.parse(search);
            let Some(first_key) = request.sort.first().filter(|_| request.explicit_sort) else {
                continue;
            };
            for (left, right) in loaded.answer(search)?.hits.iter().tuple_windows() {
                // Printed, so that `-0.0` and `0.0` differ.
                if format!("{:?}", left.sort) == format!("{:?}", right.sort) {
                    prop_assert_eq!(
                        left.address < right.address,
                        first_key.order() == Order::Asc,
                        "{}",
                        search.body
                    );
                }
            }
        }
        Ok(())
    };
    check(30, |seed| Trial::generate(seed, SMALL, 30, Requests::draw_hits), property);
}

#[test]
fn none_comes_last_in_both_directions() {
    check(30, index_only, |trial| {
        let loaded = Loaded::new(&trial.index);
        for (field, order) in sortable_fields(&loaded).cartesian_product(["asc", "desc"]) {
            let holders = json!({"query": {"exists": {"field": field}}, "size": EVERYTHING});
            let holders = loaded.answer(&Search::new(holders))?.hits.len();
            // Pages that end before, at and after the first document without a value.
            for size in [holders.saturating_sub(1), holders + 1, EVERYTHING] {
                let hits = loaded
                    .answer(&Search::new(json!({"sort": [{field: order}], "size": size})))?
                    .hits;
                for (at, hit) in hits.iter().enumerate() {
                    prop_assert_eq!(
                        hit.sort[0].is_some(),
                        at < holders,
                        "{} {} at {}",
                        field,
                        order,
                        at
                    );
                }
            }
        }
        Ok(())
    });
}

#[test]
fn without_a_sort_hits_come_by_descending_global_doc_id() {
    check(40, index_only, |trial| {
        let loaded = Loaded::new(&trial.index);
        let (mapping, layout) = (&loaded.dataset.mapping, &loaded.dataset.layout);
        for (size, count_all) in [(3, false), (3, true), (EVERYTHING, true)] {
            let response = loaded.answer(&Search::new(
                json!({"query": "*", "max_hits": size, "count_all": count_all}),
            ))?;
            prop_assert!(response.hits.is_sorted_by(|left, right| left.address > right.address));
            if mapping.shards == 1 && mapping.index_sort.is_empty() && layout.update.is_empty() {
                let newest = (0..trial.index.docs.len()).rev().map(|id| id.to_string());
                let newest =
                    newest.filter(|id| !layout.delete.contains(id)).take(size).collect_vec();
                prop_assert_eq!(ids(&response), newest);
            }
        }
        Ok(())
    });
}

/// Paging by cursor and by offset gives the hits of one long page.
pub fn pages_concatenate(trial: &Trial) -> Outcome {
    let loaded = Loaded::new(&trial.index);
    for search in &trial.searches {
        let mut request = loaded.parse(search);
        (request.from, request.size, request.search_after, request.collapse) =
            (0, EVERYTHING, None, None);
        request.explicit_sort = true;
        let whole = loaded.oracle.search(&request).unwrap().hits;
        let size = (whole.len() / 7).max(1 + trial.seed as usize % 3);
        let (mut by_cursor, mut by_offset) = (request.clone(), request);
        (by_cursor.size, by_offset.size) = (size, size);
        for expected in whole.chunks(size).chain([&[][..]]) {
            for request in [&by_cursor, &by_offset] {
                let (page, _) = loaded.engine.search(request, Default::default()).unwrap();
                prop_assert_eq!(
                    &page.hits,
                    expected,
                    "{} from {} after {:?}",
                    search.body,
                    request.from,
                    request.search_after
                );
            }
            by_offset.from += size;
            by_cursor.search_after = expected.last().map(|hit| tiebreak_model::Cursor {
                values: hit.sort.clone(),
                address: hit.address,
            });
        }
    }
    Ok(())
}

#[test]
fn pages_concatenate_to_the_full_order() {
    check(30, |seed| Trial::generate(seed, SMALL, 12, Requests::draw_hits), pages_concatenate);
}
