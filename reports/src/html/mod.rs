//! The report: one HTML file that needs no network.

mod chart;
mod grid;
mod operations;
mod scale;
mod summary;
mod trend;

use std::collections::BTreeMap;

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use crate::comparison::Comparison;
use crate::units::plural;
use crate::{Experiment, Finding, Hunt, LoadResult, Run, Unit};
use chart::Figure;
use grid::{Cell, Grid};
use operations::WorkloadView;
use trend::TrendView;

/// Only what is drawn by [`Figure`] and these two files reaches the page unescaped.
const STYLE: &str = include_str!("report.css");
const SCRIPT: &str = include_str!("report.js");

#[derive(Serialize)]
struct Page<'a> {
    style: &'static str,
    script: &'static str,
    title: String,
    subtitle: String,
    cards: Vec<summary::Card>,
    warnings: Vec<&'a str>,
    gates: Vec<Grid>,
    claims: summary::ClaimsView,
    trend: Option<TrendView>,
    findings: Vec<FindingView<'a>>,
    coverage: Vec<Grid>,
    workloads: Vec<WorkloadView>,
    loads: Vec<Grid>,
    experiments: Vec<ExperimentView<'a>>,
    set_ups: Vec<SetUp<'a>>,
    csv: String,
}

#[derive(Serialize)]
struct FindingView<'a> {
    #[serde(flatten)]
    finding: &'a Finding,
    diff_lines: Vec<&'a str>,
    request_text: String,
}

#[derive(Serialize)]
struct ExperimentView<'a> {
    title: &'a str,
    description: &'a str,
    figures: Vec<Figure>,
    tables: Vec<Grid>,
}

#[derive(Serialize)]
struct SetUp<'a> {
    command: &'a str,
    facts: Vec<(&'static str, String)>,
}

/// Draws the report. Of runs that repeat one another, the latest is shown in full.
pub fn render(runs: &[Run]) -> String {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    let template = include_str!("report.html");
    let page = environment.render_named_str("report.html", template, Serde(Page::new(runs)));
    page.expect("the template fits the page") + "\n"
}

impl<'a> Page<'a> {
    fn new(all: &'a [Run]) -> Self {
        let mut in_order: Vec<_> = all.iter().collect();
        in_order.sort_by_key(|run| &run.started);
        let runs = latest_of_each_kind(&in_order);
        let comparisons: Vec<_> = runs.iter().flat_map(|run| Comparison::all(run)).collect();
        let hunts = || runs.iter().filter_map(|run| run.hunt.as_ref());

        let mut subjects: Vec<_> = comparisons.iter().map(|c| c.workload.name.clone()).collect();
        subjects.extend(hunts().map(|hunt| format!("a hunt on {}", hunt.target)));
        subjects.dedup();
        let mut warnings: Vec<_> =
            runs.iter().flat_map(|run| &run.warnings).map(String::as_str).collect();
        let is_timed = |run: &Run| run.results.iter().any(|result| result.median_nanos.is_some());
        if runs.iter().any(|run| run.machine.debug_build && is_timed(run)) {
            warnings
                .insert(0, "tiebreak was not built with --release, so these times mean little.");
        }
        let loaded = runs.iter().filter(|run| !run.loads.is_empty());
        let workload = |(number, comparison)| WorkloadView::new(comparison, number);
        Self {
            style: STYLE,
            script: SCRIPT,
            title: subjects.join(", "),
            subtitle: runs.first().map_or(String::new(), |run| {
                format!(
                    "{} · {}, {}",
                    moment(run),
                    run.machine.cpu,
                    plural(run.machine.cores, "core")
                )
            }),
            cards: summary::cards(&runs, &comparisons),
            warnings,
            gates: runs
                .iter()
                .filter_map(|run| run.gate.as_ref())
                .map(summary::gate_table)
                .collect(),
            claims: summary::claims(&runs),
            trend: (all.len() > 1).then(|| TrendView::new(&in_order)),
            findings: runs.iter().flat_map(|run| &run.findings).map(FindingView::new).collect(),
            coverage: hunts().flat_map(coverage).collect(),
            workloads: comparisons.iter().enumerate().map(workload).collect(),
            loads: loaded.map(|run| Grid::of_table(&LoadResult::table(&run.loads))).collect(),
            experiments: (runs.iter().find(|run| !run.experiments.is_empty()))
                .map_or(Vec::new(), |run| {
                    run.experiments.iter().map(ExperimentView::new).collect()
                }),
            set_ups: runs.iter().map(|run| SetUp::new(run)).collect(),
            csv: crate::csv::render(all),
        }
    }
}

