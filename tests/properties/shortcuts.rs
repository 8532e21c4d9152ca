//! The random cases really reach each shortcut, and a switch that is off really is.

use std::cell::RefCell;

use proptest::prop_assert_eq;
use serde_json::json;
use tiebreak_engine::Switches;
use tiebreak_model::{Layout, Rules, Search, Work};
use tiebreak_workloads::random::{RandomIndex, Requests};

use crate::loaded::Loaded;
use crate::trial::{LARGE, Outcome, Trial, check};

/// Checks every search with all switches on and with some off, and adds up the work of the first.
fn add_work(trial: &Trial, total: &RefCell<Work>) -> Outcome {
    let loaded = Loaded::new(&trial.index);
    for search in &trial.searches {
        let expectation = loaded.oracle.expect(search, Rules::Reference);
        let work = |switches| {
            let answer = loaded.checked_against(&expectation, search, switches);
            answer.map(|answer| answer.map(|(_, work)| work).unwrap_or_default())
        };
        *total.borrow_mut() += work(Switches::ALL_ON)?;
        let without = |name: &str| work(name.parse().unwrap());
        prop_assert_eq!(without("skip_index")?.skip_entries_used, [0; 4], "{}", search.body);
        prop_assert_eq!(without("filter_rewrite")?.segments_rewritten, 0, "{}", search.body);
        prop_assert_eq!(without("early_termination")?.segments_terminated, 0, "{}", search.body);
    }
    Ok(())
}

#[test]
fn random_cases_reach_every_shortcut() {
    let total = RefCell::default();
    check(
        30,
        |seed| Trial::generate(seed, LARGE, 40, Requests::draw),
        |trial| add_work(trial, &total),
    );
    let work = total.into_inner();
    let counters = [
        work.splits_searched,
        work.splits_counted,
        work.splits_skipped,
        work.blocks_skipped,
        work.blocks_counted,
        work.blocks_scanned,
        work.segments_terminated,
        work.segments_rewritten,
        work.skip_entries_used[0],
    ];
    assert!(counters.iter().all(|&count| count > 0), "{work:?}");
}

/// Level 3 exists only in a segment of more than 4,096 x 8 x 8 documents.
const FOUR_LEVELS: usize = 270_000;

#[test]
fn random_cases_reach_all_four_levels_of_the_skip_index() {
    let generate = |seed: u64| {
        // A field in order, one that changes twice, and one with no order and some gaps.
        let doc = |at: usize| json!({"t": 1_700_000_000_000 + at * 40, "n": at / 130_000, "m": (!at.is_multiple_of(11)).then_some(at * 7919 % 1000)});
        let properties =
            json!({"t": {"type": "date"}, "n": {"type": "long"}, "m": {"type": "long"}});
        let index = RandomIndex {
            index_body: json!({"settings": {}, "mappings": {"dynamic": false, "properties": properties}}),
            docs: (0..FOUR_LEVELS).map(doc).collect(),
            layout: Layout::default(),
        };
        let mut trial = Trial::new(seed, index, 40, |requests| Some(requests.draw()));
        // Only a bucket or a range that holds the whole segment can be settled by the top entry.
        let by_year = json!({"date_histogram": {"field": "t", "calendar_interval": "year"}, "aggs": {"s": {"sum": {"field": "n"}}}});
        trial.searches.push(Search::new(
            json!({"size": 0, "query": {"range": {"m": {"lt": 500}}}, "aggs": {"a": by_year}}),
        ));
        trial
    };
    let total = RefCell::default();
    check(1, generate, |trial| add_work(trial, &total));
    let work = total.into_inner();
    assert!(work.skip_entries_used.iter().all(|&count| count > 0), "{work:?}");
}
