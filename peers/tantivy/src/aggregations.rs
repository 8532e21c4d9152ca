//! Aggregations as tantivy's stock aggregations. Each is named by its place among its siblings.

use std::net::Ipv6Addr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tantivy::aggregation::agg_req::{self, AggregationVariants, Aggregations};
use tantivy::aggregation::bucket::{FilterAggregation, QueryBuilder};
use tantivy::schema::Schema;
use tantivy::tokenizer::TokenizerManager;
use tiebreak_model::{
    Aggregation, AggregationKind, Bounds, BucketOrder, BucketRange, Composite, DateInterval,
    DateRounding, FieldId, FieldKind, Grouping, Mapping, Metric, Order, OrderBy, Scalar,
    SearchError, Terms, Values,
};

use crate::query::{StockQuery, Translator};
use crate::schema::{self, Storage};
use crate::unsupported;

/// tantivy's own ratio of `segment_size` to `size`.
const TERMS_PER_SEGMENT: usize = 10;

type Translated = Result<Value, SearchError>;

pub fn translate(
    translator: Translator,
    aggregations: &[Aggregation],
) -> Result<Aggregations, SearchError> {
    let mut translated = Aggregations::default();
    for (place, aggregation) in aggregations.iter().enumerate() {
        let agg = match &aggregation.kind {
            AggregationKind::Filter(query) => {
                let query = Some(translator.query(query)?.into());
                let builder = Box::new(Prebuilt { query });
                AggregationVariants::Filter(FilterAggregation::new_with_builder(builder))
            }
            kind => serde_json::from_value(body(translator.mapping, kind)?)
                .or_else(|error| unsupported(&format!("such aggregation: {error}")))?,
        };
        let sub_aggregation = translate(translator, &aggregation.subs)?;
        let aggregation = agg_req::Aggregation { agg, sub_aggregation };
        translated.insert(place.to_string(), aggregation);
    }
    Ok(translated)
}

/// The aggregation in tantivy's JSON, which is the form that it documents.
fn body(mapping: &Mapping, kind: &AggregationKind) -> Translated {
    match kind {
        AggregationKind::Metric(metric, values) => {
            let name = match metric {
                Metric::Min => "min",
                Metric::Max => "max",
                Metric::Sum => "sum",
                Metric::Avg => "avg",
                Metric::Stats => "stats",
            };
            Ok(json!({name: source(values)?}))
        }
        AggregationKind::ValueCount(values) => Ok(json!({"value_count": plain_source(values)?})),
        AggregationKind::Cardinality(values) => Ok(json!({"cardinality": source(values)?})),
        AggregationKind::DateHistogram(date) => {
            let (interval, offset) = fixed_rounding(&date.rounding)?;
            let Bounds { min, max } = date.extended_bounds;
            if date.hard_bounds != Bounds::default() {
                return unsupported("`hard_bounds` on keys");
            } else if date.rounding.offset_millis != 0 && min.or(max).is_some() {
                return unsupported("`extended_bounds` that ignore the offset");
            }
            let [min, max] = [min, max].map(|bound| bound.map(|millis| millis as f64));
            let steps = [interval as f64, offset as f64];
            histogram(&date.values, steps, date.min_doc_count, Bounds { min, max }, &date.order)
        }
        AggregationKind::Histogram(numeric) => {
            if numeric.hard_bounds != Bounds::default() {
                return unsupported("`hard_bounds` on keys");
            }
            let steps = [numeric.interval, numeric.offset];
            let (least, bounds) = (numeric.min_doc_count, numeric.extended_bounds);
            histogram(&numeric.values, steps, least, bounds, &numeric.order)
        }
        AggregationKind::Range { values, ranges } => range(mapping, values, ranges),
        AggregationKind::Terms(request) => terms(mapping, request),
        AggregationKind::Composite(request) => composite(mapping, request),
        AggregationKind::AutoDateHistogram(_) => unsupported("`auto_date_histogram`"),
        AggregationKind::SignificantTerms(_) => unsupported("`significant_terms`"),
        AggregationKind::Filter(_) | AggregationKind::Filters { .. } => unsupported("`filters`"),
    }
}

fn field_name(field: Option<FieldId>) -> Result<String, SearchError> {
    field.map_or_else(|| unsupported("unmapped fields"), |id| Ok(schema::name(id)))
}

