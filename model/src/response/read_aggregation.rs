//! Reads aggregation results.

use serde_json::Value;

use super::read::{Result, count, figure, list, scalar, unexpected};
use super::values::{Style, field_display, kind_of};
use super::{AUTO_SUFFIXES, style_of};
use crate::dates::Fill;
use crate::{
    Aggregation, AggregationKind as Kind, AggregationResult, Bucket, FieldKind, Grouping, Mapping,
    Metric, ResponseError, Scalar, SignificantBucket, Stats,
};

pub(super) fn results(
    parent: &Value,
    asked: &[Aggregation],
    mapping: &Mapping,
) -> Result<Vec<AggregationResult>> {
    let read = |asked: &Aggregation| {
        let json = &parent[&asked.name];
        if !json.is_object() {
            return Err(unexpected(&asked.name, "an aggregation's result", json));
        }
        Reader { asked, mapping, style: style_of(asked, mapping) }.result(json)
    };
    asked.iter().map(read).collect()
}

struct Reader<'a> {
    asked: &'a Aggregation,
    mapping: &'a Mapping,
    style: Style<'a>,
}

impl Reader<'_> {
    fn result(&self, json: &Value) -> Result<AggregationResult> {
        Ok(match &self.asked.kind {
            Kind::Metric(Metric::Stats, _) => AggregationResult::Stats(Stats {
                count: count(json, "count")?,
                min: figure(json, "min")?,
                max: figure(json, "max")?,
                sum: required(json, "sum")?,
                avg: figure(json, "avg")?,
            }),
            Kind::Metric(..) => AggregationResult::Value(figure(json, "value")?),
            Kind::ValueCount(_) | Kind::Cardinality(_) => {
                AggregationResult::Count(count(json, "value")?)
            }
            Kind::Filter(_) => AggregationResult::Buckets(vec![self.bucket(json)?]),
            Kind::AutoDateHistogram(_) => {
                let interval = AUTO_SUFFIXES.iter().find_map(|&(suffix, unit)| {
                    Some((unit, json["interval"].as_str()?.strip_suffix(suffix)?.parse().ok()?))
                });
                let wrong = || unexpected("interval", "such as `5m`", &json["interval"]);
                let (unit, multiple) = interval.ok_or_else(wrong)?;
                AggregationResult::AutoBuckets { buckets: self.buckets(json)?, unit, multiple }
            }
            Kind::Terms(_) => AggregationResult::Terms {
                buckets: self.buckets(json)?,
                other_doc_count: count(json, "sum_other_doc_count")?,
                error_bound: required(json, "doc_count_error_upper_bound")? as i64,
            },
            Kind::SignificantTerms(_) => self.significant(json)?,
            Kind::Composite(_) => {
                let last_key = list(json, "buckets")?.last().map(|bucket| &bucket["key"]);
                if last_key.is_some_and(|key| *key != json["after_key"]) {
                    return Err(unexpected("after_key", "the last key", &json["after_key"]));
                }
                AggregationResult::Buckets(self.buckets(json)?)
            }
            _ => AggregationResult::Buckets(self.buckets(json)?),
        })
    }

    fn significant(&self, json: &Value) -> Result<AggregationResult> {
        let read = |json| {
            Ok(SignificantBucket {
                bucket: self.bucket(json)?,
                score: required(json, "score")?,
                background_count: count(json, "bg_count")?,
            })
        };
        Ok(AggregationResult::Significant {
            buckets: list(json, "buckets")?.iter().map(read).collect::<Result<_>>()?,
            doc_count: count(json, "doc_count")?,
            background_count: count(json, "bg_count")?,
        })
    }

    fn buckets(&self, json: &Value) -> Result<Vec<Bucket>> {
        let keyed = &json["buckets"];
        if !self.asked.display.keyed {
            return list(json, "buckets")?.iter().map(|bucket| self.bucket(bucket)).collect();
        }
        let entries = keyed.as_object().ok_or_else(|| unexpected("buckets", "an object", keyed))?;
        let names: Vec<String> = match &self.asked.kind {
            Kind::Range { ranges, .. } => {
                ranges.iter().map(|range| self.style.range_key(range)).collect()
            }
            Kind::Filters { filters, other } => {
                filters.iter().filter_map(|filter| filter.0.clone()).chain(other.clone()).collect()
            }
            _ => return entries.values().map(|bucket| self.bucket(bucket)).collect(),
        };
        if let Some(stray) = entries.keys().find(|name| !names.contains(name)) {
            return Err(ResponseError(format!("no bucket was to be named `{stray}`")));
        }
        let missing = |name| ResponseError(format!("no bucket is named `{name}`"));
        names
            .iter()
            .map(|name| self.bucket(entries.get(name).ok_or_else(|| missing(name))?))
            .collect()
    }

    fn bucket(&self, json: &Value) -> Result<Bucket> {
        Ok(Bucket {
            key: self.key(json)?,
            doc_count: count(json, "doc_count")?,
            subs: results(json, &self.asked.subs, self.mapping)?,
        })
    }

    fn key(&self, bucket: &Value) -> Result<Vec<Option<Scalar>>> {
        let key = &bucket["key"];
        let kind = match &self.asked.kind {
            Kind::DateHistogram(_) | Kind::AutoDateHistogram(_) => Some(FieldKind::Date),
            Kind::Histogram(_) => Some(FieldKind::Double),
            Kind::Terms(terms) if terms.sources.len() > 1 => {
                let part = |(place, source): (usize, &crate::Values)| {
                    let display = field_display(self.mapping, source.field);
                    key_part(
                        &key[place],
                        Style { kind: kind_of(self.mapping, source.field), display: &display },
                    )
                };
                return terms.sources.iter().enumerate().map(part).collect();
            }
            Kind::Terms(_) | Kind::SignificantTerms(_) => self.style.kind,
            Kind::Composite(composite) => {
                let parts = composite.sources.iter().map(|source| {
                    let kind = match source.grouping {
                        Grouping::Terms => kind_of(self.mapping, source.field),
                        Grouping::DateHistogram(_) => Some(FieldKind::Date),
                        Grouping::Histogram { .. } => Some(FieldKind::Double),
                    };
                    key_part(&key[&source.name], Style { kind, display: &source.display })
                });
                return parts.collect();
            }
            _ => return Ok(Vec::new()),
        };
        let value = scalar("key", key, kind)?.ok_or_else(|| unexpected("key", "a value", key))?;
        match (bucket.get("key_as_string"), self.style.spell(&value)) {
            (Some(found), Some(expected)) if *found != expected => {
                Err(unexpected("key_as_string", &format!("\"{expected}\" for key {key}"), found))
            }
            _ => Ok(vec![Some(value)]),
        }
    }
}

fn required(json: &Value, key: &str) -> Result<f64> {
    figure(json, key)?.ok_or_else(|| unexpected(key, "a number", &Value::Null))
}

fn key_part(value: &Value, style: Style) -> Result<Option<Scalar>> {
    let Some((format, text)) = style.display.format.as_ref().zip(value.as_str()) else {
        return scalar("key", value, style.kind);
    };
    let millis = format.parse_in(text, &style.zone(), Fill::Down);
    let millis = millis.ok_or_else(|| unexpected("key", "a date in its format", value))?;
    Ok(Some(Scalar::Int(millis.into())))
}
