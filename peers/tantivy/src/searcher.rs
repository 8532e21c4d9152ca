//! Runs a request, timing tantivy's part of it alone.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tantivy::aggregation::{AggContextParams, AggregationCollector, AggregationLimitsGuard};
use tantivy::collector::{Collector, Count};
use tantivy::columnar::{Cardinality, Column};
use tantivy::query::EnableScoring;
use tantivy::{Executor, ReloadPolicy, Term};
use tiebreak_model::limits::MAX_BUCKETS;
use tiebreak_model::{
    Aggregation, AggregationKind, Answer, FieldId, IndexStats, Mapping, Request, Response, Rewrite,
    Rules, Search, SearchError, Searcher, SortKey, Statistics, Total, TotalMode,
};

use crate::load::{Loaded, SMALL_DOCS};
use crate::query::{StockQuery, Translator, has_range};
use crate::schema::{self, Storage};
use crate::strategy::Strategy;
use crate::{aggregations, buckets, hits, rewrite, unsupported};

/// tantivy's default of 500 MB would refuse some aggregations that it can do.
const AGGREGATION_BYTES: u64 = 2 << 30;
const MAX_REMEMBERED_STRATEGIES: usize = 10_000;

pub struct StockSearcher {
    pub mapping: Arc<Mapping>,
    pub searcher: tantivy::Searcher,
    /// Of each field's column, over all segments.
    pub cardinalities: Vec<Cardinality>,
    /// Each segment's column of ids.
    pub ids: Vec<Column<u64>>,
    /// The fields that hold a -0.0.
    negative_zeros: Vec<FieldId>,
    pool: Executor,
    strategies: Mutex<HashMap<String, Strategy>>,
    loaded: Loaded,
}

/// One run of a query, and the time that tantivy has spent on it.
pub struct Pass<'a> {
    searcher: &'a tantivy::Searcher,
    executor: &'a Executor,
    query: StockQuery,
    took_nanos: u64,
}

impl Pass<'_> {
    pub fn timed<T>(
        &mut self,
        work: impl FnOnce() -> tantivy::Result<T>,
    ) -> Result<T, SearchError> {
        let started = Instant::now();
        let outcome = work();
        self.took_nanos += started.elapsed().as_nanos() as u64;
        outcome.map_err(|error| SearchError::Refused(error.to_string()))
    }

    pub fn collect<C: Collector>(&mut self, collector: &C) -> Result<C::Fruit, SearchError> {
        let (searcher, executor, query) = (self.searcher, self.executor, self.query.box_clone());
        let scoring = if collector.requires_scoring() {
            EnableScoring::enabled_from_searcher(searcher)
        } else {
            EnableScoring::disabled_from_searcher(searcher)
        };
        self.timed(|| searcher.search_with_executor(&*query, collector, executor, scoring))
    }
}

impl StockSearcher {
    pub fn new(loaded: Loaded, mapping: Arc<Mapping>) -> tantivy::Result<Self> {
        let reader = loaded.index.reader_builder();
        let reader: tantivy::IndexReader = reader.reload_policy(ReloadPolicy::Manual).try_into()?;
        let searcher = reader.searcher();
        let mut cardinalities = vec![Cardinality::Full; mapping.fields.len()];
        let mut ids = Vec::new();
        for segment in searcher.segment_readers() {
            let columns = segment.fast_fields();
            ids.push(columns.u64(schema::ID_NAME)?);
            for (id, widest) in cardinalities.iter_mut().enumerate() {
                if matches!(Storage::of(&mapping, id), Storage::Text | Storage::None) {
                    continue;
                }
                let column = columns.u64_lenient(&schema::name(id))?;
                let own = column.map_or(Cardinality::Optional, |(c, _)| c.get_cardinality());
                *widest = own.max(*widest);
            }
        }
        let mut negative_zeros = Vec::new();
        for id in (0..mapping.fields.len()).filter(|&id| Storage::of(&mapping, id) == Storage::F64)
        {
            if searcher.doc_freq(&Term::from_field_f64(schema::field(id), -0.0))? > 0 {
                negative_zeros.push(id);
            }
        }
        let pool = if searcher.num_docs() >= SMALL_DOCS {
            Executor::multi_thread(rayon::current_num_threads(), "tantivy-search-")?
        } else {
            Executor::single_thread()
        };
        Ok(Self {
            mapping,
            searcher,
            cardinalities,
            ids,
            negative_zeros,
            pool,
            strategies: Mutex::default(),
            loaded,
        })
    }

    pub fn parse(&self, search: &Search) -> Result<Request, SearchError> {
        Ok(Request::parse(search, &self.mapping, Rules::Tantivy)?)
    }

    fn strategy(&self, search: &Search, request: &Request) -> Result<Strategy, SearchError> {
        if self.searcher.num_docs() < SMALL_DOCS {
            return Ok(Strategy::PLAIN);
        }
        let key = search.body.to_string();
        let known = || self.strategies.lock().expect("a map does not panic");
        if let Some(&strategy) = known().get(&key) {
            return Ok(strategy);
        }
        let time = |strategy| Ok(self.run(request, strategy)?.took_nanos);
        let strategy = Strategy::fastest(has_range(&request.query), time)?;
        let mut known = known();
        if known.len() == MAX_REMEMBERED_STRATEGIES {
            known.clear();
        }
        known.insert(key, strategy);
        Ok(strategy)
    }

