//! Draws a [`Chart`] as SVG with plotters. The page's style sheet recolours text and grid lines.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use serde::Serialize;

use super::scale::{Ruler, can_show};
use crate::units::printable;
use crate::{Axis, Chart, ChartKind, Point, Scale, Series};

/// Fits a phone without shrinking its text much, and a laptop two or three abreast.
const WIDTH: u32 = 400;
const FULL_WIDTH: u32 = 1040;

/// Okabe and Ito's colours, which stay apart under colour blindness, with grey for their black.
const COLOURS: [RGBColor; 8] = [
    RGBColor(0x00, 0x72, 0xB2),
    RGBColor(0xE6, 0x9F, 0x00),
    RGBColor(0x00, 0x9E, 0x73),
    RGBColor(0xD5, 0x5E, 0x00),
    RGBColor(0xCC, 0x79, 0xA7),
    RGBColor(0x56, 0xB4, 0xE9),
    RGBColor(0x8A, 0x8A, 0x8A),
    RGBColor(0xC9, 0xBB, 0x1E),
];
/// Each series has its own shape too, so that no reading depends on colour.
const SHAPES: [&[(i32, i32)]; 8] = [
    &[(-2, -4), (2, -4), (4, -2), (4, 2), (2, 4), (-2, 4), (-4, 2), (-4, -2)],
    &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
    &[(0, -5), (5, 4), (-5, 4)],
    &[(0, -5), (5, 0), (0, 5), (-5, 0)],
    &[(0, 5), (5, -4), (-5, -4)],
    &[(5, 0), (-4, 5), (-4, -5)],
    &[(-5, 0), (4, 5), (4, -5)],
    &[(-4, -5), (4, -5), (-4, 5), (4, 5)],
];
const GRID: RGBColor = RGBColor(0xE3, 0xE6, 0xEA);
const FRAME: RGBColor = RGBColor(0x9A, 0xA3, 0xAE);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Plot<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Ruler, Ruler>>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

#[derive(Serialize)]
pub struct Figure {
    title: String,
    svg: String,
    /// The same chart across the whole page, for a screen that has the room.
    wide_svg: Option<String>,
    legend: Vec<Key>,
}

#[derive(Serialize)]
struct Key {
    name: String,
    colour: String,
    shape: String,
}

impl Figure {
    pub fn new(chart: &Chart) -> Self {
        let key = |(index, series): (usize, &Series)| {
            let (RGBColor(red, green, blue), shape) = look(index);
            let corners: Vec<_> = shape.iter().map(|(x, y)| format!("{x},{y}")).collect();
            Key {
                name: series.name.clone(),
                colour: format!("#{red:02X}{green:02X}{blue:02X}"),
                shape: corners.join(" "),
            }
        };
        let keys = chart.series.iter().enumerate().filter(|(_, series)| !series.points.is_empty());
        Self {
            title: chart.title.clone(),
            svg: svg(chart, WIDTH),
            wide_svg: None,
            legend: keys.map(key).collect(),
        }
    }

    pub fn wide(chart: &Chart) -> Self {
        let wide_svg = Some(svg(chart, FULL_WIDTH));
        Self { wide_svg, ..Self::new(chart) }
    }
}

fn look(series: usize) -> (RGBColor, &'static [(i32, i32)]) {
    let round = series / COLOURS.len();
    (COLOURS[series % COLOURS.len()], SHAPES[(series + round) % SHAPES.len()])
}

fn font() -> TextStyle<'static> {
    ("sans-serif", 15).into()
}

fn svg(chart: &Chart, width: u32) -> String {
    let mut svg = String::new();
    let drawn = match &chart.kind {
        ChartKind::Lines => {
            lines(chart, &SVGBackend::with_string(&mut svg, (width, 260)).into_drawing_area())
        }
        ChartKind::Bars { categories } => {
            let rows = Rows::new(chart, categories, width);
            rows.draw(
                &SVGBackend::with_string(&mut svg, (width, rows.height())).into_drawing_area(),
            )
        }
    };
    drawn.expect("drawing to a string cannot fail");
    svg
}

fn axis_title(axis: &Axis) -> String {
    let scale = if axis.scale == Scale::Log { " (log scale)" } else { "" };
    format!("{}{scale}", printable(&axis.label))
}

/// The ruler of the measured values, with room for their intervals up to a point.
fn value_ruler(chart: &Chart, headroom: f64, most_ticks: usize) -> Ruler {
    let points = chart.series.iter().flat_map(|series| &series.points);
    let values = points.flat_map(|Point { y, .. }| {
        let (low, high) = y.bounds();
        let reach = y.value.abs();
        [y.value, low.max(y.value - reach / 2.0), high.min(y.value + reach)]
            .map(|end| [end, end * headroom])
    });
    Ruler::new(&chart.y, values.flatten(), most_ticks)
}

fn mesh(plot: &mut Plot, x_title: String, y_title: String) -> Drawn {
    (plot.configure_mesh())
        .bold_line_style(GRID)
        .axis_style(FRAME)
        .set_all_tick_mark_size(3)
        .label_style(font())
        .x_desc(x_title)
        .y_desc(y_title)
        .draw()
}

fn mark(plot: &Plot, series: usize, at: (f64, f64)) -> Drawn {
    let (colour, shape) = look(series);
    plot.plotting_area().draw(&(EmptyElement::at(at) + Polygon::new(shape, colour.filled())))
}

