//! One workload's results, arranged as operations by targets, with their ratios.

use std::collections::HashMap;

use crate::stats::{self, Estimate};
use crate::{OperationRecord, OperationResult, Role, Run, TargetRecord, WorkloadRecord};

pub struct Comparison<'a> {
    pub workload: &'a WorkloadRecord,
    /// The subject first.
    pub targets: Vec<&'a TargetRecord>,
    pub rows: Vec<Row<'a>>,
}

pub struct Row<'a> {
    pub operation: &'a OperationRecord,
    /// One for each target.
    pub cells: Vec<Cell<'a>>,
    /// How many times faster the subject is than the fastest peer that answered rightly.
    pub over_best_peer: Option<Estimate>,
}

pub struct Cell<'a> {
    pub result: Option<&'a OperationResult>,
    /// How many times faster the subject is than this target.
    pub ratio: Option<Estimate>,
}

/// Whether the subject is the slower beyond doubt.
pub(crate) fn is_lost(ratio: Estimate) -> bool {
    ratio.bounds().1 < 1.0
}

impl<'a> Comparison<'a> {
    /// One comparison for each workload of the run.
    pub fn all(run: &'a Run) -> Vec<Self> {
        let workloads = run.workloads.iter();
        workloads.map(|workload| Self::new(run, workload)).collect()
    }

    fn new(run: &'a Run, workload: &'a WorkloadRecord) -> Self {
        let mut targets: Vec<_> =
            (run.targets.iter()).filter(|target| target.workload == workload.name).collect();
        targets.sort_by_key(|target| target.role != Role::Subject);
        let results: HashMap<_, _> = (run.results.iter())
            .filter(|result| result.workload == workload.name)
            .map(|result| ((&result.operation, &result.target), result))
            .collect();
        let row = |operation: &'a OperationRecord| {
            let find =
                |target: &&TargetRecord| results.get(&(&operation.name, &target.target)).copied();
            Row::new(operation, &targets, targets.iter().map(find).collect())
        };
        let rows = workload.operations.iter().map(row).collect();
        Self { workload, targets, rows }
    }

    pub fn peers(&self) -> Vec<&'a TargetRecord> {
        let targets = self.targets.iter().copied();
        targets.filter(|target| target.role == Role::Peer).collect()
    }

    /// The geometric mean of a target's ratios, over the operations that have one.
    pub fn mean_ratio(&self, column: usize) -> Option<Estimate> {
        self.mean(|row| row.cells[column].ratio)
    }

    pub fn mean_over_best_peer(&self) -> Option<Estimate> {
        self.mean(|row| row.over_best_peer)
    }

    /// The rows on which a peer is faster beyond doubt.
    pub fn lost(&self) -> impl Iterator<Item = &Row<'a>> {
        (self.rows.iter()).filter(|row| row.over_best_peer.is_some_and(is_lost))
    }

    fn mean(&self, ratio: impl Fn(&Row) -> Option<Estimate>) -> Option<Estimate> {
        stats::geometric_mean(&self.rows.iter().filter_map(ratio).collect::<Vec<_>>())
    }
}

impl<'a> Row<'a> {
    fn new(
        operation: &'a OperationRecord,
        targets: &[&TargetRecord],
        results: Vec<Option<&'a OperationResult>>,
    ) -> Self {
        let ratio = |result: Option<&OperationResult>| {
            stats::ratio(&result?.samples_nanos, &results[0]?.samples_nanos)
        };
        let cells: Vec<_> = (results.iter().enumerate())
            .map(|(column, &result)| Cell { result, ratio: ratio(result.filter(|_| column > 0)) })
            .collect();
        let over_best_peer = std::iter::zip(&cells, targets)
            .filter(|(_, target)| target.role == Role::Peer)
            .filter_map(|(cell, _)| cell.ratio)
            .min_by(|left, right| left.value.total_cmp(&right.value));
        Self { operation, cells, over_best_peer }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample;

    #[test]
    fn the_ratio_is_against_the_faster_peer_and_never_a_variant() {
        let run = sample::run(&[
            ("newest", [10, 11, 400, 80]),
            ("hourly", [10, 11, 20, 900]),
            ("peers wrong", [10, 11, 0, 0]),
        ]);
        let comparison = &Comparison::all(&run)[0];
        let ratio = |row: &Row| row.over_best_peer.map(|ratio| ratio.value);
        let ratios: Vec<_> = comparison.rows.iter().map(ratio).collect();
        assert_eq!(ratios, [Some(8.0), Some(2.0), None]);
        let mean = comparison.mean_over_best_peer().unwrap();
        assert!((mean.value - 4.0).abs() < 1e-9);
        assert_eq!(comparison.lost().count(), 0);
    }
}
