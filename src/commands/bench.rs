//! `tiebreak bench`

use std::path::PathBuf;
use std::time::Duration;

use tiebreak_reports::output::{self, FileKind};
use tiebreak_reports::terminal;

use super::arguments::*;
use super::print;
use crate::exit::Exit;
use crate::load::Load;
use crate::session::Session;
use crate::targets::{self, TargetSpec};
use crate::{machine, progress};

/// Check a workload's operations on some targets, then time them side by side
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tiebreak bench http_logs --target engine --target tantivy --out run.json
  tiebreak bench big5 --docs 5M --target engine --only '^range' --time 2s --out run.json
  tiebreak bench http_logs --target http://127.0.0.1:9200 --clients 8 --time 5s --out run.json
  tiebreak bench http_logs --target engine --only hourly --rate 200 --time 10s --out run.json")]
pub struct Arguments {
    #[arg(help = WORKLOAD_HELP)]
    workload: PathBuf,
    #[arg(long = "target", value_name = "T", help = TARGET_HELP, default_value = "engine")]
    targets: Vec<TargetSpec>,
    /// The run file to write
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// How long to time each operation on each target
    #[arg(long, default_value = "500ms", value_parser = parse_duration)]
    time: Duration,
    /// The shortest warm-up of each operation [default: 15ms in process, 60ms for exec:, 1.5s over HTTP]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    warm_up: Option<Duration>,
    /// Also run each operation under load, from this many clients at once
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    clients: Option<u16>,
    /// Also run each operation under load, arriving this many times a second [default clients: 16]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    rate: Option<u32>,
    #[command(flatten)]
    target_arguments: TargetArguments,
    #[command(flatten)]
    workload_arguments: WorkloadArguments,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let run = machine::start_run(self.workload_arguments.seed);
        let workload = self.workload_arguments.open(&self.workload)?;
        if let Some(out) = &self.out {
            output::check(out, FileKind::Run)?;
        }
        let mut entrants = targets::entrants(&self.targets, &self.target_arguments.options()?)?;
        for entrant in &mut entrants {
            entrant.warm_up = self.warm_up.unwrap_or(entrant.warm_up);
        }
        let mut session = Session::verify(run, &workload, &entrants)?;
        session.time(self.time)?;
        if self.clients.is_some() || self.rate.is_some() {
            let load = Load {
                clients: self.clients.unwrap_or(16).into(),
                rate: self.rate,
                duration: self.time,
            };
            load.apply(&mut session)?;
        }
        let run = session.finish();

        print(&terminal::everything(&run))?;
        if let Some(out) = &self.out {
            run.write(out)?;
            progress::note(&format!("Wrote {}", out.display()));
        }
        Ok(Exit::of_results(&run.results))
    }
}
