//! Random requests over the fields and values of a dataset.

use std::cell::Cell;
use std::sync::Arc;

use serde_json::{Value, json};
use tiebreak_model::{Dataset, DatasetError, FieldKind, Mapping, Search};

use super::dice::Dice;
use super::samples::Sample;
use super::{Profile, pools};

/// An endless, seeded supply of valid requests.
pub struct Requests {
    pub(super) dice: Dice,
    pub(super) profile: Profile,
    pub(super) mapping: Arc<Mapping>,
    pub(super) doc_count: u64,
    samples: Vec<Sample>,
    /// The field that the current request keeps coming back to, since shortcuts apply when query,
    /// sort and aggregation share one.
    focus: Cell<usize>,
}

impl Requests {
    /// Reads a sample of `dataset`, which need not be a random one.
    pub fn new(dataset: &Dataset, seed: u64, profile: &Profile) -> Result<Self, DatasetError> {
        Ok(Self {
            dice: Dice::new(seed, 2),
            profile: *profile,
            mapping: dataset.mapping.clone(),
            doc_count: dataset.write_count(),
            samples: Sample::all(dataset)?,
            focus: Cell::new(0),
        })
    }

    /// A request of any kind.
    pub fn draw(&mut self) -> Search {
        match self.dice.range(0..100) {
            0..48 => self.draw_hits(),
            48..52 if !self.profile.portable => {
                self.draw_retrieval().unwrap_or_else(|| self.draw_hits())
            }
            _ => self.draw_aggregations(),
        }
    }

    /// A request for hits alone.
    pub fn draw_hits(&mut self) -> Search {
        self.refocus();
        let is_quickwit = !self.profile.portable && self.dice.chance(0.2);
        self.finish(if is_quickwit { self.quickwit_body() } else { self.hits_body() })
    }

    /// A request for aggregations, now and then with hits.
    pub fn draw_aggregations(&mut self) -> Search {
        self.refocus();
        let mut body = if self.dice.chance(0.15) { self.hits_body() } else { json!({"size": 0}) };
        self.dice.maybe(0.6, &mut body, "query", || self.query(2));
        self.dice.maybe(0.2, &mut body, "track_total_hits", || self.dice.chance(0.5));
        body["aggs"] = self.aggregations();
        self.finish(body)
    }

    /// An exact k-NN or hybrid request, if the dataset has vectors.
    pub fn draw_retrieval(&mut self) -> Option<Search> {
        self.refocus();
        let dice = &self.dice;
        let sample = self.field(|sample| matches!(sample.kind(), FieldKind::Vector { .. }))?;
        let FieldKind::Vector { dimension, .. } = sample.kind() else {
            return None;
        };
        let mut knn =
            json!({"vector": pools::vector(dice, dimension), "k": dice.pick(&[1, 3, 10, 60])});
        dice.maybe(0.3, &mut knn, "filter", || self.query(1));
        let mut query = json!({"knn": {sample.name(): knn}});
        if dice.chance(0.6) {
            let mut hybrid = json!({"queries": [self.scored_query(), query]});
            dice.maybe(0.4, &mut hybrid, "rerank_window", || dice.pick(&[1, 5, 50]));
            query = json!({"hybrid": hybrid});
        }
        let mut body = json!({"query": query, "size": dice.pick(&[1, 10, 200])});
        dice.maybe(0.2, &mut body, "from", || dice.range(1..=5));
        Some(self.finish(body))
    }

    /// The request for the page after `response`, which is the printed answer to `search`.
    pub fn follow(&mut self, search: &Search, response: &Value) -> Option<Search> {
        let mut next = search.clone();
        let mut aggregations =
            next.body.get_mut("aggs").and_then(Value::as_object_mut).into_iter().flatten();
        if let Some((name, aggregation)) =
            aggregations.find(|(_, aggregation)| aggregation.get("composite").is_some())
        {
            aggregation["composite"]["after"] =
                response["aggregations"][name].get("after_key")?.clone();
            return Some(next);
        }
        let last = response["hits"]["hits"].as_array()?.last()?;
        let body = next.body.as_object_mut()?;
        if self.profile.portable && body.contains_key("collapse") {
            return None;
        }
        body.remove("from");
        body.remove("start_offset");
        let mut cursor = last.get("sort")?.as_array()?.clone();
        if !self.profile.portable && self.dice.chance(0.6) {
            cursor.extend(last.get("_address").cloned());
        }
        body.insert("search_after".into(), cursor.into());
        Some(next)
    }

    /// A field that suits, most often the request's focus.
    pub(super) fn field(&self, suits: impl Fn(&Sample) -> bool) -> Option<&Sample> {
        let focus = self
            .samples
            .get(self.focus.get())
            .filter(|sample| suits(sample) && self.dice.chance(0.55));
        let others = Vec::from_iter(self.samples.iter().filter(|sample| suits(sample)));
        focus.or_else(|| (!others.is_empty()).then(|| self.dice.pick(&others)))
    }

    pub(super) fn sortable_field(&self) -> Option<&Sample> {
        self.field(|sample| sample.kind().is_sortable())
    }

    fn refocus(&self) {
        let leading = self
            .mapping
            .index_sort
            .first()
            .and_then(|key| key.field)
            .filter(|_| self.dice.chance(0.4));
        let is_leading = |sample: &Sample| self.mapping.field_id(sample.name()) == leading;
        let any = self.dice.range(0..self.samples.len().max(1));
        self.focus.set(self.samples.iter().position(is_leading).unwrap_or(any));
    }

    fn finish(&self, body: Value) -> Search {
        let mut search = Search::new(body);
        if self.mapping.shards > 1 && self.dice.chance(0.3) {
            let search_type = self.dice.pick(&["dfs_query_then_fetch", "query_then_fetch"]);
            search.params.insert("search_type".into(), search_type.into());
        }
        search
    }
}
