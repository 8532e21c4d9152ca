//! Operations for a corpus that came without any, chosen from its fields and their values.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv6Addr;

use jiff::Timestamp;
use serde_json::{Value, json};
use tiebreak_model::analyzer::analyze;
use tiebreak_model::{Dataset, DatasetError, Document, Field, FieldKind, Request, Rules, Scalar};

use crate::Case;
use crate::generated::operations::*;
use crate::random::as_f64;

/// Documents read, evenly spaced, to choose terms and bounds from.
const SAMPLE_DOCS: u64 = 2_000;
/// Fields of one kind that get operations. The most often filled go first.
const FIELDS_PER_KIND: usize = 3;

/// Each unit with the longest span, in hours, that it is chosen for.
const UNITS: [(&str, f64); 4] =
    [("minute", 8.0), ("hour", 500.0), ("day", 24_000.0), ("month", 720_000.0)];

type Bodies = Vec<(String, Value)>;

/// A field with its values in the sample.
struct Sampled<'a> {
    field: &'a Field,
    values: Vec<Scalar>,
    docs: usize,
}

pub fn cases(dataset: &Dataset) -> Result<Vec<Case>, DatasetError> {
    use FieldKind::*;
    let fields = sample(dataset)?;
    let of_kind = |kinds: &[FieldKind]| -> Vec<&Sampled> {
        let found = fields.iter().filter(|f| kinds.contains(&f.field.kind));
        found.take(FIELDS_PER_KIND).collect()
    };
    let dates = of_kind(&[Date]);
    let numbers = of_kind(&[Long, Integer, UnsignedLong, Double, Float]);
    let labels = of_kind(&[Keyword, Boolean, Ip]);
    let texts = of_kind(&[Text, MatchOnlyText]);
    let mut cases = with_variants(|take| {
        let mut bodies = vec![("match-all".to_owned(), top(&everything()))];
        // The commonest value of any label makes the filter that other operations run under.
        let commonest = labels.iter().max_by_key(|label| label.common_terms()[0].1);
        let filter = commonest.map(|label| label.term(take));
        let metric = numbers.first().map(|number| &*number.field.name);
        for date in &dates {
            bodies.extend(date.ordered(filter.as_ref(), take));
            bodies.extend(date.time_buckets(filter.as_ref(), metric));
        }
        for number in &numbers {
            bodies.extend(number.ordered(filter.as_ref(), take));
            bodies.extend(number.number_buckets());
        }
        bodies.extend(labels.iter().flat_map(|label| label.labelled(metric, take)));
        bodies.extend(texts.iter().flat_map(|text| text.worded(take)));
        bodies
    });
    // A mapping can forbid a use of a field, as with `doc_values: false`.
    cases.retain(|case| Request::parse(&case.search, &dataset.mapping, Rules::Reference).is_ok());
    Ok(cases)
}

/// The fields that take more than one value in the sample, the most often filled first.
fn sample(dataset: &Dataset) -> Result<Vec<Sampled<'_>>, DatasetError> {
    let empty = |field| Sampled { field, values: Vec::new(), docs: 0 };
    let mut fields: Vec<Sampled> = dataset.mapping.fields.iter().map(empty).collect();
    let docs = dataset.corpus.doc_count();
    let count = docs.min(SAMPLE_DOCS);
    let mut document = Document::default();
    for position in (0..count).map(|step| step * (docs - 1) / (count - 1).max(1)) {
        let mut parse = |write, source: &str| dataset.parse(write, source, &mut document);
        dataset.corpus.read(position..position + 1, &mut parse)?;
        let mut seen = BTreeSet::new();
        for (field, value) in document.values.drain(..) {
            fields[field].docs += usize::from(seen.insert(field));
            fields[field].values.push(value);
        }
    }
    fields.retain(|field| field.values.iter().any(|value| *value != field.values[0]));
    fields.sort_by_key(|field| std::cmp::Reverse(field.docs));
    Ok(fields)
}

