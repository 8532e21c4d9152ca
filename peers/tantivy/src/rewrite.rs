//! Equivalent requests for what tantivy lacks: a range for a cursor, and a fixed interval for a
//! calendar or automatic one.

use serde_json::{Value, json};
use tantivy::columnar::Cardinality;
use tiebreak_model::{
    AUTO_INTERVALS, Aggregation, AggregationKind, AggregationResult, AutoDateHistogram,
    CalendarUnit, Cursor, DateInterval, DateRounding, FieldKind, Grouping, Metric, Missing, Order,
    Query, Request, Rewrite, Scalar, Search, SortKey,
};

use crate::searcher::StockSearcher;
use crate::strategy::Strategy;

const DAY_MILLIS: i64 = 86_400_000;

pub fn rewrite(stock: &StockSearcher, search: &Search) -> Option<Rewrite> {
    let request = stock.parse(search).ok()?;
    let mut search = search.clone();
    let mut labels = Vec::new();
    if let Some(cursor) = &request.search_after {
        cursor_to_range(stock, &request, cursor, &mut search.body)?;
        labels.push("range for the cursor");
    }
    let before = search.body.clone();
    fix_intervals(stock, &request, &request.aggregations, &mut search.body)?;
    if search.body != before {
        labels.push("fixed interval");
    }
    let label = labels.join(", ");
    (!labels.is_empty() && stock.parse(&search).is_ok()).then_some(Rewrite { search, label })
}

/// Keeps the documents past the cursor with the query instead. The hits are the same.
fn cursor_to_range(
    stock: &StockSearcher,
    request: &Request,
    cursor: &Cursor,
    body: &mut Value,
) -> Option<()> {
    let ([SortKey::Field(sort)], [Some(value)]) = (&request.sort[..], &cursor.values[..]) else {
        return None;
    };
    let id = sort.field?;
    let (field, cardinality) = (&stock.mapping.fields[id], stock.cardinalities[id]);
    let is_plain =
        cursor.address.is_none() && !request.needs_scores() && !body["query"].is_string();
    // A cursor leaves aggregations alone, and a query would not.
    if !is_plain || !request.aggregations.is_empty() || cardinality == Cardinality::Multivalued {
        return None;
    }
    let side = if sort.order == Order::Asc { "gt" } else { "lt" };
    let bounds = match (value, field.kind) {
        (Scalar::Int(millis), FieldKind::Date) => json!({side: millis, "format": "epoch_millis"}),
        (Scalar::Int(value), kind) if kind != FieldKind::Boolean => json!({side: value}),
        (Scalar::Float(value), _) if value.is_finite() => json!({side: value}),
        (Scalar::Text(value), _) => json!({side: value}),
        _ => return None,
    };
    let mut past = json!({"range": {&field.name: bounds}});
    if cardinality != Cardinality::Full && sort.missing != Missing::First {
        let without = json!({"bool": {"must_not": {"exists": {"field": field.name}}}});
        past = json!({"bool": {"should": [past, without]}});
    }
    if !matches!(request.query, Query::All { .. }) {
        past = json!({"bool": {"filter": [body["query"].take(), past]}});
    }
    body["query"] = past;
    body.as_object_mut()?.remove("search_after").map(drop)
}

