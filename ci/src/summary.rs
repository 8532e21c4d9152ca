//! A gate as Markdown, for a job summary or a comment on a pull request.

use tiebreak_reports::units::{plural, printable};
use tiebreak_reports::{Gate, GateRow, GateVerdict, Run};

/// What needs a look comes first, and the passes are folded away.
pub fn render(run: &Run, gate: &Gate) -> String {
    let mut rows: Vec<_> = gate.verdicts.iter().collect();
    rows.sort_by_key(|row| row.verdict);
    let (notable, passed) =
        rows.split_at(rows.partition_point(|row| row.verdict != GateVerdict::Pass));
    let mut text =
        format!("<!-- tiebreak -->\n## {}\n\n{}\n", gate.headline(), code(&gate.title()));
    if !notable.is_empty() {
        text += &table(notable);
    }
    if !passed.is_empty() {
        let count = plural(passed.len(), "check");
        text += &format!(
            "\n<details><summary>{count} passed</summary>\n{}\n</details>\n",
            table(passed)
        );
    }
    text + &format!("\nReproduce with {}\n", code(&run.command))
}

fn table(rows: &[&GateRow]) -> String {
    let line = |row: &&GateRow| {
        let (change, interval) = row.change();
        let stress = if row.verdict.fails() { "**" } else { "" };
        // In a table, a bar ends the cell even inside code.
        let [name, detail] = [&row.name, &row.detail].map(|text| code(text).replace('|', "\\|"));
        format!(
            "| {name} | {stress}{}{stress} | {change} | {interval} | {detail} |\n",
            row.verdict.name()
        )
    };
    let header =
        "\n| Operation | Verdict | Change | 95% interval | Detail |\n|---|---|--:|--:|---|\n";
    header.to_owned() + &rows.iter().map(line).collect::<String>()
}

/// A code span, in which no link, tag or mention comes alive.
fn code(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let longest_run = text.split(|character| character != '`').map(str::len).max();
    let fence = "`".repeat(longest_run.unwrap_or(0) + 1);
    format!("{fence} {} {fence}", printable(text))
}

#[cfg(test)]
pub(crate) mod tests {
    use tiebreak_reports::GateRule;

    use super::*;

    pub fn gate(name: &str, verdicts: &[GateVerdict]) -> Gate {
        let row =
            |&verdict| GateRow { name: name.into(), verdict, ratio: None, detail: String::new() };
        Gate {
            baseline: "old".into(),
            candidate: "new".into(),
            rule: GateRule::default(),
            restarted: true,
            verdicts: verdicts.iter().map(row).collect(),
        }
    }

    #[test]
    fn a_name_cannot_leave_its_cell() {
        let text = render(
            &Run::default(),
            &gate("a|b`` @c\n# <i>", &[GateVerdict::Pass, GateVerdict::Slower]),
        );
        assert!(text.contains("## Gate failed: 1 slower, 1 pass"));
        assert!(text.contains("\n| ``` a\\|b`` @c\\n# <i> ``` | **slower** |"), "{text}");
    }
}
