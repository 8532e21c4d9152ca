//! One dataset in both the engine and the oracle.

use proptest::prelude::TestCaseError;
use tiebreak_engine::{Index, Storage, Switches};
use tiebreak_model::{Dataset, Promises, Request, Response, Rules, Search, SearchError, Work};
use tiebreak_oracle::{Expectation, Oracle, Verdict};
use tiebreak_workloads::random::RandomIndex;

use crate::trial::Outcome;

pub struct Loaded {
    pub dataset: Dataset,
    pub engine: Index,
    pub oracle: Oracle,
}

impl Loaded {
    pub fn new(index: &RandomIndex) -> Self {
        let dataset = index.dataset().unwrap();
        Self {
            engine: Index::build(&dataset, &Storage::Memory, &|_| ()).unwrap(),
            oracle: Oracle::load(&dataset, &|_| ()).unwrap(),
            dataset,
        }
    }

    pub fn parse(&self, search: &Search) -> Request {
        Request::parse(search, &self.dataset.mapping, Rules::Reference).unwrap()
    }

    /// The engine's answer, once the judge has passed it. `None` if it is rightly refused.
    pub fn checked(&self, search: &Search) -> Result<Option<Response>, TestCaseError> {
        let expectation = self.oracle.expect(search, Rules::Reference);
        let answer = self.checked_against(&expectation, search, Switches::ALL_ON)?;
        Ok(answer.map(|(response, _)| response))
    }

    /// The same, for a search that has to be answered.
    pub fn answer(&self, search: &Search) -> Result<Response, TestCaseError> {
        self.checked(search)?
            .ok_or_else(|| TestCaseError::fail(format!("refused: {}", search.body)))
    }

    pub fn checked_against(
        &self,
        expectation: &Expectation,
        search: &Search,
        switches: Switches,
    ) -> Result<Option<(Response, Work)>, TestCaseError> {
        let request = match (expectation.request(), expectation.response()) {
            (Some(request), _) => request,
            // Rarely, a change of the clocks turns two generated bounds around.
            (None, Err(SearchError::Refused(why))) if why.contains("_bounds") => return Ok(None),
            (None, error) => {
                return Err(TestCaseError::fail(format!("{error:?}: {}", search.body)));
            }
        };
        let answer = self.engine.search(request, switches);
        require_pass(
            expectation,
            search,
            answer.as_ref().map(|(response, _)| response),
            &format!("{switches:?}"),
        )?;
        Ok(answer.ok())
    }
}

pub fn require_pass(
    expectation: &Expectation,
    search: &Search,
    answer: Result<&Response, &SearchError>,
    context: &str,
) -> Outcome {
    let why = match expectation.judge(Promises::ALL, answer) {
        Verdict::Pass | Verdict::BothRefused => return Ok(()),
        Verdict::Wrong(mismatch) => mismatch.to_string(),
        verdict => format!("{verdict:?}"),
    };
    Err(TestCaseError::fail(format!(
        "{why}\n{context}\nrequest: {} {:?}",
        search.body, search.params
    )))
}

pub fn ids(response: &Response) -> Vec<&str> {
    response.hits.iter().map(|hit| hit.id.as_str()).collect()
}
