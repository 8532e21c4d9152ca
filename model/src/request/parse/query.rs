//! OpenSearch's query DSL.

use std::borrow::Cow;
use std::ops::Bound;

use serde_json::{Value, json};

use super::leaf::{DateOptions, OPERATORS, Words, boost, constant, globs};
use super::{Parser, at_most, deeper, unknown};
use crate::dates::{DateFormat, parse_zone};
use crate::json::{Object, Result, invalid, one_or_many, require_literal, unsupported};
use crate::limits::MAX_TERMS;
use crate::{BoolQuery, Glob, Query, RequestError};

const OTHER_QUERIES: &str = "boosting combined_fields distance_feature function_score fuzzy
    geo_bounding_box geo_distance geo_polygon geo_shape has_child has_parent ids intervals
    match_bool_prefix match_phrase_prefix more_like_this multi_match nested neural neural_sparse
    parent_id percolate rank_feature regexp script script_score simple_query_string span_containing
    span_first span_multi span_near span_not span_or span_term span_within field_masking_span
    terms_set wrapper xy_shape common template";
const OTHER_MATCH_KEYS: &str = "_name analyzer fuzziness prefix_length max_expansions fuzzy_rewrite
    fuzzy_transpositions cutoff_frequency";

impl Parser<'_> {
    pub(super) fn query(&self, query: &Value, depth: usize) -> Result<Query> {
        let depth = deeper(depth)?;
        let (kind, body) = Object::new("a query", query)?.only_entry()?;
        let body = Object::new(kind, body)?;
        let query = match kind {
            "match_all" | "match_none" => {
                body.allow("boost", "_name")?;
                self.count_clause()?;
                if kind == "match_all" { Query::All { boost: 1.0 } } else { Query::None }
            }
            "bool" => self.bool(body, depth)?,
            "constant_score" => {
                let filter = body.allow("filter boost", "_name")?.require("filter")?;
                constant(self.query(filter, depth)?)
            }
            "dis_max" => self.dis_max(body, depth)?,
            "exists" => self.exists(body.allow("field boost", "_name")?.require_text("field")?)?,
            "terms" => self.terms_query(body)?,
            "query_string" => self.query_string(body, depth)?,
            "term" | "prefix" | "wildcard" | "match" | "match_phrase" | "range" => {
                return self.field_query(body);
            }
            "knn" | "hybrid" => return Err(unsupported!("`{kind}` inside another query")),
            _ => return Err(unknown("query", kind, OTHER_QUERIES)),
        };
        boosted(query, body)
    }

    fn clauses(&self, body: Object, key: &str, depth: usize) -> Result<Vec<Query>> {
        let clauses = body.get(key).map_or(&[][..], one_or_many);
        clauses.iter().map(|clause| self.query(clause, depth)).collect()
    }

    fn bool(&self, body: Object, depth: usize) -> Result<Query> {
        let known = "must filter should must_not minimum_should_match boost adjust_pure_negative";
        let body = body.allow(known, "_name")?;
        if body.flag("adjust_pure_negative")? == Some(false) {
            return Err(unsupported!("`adjust_pure_negative: false`"));
        }
        let mut bool = BoolQuery {
            must: self.clauses(body, "must", depth)?,
            filter: self.clauses(body, "filter", depth)?,
            should: self.clauses(body, "should", depth)?,
            must_not: self.clauses(body, "must_not", depth)?,
            min_should: 0,
        };
        if bool == BoolQuery::default() {
            return self.count_clause().map(|()| Query::All { boost: 1.0 });
        }
        bool.min_should = minimum_should_match(body, bool.should.len())?;
        Ok(settle(bool))
    }

    fn dis_max(&self, body: Object, depth: usize) -> Result<Query> {
        let body = body.allow("queries tie_breaker boost", "_name")?;
        body.require("queries")?;
        if body.number("tie_breaker")?.is_some_and(|share| share != 0.0) {
            return Err(unsupported!("`tie_breaker`"));
        }
        let clauses = self.clauses(body, "queries", depth)?;
        self.count_clause()?;
        Ok(if clauses.is_empty() { Query::None } else { Query::Best(clauses) })
    }

    fn terms_query(&self, body: Object) -> Result<Query> {
        let names: Vec<_> = body.entries.keys().filter(|key| *key != "boost").collect();
        let name = match names[..] {
            [name] if body.entries[name].is_object() => return Err(unsupported!("a terms lookup")),
            [name] => name,
            _ if names.iter().any(|key| *key == "_name" || *key == "value_type") => {
                return Err(unsupported!("`_name` and `value_type` in `terms`"));
            }
            _ => return Err(invalid!("`terms` needs exactly one field")),
        };
        let values = body.list(name)?;
        at_most(values.len(), MAX_TERMS, "values in `terms`")?;
        let texts = values.iter().map(|value| require_literal("terms", value));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        self.field(name)?.map_or(Ok(Query::None), |found| self.any_of(found, &texts))
    }

    /// A query shaped `{FIELD: OPTIONS}`, or `{FIELD: VALUE}` for short.
    fn field_query(&self, body: Object) -> Result<Query> {
        let kind = body.name;
        let (name, options) = body.only_entry()?;
        let value_key = if kind.starts_with("match") { "query" } else { "value" };
        let options = match options {
            Value::Object(_) => Cow::Borrowed(options),
            _ if kind == "range" => Cow::Borrowed(options),
            short => Cow::Owned(json!({value_key: short})),
        };
        let options = Object::new(kind, &options)?;
        let query = match kind {
            "range" => self.range_query(name, options)?,
            "match" | "match_phrase" => self.match_query(name, options)?,
            _ => self.term_level_query(name, options)?,
        };
        boosted(query, options)
    }

    fn term_level_query(&self, name: &str, options: Object) -> Result<Query> {
        let kind = options.name;
        options.allow(&format!("value {kind} case_insensitive boost"), "_name rewrite")?;
        let value = options.get(kind).map_or_else(|| options.require("value"), Ok)?;
        let text = require_literal(kind, value)?;
        let ignore_case = options.flag("case_insensitive")?.unwrap_or(false);
        let Some(found) = self.field(name)? else {
            return Ok(Query::None);
        };
        let verbatim = text.chars().map(Glob::Char);
        let pattern = match kind {
            "term" if !ignore_case => return self.term(found, &text, &DateOptions::default()),
            "term" => verbatim.collect(),
            "prefix" => verbatim.chain([Glob::AnyRun]).collect(),
            _ => globs(text.chars()),
        };
        self.wildcard(found, pattern, ignore_case)
    }

    fn match_query(&self, name: &str, options: Object) -> Result<Query> {
        let words = if options.name == "match" {
            let known = "query operator minimum_should_match lenient zero_terms_query boost
                auto_generate_synonyms_phrase_query";
            let options = options.allow(known, OTHER_MATCH_KEYS)?;
            options.choice("operator", OPERATORS)?.unwrap_or(Words::Any)
        } else {
            options.allow("query slop zero_terms_query boost", "_name analyzer")?;
            if options.count("slop", 0)?.is_some_and(|slop| slop > 0) {
                return Err(unsupported!("`slop`"));
            }
            Words::Phrase
        };
        let text = require_literal("query", options.require("query")?)?;
        let all_if_empty = options.choice("zero_terms_query", &[("none", false), ("all", true)])?;
        let Some(found) = self.field(name)? else {
            return Ok(Query::None);
        };
        let query = self.words(found, &text, words, &DateOptions::default());
        match self.forgive(query, options.flag("lenient")?.unwrap_or(false))? {
            Some(query) => with_minimum_should_match(query, options),
            None if all_if_empty == Some(true) => Ok(Query::All { boost: 1.0 }),
            None => Ok(Query::None),
        }
    }

    /// Under `lenient`, a value that does not fit its field matches nothing.
    pub(super) fn forgive(
        &self,
        query: Result<Option<Query>>,
        lenient: bool,
    ) -> Result<Option<Query>> {
        match query {
            // Counting again raises a refusal for too many clauses, which is never forgiven.
            Err(RequestError::Invalid(_)) if lenient => {
                self.count_clauses(0).map(|()| Some(Query::None))
            }
            query => query,
        }
    }

    fn range_query(&self, name: &str, options: Object) -> Result<Query> {
        let known = "gt gte lt lte from to include_lower include_upper format time_zone boost";
        let options = options.allow(known, "_name relation")?;
        // A later key overrides an earlier one, as in OpenSearch.
        let (mut ends, mut included) = ([None, None], [true, true]);
        for key in options.entries.keys() {
            let end = usize::from(matches!(&**key, "lt" | "lte" | "to" | "include_upper"));
            if matches!(&**key, "gt" | "gte" | "lt" | "lte" | "from" | "to") {
                ends[end] =
                    options.get(key).map(|value| require_literal(key, value)).transpose()?;
            }
            included[end] = match &**key {
                "gt" | "lt" => false,
                "gte" | "lte" => true,
                "include_lower" | "include_upper" => options.flag(key)?.unwrap_or(true),
                _ => included[end],
            };
        }
        let bounds = [0, 1].map(|end| bound(ends[end].as_deref(), included[end]));
        let dates = DateOptions::read(options)?;
        self.field(name)?.map_or(Ok(Query::None), |found| self.range(found, bounds.into(), &dates))
    }
}

