//! Lowers both request forms to a [`Request`].

mod aggregation;
mod composite;
mod fields;
mod histogram;
mod leaf;
mod lexer;
mod query;
mod query_string;
mod sort;
mod terms;
mod vector;

use std::cell::Cell;
use std::time::Duration;

use serde_json::Value;

use crate::dates::parse_duration_millis;
use crate::json::{Object, Result, invalid, literal, unsupported};
use crate::limits::{MAX_CLAUSES, MAX_DEPTH, MAX_PARTS};
use crate::{
    Bm25, Mapping, Order, Query, Request, RequestError, Rules, Search, SortKey, SourceFilter,
    Statistics, TotalMode,
};

const SHARED_KEYS: &str =
    "query search_after collapse _source aggs aggregations track_scores timeout";
const OPENSEARCH_KEYS: &str = "sort from size track_total_hits";
const OTHER_OPENSEARCH_KEYS: &str =
    "post_filter min_score terminate_after highlight suggest rescore
    explain profile version seq_no_primary_term stored_fields docvalue_fields script_fields fields
    derived indices_boost slice pit stats ext search_pipeline include_named_queries_score
    verbose_pipeline knn runtime_mappings";
const QUICKWIT_KEYS: &str = "sort_by start_offset max_hits count_all search_field";
const OTHER_QUICKWIT_KEYS: &str = "start_timestamp end_timestamp snippet_fields format";
const PARAMS: &str = "search_type from size track_total_hits timeout request_cache
    pre_filter_shard_size batched_reduce_size max_concurrent_shard_requests
    allow_partial_search_results ignore_unavailable allow_no_indices expand_wildcards";
const OTHER_PARAMS: &str = "q df sort _source _source_includes _source_excludes scroll routing
    preference search_pipeline terminate_after typed_keys rest_total_hits_as_int filter_path
    track_scores explain version stored_fields docvalue_fields default_operator analyzer lenient
    phase_took cancel_after_time_interval";

struct Parser<'a> {
    mapping: &'a Mapping,
    rules: Rules,
    now_millis: i64,
    clauses: Cell<usize>,
    aggregations: Cell<usize>,
}

pub(super) fn parse(search: &Search, mapping: &Mapping, rules: Rules) -> Result<Request> {
    let parser = Parser {
        mapping,
        rules,
        now_millis: search.now_millis,
        clauses: Cell::new(0),
        aggregations: Cell::new(0),
    };
    let params: Value = search.params.iter().map(|(k, v)| (k, v.as_str())).collect();
    let params = Object::new("the URL", &params)?.allow(PARAMS, OTHER_PARAMS)?;
    let body = Object::new("the request", &search.body)?;
    let mut request = match body.get("query") {
        Some(Value::String(text)) => parser.quickwit_form(body, text)?,
        _ => parser.opensearch_form(body)?,
    };
    parser.read_params(params, &mut request)?;
    parser.read_shared(body, &mut request)?;
    let partial = search.params.get("allow_partial_search_results");
    if request.timeout.is_some() && partial.is_some_and(|allowed| allowed == "false") {
        return Err(unsupported!("a `timeout` with `allow_partial_search_results=false`"));
    }
    Ok(request)
}

