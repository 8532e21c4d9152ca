//! Seeded corpora that make any document on demand.
//!
//! A document is a function of the seed and its *rank*, its place in time order. Nothing is stored
//! and nothing depends on a platform's floating-point library.

mod big5;
pub(crate) mod draw;
mod http_logs;
pub mod hybrid;
pub(crate) mod operations;
pub(crate) mod timeline;
mod words;

use std::ops::Range;
use std::sync::Arc;

use serde_json::{Value, json};
use tiebreak_model::{Corpus, Dataset, DatasetError, Layout, Order, Visit};

use crate::{Case, GeneratorOptions, Workload, invalid};
use draw::Rng;
use timeline::Timeline;

/// The field that every generated corpus keeps its time in.
pub const TIMESTAMP: &str = "@timestamp";

/// The mean rate of every generated corpus, unless another is asked for.
pub const DOCS_PER_HOUR: u64 = 60_000;

/// What one kind of corpus adds to the shared timeline.
trait Generator: Send + Sync + 'static {
    const NAME: &str;
    const DEFAULT_DOCS: u64;
    /// Midnight UTC on the first day, in epoch seconds.
    const START_SECONDS: i64;

    /// The `properties` of the mapping.
    fn properties() -> Value;

    /// Appends the JSON source of a document.
    fn write(&self, millis: i64, rng: &mut Rng, out: &mut String);

    fn cases(corpus: &Generated<Self>) -> Vec<Case>;

    /// Index settings beyond the shared ones.
    fn settings() -> Value {
        json!({})
    }
}

struct Generated<G: ?Sized> {
    timeline: Timeline,
    generator: G,
}

pub(crate) fn generate(name: &str, options: &GeneratorOptions) -> Result<Workload, DatasetError> {
    match name {
        http_logs::HttpLogs::NAME => build(http_logs::HttpLogs::new(), options),
        big5::Big5::NAME => build(big5::Big5::new(), options),
        hybrid::Hybrid::NAME => build(hybrid::Hybrid::new(), options),
        _ => Err(invalid(name, format!("not one of {}", crate::BUILT_IN.join(", ")))),
    }
}

/// Generates at the rate that spreads the documents over `days`, unless `options` has its own.
pub(crate) fn generate_over(
    name: &str,
    days: u64,
    options: &GeneratorOptions,
) -> Result<Workload, DatasetError> {
    let docs = generate(name, options)?.dataset.corpus.doc_count();
    let docs_per_hour = (options.docs_per_hour).or(Some((docs / (days * 24)).max(1)));
    generate(name, &GeneratorOptions { docs_per_hour, ..*options })
}

fn build<G: Generator>(generator: G, options: &GeneratorOptions) -> Result<Workload, DatasetError> {
    let docs = options.docs.unwrap_or(G::DEFAULT_DOCS);
    let timeline =
        Timeline::new(G::START_SECONDS, docs, options).map_err(|cause| invalid(G::NAME, cause))?;
    let corpus = Generated { timeline, generator };
    let cases = G::cases(&corpus);
    let mut settings = G::settings();
    settings["index.number_of_shards"] = 1.into();
    settings["index.number_of_replicas"] = 0.into();
    if let Some(order) = options.index_sort {
        settings["index.sort.field"] = TIMESTAMP.into();
        settings["index.sort.order"] = match order {
            Order::Asc => "asc".into(),
            Order::Desc => "desc".into(),
        };
    }
    let index_body = json!({
        "settings": settings,
        "mappings": {"dynamic": "strict", "properties": G::properties()},
    });
    let dataset = Dataset::new(index_body, default_layout(docs), Arc::new(corpus))?;
    Ok(Workload { seed: Some(options.seed), ..Workload::new(G::NAME, dataset, cases) })
}

/// At least four segments in two splits, so that merging across both happens at any size.
pub(crate) fn default_layout(docs: u64) -> Layout {
    let flush_every = docs.div_ceil(4).clamp(1, Layout::default().flush_every);
    Layout { flush_every, split_every: 2 * flush_every, ..Layout::default() }
}

