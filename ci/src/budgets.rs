//! Ceilings on the engine's work counters and index bytes, kept in a committed file.
//!
//! Counters are the same on every machine, so unlike times they can be held against old figures.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tiebreak_model::Order;
use tiebreak_reports::Run;

use crate::counters::{self, Costs};

/// What an index may grow by before its ceiling has to be raised.
const INDEX_HEADROOM: f64 = 0.02;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budgets {
    generator: Generator,
    pub suites: Vec<Suite>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Generator {
    #[serde(rename = "tiebreak budgets")]
    Tiebreak,
}

/// A generated workload, and what the engine may spend on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    pub workload: String,
    pub docs: u64,
    /// Sorts the index on the timestamp, newest first.
    #[serde(default)]
    pub sorted: bool,
    #[serde(default)]
    pub index_bytes: u64,
    #[serde(default)]
    pub operations: BTreeMap<String, Costs>,
}

impl Default for Budgets {
    /// Suites that between them reach every optimisation, with no ceilings yet.
    fn default() -> Self {
        let suite = |workload: &str, docs, sorted| Suite {
            workload: workload.into(),
            docs,
            sorted,
            index_bytes: 0,
            operations: BTreeMap::new(),
        };
        Self {
            generator: Generator::Tiebreak,
            suites: vec![
                suite("http_logs", 500_000, false),
                suite("http_logs", 500_000, true),
                suite("big5", 100_000, false),
            ],
        }
    }
}

impl Suite {
    pub fn index_sort(&self) -> Option<Order> {
        self.sorted.then_some(Order::Desc)
    }

    /// Sets the ceilings from a run of this suite on one target.
    pub fn update(&mut self, run: &Run) {
        self.operations = costs(run);
        // A ceiling that still fits stays, so that an update changes only what moved.
        let (bytes, ceiling) = (index_bytes(run) as f64, self.index_bytes as f64);
        if !(bytes..=bytes * (1.0 + 2.0 * INDEX_HEADROOM)).contains(&ceiling) {
            self.index_bytes = (bytes * (1.0 + INDEX_HEADROOM)) as u64;
        }
    }

    /// In words, each way in which a run of this suite breaks its budget.
    pub fn overruns(&self, run: &Run) -> Vec<String> {
        let spent = costs(run);
        let overrun = |(name, ceiling): (&String, &Costs)| match spent.get(name) {
            Some(costs) => Some(format!("{name}: {}", costs.growth_over(*ceiling, 0.0)?)),
            None => Some(format!("{name}: has a budget, and did not run")),
        };
        let unbudgeted = spent.keys().filter(|name| !self.operations.contains_key(*name));
        (self.operations.iter().filter_map(overrun))
            .chain(unbudgeted.map(|name| format!("{name}: has no budget")))
            .chain(counters::growth("index bytes", self.index_bytes, index_bytes(run), 0.0))
            .collect()
    }
}

fn costs(run: &Run) -> BTreeMap<String, Costs> {
    let right = run.results.iter().filter(|result| result.outcome.is_right());
    right.filter_map(|result| Some((result.operation.clone(), result.work?.into()))).collect()
}

fn index_bytes(run: &Run) -> u64 {
    run.targets.first().map_or(0, |target| target.index.bytes)
}

#[cfg(test)]
mod tests {
    use tiebreak_model::Work;
    use tiebreak_reports::{OperationResult, Outcome};

    use super::*;

    fn run(operations: &[(&str, u64)]) -> Run {
        let result = |&(name, docs_visited): &(&str, u64)| OperationResult {
            work: Some(Work { docs_visited, ..Work::default() }),
            ..OperationResult::new("logs", name, "engine", Outcome::Checked)
        };
        Run { results: operations.iter().map(result).collect(), ..Run::default() }
    }

    #[test]
    fn more_work_and_operations_on_one_side_only_break_the_budget() {
        let mut suite = Budgets::default().suites.remove(0);
        suite.update(&run(&[("gone", 5), ("less", 5), ("more", 5)]));
        let expected = [
            "gone: has a budget, and did not run",
            "more: documents visited 5 → 6",
            "new: has no budget",
        ];
        assert_eq!(suite.overruns(&run(&[("less", 4), ("more", 6), ("new", 1)])), expected);
    }
}
