//! Fills in the report's chart and table types a figure at a time.

use tiebreak_reports::stats::{CONFIDENCE, Estimate, Mean};
use tiebreak_reports::{Axis, Chart, ChartKind, Point, Series, Table, Unit};

use super::lab::Timed;

pub fn lines(title: &str, x: Axis, y: Axis) -> Chart {
    Chart { title: title.to_owned(), kind: ChartKind::Lines, x, y, series: Vec::new() }
}

pub fn bars(title: &str, y: Axis) -> Chart {
    let categories = Vec::new();
    Chart {
        kind: ChartKind::Bars { categories },
        ..lines(title, Axis::linear("", Unit::Number), y)
    }
}

pub fn time_axis() -> Axis {
    Axis::log("Median time", Unit::Nanos)
}

pub fn add_point(chart: &mut Chart, series: &str, x: f64, y: Estimate) {
    let point = Point { x, y };
    match chart.series.iter_mut().find(|known| known.name == series) {
        Some(known) => known.points.push(point),
        None => chart.series.push(Series { name: series.to_owned(), points: vec![point] }),
    }
}

pub fn add_bar(chart: &mut Chart, series: &str, category: &str, y: Estimate) {
    let ChartKind::Bars { categories } = &mut chart.kind else {
        unreachable!("bars are added to a chart of bars");
    };
    let place = categories.iter().position(|known| known == category);
    let place = place.unwrap_or_else(|| {
        categories.push(category.to_owned());
        categories.len() - 1
    });
    add_point(chart, series, place as f64, y);
}

pub fn table(title: &str, header: &[&str]) -> Table {
    Table {
        title: title.to_owned(),
        header: header.iter().map(|&cell| cell.to_owned()).collect(),
        rows: Vec::new(),
    }
}

/// A table of requests timed without and with something.
pub struct Comparisons(pub Table);

impl Comparisons {
    pub fn new(title: &str, without: &str, with: &str) -> Self {
        Self(table(title, &["Request", without, with, "Speed-up"]))
    }

    /// Adds a row, and gives its speed-up.
    pub fn add(&mut self, request: &str, [without, with]: [Timed; 2]) -> Estimate {
        let gain = without.over(&with);
        let [before, after] = [without, with].map(|timed| Unit::Nanos.print(timed.median().value));
        (self.0.rows).push(vec![request.to_owned(), before, after, cell(Unit::Ratio, gain)]);
        gain
    }
}

/// A figure for a table, with its interval if it has one.
pub fn cell(unit: Unit, estimate: Estimate) -> String {
    match estimate.interval {
        Some(_) => format!("{} ({})", unit.print(estimate.value), unit.interval(estimate)),
        None => unit.print(estimate.value),
    }
}

/// The mean of independent shares of 1.
pub fn mean_share(shares: &[f64]) -> Estimate {
    let value = shares.iter().sum::<f64>() / shares.len() as f64;
    let reach = Mean::of(shares).map(|mean| mean.reach((1.0 - CONFIDENCE) / 2.0));
    let interval = reach.map(|reach| ((value - reach).max(0.0), (value + reach).min(1.0)));
    Estimate { value, interval }
}
