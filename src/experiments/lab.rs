//! What every experiment does: build an index beside its oracle, check, and then time.

use anyhow::{Context, bail};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use tempfile::TempDir;
use tiebreak_engine::{Engine, Index, Storage, Switches};
use tiebreak_model::{Answer, Dataset, Promises, Rules, Search, Searcher, Target, Work};
use tiebreak_oracle::{Oracle, Verdict};
use tiebreak_reports::Finding;
use tiebreak_reports::stats::{self, Estimate};
use tiebreak_workloads::{Case, GeneratorOptions, Workload};

use super::Sizes;
use crate::interrupt::Cleanup;
use crate::timing::{self, Contender, Slices};
use crate::verify::{Checker, Status};

/// A larger index goes on disk, to leave memory for the oracle.
const MOST_DOCS_IN_MEMORY: u64 = 500_000;

/// Every match is visited, but a block at a time: the baseline for one way of skipping work.
pub const NO_SKIPPING: Switches = Switches { block_kernels: true, ..Switches::ALL_OFF };

pub struct Lab {
    pub sizes: Sizes,
    pub seed: u64,
    rng: ChaCha8Rng,
}

/// An index, and the oracle of its documents.
pub struct Specimen {
    pub workload: Workload,
    pub index: Index,
    oracle: Oracle,
    _directory: Option<Cleanup>,
}

/// One way of searching a specimen.
pub struct Setting<'a> {
    pub specimen: &'a Specimen,
    pub searcher: Box<dyn Searcher>,
}

/// The times of a checked operation.
pub struct Timed {
    pub slices: Slices,
    /// Summed over the operation's variants.
    pub work: Work,
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {}\n{}", .0.name, .0.summary, .0.diff)]
pub struct WrongAnswer(pub Box<Finding>);

impl Lab {
    pub fn new(sizes: Sizes, seed: u64) -> Self {
        let rng = ChaCha8Rng::seed_from_u64(seed);
        Self { sizes, seed, rng }
    }

    /// The default shape, with the run's seed.
    pub fn shape(&self, docs: u64) -> GeneratorOptions {
        GeneratorOptions { docs: Some(docs), seed: self.seed, ..GeneratorOptions::default() }
    }

    /// Checks `case` on each setting, and then times them side by side.
    pub fn time<const N: usize>(
        &mut self,
        case: &Case,
        settings: [Setting; N],
    ) -> anyhow::Result<[Timed; N]> {
        let timed = self.time_all(case, &settings)?.try_into();
        Ok(timed.unwrap_or_else(|_| unreachable!("each setting gives one result")))
    }

    pub fn time_all(&mut self, case: &Case, settings: &[Setting]) -> anyhow::Result<Vec<Timed>> {
        let info = Engine::default().info();
        let mut tasks = Vec::new();
        // Settings of one specimen share the oracle's evaluation.
        for group in settings.chunk_by(|left, right| std::ptr::eq(left.specimen, right.specimen)) {
            let specimen = group[0].specimen;
            let mut checker = Checker::new(&specimen.oracle, specimen.index.mapping(), case);
            for setting in group {
                let check = checker.check(setting.searcher.as_ref(), &info)?;
                match check.status {
                    Status::Right(task) => tasks.push((task, check.work.unwrap_or_default())),
                    Status::Wrong(fault) => {
                        bail!(specimen.wrong(&case.name, &fault.search, fault.summary, fault.diff))
                    }
                    Status::Untimed(why) | Status::Unsupported(why) => {
                        bail!("the experiment `{}` cannot be timed: {why}", case.name)
                    }
                }
            }
        }
        let contenders: Vec<_> = std::iter::zip(settings, &tasks)
            .map(|(setting, (task, _))| Contender {
                warm_up: self.sizes.budget / 3,
                ..Contender::new(setting.searcher.as_ref(), task)
            })
            .collect();
        let timed = timing::interleave(&contenders, self.sizes.budget, &mut self.rng);
        let mut results = Vec::new();
        for ((slices, setting), &(_, work)) in timed.into_iter().zip(settings).zip(&tasks) {
            let wrong = |error: timing::SampleError| {
                (setting.specimen).wrong(&case.name, &case.search, error.to_string(), String::new())
            };
            let slices = slices.map_err(wrong)?;
            results.push(Timed { slices, work });
        }
        Ok(results)
    }
}

impl Specimen {
    pub fn generate(name: &str, shape: &GeneratorOptions) -> anyhow::Result<Self> {
        Self::build(Workload::generate(name, shape)?)
    }

