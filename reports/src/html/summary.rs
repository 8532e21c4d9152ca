//! The first screen: whether everything passed, what is slower, and the claims.

use serde::Serialize;

use super::grid::{Cell, Grid, Tone};
use crate::claims::{self, Bar, Source, Verdict};
use crate::comparison::Comparison;
use crate::units::plural;
use crate::{Gate, GateVerdict, Outcome, Run, Unit};

/// One answer on the first screen.
#[derive(Serialize)]
pub struct Card {
    label: String,
    pub value: String,
    detail: String,
    pub tone: Tone,
}

pub fn cards(runs: &[&Run], comparisons: &[Comparison]) -> Vec<Card> {
    let mut cards: Vec<_> =
        runs.iter().filter_map(|run| run.gate.as_ref()).map(gate_card).collect();
    let is_gate = !cards.is_empty();
    cards.push(answers(runs));
    if !is_gate {
        cards.extend(comparisons.iter().flat_map(speed).flatten());
    }
    cards
}

pub fn answers(runs: &[&Run]) -> Card {
    let results = || runs.iter().flat_map(|run| &run.results);
    let hunts = || runs.iter().filter_map(|run| run.hunt.as_ref());
    let tally =
        |wanted: fn(Outcome) -> bool| results().filter(|result| wanted(result.outcome)).count();
    let findings = runs.iter().flat_map(|run| &run.findings).filter(|finding| !finding.accepted);
    let mut culprits: Vec<_> = findings.map(|finding| finding.target.as_str()).collect();
    let wrong = culprits.len().max(tally(Outcome::is_wrong));
    culprits.sort_unstable();
    culprits.dedup();

    let right = tally(Outcome::is_right);
    let hunted = hunts().map(|hunt| hunt.checked as usize).sum::<usize>();
    let mut details = Vec::new();
    details.extend((!culprits.is_empty()).then(|| format!("From {}.", culprits.join(", "))));
    details.extend(
        (right > 0).then(|| format!("The oracle agrees with {}.", plural(right, "result"))),
    );
    details.extend((hunted > 0).then(|| format!("Checked {}.", plural(hunted, "random request"))));
    let unsupported = tally(|outcome| outcome == Outcome::Unsupported);
    details.extend((unsupported > 0).then(|| format!("{unsupported} unsupported.")));
    let has_accepted = runs.iter().flat_map(|run| &run.findings).any(|finding| finding.accepted);
    let (value, tone) = match (wrong, right + hunted) {
        (0, 0) => ("Nothing checked".into(), Tone::Doubtful),
        (0, _) if has_accepted => ("Nothing new".into(), Tone::Good),
        (0, _) => ("All right".into(), Tone::Good),
        _ => (format!("{wrong} wrong"), Tone::Bad),
    };
    let (label, detail) = ("Answers".into(), details.join(" "));
    Card { label, value, detail, tone }
}

fn gate_card(gate: &Gate) -> Card {
    let failing = gate.verdicts.iter().filter(|row| row.verdict.fails());
    let failing: Vec<_> =
        failing.map(|row| format!("{} is {}", row.name, row.verdict.name())).collect();
    let (value, tone, detail) = match (gate.is_void(), &failing[..]) {
        (true, _) => ("Nothing checked", Tone::Doubtful, gate.tally()),
        (_, []) => ("Passed", Tone::Good, gate.tally()),
        _ => ("Failed", Tone::Bad, crate::units::some_of(&failing)),
    };
    Card { label: "Gate".into(), value: value.into(), detail, tone }
}

