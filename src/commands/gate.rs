//! `tiebreak gate`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;
use tiebreak_ci::{junit, summary};
use tiebreak_reports::output::{self, FileKind};
use tiebreak_reports::{GateRule, terminal};

use super::arguments::*;
use super::print;
use super::results::ResultsFolder;
use crate::cache::Cache;
use crate::exit::Exit;
use crate::gate::revision::Trees;
use crate::gate::sides::{Side, Sides};
use crate::gate::{self, Settings};
use crate::machine;
use crate::session::Session;
use crate::targets::{TargetKind, TargetSpec, split_command};

const JUNIT_FILE: &str = "junit.xml";
const SUMMARY_FILE: &str = "summary.md";

/// Fail if a candidate is newly wrong, does more work, or is slower than a baseline
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tiebreak gate http_logs --against main --out gate
  tiebreak gate big5 --against v1.2 --build 'make release' --exec 'bin/engine --stdio'
  tiebreak gate logs.ndjson --baseline http://127.0.0.1:9200 --candidate http://127.0.0.1:9201
  tiebreak gate http_logs --baseline engine --candidate engine:off=skip_index --no-timing")]
pub struct Arguments {
    #[arg(help = WORKLOAD_HELP)]
    workload: PathBuf,
    #[arg(long, value_name = "T", help = TARGET_HELP, required_unless_present = "against")]
    baseline: Option<TargetSpec>,
    /// The target to judge, in the same forms
    #[arg(long, value_name = "T", required_unless_present = "against")]
    candidate: Option<TargetSpec>,
    /// Build this revision as the baseline, and the working tree as the candidate
    #[arg(long, value_name = "GIT_REF", conflicts_with_all = ["baseline", "candidate"])]
    against: Option<String>,
    /// The shell command that builds a tree, run in its root
    #[arg(
        long,
        value_name = "CMD",
        conflicts_with = "baseline",
        default_value = "cargo build --release"
    )]
    build: String,
    /// The command that starts a built tree's engine, run in its root
    #[arg(
        long,
        value_name = "CMD",
        conflicts_with = "baseline",
        default_value = "target/release/tiebreak worker"
    )]
    exec: String,
    /// The folder for run.json, report.html, junit.xml and summary.md
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Judge answers and counters only
    #[arg(long)]
    no_timing: bool,
    #[command(flatten)]
    rule_arguments: RuleArguments,
    #[command(flatten)]
    target_arguments: TargetArguments,
    #[command(flatten)]
    workload_arguments: WorkloadArguments,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Gate")]
pub struct RuleArguments {
    /// How much longer an operation may take
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = parse_percent)]
    margin: f64,
    /// How much a work counter or the index may grow
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = parse_percent)]
    counter_margin: f64,
    /// When to stop confirming suspects and call them inconclusive
    #[arg(long, default_value = "3m", value_parser = parse_duration)]
    time: Duration,
    /// The shortest warm-up of each operation in each process [default: two passes, or 1.5s over HTTP]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub warm_up: Option<Duration>,
}

impl RuleArguments {
    pub fn settings(&self, sides: &Sides, seed: u64) -> Settings {
        Settings {
            rule: GateRule {
                margin: self.margin,
                counter_margin: self.counter_margin,
                ..GateRule::default()
            },
            time_limit: self.time,
            restart: sides.restart,
            seed,
            slowdown: None,
        }
    }
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let seed = self.workload_arguments.seed;
        let workload = self.workload_arguments.open(&self.workload)?;
        let folder = self.out.as_deref().map(ResultsFolder::prepare).transpose()?;
        if let Some(out) = &self.out {
            output::check(&out.join(JUNIT_FILE), FileKind::JUnit)?;
            output::check(&out.join(SUMMARY_FILE), FileKind::Summary)?;
        }
        let (sides, _trees) = self.sides()?;
        let sides =
            Sides::open(sides, &self.target_arguments.options()?, self.rule_arguments.warm_up)?;
        let mut settings = self.rule_arguments.settings(&sides, seed);
        if self.no_timing {
            settings.rule.batch = 0;
        }
        let mut session = Session::verify(machine::start_run(seed), &workload, &sides.entrants)?;
        let gate = gate::measure(&mut session, settings)?;
        let mut run = session.finish();
        run.gate = Some(gate.clone());

        print(&terminal::everything(&run))?;
        if let Some((folder, out)) = folder.zip(self.out) {
            output::write(&out.join(JUNIT_FILE), FileKind::JUnit, &junit::render(&run, &gate))?;
            output::write(
                &out.join(SUMMARY_FILE),
                FileKind::Summary,
                &summary::render(&run, &gate),
            )?;
            folder.save(&run)?;
        }
        Ok(gate::exit(&gate))
    }

    fn sides(&self) -> anyhow::Result<([Side; 2], Option<Trees>)> {
        let Some(reference) = &self.against else {
            let side = |spec: &Option<TargetSpec>| Side {
                spec: spec.clone().expect("clap requires both sides"),
                directory: None,
            };
            return Ok(([&self.baseline, &self.candidate].map(side), None));
        };
        let command = split_command(&self.exec).map_err(|cause| anyhow!("--exec: {cause}"))?;
        let trees = Trees::build(reference, &self.build, &Cache::from_environment()?)?;
        let side = |name: String, directory: &PathBuf| Side {
            spec: TargetSpec { name, kind: TargetKind::Exec(command.clone()) },
            directory: Some(directory.clone()),
        };
        let baseline = side(format!("{reference} ({:.8})", trees.commit), &trees.revision);
        Ok(([baseline, side("working tree".into(), &trees.working)], Some(trees)))
    }
}
