//! The hunt: random indexes and requests, with each wrong answer shrunk and grouped by its cause.
//!
//! Shrinking a request needs no new index and is done on the spot. Shrinking an index takes many
//! loads, so failures wait in a queue, where those that no known cause explains go first.
//!
//! ```
//! use std::time::Duration;
//!
//! use tiebreak::hunt::{Hunt, Options};
//! use tiebreak_engine::Engine;
//!
//! let options = Options { time: Duration::from_millis(200), max_docs: 50, ..Options::default() };
//! let engine = Engine::default();
//! let mut hunt = Hunt::new(&engine, options)?;
//! hunt.run(None, &mut |_| Ok(()))?;
//! assert!(hunt.findings.is_empty() && hunt.coverage.checked > 0);
//! # anyhow::Ok(())
//! ```

mod accepted;
mod cause;
mod features;
mod folder;
mod shrink;
mod shrink_index;
mod shrink_request;
mod triage;
mod trial;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tiebreak_model::{Dataset, LoadError, Search, Target, TargetInfo};
use tiebreak_reports::Finding;
use tiebreak_reports::units::{count, plural};
use tiebreak_workloads::random::{Profile, RandomIndex, Requests};

use crate::exit::SetupError;
use crate::progress::Step;
pub use accepted::Accepted;
pub use cause::Cause;
pub use folder::Folders;
use shrink::Budget;
pub use trial::{Failure, Specimen};
use trial::{Loaded, Outcome};

/// The most documents of the first indexes. What they show is cheap to shrink, and costs little
/// when a large index shows it again.
const OPENING_DOCS: [usize; 10] = [30, 30, 30, 30, 30, 30, 400, 400, 400, 400];

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub seed: u64,
    /// For searching and shrinking together. Failures left over get a few loads each afterwards.
    pub time: Duration,
    pub max_docs: usize,
    pub max_shards: Option<u32>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 1,
            time: Duration::from_secs(60),
            max_docs: Profile::full().max_docs,
            max_shards: None,
        }
    }
}

/// The smallest case found for one cause.
pub struct Found {
    pub cause: Cause,
    pub specimen: Specimen,
    pub occurrences: u64,
}

impl Found {
    /// As a run file holds it, less the target and the command that replays it.
    pub fn finding(&self) -> Finding {
        let Specimen { dataset, search, failure } = &self.specimen;
        let docs = dataset.corpus.doc_count();
        Finding {
            name: self.cause.to_string(),
            summary: format!(
                "{}, seen {}",
                plural(docs as usize, "document"),
                plural(self.occurrences as usize, "time")
            ),
            diff: failure.diff.clone(),
            request: search.body.clone(),
            docs,
            occurrences: self.occurrences,
            ..Finding::default()
        }
    }
}

pub struct Hunt<'a> {
    pub findings: Vec<Found>,
    pub coverage: tiebreak_reports::Hunt,
    /// Failures that a fresh index did not show again.
    pub unconfirmed: Vec<Found>,
    pub info: TargetInfo,
    target: &'a dyn Target,
    options: Options,
    profile: Profile,
    /// Failures with shrunk requests, by what those requests use.
    queue: BTreeMap<Cause, Found>,
    /// The finding that each such key has led to.
    resolved: BTreeMap<Cause, usize>,
}

/// Hears of each finding when it is confirmed, and again if a smaller case replaces it.
pub type Listener<'a> = dyn FnMut(&Found) -> anyhow::Result<()> + 'a;

impl<'a> Hunt<'a> {
    /// Fails if the target cannot load the simplest index.
    pub fn new(target: &'a dyn Target, options: Options) -> Result<Self, SetupError> {
        trial::check_health(target)?;
        let info = target.info();
        let profile = if info.promises.addresses { Profile::full() } else { Profile::portable() };
        Ok(Self {
            findings: Vec::new(),
            coverage: Default::default(),
            unconfirmed: Vec::new(),
            profile: Profile {
                max_docs: options.max_docs,
                max_shards: options.max_shards.unwrap_or(profile.max_shards),
                ..profile
            },
            info,
            target,
            options,
            queue: BTreeMap::new(),
            resolved: BTreeMap::new(),
        })
    }

    /// Hunts over `dataset`, or else over random indexes. What was found survives an error.
    pub fn run(
        &mut self,
        dataset: Option<&Dataset>,
        listener: &mut Listener,
    ) -> anyhow::Result<()> {
        let own =
            dataset.map(|dataset| Loaded::new(self.target, &self.info, dataset)).transpose()?;
        self.coverage.indexes += u64::from(own.is_some());
        let step = Step::new("Hunting", self.options.time.as_millis() as u64);
        let explored = self.explore_and_shrink(own.as_ref(), &step, listener);
        if explored.is_err() {
            // One of them may be what brought the target down.
            self.unconfirmed.extend(std::mem::take(&mut self.queue).into_values());
        }
        explored?;
        while let Some(waiting) = self.next_waiting() {
            match self.explanation(&waiting.cause) {
                Some(known) => self.findings[known].occurrences += waiting.occurrences,
                None => self.resolve(waiting, Budget::LEFT_OVER, &step, listener)?,
            }
        }
        step.finish(&format!("{} requests checked", count(self.coverage.checked)));
        Ok(())
    }