fn source(values: &Values) -> Translated {
    let mut source = json!({"field": field_name(values.field)?});
    source["missing"] = match &values.missing {
        None => return Ok(source),
        Some(Scalar::Int(value)) => json!(value),
        Some(Scalar::Float(value)) if value.is_finite() => json!(value),
        Some(Scalar::Text(value)) => json!(value),
        Some(_) => return unsupported("`missing` value of this kind"),
    };
    Ok(source)
}

fn plain_source(values: &Values) -> Translated {
    match values.missing {
        Some(_) => unsupported("`missing` in this aggregation"),
        None => source(values),
    }
}

/// The interval and the offset within it, in milliseconds, of a rounding that needs no calendar.
fn fixed_rounding(rounding: &DateRounding) -> Result<(i64, i64), SearchError> {
    let DateInterval::FixedMillis(interval) = rounding.interval else {
        return unsupported("calendar intervals");
    };
    let Ok(zone) = rounding.zone.to_fixed_offset() else {
        return unsupported("time zones");
    };
    let offset = rounding.offset_millis - i64::from(zone.seconds()) * 1000;
    Ok((interval, offset.rem_euclid(interval)))
}

fn histogram(
    values: &Values,
    [interval, offset]: [f64; 2],
    min_doc_count: u64,
    extended: Bounds<f64>,
    order: &[BucketOrder],
) -> Translated {
    if (order[0].by, order[0].order) != (OrderBy::Key, Order::Asc) {
        return unsupported("`order` in a histogram");
    } else if !(0.0..interval).contains(&offset) {
        return unsupported("`offset` outside the interval");
    }
    let mut body = plain_source(values)?;
    body["interval"] = interval.into();
    body["offset"] = offset.into();
    body["min_doc_count"] = min_doc_count.into();
    match (extended.min, extended.max) {
        (Some(min), Some(max)) if min_doc_count == 0 => {
            body["extended_bounds"] = json!({"min": min, "max": max});
        }
        (Some(_), None) | (None, Some(_)) => return unsupported("one-sided `extended_bounds`"),
        _ => {}
    }
    Ok(json!({"histogram": body}))
}

fn range(mapping: &Mapping, values: &Values, ranges: &[BucketRange]) -> Translated {
    // It takes bounds as floats, and then compares integers exactly with what those round to.
    let is_rounded = |bound: f64| bound.is_finite() && bound.abs() >= 2f64.powi(53);
    if values.field.is_some_and(|field| Storage::of(mapping, field) != Storage::F64)
        && ranges.iter().any(|range| is_rounded(range.from) || is_rounded(range.to))
    {
        return unsupported("integer bounds that a float cannot hold");
    }
    let overlaps = ranges.windows(2).any(|pair| pair[0].to > pair[1].from);
    if overlaps || ranges.iter().any(|range| range.from >= range.to) {
        return unsupported("overlapping or empty ranges");
    }
    let finite = |bound: f64| bound.is_finite().then_some(bound);
    let keyed = ranges.iter().enumerate().map(|(place, range)| {
        let mut keyed = json!({"key": place.to_string()});
        for (side, bound) in [("from", range.from), ("to", range.to)] {
            if let Some(bound) = finite(bound) {
                keyed[side] = bound.into();
            }
        }
        keyed
    });
    let mut body = plain_source(values)?;
    body["ranges"] = keyed.collect();
    Ok(json!({"range": body}))
}

fn direction(order: Order) -> &'static str {
    match order {
        Order::Asc => "asc",
        Order::Desc => "desc",
    }
}

/// Whether tantivy has another order for equal counts: `multi_terms` leaves them in any order. It
/// is then asked for more buckets, which are put in order and cut outside the timer.
pub fn ties_need_ranking(mapping: &Mapping, terms: &Terms) -> bool {
    // It ranks whole floats before fractions, and promises no order for ties.
    let is_float =
        |id: FieldId| matches!(mapping.fields[id].kind, FieldKind::Double | FieldKind::Float);
    let has_own_order = terms.sources.len() > 1
        || has_ip_key(mapping, terms)
        || terms.sources[0].field.is_some_and(is_float);
    terms.order[0].by == OrderBy::Count && has_own_order
}