fn speed(comparison: &Comparison) -> Option<[Card; 2]> {
    let mean = comparison.mean_over_best_peer()?;
    let (subject, workload) = (&comparison.targets[0].target, &comparison.workload.name);
    let rival = match comparison.peers()[..] {
        [peer] => &peer.target,
        _ => "the faster peer",
    };
    let compared = comparison.rows.iter().filter(|row| row.over_best_peer.is_some());
    let lost: Vec<_> = comparison.lost().map(|row| &row.operation.name).collect();
    let overall = Card {
        label: format!("{subject} against {rival}"),
        value: match mean.value >= 1.0 {
            true => format!("{} faster", Unit::Ratio.print(mean.value)),
            false => format!("{} slower", Unit::Ratio.print(1.0 / mean.value)),
        },
        detail: format!(
            "Geometric mean of {} of {workload}.",
            plural(compared.count(), "operation")
        ),
        tone: Tone::Quiet,
    };
    let (value, detail, tone) = match lost.len() {
        0 => (
            "None".into(),
            format!("No operation of {workload} is slower beyond its interval."),
            Tone::Good,
        ),
        number => (plural(number, "operation"), crate::units::some_of(&lost), Tone::Doubtful),
    };
    let label = format!("Slower than {rival}");
    Some([overall, Card { label, value, detail, tone }])
}

#[derive(Serialize)]
pub struct ClaimsView {
    measured: usize,
    reproduced: usize,
    table: Grid,
    sources: Vec<Source>,
}

pub fn claims(runs: &[&Run]) -> ClaimsView {
    let rows = claims::rows(runs);
    let mut sources: Vec<_> = rows.iter().map(|row| row.published.source).collect();
    sources.dedup();
    let mut table = Grid::new(["Claim", "Verdict", "Measured", "Published", "Source", "Basis"], 6);
    table.header[2] = Cell::figure("Measured".into(), None);
    ClaimsView {
        measured: rows.iter().filter(|row| row.measured.is_some()).count(),
        reproduced: rows.iter().filter(|row| row.verdict() == Verdict::Reproduced).count(),
        table: table.with_rows(rows.iter().map(claim_row)),
        sources,
    }
}

fn claim_row(row: &claims::Row) -> Vec<Cell> {
    let claims::Row { published, measured } = row;
    let tone = match row.verdict() {
        Verdict::Reproduced => Tone::Good,
        Verdict::Inconclusive | Verdict::Smaller => Tone::Doubtful,
        Verdict::NotReproduced => Tone::Bad,
        Verdict::NotMeasured => Tone::Quiet,
    };
    let bar = match published.bar {
        Bar::AtLeast(bar) => format!("needs at least {}", published.unit.tick(bar)),
        Bar::AtMost(bar) => format!("needs at most {}", published.unit.tick(bar)),
    };
    let basis = measured.as_ref().map_or("This run did not measure it.", |found| &found.basis);
    vec![
        Cell::text(published.name),
        Cell::text(row.verdict().name()).tone(tone),
        Cell::estimate(published.unit, measured.as_ref().map(|found| found.estimate)).stressed(),
        Cell::text(published.figure).note(bar),
        Cell::text(published.source.short).link("sources".into()),
        Cell::default().note(basis),
    ]
}

pub fn gate_table(gate: &Gate) -> Grid {
    let mut rows: Vec<_> = gate.verdicts.iter().collect();
    rows.sort_by_key(|row| row.verdict);
    let rows = rows.into_iter().map(|row| {
        let tone = match row.verdict {
            verdict if verdict.fails() => Tone::Bad,
            GateVerdict::Inconclusive | GateVerdict::WrongInBoth => Tone::Doubtful,
            GateVerdict::Unsupported | GateVerdict::New => Tone::Quiet,
            _ => Tone::Good,
        };
        let (change, interval) = row.change();
        vec![
            Cell::text(&row.name).note(&row.detail),
            Cell::text(row.verdict.name()).tone(tone),
            Cell::figure(change, row.ratio.map(|ratio| ratio.value)),
            Cell::figure(interval, row.ratio.map(|ratio| ratio.bounds().0)),
        ]
    });
    Grid::new(["Operation", "Verdict", "Change", "95% interval"], 2)
        .titled(&gate.title())
        .with_rows(rows)
}
