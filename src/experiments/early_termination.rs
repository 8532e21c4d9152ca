//! Newest-k on a sorted index, against k and against the size of the corpus.

use serde_json::json;
use tiebreak_engine::Switches;
use tiebreak_model::Order;
use tiebreak_reports::units::count;
use tiebreak_reports::{Axis, Claim, Experiment, Measurement, Unit};
use tiebreak_workloads::{Case, GeneratorOptions, TIMESTAMP};

use super::Outcome;
use super::charts::{add_point, lines, time_axis};
use super::lab::{Lab, NO_SKIPPING, Specimen, Timed};

const SERIES: [&str; 4] = [
    "no skipping",
    "early termination alone",
    "every optimisation",
    "every optimisation, no index sort",
];

pub fn run(lab: &mut Lab) -> Outcome {
    let [.., largest] = lab.sizes.ladder;
    let documents = Axis::log("Documents", Unit::Number);
    let mut by_size = lines("Newest 10, by the size of the corpus", documents, time_axis());
    let title = format!("Newest k of {} documents", count(largest));
    let mut by_k = lines(&title, Axis::log("k", Unit::Number), time_axis());
    let mut measurements = Vec::new();
    for docs in lab.sizes.ladder {
        let shape = GeneratorOptions { index_sort: Some(Order::Desc), ..lab.shape(docs) };
        let sorted = Specimen::generate("http_logs", &shape)?;
        let unsorted = Specimen::generate("http_logs", &lab.shape(docs))?;
        let timed = newest(lab, 10, &sorted, &unsorted)?;
        for (series, timed) in SERIES.iter().zip(&timed) {
            add_point(&mut by_size, series, docs as f64, timed.median());
        }
        if docs < largest {
            continue;
        }
        measurements.push(Measurement {
            claim: Claim::EarlyTermination,
            estimate: timed[0].over(&timed[1]),
            basis: format!(
                "newest 10 on a sorted index, early termination alone against no skipping; \
                 http_logs, {} documents",
                count(docs)
            ),
        });
        for k in [1, 10, 100, 1_000, 10_000] {
            for (series, timed) in SERIES.iter().zip(newest(lab, k, &sorted, &unsorted)?) {
                add_point(&mut by_k, series, f64::from(k), timed.median());
            }
        }
    }
    Ok(vec![Experiment {
        title: "Early termination".into(),
        description: "The newest k log lines, without a total or their source, on an index sorted \
            newest first. With no skipping, every timestamp is compared, a block at a time. The \
            last series has no index sort, and relies on the skip index and split pruning."
            .into(),
        charts: vec![by_k, by_size],
        measurements,
        ..Experiment::default()
    }])
}

fn newest(
    lab: &mut Lab,
    k: u32,
    sorted: &Specimen,
    unsorted: &Specimen,
) -> anyhow::Result<[Timed; 4]> {
    let body = json!({
        "size": k,
        "sort": [{TIMESTAMP: "desc"}],
        "track_total_hits": false,
        "_source": false,
    });
    let alone = Switches { early_termination: true, ..NO_SKIPPING };
    let settings = [
        sorted.with(NO_SKIPPING),
        sorted.with(alone),
        sorted.with(Switches::ALL_ON),
        unsorted.with(Switches::ALL_ON),
    ];
    lab.time(&Case::new(format!("newest {k}"), body), settings)
}
