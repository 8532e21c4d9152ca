//! Experiments: measurements that sweep a parameter, kept as the data of their charts.

use serde::{Deserialize, Serialize};

use crate::stats::Estimate;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Experiment {
    pub title: String,
    /// What was measured and on what data, in a few plain sentences.
    pub description: String,
    pub charts: Vec<Chart>,
    pub tables: Vec<Table>,
    pub measurements: Vec<Measurement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chart {
    pub title: String,
    pub kind: ChartKind,
    pub x: Axis,
    pub y: Axis,
    /// At most eight can be told apart.
    pub series: Vec<Series>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChartKind {
    Lines,
    /// Grouped bars. A point's `x` is the position of its category.
    Bars {
        categories: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    /// Without the unit, which the ticks carry.
    pub label: String,
    pub unit: Unit,
    pub scale: Scale,
}

impl Axis {
    pub fn linear(label: &str, unit: Unit) -> Self {
        let label = label.to_owned();
        let scale = Scale::Linear;
        Self { label, unit, scale }
    }

    pub fn log(label: &str, unit: Unit) -> Self {
        Self { scale: Scale::Log, ..Self::linear(label, unit) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    Linear,
    Log,
}

/// How a figure is printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Number,
    Nanos,
    Bytes,
    /// `28×`.
    Ratio,
    /// A fraction of 1, printed as a percentage.
    Share,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub name: String,
    pub points: Vec<Point>,
}

/// Both coordinates must be finite, since JSON holds nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub x: f64,
    pub y: Estimate,
}

/// Rows of text, for what is not a curve.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

/// Our figure for a published claim. The report holds the claim and computes the verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    pub claim: Claim,
    pub estimate: Estimate,
    /// What was compared, and on what data, in one line.
    pub basis: String,
}

/// A published claim, and the figure that answers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    /// The speed-up of `hourly_agg_with_filter` over `off=all`; likewise the next three.
    HourlyFilter,
    HourlyFilterMetrics,
    RangeAutoDate,
    RangeAutoDateMetrics,
    /// The share of value look-ups that the skip index saves.
    FewerLookups,
    /// The speed-up of a popcount over walking a block's matches.
    Popcount,
    /// The speed-up from the filter rewrite.
    FilterRewrite,
    /// Date-histogram throughput with the skip index, over that without it.
    HistogramThroughput,
    /// The share of the load's time that goes to the skip index.
    IndexingCost,
    /// The timestamp's skip index as a share of the index's bytes.
    TimestampGrowth,
    /// The skip indexes of all numeric fields as a share of the index's bytes.
    NumericGrowth,
    /// The speed-up from early termination on a sorted index.
    EarlyTermination,
    /// The speed-up from split pruning.
    SplitPruning,
    /// Mean top-10 overlap of several hash-routed shards with one, from 0 to 1.
    ShardOverlap,
}