    fn explore_and_shrink(
        &mut self,
        own: Option<&Loaded>,
        step: &Step,
        listener: &mut Listener,
    ) -> anyhow::Result<()> {
        let mut seeds = ChaCha8Rng::seed_from_u64(self.options.seed);
        let (started, time) = (Instant::now(), self.options.time);
        let mut exploring = Duration::ZERO;
        while started.elapsed() < time || exploring.is_zero() {
            let round = Instant::now();
            let has_news = self.queue.keys().any(|cause| self.explanation(cause).is_none());
            // The share of the time that shrinking may have.
            let share = match has_news {
                true if started.elapsed() > time.mul_f64(0.8) => 1.0,
                true => 0.65,
                false => 0.35,
            };
            let may_shrink = exploring >= started.elapsed().mul_f64(1.0 - share);
            if let Some(waiting) = may_shrink.then(|| self.next_waiting()).flatten() {
                self.resolve(waiting, Budget::FULL, step, listener)?;
            } else {
                match own {
                    Some(loaded) => self.search(loaded, seeds.next_u64(), started + time)?,
                    None => self.explore(seeds.next_u64(), started + time)?,
                }
                exploring += round.elapsed();
            }
            step.show(&plural(self.findings.len(), "finding"));
            step.advance(
                round.elapsed().min(time.saturating_sub(round - started)).as_millis() as u64
            );
        }
        Ok(())
    }

    fn explore(&mut self, seed: u64, deadline: Instant) -> anyhow::Result<()> {
        let opening = OPENING_DOCS.get(self.coverage.indexes as usize);
        let max_docs = self.profile.max_docs.min(*opening.unwrap_or(&usize::MAX));
        let dataset =
            RandomIndex::generate(seed, &Profile { max_docs, ..self.profile }).dataset()?;
        self.coverage.indexes += 1;
        match Loaded::new(self.target, &self.info, &dataset) {
            Ok(loaded) => return self.search(&loaded, seed, deadline),
            Err(LoadError::Unsupported(what)) => self.count_unsupported(&what),
            Err(error) => {
                trial::check_health(self.target)?;
                let search = Search::new(serde_json::json!({}));
                self.enqueue(Specimen { dataset, search, failure: Failure::of_load(&error) });
            }
        }
        Ok(())
    }

    fn search(&mut self, loaded: &Loaded, seed: u64, deadline: Instant) -> anyhow::Result<()> {
        let dataset = &loaded.dataset;
        let mut requests = Requests::new(dataset, seed, &self.profile)?;
        let index_features = features::of_index(dataset);
        let mut shrinks = BTreeMap::new();
        let mut next_page = None;
        for turn in 0..self.requests_for(dataset.write_count()) {
            let search = next_page.take().unwrap_or_else(|| requests.draw());
            match loaded.check(&search)? {
                Outcome::Unsupported(what) => {
                    self.count_unsupported(&what);
                    continue;
                }
                Outcome::Right(response) if turn % 4 == 0 => {
                    next_page = response.and_then(|page| requests.follow(&search, &page()));
                }
                Outcome::Right(_) => {}
                Outcome::Wrong(failure) => {
                    let is_hang = failure.is_hang();
                    let specimen =
                        Specimen { dataset: dataset.clone(), search: search.clone(), failure };
                    self.look_into(loaded, specimen, &mut shrinks);
                    if is_hang {
                        // The next requests on this index could well hang too.
                        return Ok(loaded.check_responsive()?);
                    }
                }
            }
            self.coverage.checked += 1;
            for feature in features::of_request(&search).iter().chain(&index_features) {
                tally(&mut self.coverage.exercised, feature);
            }
            if Instant::now() > deadline {
                break;
            }
        }
        Ok(())
    }

    /// Enough to repay the load. In process, the oracle's time grows with the index and the rest
    /// hardly does, so large indexes get fewer.
    fn requests_for(&self, docs: u64) -> u64 {
        match self.profile.portable {
            true => (150 + docs / 10).min(300),
            false => (100_000 / docs.max(1)).clamp(40, 800),
        }
    }

    fn count_unsupported(&mut self, what: &str) {
        tally(&mut self.coverage.unsupported, &cause::without_numbers(what));
    }
}

fn tally(counts: &mut BTreeMap<String, u64>, name: &str) {
    match counts.get_mut(name) {
        Some(count) => *count += 1,
        None => drop(counts.insert(name.to_owned(), 1)),
    }
}
