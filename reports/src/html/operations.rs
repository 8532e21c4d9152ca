//! A workload's part of the page: its table, its chart, its targets, and each operation in detail.

use serde::Serialize;
use tiebreak_model::Work;

use super::chart::Figure;
use super::grid::{Cell, Grid, Tone};
use crate::comparison::{self, Comparison, Row};
use crate::stats::{self, Estimate};
use crate::units::{count, plural};
use crate::*;

/// The points on a distribution's curve.
const CURVE_POINTS: usize = 51;

#[derive(Serialize)]
pub struct WorkloadView {
    name: String,
    description: String,
    table: Grid,
    chart: Option<Figure>,
    targets: Grid,
    parts: Grid,
    operations: Vec<OperationView>,
}

#[derive(Serialize)]
struct OperationView {
    id: String,
    name: String,
    shape: String,
    distribution: Option<Figure>,
    times: Grid,
    work: Grid,
    request: String,
    plans: Vec<(String, Vec<String>)>,
}

impl WorkloadView {
    /// `number` keeps the ids of its operations apart from those of other workloads.
    pub fn new(comparison: &Comparison, number: usize) -> Self {
        let Comparison { workload, targets, rows } = comparison;
        let id = |row: usize| format!("operation-{number}-{row}");
        let is_timed = rows.iter().flat_map(results).any(|result| result.median_nanos.is_some());
        let mut description = format!(
            "{} documents on {}",
            count(workload.docs),
            plural(workload.shards as usize, "shard")
        );
        description +=
            &workload.seed.map_or(".".into(), |seed| format!(", generated from seed {seed}."));
        if let [subject, _, ..] = targets[..]
            && is_timed
        {
            description += &format!(
                " Times are medians. Each ratio says how many times faster {} is, above its 95% interval.",
                subject.target
            );
        }
        let operation = |(index, row)| OperationView::new(row, id(index));
        Self {
            name: workload.name.clone(),
            description,
            table: table(comparison, is_timed, id),
            chart: is_timed.then(|| Figure::wide(&overview(comparison))),
            targets: target_table(targets),
            parts: part_table(targets),
            operations: rows.iter().enumerate().map(operation).collect(),
        }
    }
}

fn results<'a>(row: &Row<'a>) -> impl Iterator<Item = &'a OperationResult> {
    row.cells.iter().filter_map(|cell| cell.result)
}

fn table(comparison: &Comparison, is_timed: bool, id: impl Fn(usize) -> String) -> Grid {
    let has_ratio = |column: usize| column > 0 && is_timed;
    let has_best = comparison.peers().len() > 1 && is_timed;
    let mut header = vec!["Operation"];
    let mut footer = vec![Cell::text("Geometric mean")];
    for (column, target) in comparison.targets.iter().enumerate() {
        header.push(&target.target);
        footer.push(Cell::default());
        if has_ratio(column) {
            header.push("ratio");
            footer.push(Cell::estimate(Unit::Ratio, comparison.mean_ratio(column)));
        }
    }
    if has_best {
        header.push("ratio to the faster peer");
        footer.push(Cell::estimate(Unit::Ratio, comparison.mean_over_best_peer()));
    }
    let row = |(index, row): (usize, &Row)| {
        let mut cells = vec![Cell::text(&row.operation.name).link(id(index))];
        for (column, cell) in row.cells.iter().enumerate() {
            cells.push(time_cell(cell));
            cells.extend(has_ratio(column).then(|| ratio_cell(cell.ratio)));
        }
        cells.extend(has_best.then(|| ratio_cell(row.over_best_peer)));
        cells
    };
    let mut grid = Grid::new(header, 1).with_rows(comparison.rows.iter().enumerate().map(row));
    if is_timed && comparison.targets.len() > 1 {
        grid.footer = footer;
    }
    grid
}

/// Flags a ratio by which the subject is clearly the slower.
fn ratio_cell(ratio: Option<Estimate>) -> Cell {
    let cell = Cell::estimate(Unit::Ratio, ratio).stressed();
    match ratio {
        Some(ratio) if crate::comparison::is_lost(ratio) => cell.tone(Tone::Doubtful),
        _ => cell,
    }
}

fn time_cell(cell: &comparison::Cell) -> Cell {
    let Some(result) = cell.result else {
        return Cell::default();
    };
    match result.median_nanos {
        None => Cell::outcome(result.outcome),
        median => {
            Cell::amount(Unit::Nanos, median).note(result.rewrite.clone().unwrap_or_default())
        }
    }
}

fn overview(comparison: &Comparison) -> Chart {
    let series = |(column, target): (usize, &&TargetRecord)| {
        let point = |(x, row): (usize, &Row)| {
            let y = stats::median(&row.cells[column].result?.samples_nanos)?;
            Some(Point { x: x as f64, y })
        };
        let points = comparison.rows.iter().enumerate().filter_map(point).collect();
        Series { name: target.target.clone(), points }
    };
    let categories = comparison.rows.iter().map(|row| row.operation.name.clone()).collect();
    Chart {
        title: "Median time of each operation. Left is faster".into(),
        kind: ChartKind::Bars { categories },
        x: Axis::linear("Operation", Unit::Number),
        y: Axis::log("Median time", Unit::Nanos),
        series: comparison.targets.iter().enumerate().map(series).collect(),
    }
}

