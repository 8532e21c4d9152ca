//! `tiebreak calibrate`

use std::path::PathBuf;

use anyhow::ensure;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use tiebreak_reports::Unit;
use tiebreak_reports::units::{plural, printable};

use super::arguments::*;
use super::gate::RuleArguments;
use super::print;
use crate::exit::{Exit, SetupError};
use crate::gate::calibration::{Slowdown, Trial};
use crate::gate::sides::{Side, Sides};
use crate::machine;
use crate::session::Session;
use crate::targets::TargetSpec;

/// Measure the gate's false alarms and catches on this machine, by gating a target against itself
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tiebreak calibrate http_logs --gates 20
  tiebreak calibrate http_logs --gates 10 --busy
  tiebreak calibrate http_logs --gates 10 --slowdown 10%")]
pub struct Arguments {
    #[arg(help = WORKLOAD_HELP)]
    workload: PathBuf,
    #[arg(long, value_name = "T", help = TARGET_HELP, default_value = "engine")]
    target: TargetSpec,
    /// How many gates to run
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    gates: u16,
    /// Slow one operation of the candidate by this much, a different one in each gate
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    slowdown: Option<f64>,
    /// Keep one core spinning during the gates
    #[arg(long)]
    busy: bool,
    #[command(flatten)]
    rule_arguments: RuleArguments,
    #[command(flatten)]
    target_arguments: TargetArguments,
    #[command(flatten)]
    workload_arguments: WorkloadArguments,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let seed = self.workload_arguments.seed;
        let workload = self.workload_arguments.open(&self.workload)?;
        let side = || Side { spec: self.target.clone(), directory: None };
        let sides = Sides::open(
            [side(), side()],
            &self.target_arguments.options()?,
            self.rule_arguments.warm_up,
        )?;
        let mut session = Session::verify(machine::start_run(seed), &workload, &sides.entrants)?;

        let can_be_timed =
            |&case: &usize| session.slots(case).all(|slot| session.contender(slot).is_some());
        let mut victims: Vec<_> = (0..workload.cases.len()).filter(can_be_timed).collect();
        ensure!(!victims.is_empty(), SetupError("no operation can be timed".into()));
        victims.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));

        let mut trials = Vec::new();
        for (number, &operation) in (1..=self.gates).zip(victims.iter().cycle()) {
            let mut settings =
                self.rule_arguments.settings(&sides, seed.wrapping_add(number.into()));
            settings.slowdown = self.slowdown.map(|share| Slowdown { operation, share });
            let trial = Trial::run(&mut session, settings, self.busy)?;
            print(&format!("gate {number}: {}\n", printable(&describe(&trial))))?;
            trials.push(trial);
        }
        let gates = plural(trials.len(), "gate");
        let alarms = trials.iter().filter(|trial| !trial.false_alarms.is_empty()).count();
        print(&format!("A false alarm in {alarms} of {gates}\n"))?;
        if let Some(share) = self.slowdown {
            let caught = trials.iter().filter(|trial| trial.caught()).count();
            print(&format!(
                "A slowdown of {} caught in {caught} of {gates}\n",
                Unit::Share.tick(share)
            ))?;
        }
        Ok(Exit::Success)
    }
}

fn describe(trial: &Trial) -> String {
    let mut parts = vec![Unit::Nanos.print(trial.took.as_nanos() as f64)];
    parts.extend(
        trial.slowed.iter().map(|row| {
            format!("slowed {} is {} at {}", row.name, row.verdict.name(), row.change().0)
        }),
    );
    parts.push(format!("{} inconclusive", trial.inconclusive));
    parts.extend(trial.false_alarms.iter().map(|name| format!("false alarm on {name}")));
    parts.join(", ")
}
