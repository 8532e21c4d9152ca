//! Any request that parses: the engine has to agree with the oracle, and its answer has to print.

#![no_main]

use std::sync::LazyLock;

use tiebreak_engine::{Index, Storage, Switches};
use tiebreak_fuzz::{DATASETS, split};
use tiebreak_model::{Dataset, Promises, Rules, Search};
use tiebreak_oracle::{Oracle, Verdict};

static LOADED: LazyLock<[(Oracle, Index); 8]> = LazyLock::new(|| DATASETS.each_ref().map(load));

fn load(dataset: &Dataset) -> (Oracle, Index) {
    (
        Oracle::load(dataset, &|_| ()).unwrap(),
        Index::build(dataset, &Storage::Memory, &|_| ()).unwrap(),
    )
}

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&LOADED); }, |input: &[u8]| {
    let Some((suite, text)) = split(input) else { return };
    let Ok(body) = serde_json::from_str(text) else { return };
    let (oracle, engine) = &LOADED[suite];
    let expectation = oracle.expect(&Search::new(body), Rules::Reference);
    let Some(request) = expectation.request() else { return };
    let answer = engine.search(request, Switches::ALL_ON).map(|(response, _)| response);
    if let Verdict::Wrong(mismatch) = expectation.judge(Promises::ALL, answer.as_ref()) {
        panic!("{mismatch}");
    }
    if let Ok(response) = answer {
        response.to_json(request, engine.mapping());
    }
});
