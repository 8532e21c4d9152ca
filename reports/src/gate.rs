//! What a gate compared, under which rule, and what it concluded. `tiebreak-ci` does the judging.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::stats::Estimate;
use crate::units::change;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub baseline: String,
    pub candidate: String,
    pub rule: GateRule,
    /// Whether each pair of slices came from fresh processes.
    pub restarted: bool,
    /// One for each operation, then those on the whole suite.
    pub verdicts: Vec<GateRow>,
}

/// Everything besides the results that decides a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateRule {
    /// The share by which a time may grow.
    pub margin: f64,
    /// The share by which a work counter or the index may grow.
    pub counter_margin: f64,
    /// The chance of any `slower` in a gate whose every operation sits exactly at the margin.
    pub risk: f64,
    /// Pairs in the screening, and between two looks at the confirmation. With 0, nothing is timed.
    pub batch: usize,
    /// The most batches in the confirmation.
    pub looks: usize,
}

impl Default for GateRule {
    fn default() -> Self {
        Self { margin: 0.05, counter_margin: 0.05, risk: 0.05, batch: 10, looks: 10 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateRow {
    /// The operation, or what was judged of the whole suite.
    pub name: String,
    pub verdict: GateVerdict,
    /// The candidate's time, or bytes, over the baseline's.
    pub ratio: Option<Estimate>,
    /// The reason, where the verdict and the ratio do not give it.
    pub detail: String,
}

/// The worst come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateVerdict {
    NewlyWrong,
    /// The baseline answers it, and the candidate does not.
    Missing,
    Slower,
    Inconclusive,
    WrongInBoth,
    /// Neither side answers it rightly, and the candidate does not try.
    Unsupported,
    /// Right on the candidate, and unsupported by the baseline.
    New,
    Fixed,
    Faster,
    Pass,
}

impl GateVerdict {
    pub fn fails(self) -> bool {
        self <= Self::Slower
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::NewlyWrong => "newly wrong",
            Self::Missing => "missing",
            Self::Slower => "slower",
            Self::Inconclusive => "inconclusive",
            Self::WrongInBoth => "wrong in both",
            Self::Unsupported => "unsupported",
            Self::New => "new",
            Self::Fixed => "fixed",
            Self::Faster => "faster",
            Self::Pass => "pass",
        }
    }
}

impl GateRow {
    /// The change and its interval, as text.
    pub fn change(&self) -> (String, String) {
        let value = self.ratio.map(|ratio| change(ratio.value));
        let interval = self.ratio.and_then(|ratio| ratio.interval);
        let interval = interval.map(|(low, high)| format!("{} to {}", change(low), change(high)));
        (value.unwrap_or_default(), interval.unwrap_or_default())
    }
}

impl Gate {
    pub fn fails(&self) -> bool {
        self.verdicts.iter().any(|row| row.verdict.fails())
    }

    /// Whether the candidate was judged on anything at all.
    pub fn is_void(&self) -> bool {
        (self.verdicts.iter()).all(|row| row.verdict == GateVerdict::Unsupported)
    }

    pub fn title(&self) -> String {
        let margin = crate::Unit::Share.tick(self.rule.margin);
        format!("{} against {}, with a margin of {margin}", self.candidate, self.baseline)
    }

    /// Such as `1 slower, 24 pass`.
    pub fn tally(&self) -> String {
        let mut tally = BTreeMap::new();
        for row in &self.verdicts {
            *tally.entry(row.verdict).or_insert(0) += 1;
        }
        let counts = tally.iter().map(|(verdict, count)| format!("{count} {}", verdict.name()));
        counts.collect::<Vec<_>>().join(", ")
    }

    pub fn headline(&self) -> String {
        let outcome = match (self.is_void(), self.fails()) {
            (true, _) => "checked nothing",
            (_, true) => "failed",
            _ => "passed",
        };
        let tally = if self.verdicts.is_empty() { "no operations".into() } else { self.tally() };
        format!("Gate {outcome}: {tally}")
    }
}