    /// Hits, total and aggregations each get a pass of their own: in a tuple of collectors,
    /// `TopDocs` would lose its pruning and `Count` its shortcuts.
    pub fn run(&self, request: &Request, strategy: Strategy) -> Result<Answer, SearchError> {
        self.check(request)?;
        let translator = Translator { mapping: &self.mapping, ranges: strategy.ranges };
        let aggregations = aggregations::translate(translator, &request.aggregations)?;
        let mut pass = Pass {
            searcher: &self.searcher,
            executor: if strategy.parallel { &self.pool } else { &Executor::SingleThread },
            query: translator.query(&request.query)?,
            took_nanos: 0,
        };
        let mut response = Response::default();
        if request.size > 0 {
            (response.hits, response.max_score) = hits::search(self, request, &mut pass)?;
        }
        let is_only_a_count = request.size == 0 && aggregations.is_empty();
        if request.total == TotalMode::Exact || is_only_a_count && request.total != TotalMode::Omit
        {
            response.total = Some(Total::Exact(pass.collect(&Count)? as u64));
        }
        if !aggregations.is_empty() {
            // Room for the buckets that only tantivy makes, such as the gaps between ranges.
            let limits =
                AggregationLimitsGuard::new(Some(AGGREGATION_BYTES), Some(16 * MAX_BUCKETS as u32));
            let context = AggContextParams::new(limits, self.loaded.index.tokenizers().clone());
            let results = pass.collect(&AggregationCollector::from_aggs(aggregations, context))?;
            response.aggregations = buckets::read(&self.mapping, &request.aggregations, &results)?;
        }
        Ok(Answer { response, took_nanos: pass.took_nanos, work: None })
    }

    fn check(&self, request: &Request) -> Result<(), SearchError> {
        let per_shard = request.statistics == Statistics::PerShard && self.mapping.shards > 1;
        if request.retrieval.is_some() {
            unsupported("vector search")
        } else if request.collapse.is_some() {
            unsupported("`collapse`")
        } else if request.search_after.is_some() {
            unsupported("`search_after`")
        } else if per_shard && request.needs_scores() {
            unsupported("shards to take statistics from")
        } else if self.negative_zeros.iter().any(|&field| is_keyed_on(request, field)) {
            unsupported("key for -0.0 apart from 0.0")
        } else {
            Ok(())
        }
    }
}

/// Whether the values of `field` become sort keys or bucket keys.
fn is_keyed_on(request: &Request, field: FieldId) -> bool {
    fn groups_by(aggregation: &Aggregation, field: Option<FieldId>) -> bool {
        let is_source = match &aggregation.kind {
            AggregationKind::Terms(terms) => terms.sources.iter().any(|one| one.field == field),
            AggregationKind::Composite(all) => all.sources.iter().any(|one| one.field == field),
            _ => false,
        };
        is_source || aggregation.subs.iter().any(|sub| groups_by(sub, field))
    }
    let sorts_by = |key: &SortKey| matches!(key, SortKey::Field(sort) if sort.field == Some(field));
    request.sort.iter().any(sorts_by)
        || (request.aggregations.iter()).any(|aggregation| groups_by(aggregation, Some(field)))
}

impl Searcher for StockSearcher {
    fn search(&self, search: &Search) -> Result<Answer, SearchError> {
        let request = self.parse(search)?;
        let run = || self.run(&request, self.strategy(search, &request)?);
        catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| {
            let message = (panic.downcast_ref::<String>().map(String::as_str))
                .or(panic.downcast_ref::<&str>().copied());
            let message = message.unwrap_or("no message");
            Err(SearchError::Failed(format!("panicked: {message}")))
        })
    }

    fn stats(&self) -> IndexStats {
        let mut stats = IndexStats {
            load_nanos: self.loaded.load_nanos,
            cached: self.loaded.cached,
            segments: self.ids.len() as u64,
            shard_docs: vec![self.searcher.num_docs()],
            ..IndexStats::default()
        };
        if let Ok(usage) = self.searcher.space_usage() {
            stats.bytes = usage.total().get_bytes();
        }
        stats
    }

    fn rewrite(&self, search: &Search) -> Option<Rewrite> {
        rewrite::rewrite(self, search)
    }

    fn plan(&self, search: &Search) -> Vec<String> {
        let steps = self.parse(search).and_then(|request| {
            let Strategy { parallel, ranges } = self.strategy(search, &request)?;
            let mapping = &self.mapping;
            let query = Translator { mapping, ranges }.query(&request.query)?;
            let threads = if parallel { "a thread each" } else { "one thread" };
            let segments = format!("{} segments, on {threads}", self.ids.len());
            Ok(vec![format!("{query:?}"), segments])
        });
        steps.unwrap_or_else(|error| vec![error.to_string()])
    }
}