impl DateOptions {
    pub(super) fn read(options: Object) -> Result<Self> {
        let zone = |name| parse_zone(name).ok_or_else(|| invalid!("unknown time zone `{name}`"));
        Ok(Self {
            format: options.text("format")?.map(DateFormat::new).transpose()?,
            zone: options.text("time_zone")?.map(zone).transpose()?,
        })
    }
}

pub(super) fn bound(text: Option<&str>, included: bool) -> Bound<&str> {
    match text {
        None => Bound::Unbounded,
        Some(text) if included => Bound::Included(text),
        Some(text) => Bound::Excluded(text),
    }
}

fn boosted(mut query: Query, options: Object) -> Result<Query> {
    if let Some(factor) = options.number("boost")? {
        boost(&mut query, factor)?;
    }
    Ok(query)
}

/// Applies the defaults of a `bool` that requires nothing.
pub(super) fn settle(mut bool: BoolQuery) -> Query {
    if bool.must.is_empty() && bool.filter.is_empty() {
        if bool.should.is_empty() {
            bool.filter.push(Query::All { boost: 1.0 });
            bool.min_should = 0;
        } else {
            bool.min_should = bool.min_should.max(1);
        }
    }
    Query::Bool(bool)
}

/// The option has no effect on a text of one word.
pub(super) fn with_minimum_should_match(query: Query, options: Object) -> Result<Query> {
    let Query::Bool(mut bool) = query else {
        return Ok(query);
    };
    bool.min_should = minimum_should_match(options, bool.should.len())?;
    Ok(settle(bool))
}

