//! The tree of aggregations, the values that they read, and the simple kinds.

use serde_json::Value;

use super::fields::Found;
use super::leaf::DateOptions;
use super::{Parser, at_most, deeper, unknown};
use crate::dates::{DateFormat, Fill};
use crate::json::{Object, Result, finite, invalid, require_literal, unsupported};
use crate::limits::MAX_PARTS;
use crate::{Aggregation, AggregationKind, Display, Field, FieldKind, Metric, Scalar, Values};

const OTHER_AGGREGATIONS: &str = "adjacency_matrix avg_bucket bucket_script bucket_selector
    bucket_sort children cumulative_sum derivative diversified_sampler extended_stats
    extended_stats_bucket geo_bounds geo_centroid geo_distance geohash_grid geohex_grid geotile_grid
    global ip_range matrix_stats max_bucket median_absolute_deviation min_bucket missing moving_avg
    moving_fn nested parent percentile_ranks percentiles percentiles_bucket rare_terms
    reverse_nested sampler scripted_metric serial_diff significant_text stats_bucket sum_bucket
    top_hits variable_width_histogram weighted_avg";
pub(super) const SCRIPTED: &str = "script value_type";
/// OpenSearch's default. The judge holds a cardinality below it to be nearly exact.
const PRECISION_THRESHOLD: usize = 3_000;

/// Where in the tree an aggregation stands.
#[derive(Clone, Copy)]
pub(super) struct Place {
    depth: usize,
    /// Whether some ancestor makes several buckets.
    in_buckets: bool,
}

impl Place {
    pub const TOP: Self = Self { depth: 0, in_buckets: false };
}

/// The field of an aggregation, with what its options say about reading and printing values.
pub(super) struct Source<'a> {
    pub field: Option<&'a Field>,
    pub values: Values,
    pub dates: DateOptions,
}

/// The types of field that an aggregation takes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Takes {
    Any,
    Numbers,
    /// An unmapped field counts as a date too.
    Dates,
}

impl Source<'_> {
    pub fn display(&self, options: Object) -> Result<Display> {
        Ok(Display {
            keyed: options.flag("keyed")?.unwrap_or(false),
            format: self.dates.format.clone(),
            zone: self.dates.zone.clone(),
        })
    }
}

pub(super) type Parsed = (AggregationKind, Display);

impl<'a> Parser<'a> {
    /// The aggregations under `parent`, which is a request or an aggregation.
    pub(super) fn aggregations(&self, parent: Object, place: Place) -> Result<Vec<Aggregation>> {
        let named = match (parent.object("aggs")?, parent.object("aggregations")?) {
            (Some(_), Some(_)) => return Err(invalid!("give `aggs` or `aggregations`, not both")),
            (short, long) => short.or(long),
        };
        let entries = named.iter().flat_map(|named| named.entries);
        entries.map(|(name, body)| self.aggregation(Object::new(name, body)?, place)).collect()
    }

    fn aggregation(&self, body: Object, place: Place) -> Result<Aggregation> {
        let name = body.name;
        self.aggregations.update(|count| count + 1);
        at_most(self.aggregations.get(), MAX_PARTS, "aggregations")?;
        if name.is_empty() || name.contains(['[', ']', '>']) {
            return Err(invalid!("aggregation name `{name}` is empty or has `[`, `]` or `>`"));
        }
        if body.get("meta").is_some() {
            return Err(unsupported!("`meta` in aggregation `{name}`"));
        }
        let mut types =
            body.entries.iter().filter(|(key, _)| *key != "aggs" && *key != "aggregations");
        let (Some((type_name, options)), None) = (types.next(), types.next()) else {
            return Err(invalid!("aggregation `{name}` must have exactly one type"));
        };
        let depth = deeper(place.depth)?;
        let in_buckets = place.in_buckets || type_name != "filter";
        let subs = self.aggregations(body, Place { depth, in_buckets })?;
        let object = Object::new(type_name, options)?;
        let (kind, display) = match type_name.as_str() {
            "filter" => (AggregationKind::Filter(self.query(options, depth)?), Display::default()),
            "filters" => self.filters(object, depth)?,
            "date_histogram" => self.date_histogram(object, &subs)?,
            "auto_date_histogram" => self.auto_date_histogram(object)?,
            "histogram" => self.histogram(object, &subs)?,
            "range" | "date_range" => self.ranges(object)?,
            "terms" | "multi_terms" => self.terms(object, &subs)?,
            "significant_terms" => self.significant_terms(object)?,
            "composite" if place.in_buckets => {
                return Err(invalid!("`composite` can be inside `filter` only"));
            }
            "composite" => self.composite(object)?,
            _ => {
                let metric = self.metric(object)?;
                if !subs.is_empty() {
                    return Err(invalid!("`{name}` is a metric and cannot have sub-aggregations"));
                }
                metric
            }
        };
        Ok(Aggregation { name: name.to_owned(), kind, subs, display })
    }

