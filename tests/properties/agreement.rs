//! The engine gives the oracle's answer, whichever optimisations are on.

use std::cell::Cell;

use itertools::Itertools;
use proptest::prop_assert_eq;
use serde_json::json;
use tiebreak_engine::Switches;
use tiebreak_model::{Layout, Rules, Search, Total, TotalMode};
use tiebreak_workloads::random::{Profile, RandomIndex, Requests};

use crate::loaded::Loaded;
use crate::trial::{LARGE, Outcome, SMALL, Trial, check};

const SWITCHES: [&str; 5] =
    ["early_termination", "split_pruning", "skip_index", "filter_rewrite", "block_kernels"];

/// Everything on, everything off, and each switch off alone.
pub fn switch_settings() -> Vec<Switches> {
    let off = SWITCHES.iter().chain(&["all"]).map(|names| names.parse().unwrap());
    [Switches::ALL_ON].into_iter().chain(off).collect()
}

/// Checks each search and the page that follows it.
fn agrees(trial: &Trial, rules: Rules, profile: Profile, settings: &[Switches]) -> Outcome {
    let loaded = Loaded::new(&trial.index);
    let mut requests = Requests::new(&loaded.dataset, trial.seed, &profile).unwrap();
    for first in &trial.searches {
        let mut next = Some(first.clone());
        for _page in 0..2 {
            let Some(search) = next.take() else { break };
            let expectation = loaded.oracle.expect(&search, rules);
            for &switches in settings {
                loaded.checked_against(&expectation, &search, switches)?;
            }
            if let (Some(request), Ok(response)) = (expectation.request(), expectation.response()) {
                next =
                    requests.follow(&search, &response.to_json(request, &loaded.dataset.mapping));
            }
        }
    }
    Ok(())
}

#[test]
fn the_engine_agrees_with_the_oracle() {
    check(
        120,
        |seed| Trial::generate(seed, SMALL, 60, Requests::draw),
        |trial| agrees(trial, Rules::Reference, SMALL, &[Switches::ALL_ON, Switches::ALL_OFF]),
    );
}

#[test]
fn the_engine_agrees_with_the_oracle_under_opensearch_rules() {
    let profile = Profile { max_docs: 5000, ..Profile::portable() };
    let generate = |seed| {
        let index = RandomIndex::generate(seed, &profile);
        let mut requests = Requests::new(&index.dataset().unwrap(), seed, &profile).unwrap();
        Trial { seed, index, searches: (0..60).map(|_| requests.draw()).collect() }
    };
    check(40, generate, |trial| agrees(trial, Rules::OpenSearch, profile, &[Switches::ALL_ON]));
}

#[test]
fn no_switch_changes_the_hits() {
    check(
        40,
        |seed| Trial::generate(seed, LARGE, 50, Requests::draw_hits),
        |trial| agrees(trial, Rules::Reference, LARGE, &switch_settings()),
    );
}

#[test]
fn no_switch_changes_an_aggregation() {
    check(
        30,
        |seed| Trial::generate(seed, LARGE, 40, Requests::draw_aggregations),
        |trial| agrees(trial, Rules::Reference, LARGE, &switch_settings()),
    );
}

#[test]
fn the_engine_agrees_with_the_oracle_on_segments_that_are_shared_between_cores() {
    let generate = |seed| {
        let mut trial =
            Trial::new(seed, RandomIndex::with_docs(seed, &LARGE, 70_000), 40, |requests| {
                Some(requests.draw())
            });
        trial.set_shards(1);
        trial
    };
    check(3, generate, |trial| agrees(trial, Rules::Reference, LARGE, &[Switches::ALL_ON]));
}

#[test]
fn no_combination_of_switches_changes_the_answer() {
    let parse = |names: Vec<&&str>| names.into_iter().join(",").parse().unwrap();
    let settings = SWITCHES.iter().powerset().skip(1).map(parse).collect_vec();
    check(
        10,
        |seed| Trial::generate(seed, LARGE, 15, Requests::draw),
        |trial| agrees(trial, Rules::Reference, LARGE, &settings),
    );
}

#[test]
fn the_number_of_threads_changes_neither_the_hits_nor_the_work() {
    let pools =
        [1, 5].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    check(
        10,
        |seed| Trial::generate(seed, LARGE, 40, Requests::draw),
        |trial| {
            let loaded = Loaded::new(&trial.index);
            for search in &trial.searches {
                let expectation = loaded.oracle.expect(search, Rules::Reference);
                let run = || loaded.checked_against(&expectation, search, Switches::ALL_ON);
                let [one, many] = pools.each_ref().map(|pool| {
                    pool.install(run)
                        .map(|answer| answer.map(|(response, work)| (response.hits, work)))
                });
                prop_assert_eq!(one?, many?, "{}", search.body);
            }
            Ok(())
        },
    );
}

#[test]
fn exact_knn_and_hybrid_search_equal_the_oracle_on_any_number_of_shards() {
    let has_vectors = |index: &RandomIndex| index.docs.iter().any(|doc| doc["v"].is_array());
    let shards = Cell::new(0);
    let generate = |seed: u64| {
        let index =
            (seed..).map(|seed| RandomIndex::generate(seed, &SMALL)).find(has_vectors).unwrap();
        let mut trial = Trial::new(seed, index, 25, Requests::draw_retrieval);
        shards.update(|shards| shards % 16 + 1);
        trial.set_shards(shards.get());
        trial
    };
    check(16, generate, |trial| {
        agrees(trial, Rules::Reference, SMALL, &[Switches::ALL_ON, Switches::ALL_OFF])
    });
}

/// Counting stops at a block's edge, so a limit has to fall on each count that a block can end with.
#[test]
fn a_total_is_exact_up_to_every_limit_and_a_bound_past_it() {
    let generate = |seed| {
        let mut trial =
            Trial::new(seed, RandomIndex::with_docs(seed, &LARGE, 9_000), 25, |requests| {
                let query = requests.draw_aggregations().body.get("query")?.clone();
                Some(Search::new(json!({"query": query, "size": 0, "track_total_hits": true})))
            });
        trial.index.layout = Layout::default();
        trial.set_shards(1);
        trial
    };
    check(2, generate, |trial| {
        let loaded = Loaded::new(&trial.index);
        for search in &trial.searches {
            let Some(Total::Exact(count)) = loaded.answer(search)?.total else { unreachable!() };
            let mut request = loaded.parse(search);
            // Queries with more matches would only make this slow.
            for limit in (0..=count).filter(|_| count < 3_000) {
                request.total = TotalMode::UpTo(limit);
                let total = loaded.engine.search(&request, Switches::ALL_ON).unwrap().0.total;
                let right = if limit < count { Total::AtLeast(limit) } else { Total::Exact(count) };
                prop_assert_eq!(total, Some(right), "{}", search.body);
            }
        }
        Ok(())
    });
}