fn target_table(targets: &[&TargetRecord]) -> Grid {
    let known = |value: u64| (value > 0).then_some(value);
    let row = |record: &&TargetRecord| {
        let TargetRecord { info, index, .. } = record;
        let rules = format!("{:?} rules", info.rules);
        vec![
            Cell::text(&record.target).note(&info.version),
            Cell::text(&info.setup).note(rules),
            Cell::amount(Unit::Nanos, known(index.load_nanos)).note(if index.cached {
                "built earlier"
            } else {
                ""
            }),
            Cell::amount(Unit::Bytes, record.load_memory_bytes),
            Cell::amount(Unit::Bytes, known(index.bytes)),
            Cell::amount(Unit::Number, known(index.segments)),
        ]
    };
    let header = ["Target", "Threads and caches", "Load", "Memory to load", "Index", "Segments"];
    Grid::new(header, 2).titled("Targets").with_rows(targets.iter().map(row))
}

fn part_table(targets: &[&TargetRecord]) -> Grid {
    let Some(TargetRecord { target, index, .. }) = targets.first() else {
        return Grid::default();
    };
    // The parts named after a field are counted again in their structure's total.
    let parts = index.bytes_by_part.iter().filter(|(part, _)| !part.contains(": "));
    let row = |(part, &bytes): (&String, &u64)| {
        let share = Estimate::exact(bytes as f64 / index.bytes.max(1) as f64);
        vec![
            Cell::text(part),
            Cell::amount(Unit::Bytes, Some(bytes)),
            Cell::estimate(Unit::Share, Some(share)),
        ]
    };
    (Grid::new(["Structure", "Size", "Share"], 1))
        .titled(&format!("What the index of {target} holds"))
        .with_rows(parts.map(row))
}

impl OperationView {
    fn new(row: &Row, id: String) -> Self {
        let OperationRecord { name, search, variants, pages } = row.operation;
        let mut request = format!("{:#}", search.body);
        for (key, value) in &search.params {
            request = format!("{key}={value}\n{request}");
        }
        let planned = results(row).filter(|result| !result.plan.is_empty());
        Self {
            id,
            name: name.clone(),
            shape: format!("{}, {}", plural(*variants, "variant"), plural(*pages, "page")),
            distribution: distribution(row),
            times: time_table(row),
            work: work_table(row),
            request,
            plans: planned.map(|result| (result.target.clone(), result.plan.clone())).collect(),
        }
    }
}

fn distribution(row: &Row) -> Option<Figure> {
    let curve = |result: &OperationResult| {
        let mut samples = result.samples_nanos.concat();
        samples.sort_unstable();
        let point = |step: usize| {
            let rank = (step * samples.len().checked_sub(1)?).div_ceil(CURVE_POINTS - 1);
            let y = Estimate::exact(step as f64 / (CURVE_POINTS - 1) as f64);
            Some(Point { x: samples[rank] as f64, y })
        };
        Series {
            name: result.target.clone(),
            points: (0..CURVE_POINTS).filter_map(point).collect(),
        }
    };
    let chart = Chart {
        title: "Latency distribution".into(),
        kind: ChartKind::Lines,
        x: Axis::log("Time", Unit::Nanos),
        y: Axis::linear("Samples at least this fast", Unit::Share),
        series: results(row).map(curve).collect(),
    };
    (chart.series.iter().any(|series| !series.points.is_empty())).then(|| Figure::new(&chart))
}

fn time_table(row: &Row) -> Grid {
    let line = |result: &OperationResult| {
        let remark = result.reason.as_ref().or(result.rewrite.as_ref());
        let median = stats::median(&result.samples_nanos);
        vec![
            Cell::text(&result.target).note(remark.cloned().unwrap_or_default()),
            median.map_or(Cell::outcome(result.outcome), |_| Cell::estimate(Unit::Nanos, median)),
            Cell::amount(Unit::Nanos, result.p90_nanos),
            Cell::amount(Unit::Nanos, result.p99_nanos),
            Cell::count(result.samples_nanos.iter().map(Vec::len).sum::<usize>() as u64),
        ]
    };
    Grid::new(["Target", "Median", "p90", "p99", "Samples"], 1).with_rows(results(row).map(line))
}

fn work_table(row: &Row) -> Grid {
    type Counter = fn(&Work) -> u64;
    let counters: [(&str, Counter); 7] = [
        ("Splits searched", |work| work.splits_searched),
        ("counted", |work| work.splits_counted),
        ("skipped", |work| work.splits_skipped),
        ("Blocks scanned", |work| work.blocks_scanned),
        ("counted", |work| work.blocks_counted),
        ("skipped", |work| work.blocks_skipped),
        ("Documents visited", |work| work.docs_visited),
    ];
    let line = |result: &OperationResult| {
        let work = result.work?;
        let figures = counters.map(|(_, counter)| Cell::count(counter(&work)));
        Some([Cell::text(&result.target)].into_iter().chain(figures).collect())
    };
    let header = ["Target"].into_iter().chain(counters.map(|(name, _)| name));
    (Grid::new(header, 1).titled("Work, over all variants and pages"))
        .with_rows(results(row).filter_map(line))
}