fn minimum_should_match(options: Object, clauses: usize) -> Result<usize> {
    let Some(spec) = options.get("minimum_should_match") else {
        return Ok(0);
    };
    let spec = require_literal("minimum_should_match", spec)?;
    let minimum = conditional_minimum(&spec, clauses as i64);
    let minimum = minimum.ok_or_else(|| invalid!("bad `minimum_should_match`: `{spec}`"))?;
    Ok(minimum.max(0) as usize)
}

/// Reads `2`, `-1`, `75%`, `-25%`, or conditions such as `2<-25% 9<-3`.
fn conditional_minimum(spec: &str, clauses: i64) -> Option<i64> {
    let plain = |spec: &str| {
        let count = match spec.strip_suffix('%') {
            Some(percent) => (clauses * i64::from(percent.parse::<i32>().ok()?)) as f32 * 0.01,
            None => spec.parse::<i32>().ok()? as f32,
        };
        Some(if count < 0.0 { clauses + count as i64 } else { count as i64 })
    };
    if !spec.contains('<') {
        return plain(spec.trim());
    }
    let mut minimum = clauses;
    for condition in spec.split_whitespace() {
        let (above, spec) = condition.split_once('<')?;
        if clauses <= above.parse().ok()? {
            break;
        }
        minimum = plain(spec)?;
    }
    Some(minimum)
}
