//! An axis for plotters, linear or logarithmic, with ticks on round figures.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

use crate::{Axis, Scale, Unit};

#[derive(Clone)]
pub struct Ruler {
    scale: Scale,
    unit: Unit,
    pub range: Range<f64>,
    ticks: Vec<f64>,
}

impl Ruler {
    /// Covers `values` with at most `most_ticks` ticks. A linear ruler includes zero.
    pub fn new(axis: &Axis, values: impl IntoIterator<Item = f64>, most_ticks: usize) -> Self {
        let values = values.into_iter().filter(|&value| can_show(axis, value));
        let ends = values.map(|value| (value, value));
        let (least, most) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((1.0, 1.0));
        let (range, ticks) = match axis.scale {
            Scale::Linear => {
                let (least, most) = (least.min(0.0), most.max(0.0));
                let range = if least < most { least * 1.04..most * 1.04 } else { 0.0..1.0 };
                (range.clone(), RangedCoordf64::from(range).key_points(most_ticks))
            }
            Scale::Log => {
                let slack =
                    (most / least).powf(0.04).max(if most < least * 2.0 { 1.5 } else { 1.0 });
                let range = least / slack..most * slack;
                (range.clone(), log_ticks(&range, most_ticks))
            }
        };
        Self { scale: axis.scale, unit: axis.unit, range, ticks }
    }

    /// A ruler without ticks, for laying out rows.
    pub fn blank(range: Range<f64>) -> Self {
        Self { scale: Scale::Linear, unit: Unit::Number, range, ticks: Vec::new() }
    }

    pub fn clamp(&self, value: f64) -> f64 {
        value.max(self.range.start).min(self.range.end)
    }
}

/// Whether a value has a place on an axis. The bounds keep the arithmetic of ticks finite.
pub fn can_show(axis: &Axis, value: f64) -> bool {
    value.abs() < 1e30
        && (value.abs() > 1e-12 || value == 0.0)
        && (axis.scale == Scale::Linear || value > 0.0)
}

/// The finest of the usual series that fits.
fn log_ticks(range: &Range<f64>, most: usize) -> Vec<f64> {
    let decades = range.start.log10().floor() as i32..=range.end.log10().ceil() as i32;
    let series = |steps: &[f64]| -> Vec<f64> {
        let decade = |power| steps.iter().map(move |step| step * 10f64.powi(power));
        decades.clone().flat_map(decade).filter(|tick| range.contains(tick)).collect()
    };
    let choices = [&[1.0, 1.5, 2.0, 3.0, 5.0, 7.0][..], &[1.0, 2.0, 5.0], &[1.0, 3.0]];
    let fitting = choices.into_iter().map(series).find(|ticks| ticks.len() <= most);
    fitting.unwrap_or_else(|| {
        let powers = series(&[1.0]);
        let stride = powers.len().div_ceil(most).max(1);
        powers.into_iter().step_by(stride).collect()
    })
}

impl Ranged for Ruler {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let place = |value: f64| {
            if self.scale == Scale::Log { value.ln() } else { value }
        };
        let (start, end) = (place(self.range.start), place(self.range.end));
        let share = (place(self.clamp(*value)) - start) / (end - start);
        first + (share * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks.clone() }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Ruler {
    fn format_ext(&self, value: &f64) -> String {
        self.unit.tick(*value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_ruler_has_at_least_two_ticks_however_narrow_or_wide_the_data() {
        for values in [[40.0, 40.0], [110.0, 130.0], [3.0, 9e11], [0.0, 75.0]] {
            let ruler = Ruler::new(&Axis::log("", Unit::Nanos), values, 6);
            assert!((2..=6).contains(&ruler.ticks.len()), "{values:?}: {:?}", ruler.ticks);
        }
    }
}
