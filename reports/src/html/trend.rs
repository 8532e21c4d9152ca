//! Several runs side by side.

use serde::Serialize;

use super::chart::Figure;
use super::grid::{Cell, Grid};
use super::summary;
use crate::stats::{self, Estimate};
use crate::units::change;
use crate::*;

#[derive(Serialize)]
pub struct TrendView {
    runs: Grid,
    cautions: Vec<&'static str>,
    chart: Option<Figure>,
    tables: Vec<Grid>,
}

/// One target's results on one workload, from each run that has them.
struct Track<'a> {
    name: String,
    workload: &'a WorkloadRecord,
    /// The run's number, the run, and the target's name in it.
    stops: Vec<(usize, &'a Run, &'a str)>,
}

impl TrendView {
    /// `runs` are in order of time.
    pub fn new(runs: &[&Run]) -> Self {
        let tracks = tracks(runs);
        let mut cautions = Vec::new();
        let machine =
            |run: &Run| (run.machine.cpu.clone(), run.machine.cores, run.machine.debug_build);
        if runs.iter().any(|run| machine(run) != machine(runs[0])) {
            cautions.push("These runs come from different machines or kinds of build, so their times do not compare.");
        }
        if tracks.iter().any(Track::mixes_data) {
            cautions.push("Workloads of the same name held different documents or settings.");
        }
        let chart = Chart {
            title: "Geometric mean of the median times, relative to the first run".into(),
            kind: ChartKind::Lines,
            x: Axis::linear("Run", Unit::Number),
            y: Axis::log("Relative time", Unit::Ratio),
            series: tracks.iter().map(Track::series).collect(),
        };
        let header = ["Run", "Started", "Answers", "Command", "Machine"];
        Self {
            runs: Grid::new(header, header.len()).with_rows(runs.iter().enumerate().map(run_row)),
            cautions,
            chart: (!tracks.is_empty()).then(|| Figure::new(&chart)),
            tables: tracks.iter().map(Track::table).collect(),
        }
    }
}

fn run_row((index, run): (usize, &&Run)) -> Vec<Cell> {
    let answers = summary::answers(&[run]);
    vec![
        Cell::text((index + 1).to_string()),
        Cell::text(super::moment(run)).note(format!("tiebreak {}", run.version)),
        Cell::text(answers.value).tone(answers.tone),
        Cell::default().note(&run.command),
        Cell::default().note(&run.machine.cpu),
    ]
}

/// A target is followed by its name. Subjects are followed whatever their names, so that runs of
/// two builds or two servers can be compared.
fn tracks<'a>(runs: &[&'a Run]) -> Vec<Track<'a>> {
    let mut tracks: Vec<(Option<&str>, Track)> = Vec::new();
    for (index, &run) in runs.iter().enumerate() {
        for workload in &run.workloads {
            for target in run.targets.iter().filter(|target| target.workload == workload.name) {
                let name = target.target.as_str();
                let key = (target.role != Role::Subject).then_some(name);
                let stop = (index + 1, run, name);
                let title = format!("{name} on {}", workload.name);
                let is_same = |known: &&mut (_, Track)| {
                    known.0 == key && known.1.workload.name == workload.name
                };
                match tracks.iter_mut().find(is_same) {
                    Some((_, track)) => {
                        (track.name, track.workload) = (title, workload);
                        track.stops.push(stop);
                    }
                    None => tracks.push((key, Track { name: title, workload, stops: vec![stop] })),
                }
            }
        }
    }
    let tracks = tracks.into_iter().map(|(_, track)| track);
    tracks.filter(|track| track.stops.len() > 1).collect()
}

impl<'a> Track<'a> {
    fn results(&self, operation: &str) -> Vec<Option<&'a OperationResult>> {
        let result = |&(_, run, target): &(usize, &'a Run, &str)| {
            run.result(&self.workload.name, operation, target)
        };
        self.stops.iter().map(result).collect()
    }

    fn mixes_data(&self) -> bool {
        let mut workloads = self.stops.iter().flat_map(|(_, run, _)| &run.workloads);
        workloads.any(|other| {
            other.name == self.workload.name && other.fingerprint != self.workload.fingerprint
        })
    }

    fn table(&self) -> Grid {
        let stops = self.stops.iter().map(|(number, _, target)| format!("{number}: {target}"));
        let header =
            ["Operation".to_owned()].into_iter().chain(stops).chain(["Last against first".into()]);
        let row = |operation: &OperationRecord| {
            let results = self.results(&operation.name);
            let time = |result: &Option<&OperationResult>| match result {
                None => Cell::default(),
                Some(result) if result.median_nanos.is_none() => Cell::outcome(result.outcome),
                Some(result) => Cell::estimate(Unit::Nanos, stats::median(&result.samples_nanos)),
            };
            let median = |stop: usize| Some(results[stop]?.median_nanos?.max(1) as f64);
            let ratio = median(results.len() - 1).zip(median(0)).map(|(last, first)| last / first);
            let mut cells = vec![Cell::text(&operation.name)];
            cells.extend(results.iter().map(time));
            cells.push(Cell::figure(ratio.map(change).unwrap_or_default(), ratio));
            cells
        };
        Grid::new(header, 1).titled(&self.name).with_rows(self.workload.operations.iter().map(row))
    }

    /// Over the operations that every run timed.
    fn series(&self) -> Series {
        let medians = |operation: &OperationRecord| -> Option<Vec<f64>> {
            let results = self.results(&operation.name).into_iter();
            results.map(|result| Some(result?.median_nanos?.max(1) as f64)).collect()
        };
        let common: Vec<_> = self.workload.operations.iter().filter_map(medians).collect();
        let point = |(stop, &(number, ..)): (usize, &(usize, _, _))| {
            let ratios: Vec<_> =
                common.iter().map(|times| Estimate::exact(times[stop] / times[0])).collect();
            Some(Point { x: number as f64, y: stats::geometric_mean(&ratios)? })
        };
        Series {
            name: self.name.clone(),
            points: self.stops.iter().enumerate().filter_map(point).collect(),
        }
    }
}
