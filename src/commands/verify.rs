//! `tiebreak verify`

use std::path::{Path, PathBuf};

use anyhow::bail;
use tiebreak_reports::{Role, terminal};

use super::arguments::*;
use super::print;
use super::results::ResultsFolder;
use crate::exit::Exit;
use crate::machine;
use crate::session::Session;
use crate::targets::TargetSpec;

/// Check a target's answers against the oracle: a workload's cases, or random ones
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tiebreak verify http_logs --docs 100k --target tantivy
  tiebreak verify my-workload --rules opensearch")]
pub struct Arguments {
    #[arg(help = WORKLOAD_HELP)]
    workload: Option<PathBuf>,
    #[arg(long, value_name = "T", help = TARGET_HELP, default_value = "engine")]
    target: TargetSpec,
    /// The folder for run.json, report.html and a workload folder for each finding
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    target_arguments: TargetArguments,
    #[command(flatten)]
    workload_arguments: WorkloadArguments,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        match &self.workload {
            Some(workload) => self.check_cases(workload),
            None => bail!("name a workload"),
        }
    }

    fn check_cases(&self, workload: &Path) -> anyhow::Result<Exit> {
        let run = machine::start_run(self.workload_arguments.seed);
        let workload = self.workload_arguments.open(workload)?;
        let folder = self
            .out
            .as_deref()
            .map(ResultsFolder::prepare)
            .transpose()?;
        let entrants = [self
            .target
            .entrant(Role::Subject, &self.target_arguments.options()?)?];
        let run = Session::verify(run, &workload, &entrants)?.finish();

        print(&terminal::answers(&run))?;
        if let Some(folder) = folder {
            folder.save(&run)?;
        }
        // A recording that the oracle contradicts is a finding with no result of its own.
        Ok(match run.findings.is_empty() {
            true => Exit::of_results(&run.results),
            false => Exit::Wrong,
        })
    }
}
