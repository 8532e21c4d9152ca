//! Prints aggregation results.

use serde::ser::{Error, SerializeMap};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::print::Seq;
use super::values::{Double, Plain, Style, field_display, kind_of};
use super::{AUTO_SUFFIXES, style_of};
use crate::{
    Aggregation, AggregationKind, AggregationResult, Bucket, Composite, Mapping, Scalar,
    SignificantBucket, Stats, Terms,
};

/// Results under their names.
pub(super) struct Aggregations<'a> {
    pub asked: &'a [Aggregation],
    pub results: &'a [AggregationResult],
    pub mapping: &'a Mapping,
}

impl Aggregations<'_> {
    fn entries<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        for (asked, result) in self.asked.iter().zip(self.results) {
            let node = Node { asked, mapping: self.mapping, style: style_of(asked, self.mapping) };
            map.serialize_entry(&asked.name, &ResultView(node, result))?;
        }
        Ok(())
    }
}

impl Serialize for Aggregations<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        self.entries(&mut map)?;
        map.end()
    }
}

/// One aggregation of the request.
#[derive(Clone, Copy)]
struct Node<'a> {
    asked: &'a Aggregation,
    mapping: &'a Mapping,
    style: Style<'a>,
}

struct ResultView<'a>(Node<'a>, &'a AggregationResult);

impl Serialize for ResultView<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(node, result) = *self;
        let mut map = out.serialize_map(None)?;
        match result {
            AggregationResult::Value(value) => {
                map.serialize_entry("value", &value.map(Double))?;
                node.spelt(&mut map, "value_as_string", *value)?;
            }
            AggregationResult::Count(count) => map.serialize_entry("value", count)?,
            AggregationResult::Stats(stats) => node.stats(&mut map, stats)?,
            AggregationResult::Buckets(buckets) => match (&node.asked.kind, buckets.last()) {
                (AggregationKind::Filter(_), Some(only)) => {
                    node.view((0, only)).entries(&mut map)?
                }
                (AggregationKind::Composite(composite), Some(last)) => {
                    map.serialize_entry("after_key", &node.composite_key(composite, last))?;
                    node.buckets(&mut map, buckets)?;
                }
                _ => node.buckets(&mut map, buckets)?,
            },
            AggregationResult::AutoBuckets { buckets, unit, multiple } => {
                node.buckets(&mut map, buckets)?;
                let suffix = AUTO_SUFFIXES.iter().find(|suffix| suffix.1 == *unit);
                let suffix = suffix.ok_or_else(|| S::Error::custom("not an automatic interval"))?;
                map.serialize_entry("interval", &format_args!("{multiple}{}", suffix.0))?;
            }
            AggregationResult::Terms { buckets, other_doc_count, error_bound } => {
                map.serialize_entry("doc_count_error_upper_bound", error_bound)?;
                map.serialize_entry("sum_other_doc_count", other_doc_count)?;
                node.buckets(&mut map, buckets)?;
            }
            AggregationResult::Significant { buckets, doc_count, background_count } => {
                map.serialize_entry("doc_count", doc_count)?;
                map.serialize_entry("bg_count", background_count)?;
                let views = buckets.iter().map(|significant| BucketView {
                    significant: Some(significant),
                    ..node.view((0, &significant.bucket))
                });
                map.serialize_entry("buckets", &Seq(views))?;
            }
        }
        map.end()
    }
}

