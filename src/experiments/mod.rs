//! Measurements of the reference engine that sweep a parameter or isolate one optimisation.
//!
//! Each builds its own generated indexes, and the judge checks every answer before it is timed.

mod buckets;
mod charts;
mod early_termination;
mod index_sort;
mod lab;
mod overlap;
mod popcount;
mod pruning;
mod shard_cost;
mod timeout;
mod vectors;

use std::time::Duration;

use tiebreak_reports::{Experiment, Finding, Run};

use crate::progress::Step;
use lab::{Lab, WrongAnswer};

/// How many documents each experiment uses, and how long it times.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// Of `http_logs`, for buckets, pruning and the cost of shards.
    logs: u64,
    /// Of `http_logs`, for early termination against corpus size.
    ladder: [u64; 3],
    /// Of `http_logs`, for builds that are repeated to time them.
    builds: u64,
    big5: u64,
    /// Of `hybrid`, for the overlap between shard counts.
    articles: u64,
    /// Of `hybrid`, for the HNSW graphs.
    vectors: u64,
    /// For each point of the overlap and recall charts.
    questions: usize,
    /// For each request on each setting.
    budget: Duration,
}

impl Sizes {
    pub const QUICK: Self = Self {
        logs: 300_000,
        ladder: [12_000, 60_000, 300_000],
        builds: 40_000,
        big5: 50_000,
        articles: 40_000,
        vectors: 3_000,
        questions: 25,
        budget: Duration::from_millis(15),
    };

    pub const FULL: Self = Self {
        logs: 4_000_000,
        ladder: [100_000, 1_000_000, 10_000_000],
        builds: 1_000_000,
        big5: 1_000_000,
        articles: 200_000,
        vectors: 100_000,
        questions: 100,
        budget: Duration::from_millis(200),
    };
}

type Outcome = anyhow::Result<Vec<Experiment>>;

/// Experiments that share their indexes.
type Group = fn(&mut Lab) -> Outcome;

const GROUPS: [(&str, Group); 7] = [
    ("early termination", early_termination::run),
    ("split pruning", pruning::run),
    ("index sorting", index_sort::run),
    ("buckets", buckets::run),
    ("the cost of shards", shard_cost::run),
    ("overlap", overlap::run),
    ("vectors", vectors::run),
];

/// Adds every experiment to `run`, and returns whether all answers were right. A wrong one ends its
/// group, none of whose times are kept, and becomes a finding.
pub fn run(run: &mut Run, sizes: Sizes) -> anyhow::Result<bool> {
    let mut lab = Lab::new(sizes, run.seed);
    let mut all_right = true;
    for (name, group) in GROUPS {
        let step = Step::new(&format!("Experiments on {name}"), 1);
        match group(&mut lab) {
            Ok(experiments) => {
                run.experiments.extend(experiments);
                step.finish("done");
            }
            Err(error) => {
                let WrongAnswer(finding) = error.downcast()?;
                step.finish("a wrong answer");
                all_right = false;
                run.findings.push(Finding {
                    name: format!("{} (experiments on {name})", finding.name),
                    ..*finding
                });
            }
        }
    }
    Ok(all_right)
}

#[cfg(test)]
mod tests {
    use tiebreak_reports::Claim::*;

    use super::*;

    #[test]
    fn every_experiment_is_checked_charted_and_saved() {
        let sizes = Sizes {
            logs: 10_000,
            ladder: [500, 1_000, 2_000],
            builds: 1_000,
            big5: 1_000,
            articles: 500,
            vectors: 300,
            questions: 4,
            budget: Duration::from_micros(100),
        };
        let mut saved = crate::machine::start_run(1);
        assert!(run(&mut saved, sizes).unwrap(), "{:?}", saved.findings);
        let experiments = &saved.experiments;
        let json = serde_json::to_string(experiments).unwrap();
        assert_eq!(&serde_json::from_str::<Vec<Experiment>>(&json).unwrap(), experiments);
        for chart in experiments.iter().flat_map(|experiment| &experiment.charts) {
            let has_points = chart.series.iter().all(|series| !series.points.is_empty());
            assert!(has_points && !chart.series.is_empty(), "{}", chart.title);
        }
        let measured = experiments.iter().flat_map(|experiment| &experiment.measurements);
        let expected = [
            EarlyTermination,
            SplitPruning,
            FilterRewrite,
            HistogramThroughput,
            Popcount,
            RangeAutoDate,
            RangeAutoDateMetrics,
            ShardOverlap,
        ];
        assert_eq!(Vec::from_iter(measured.map(|found| found.claim)), expected);
    }
}