/// tantivy ranks an address as the string that it prints.
fn has_ip_key(mapping: &Mapping, terms: &Terms) -> bool {
    let mut fields = terms.sources.iter().filter_map(|values| values.field);
    fields.any(|id| Storage::of(mapping, id) == Storage::Ip)
}

fn terms(mapping: &Mapping, terms: &Terms) -> Translated {
    let by_key_ascending = BucketOrder { by: OrderBy::Key, order: Order::Asc };
    let has_ip_key = has_ip_key(mapping, terms);
    let order = match terms.order[..] {
        [BucketOrder { by: OrderBy::Key, order }] if !has_ip_key => {
            json!({"_key": direction(order)})
        }
        [BucketOrder { by: OrderBy::Count, order }, tie] if tie == by_key_ascending => {
            json!({"_count": direction(order)})
        }
        _ => return unsupported("such bucket order, or no rule for its ties"),
    };
    let is_keyword = |id| Storage::of(mapping, id) == Storage::Keyword;
    if terms.min_doc_count == 0 && !terms.sources[0].field.is_some_and(is_keyword) {
        return unsupported("`min_doc_count: 0` on numbers");
    } else if terms.min_doc_count == 0 && terms.sources[0].missing.is_some() {
        return unsupported("`min_doc_count: 0` with `missing`");
    }
    let (kind, mut body) = match &terms.sources[..] {
        [only] => ("terms", source(only)?),
        several => {
            let sources: Result<Value, _> = several.iter().map(source).collect();
            ("multi_terms", json!({"terms": sources?}))
        }
    };
    let capped = |size: usize| size.min(u32::MAX as usize / TERMS_PER_SEGMENT);
    let per_segment =
        capped(terms.shard_size.unwrap_or(0).max(capped(terms.size) * TERMS_PER_SEGMENT));
    body["size"] =
        json!(if ties_need_ranking(mapping, terms) { per_segment } else { capped(terms.size) });
    body["segment_size"] = per_segment.into();
    body["min_doc_count"] = terms.min_doc_count.into();
    body["order"] = order;
    Ok(json!({kind: body}))
}

fn composite(mapping: &Mapping, composite: &Composite) -> Translated {
    let (mut sources, mut after) = (Vec::new(), json!({}));
    for (place, source) in composite.sources.iter().enumerate() {
        let mut body = json!({
            "field": field_name(source.field)?,
            "order": direction(source.order),
            "missing_bucket": source.missing_bucket,
        });
        let interval = match &source.grouping {
            Grouping::Terms => None,
            Grouping::Histogram { interval } => Some(*interval),
            Grouping::DateHistogram(rounding) => match fixed_rounding(rounding)? {
                (interval, 0) => Some(interval as f64),
                _ => return unsupported("offset in a composite source"),
            },
        };
        if let Some(interval) = interval {
            body["interval"] = interval.into();
        }
        let kind = interval.map_or("terms", |_| "histogram");
        sources.push(json!({place.to_string(): {kind: body}}));
        if let (Some(keys), Some(id)) = (&composite.after, source.field) {
            after[place.to_string()] = json!(match (&keys[place], Storage::of(mapping, id)) {
                (None, _) => "null:".to_owned(),
                (Some(Scalar::Int(key)), _) if interval.is_some() => format!("f64:{key}"),
                (Some(Scalar::Int(key)), Storage::U64) => format!("u64:{key}"),
                (Some(Scalar::Int(key)), _) => format!("i64:{key}"),
                (Some(Scalar::Float(key)), _) => format!("f64:{key}"),
                (Some(Scalar::Text(key)), _) => format!("str:{key}"),
                (Some(Scalar::Ip(key)), _) => format!("ip:{}", Ipv6Addr::from(*key)),
            });
        }
    }
    Ok(json!({"composite": {"sources": sources, "size": composite.size, "after": after}}))
}

/// Hands `filter` a finished query. tantivy wants it serializable, but never serializes it here.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Prebuilt {
    #[serde(skip)]
    query: Option<Arc<dyn tantivy::query::Query>>,
}

#[typetag::serde]
impl QueryBuilder for Prebuilt {
    fn build_query(&self, _: &Schema, _: &TokenizerManager) -> tantivy::Result<StockQuery> {
        let query = self.query.as_ref().expect("the builder is never deserialized");
        Ok(query.box_clone())
    }

    fn box_clone(&self) -> Box<dyn QueryBuilder> {
        Box::new(self.clone())
    }
}
