//! A workload on some targets: loaded, checked and timed, with all of it kept in a [`Run`].

use std::time::Duration;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use tiebreak_model::{LoadError, Search, SearchError, Searcher, Target, TargetInfo};
use tiebreak_oracle::Oracle;
use tiebreak_reports::units::{count, plural};
use tiebreak_reports::{
    Finding, Machine, OperationRecord, OperationResult, Outcome, Role, Run, TargetRecord,
    WorkloadRecord,
};
use tiebreak_workloads::{Case, Workload};

use crate::exit::SetupError;
use crate::machine;
use crate::progress::{self, Step};
use crate::timing::{self, Contender, SampleError, Task};
use crate::verify::{Checker, Fault, Status};

/// What a finding names as its target when a case's recorded answer is the wrong one.
pub const RECORDING: &str = "the recording";

/// A target, and how it takes part.
pub struct Entrant {
    pub name: String,
    pub role: Role,
    pub target: Box<dyn Target>,
    /// The shortest warm-up for each operation.
    pub warm_up: Duration,
    pub in_process: bool,
    /// Whether the session goes on without this target if it cannot load.
    pub optional: bool,
}

impl Entrant {
    /// A subject that runs in this process.
    pub fn new(name: &str, target: Box<dyn Target>) -> Self {
        Self {
            name: name.to_owned(),
            role: Role::Subject,
            target,
            warm_up: timing::NATIVE_WARM_UP,
            in_process: true,
            optional: false,
        }
    }
}

pub struct Session<'a> {
    /// Its results are in the order of the cases, and within a case in that of the entrants.
    pub run: Run,
    pub workload: &'a Workload,
    entrants: &'a [Entrant],
    /// For each entrant, its index or why it has none.
    loaded: Vec<Result<Box<dyn Searcher>, LoadError>>,
    /// For each result, what can be timed.
    tasks: Vec<Option<Task>>,
}

impl<'a> Session<'a> {
    /// Loads the workload into each target and checks every case. The oracle is dropped on return,
    /// so that its memory is no burden on the timing.
    ///
    /// `run` must be empty, as [`machine::start_run`] makes it.
    pub fn verify(
        run: Run,
        workload: &'a Workload,
        entrants: &'a [Entrant],
    ) -> anyhow::Result<Self> {
        let mut session = Self { run, workload, entrants, loaded: Vec::new(), tasks: Vec::new() };
        session.run.workloads.push(describe(workload));
        for left_out in &workload.left_out {
            session.warn(format!("{}: {}", left_out.name, left_out.reason));
        }
        for entrant in entrants {
            session.load(entrant)?;
        }
        if session.loaded.iter().all(Result::is_err) {
            let cause = session.run.warnings.pop().unwrap_or_default();
            return Err(SetupError(format!("nothing could be checked: {cause}")).into());
        }
        session.check_cases()?;
        Ok(session)
    }

    /// Times each operation on the targets that answered it rightly, for about `budget` each.
    pub fn time(&mut self, budget: Duration) -> Result<(), SetupError> {
        let Machine { load_average, cores, .. } = self.run.machine;
        if load_average > cores as f64 && machine::is_still_busy() {
            self.warn(format!(
                "the machine was busy (a load of {load_average:.1} on {}), which inflates the times \
                 of requests that use several threads, and so distorts the ratios",
                plural(cores, "core")
            ));
        }
        let cases = &self.workload.cases;
        let step = Step::new("Timing", cases.len() as u64);
        let mut rng = ChaCha8Rng::seed_from_u64(self.run.seed);
        for (position, case) in cases.iter().enumerate() {
            step.show(&case.name);
            let (slots, contenders): (Vec<_>, Vec<_>) = (self.slots(position))
                .filter_map(|slot| Some((slot, self.contender(slot)?)))
                .unzip();
            let timed = timing::interleave(&contenders, budget, &mut rng);
            for (slot, slices) in slots.into_iter().zip(timed) {
                match slices {
                    Ok(slices) => self.run.results[slot].set_samples(slices),
                    Err(error) => self.disqualify(slot, error)?,
                }
            }
            step.advance(1);
        }
        let samples = self.run.results.iter().flat_map(|result| &result.samples_nanos);
        step.finish(&plural(samples.map(Vec::len).sum(), "sample"));
        Ok(())
    }