/// Rewrites the aggregations under `parent`, which parsed as `aggregations`.
fn fix_intervals(
    stock: &StockSearcher,
    request: &Request,
    aggregations: &[Aggregation],
    parent: &mut Value,
) -> Option<()> {
    let key = if parent.get("aggs").is_some() { "aggs" } else { "aggregations" };
    for aggregation in aggregations {
        let node = parent.get_mut(key)?.get_mut(&aggregation.name)?;
        match &aggregation.kind {
            AggregationKind::DateHistogram(histogram) => {
                fix_calendar(&histogram.rounding, node.get_mut("date_histogram")?)?;
            }
            AggregationKind::Composite(composite) => {
                for (place, source) in composite.sources.iter().enumerate() {
                    if let Grouping::DateHistogram(rounding) = &source.grouping {
                        let written = &mut node["composite"]["sources"][place][&source.name];
                        fix_calendar(rounding, written.get_mut("date_histogram")?)?;
                    }
                }
            }
            AggregationKind::AutoDateHistogram(auto) => {
                let (interval, offset) = auto_interval(stock, request, auto)?;
                let mut written = node.as_object_mut()?.remove("auto_date_histogram")?;
                set_interval(&mut written, &["buckets", "minimum_interval"], interval, offset)?;
                node["date_histogram"] = written;
            }
            _ => {}
        }
        fix_intervals(stock, request, &aggregation.subs, node)?;
    }
    Some(())
}

/// Where clocks never change, units up to the week have a fixed length.
fn unit_millis(unit: CalendarUnit) -> Option<i64> {
    match unit {
        CalendarUnit::Second => Some(1_000),
        CalendarUnit::Minute => Some(60_000),
        CalendarUnit::Hour => Some(3_600_000),
        CalendarUnit::Day => Some(DAY_MILLIS),
        CalendarUnit::Week => Some(7 * DAY_MILLIS),
        CalendarUnit::Month | CalendarUnit::Quarter | CalendarUnit::Year => None,
    }
}

fn fix_calendar(rounding: &DateRounding, written: &mut Value) -> Option<()> {
    let DateInterval::Calendar(unit) = rounding.interval else {
        return Some(());
    };
    rounding.zone.to_fixed_offset().ok()?;
    // Fixed intervals count from a Thursday, and weeks start on Monday.
    let to_monday = if unit == CalendarUnit::Week { 4 * DAY_MILLIS } else { 0 };
    let offset = rounding.offset_millis + to_monday;
    set_interval(written, &["calendar_interval", "interval", "offset"], unit_millis(unit)?, offset)
}

fn set_interval(written: &mut Value, replaced: &[&str], interval: i64, offset: i64) -> Option<()> {
    let keys = written.as_object_mut()?;
    keys.retain(|key, _| !replaced.contains(&key.as_str()));
    keys.insert("fixed_interval".into(), format!("{interval}ms").into());
    if offset != 0 {
        keys.insert("offset".into(), format!("{offset:+}ms").into());
    }
    Some(())
}

/// The interval and offset that `auto` would settle on for all of the matching documents. tantivy
/// is told them for free, and uses them under every parent bucket.
fn auto_interval(
    stock: &StockSearcher,
    request: &Request,
    auto: &AutoDateHistogram,
) -> Option<(i64, i64)> {
    let zone_millis = i64::from(auto.zone.to_fixed_offset().ok()?.seconds()) * 1000;
    let span = Request {
        size: 0,
        aggregations: vec![Aggregation {
            name: String::new(),
            kind: AggregationKind::Metric(Metric::Stats, auto.values.clone()),
            subs: Vec::new(),
            display: Default::default(),
        }],
        ..request.clone()
    };
    let answer = stock.run(&span, Strategy::PLAIN).ok()?;
    let [AggregationResult::Stats(stats)] = answer.response.aggregations[..] else {
        return None;
    };
    let [first, last] = [stats.min?, stats.max?].map(|millis| millis as i64 + zone_millis);
    let allowed = AUTO_INTERVALS.iter().filter(|(unit, _)| *unit >= auto.minimum_unit);
    for (unit, multiples) in allowed {
        let unit = unit_millis(*unit)?;
        let (first, last) = (first.div_euclid(unit), last.div_euclid(unit));
        let fits = |multiple: &i64| (last - first) / multiple < auto.buckets as i64;
        if let Some(multiple) = multiples.iter().map(|&m| i64::from(m)).find(fits) {
            // Multiples count from the first occupied unit.
            return Some((multiple * unit, first.rem_euclid(multiple) * unit));
        }
    }
    None
}
