//! The answer to a request, before it is printed.

mod print;
mod print_aggregation;
mod read;
mod read_aggregation;
mod values;

use crate::{Aggregation, AggregationKind, CalendarUnit, GlobalDocId, Mapping, Request, Scalar};
pub use print::ResponseView;
use values::{Style, kind_of, sort_kind, sort_value};

/// The `type` of a shard failure that is a timeout.
const TIMEOUT: &str = "timeout_exception";
const AUTO_SUFFIXES: [(char, CalendarUnit); 6] = [
    ('s', CalendarUnit::Second),
    ('m', CalendarUnit::Minute),
    ('h', CalendarUnit::Hour),
    ('d', CalendarUnit::Day),
    ('M', CalendarUnit::Month),
    ('y', CalendarUnit::Year),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Response {
    pub total: Option<Total>,
    /// With `track_scores`, the best score of any match. Otherwise, when the first key is `_score`
    /// descending, the best score past the cursor, `from` notwithstanding. `None` if `size` is 0.
    pub max_score: Option<f32>,
    pub hits: Vec<Hit>,
    /// One for each of the request's aggregations, in the same order.
    pub aggregations: Vec<AggregationResult>,
    /// The shards left out of this answer. Any makes it partial.
    pub failed_shards: Vec<ShardFailure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Total {
    Exact(u64),
    AtLeast(u64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    pub id: String,
    pub address: Option<GlobalDocId>,
    /// Set when [`Request::needs_scores`].
    pub score: Option<f32>,
    /// One for each sort key; empty unless the request has an explicit sort.
    pub sort: Vec<Option<Scalar>>,
    /// The value that the hit was collapsed on.
    pub group: Option<Scalar>,
    /// JSON text, after the request's source filter.
    pub source: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShardFailure {
    pub shard: u32,
    pub timed_out: bool,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AggregationResult {
    /// `min`, `max`, `sum` and `avg`. Over nothing, `sum` is 0 and the others are `None`.
    Value(Option<f64>),
    /// `value_count` and `cardinality`.
    Count(u64),
    Stats(Stats),
    /// Histograms and `composite`; also `range`, `filter` and `filters`, which have one keyless
    /// bucket for each range or filter of the request.
    Buckets(Vec<Bucket>),
    AutoBuckets {
        buckets: Vec<Bucket>,
        unit: CalendarUnit,
        multiple: u32,
    },
    Terms {
        buckets: Vec<Bucket>,
        other_doc_count: u64,
        error_bound: i64,
    },
    Significant {
        buckets: Vec<SignificantBucket>,
        doc_count: u64,
        background_count: u64,
    },
}

/// An integer sum is exact before it is rounded to 64 bits, and `avg` is `sum / count`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stats {
    pub count: u64,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub sum: f64,
    pub avg: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bucket {
    /// One value for each source: `Int` for a date bucket, `Float` for a numeric one, and the
    /// field's own type for a term. `None` is a composite's missing bucket.
    pub key: Vec<Option<Scalar>>,
    pub doc_count: u64,
    pub subs: Vec<AggregationResult>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SignificantBucket {
    pub bucket: Bucket,
    pub score: f64,
    pub background_count: u64,
}

/// Why JSON is not an answer to the request.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ResponseError(pub String);

impl Response {
    /// Prints the response in OpenSearch's shape.
    pub fn to_json(&self, request: &Request, mapping: &Mapping) -> serde_json::Value {
        let printed = serde_json::to_value(self.view(request, mapping));
        // A target may hand back a source that is not JSON.
        printed.unwrap_or_else(|error| serde_json::json!({"error": error.to_string()}))
    }

    /// The same JSON for a serializer, with sources passed through as written.
    pub fn view<'a>(&'a self, request: &'a Request, mapping: &'a Mapping) -> ResponseView<'a> {
        ResponseView {
            response: self,
            request,
            mapping,
            index: None,
            took_millis: None,
            copies_sources: false,
        }
    }

    /// Reads a response in OpenSearch's shape.
    pub fn from_json(
        json: &serde_json::Value,
        request: &Request,
        mapping: &Mapping,
    ) -> Result<Self, ResponseError> {
        read::response(json, request, mapping)
    }
}

impl Hit {
    /// The `search_after` for the page that follows this hit.
    pub fn cursor(&self, request: &Request, mapping: &Mapping) -> serde_json::Value {
        let score = [self.score.map(|score| Scalar::Float(score.into()))];
        let values = if request.explicit_sort { &self.sort[..] } else { &score };
        let values = values.iter().zip(&request.sort);
        let values = values.map(|(value, key)| sort_value(value.as_ref(), sort_kind(key, mapping)));
        values.chain(self.address.map(|address| address.to_string().into())).collect()
    }
}

fn style_of<'a>(asked: &'a Aggregation, mapping: &Mapping) -> Style<'a> {
    let field = match &asked.kind {
        AggregationKind::Metric(_, values) | AggregationKind::Range { values, .. } => values.field,
        AggregationKind::Histogram(histogram) => histogram.values.field,
        AggregationKind::Terms(terms) => terms.sources[0].field,
        AggregationKind::SignificantTerms(terms) => terms.field,
        _ => None,
    };
    Style { kind: kind_of(mapping, field), display: &asked.display }
}
