//! The oracle's answers for one case, kept so that all targets share each evaluation.

use tiebreak_model::{Bm25, Mapping, Request, Rules, Search};
use tiebreak_oracle::{Expectation, Oracle};

pub struct Expectations<'a> {
    oracle: &'a Oracle,
    mapping: &'a Mapping,
    known: Vec<(Option<Request>, Expectation)>,
}

impl<'a> Expectations<'a> {
    pub fn new(oracle: &'a Oracle, mapping: &'a Mapping) -> Self {
        let known = Vec::new();
        Self { oracle, mapping, known }
    }

    /// Searches that lower to one request share an answer, whatever their wording or rules.
    pub fn get(&mut self, search: &Search, rules: Rules) -> &Expectation {
        let key = Request::parse(search, self.mapping, rules).ok().map(without_idle_scoring);
        let position = (self.known.iter()).position(|(known, _)| key.is_some() && *known == key);
        let position = position.unwrap_or_else(|| {
            self.known.push((key, self.oracle.expect(search, rules)));
            self.known.len() - 1
        });
        let (_, expectation) = &mut self.known[position];
        expectation.set_rules(rules);
        expectation
    }

    pub fn first_match_count(&self) -> Option<u64> {
        self.known.first()?.1.match_count()
    }
}

/// Whose BM25 it is cannot matter to a request that returns no score.
fn without_idle_scoring(mut request: Request) -> Request {
    if request.size == 0 || !request.needs_scores() {
        request.bm25 = Bm25::Lucene;
    }
    request
}
