//! Everything that a target needs to build an index.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use crate::{Document, Layout, Mapping, flat_settings};

/// Document sources by position. Ranges can be read in any order and from several threads, so
/// that no reader has to hold the corpus in memory.
pub trait Corpus: Send + Sync {
    fn doc_count(&self) -> u64;

    /// Calls `visit` with each position in `range` and its JSON source, stopping at an error.
    fn read(&self, range: Range<u64>, visit: &mut Visit) -> Result<(), DatasetError>;

    /// Text that differs whenever the contents do.
    fn fingerprint(&self) -> String;

    /// Where a document came from, such as `docs.ndjson:17`, for error messages.
    fn origin(&self, position: u64) -> String {
        format!("document {position}")
    }

    /// How many leading documents show every field. A generator that knows saves a pass over the
    /// rest; a field that first appears later is an error when its document is read.
    fn docs_showing_every_field(&self) -> u64 {
        self.doc_count()
    }
}

/// Receives a position and the source found there.
pub type Visit<'a> = dyn FnMut(u64, &str) -> Result<(), DatasetError> + 'a;

#[derive(Debug, thiserror::Error)]
pub enum DatasetError {
    /// The user's input is at fault.
    #[error("{origin}: {cause}")]
    Invalid { origin: String, cause: String },
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A corpus with its mapping and layout, checked against each other.
#[derive(Clone)]
pub struct Dataset {
    /// The create-index body as written, with the shard count in force.
    pub index_body: serde_json::Value,
    /// The mapping, dynamic fields included.
    pub mapping: Arc<Mapping>,
    pub layout: Layout,
    pub corpus: Arc<dyn Corpus>,
}

impl Dataset {
    /// Parses the mapping, learns dynamic fields from every write, and checks the layout.
    pub fn new(
        index_body: serde_json::Value,
        layout: Layout,
        corpus: Arc<dyn Corpus>,
    ) -> Result<Self, DatasetError> {
        let mut mapping = Mapping::parse(&index_body).map_err(invalid("index.json"))?;
        let layout = layout.checked(corpus.doc_count()).map_err(invalid("layout.json"))?;
        if mapping.is_dynamic() {
            let sample = 0..corpus.docs_showing_every_field().min(corpus.doc_count());
            corpus.read(sample, &mut |position, source| {
                let learned = mapping.learn(source);
                learned.map_err(|error| invalid(&corpus.origin(position))(error))
            })?;
            for (place, update) in layout.update.iter().enumerate() {
                let learned = mapping.learn(&update.source.to_string());
                learned.map_err(invalid(&update_origin(place as u64)))?;
            }
        }
        if let Some(name) = &layout.route_by {
            let field = mapping.field_id(name).map(|id| &mapping.fields[id]);
            if !field.is_some_and(|field| field.kind.is_sortable()) {
                let cause = format!("`route_by` needs a keyword or numeric field, not `{name}`");
                return Err(invalid("layout.json")(cause));
            }
        }
        Ok(Self { index_body, mapping: Arc::new(mapping), layout, corpus })
    }

    /// The same data on another number of shards.
    pub fn with_shards(mut self, shards: u32) -> Result<Self, DatasetError> {
        let mut settings = flat_settings(&self.index_body).map_err(invalid("index.json"))?;
        settings.insert("index.number_of_shards".into(), shards.into());
        self.index_body["settings"] = settings.into();
        Mapping::parse(&self.index_body).map_err(invalid("the shard count"))?;
        Arc::make_mut(&mut self.mapping).shards = shards;
        Ok(self)
    }

    /// The corpus, then the layout's updates.
    pub fn write_count(&self) -> u64 {
        self.corpus.doc_count() + self.layout.update.len() as u64
    }

    /// The `_id` of a write.
    pub fn id_of(&self, write: u64) -> u64 {
        match write.checked_sub(self.corpus.doc_count()) {
            None => write,
            Some(update) => checked_id(&self.layout.update[update as usize].id),
        }
    }

    /// The ids of the layout's `delete`.
    pub fn deleted_ids(&self) -> Vec<u64> {
        self.layout.delete.iter().map(|id| checked_id(id)).collect()
    }

    /// Calls `visit` with each write in `range` and its source.
    pub fn read_writes(&self, range: Range<u64>, visit: &mut Visit) -> Result<(), DatasetError> {
        let docs = self.corpus.doc_count();
        if range.start < docs {
            self.corpus.read(range.start..range.end.min(docs), visit)?;
        }
        (range.start.max(docs)..range.end).try_for_each(|write| {
            let update = &self.layout.update[(write - docs) as usize];
            visit(write, &update.source.to_string())
        })
    }

