//! `terms` and its relatives, and the order of buckets.

use super::Parser;
use super::aggregation::{Parsed, SCRIPTED, Takes};
use crate::json::{Object, Result, choose, invalid, one_or_many, unsupported};
use crate::limits::MAX_PARTS;
use crate::{
    Aggregation, AggregationKind, BucketOrder, Display, FieldKind, Metric, Order, OrderBy,
    SignificantTerms, Stat, Terms,
};

const KEYS: &str = "size shard_size min_doc_count execution_hint";
const OTHER_KEYS: &str = "script value_type include exclude shard_min_doc_count";

impl Parser<'_> {
    pub(super) fn terms(&self, options: Object, subs: &[Aggregation]) -> Result<Parsed> {
        let known = |own| format!("{KEYS} order collect_mode {own}");
        let others = format!("{OTHER_KEYS} show_term_doc_count_error");
        let min_doc_count = options.count("min_doc_count", 0)?.unwrap_or(1) as u64;
        let (sources, display) = if options.name == "terms" {
            options.allow(&known("field missing format"), &others)?;
            let source = self.source(options, Takes::Any)?;
            let display = source.display(options)?;
            (vec![source.values], display)
        } else {
            let written = options.allow(&known("terms"), &others)?.list("terms")?;
            if !(2..=MAX_PARTS).contains(&written.len()) {
                return Err(invalid!("`multi_terms` needs from 2 to {MAX_PARTS} `terms`"));
            }
            if min_doc_count == 0 {
                return Err(unsupported!("`min_doc_count: 0` in `multi_terms`"));
            }
            let others = format!("{SCRIPTED} format time_zone exclude");
            let read = |source| {
                let source = Object::new("terms", source)?.allow("field missing", &others)?;
                Ok(self.source(source, Takes::Any)?.values)
            };
            (written.iter().map(read).collect::<Result<_>>()?, Display::default())
        };
        let terms = Terms {
            sources,
            size: options.count("size", 1)?.unwrap_or(10),
            shard_size: options.count("shard_size", 1)?,
            min_doc_count,
            order: bucket_order(options, subs, OrderBy::Count)?,
        };
        Ok((AggregationKind::Terms(terms), display))
    }

    pub(super) fn significant_terms(&self, options: Object) -> Result<Parsed> {
        let heuristics = "chi_square gnd mutual_information percentage script_heuristic";
        let others = format!("{OTHER_KEYS} {heuristics} background_filter missing");
        let options = options.allow(&format!("{KEYS} field jlh"), &others)?;
        let source = self.source(options, Takes::Any)?;
        if source
            .field
            .is_some_and(|field| matches!(field.kind, FieldKind::Double | FieldKind::Float))
        {
            return Err(invalid!("`significant_terms` does not take a floating-point field"));
        }
        let terms = SignificantTerms {
            field: source.values.field,
            size: options.count("size", 1)?.unwrap_or(10),
            shard_size: options.count("shard_size", 1)?,
            // A term that no match has scores 0 and is left out anyway.
            min_doc_count: options.count("min_doc_count", 0)?.unwrap_or(3).max(1) as u64,
        };
        Ok((AggregationKind::SignificantTerms(terms), source.display(options)?))
    }
}

/// The criteria of `order`, up to and including the key, which settles every tie.
pub(super) fn bucket_order(
    options: Object,
    subs: &[Aggregation],
    default: OrderBy,
) -> Result<Vec<BucketOrder>> {
    let mut criteria = Vec::new();
    for item in options.get("order").map_or(&[][..], one_or_many) {
        let (path, direction) = Object::new("order", item)?.only_entry()?;
        let order = choose("order", direction, Order::NAMES)?;
        let by = match path {
            "_key" => OrderBy::Key,
            "_count" => OrderBy::Count,
            _ => sub_figure(path, subs)?,
        };
        criteria.push(BucketOrder { by, order });
    }
    if criteria.is_empty() && default == OrderBy::Count {
        criteria.push(BucketOrder { by: OrderBy::Count, order: Order::Desc });
    }
    match criteria.iter().position(|criterion| criterion.by == OrderBy::Key) {
        Some(key) => criteria.truncate(key + 1),
        None => criteria.push(BucketOrder { by: OrderBy::Key, order: Order::Asc }),
    }
    Ok(criteria)
}

/// Reads `name`, `name.figure` or `name[figure]`.
fn sub_figure(path: &str, subs: &[Aggregation]) -> Result<OrderBy> {
    if path.contains('>') {
        return Err(unsupported!("ordering by the nested path `{path}`"));
    }
    let bracketed = path.strip_suffix(']').and_then(|path| path.split_once('['));
    let (name, figure) = bracketed.or(path.rsplit_once('.')).unwrap_or((path, "value"));
    let place = subs.iter().position(|sub| sub.name == name);
    let place =
        place.ok_or_else(|| invalid!("cannot order by `{path}`: no such sub-aggregation"))?;
    use AggregationKind::{Cardinality, Filter, Metric as Of, ValueCount};
    let stat = match (&subs[place].kind, figure) {
        (Of(Metric::Min, _), "value") | (Of(Metric::Stats, _), "min") => Stat::Min,
        (Of(Metric::Max, _), "value") | (Of(Metric::Stats, _), "max") => Stat::Max,
        (Of(Metric::Sum, _), "value") | (Of(Metric::Stats, _), "sum") => Stat::Sum,
        (Of(Metric::Avg, _), "value") | (Of(Metric::Stats, _), "avg") => Stat::Avg,
        (Of(Metric::Stats, _), "count") | (ValueCount(_) | Cardinality(_), "value") => Stat::Count,
        (Filter(_), _) if name == path || figure == "doc_count" => Stat::Count,
        _ => {
            return Err(invalid!("cannot order by `{path}`, which is not one number"));
        }
    };
    Ok(OrderBy::Sub(place, stat))
}
