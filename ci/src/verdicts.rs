//! The three layers, applied to each operation of a run and then to the whole suite.

use tiebreak_reports::stats::Estimate;
use tiebreak_reports::{GateRow, GateRule, GateVerdict, OperationResult, Outcome, Run};

use crate::counters::{self, Costs};
use crate::timing;

/// The name of the row that judges all operations together.
const GEOMETRIC_MEAN: &str = "(geometric mean)";
/// The name of the row that judges the size of the index.
const INDEX_BYTES: &str = "(index bytes)";

pub struct Judgement {
    /// One for each of the workload's operations, in order, then those on the whole suite.
    pub rows: Vec<GateRow>,
    /// The positions of the operations that further pairs are wanted for.
    pub suspects: Vec<usize>,
}

/// Judges the run's first workload, on which the two named targets ran.
pub fn judge(run: &Run, baseline: &str, candidate: &str, rule: GateRule) -> Judgement {
    let (mut rows, mut suspects) = (Vec::new(), Vec::new());
    let Some(workload) = run.workloads.first() else {
        return Judgement { rows, suspects };
    };
    let family = workload.operations.len() + 1;
    let mut timed = Vec::new();
    let mut has_counters = false;
    for (position, operation) in workload.operations.iter().enumerate() {
        let name = &operation.name;
        let result = |target| run.result(&workload.name, name, target);
        let (old, new) = match by_answers(result(baseline), result(candidate)) {
            Ok(both_right) => both_right,
            Err((verdict, detail)) => {
                rows.push(row(name, verdict, None, detail));
                continue;
            }
        };
        let costs = old.work.map(Costs::from).zip(new.work.map(Costs::from));
        has_counters |= costs.is_some();
        let more_work = costs.and_then(|(old, new)| new.growth_over(old, rule.counter_margin));
        let log_ratios =
            timing::log_ratios(&old.samples_nanos, &new.samples_nanos, operation.variants);
        let decision = timing::decide(&log_ratios, rule, family);
        // Only a result with nothing to time gives a reason while it is right.
        let untimed = old.reason.as_ref().or(new.reason.as_ref());
        rows.push(match (more_work, untimed) {
            (Some(detail), _) => row(name, GateVerdict::Slower, decision.ratio, detail),
            (_, Some(reason)) if old.reason.is_some() => {
                row(name, GateVerdict::Pass, None, reason.clone())
            }
            (_, Some(reason)) => row(name, GateVerdict::Inconclusive, None, reason.clone()),
            _ if rule.batch == 0 => row(name, GateVerdict::Pass, None, "not timed".into()),
            _ => {
                suspects.extend((!decision.is_final).then_some(position));
                row(name, decision.verdict, decision.ratio, String::new())
            }
        });
        if untimed.is_none() && rule.batch > 0 {
            timed.push((position, log_ratios));
        }
    }

    if timed.len() > 1 {
        let pairs = timed.iter().map(|(_, logs)| logs.len()).min().unwrap_or(0);
        let mean_at = |pair: usize| {
            timed.iter().map(|(_, logs)| logs[pair]).sum::<f64>() / timed.len() as f64
        };
        let decision = timing::decide(&(0..pairs).map(mean_at).collect::<Vec<_>>(), rule, family);
        rows.push(row(GEOMETRIC_MEAN, decision.verdict, decision.ratio, String::new()));
        if !decision.is_final {
            suspects = timed.iter().map(|&(position, _)| position).collect();
        }
    }
    // A target that counts its work is taken to build the same index every time. Others need not.
    if has_counters {
        rows.extend(by_index_bytes(run, baseline, candidate, rule));
    }
    Judgement { rows, suspects }
}

fn row(name: &str, verdict: GateVerdict, ratio: Option<Estimate>, detail: String) -> GateRow {
    let name = name.to_owned();
    GateRow { name, verdict, ratio, detail }
}

/// The first layer. Gives both results if both are right, and otherwise the verdict.
fn by_answers<'a>(
    old: Option<&'a OperationResult>,
    new: Option<&'a OperationResult>,
) -> Result<(&'a OperationResult, &'a OperationResult), (GateVerdict, String)> {
    let outcome =
        |result: Option<&OperationResult>| result.map_or(Outcome::Unsupported, |r| r.outcome);
    let (before, after) = (outcome(old), outcome(new));
    let (verdict, explained) = match (old, new) {
        (Some(old), Some(new)) if before.is_right() && after.is_right() => return Ok((old, new)),
        _ if after.is_wrong() && before.is_wrong() => (GateVerdict::WrongInBoth, new),
        _ if after.is_wrong() => (GateVerdict::NewlyWrong, new),
        _ if after.is_right() && before.is_wrong() => (GateVerdict::Fixed, old),
        _ if after.is_right() => (GateVerdict::New, old),
        _ if before.is_right() => (GateVerdict::Missing, new),
        _ => (GateVerdict::Unsupported, new),
    };
    let reason = explained.and_then(|result| result.reason.clone());
    Err((verdict, reason.unwrap_or_default()))
}

