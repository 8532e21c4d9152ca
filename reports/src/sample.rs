//! Made-up runs for this crate's tests.

use tiebreak_model::{IndexStats, Promises, Rules, Search, TargetInfo};

use crate::*;

const TARGETS: [(&str, Role); 4] = [
    ("engine", Role::Subject),
    ("engine:off=all", Role::Variant),
    ("tantivy", Role::Peer),
    ("http://localhost:9200", Role::Peer),
];

/// A run of `http_logs` with each operation's time on each target. Zero is a wrong answer.
pub fn run(operations: &[(&str, [u64; 4])]) -> Run {
    let name = "http_logs";
    let mut run = Run::default();
    let mut workload = WorkloadRecord { name: name.into(), ..WorkloadRecord::default() };
    run.targets.extend(TARGETS.map(|(target, role)| TargetRecord {
        workload: name.into(),
        target: target.into(),
        role,
        info: TargetInfo {
            version: "1".into(),
            rules: Rules::Reference,
            promises: Promises::ALL,
            setup: "one thread".into(),
        },
        index: IndexStats::default(),
        load_memory_bytes: None,
    }));
    for &(operation, times) in operations {
        workload.operations.push(OperationRecord {
            name: operation.into(),
            search: Search::new(serde_json::json!({ "query": operation })),
            variants: 1,
            pages: 1,
        });
        for ((target, _), nanos) in TARGETS.into_iter().zip(times) {
            let mut result = OperationResult::new(name, operation, target, Outcome::Wrong);
            if nanos > 0 {
                result.set_samples(vec![vec![nanos; 5]; 4]);
            }
            run.results.push(result);
        }
    }
    run.workloads.push(workload);
    run
}
