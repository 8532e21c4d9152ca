//! `tiebreak run`

use std::path::PathBuf;
use std::time::Duration;

use tiebreak_reports::{Role, terminal};
use tiebreak_workloads::BUILT_IN;

use super::arguments::*;
use super::print;
use super::results::ResultsFolder;
use crate::exit::Exit;
use crate::experiments::{self, Sizes};
use crate::machine;
use crate::session::Session;
use crate::targets::{self, TargetSpec};

/// Verify, time and report: the engine, with and without its optimisations, beside stock tantivy
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tiebreak run
  tiebreak run big5 --docs 5M --out results
  tiebreak run logs.ndjson
  tiebreak run --target engine --target http://127.0.0.1:9200")]
pub struct Arguments {
    #[arg(default_value = "http_logs", help = WORKLOAD_HELP)]
    workload: PathBuf,
    /// The folder for run.json and report.html
    #[arg(long, value_name = "DIR", default_value = "tiebreak-out")]
    out: PathBuf,
    #[arg(long = "target", value_name = "T", help = TARGET_HELP,
        default_values = ["engine", "engine:off=all", "engine:off=skip_index", "tantivy"])]
    targets: Vec<TargetSpec>,
    /// How long to time each operation on each target
    #[arg(long, default_value = "200ms", value_parser = parse_duration)]
    time: Duration,
    /// The engine's parameter sweeps [default: quick for a built-in workload at its usual size or
    /// over 1M documents, with every operation and engine:off=all; otherwise none]
    #[arg(long, value_name = "SIZE")]
    experiments: Option<Experiments>,
    #[command(flatten)]
    target_arguments: TargetArguments,
    #[command(flatten)]
    workload_arguments: WorkloadArguments,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Experiments {
    None,
    Quick,
    Full,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let run = machine::start_run(self.workload_arguments.seed);
        let workload = self.workload_arguments.open(&self.workload)?;
        let folder = ResultsFolder::prepare(&self.out)?;
        let mut entrants = targets::entrants(&self.targets, &self.target_arguments.options()?)?;
        for entrant in &mut entrants {
            entrant.optional = entrant.role == Role::Peer && entrant.in_process;
        }
        let mut session = Session::verify(run, &workload, &entrants)?;
        session.time(self.time)?;
        let mut run = session.finish();
        let mut experiments_right = true;
        if let Some(sizes) = self.experiment_sizes() {
            // Saved first, so that stopping the experiments loses nothing else.
            folder.save(&run)?;
            experiments_right = experiments::run(&mut run, sizes)?;
            machine::finish_run(&mut run);
        }

        print(&terminal::everything(&run))?;
        folder.save(&run)?;
        if !experiments_right {
            return Ok(Exit::Wrong);
        }
        let is_ours = |target: &str| {
            (entrants.iter()).any(|entrant| entrant.name == target && entrant.role != Role::Peer)
        };
        Ok(Exit::of_results(run.results.iter().filter(|result| is_ours(&result.target))))
    }

    fn experiment_sizes(&self) -> Option<Sizes> {
        // The experiments complete the table of claims, which only a whole run of that kind has.
        let tests_claims = BUILT_IN.iter().any(|name| self.workload.as_os_str() == *name)
            && self.targets.iter().any(|target| target.name == "engine:off=all")
            && self.workload_arguments.docs.is_none_or(|docs| docs > 1_000_000)
            && self.workload_arguments.only.is_none();
        match self.experiments {
            Some(Experiments::None) => None,
            Some(Experiments::Quick) => Some(Sizes::QUICK),
            Some(Experiments::Full) => Some(Sizes::FULL),
            None => tests_claims.then_some(Sizes::QUICK),
        }
    }
}