impl<G: Generator + ?Sized> Generated<G> {
    fn write_rank(&self, rank: u64, out: &mut String) {
        let (millis, mut rng) = self.timeline.start_document(rank);
        self.generator.write(millis, &mut rng, out);
    }

    /// The document that lies `share` of the way through the corpus in time. Operations take their
    /// terms from one, so that they match something in a corpus of any size.
    fn document_at(&self, share: f64) -> Value {
        let mut source = String::new();
        self.write_rank(self.timeline.rank_at(share), &mut source);
        serde_json::from_str(&source).expect("generators write JSON")
    }
}

impl<G: Generator> Corpus for Generated<G> {
    fn doc_count(&self) -> u64 {
        self.timeline.docs()
    }

    fn read(&self, range: Range<u64>, visit: &mut Visit) -> Result<(), DatasetError> {
        let mut source = String::with_capacity(1024);
        for position in range {
            source.clear();
            self.write_rank(self.timeline.rank_of(position), &mut source);
            visit(position, &source)?;
        }
        Ok(())
    }

    fn docs_showing_every_field(&self) -> u64 {
        1
    }

    fn fingerprint(&self) -> String {
        // Documents go in too, so that a change to a generator retires the indexes built before it.
        let mut sample = format!("{} {:?}", G::NAME, self.timeline);
        for position in 0..self.doc_count().min(256) {
            self.write_rank(self.timeline.rank_of(position), &mut sample);
        }
        blake3::hash(sample.as_bytes()).to_string()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use tiebreak_model::{Document, Request, Rules};

    use super::*;
    use crate::corpus::sources;
    use crate::{Arrival, BUILT_IN};

    fn small(name: &str, seed: u64, arrival: Arrival) -> Workload {
        let options =
            GeneratorOptions { docs: Some(1_000), seed, arrival, ..GeneratorOptions::default() };
        generate(name, &options).unwrap()
    }

    #[test]
    fn every_document_and_request_fits_the_mapping() {
        for name in BUILT_IN {
            let Workload { dataset, cases, .. } = small(name, 1, Arrival::NearlySorted);
            for source in sources(&*dataset.corpus) {
                Document::default().read(&dataset.mapping, &source).unwrap();
            }
            let names: BTreeSet<_> = cases.iter().map(|case| &case.name).collect();
            assert_eq!(names.len(), cases.len());
            for case in &cases {
                for search in case.searches() {
                    let parsed = Request::parse(search, &dataset.mapping, Rules::Reference);
                    assert!(parsed.is_ok(), "{name} {}: {parsed:?}", case.name);
                }
            }
        }
    }

    #[test]
    fn arrival_orders_hold_the_same_documents() {
        for name in BUILT_IN {
            let corpora = Arrival::ALL.map(|order| sources(&*small(name, 1, order).dataset.corpus));
            assert_ne!(corpora[0], corpora[1]);
            assert_ne!(corpora[1], corpora[2]);
            let [sorted, nearly, shuffled] = corpora.map(|mut corpus| {
                corpus.sort();
                corpus
            });
            assert!(sorted == nearly && sorted == shuffled, "{name}");
        }
    }

    #[test]
    fn a_seed_gives_the_same_bytes_everywhere() {
        let digests = BUILT_IN.map(|name| {
            let corpus = small(name, 7, Arrival::NearlySorted).dataset.corpus;
            let other = small(name, 8, Arrival::NearlySorted).dataset.corpus;
            assert_ne!(corpus.fingerprint(), other.fingerprint());
            sources(&*corpus).fingerprint()[..12].to_owned()
        });
        assert_eq!(digests, ["b40c65a5711b", "d8f1bbe6a161", "2d6b61059149"]);
    }

    #[test]
    fn the_default_layout_has_several_splits_and_bounded_segments() {
        assert_eq!(default_layout(1_000).flush_every, 250);
        assert_eq!(default_layout(1_000).split_every, 500);
        assert_eq!(default_layout(10_000_000).flush_every, 1_000_000);
    }
}
