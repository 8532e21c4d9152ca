//! `tiebreak generate`

use std::path::{Path, PathBuf};

use tiebreak_reports::units::plural;
use tiebreak_workloads::BUILT_IN;

use super::arguments::WorkloadArguments;
use crate::exit::Exit;
use crate::progress;

/// Write a built-in workload as a folder
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  tiebreak generate http_logs --docs 100k --seed 7 --out logs")]
pub struct Arguments {
    #[arg(value_parser = BUILT_IN)]
    name: String,
    /// A folder that is absent, empty, or one that this command wrote
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    workload_arguments: WorkloadArguments,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let workload = self.workload_arguments.open(Path::new(&self.name))?;
        workload.save(&self.out)?;
        progress::note(&format!(
            "Wrote {} and {} to {}",
            plural(workload.dataset.corpus.doc_count() as usize, "document"),
            plural(workload.cases.len(), "operation"),
            self.out.display()
        ));
        Ok(Exit::Success)
    }
}