fn by_index_bytes(run: &Run, baseline: &str, candidate: &str, rule: GateRule) -> Option<GateRow> {
    let bytes = |name: &str| {
        let record = run.targets.iter().find(|record| record.target == name)?;
        Some(record.index.bytes).filter(|&bytes| bytes > 0)
    };
    let (old, new) = (bytes(baseline)?, bytes(candidate)?);
    let growth = counters::growth("bytes", old, new, rule.counter_margin);
    let verdict = if growth.is_some() { GateVerdict::Slower } else { GateVerdict::Pass };
    let ratio = Estimate::exact(new as f64 / old as f64);
    Some(row(INDEX_BYTES, verdict, Some(ratio), growth.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use GateVerdict as V;
    use tiebreak_model::{Search, Work};
    use tiebreak_reports::{OperationRecord, WorkloadRecord};

    use super::*;

    fn run(outcomes: &[(Outcome, Outcome)]) -> Run {
        let mut run = Run::default();
        let mut workload = WorkloadRecord::default();
        for (position, &(old, new)) in outcomes.iter().enumerate() {
            let name = position.to_string();
            run.results.push(OperationResult::new("", &name, "old", old));
            run.results.push(OperationResult::new("", &name, "new", new));
            let search = Search::new(().into());
            workload.operations.push(OperationRecord { name, search, variants: 1, pages: 1 });
        }
        run.workloads.push(workload);
        run
    }

    fn verdicts(run: &Run, rule: GateRule) -> Vec<GateVerdict> {
        judge(run, "old", "new", rule).rows.iter().map(|row| row.verdict).collect()
    }

    fn untimed() -> GateRule {
        GateRule { batch: 0, ..GateRule::default() }
    }

    #[test]
    fn only_a_new_fault_or_a_lost_operation_fails() {
        use Outcome::*;
        let table = [
            ((Checked, Checked), V::Pass, false),
            ((Checked, Wrong), V::NewlyWrong, true),
            ((Unsupported, Failed), V::NewlyWrong, true),
            ((Checked, Unsupported), V::Missing, true),
            ((Failed, Wrong), V::WrongInBoth, false),
            ((Wrong, Checked), V::Fixed, false),
            ((Unsupported, Checked), V::New, false),
            ((Unsupported, Unsupported), V::Unsupported, false),
        ];
        for (outcomes, verdict, fails) in table {
            assert_eq!(verdicts(&run(&[outcomes]), untimed()), [verdict]);
            assert_eq!(verdict.fails(), fails);
        }
    }

    #[test]
    fn an_absent_result_is_never_a_pass() {
        let mut run = run(&[(Outcome::Checked, Outcome::Checked)]);
        assert_eq!(verdicts(&run, GateRule::default()), [V::Inconclusive]);
        run.results.pop();
        assert_eq!(verdicts(&run, untimed()), [V::Missing]);
    }

    #[test]
    fn more_work_is_slower_without_any_timing() {
        let mut run = run(&[(Outcome::Checked, Outcome::Checked)]);
        for (result, docs_visited) in run.results.iter_mut().zip([100, 200]) {
            result.work = Some(Work { docs_visited, ..Work::default() });
        }
        assert_eq!(verdicts(&run, untimed()), [V::Slower]);
    }

    #[test]
    fn the_mean_finds_a_slowdown_that_noise_hides_in_each_operation() {
        let mut run = run(&[(Outcome::Checked, Outcome::Checked); 2]);
        let times = [[1000, 1000], [1650, 733], [1000, 1000], [733, 1650]];
        for (result, [even, odd]) in run.results.iter_mut().zip(times) {
            let slice = |pair| vec![if pair % 2 == 0 { even } else { odd }; 3];
            result.set_samples((0..20).map(slice).collect());
        }
        let expected = [V::Inconclusive, V::Inconclusive, V::Slower];
        assert_eq!(verdicts(&run, GateRule::default()), expected);
    }
}
