//! A random index with requests for it, as a proptest strategy that shrinks.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use proptest::prelude::{Rng, Strategy, TestCaseError};
use proptest::strategy::{NewTree, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};
use tiebreak_model::{Layout, MergePolicy, Search};
use tiebreak_workloads::random::{Profile, RandomIndex, Requests};
use tiebreak_workloads::{Case, Workload};

#[derive(Clone, PartialEq)]
pub struct Trial {
    pub seed: u64,
    pub index: RandomIndex,
    pub searches: Vec<Search>,
}

/// Indexes of a few blocks at most, which are quick to build.
pub const SMALL: Profile = Profile { max_docs: 700, ..Profile::full() };
/// Indexes with two levels of skip index.
pub const LARGE: Profile = Profile { max_docs: 20_000, ..Profile::full() };

impl Trial {
    /// `index`, with the results of `count` draws.
    pub fn new(
        seed: u64,
        index: RandomIndex,
        count: usize,
        draw: impl Fn(&mut Requests) -> Option<Search>,
    ) -> Self {
        let mut requests =
            Requests::new(&index.dataset().unwrap(), seed, &Profile::full()).unwrap();
        let searches = (0..count).filter_map(|_| draw(&mut requests)).collect();
        Self { seed, index, searches }
    }

    pub fn generate(
        seed: u64,
        profile: Profile,
        count: usize,
        draw: impl Fn(&mut Requests) -> Search,
    ) -> Self {
        Self::new(seed, RandomIndex::generate(seed, &profile), count, |requests| {
            Some(draw(requests))
        })
    }

    pub fn set_shards(&mut self, shards: u64) {
        self.index.index_body["settings"]["index.number_of_shards"] = shards.into();
    }

    /// The `step`th way to make the trial smaller, which may change nothing.
    fn smaller(&self, step: usize) -> Option<Self> {
        let mut trial = self.clone();
        let (half, layout) = (self.searches.len() / 2, &mut trial.index.layout);
        match step {
            0 | 1 if half == 0 => {}
            0 => trial.searches.truncate(half),
            1 => drop(trial.searches.drain(..half)),
            2 => layout.update.clear(),
            3 => layout.delete.clear(),
            4 => layout.merge = MergePolicy::None,
            5 => {
                (layout.split_after, layout.split_every) =
                    (Vec::new(), Layout::default().split_every)
            }
            6 => {
                (layout.flush_after, layout.flush_every) =
                    (Vec::new(), Layout::default().flush_every)
            }
            7 => trial.set_shards(1),
            8 => trial.index.index_body["settings"]
                .as_object_mut()?
                .retain(|name, _| !name.starts_with("index.sort")),
            // Drop each half of the documents, then each quarter, and so on to sixteenths.
            9..39 => {
                let parts = 1 << (step - 7).ilog2();
                let (part, count) = (step - 7 - parts, self.index.docs.len());
                trial.remove_docs(count * part / parts..count * (part + 1) / parts);
            }
            _ => return None,
        }
        Some(trial)
    }

    fn remove_docs(&mut self, gone: Range<usize>) {
        let RandomIndex { docs, layout, .. } = &mut self.index;
        docs.drain(gone.clone());
        let moved =
            |position: usize| position - position.saturating_sub(gone.start).min(gone.len());
        for cut in layout.flush_after.iter_mut().chain(&mut layout.split_after) {
            *cut = moved(*cut as usize) as u64;
        }
        let survives = |id: &mut String| {
            let position = id.parse().unwrap();
            *id = moved(position).to_string();
            !gone.contains(&position)
        };
        layout.delete.retain_mut(survives);
        layout.update.retain_mut(|update| survives(&mut update.id));
    }

    fn save(&self) -> String {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("property-{}", self.seed));
        let case =
            |(at, search): (usize, &Search)| Case::of_search(format!("case_{at}"), search.clone());
        let cases = self.searches.iter().enumerate().map(case).collect();
        Workload::new("property", self.index.dataset().unwrap(), cases).save(&folder).unwrap();
        folder.display().to_string()
    }
}

impl fmt::Debug for Trial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let RandomIndex { index_body, docs, layout } = &self.index;
        let layout = serde_json::to_string(layout).unwrap();
        writeln!(f, "index: {index_body}\nlayout: {layout:.400}\n{} documents:", docs.len())?;
        docs.iter().take(8).try_for_each(|doc| writeln!(f, "  {:.300}", doc.to_string()))
    }
}

pub type Outcome = Result<(), TestCaseError>;

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name)
        .map_or(default, |text| text.parse().unwrap_or_else(|error| panic!("{name}: {error}")))
}

/// Checks `property` on `count` trials, each made by `generate` from a seed.
pub fn check(count: u64, generate: impl Fn(u64) -> Trial, property: impl Fn(&Trial) -> Outcome) {
    // Each test has a thread of its name, and so gets trials of its own.
    let name = blake3::hash(std::thread::current().name().unwrap_or_default().as_bytes());
    let seed = setting("TIEBREAK_PROPERTY_SEED", 0);
    let mut runner = TestRunner::new(Config {
        cases: (count * setting("TIEBREAK_PROPERTY_SCALE", 1)) as u32,
        rng_seed: RngSeed::Fixed(
            seed ^ u64::from_le_bytes(*name.as_bytes().first_chunk().unwrap()),
        ),
        failure_persistence: None,
        max_shrink_iters: 1000,
        max_shrink_time: 20_000,
        ..Config::default()
    });
    match runner.run(&Trials(generate), |trial| property(&trial)) {
        Ok(()) => {}
        Err(TestError::Fail(why, trial)) => {
            panic!("seed {seed}: {why}\n{trial:?}saved as {}", trial.save())
        }
        Err(TestError::Abort(why)) => panic!("seed {seed}: {why}"),
    }
}

struct Trials<F>(F);

impl<F> fmt::Debug for Trials<F> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("random trials")
    }
}

impl<F: Fn(u64) -> Trial> Strategy for Trials<F> {
    type Tree = Shrinking;
    type Value = Trial;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let trial = self.0(runner.rng().next_u64());
        Ok(Shrinking { failing: trial.clone(), current: trial, step: 0 })
    }
}

struct Shrinking {
    /// The smallest trial that is known to fail.
    failing: Trial,
    current: Trial,
    step: usize,
}

impl Shrinking {
    fn advance(&mut self) -> bool {
        while let Some(smaller) = self.failing.smaller(self.step) {
            if smaller != self.failing {
                self.current = smaller;
                return true;
            }
            self.step += 1;
        }
        self.current = self.failing.clone();
        false
    }
}

impl ValueTree for Shrinking {
    type Value = Trial;

    fn current(&self) -> Trial {
        self.current.clone()
    }

    fn simplify(&mut self) -> bool {
        self.failing = self.current.clone();
        self.step = 0;
        self.advance()
    }

    fn complicate(&mut self) -> bool {
        self.step += 1;
        self.advance()
    }
}
