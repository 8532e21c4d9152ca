//! The `composite` aggregation.

use serde_json::Value;

use super::aggregation::{Parsed, SCRIPTED, Source, Takes};
use super::histogram::{ROUNDING_KEYS, interval, number, rounding};
use super::{Parser, unknown};
use crate::json::{Object, Result, invalid, unsupported};
use crate::limits::MAX_PARTS;
use crate::{
    AggregationKind, Composite, CompositeSource, Display, FieldKind, Grouping, Order, Scalar,
};

impl<'a> Parser<'a> {
    pub(super) fn composite(&self, options: Object) -> Result<Parsed> {
        let written = options.allow("sources size after", "")?.list("sources")?;
        if !(1..=MAX_PARTS).contains(&written.len()) {
            return Err(invalid!("`composite` needs from 1 to {MAX_PARTS} `sources`"));
        }
        let after = options.object("after")?;
        if after.is_some_and(|after| after.entries.len() != written.len()) {
            return Err(invalid!("`after` needs one value for each source"));
        }
        let (mut sources, mut keys) = (Vec::<CompositeSource>::new(), Vec::new());
        for named in written {
            let (composite, source) = self.composite_source(named)?;
            if sources.iter().any(|earlier| earlier.name == composite.name) {
                return Err(invalid!("two sources are named `{}`", composite.name));
            }
            if let Some(after) = after {
                let key = after.entries.get(&composite.name);
                let key = key.ok_or_else(|| after.lacks(&composite.name))?;
                keys.push(self.after_key(&composite, &source, key)?);
            }
            sources.push(composite);
        }
        let composite = Composite {
            sources,
            size: options.count("size", 1)?.unwrap_or(10),
            after: after.map(|_| keys),
        };
        Ok((AggregationKind::Composite(composite), Display::default()))
    }

    fn composite_source(&self, named: &Value) -> Result<(CompositeSource, Source<'a>)> {
        let (name, body) = Object::new("sources", named)?.only_entry()?;
        let (kind, options) = Object::new(name, body)?.only_entry()?;
        let (own_keys, takes) = match kind {
            "terms" => (String::new(), Takes::Any),
            "histogram" => ("interval".to_owned(), Takes::Numbers),
            "date_histogram" => (format!("format {ROUNDING_KEYS}"), Takes::Dates),
            _ => return Err(unknown("source", kind, "geotile_grid")),
        };
        let options = Object::new(kind, options)?.allow(
            &format!("field order missing_bucket {own_keys}"),
            &format!("{SCRIPTED} missing_order"),
        )?;
        let source = self.source(options, takes)?;
        let mut display = source.display(options)?;
        if options.get("format").is_none() {
            display.format = None;
        }
        let composite = CompositeSource {
            name: name.to_owned(),
            field: source.values.field,
            grouping: match takes {
                Takes::Any => Grouping::Terms,
                Takes::Numbers => Grouping::Histogram { interval: interval(options)? },
                Takes::Dates => Grouping::DateHistogram(rounding(options, &source)?),
            },
            order: options.choice("order", Order::NAMES)?.unwrap_or(Order::Asc),
            missing_bucket: options.flag("missing_bucket")?.unwrap_or(false),
            display,
        };
        Ok((composite, source))
    }

    fn after_key(
        &self,
        composite: &CompositeSource,
        source: &Source,
        key: &Value,
    ) -> Result<Option<Scalar>> {
        let name = &composite.name;
        let is_date = source.dates.format.is_some();
        let key = match (&composite.grouping, source.field, key) {
            (.., Value::Null) if composite.missing_bucket => return Ok(None),
            (.., Value::Null) => {
                return Err(invalid!("`after.{name}` is null without `missing_bucket`"));
            }
            (Grouping::Histogram { .. }, ..) => Scalar::Float(number(key)?),
            (Grouping::DateHistogram(_), ..) if composite.display.format.is_some() => {
                Scalar::Int(self.position(source, key)? as i128)
            }
            (grouping, ..) if is_date || *grouping != Grouping::Terms => {
                let millis = key.as_i64().or_else(|| key.as_str()?.parse().ok());
                Scalar::Int(
                    millis.ok_or_else(|| invalid!("`after.{name}` is in milliseconds"))?.into(),
                )
            }
            (_, None, _) => return Err(unsupported!("`after.{name}` on an unmapped field")),
            (_, Some(field), _) if field.kind == FieldKind::Keyword && !key.is_string() => {
                return Err(invalid!("`after.{name}` must be a string"));
            }
            (_, Some(field), _) => self.exact_value(field, key, &source.dates)?,
        };
        Ok(Some(key))
    }
}
