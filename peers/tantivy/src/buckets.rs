//! tantivy's aggregation results as the model's.

use tantivy::aggregation::Key;
use tantivy::aggregation::agg_result::{
    AggregationResult as Stock, AggregationResults, BucketResult, CompositeKey, MetricResult,
};
use tiebreak_model::{
    Aggregation, AggregationKind, AggregationResult, Bucket, FieldId, Grouping, Mapping, Order,
    Scalar, SearchError, Stats, Terms,
};

use crate::aggregations::ties_need_ranking;
use crate::schema::{Storage, compare};
use crate::unsupported;

type Read<T> = Result<T, SearchError>;

pub fn read(
    mapping: &Mapping,
    aggregations: &[Aggregation],
    results: &AggregationResults,
) -> Read<Vec<AggregationResult>> {
    let read_one =
        |(place, aggregation): (usize, &Aggregation)| match results.0.get(&place.to_string()) {
            Some(Stock::MetricResult(result)) => metric(result),
            Some(Stock::BucketResult(result)) => buckets(mapping, aggregation, result),
            None => Err(malformed(&aggregation.name)),
        };
    aggregations.iter().enumerate().map(read_one).collect()
}

fn malformed(what: impl std::fmt::Debug) -> SearchError {
    SearchError::Failed(format!("a result is missing or of the wrong kind: {what:?}"))
}

fn metric(result: &MetricResult) -> Read<AggregationResult> {
    use MetricResult::*;
    Ok(match result {
        Average(one) | Min(one) | Max(one) | Sum(one) => AggregationResult::Value(one.value),
        Count(one) | Cardinality(one) => {
            AggregationResult::Count(one.value.unwrap_or(0.0).round() as u64)
        }
        Stats(stats) => AggregationResult::Stats(self::Stats {
            count: stats.count,
            min: stats.min,
            max: stats.max,
            sum: stats.sum,
            avg: stats.avg,
        }),
        other => return Err(malformed(other)),
    })
}

fn buckets(
    mapping: &Mapping,
    request: &Aggregation,
    result: &BucketResult,
) -> Read<AggregationResult> {
    let bucket = |key: Vec<Option<Scalar>>, doc_count: u64, subs: &AggregationResults| {
        let subs = read(mapping, &request.subs, subs)?;
        Ok(Bucket { key, doc_count, subs })
    };
    let storage =
        |field: Option<FieldId>| field.map_or(Storage::None, |id| Storage::of(mapping, id));
    let term_keys = |terms: &Terms, keys: &[Key]| -> Read<Vec<Option<Scalar>>> {
        let typed = keys.iter().zip(&terms.sources);
        typed.map(|(key, values)| scalar(key, storage(values.field)).map(Some)).collect()
    };
    let list: Read<Vec<Bucket>> = match (result, &request.kind) {
        (BucketResult::Filter(only), _) => {
            Ok(vec![bucket(Vec::new(), only.doc_count, &only.sub_aggregations)?])
        }
        (BucketResult::Histogram { buckets }, kind) => {
            let is_date = matches!(kind, AggregationKind::DateHistogram(_));
            let storage = if is_date { Storage::I64 } else { Storage::F64 };
            (buckets.iter())
                .map(|b| {
                    bucket(vec![Some(scalar(&b.key, storage)?)], b.doc_count, &b.sub_aggregation)
                })
                .collect()
        }
        (BucketResult::Range { buckets }, _) if buckets.iter().next().is_none() => {
            unsupported("range buckets under an empty histogram bucket or index")
        }
        // tantivy also returns the gaps between the ranges.
        (BucketResult::Range { buckets }, AggregationKind::Range { ranges, .. }) => (0..ranges
            .len())
            .map(|place| match buckets.iter().find(|b| b.key == Key::Str(place.to_string())) {
                Some(b) => bucket(Vec::new(), b.doc_count, &b.sub_aggregation),
                None => Err(malformed(&ranges[place])),
            })
            .collect(),
        (BucketResult::Composite { buckets, .. }, AggregationKind::Composite(composite)) => {
            let read_bucket = |b: &tantivy::aggregation::agg_result::CompositeBucketEntry| {
                let keys = composite.sources.iter().enumerate().map(|(place, source)| {
                    let storage = match source.grouping {
                        Grouping::Terms => storage(source.field),
                        Grouping::DateHistogram(_) => Storage::I64,
                        Grouping::Histogram { .. } => Storage::F64,
                    };
                    composite_scalar(b.key.get(&place.to_string()), storage)
                });
                bucket(keys.collect::<Read<_>>()?, b.doc_count, &b.sub_aggregation)
            };
            buckets.iter().map(read_bucket).collect()
        }
        (BucketResult::Terms { buckets, .. }, AggregationKind::Terms(terms)) => (buckets.iter())
            .map(|b| {
                bucket(
                    term_keys(terms, std::slice::from_ref(&b.key))?,
                    b.doc_count,
                    &b.sub_aggregation,
                )
            })
            .collect(),
        (BucketResult::MultiTerms { buckets, .. }, AggregationKind::Terms(terms)) => (buckets
            .iter())
        .map(|b| bucket(term_keys(terms, &b.key)?, b.doc_count, &b.sub_aggregation))
        .collect(),
        _ => Err(malformed(&request.name)),
    };
    let mut buckets = list?;
    let (
        AggregationKind::Terms(terms),
        BucketResult::Terms { sum_other_doc_count, doc_count_error_upper_bound, .. }
        | BucketResult::MultiTerms { sum_other_doc_count, doc_count_error_upper_bound, .. },
    ) = (&request.kind, result)
    else {
        return Ok(AggregationResult::Buckets(buckets));
    };
    let cut = if ties_need_ranking(mapping, terms) { rank_and_cut(terms, &mut buckets) } else { 0 };
    Ok(AggregationResult::Terms {
        buckets,
        other_doc_count: sum_other_doc_count + cut,
        error_bound: doc_count_error_upper_bound.map_or(-1, |bound| bound as i64),
    })
}

