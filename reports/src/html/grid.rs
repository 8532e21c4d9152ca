//! The one kind of table that the page draws.

use serde::Serialize;

use crate::stats::Estimate;
use crate::{Outcome, Table, Unit};

#[derive(Default, Serialize)]
pub struct Grid {
    pub title: String,
    pub header: Vec<Cell>,
    pub rows: Vec<Vec<Cell>>,
    /// Stays at the foot whatever the rows are sorted by.
    pub footer: Vec<Cell>,
}

#[derive(Clone, Default, Serialize)]
pub struct Cell {
    text: String,
    /// Smaller, under the text.
    note: String,
    is_figure: bool,
    is_stressed: bool,
    sort_by: Option<f64>,
    /// Draws the text as a badge.
    tone: Option<Tone>,
    /// The id of a place on the page.
    link: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Good,
    Quiet,
    Doubtful,
    Bad,
}

impl Grid {
    /// Columns from `first_figure` on hold figures.
    pub fn new(header: impl IntoIterator<Item = impl AsRef<str>>, first_figure: usize) -> Self {
        let heading = |(column, text): (usize, _)| Cell {
            is_figure: column >= first_figure,
            ..Cell::text(text)
        };
        let header = header.into_iter().enumerate().map(heading).collect();
        Self { header, ..Self::default() }
    }

    pub fn titled(self, title: &str) -> Self {
        Self { title: title.to_owned(), ..self }
    }

    pub fn with_rows(self, rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        Self { rows: rows.into_iter().collect(), ..self }
    }

    pub fn of_table(table: &Table) -> Self {
        let rows = table.rows.iter().map(|row| row.iter().map(Cell::text).collect());
        Self::new(&table.header, usize::MAX).titled(&table.title).with_rows(rows)
    }
}

impl Cell {
    pub fn text(text: impl AsRef<str>) -> Self {
        Self { text: text.as_ref().to_owned(), ..Self::default() }
    }

    pub fn figure(text: String, sort_by: Option<f64>) -> Self {
        Self { text, sort_by, is_figure: true, ..Self::default() }
    }

    pub fn amount(unit: Unit, value: Option<u64>) -> Self {
        Self::figure(unit.print_known(value), value.map(|value| value as f64))
    }

    pub fn count(value: u64) -> Self {
        Self::figure(crate::units::count(value), Some(value as f64))
    }

    /// The figure above its interval.
    pub fn estimate(unit: Unit, estimate: Option<Estimate>) -> Self {
        let cell = |estimate: Estimate| {
            Self::figure(unit.print(estimate.value), Some(estimate.value))
                .note(unit.interval(estimate))
        };
        estimate.map(cell).unwrap_or_default()
    }

    /// An outcome that has no time, in a column of times.
    pub fn outcome(outcome: Outcome) -> Self {
        let tone = match outcome {
            Outcome::Timed | Outcome::Checked => Tone::Good,
            Outcome::Unsupported => Tone::Quiet,
            Outcome::Wrong | Outcome::Failed => Tone::Bad,
        };
        Self::figure(outcome.name().into(), None).tone(tone)
    }

    pub fn note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    pub fn stressed(self) -> Self {
        Self { is_stressed: true, ..self }
    }

    pub fn tone(self, tone: Tone) -> Self {
        Self { tone: Some(tone), ..self }
    }

    pub fn link(self, id: String) -> Self {
        Self { link: Some(id), ..self }
    }
}
