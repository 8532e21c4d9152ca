//! Split pruning, when the total has to be exact and when a lower bound will do.

use serde_json::json;
use tiebreak_engine::Switches;
use tiebreak_reports::units::count;
use tiebreak_reports::{Claim, Experiment, Measurement};
use tiebreak_workloads::{Case, TIMESTAMP, Workload};

use super::Outcome;
use super::charts::{add_bar, bars, table, time_axis};
use super::lab::{Lab, NO_SKIPPING, Specimen};

const SPLITS: u64 = 16;
const SERIES: [&str; 3] = ["no skipping", "split pruning alone", "every optimisation"];
/// The first is the one that the claim is measured on.
const QUERIES: [(&str, &str); 2] =
    [("status 200", "status:200"), ("size 20 to 2,000", "size:[20 TO 2000]")];

pub fn run(lab: &mut Lab) -> Outcome {
    let docs = lab.sizes.logs;
    let mut workload = Workload::generate("http_logs", &lab.shape(docs))?;
    workload.dataset.layout.flush_every = docs.div_ceil(SPLITS);
    workload.dataset.layout.split_every = docs.div_ceil(SPLITS);
    let logs = Specimen::build(workload)?;
    let alone = Switches { split_pruning: true, ..NO_SKIPPING };
    let mut chart = bars("Newest 10", time_axis());
    let header = ["Request", "Searched", "Only counted", "Skipped"];
    let mut splits = table("Splits, with split pruning alone", &header);
    let mut measurements = Vec::new();
    for (filter, query) in QUERIES {
        for (total, count_all) in [("exact total", true), ("lower bound", false)] {
            let name = format!("{filter}, {total}");
            let body = json!({"query": query, "sort_by": TIMESTAMP, "max_hits": 10, "count_all": count_all});
            let settings = [NO_SKIPPING, alone, Switches::ALL_ON].map(|on| logs.with(on));
            let timed = lab.time(&Case::new(&name, body), settings)?;
            for (series, timed) in SERIES.iter().zip(&timed) {
                add_bar(&mut chart, series, &name, timed.median());
            }
            if measurements.is_empty() {
                measurements.push(Measurement {
                    claim: Claim::SplitPruning,
                    estimate: timed[0].over(&timed[1]),
                    basis: format!(
                        "newest 10 with {name}, pruning alone against no skipping; \
                         http_logs, {} documents in {SPLITS} splits",
                        count(docs)
                    ),
                });
            }
            let work = timed[1].work;
            let counters = [work.splits_searched, work.splits_counted, work.splits_skipped];
            splits.rows.push([name].into_iter().chain(counters.map(count)).collect());
        }
    }
    Ok(vec![Experiment {
        title: "Split pruning".into(),
        description: format!(
            "The newest 10 of {} log lines in {SPLITS} splits, with no index sort. A split that \
             cannot hold a hit is only counted when the total must be exact, and is skipped when a \
             lower bound will do.",
            count(docs)
        ),
        charts: vec![chart],
        tables: vec![splits],
        measurements,
    }])
}
