//! Results as CSV, a row for each operation on each target.

use serde::Serialize;

use crate::comparison::Comparison;
use crate::{Outcome, Run};

const HEADER: [&str; 14] = [
    "started",
    "workload",
    "operation",
    "target",
    "outcome",
    "median_nanos",
    "p90_nanos",
    "p99_nanos",
    "samples",
    "ratio_to_subject",
    "ratio_low",
    "ratio_high",
    "rewrite",
    "reason",
];

#[derive(Serialize)]
struct Line {
    names: [String; 4],
    outcome: Outcome,
    nanos: [Option<u64>; 3],
    samples: usize,
    ratio: [Option<f64>; 3],
    notes: [String; 2],
}

pub fn render(runs: &[Run]) -> String {
    const INFALLIBLE: &str = "rows of one length are written to memory";
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    writer.write_record(HEADER).expect(INFALLIBLE);
    for run in runs {
        let comparisons = Comparison::all(run);
        let rows = comparisons.iter().flat_map(|comparison| &comparison.rows);
        for cell in rows.flat_map(|row| &row.cells) {
            let Some(result) = cell.result else { continue };
            let names = [&run.started, &result.workload, &result.operation, &result.target];
            let notes = [&result.rewrite, &result.reason];
            let (low, high) = cell.ratio.and_then(|ratio| ratio.interval).unzip();
            let line = Line {
                names: names.map(|name| inert(name)),
                outcome: result.outcome,
                nanos: [result.median_nanos, result.p90_nanos, result.p99_nanos],
                samples: result.samples_nanos.iter().map(Vec::len).sum(),
                ratio: [cell.ratio.map(|ratio| ratio.value), low, high],
                notes: notes.map(|note| inert(note.as_deref().unwrap_or_default())),
            };
            writer.serialize(line).expect(INFALLIBLE);
        }
    }
    String::from_utf8(writer.into_inner().expect(INFALLIBLE)).expect("every field is a string")
}

/// Keeps a spreadsheet from running the text as a formula.
fn inert(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}

#[cfg(test)]
mod tests {
    use crate::sample;

    #[test]
    fn names_are_quoted_and_never_formulas() {
        let text = super::render(&[sample::run(&[("=1+\"1\",\n", [10, 20, 0, 30])])]);
        let rows: Vec<_> = csv::Reader::from_reader(text.as_bytes()).into_records().collect();
        let variant = rows[1].as_ref().unwrap();
        assert_eq!(&variant[2], "'=1+\"1\",\n");
        assert_eq!((&variant[4], &variant[5], &variant[9]), ("timed", "20", "2.0"));
        assert_eq!(&rows[2].as_ref().unwrap()[5], "");
    }
}
