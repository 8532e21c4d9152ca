//! What the skip index gains against documents per bucket, and each counting shortcut on its own.

use serde_json::json;
use tiebreak_engine::Switches;
use tiebreak_model::AggregationResult;
use tiebreak_model::limits::MAX_BUCKETS;
use tiebreak_reports::stats;
use tiebreak_reports::units::count;
use tiebreak_reports::{Axis, Claim, Experiment, Measurement, Unit};
use tiebreak_workloads::{Arrival, Case, DOCS_PER_HOUR, GeneratorOptions, TIMESTAMP};

use super::charts::{Comparisons, add_point, cell, lines, table};
use super::lab::{Lab, Specimen};
use super::{Outcome, popcount};

const INTERVAL_SECONDS: [u64; 7] = [2, 10, 60, 300, 1_200, 3_600, 14_400];
const HOURLY: [&str; 3] =
    ["hourly_agg", "hourly_agg_with_filter", "hourly_agg_with_filter_and_metrics"];
const NO_SKIP_INDEX: Switches = Switches { skip_index: false, ..Switches::ALL_ON };

pub fn run(lab: &mut Lab) -> Outcome {
    let docs = lab.sizes.logs;
    let chart = |title| {
        let per_bucket = Axis::log("Documents per bucket", Unit::Number);
        lines(title, per_bucket, Axis::log("Speed-up", Unit::Ratio))
    };
    let mut over_all = chart("Every optimisation, against off=all");
    let mut over_skip = chart("The skip index alone: against off=skip_index");
    let header = ["Documents per bucket", "Time with the skip index, over the time without"];
    let mut cost = table("The skip index on shuffled data", &header);
    let mut shortcuts = Vec::new();
    for arrival in Arrival::ALL {
        let shape = GeneratorOptions { arrival, ..lab.shape(docs) };
        let logs = Specimen::generate("http_logs", &shape)?;
        let series = arrival.to_string();
        // The quietest hours fill buckets at half the mean rate.
        let fits = |seconds: &u64| 2 * docs * 3_600 / DOCS_PER_HOUR / seconds < MAX_BUCKETS as u64;
        for case in INTERVAL_SECONDS.into_iter().filter(fits).map(histogram) {
            let per_bucket = docs / bucket_count(&logs, &case)?;
            let settings = [Switches::ALL_ON, Switches::ALL_OFF, NO_SKIP_INDEX];
            let [on, off, no_skip] = lab.time(&case, settings.map(|on| logs.with(on)))?;
            add_point(&mut over_all, &series, per_bucket as f64, off.over(&on));
            add_point(&mut over_skip, &series, per_bucket as f64, no_skip.over(&on));
            if arrival == Arrival::Shuffled {
                cost.rows.push(vec![count(per_bucket), cell(Unit::Ratio, on.over(&no_skip))]);
            }
        }
        if arrival == Arrival::NearlySorted {
            shortcuts.push(each_shortcut(lab, &logs)?);
        }
    }
    let sweep = Experiment {
        title: "Documents per bucket".into(),
        description: format!(
            "A date histogram of the status-200 lines among {}, with intervals from seconds to \
             hours and no index sort. The skip index counts a block of 4,096 documents unread only \
             if it lies in one bucket, so its gain goes when buckets are smaller than blocks. On \
             shuffled data every block is read, and its bounds help only when there are so few \
             buckets that a SIMD pass for each beats looking values up.",
            count(docs)
        ),
        charts: vec![over_all, over_skip],
        tables: vec![cost],
        ..Experiment::default()
    };
    Ok([sweep].into_iter().chain(shortcuts).collect())
}

fn histogram(seconds: u64) -> Case {
    let buckets = json!({"field": TIMESTAMP, "fixed_interval": format!("{seconds}s")});
    let body = json!({
        "size": 0,
        "query": {"term": {"status": 200}},
        "aggs": {"over_time": {"date_histogram": buckets}},
    });
    Case::new(format!("buckets of {seconds} s"), body)
}

fn bucket_count(logs: &Specimen, case: &Case) -> anyhow::Result<u64> {
    let (answer, _) = logs.with(Switches::ALL_ON).answer(&case.search)?;
    match &answer.response.aggregations[..] {
        [AggregationResult::Buckets(buckets)] => Ok(buckets.len().max(1) as u64),
        _ => unreachable!("the judge has checked the shape of the answer"),
    }
}

fn each_shortcut(lab: &mut Lab, logs: &Specimen) -> anyhow::Result<Experiment> {
    let mut rows = Comparisons::new("Median times", "Without", "With");
    let rewrite_alone = Switches { filter_rewrite: true, ..Switches::ALL_OFF };
    let settings = [Switches::ALL_OFF, rewrite_alone].map(|on| logs.with(on));
    let timed = lab.time(&logs.case(HOURLY[0])?, settings)?;
    let rewrite = rows.add("Filter rewrite: hourly_agg", timed);

    let mut gains = Vec::new();
    for name in HOURLY {
        let settings = [NO_SKIP_INDEX, Switches::ALL_ON].map(|on| logs.with(on));
        let timed = lab.time(&logs.case(name)?, settings)?;
        gains.push(rows.add(&format!("Skip index: {name}"), timed));
    }
    let throughput = stats::geometric_mean(&gains).expect("there are three gains");
    let popcount = rows.add("Popcount: counting status 200", popcount::time(lab, logs)?);

    let measurement = |claim, estimate, basis: &str| Measurement {
        claim,
        estimate,
        basis: format!("{basis}; http_logs, {} documents", count(logs.docs())),
    };
    Ok(Experiment {
        title: "One shortcut at a time".into(),
        description: "The filter rewrite is turned on alone, against off=all. The skip index is \
            turned off alone. The popcount row is the counting step by itself, not a whole \
            request: the engine's block masks are counted a word at a time, or walked bit by bit."
            .into(),
        tables: vec![rows.0],
        measurements: vec![
            measurement(
                Claim::FilterRewrite,
                rewrite,
                "hourly_agg, the rewrite alone against off=all",
            ),
            measurement(
                Claim::HistogramThroughput,
                throughput,
                "geometric mean of three hourly histograms from one client, against off=skip_index",
            ),
            measurement(
                Claim::Popcount,
                popcount,
                "the counting step alone, not a whole request, against walking the same masks",
            ),
        ],
        ..Experiment::default()
    })
}
