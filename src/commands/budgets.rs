//! `tiebreak budgets`

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use tiebreak_ci::budgets::{Budgets, Suite};
use tiebreak_reports::output::{self, FileKind};
use tiebreak_reports::units::printable;
use tiebreak_reports::{Role, Run, terminal};
use tiebreak_workloads::{GeneratorOptions, Workload};

use super::arguments::TARGET_HELP;
use super::print;
use crate::exit::Exit;
use crate::session::Session;
use crate::targets::{TargetOptions, TargetSpec};
use crate::{machine, progress};

/// Hold the engine's work counters and index bytes to the ceilings in a file
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tiebreak budgets
  tiebreak budgets --update")]
pub struct Arguments {
    /// The file of suites and their ceilings
    #[arg(default_value = "ci/budgets.json")]
    file: PathBuf,
    /// Set the ceilings to today's figures, and make the file if there is none
    #[arg(long)]
    update: bool,
    #[arg(long, value_name = "T", help = TARGET_HELP, default_value = "engine")]
    target: TargetSpec,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let mut budgets = self.read()?;
        anyhow::ensure!(!budgets.suites.is_empty(), "{} has no suites", self.file.display());
        let mut overruns = Vec::new();
        for suite in &mut budgets.suites {
            let run = self.run(suite)?;
            let exit = Exit::of_results(&run.results);
            if exit != Exit::Success {
                print(&terminal::answers(&run))?;
                return Ok(exit);
            }
            if self.update {
                suite.update(&run);
            }
            let name = format!("{}{}", suite.workload, if suite.sorted { " (sorted)" } else { "" });
            overruns
                .extend(suite.overruns(&run).iter().map(|overrun| format!("{name}, {overrun}")));
        }
        if self.update {
            output::write(
                &self.file,
                FileKind::Budgets,
                &(serde_json::to_string_pretty(&budgets)? + "\n"),
            )?;
            progress::note(&format!("Wrote {}", self.file.display()));
        }
        if overruns.is_empty() {
            print("Every operation is within its budget\n")?;
            return Ok(Exit::Success);
        }
        let lines: String = overruns.iter().map(|overrun| printable(overrun) + "\n").collect();
        print(&format!(
            "{lines}Over budget. If that is intended, run `tiebreak budgets --update`\n"
        ))?;
        Ok(Exit::Slower)
    }

    fn read(&self) -> anyhow::Result<Budgets> {
        if self.update && !self.file.exists() {
            return Ok(Budgets::default());
        }
        let file = self.file.display();
        let text = fs::read_to_string(&self.file).with_context(|| format!("cannot read {file}"))?;
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .with_context(|| format!("{file} is not a budgets file"))
    }

    fn run(&self, suite: &Suite) -> anyhow::Result<Run> {
        let options = GeneratorOptions {
            docs: Some(suite.docs),
            index_sort: suite.index_sort(),
            ..GeneratorOptions::default()
        };
        let workload = Workload::generate(&suite.workload, &options)?;
        // No cache: an index from an earlier build would hide a change in how it is built.
        let entrants = [self.target.entrant(Role::Subject, &TargetOptions::default())?];
        Ok(Session::verify(machine::start_run(options.seed), &workload, &entrants)?.finish())
    }
}