    /// The positions in the run's results of one case.
    pub fn slots(&self, case: usize) -> std::ops::Range<usize> {
        case * self.entrants.len()..(case + 1) * self.entrants.len()
    }

    /// The operation and target of a result, if it can be timed.
    pub fn contender(&self, slot: usize) -> Option<Contender<'_>> {
        let entrant = slot % self.entrants.len();
        Some(Contender {
            searcher: self.loaded[entrant].as_deref().ok()?,
            task: self.tasks[slot].as_ref()?,
            warm_up: self.entrants[entrant].warm_up,
        })
    }

    /// Drops an entrant's index and loads it again, which restarts a target that is a process.
    pub fn reload(&mut self, entrant: usize) -> anyhow::Result<()> {
        self.loaded[entrant] = Err(LoadError::Failed("being restarted".into()));
        let Entrant { name, target, .. } = &self.entrants[entrant];
        let searcher = target.load(&self.workload.dataset, &|_| {});
        self.loaded[entrant] = Ok(searcher.map_err(|error| load_error(name, error))?);
        Ok(())
    }

    /// Takes back a result whose target went wrong while it was timed.
    pub fn disqualify(&mut self, slot: usize, error: SampleError) -> Result<(), SetupError> {
        let result = &mut self.run.results[slot];
        if let SampleError::Search(SearchError::Unreachable(cause)) = error {
            return Err(SetupError::unreachable(&result.target, &cause));
        }
        result.set_samples(Vec::new());
        self.tasks[slot] = None;
        let fault = Fault {
            search: self.workload.cases[slot / self.entrants.len()].search.clone(),
            summary: error.to_string(),
            diff: String::new(),
            failed: error != SampleError::Changed,
        };
        self.record_fault(slot, fault);
        Ok(())
    }

    pub fn warn(&mut self, warning: String) {
        progress::note(&format!("warning: {warning}"));
        self.run.warnings.push(warning);
    }

    /// Releases the targets.
    pub fn finish(mut self) -> Run {
        machine::finish_run(&mut self.run);
        self.run
    }

    fn load(&mut self, entrant: &Entrant) -> anyhow::Result<()> {
        let Entrant { name, target, .. } = entrant;
        let dataset = &self.workload.dataset;
        let step = Step::new(&format!("Loading {name}"), dataset.write_count());
        let (loaded, growth) =
            machine::with_memory_growth(|| target.load(dataset, &|done| step.advance(done)));
        let index = loaded.as_ref().map(|searcher| searcher.stats()).unwrap_or_default();
        let loaded = match loaded {
            Ok(searcher) => {
                let documents = format!("{} documents", count(dataset.corpus.doc_count()));
                step.finish(if index.cached { "already built" } else { &documents });
                Ok(searcher)
            }
            Err(error @ LoadError::Dataset(_)) => return Err(error.into()),
            Err(error @ LoadError::Failed(_)) if !entrant.optional => {
                return Err(load_error(name, error));
            }
            Err(error) => {
                drop(step);
                self.warn(format!("{name} cannot load the workload: {error}"));
                Err(error)
            }
        };
        self.run.targets.push(TargetRecord {
            workload: self.workload.name.clone(),
            target: name.clone(),
            role: entrant.role,
            info: target.info(),
            load_memory_bytes: growth.filter(|_| entrant.in_process && !index.cached),
            index,
        });
        self.loaded.push(loaded);
        Ok(())
    }

    fn check_cases(&mut self) -> anyhow::Result<()> {
        let Workload { dataset, cases, .. } = self.workload;
        let step = Step::new("Loading the oracle", dataset.write_count());
        let oracle = Oracle::load(dataset, &|done| step.advance(done))?;
        step.finish("ready");

        let step = Step::new("Checking answers", cases.len() as u64);
        let infos: Vec<_> = self.run.targets.iter().map(|target| target.info.clone()).collect();
        let mut empty = Vec::new();
        for case in cases {
            step.show(&case.name);
            let mut checker = Checker::new(&oracle, &dataset.mapping, case);
            for (entrant, info) in infos.iter().enumerate() {
                self.check(&mut checker, case, entrant, info)?;
            }
            if let Some(fault) = checker.fault_in_recording(infos[0].rules) {
                self.run.findings.push(self.finding(&case.name, RECORDING, *fault));
            }
            // A recorded case is a test, and may well be meant to find nothing.
            if checker.matches_nothing() && case.recorded.is_none() {
                empty.push(case.name.as_str());
            }
            step.advance(1);
        }
        step.finish(&plural(cases.len(), "operation"));
        if !empty.is_empty() {
            self.warn(format!("no document matches {}", empty.join(", ")));
        }
        Ok(())
    }

    fn check(
        &mut self,
        checker: &mut Checker,
        case: &Case,
        entrant: usize,
        info: &TargetInfo,
    ) -> Result<(), SetupError> {
        let name = &self.entrants[entrant].name;
        let mut result =
            OperationResult::new(&self.workload.name, &case.name, name, Outcome::Checked);
        let status = match &self.loaded[entrant] {
            Err(error) => Status::Unsupported(format!("it could not load the workload ({error})")),
            Ok(searcher) => {
                let check = checker.check(searcher.as_ref(), info);
                let check = check.map_err(|error| SetupError::unreachable(name, &error.0))?;
                (result.rewrite, result.work) = (check.rewrite, check.work);
                result.plan = searcher.plan(&case.search);
                check.status
            }
        };
        let slot = self.tasks.len();
        self.tasks.push(None);
        self.run.results.push(result);
        let result = &mut self.run.results[slot];
        match status {
            Status::Right(task) => self.tasks[slot] = Some(task),
            Status::Untimed(reason) => result.reason = Some(reason),
            Status::Unsupported(reason) => {
                (result.outcome, result.reason) = (Outcome::Unsupported, Some(reason));
            }
            Status::Wrong(fault) => self.record_fault(slot, *fault),
        }
        Ok(())
    }

    fn record_fault(&mut self, slot: usize, fault: Fault) {
        let result = &mut self.run.results[slot];
        result.outcome = if fault.failed { Outcome::Failed } else { Outcome::Wrong };
        result.reason = Some(fault.summary.clone());
        let result = &self.run.results[slot];
        let finding = self.finding(&result.operation, &result.target, fault);
        self.run.findings.push(finding);
    }

    fn finding(&self, operation: &str, target: &str, fault: Fault) -> Finding {
        let Search { body, .. } = fault.search;
        Finding {
            name: operation.to_owned(),
            target: target.to_owned(),
            summary: fault.summary,
            diff: fault.diff,
            request: body,
            docs: self.workload.dataset.corpus.doc_count(),
            occurrences: 1,
            ..Finding::default()
        }
    }
}

fn describe(workload: &Workload) -> WorkloadRecord {
    let operation = |case: &Case| OperationRecord {
        name: case.name.clone(),
        search: case.search.clone(),
        variants: case.searches().count(),
        pages: case.pages as usize,
    };
    WorkloadRecord {
        name: workload.name.clone(),
        docs: workload.dataset.corpus.doc_count(),
        shards: workload.dataset.mapping.shards,
        seed: workload.seed,
        fingerprint: workload.dataset.fingerprint(),
        operations: workload.cases.iter().map(operation).collect(),
    }
}

/// Names the target, and keeps the error's type, which decides the exit code.
pub fn load_error(target: &str, error: LoadError) -> anyhow::Error {
    anyhow::Error::new(error).context(format!("cannot load {target}"))
}
