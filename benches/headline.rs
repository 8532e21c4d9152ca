//! The published cases under criterion, on the generated workloads, checked before they are timed.
//!
//! `TIEBREAK_BENCH_DOCS` sets the size of the corpora.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use tiebreak::cache::Cache;
use tiebreak::session::Session;
use tiebreak::targets::{self, TargetOptions};
use tiebreak_reports::Run;
use tiebreak_workloads::{GeneratorOptions, Workload};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn http_logs(criterion: &mut Criterion) {
    let operations = [
        "hourly_agg_with_filter",
        "hourly_agg_with_filter_and_metrics",
        "desc_sort_timestamp",
        "desc_sort_timestamp_with_filter",
    ];
    bench(criterion, "http_logs", &operations).unwrap();
}

fn big5(criterion: &mut Criterion) {
    let operations = ["range-auto-date-histo", "range-auto-date-histo-with-metrics"];
    bench(criterion, "big5", &operations).unwrap();
}

fn bench(criterion: &mut Criterion, name: &str, operations: &[&str]) -> anyhow::Result<()> {
    let docs = std::env::var("TIEBREAK_BENCH_DOCS").ok().map(|docs| docs.parse()).transpose()?;
    let mut workload = Workload::generate(name, &GeneratorOptions { docs, ..Default::default() })?;
    workload.cases.retain(|case| operations.contains(&case.name.as_str()));
    assert_eq!(workload.cases.len(), operations.len(), "{name} has every operation");
    let specs = ["engine", "engine:off=all", "tantivy"].map(|spec| spec.parse().unwrap());
    let entrants =
        targets::entrants(&specs, &TargetOptions::new(None, Some(Cache::from_environment()?)))?;
    let session = Session::verify(Run::default(), &workload, &entrants)?;

    let mut group = criterion.benchmark_group(name);
    group.sample_size(20).measurement_time(Duration::from_secs(2));
    for (slot, result) in session.run.results.iter().enumerate() {
        let id = BenchmarkId::new(&result.operation, &result.target);
        let contender = session.contender(slot).unwrap_or_else(|| panic!("not right: {result:?}"));
        let mut turns = 0..;
        group.bench_function(id, |bencher| {
            bencher.iter_custom(|count| {
                let samples =
                    turns.by_ref().take(count as usize).map(|turn| contender.sample(turn).unwrap());
                Duration::from_nanos(samples.sum())
            });
        });
    }
    group.finish();
    Ok(())
}

criterion_group!(benches, http_logs, big5);
criterion_main!(benches);