fn stroke(plot: &Plot, path: impl Into<Vec<(f64, f64)>>, colour: RGBColor, width: u32) -> Drawn {
    plot.plotting_area().draw(&PathElement::new(path, colour.stroke_width(width)))
}

fn lines(chart: &Chart, area: &Area) -> Drawn {
    let xs = chart.series.iter().flat_map(|series| &series.points).map(|point| point.x);
    let mut plot = ChartBuilder::on(area)
        .margin_top(8)
        .margin_right(20)
        .x_label_area_size(40)
        .y_label_area_size(68)
        .build_cartesian_2d(Ruler::new(&chart.x, xs, 6), value_ruler(chart, 1.0, 7))?;
    mesh(&mut plot, axis_title(&chart.x), axis_title(&chart.y))?;
    for (index, series) in chart.series.iter().enumerate() {
        let shown =
            |point: &&Point| can_show(&chart.x, point.x) && can_show(&chart.y, point.y.value);
        let points: Vec<_> = series.points.iter().filter(shown).collect();
        let (colour, _) = look(index);
        let path: Vec<_> = points.iter().map(|point| (point.x, point.y.value)).collect();
        stroke(&plot, path, colour, 2)?;
        // A dense curve carries one mark, to be told apart by.
        let marked = if points.len() > 24 { &points[points.len() / 2..][..1] } else { &points };
        for &&Point { x, y } in marked {
            if let Some((low, high)) = y.interval {
                stroke(&plot, [(x, low), (x, high)], colour, 1)?;
            }
            mark(&plot, index, (x, y.value))?;
        }
    }
    Ok(())
}

/// Categories down the page, so that long names stay level. A bar's length means nothing on a log
/// scale, so there each value is a mark on its category's line.
struct Rows<'a> {
    chart: &'a Chart,
    categories: &'a [String],
    is_wide: bool,
    /// In pixels: the line above each row that holds its name, then the whole row.
    name_height: f64,
    row_height: f64,
}

const BAR_HEIGHT: f64 = 14.0;

impl<'a> Rows<'a> {
    fn new(chart: &'a Chart, categories: &'a [String], width: u32) -> Self {
        let is_wide = width == FULL_WIDTH;
        let bars = if chart.y.scale == Scale::Log { 1 } else { chart.series.len() };
        let name_height = if is_wide { 0.0 } else { 17.0 };
        let row_height = name_height + bars as f64 * BAR_HEIGHT + 7.0;
        Self { chart, categories, is_wide, name_height, row_height }
    }

    fn depth(&self) -> f64 {
        self.row_height * self.categories.len().max(1) as f64
    }

    fn height(&self) -> u32 {
        self.depth() as u32 + 44
    }

    fn draw(&self, area: &Area) -> Drawn {
        let Self { chart, is_wide, .. } = *self;
        let has_bars = chart.y.scale == Scale::Linear;
        let values =
            value_ruler(chart, if has_bars { 1.2 } else { 1.0 }, if is_wide { 12 } else { 6 });
        let (left, right) = (values.range.start, values.range.end);
        let mut plot = ChartBuilder::on(area)
            .margin_top(4)
            .margin_left(if is_wide { 290 } else { 16 })
            .margin_right(24)
            .x_label_area_size(40)
            .build_cartesian_2d(values.clone(), Ruler::blank(-self.depth()..0.0))?;
        mesh(&mut plot, axis_title(&chart.y), String::new())?;
        let label = |text: String, at, shift, side| {
            let style = font().pos(Pos::new(side, VPos::Center));
            plot.plotting_area().draw(&(EmptyElement::at(at) + Text::new(text, (shift, 0), style)))
        };
        let middle = |row: f64, bar: f64| {
            -(row * self.row_height + self.name_height + 3.0 + (bar + 0.5) * BAR_HEIGHT)
        };

        for (row, category) in self.categories.iter().enumerate() {
            let line = middle(row as f64, 0.0);
            match is_wide {
                true => label(shortened(category, 42), (left, line), -10, HPos::Right)?,
                false => label(shortened(category, 54), (left, line + 15.0), 2, HPos::Left)?,
            }
            if !has_bars {
                stroke(&plot, [(left, line), (right, line)], GRID, 1)?;
            }
        }
        // The first series is the subject, and goes on top.
        for (index, series) in chart.series.iter().enumerate().rev() {
            let (colour, _) = look(index);
            for &Point { x, y } in
                series.points.iter().filter(|point| can_show(&chart.y, point.y.value))
            {
                let line = middle(x, if has_bars { index as f64 } else { 0.0 });
                let (low, high) = y.bounds();
                if has_bars {
                    let corners = [(0.0, line + 6.0), (y.value, line - 6.0)];
                    plot.plotting_area().draw(&Rectangle::new(corners, colour.filled()))?;
                    label(
                        chart.y.unit.print(y.value),
                        (values.clamp(high.max(0.0)), line),
                        5,
                        HPos::Left,
                    )?;
                } else {
                    mark(&plot, index, (y.value, line))?;
                }
                if low < high {
                    stroke(
                        &plot,
                        [(low, line), (high, line)],
                        if has_bars { FRAME } else { colour },
                        2,
                    )?;
                }
            }
        }
        Ok(())
    }
}

fn shortened(name: &str, most: usize) -> String {
    let name = printable(name);
    match name.char_indices().nth(most) {
        Some((cut, _)) => format!("{}…", &name[..cut]),
        None => name,
    }
}