/// Newest first, without the runs that a later one repeats on the same workloads and targets.
fn latest_of_each_kind<'a>(in_order: &[&'a Run]) -> Vec<&'a Run> {
    let kind = |run: &'a Run| {
        let targets = run.targets.iter().map(|target| (&target.workload, &target.target));
        (targets.collect::<Vec<_>>(), run.hunt.as_ref().map(|hunt| (&hunt.target, run.seed)))
    };
    let mut latest: Vec<&Run> = Vec::new();
    for &run in in_order.iter().rev() {
        if latest.iter().all(|&later| kind(later) != kind(run)) {
            latest.push(run);
        }
    }
    latest
}

/// The start of a run, to the minute.
fn moment(run: &Run) -> String {
    let minute = run.started.get(.."2000-01-01T00:00".len());
    minute.map_or(run.started.clone(), |minute| minute.replace('T', " ") + " UTC")
}

fn coverage(hunt: &Hunt) -> [Grid; 2] {
    let table = |title, column, counts: &BTreeMap<String, u64>| {
        let rows = counts.iter().map(|(name, &count)| vec![Cell::text(name), Cell::count(count)]);
        Grid::new([column, "Times"], 1).titled(title).with_rows(rows)
    };
    [
        table("Exercised", "Feature", &hunt.exercised),
        table("Unsupported", "Reason", &hunt.unsupported),
    ]
}

impl<'a> FindingView<'a> {
    fn new(finding: &'a Finding) -> Self {
        Self {
            finding,
            diff_lines: finding.diff.lines().collect(),
            request_text: format!("{:#}", finding.request),
        }
    }
}

impl<'a> ExperimentView<'a> {
    fn new(experiment: &'a Experiment) -> Self {
        Self {
            title: &experiment.title,
            description: &experiment.description,
            figures: experiment.charts.iter().map(Figure::new).collect(),
            tables: experiment.tables.iter().map(Grid::of_table).collect(),
        }
    }
}

impl<'a> SetUp<'a> {
    fn new(run: &'a Run) -> Self {
        let machine = &run.machine;
        let facts = vec![
            ("Processor", format!("{}, {}", machine.cpu, plural(machine.cores, "core"))),
            ("Memory", Unit::Bytes.print(machine.memory_bytes as f64)),
            ("System", machine.os.clone()),
            ("Load average at the start", format!("{:.2}", machine.load_average)),
            ("tiebreak", run.version.clone()),
            ("Started", moment(run)),
            ("Took", Unit::Nanos.print(run.elapsed_nanos as f64)),
            ("Peak memory of tiebreak", Unit::Bytes.print_known(run.peak_memory_bytes)),
            ("Seed", run.seed.to_string()),
        ];
        Self { command: &run.command, facts }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::Estimate;
    use crate::*;

    const HOSTILE: &str = "</text></svg></textarea><img src=x onerror=\"alert(1)\">";

    fn chart(kind: ChartKind, y: Axis, values: &[f64]) -> Chart {
        let point = |(x, &y): (usize, &f64)| Point { x: x as f64, y: Estimate::exact(y) };
        let points = values.iter().enumerate().map(point).collect();
        Chart {
            title: HOSTILE.into(),
            kind,
            x: y.clone(),
            y,
            series: vec![Series { name: HOSTILE.into(), points }],
        }
    }

    #[test]
    fn hostile_text_stays_text_and_odd_figures_draw() {
        let mut run = sample::run(&[(HOSTILE, [10, 20, 0, 30])]);
        let mut charts = Vec::new();
        for values in [&[][..], &[0.0], &[-5.0, 5.0], &[1e300, 1e-300], &[7.0, 7.0]] {
            for axis in [Axis::linear(HOSTILE, Unit::Bytes), Axis::log(HOSTILE, Unit::Share)] {
                let categories = vec![HOSTILE.into()];
                charts.push(chart(ChartKind::Lines, axis.clone(), values));
                charts.push(chart(ChartKind::Bars { categories }, axis, values));
            }
        }
        run.experiments.push(Experiment { charts, ..Experiment::default() });
        run.findings.push(Finding {
            diff: HOSTILE.into(),
            request: HOSTILE.into(),
            ..Finding::default()
        });
        (run.command, run.warnings) = (HOSTILE.into(), vec![HOSTILE.into()]);
        let page = render(&[run.clone(), run]);
        assert!(page.contains("&lt;img src=x"));
        assert!(!page.contains("<img") && !page.contains("NaN"));
    }

    #[test]
    fn a_later_run_is_compared_with_the_first() {
        let first = sample::run(&[("newest", [100, 20, 30, 30])]);
        let mut second = sample::run(&[("newest", [125, 20, 30, 30])]);
        second.started = "later".into();
        assert!(render(&[second, first]).contains("+25.0%"));
    }

    #[test]
    fn an_empty_run_is_no_pass() {
        assert!(render(&[Run::default()]).contains("Nothing checked"));
    }
}
