//! Four shards against one, and the published `big5` operations, which share an index with that.

use tiebreak_engine::Switches;
use tiebreak_reports::units::count;
use tiebreak_reports::{Claim, Experiment, Measurement, Table, Unit};

use super::Outcome;
use super::charts::{Comparisons, cell, table};
use super::lab::{Lab, Specimen};

const SHARDS: u32 = 4;
const LOGS_OPERATIONS: [&str; 6] = [
    "hourly_agg_with_filter_and_metrics",
    "hourly_stats_with_filter",
    "multi_term_agg",
    "desc_sort_timestamp",
    "desc_sort_timestamp_with_filter",
    "desc_sort_size",
];
const BIG5_OPERATIONS: [&str; 4] = [
    "range-with-metrics",
    "range-auto-date-histo-with-metrics",
    "terms-significant-2",
    "sort_numeric_desc",
];
const PUBLISHED: [(&str, Claim); 2] = [
    ("range-auto-date-histo", Claim::RangeAutoDate),
    ("range-auto-date-histo-with-metrics", Claim::RangeAutoDateMetrics),
];

pub fn run(lab: &mut Lab) -> Outcome {
    let logs = Specimen::generate("http_logs", &lab.shape(lab.sizes.logs))?;
    let of_logs = compare(lab, &logs, &LOGS_OPERATIONS)?;
    drop(logs);
    let big5 = Specimen::generate("big5", &lab.shape(lab.sizes.big5))?;
    let cost = Experiment {
        title: "The cost of shards".into(),
        description: "The same documents on one shard and on four, routed by id, in one process. \
            Each shard has as many segments as the single one, a quarter of the size."
            .into(),
        tables: vec![of_logs, compare(lab, &big5, &BIG5_OPERATIONS)?],
        ..Experiment::default()
    };
    Ok(vec![published(lab, &big5)?, cost])
}

fn data(specimen: &Specimen) -> String {
    format!("{}, {} documents", specimen.workload.name, count(specimen.docs()))
}

fn compare(lab: &mut Lab, single: &Specimen, operations: &[&str]) -> anyhow::Result<Table> {
    let sharded = single.sharded(SHARDS, None)?;
    let header = ["Operation", "One shard", "Four shards", "Ratio", "Difference"];
    let mut rows = table(&data(single), &header);
    for &name in operations {
        let settings = [single, &sharded].map(|specimen| specimen.with(Switches::ALL_ON));
        let [one, four] = lab.time(&single.case(name)?, settings)?;
        let (before, after) = (one.median().value, four.median().value);
        let sign = if after < before { '-' } else { '+' };
        rows.rows.push(vec![
            name.to_owned(),
            Unit::Nanos.print(before),
            Unit::Nanos.print(after),
            cell(Unit::Ratio, four.over(&one)),
            format!("{sign}{}", Unit::Nanos.print((after - before).abs())),
        ]);
    }
    Ok(rows)
}

fn published(lab: &mut Lab, big5: &Specimen) -> anyhow::Result<Experiment> {
    let mut rows = Comparisons::new(&data(big5), "off=all", "engine");
    let mut measurements = Vec::new();
    for (name, claim) in PUBLISHED {
        let settings = [Switches::ALL_OFF, Switches::ALL_ON].map(|on| big5.with(on));
        measurements.push(Measurement {
            claim,
            estimate: rows.add(name, lab.time(&big5.case(name)?, settings)?),
            basis: format!("median against off=all; {}", data(big5)),
        });
    }
    Ok(Experiment {
        title: "Automatic date histograms".into(),
        description: "The two published big5 operations, for a run of another workload. \
            `tiebreak run big5` times them at full size, and beside tantivy."
            .into(),
        tables: vec![rows.0],
        measurements,
        ..Experiment::default()
    })
}
