//! The folder that `--out` names.

use std::path::{Path, PathBuf};

use tiebreak_reports::output::{self, FileKind};
use tiebreak_reports::{Run, html};

use crate::progress;

const RUN_FILE: &str = "run.json";
const REPORT_FILE: &str = "report.html";

pub struct ResultsFolder(PathBuf);

impl ResultsFolder {
    /// Makes sure that the files can be written, before the work that fills them.
    pub fn prepare(folder: &Path) -> anyhow::Result<Self> {
        output::check(&folder.join(RUN_FILE), FileKind::Run)?;
        output::check(&folder.join(REPORT_FILE), FileKind::Html)?;
        Ok(Self(folder.to_owned()))
    }

    /// Writes the run file and its report.
    pub fn save(&self, run: &Run) -> anyhow::Result<()> {
        let (run_file, report) = (self.0.join(RUN_FILE), self.0.join(REPORT_FILE));
        run.write(&run_file)?;
        output::write(&report, FileKind::Html, &html::render(std::slice::from_ref(run)))?;
        progress::note(&format!("Wrote {} and {}", run_file.display(), report.display()));
        Ok(())
    }
}
