//! A gate as JUnit XML, with a test case for each verdict.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use tiebreak_reports::{Gate, GateRow, GateVerdict, Run};

pub fn render(run: &Run, gate: &Gate) -> String {
    let workload = run.workloads.first().map_or("", |workload| &workload.name);
    let mut suite = TestSuite::new(gate.title());
    for row in &gate.verdicts {
        let mut case = TestCase::new(&row.name, status(run, gate, row));
        case.set_classname(workload);
        suite.add_test_case(case);
    }
    let mut report = Report::new("tiebreak");
    report.add_test_suite(suite);
    report.to_string().expect("writing to a string cannot fail")
}

fn status(run: &Run, gate: &Gate, row: &GateRow) -> TestCaseStatus {
    let mut status = match row.verdict {
        verdict if verdict.fails() => TestCaseStatus::non_success(NonSuccessKind::Failure),
        // They fail nothing, and they are not passes.
        GateVerdict::Inconclusive | GateVerdict::WrongInBoth | GateVerdict::Unsupported => {
            TestCaseStatus::skipped()
        }
        _ => return TestCaseStatus::success(),
    };
    let (change, interval) = row.change();
    let parts = [row.verdict.name(), &change, &interval, &row.detail];
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    status.set_type(row.verdict.name()).set_message(parts.join(", "));
    let mut findings = run.findings.iter();
    if let Some(finding) =
        findings.find(|found| found.name == row.name && found.target == gate.candidate)
    {
        status.set_description(&finding.diff);
    }
    status
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::summary::tests::gate;

    #[test]
    fn verdicts_are_counted_and_names_stay_text() {
        let name = "<a b=\"c\">]]>\u{0}";
        let gate = gate(name, &[GateVerdict::Pass, GateVerdict::Slower, GateVerdict::Inconclusive]);
        let xml = render(&Run::default(), &gate);
        assert!(
            xml.contains(r#"<testsuites name="tiebreak" tests="3" skipped="1" failures="1""#),
            "{xml}"
        );
        assert!(!xml.contains("<a b") && !xml.contains('\0'));
    }
}
