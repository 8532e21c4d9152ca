//! One search from start to end: match everything, rank it, aggregate it.

use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;
use tiebreak_model::{
    Hit, Order, Request, Response, SearchError, SortKey, SourceFilter, Total, TotalMode,
};

use crate::aggregations::Aggregator;
use crate::bm25::{Estimate, Scoring};
use crate::matching::{Matcher, matcher};
use crate::ranking::{Match, Ranking};
use crate::retrieval::retrieve;
use crate::table::{Doc, Table};
use crate::value::Value;

/// A request, over the shards that answer it.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub table: &'a Table,
    pub request: &'a Request,
    /// These contribute no document, but still count towards global BM25 statistics.
    pub failed_shards: &'a [u32],
}

/// A response, with what the judge needs to know about it.
pub struct Evaluation {
    pub response: Response,
    /// The match behind each hit.
    pub page: Vec<Match>,
    pub match_count: u64,
}

impl<'a> Scope<'a> {
    pub fn whole(table: &'a Table, request: &'a Request) -> Self {
        Self { table, request, failed_shards: &[] }
    }

    pub fn evaluate(self) -> Result<Evaluation, SearchError> {
        let (request, ranking) = (self.request, self.ranking());
        let matches = self.matches();
        let match_count = matches.len() as u64;
        let limit = if request.size == 0 { 0 } else { request.from + request.size };
        let best = ranking.best(&matches, limit, |found| ranking.is_past_cursor(found));
        let page = best.get(request.from..).unwrap_or_default().to_vec();
        let mut response = Response {
            total: total(request.total, match_count),
            max_score: self.max_score(&matches, &best),
            hits: self.hits(&page)?,
            ..Response::default()
        };
        if !request.aggregations.is_empty() {
            response.aggregations =
                Aggregator::new(self).run(&request.aggregations, &docs_of(&matches))?;
        }
        Ok(Evaluation { response, page, match_count })
    }

    /// Every match of the request.
    pub fn matches(self) -> Vec<Match> {
        match &self.request.retrieval {
            Some(retrieval) => retrieve(self, retrieval),
            None => self.matches_of(&self.matcher(Estimate::Exact)),
        }
    }

    pub fn matches_of(self, matcher: &Matcher) -> Vec<Match> {
        let matches_among = |docs: Range<Doc>| {
            let live = docs.filter(move |&doc| self.contains(doc));
            live.filter_map(|doc| Some(Match { doc, score: matcher(doc)? }))
        };
        self.table.tasks().into_par_iter().flat_map_iter(matches_among).collect()
    }

    pub fn matcher(self, estimate: Estimate) -> Matcher<'a> {
        let scoring = self.request.needs_scores().then(|| self.scoring(estimate));
        matcher(self.table, &self.request.query, scoring)
    }

    /// Whether `doc` is live and in a shard that answers.
    #[inline]
    pub fn contains(self, doc: Doc) -> bool {
        self.table.is_live(doc)
            && self.failed_shards.iter().all(|&failed| failed != self.table.shard(doc))
    }

    pub fn scoring(self, estimate: Estimate) -> Scoring {
        Scoring { formula: self.request.bm25, statistics: self.request.statistics, estimate }
    }

    pub fn ranking(self) -> Ranking<'a> {
        Ranking { table: self.table, request: self.request }
    }

    /// `best` holds the matches up to the end of the page.
    pub fn max_score(self, matches: &[Match], best: &[Match]) -> Option<f32> {
        let among = match self.request.sort.first() {
            _ if self.request.size == 0 => &[],
            _ if self.request.track_scores => matches,
            Some(SortKey::Score(Order::Desc)) => best,
            _ => &[],
        };
        among.iter().map(|found| found.score).reduce(f32::max)
    }

    pub fn hits(self, page: &[Match]) -> Result<Vec<Hit>, SearchError> {
        let (request, ranking) = (self.request, self.ranking());
        let mut sources = match request.source {
            SourceFilter::None => Vec::new(),
            _ => self.table.sources(&docs_of(page)).map_err(|error| {
                SearchError::Unreachable(format!(
                    "the oracle cannot read the corpus again: {error}"
                ))
            })?,
        }
        .into_iter();
        let hit = |&found: &Match| {
            let sort = if request.explicit_sort { ranking.values(found) } else { Vec::new() };
            Hit {
                id: self.table.id(found.doc),
                address: Some(self.table.address(found.doc)),
                score: request.needs_scores().then_some(found.score),
                sort: sort.iter().map(|value| value.map(Value::to_scalar)).collect(),
                group: ranking.group(found.doc).map(Value::to_scalar),
                source: sources.next().and_then(|source| request.source.apply(source)),
            }
        };
        Ok(page.iter().map(hit).collect())
    }
}

pub fn docs_of(matches: &[Match]) -> Vec<Doc> {
    matches.iter().map(|found| found.doc).collect_vec()
}

fn total(mode: TotalMode, matches: u64) -> Option<Total> {
    match mode {
        TotalMode::Omit => None,
        TotalMode::UpTo(cap) if matches > cap => Some(Total::AtLeast(cap)),
        _ => Some(Total::Exact(matches)),
    }
}
