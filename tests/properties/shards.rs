//! Shards change no answer, and a failed one leaves an honest partial answer.

use std::cell::Cell;
use std::time::Duration;

use itertools::Itertools;
use proptest::prop_assert_eq;
use serde_json::json;
use tiebreak_engine::{Engine, FaultKind, ShardFault};
use tiebreak_model::{Hit, Promises, Response, Rules, Search};
use tiebreak_oracle::Verdict;
use tiebreak_workloads::random::Requests;

use crate::loaded::{Loaded, require_pass};
use crate::order::pages_concatenate;
use crate::trial::{Outcome, SMALL, Trial, check};

/// Checks `property` on each number of shards from 1 to 16 in turn, with global statistics.
fn on_1_to_16_shards(
    searches: usize,
    draw: fn(&mut Requests) -> Search,
    property: impl Fn(&Trial) -> Outcome,
) {
    let shards = Cell::new(0);
    let generate = |seed| {
        let mut trial = Trial::generate(seed, SMALL, searches, draw);
        shards.update(|shards| shards % 16 + 1);
        trial.set_shards(shards.get());
        trial.searches.iter_mut().for_each(|search| search.params.clear());
        trial
    };
    check(16, generate, property);
}

fn on_one_shard(trial: &Trial) -> Loaded {
    let mut trial = trial.clone();
    trial.set_shards(1);
    Loaded::new(&trial.index)
}

#[test]
fn shards_change_no_score_or_sort_key_and_no_hit_whose_key_is_distinct() {
    on_1_to_16_shards(40, Requests::draw_hits, |trial| {
        let (one, many) = (on_one_shard(trial), Loaded::new(&trial.index));
        for search in &trial.searches {
            let (expected, actual) = (one.answer(search)?, many.answer(search)?);
            let request = one.parse(search);
            let key = |hit: &Hit| (hit.sort.clone(), hit.score.filter(|_| !request.explicit_sort));
            let keys = |response: &Response| response.hits.iter().map(key).collect_vec();
            prop_assert_eq!(keys(&expected), keys(&actual), "{}", search.body);
            prop_assert_eq!(expected.max_score, actual.max_score, "{}", search.body);

            // The first and last hits can tie with ones that are off the page, and a collapsed hit
            // with others of its group.
            let inner = expected.hits.iter().zip(&actual.hits).tuple_windows();
            for ((before, _), (expected, actual), (after, _)) in
                inner.filter(|_| request.collapse.is_none())
            {
                if key(before) != key(expected) && key(expected) != key(after) {
                    prop_assert_eq!(
                        (&expected.id, expected.score),
                        (&actual.id, actual.score),
                        "{}",
                        search.body
                    );
                }
            }
        }
        Ok(())
    });
}

#[test]
fn shards_change_no_aggregation() {
    on_1_to_16_shards(40, Requests::draw_aggregations, |trial| {
        let (one, many) = (on_one_shard(trial), Loaded::new(&trial.index));
        for search in &trial.searches {
            // The judge knows how far a float sum may move. It is given the one shard's own hits.
            let expectation = one.oracle.expect(search, Rules::Reference);
            let answer =
                many.engine.search(&many.parse(search), Default::default()).map(|(response, _)| {
                    Response {
                        aggregations: response.aggregations,
                        ..expectation.response().cloned().unwrap_or_default()
                    }
                });
            require_pass(&expectation, search, answer.as_ref(), "against one shard")?;
        }
        Ok(())
    });
}

#[test]
fn pages_neither_lose_nor_repeat_a_document_across_shards() {
    on_1_to_16_shards(8, Requests::draw_hits, pages_concatenate);
}

fn is_partial_and_right(trial: &Trial, kind: FaultKind, timeout: Option<&str>) -> Outcome {
    let loaded = Loaded::new(&trial.index);
    let shards = loaded.dataset.mapping.shards;
    if shards == 1 {
        return Ok(());
    }
    let shard = (trial.seed % u64::from(shards)) as u32;
    let engine = Engine { faults: vec![ShardFault { shard, kind }], ..Engine::default() };
    let searcher = engine.searcher(loaded.engine.clone());
    for mut search in
        trial.searches.iter().filter(|search| !search.body["query"].is_string()).cloned()
    {
        if let Some(timeout) = timeout {
            search.body["timeout"] = json!(timeout);
        }
        let answer = searcher.search(&search).map(|answer| answer.response);
        match loaded.oracle.judge(&search, Rules::Reference, Promises::ALL, answer.as_ref()) {
            // On a busy machine other shards can miss the deadline too.
            Verdict::Partial { failed_shards }
                if timeout.is_some() && failed_shards.contains(&shard) => {}
            Verdict::BothRefused => {}
            verdict => prop_assert_eq!(
                verdict,
                Verdict::Partial { failed_shards: vec![shard] },
                "{}",
                search.body
            ),
        }
    }
    Ok(())
}

#[test]
fn a_failing_shard_leaves_a_marked_answer_that_is_right_for_the_others() {
    on_1_to_16_shards(30, Requests::draw, |trial| {
        is_partial_and_right(trial, FaultKind::Error, None)
    });
}

#[test]
fn a_panicking_shard_leaves_a_marked_answer_that_is_right_for_the_others() {
    on_1_to_16_shards(3, Requests::draw, |trial| {
        is_partial_and_right(trial, FaultKind::Panic, None)
    });
}

#[test]
fn a_slow_shard_is_left_out_at_the_deadline() {
    let slow = FaultKind::Delay(Duration::from_secs(20));
    on_1_to_16_shards(1, Requests::draw, |trial| is_partial_and_right(trial, slow, Some("150ms")));
}
