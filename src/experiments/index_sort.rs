//! What an index sort costs at flush and at merge, and what it does to the columns' bytes.

use tiebreak_engine::Switches;
use tiebreak_model::{IndexStats, MergePolicy, Order};
use tiebreak_reports::stats::{self, Estimate};
use tiebreak_reports::units::count;
use tiebreak_reports::{Axis, Experiment, Unit};
use tiebreak_workloads::{Arrival, GeneratorOptions, TIMESTAMP, Workload};

use super::Outcome;
use super::charts::{add_bar, bars, table};
use super::lab::{Lab, Specimen};

const ROUNDS: usize = 3;
/// The same at any size, since the span decides how many bytes a shuffled timestamp needs.
const SPAN_HOURS: u64 = 48;
const SETUPS: [(Arrival, Option<Order>); 4] = [
    (Arrival::Sorted, None),
    (Arrival::Sorted, Some(Order::Asc)),
    (Arrival::Shuffled, None),
    (Arrival::Shuffled, Some(Order::Asc)),
];
const MERGES: [(&str, &str); 2] =
    [("merge stacked", "stacked"), ("merge interleaved", "interleaved")];

pub fn run(lab: &mut Lab) -> Outcome {
    let mut flushes = bars("Flushing", Axis::linear("Time on all threads", Unit::Nanos));
    let mut columns = bars("The timestamp's packed column", Axis::linear("Size", Unit::Bytes));
    let mut merges = bars("Merging four segments into one", Axis::linear("Time", Unit::Nanos));
    let header = ["Arrival", "Index", "Packed columns", "tantivy columns", "Store", "Whole index"];
    let mut sizes = table("Bytes after the merge", &header);
    for ((arrival, sort), builds) in SETUPS.into_iter().zip(build_in_rounds(lab)?) {
        let arrival = format!("{arrival} arrival");
        let index = sort.map_or("no index sort", |_| "sorted on the timestamp");
        if let Some(took) = stage_time(&builds, "flush") {
            add_bar(&mut flushes, index, &arrival, took);
        }
        for (stage, way) in MERGES {
            if let Some(took) = stage_time(&builds, stage) {
                add_bar(&mut merges, way, &format!("{arrival}, {index}"), took);
            }
        }
        let part = |name: &str| builds[0].bytes_by_part.get(name).copied().unwrap_or(0) as f64;
        let timestamp = part(&format!("packed columns: {TIMESTAMP}"));
        add_bar(&mut columns, index, &arrival, Estimate::exact(timestamp));
        let parts = ["packed columns", "tantivy columns", "store"].map(part);
        let bytes = parts.into_iter().chain([builds[0].bytes as f64]);
        let cells = bytes.map(|bytes| Unit::Bytes.print(bytes));
        sizes.rows.push([arrival, index.to_owned()].into_iter().chain(cells).collect());
    }
    Ok(vec![Experiment {
        title: "Index sorting and merges".into(),
        description: format!(
            "{} log lines of two days are flushed as four segments and merged into one, {ROUNDS} times for \
             each set-up. A sorted index stacks segments that do not overlap and interleaves those \
             that do. Sorting narrows the timestamps of a block, which shrinks their column; the \
             sort key is a column of its own, among tantivy's.",
            count(lab.sizes.builds)
        ),
        charts: vec![flushes, columns, merges],
        tables: vec![sizes],
        ..Experiment::default()
    }])
}

/// The figures of each set-up's builds. Set-ups take turns, so that drift falls on all alike.
fn build_in_rounds(lab: &Lab) -> anyhow::Result<[Vec<IndexStats>; 4]> {
    let mut specimens: [Option<Specimen>; 4] = Default::default();
    let mut builds: [Vec<IndexStats>; 4] = Default::default();
    for _ in 0..ROUNDS {
        for (place, (arrival, index_sort)) in SETUPS.into_iter().enumerate() {
            let specimen = match specimens[place].take() {
                Some(earlier) => earlier.rebuilt()?,
                None => merged(GeneratorOptions {
                    arrival,
                    index_sort,
                    docs_per_hour: Some(lab.sizes.builds.div_ceil(SPAN_HOURS)),
                    ..lab.shape(lab.sizes.builds)
                })?,
            };
            // A build's time counts only if its index gives right answers.
            for name in ["desc_sort_timestamp_with_filter", "hourly_stats_with_filter"] {
                let search = specimen.case(name)?.search;
                specimen.with(Switches::ALL_ON).answer(&search)?;
            }
            builds[place].push(specimen.index.stats());
            specimens[place] = Some(specimen);
        }
    }
    Ok(builds)
}

fn merged(shape: GeneratorOptions) -> anyhow::Result<Specimen> {
    let mut workload = Workload::generate("http_logs", &shape)?;
    let layout = &mut workload.dataset.layout;
    layout.split_every = 4 * layout.flush_every;
    layout.merge = MergePolicy::Force;
    Specimen::build(workload)
}

fn stage_time(builds: &[IndexStats], stage: &str) -> Option<Estimate> {
    let took = |build: &IndexStats| Some(vec![*build.nanos_by_stage.get(stage)?]);
    stats::median(&Vec::from_iter(builds.iter().filter_map(took)))
}