impl<'a> Node<'a> {
    fn view(self, (place, bucket): (usize, &'a Bucket)) -> BucketView<'a> {
        BucketView { node: self, place, bucket, significant: None }
    }

    fn spelt<M: SerializeMap>(
        self,
        map: &mut M,
        key: &str,
        number: Option<f64>,
    ) -> Result<(), M::Error> {
        let text = number.and_then(|number| self.style.spell(&Scalar::Float(number)));
        text.map_or(Ok(()), |text| map.serialize_entry(key, &text))
    }

    fn stats<M: SerializeMap>(self, map: &mut M, stats: &Stats) -> Result<(), M::Error> {
        map.serialize_entry("count", &stats.count)?;
        let figures = [
            ("min", "min_as_string", stats.min),
            ("max", "max_as_string", stats.max),
            ("avg", "avg_as_string", stats.avg),
            ("sum", "sum_as_string", Some(stats.sum)),
        ];
        for (key, _, figure) in figures {
            map.serialize_entry(key, &figure.map(Double))?;
        }
        for (_, key, figure) in figures {
            self.spelt(map, key, figure.filter(|_| stats.count > 0))?;
        }
        Ok(())
    }

    fn buckets<M: SerializeMap>(self, map: &mut M, buckets: &'a [Bucket]) -> Result<(), M::Error> {
        let views = buckets.iter().enumerate().map(move |bucket| self.view(bucket));
        match self.asked.display.keyed {
            true => map.serialize_entry("buckets", &Keyed(views)),
            false => map.serialize_entry("buckets", &Seq(views)),
        }
    }

    fn composite_key(self, composite: &Composite, bucket: &Bucket) -> Value {
        let parts = composite.sources.iter().zip(&bucket.key).map(|(source, value)| {
            let style =
                Style { kind: kind_of(self.mapping, source.field), display: &source.display };
            (&source.name, style.key_part(value.as_ref()))
        });
        parts.collect()
    }

    fn multi_key<M: SerializeMap>(
        self,
        map: &mut M,
        terms: &Terms,
        bucket: &Bucket,
    ) -> Result<(), M::Error> {
        let parts = terms.sources.iter().zip(&bucket.key).map(|(source, value)| {
            let display = field_display(self.mapping, source.field);
            let style = Style { kind: kind_of(self.mapping, source.field), display: &display };
            (
                style.key_part(value.as_ref()),
                value.as_ref().map(|v| style.text(v)).unwrap_or_default(),
            )
        });
        let (values, texts): (Vec<_>, Vec<_>) = parts.unzip();
        map.serialize_entry("key", &values)?;
        map.serialize_entry("key_as_string", &texts.join("|"))
    }
}

struct Keyed<I>(I);

impl<'a, I: Iterator<Item = BucketView<'a>> + Clone> Serialize for Keyed<I> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.clone().map(|view| (view.name().unwrap_or_default(), view)))
    }
}

struct BucketView<'a> {
    node: Node<'a>,
    place: usize,
    bucket: &'a Bucket,
    significant: Option<&'a SignificantBucket>,
}

impl BucketView<'_> {
    /// The bucket's key in a keyed list.
    fn name(&self) -> Option<String> {
        let style = self.node.style;
        match &self.node.asked.kind {
            AggregationKind::Range { ranges, .. } => Some(style.range_key(ranges.get(self.place)?)),
            AggregationKind::Filters { filters, other } => {
                filters.get(self.place).map_or(other, |filter| &filter.0).clone()
            }
            _ => Some(style.text(self.bucket.key.first()?.as_ref()?)),
        }
    }

    fn entries<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        let Self { node, bucket, .. } = *self;
        match (&node.asked.kind, &bucket.key[..]) {
            (AggregationKind::Range { ranges, .. }, _) if self.place < ranges.len() => {
                if !node.asked.display.keyed {
                    map.serialize_entry("key", &self.name())?;
                }
                let range = &ranges[self.place];
                let ends =
                    [("from", "from_as_string", range.from), ("to", "to_as_string", range.to)];
                for (key, text_key, end) in ends.into_iter().filter(|end| end.2.is_finite()) {
                    map.serialize_entry(key, &end)?;
                    node.spelt(map, text_key, Some(end))?;
                }
            }
            (AggregationKind::Composite(composite), _) => {
                map.serialize_entry("key", &node.composite_key(composite, bucket))?;
            }
            (AggregationKind::Terms(terms), [_, _, ..]) => node.multi_key(map, terms, bucket)?,
            (_, [Some(key)]) => {
                if let Some(text) = node.style.spell(key) {
                    map.serialize_entry("key_as_string", &text)?;
                }
                map.serialize_entry("key", &Plain(key))?;
            }
            _ => {}
        }
        map.serialize_entry("doc_count", &bucket.doc_count)?;
        if let Some(significant) = self.significant {
            map.serialize_entry("score", &Double(significant.score))?;
            map.serialize_entry("bg_count", &significant.background_count)?;
        }
        Aggregations { asked: &node.asked.subs, results: &bucket.subs, mapping: node.mapping }
            .entries(map)
    }
}

impl Serialize for BucketView<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        self.entries(&mut map)?;
        map.end()
    }
}
