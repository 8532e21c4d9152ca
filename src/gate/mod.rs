//! Measures a baseline and a candidate for the gate. `tiebreak-ci` judges what is measured.

pub mod calibration;
pub mod revision;
pub mod sides;

use std::time::{Duration, Instant};

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tiebreak_ci::Judgement;
use tiebreak_reports::units::plural;
use tiebreak_reports::{Gate, GateRule, GateVerdict};

use crate::exit::Exit;
use crate::progress::Step;
use crate::session::Session;
use crate::timing::{Contender, SampleError};
use calibration::{Slowdown, Slowed};

/// One operation alternates between the processes of a pair for this long, or for this many samples.
const PAIR_TIME: Duration = Duration::from_millis(150);
const PAIR_SAMPLES: usize = 128;
/// One side runs for this long, or for this many samples, before the other has its turn.
const BURST_NANOS: u64 = 2_000_000;
const BURST_SAMPLES: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub rule: GateRule,
    /// No batch starts that would end after this. Suspects left by then are inconclusive.
    pub time_limit: Duration,
    /// Which of the two sides can be started afresh for each pair.
    pub restart: [bool; 2],
    pub seed: u64,
    /// Set only to calibrate the gate.
    pub slowdown: Option<Slowdown>,
}

/// Screens every operation of a session whose entrants are the baseline and the candidate, and
/// goes on with the suspects until each is settled.
pub fn measure(session: &mut Session, settings: Settings) -> anyhow::Result<Gate> {
    let [baseline, candidate] = [0, 1].map(|side| session.run.targets[side].target.clone());
    let rule = settings.rule;
    let judge = |session: &Session| tiebreak_ci::judge(&session.run, &baseline, &candidate, rule);
    let mut pairs = Pairs { settings, rng: ChaCha8Rng::seed_from_u64(settings.seed), taken: 0 };
    let started = Instant::now();
    let mut operations: Vec<_> = (0..session.workload.cases.len()).collect();
    for batch in (0..=rule.looks).filter(|_| rule.batch > 0) {
        let batch_started = Instant::now();
        let label = if batch == 0 { "Screening" } else { "Confirming" };
        let step = Step::new(
            &format!("{label} {}", plural(operations.len(), "operation")),
            rule.batch as u64,
        );
        for _ in 0..rule.batch {
            pairs.take(session, &mut operations)?;
            step.advance(1);
        }
        let Judgement { suspects, .. } = judge(session);
        step.finish(&format!("{} still in doubt", suspects.len()));
        let share = suspects.len() as f64 / operations.len().max(1) as f64;
        let next_end = started.elapsed() + batch_started.elapsed().mul_f64(share);
        // One confirmation always runs, or a slow suite could never fail.
        if suspects.is_empty() || (batch > 0 && next_end > settings.time_limit) {
            break;
        }
        operations = suspects;
    }
    Ok(Gate {
        verdicts: judge(session).rows,
        restarted: settings.restart == [true; 2],
        baseline,
        candidate,
        rule,
    })
}

pub fn exit(gate: &Gate) -> Exit {
    match gate.verdicts.iter().map(|row| row.verdict).min() {
        _ if gate.is_void() => Exit::NotChecked,
        Some(GateVerdict::NewlyWrong | GateVerdict::Missing) => Exit::Wrong,
        Some(GateVerdict::Slower) => Exit::Slower,
        _ => Exit::Success,
    }
}

struct Pairs {
    settings: Settings,
    rng: ChaCha8Rng,
    taken: usize,
}

impl Pairs {
    /// Adds one slice to both results of each operation, from a fresh pair of processes.
    fn take(&mut self, session: &mut Session, operations: &mut [usize]) -> anyhow::Result<()> {
        for side in self.either_order() {
            if self.settings.restart[side] {
                session.reload(side)?;
            }
        }
        operations.shuffle(&mut self.rng);
        for &operation in operations.iter() {
            let first_slot = session.slots(operation).start;
            let [Some(baseline), Some(mut candidate)] =
                [0, 1].map(|side| session.contender(first_slot + side))
            else {
                continue;
            };
            let slowed = (self.settings.slowdown)
                .filter(|slowdown| slowdown.operation == operation)
                .map(|slowdown| Slowed { inner: candidate.searcher, share: slowdown.share });
            if let Some(slowed) = &slowed {
                candidate.searcher = slowed;
            }
            match self.alternate([baseline, candidate]) {
                Err((side, error)) => session.disqualify(first_slot + side, error)?,
                Ok(slices) => {
                    for (result, slice) in session.run.results[first_slot..].iter_mut().zip(slices)
                    {
                        let mut all = std::mem::take(&mut result.samples_nanos);
                        all.push(slice);
                        result.set_samples(all);
                    }
                }
            }
        }
        self.taken += 1;
        Ok(())
    }

    /// Gives the two sides the same short bursts in turn, so that whatever else the machine is doing
    /// falls on both. A failure names its side.
    fn alternate(&mut self, sides: [Contender; 2]) -> Result<[Vec<u64>; 2], (usize, SampleError)> {
        for side in self.either_order() {
            if self.taken == 0 || self.settings.restart[side] {
                sides[side].warm().map_err(|error| (side, error))?;
            }
        }
        let mut slices = [Vec::new(), Vec::new()];
        let mut order = self.either_order();
        let mut passes = 1;
        let started = Instant::now();
        while slices[0].is_empty()
            || (slices[0].len() < PAIR_SAMPLES && started.elapsed() < PAIR_TIME)
        {
            // The order is mirrored, so that a steady drift cancels.
            for side in [order[0], order[1], order[1], order[0]] {
                slices[side].extend(sides[side].passes(passes).map_err(|error| (side, error))?);
            }
            order.reverse();
            let fastest = slices.iter().flatten().min().map_or(1, |&nanos| nanos.max(1));
            let samples = BURST_SAMPLES.min((BURST_NANOS / fastest) as usize);
            passes = (samples / sides[0].task.variant_count()).max(1);
        }
        Ok(slices)
    }

    fn either_order(&mut self) -> [usize; 2] {
        if self.rng.random() { [0, 1] } else { [1, 0] }
    }
}
