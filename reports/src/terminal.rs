//! A run as plain-text tables.

use std::collections::BTreeMap;

use comfy_table::{CellAlignment, LineStyle, Table, TableStyle};

use crate::comparison::{Cell, Comparison};
use crate::stats::Estimate;
use crate::units::{count, plural, printable, some_of};
use crate::{Finding, Gate, Hunt, LoadResult, Outcome, Run, Unit, claims};

/// Every table that the run has data for, then its answers.
pub fn everything(run: &Run) -> String {
    let is_timed = run.results.iter().any(|result| result.outcome == Outcome::Timed);
    let parts = [
        (is_timed && run.gate.is_none()).then(|| timings(run)),
        (!run.loads.is_empty()).then(|| loads(run)),
        claims(run),
        Some(answers(run)),
        run.gate.as_ref().map(gate),
    ];
    parts.iter().flatten().map(|part| format!("\n{part}")).collect()
}

/// The verdict on each operation, and on the whole.
fn gate(gate: &Gate) -> String {
    let rows = gate.verdicts.iter().map(|row| {
        let (change, interval) = row.change();
        let name = row.verdict.name().to_owned();
        vec![row.name.clone(), name, change, interval, row.detail.clone()]
    });
    let header = ["operation", "verdict", "change", "95% interval", ""].map(String::from);
    let table = table(header.into(), rows.collect(), |column| (2..4).contains(&column));
    format!("{}\n\n{table}\n{}\n", printable(&gate.title()), gate.headline())
}

fn claims(run: &Run) -> Option<String> {
    let measured = |row: claims::Row| {
        let figure = row.published.unit.print(row.measured.as_ref()?.estimate.value);
        let (name, published) = (row.published.name, row.published.figure);
        Some([name, published, &figure, row.verdict().name()].map(String::from).into())
    };
    let rows: Vec<_> = claims::rows(&[run]).into_iter().filter_map(measured).collect();
    let header = ["claim", "published", "this engine", "verdict"].map(String::from);
    (!rows.is_empty()).then(|| table(header.into(), rows, |column| column == 2))
}

fn loads(run: &Run) -> String {
    let crate::Table { title, header, rows } = LoadResult::table(&run.loads);
    format!("{title}\n\n{}", table(header, rows, |column| column >= 2))
}

/// The medians and ratios of each workload.
pub fn timings(run: &Run) -> String {
    let tables: Vec<_> = Comparison::all(run).iter().map(timing_table).collect();
    tables.join("\n")
}

/// Each finding with its diff, then how each target did.
pub fn answers(run: &Run) -> String {
    let mut text: String = run.findings.iter().map(finding).collect();
    for target in &run.targets {
        let mut tally = [0; 3];
        let mut unsupported = BTreeMap::<_, Vec<_>>::new();
        let results = run.results.iter();
        for result in results.filter(|r| r.target == target.target && r.workload == target.workload)
        {
            match result.outcome {
                Outcome::Timed | Outcome::Checked => tally[0] += 1,
                Outcome::Wrong | Outcome::Failed => tally[1] += 1,
                Outcome::Unsupported => {
                    tally[2] += 1;
                    let reason = result.reason.as_deref().unwrap_or_default();
                    let operations = unsupported.entry(reason).or_default();
                    operations.push(result.operation.as_str());
                }
            }
        }
        let [right, wrong, left] = tally;
        let name = printable(&target.target);
        text += &format!("{name}: {right} right, {wrong} wrong, {left} unsupported\n");
        for (reason, operations) in unsupported {
            let line = format!("  unsupported: {reason} ({})", some_of(&operations));
            text += &(printable(&line) + "\n");
        }
    }
    text.extend(run.hunt.iter().map(|hunt| coverage(hunt, &run.findings)));
    text
}

/// What a hunt exercised, and what it could not.
fn coverage(hunt: &Hunt, findings: &[Finding]) -> String {
    const MOST_REASONS: usize = 10;
    let by_count = |counts: &BTreeMap<String, u64>| {
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, times)| std::cmp::Reverse(**times));
        Vec::from_iter(counts.iter().map(|(name, times)| format!("{name} ({})", count(**times))))
    };
    let accepted = findings.iter().filter(|finding| finding.accepted).count();
    let mut lines = vec![format!(
        "{}: {} random requests checked on {} indexes, {} unsupported; {} ({accepted} accepted)",
        hunt.target,
        count(hunt.checked),
        count(hunt.indexes),
        count(hunt.unsupported.values().sum()),
        plural(findings.len(), "finding"),
    )];
    lines.push(format!("  exercised: {}", by_count(&hunt.exercised).join(", ")));
    let reasons = by_count(&hunt.unsupported).into_iter().take(MOST_REASONS);
    lines.extend(reasons.map(|reason| format!("  unsupported: {reason}")));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