/// The distinct items with their counts, the commonest first.
fn by_frequency(items: impl IntoIterator<Item = String>) -> Vec<(String, usize)> {
    let mut counts = BTreeMap::new();
    for item in items {
        *counts.entry(item).or_insert(0) += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts
}

impl Sampled<'_> {
    fn named(&self, operation: &str, body: Value) -> (String, Value) {
        (format!("{operation}-{}", self.field.name), body)
    }

    fn quantile(&self, share: f64) -> &Scalar {
        let mut values: Vec<&Scalar> = self.values.iter().collect();
        values.sort_by(|left, right| as_f64(left).total_cmp(&as_f64(right)));
        values[((values.len() - 1) as f64 * share) as usize]
    }

    /// A value as a request spells it.
    fn spell(&self, value: &Scalar) -> Value {
        match (self.field.kind, value) {
            (FieldKind::Boolean, Scalar::Int(bit)) => json!(*bit == 1),
            (FieldKind::Date, &Scalar::Int(millis)) => Timestamp::from_millisecond(millis as i64)
                .map_or_else(|_| json!(millis), |time| json!(format!("{time:.3}"))),
            (_, Scalar::Int(number)) => json!(number),
            (_, Scalar::Float(number)) => json!(number),
            (_, Scalar::Text(text)) => json!(text),
            (_, &Scalar::Ip(address)) => json!(Ipv6Addr::from(address).to_canonical()),
        }
    }

    fn common_terms(&self) -> Vec<(String, usize)> {
        let spelled = self.values.iter().map(|value| self.spell(value));
        by_frequency(spelled.map(crate::case::parameter_text))
    }

    fn term(&self, take: usize) -> Value {
        let terms = self.common_terms();
        json!({"term": {&self.field.name: terms[take % terms.len()].0}})
    }

    fn ordered(&self, filter: Option<&Value>, take: usize) -> Bodies {
        let name = &self.field.name;
        let from = 0.2 + 0.1 * take as f64;
        let [low, high] = [from, from + 0.3].map(|share| self.spell(self.quantile(share)));
        let mut range = json!({"gte": low, "lte": high});
        if self.field.kind == FieldKind::Date {
            range["format"] = "strict_date_optional_time||epoch_millis".into();
        }
        let mut bodies = vec![
            self.named("desc-sort", sorted(&everything(), name, "desc")),
            self.named("asc-sort", sorted(&everything(), name, "asc")),
            self.named("range", top(&json!({"range": {name: range}}))),
        ];
        let filtered = |filter| self.named("filtered-desc-sort", sorted(filter, name, "desc"));
        bodies.extend(filter.map(filtered));
        bodies
    }

    fn time_buckets(&self, filter: Option<&Value>, metric: Option<&str>) -> Bodies {
        let hours = (as_f64(self.quantile(1.0)) - as_f64(self.quantile(0.0))) / 3_600_000.0;
        let unit = UNITS.iter().find(|(_, longest)| hours <= *longest);
        let unit = unit.map_or("year", |(unit, _)| unit);
        let buckets =
            json!({"date_histogram": {"field": self.field.name, "calendar_interval": unit}});
        let over_time = |query: &Value, buckets: &Value| aggregate(query, json!({unit: buckets}));
        let mut bodies = vec![self.named("date-histogram", over_time(&everything(), &buckets))];
        let filtered = |filter| self.named("filtered-date-histogram", over_time(filter, &buckets));
        bodies.extend(filter.map(filtered));
        if let Some(metric) = metric {
            let buckets = with(buckets, "aggs", json!({"stats": over("stats", metric)}));
            bodies.push(self.named("date-histogram-stats", over_time(&everything(), &buckets)));
        }
        bodies
    }

    fn number_buckets(&self) -> Bodies {
        let name = &self.field.name;
        let mut edges = [0.25, 0.5, 0.75].map(|share| self.spell(self.quantile(share))).to_vec();
        edges.dedup();
        vec![
            self.named("range-buckets", of_all(ranges(name, &edges))),
            self.named("stats", of_all(over("stats", name))),
        ]
    }

    fn labelled(&self, metric: Option<&str>, take: usize) -> Bodies {
        let name = &self.field.name;
        let mut bodies = vec![
            self.named("term", top(&self.term(take))),
            self.named("asc-sort", sorted(&everything(), name, "asc")),
            self.named("terms", of_all(over("terms", name))),
            self.named("cardinality", of_all(over("cardinality", name))),
        ];
        if let Some(metric) = metric {
            let stats = json!({"stats": over("stats", metric)});
            let buckets = with(over("terms", name), "aggs", stats);
            bodies.push(self.named("terms-stats", of_all(buckets)));
        }
        bodies
    }

    fn worded(&self, take: usize) -> Bodies {
        let (mut words, mut pairs) = (Vec::new(), Vec::new());
        for value in &self.values {
            let Scalar::Text(text) = value else { continue };
            let start = words.len();
            analyze(text, |word| words.push(word.to_owned()));
            pairs.extend(words[start..].windows(2).map(|pair| pair.join(" ")));
        }
        let (words, pairs) = (by_frequency(words), by_frequency(pairs));
        let name = &self.field.name;
        let mut bodies = Vec::new();
        if !words.is_empty() {
            // A common, a middling and a rare word, as in a typed query.
            let text = [3, 30, 300].map(|rank| &*words[(rank + take) % words.len()].0);
            bodies.push(self.named("match", top(&json!({"match": {name: text.join(" ")}}))));
        }
        if !pairs.is_empty() {
            let phrase = &pairs[take % pairs.len()].0;
            bodies.push(self.named("phrase", top(&json!({"match_phrase": {name: phrase}}))));
        }
        bodies
    }
}