impl Parser<'_> {
    fn opensearch_form(&self, body: Object) -> Result<Request> {
        let body =
            body.allow(&format!("{SHARED_KEYS} {OPENSEARCH_KEYS}"), OTHER_OPENSEARCH_KEYS)?;
        let by_score = vec![SortKey::Score(Order::Desc)];
        let sort = body.get("sort").map(|sort| self.sort(sort)).transpose()?;
        // OpenSearch takes a sort on `_score` alone for no sort.
        let sort =
            sort.filter(|keys| !(keys.is_empty() || self.is_opensearch() && *keys == by_score));
        let mut request = self.request(sort, by_score);
        request.from = body.count("from", 0)?.unwrap_or(0);
        request.size = body.count("size", 0)?.unwrap_or(10);
        request.total = total_mode(body)?.unwrap_or(TotalMode::UpTo(10_000));
        if let Some(query) = body.get("query") {
            request.retrieval = self.retrieval(query)?;
            if request.retrieval.is_none() {
                request.query = self.query(query, 0)?;
            }
        }
        Ok(request)
    }

    fn quickwit_form(&self, body: Object, text: &str) -> Result<Request> {
        let body = body.allow(&format!("{SHARED_KEYS} {QUICKWIT_KEYS}"), OTHER_QUICKWIT_KEYS)?;
        let sort = self.sort_by(&comma_separated(body, "sort_by")?)?;
        let mut request = self.request(Some(sort).filter(|keys| !keys.is_empty()), Vec::new());
        request.from = body.count("start_offset", 0)?.unwrap_or(0);
        request.size = body.count("max_hits", 0)?.unwrap_or(20);
        if body.flag("count_all")? == Some(false) {
            request.total = TotalMode::LowerBound;
        }
        request.query = self.quickwit_query(text, comma_separated(body, "search_field")?)?;
        Ok(request)
    }

    /// What the rules decide, before the rest of the body is read.
    fn request(&self, sort: Option<Vec<SortKey>>, default_sort: Vec<SortKey>) -> Request {
        let explicit_sort = sort.is_some();
        let sort = sort.unwrap_or(default_sort);
        let (tie_order, statistics) = match self.rules {
            Rules::OpenSearch => (Order::Asc, Statistics::PerShard),
            _ => (sort.first().map_or(Order::Desc, SortKey::order), Statistics::Global),
        };
        Request {
            query: Query::All { boost: 1.0 },
            sort,
            explicit_sort,
            tie_order,
            from: 0,
            size: 0,
            search_after: None,
            collapse: None,
            total: TotalMode::Exact,
            track_scores: false,
            source: SourceFilter::All,
            aggregations: Vec::new(),
            statistics,
            bm25: if self.rules == Rules::Tantivy { Bm25::Tantivy } else { Bm25::Lucene },
            timeout: None,
            retrieval: None,
        }
    }

    fn read_params(&self, params: Object, request: &mut Request) -> Result<()> {
        let types = [
            ("query_then_fetch", Statistics::PerShard),
            ("dfs_query_then_fetch", Statistics::Global),
        ];
        request.statistics = params.choice("search_type", &types)?.unwrap_or(request.statistics);
        request.from = params.count("from", 0)?.unwrap_or(request.from);
        request.size = params.count("size", 0)?.unwrap_or(request.size);
        request.total = total_mode(params)?.unwrap_or(request.total);
        request.timeout = timeout(params)?;
        Ok(())
    }

    fn read_shared(&self, body: Object, request: &mut Request) -> Result<()> {
        let (window, most) = (request.from + request.size, self.mapping.max_result_window);
        if window > most {
            return Err(invalid!(
                "the page ends at hit {window}, past the result window of {most}: use `search_after`"
            ));
        }
        request.timeout = request.timeout.or(timeout(body)?);
        request.track_scores = body.flag("track_scores")?.unwrap_or(false);
        request.source = self.source_filter(body.get("_source"))?;
        request.aggregations = self.aggregations(body, aggregation::Place::TOP)?;
        if body.get("search_after").is_some() {
            request.search_after = Some(self.cursor(body, request)?);
        }
        if let Some(collapse) = body.object("collapse")? {
            request.collapse = Some(self.collapse(collapse, request)?);
        }
        vector::check_plain(request)
    }

    fn source_filter(&self, filter: Option<&Value>) -> Result<SourceFilter> {
        let filter = filter.map_or(Ok(SourceFilter::All), SourceFilter::read)?;
        match filter {
            _ if self.mapping.source_enabled => Ok(filter),
            SourceFilter::Paths { .. } => Err(invalid!("`_source` is disabled in the mapping")),
            _ => Ok(SourceFilter::None),
        }
    }

    fn is_opensearch(&self) -> bool {
        self.rules == Rules::OpenSearch
    }

    /// Refuses, under OpenSearch's rules only, what has a plain meaning but OpenSearch lacks.
    fn extension(&self, what: &str) -> Result<()> {
        match self.is_opensearch() {
            true => Err(invalid!("OpenSearch does not allow {what}")),
            false => Ok(()),
        }
    }

    fn count_clause(&self) -> Result<()> {
        self.count_clauses(1)
    }

    fn count_clauses(&self, more: usize) -> Result<()> {
        self.clauses.update(|count| count + more);
        at_most(self.clauses.get(), MAX_CLAUSES, "query clauses")
    }
}

fn at_most(count: usize, most: usize, what: &str) -> Result<()> {
    match count > most {
        true => Err(invalid!("a request has at most {most} {what}")),
        false => Ok(()),
    }
}

/// The depth one level further down.
fn deeper(depth: usize) -> Result<usize> {
    at_most(depth + 1, MAX_DEPTH, "levels of nesting").map(|()| depth + 1)
}

/// The error for a name that we do not run, given the names that OpenSearch does.
fn unknown(what: &str, name: &str, others: &str) -> RequestError {
    match crate::json::has_word(others, name) {
        true => unsupported!("the `{name}` {what}"),
        false => invalid!("unknown {what} `{name}`"),
    }
}

fn comma_separated<'a>(body: Object<'a>, key: &str) -> Result<Vec<&'a str>> {
    let lists = body.texts(key)?.unwrap_or_default().into_iter();
    let lists = lists.filter(|list| !list.trim().is_empty());
    let names: Vec<_> = lists.flat_map(|list| list.split(',')).map(str::trim).collect();
    at_most(names.len(), MAX_PARTS, &format!("names in `{key}`"))?;
    Ok(names)
}

fn total_mode(object: Object) -> Result<Option<TotalMode>> {
    match object.get("track_total_hits").and_then(literal).as_deref() {
        Some("true") => Ok(Some(TotalMode::Exact)),
        Some("false" | "-1") => Ok(Some(TotalMode::Omit)),
        _ => Ok(object.count("track_total_hits", 0)?.map(|most| TotalMode::UpTo(most as u64))),
    }
}

fn timeout(object: Object) -> Result<Option<Duration>> {
    let read = |text| match parse_duration_millis(text) {
        Some(millis) => Ok(Duration::from_millis(millis.unsigned_abs())),
        None => Err(invalid!("`timeout` must be a duration such as `250ms`, not `{text}`")),
    };
    object.text("timeout")?.filter(|text| *text != "-1").map(read).transpose()
}