/// Orders buckets by count and then by typed key, keeps `size`, and counts the documents cut.
fn rank_and_cut(terms: &Terms, buckets: &mut Vec<Bucket>) -> u64 {
    buckets.sort_by(|left, right| {
        let by_count = match terms.order[0].order {
            Order::Asc => left.doc_count.cmp(&right.doc_count),
            Order::Desc => right.doc_count.cmp(&left.doc_count),
        };
        let keys = left.key.iter().flatten().zip(right.key.iter().flatten());
        keys.fold(by_count, |order, (left, right)| order.then(compare(left, right)))
    });
    let cut = buckets.drain(terms.size.min(buckets.len())..);
    cut.map(|bucket| bucket.doc_count).sum()
}

/// A key in the field's type: tantivy returns a whole float as an integer, and an address as text.
fn scalar(key: &Key, storage: Storage) -> Read<Scalar> {
    Ok(match (key, storage) {
        (Key::Str(text), Storage::Keyword) => Scalar::Text(text.clone()),
        (Key::Str(text), Storage::Ip) => Scalar::parse_ip(text).ok_or_else(|| malformed(key))?,
        (&Key::I64(value), Storage::F64) => Scalar::Float(value as f64),
        (&Key::U64(value), Storage::F64) => Scalar::Float(value as f64),
        (&Key::F64(value), Storage::F64) => Scalar::Float(value),
        (&Key::I64(value), Storage::I64 | Storage::U64) => Scalar::Int(value.into()),
        (&Key::U64(value), Storage::I64 | Storage::U64) => Scalar::Int(value.into()),
        (&Key::F64(value), Storage::I64 | Storage::U64) => Scalar::Int(value as i128),
        _ => return Err(malformed(key)),
    })
}

fn composite_scalar(key: Option<&CompositeKey>, storage: Storage) -> Read<Option<Scalar>> {
    let key = match key {
        Some(CompositeKey::Null) => return Ok(None),
        Some(CompositeKey::Str(text)) => Key::Str(text.clone()),
        Some(&CompositeKey::I64(value)) => Key::I64(value),
        Some(&CompositeKey::U64(value)) => Key::U64(value),
        Some(&CompositeKey::F64(value)) => Key::F64(value),
        Some(CompositeKey::Bool(_)) | None => return Err(malformed(key)),
    };
    scalar(&key, storage).map(Some)
}
