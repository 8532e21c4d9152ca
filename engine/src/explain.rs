//! Says in words how a request will run.

use tiebreak_model::{
    Aggregation, AggregationKind, FieldId, Order, Request, Retrieval, SortKey, Statistics,
    TotalMode,
};

use crate::Switches;
use crate::hits::{HitOrder, follows_index_sort};
use crate::index::IndexData;
use crate::query::{Compiler, Filter};

pub fn plan(request: &Request, index: &IndexData, switches: Switches) -> Vec<String> {
    let explainer = Explainer { index, switches };
    let splits =
        itertools::Itertools::dedup(index.segments.iter().map(|segment| segment.split)).count();
    let mut steps = vec![format!(
        "scatter to {} shard(s) of {splits} split(s) and {} segment(s)",
        index.mapping.shards,
        index.segments.len()
    )];

    let mut filters = index
        .segments
        .iter()
        .rev()
        .map(|segment| Compiler::new(segment, switches).live(&request.query));
    let filter = filters.find(|filter| !matches!(filter, Filter::None)).unwrap_or(Filter::None);
    steps.push(format!("match, in the last segment that can: {}", filter.describe(&index.mapping)));
    if request.needs_scores() && request.size > 0 {
        let scope =
            if request.statistics == Statistics::Global { "the whole index" } else { "each shard" };
        steps.push(format!("score on the statistics of {scope}"));
    }
    match &request.retrieval {
        Some(Retrieval::Knn(knn)) => steps.push(neighbours(knn)),
        Some(Retrieval::Hybrid(hybrid)) => {
            steps.push(format!(
                "fuse the top {} by text with the {}, by reciprocal rank",
                hybrid.knn.k,
                neighbours(&hybrid.knn)
            ));
            steps.extend(
                hybrid
                    .rerank_window
                    .map(|window| format!("rerank the first {window} by vector score")),
            );
        }
        None if request.size > 0 => steps.extend(explainer.hits(request)),
        None => {}
    }
    steps.push(match request.total {
        TotalMode::Exact => "count every match".into(),
        TotalMode::UpTo(limit) => format!("count matches until there are more than {limit}"),
        TotalMode::LowerBound | TotalMode::Omit => "count nothing".into(),
    });
    explainer.aggregations(&request.aggregations, 0, &mut steps);
    steps
}

fn neighbours(knn: &tiebreak_model::Knn) -> String {
    match knn.ef_search {
        Some(width) => format!("{} nearest vectors from HNSW graphs, at width {width}", knn.k),
        None => format!("{} nearest vectors, exactly", knn.k),
    }
}

struct Explainer<'a> {
    index: &'a IndexData,
    switches: Switches,
}

impl Explainer<'_> {
    fn name(&self, field: Option<FieldId>) -> &str {
        field.map_or("an unmapped field", |field| &self.index.mapping.fields[field].name)
    }

    fn has_skip_index(&self, field: Option<FieldId>) -> bool {
        self.switches.skip_index
            && field.is_some_and(|field| self.index.mapping.fields[field].skip_list)
    }

    fn hits(&self, request: &Request) -> Vec<String> {
        let direction = |order| {
            if order == Order::Asc { "ascending" } else { "descending" }
        };
        let key = |key: &SortKey| match key {
            SortKey::Score(order) => format!("score {}, then ", direction(*order)),
            SortKey::Field(sort) => {
                format!("{} {}, then ", self.name(sort.field), direction(sort.order))
            }
        };
        let keys: String = request.sort.iter().map(key).collect();
        let order = HitOrder::new(request, self.index);
        let presorted = self
            .index
            .segments
            .iter()
            .filter(|segment| follows_index_sort(&order, segment, self.switches))
            .count();
        let blocks = match request.sort.first() {
            _ if presorted > 0 => format!("stop early by the index sort in {presorted} segment(s)"),
            Some(SortKey::Field(sort)) if self.has_skip_index(sort.field) => {
                "visit blocks best first by the skip index".into()
            }
            Some(SortKey::Score(_)) if self.switches.early_termination => {
                "visit blocks best first by score bounds".into()
            }
            None if self.switches.early_termination => {
                "visit blocks in address order and stop early".into()
            }
            _ => "visit every block that can match".into(),
        };
        let splits = match self.switches.split_pruning {
            true => "search splits best bound first, and only count those that cannot do better",
            false => "search every split",
        };
        vec![
            format!(
                "keep the top {} by {keys}address {}",
                request.from + request.size,
                direction(request.tie_order)
            ),
            splits.into(),
            blocks,
        ]
    }

    fn aggregations(&self, aggregations: &[Aggregation], depth: usize, steps: &mut Vec<String>) {
        for aggregation in aggregations {
            let grouped = |field| {
                let shortcuts = [
                    (
                        self.switches.filter_rewrite,
                        "from values in order where no other field is involved, else ",
                    ),
                    (
                        self.has_skip_index(field),
                        "in bulk where a skip entry lies in one bucket, else ",
                    ),
                ];
                let shortcuts: String =
                    shortcuts.iter().filter(|(on, _)| *on).map(|(_, text)| *text).collect();
                format!("count {} {shortcuts}by scanning", self.name(field))
            };
            let how = match &aggregation.kind {
                AggregationKind::Metric(_, values) | AggregationKind::ValueCount(values) => {
                    let summaries = if self.has_skip_index(values.field) {
                        "from skip entries that match whole, else "
                    } else {
                        ""
                    };
                    format!("total {} {summaries}by scanning", self.name(values.field))
                }
                AggregationKind::Cardinality(values) => grouped(values.field),
                AggregationKind::DateHistogram(histogram) => grouped(histogram.values.field),
                AggregationKind::AutoDateHistogram(histogram) => {
                    format!("find the extremes, then {}", grouped(histogram.values.field))
                }
                AggregationKind::Histogram(histogram) => grouped(histogram.values.field),
                AggregationKind::SignificantTerms(terms) => {
                    format!("for the matches and the background, {}", grouped(terms.field))
                }
                AggregationKind::Terms(terms) if terms.sources.len() == 1 => {
                    grouped(terms.sources[0].field)
                }
                AggregationKind::Composite(composite) if composite.sources.len() == 1 => {
                    grouped(composite.sources[0].field)
                }
                AggregationKind::Terms(_) | AggregationKind::Composite(_) => {
                    "count one code for each combination of values".into()
                }
                AggregationKind::Range { values, ranges } => {
                    format!("{} range filter(s) on {}", ranges.len(), self.name(values.field))
                }
                AggregationKind::Filter(_) | AggregationKind::Filters { .. } => {
                    "a filter for each bucket".into()
                }
            };
            steps.push(format!("{}aggregate `{}`: {how}", "  ".repeat(depth), aggregation.name));
            self.aggregations(&aggregation.subs, depth + 1, steps);
        }
    }
}
