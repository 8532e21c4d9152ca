//! `tiebreak report`

use std::path::PathBuf;

use tiebreak_reports::output::{self, FileKind};
use tiebreak_reports::{Run, csv, html, terminal};

use super::print;
use crate::exit::Exit;
use crate::progress;

/// Draw a report from run files. Several give a comparison and a trend
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tiebreak report run.json --out report.html
  tiebreak report monday.json tuesday.json wednesday.json --out trend.html
  tiebreak report run.json --out results.csv")]
pub struct Arguments {
    #[arg(value_name = "RUN.json", required = true)]
    runs: Vec<PathBuf>,
    /// CSV if the name ends in .csv, otherwise HTML [default: print the tables]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let runs = self.runs.iter().map(|path| Run::read(path));
        let runs = runs.collect::<Result<Vec<_>, _>>()?;
        let Some(out) = self.out else {
            for run in &runs {
                print(&terminal::everything(run))?;
            }
            return Ok(Exit::Success);
        };
        match out.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv")) {
            true => output::write(&out, FileKind::Csv, &csv::render(&runs))?,
            false => output::write(&out, FileKind::Html, &html::render(&runs))?,
        }
        progress::note(&format!("Wrote {}", out.display()));
        Ok(Exit::Success)
    }
}