/// A wrong answer, its diff and the command that replays it.
pub fn finding(finding: &Finding) -> String {
    let Finding { name, target, summary, .. } = finding;
    let label = if finding.accepted { "accepted" } else { "WRONG" };
    let mut lines = vec![format!("{label} {name} on {target}: {summary}")];
    lines.extend(finding.variants.iter().map(|variant| format!("    also as {variant}")));
    lines.extend(finding.diff.lines().map(|line| format!("    {line}")));
    lines.extend(finding.replay.iter().map(|line| format!("    replay: {line}")));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

/// Lays out rows under a ruled header. Columns of figures are aligned right.
pub fn table(
    header: Vec<String>,
    rows: Vec<Vec<String>>,
    is_figure: impl Fn(usize) -> bool,
) -> String {
    let safe = |row: Vec<String>| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>();
    let rule = LineStyle::none().fill('─');
    let mut table = Table::new();
    table.load_style(TableStyle::new().header_separator(rule));
    table.set_header(safe(header));
    table.add_rows(rows.into_iter().map(safe));
    for column in table.column_iter_mut().filter(|column| is_figure(column.index)) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.trim_fmt() + "\n"
}

fn timing_table(comparison: &Comparison) -> String {
    let Comparison { workload, targets, .. } = comparison;
    let Some(subject) = targets.first() else {
        return String::new();
    };
    let mut header = vec!["operation".to_owned()];
    header.extend(targets.iter().map(|target| target.target.clone()));
    let peers = comparison.peers();
    match peers[..] {
        [] => {}
        [_] => header.push("95% interval".into()),
        _ => header.extend(["vs faster peer".into(), "95% interval".into()]),
    }
    let peer_columns = |ratio: Option<Estimate>| {
        let value = ratio.map(|ratio| Unit::Ratio.print(ratio.value));
        let interval = ratio.map(|ratio| Unit::Ratio.interval(ratio));
        let columns = [value, interval].map(Option::unwrap_or_default);
        columns.into_iter().skip(2 - peers.len().min(2))
    };

    let mut rewrites = Vec::new();
    let mut rows = Vec::new();
    for row in &comparison.rows {
        let mut line = vec![row.operation.name.clone()];
        line.extend(row.cells.iter().map(|cell| cell_text(cell, &mut rewrites)));
        line.extend(peer_columns(row.over_best_peer));
        rows.push(line);
    }
    if targets.len() > 1 {
        let mean = |column| Some(Unit::Ratio.print(comparison.mean_ratio(column)?.value));
        let mut line = vec!["geometric mean".to_owned()];
        line.extend((0..targets.len()).map(|column| mean(column).unwrap_or_default()));
        line.extend(peer_columns(comparison.mean_over_best_peer()));
        rows.extend([vec![String::new()], line]);
    }
    for (label, unit, figure) in [
        ("load", Unit::Nanos, (|index| index.load_nanos) as fn(&tiebreak_model::IndexStats) -> u64),
        ("index size", Unit::Bytes, |index| index.bytes),
    ] {
        let known = |value: u64| (value > 0).then(|| unit.print(value as f64));
        let figures = targets.iter().map(|target| known(figure(&target.index)));
        let mut line = vec![label.to_owned()];
        line.extend(figures.map(Option::unwrap_or_default));
        rows.push(line);
    }

    let mut title = format!(
        "{}: {} documents, {}. Median times",
        workload.name,
        count(workload.docs),
        plural(workload.shards as usize, "shard"),
    );
    if targets.len() > 1 {
        title += &format!(", and how many times faster {} is", subject.target);
    }
    let mut text =
        format!("{}.\n\n{}", printable(&title), table(header, rows, |column| column > 0));
    for (index, label) in rewrites.iter().enumerate() {
        text += &format!(" [{}] ran an equivalent request: {}\n", index + 1, printable(label));
    }
    text
}

fn cell_text<'a>(cell: &Cell<'a>, rewrites: &mut Vec<&'a str>) -> String {
    let Some(result) = cell.result else {
        return String::new();
    };
    let Some(median) = result.median_nanos else {
        return result.outcome.name().to_owned();
    };
    let mut text = Unit::Nanos.print(median as f64);
    if let Some(label) = result.rewrite.as_deref() {
        if !rewrites.contains(&label) {
            rewrites.push(label);
        }
        let earlier = rewrites.iter().take_while(|&&known| known != label).count();
        text = format!("[{}] {text}", earlier + 1);
    }
    if let Some(ratio) = cell.ratio {
        text += &format!(" {:>7}", Unit::Ratio.print(ratio.value));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample;

    #[test]
    fn a_wrong_answer_shows_no_time_and_stays_out_of_the_mean() {
        let run = sample::run(&[("newest", [10, 20, 0, 30]), ("oldest", [10, 20, 120, 0])]);
        let text = timings(&run);
        let words = |start: &str| {
            let line = text.lines().find(|line| line.trim().starts_with(start));
            line.unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
        };
        assert!(words("newest").starts_with("newest 10.0 ns 20.0 ns 2.00× wrong 30.0 ns 3.00×"));
        assert!(words("geometric").starts_with("geometric mean 2.00× 12.0× 3.00× 6.00×"));
        assert!(answers(&run).contains("tantivy: 1 right, 1 wrong, 0 unsupported"));
    }
}