    pub fn build(workload: Workload) -> anyhow::Result<Self> {
        let (index, directory) = build_index(&workload.dataset)?;
        Ok(Self {
            oracle: Oracle::load(&workload.dataset, &|_| {})?,
            workload,
            index,
            _directory: directory,
        })
    }

    /// The same index, built again.
    pub fn rebuilt(self) -> anyhow::Result<Self> {
        let (index, directory) = build_index(&self.workload.dataset)?;
        Ok(Self { index, _directory: directory, ..self })
    }

    pub fn sharded(&self, shards: u32, route_by: Option<&str>) -> anyhow::Result<Self> {
        Self::build(Workload {
            dataset: resharded(&self.workload.dataset, shards, route_by)?,
            ..self.workload.clone()
        })
    }

    pub fn docs(&self) -> u64 {
        self.workload.dataset.corpus.doc_count()
    }

    /// A built-in operation, without its variants.
    pub fn case(&self, name: &str) -> anyhow::Result<Case> {
        let case = self.workload.case(name).context("no such built-in operation")?;
        Ok(Case::of_search(name, case.search.clone()))
    }

    pub fn with(&self, switches: Switches) -> Setting<'_> {
        self.on(Engine { switches, ..Engine::default() })
    }

    pub fn on(&self, engine: Engine) -> Setting<'_> {
        Setting { specimen: self, searcher: engine.searcher(self.index.clone()) }
    }

    fn wrong(&self, name: &str, search: &Search, summary: String, diff: String) -> WrongAnswer {
        WrongAnswer(Box::new(Finding {
            name: name.to_owned(),
            target: "engine".to_owned(),
            summary,
            diff,
            request: search.body.clone(),
            docs: self.docs(),
            occurrences: 1,
            ..Finding::default()
        }))
    }
}

/// The same documents on `shards` shards, routed by `_id` or else by a field.
pub fn resharded(
    dataset: &Dataset,
    shards: u32,
    route_by: Option<&str>,
) -> anyhow::Result<Dataset> {
    let Dataset { index_body, mut layout, corpus, .. } = dataset.clone();
    layout.route_by = route_by.map(str::to_owned);
    Ok(Dataset::new(index_body, layout, corpus)?.with_shards(shards)?)
}

fn build_index(dataset: &Dataset) -> anyhow::Result<(Index, Option<Cleanup>)> {
    let on_disk = dataset.write_count() > MOST_DOCS_IN_MEMORY;
    let directory = on_disk.then(TempDir::new).transpose()?;
    let storage =
        (directory.as_ref()).map_or(Storage::Memory, |dir| Storage::Dir(dir.path().into()));
    let removal = directory.map(|directory| Cleanup::new(move || drop(directory)));
    Ok((Index::build(dataset, &storage, &|_| {})?, removal))
}

impl Setting<'_> {
    /// An answer that the judge accepts: right, right but approximate, or right but partial.
    pub fn answer(&self, search: &Search) -> anyhow::Result<(Answer, Verdict)> {
        let answer = self.searcher.search(search);
        let response = answer.as_ref().map(|answer| &answer.response);
        let oracle = &self.specimen.oracle;
        match oracle.judge(search, Rules::Reference, Promises::ALL, response) {
            Verdict::Wrong(mismatch) => {
                let (summary, diff) = (mismatch.cause().to_string(), mismatch.to_string());
                Err(self.specimen.wrong("a request", search, summary, diff).into())
            }
            verdict => Ok((answer?, verdict)),
        }
    }
}

impl Timed {
    pub fn median(&self) -> Estimate {
        stats::median(&self.slices).expect("the timing loop takes samples")
    }

    /// How many times longer `self` takes than `other`.
    pub fn over(&self, other: &Self) -> Estimate {
        stats::ratio(&self.slices, &other.slices).expect("the timing loop takes samples")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_answer_is_never_timed() {
        let mut lab = Lab::new(Sizes::QUICK, 1);
        let [logs, fewer] =
            [100, 90].map(|docs| Specimen::generate("http_logs", &lab.shape(docs)).unwrap());
        let mismatched = || Setting { specimen: &logs, ..fewer.with(Switches::ALL_ON) };
        let case = logs.case("hourly_agg").unwrap();
        let error = lab.time(&case, [mismatched()]).err().unwrap();
        assert!(error.is::<WrongAnswer>());
        assert!(mismatched().answer(&case.search).unwrap_err().is::<WrongAnswer>());
    }
}