    /// Reads `source` into `document`, naming the file and line of `write` on failure.
    pub fn parse(
        &self,
        write: u64,
        source: &str,
        document: &mut Document,
    ) -> Result<(), DatasetError> {
        let read = document.read(&self.mapping, source);
        read.map_err(|error| invalid(&self.origin(write))(error))
    }

    /// Where a write came from, for error messages.
    pub fn origin(&self, write: u64) -> String {
        match write.checked_sub(self.corpus.doc_count()) {
            None => self.corpus.origin(write),
            Some(update) => update_origin(update),
        }
    }

    /// The custom routing value under `route_by`. Without one, a write is routed by its `_id`.
    pub fn routing_of(&self, document: &Document) -> Option<String> {
        let field = self.mapping.field_id(self.layout.route_by.as_ref()?)?;
        let (_, value) = document.values.iter().find(|(id, _)| *id == field)?;
        Some(value.to_string()).filter(|routing| !routing.is_empty())
    }

    /// The shard that OpenSearch would send a write to. `document` matters only under `route_by`.
    pub fn shard_of(&self, write: u64, document: &Document) -> u32 {
        if self.mapping.shards == 1 {
            return 0;
        }
        let routing = self.routing_of(document);
        self.mapping.shard_for(&routing.unwrap_or_else(|| self.id_of(write).to_string()))
    }

    /// A hash of the corpus, the create-index body and the layout.
    pub fn fingerprint(&self) -> String {
        let parts = serde_json::json!([self.corpus.fingerprint(), self.index_body, self.layout]);
        blake3::hash(parts.to_string().as_bytes()).to_string()
    }
}

fn invalid<E: ToString>(origin: &str) -> impl FnOnce(E) -> DatasetError {
    move |cause| DatasetError::Invalid { origin: origin.to_owned(), cause: cause.to_string() }
}

fn update_origin(place: u64) -> String {
    format!("layout.json, update {}", place + 1)
}

fn checked_id(id: &str) -> u64 {
    id.parse().expect("`Dataset::new` checked the layout's ids")
}

impl Corpus for Vec<String> {
    fn doc_count(&self) -> u64 {
        self.len() as u64
    }

    fn read(&self, mut range: Range<u64>, visit: &mut Visit) -> Result<(), DatasetError> {
        range.try_for_each(|position| visit(position, &self[position as usize]))
    }

    fn fingerprint(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for source in self {
            hasher.update(source.as_bytes()).update(b"\0");
        }
        hasher.finalize().to_string()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn dataset(layout: Value) -> Result<Dataset, DatasetError> {
        let docs = vec![r#"{"a":1}"#.to_owned(), r#"{"a":2}"#.to_owned()];
        Dataset::new(json!({}), serde_json::from_value(layout).unwrap(), Arc::new(docs))
    }

    #[test]
    fn updates_follow_the_corpus_and_add_fields() {
        let dataset = dataset(json!({"update": [{"id": "0", "source": {"b": true}}]})).unwrap();
        let mut seen = Vec::new();
        let mut visit = |write, source: &str| {
            seen.push(format!("{} {source}", dataset.id_of(write)));
            Ok(())
        };
        dataset.read_writes(1..3, &mut visit).unwrap();
        assert_eq!(seen, [r#"1 {"a":2}"#, r#"0 {"b":true}"#]);
        let sharded = dataset.clone().with_shards(3).unwrap();
        assert_eq!(sharded.mapping.field_id("b"), Some(1));
        assert_eq!(sharded.shard_of(2, &Document::default()), 1);
        assert_ne!(sharded.fingerprint(), dataset.fingerprint());
    }

    #[test]
    fn a_bad_layout_is_refused_with_its_cause() {
        for (layout, cause) in [
            (json!({"delete": ["2"]}), "no document has id `2`"),
            (json!({"delete": ["01"]}), "no document has id `01`"),
            (json!({"flush_after": [3]}), "only 2 writes"),
            (json!({"flush_every": 0}), "at least 1"),
            (json!({"merge": {"policy": "log", "factor": 1}}), "at least 2"),
            (json!({"route_by": "b"}), "route_by"),
        ] {
            let message = dataset(layout).err().unwrap().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
