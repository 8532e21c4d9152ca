//! Prints a response in OpenSearch's shape, straight into any serializer.

use std::io::{self, Write};

use serde::ser::{Error, SerializeMap};
use serde::{Serialize, Serializer};
use serde_json::json;
use serde_json::ser::Formatter;
use serde_json::value::RawValue;

use super::print_aggregation::Aggregations;
use super::values::{Plain, single, sort_kind, sort_value};
use crate::{Hit, Mapping, Request, Response, Total};

/// A [`Response`] that serializes without building a tree. See [`Response::view`].
#[derive(Clone, Copy)]
pub struct ResponseView<'a> {
    pub(super) response: &'a Response,
    pub(super) request: &'a Request,
    pub(super) mapping: &'a Mapping,
    /// Given as each hit's `_index`.
    pub index: Option<&'a str>,
    /// Given as `took`.
    pub took_millis: Option<u64>,
    /// Whether sources go to the serializer as bytes, for [`Verbatim`] to copy.
    pub(super) copies_sources: bool,
}

/// Writes bytes as they are. Reading each source again would take a third of a large page's time.
struct Verbatim;

impl Formatter for Verbatim {
    fn write_byte_array<W: ?Sized + Write>(&mut self, out: &mut W, bytes: &[u8]) -> io::Result<()> {
        out.write_all(bytes)
    }
}

/// A sequence that is made while it is serialized.
pub(super) struct Seq<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Seq<I> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.clone())
    }
}

#[derive(Serialize)]
struct Hits<H> {
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<TotalView>,
    max_score: Option<super::values::Double>,
    hits: H,
}

#[derive(Serialize)]
struct TotalView {
    value: u64,
    relation: &'static str,
}

impl Serialize for ResponseView<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self { response, request, mapping, .. } = *self;
        let mut map = out.serialize_map(None)?;
        if let Some(took) = self.took_millis {
            map.serialize_entry("took", &took)?;
        }
        let timed_out = response.failed_shards.iter().any(|shard| shard.timed_out);
        map.serialize_entry("timed_out", &timed_out)?;
        map.serialize_entry("_shards", &self.shards())?;
        let hits = Hits {
            total: response.total.map(|total| match total {
                Total::Exact(value) => TotalView { value, relation: "eq" },
                Total::AtLeast(value) => TotalView { value, relation: "gte" },
            }),
            max_score: response.max_score.map(single),
            hits: Seq(response.hits.iter().map(|hit| HitView(self, hit))),
        };
        map.serialize_entry("hits", &hits)?;
        if !request.aggregations.is_empty() {
            let (asked, results) = (&request.aggregations[..], &response.aggregations[..]);
            map.serialize_entry("aggregations", &Aggregations { asked, results, mapping })?;
        }
        map.end()
    }
}

impl ResponseView<'_> {
    /// The same JSON as serializing gives, sooner, if the sources are known to be JSON.
    pub fn to_text(self) -> serde_json::Result<String> {
        let hit_bytes = |hit: &Hit| hit.source.as_ref().map_or(0, String::len) + 128;
        let mut text =
            Vec::with_capacity(1_024 + self.response.hits.iter().map(hit_bytes).sum::<usize>());
        let mut out = serde_json::Serializer::with_formatter(&mut text, Verbatim);
        Self { copies_sources: true, ..self }.serialize(&mut out)?;
        String::from_utf8(text).map_err(serde_json::Error::custom)
    }

    fn shards(&self) -> serde_json::Value {
        let (total, failed) = (self.mapping.shards as usize, &self.response.failed_shards);
        let mut shards = json!({
            "total": total,
            "successful": total.saturating_sub(failed.len()),
            "skipped": 0,
            "failed": failed.len(),
        });
        if !failed.is_empty() {
            let failures = failed.iter().map(|failure| {
                let kind = if failure.timed_out { super::TIMEOUT } else { "exception" };
                json!({"shard": failure.shard, "reason": {"type": kind, "reason": failure.reason}})
            });
            shards["failures"] = failures.collect();
        }
        shards
    }
}

struct HitView<'a>(&'a ResponseView<'a>, &'a Hit);

impl Serialize for HitView<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(view, hit) = self;
        let mut map = out.serialize_map(None)?;
        if let Some(index) = view.index {
            map.serialize_entry("_index", index)?;
        }
        map.serialize_entry("_id", &hit.id)?;
        map.serialize_entry("_score", &hit.score.map(single))?;
        if let Some(address) = hit.address {
            map.serialize_entry("_address", &format_args!("{address}"))?;
        }
        if let Some(source) = &hit.source {
            map.serialize_entry("_source", &Source(view, source))?;
        }
        if let Some((group, field)) = hit.group.as_ref().zip(view.request.collapse) {
            map.serialize_entry(
                "fields",
                &json!({&view.mapping.fields[field].name: [Plain(group)]}),
            )?;
        }
        if view.request.explicit_sort {
            let values = hit.sort.iter().zip(&view.request.sort);
            let values =
                values.map(|(value, key)| sort_value(value.as_ref(), sort_kind(key, view.mapping)));
            map.serialize_entry("sort", &Seq(values))?;
        }
        map.end()
    }
}

struct Source<'a>(&'a ResponseView<'a>, &'a str);

impl Serialize for Source<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(view, source) = self;
        if view.copies_sources {
            return out.serialize_bytes(source.as_bytes());
        }
        serde_json::from_str::<&RawValue>(source).map_err(S::Error::custom)?.serialize(out)
    }
}