    fn metric(&self, options: Object) -> Result<Parsed> {
        let metric = match options.name {
            "min" => Metric::Min,
            "max" => Metric::Max,
            "sum" => Metric::Sum,
            "avg" => Metric::Avg,
            "stats" => Metric::Stats,
            "value_count" | "cardinality" => return Ok((self.count(options)?, Display::default())),
            other => return Err(unknown("aggregation", other, OTHER_AGGREGATIONS)),
        };
        let source =
            self.source(options.allow("field missing format", SCRIPTED)?, Takes::Numbers)?;
        let display = source.display(options)?;
        Ok((AggregationKind::Metric(metric, source.values), display))
    }

    fn count(&self, options: Object) -> Result<AggregationKind> {
        if options.name == "value_count" {
            let source = self.source(options.allow("field missing", SCRIPTED)?, Takes::Any)?;
            return Ok(AggregationKind::ValueCount(source.values));
        }
        options.allow("field missing precision_threshold execution_hint", SCRIPTED)?;
        if options.count("precision_threshold", 0)?.is_some_and(|n| n < PRECISION_THRESHOLD) {
            return Err(unsupported!("a `precision_threshold` below {PRECISION_THRESHOLD}"));
        }
        Ok(AggregationKind::Cardinality(self.source(options, Takes::Any)?.values))
    }

    fn filters(&self, options: Object, depth: usize) -> Result<Parsed> {
        let options = options.allow("filters other_bucket other_bucket_key", "keyed")?;
        let written = options.require("filters")?;
        let mut filters: Vec<(Option<String>, &Value)> = match written {
            Value::Array(queries) => queries.iter().map(|query| (None, query)).collect(),
            _ => {
                let named = Object::new("filters", written)?.entries.iter();
                named.map(|(name, query)| (Some(name.clone()), query)).collect()
            }
        };
        if filters.is_empty() {
            return Err(invalid!("`filters` cannot be empty"));
        }
        // Java orders names by UTF-16 unit.
        filters.sort_by_cached_key(|(name, _)| {
            Vec::from_iter(name.iter().flat_map(|n| n.encode_utf16()))
        });
        let filters =
            filters.into_iter().map(|(name, query)| Ok((name, self.query(query, depth)?)));
        let other_key = options.text("other_bucket_key")?;
        let has_other = options.flag("other_bucket")?.unwrap_or(other_key.is_some());
        let kind = AggregationKind::Filters {
            filters: filters.collect::<Result<_>>()?,
            other: has_other.then(|| other_key.unwrap_or("_other_").to_owned()),
        };
        Ok((kind, Display { keyed: written.is_object(), ..Display::default() }))
    }

    /// Reads `field`, `missing`, `format` and `time_zone`.
    pub(super) fn source(&self, options: Object, takes: Takes) -> Result<Source<'a>> {
        let name = options.require_text("field")?;
        let found: Option<Found> = self.column(name, "aggregate")?;
        let field = found.map(|(_, field)| field);
        let is_date = field.map_or(takes == Takes::Dates, |field| field.kind == FieldKind::Date);
        match (takes, field.map(|field| field.kind)) {
            (Takes::Any, _)
            | (_, None | Some(FieldKind::Date | FieldKind::Long | FieldKind::Integer)) => {}
            (_, Some(kind)) if !kind.is_numeric() => {
                return Err(invalid!(
                    "`{}` needs a numeric field, and `{name}` is not one",
                    options.name
                ));
            }
            (Takes::Dates, _) => {
                return Err(unsupported!("`{}` on field `{name}`, which is no date", options.name));
            }
            (Takes::Numbers, _) => {}
        }
        if !is_date && options.get("format").is_some() {
            return Err(unsupported!("`format` on field `{name}`, which is no date"));
        }
        let mut dates = DateOptions::read(options)?;
        if is_date && dates.format.is_none() {
            dates.format = Some(field.map_or_else(DateFormat::default, |f| f.date_format.clone()));
        }
        let missing = match (options.get("missing"), field) {
            (None, _) => None,
            (Some(value), Some(field)) => Some(self.exact_value(field, value, &dates)?),
            (Some(_), None) => return Err(unsupported!("`missing` on unmapped field `{name}`")),
        };
        let values = Values { field: found.map(|(id, _)| id), missing };
        Ok(Source { field, values, dates })
    }

    /// A value that the field could hold. OpenSearch would widen the field's type to fit any other.
    pub(super) fn exact_value(
        &self,
        field: &Field,
        value: &Value,
        dates: &DateOptions,
    ) -> Result<Scalar> {
        let text = require_literal("an aggregation's value", value)?;
        if field.kind == FieldKind::Date {
            return Ok(Scalar::Int(self.date(field, &text, dates, Fill::Down)?.into()));
        }
        let converted = field.convert_json(value);
        let exact = match (&converted, finite(&text).filter(|_| field.kind.is_numeric())) {
            (_, None) => true,
            (Ok(Scalar::Float(held)), Some(number)) => *held == number || !self.is_opensearch(),
            (converted, Some(number)) => converted.is_ok() && number.fract() == 0.0,
        };
        match exact {
            true => converted.map_err(|cause| invalid!("field `{}`: {cause}", field.name)),
            false => {
                Err(unsupported!("{text} as a value of {} field `{}`", field.type_name, field.name))
            }
        }
    }
}
