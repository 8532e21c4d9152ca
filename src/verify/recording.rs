//! Holds the answer that a case has on record against the oracle's.

use tiebreak_model::{Promises, Response, Rules, SearchError};
use tiebreak_oracle::Verdict;
use tiebreak_workloads::Recorded;

use super::{Checker, Fault};

impl Checker<'_> {
    /// A recording does not say who made it, so it may follow OpenSearch's rules or `rules`.
    pub fn fault_in_recording(&mut self, rules: Rules) -> Option<Box<Fault>> {
        let recorded = self.case.recorded.as_ref()?;
        let fault = self.judge_recording(recorded, Rules::OpenSearch)?;
        self.judge_recording(recorded, rules).and(Some(fault))
    }

    fn judge_recording(&mut self, recorded: &Recorded, rules: Rules) -> Option<Box<Fault>> {
        let search = &self.case.search;
        let expectation = self.expectations.get(search, rules);
        let response = match (recorded, expectation.request()) {
            (Recorded::Error(error), _) => Err(SearchError::Refused(error.to_string())),
            (Recorded::Response(_), None) => Ok(Response::default()),
            (Recorded::Response(json), Some(request)) => {
                Response::from_json(json, request, self.mapping).map_err(|cause| {
                    SearchError::Failed(format!("an unreadable response: {cause}"))
                })
            }
        };
        match expectation.judge(Promises::TOTALS, response.as_ref()) {
            Verdict::Wrong(mismatch) => Some(Fault::new(search.clone(), &mismatch, false)),
            _ => None,
        }
    }
}
