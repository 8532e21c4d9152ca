//! Verifies a hand-written tantivy collector from a `#[test]`: `cargo test --example own_collector`.
//!
//! The collector finds the documents with the greatest values of a `long` field. [`Greatest`] wraps
//! it as a [`Target`], and declares every other request unsupported.

use std::time::Instant;

use tantivy::collector::{Collector, SegmentCollector};
use tantivy::columnar::Column;
use tantivy::query::AllQuery;
use tantivy::schema::{FAST, Schema};
use tantivy::{DocId, Index, IndexWriter, Score, SegmentReader, TantivyDocument};
use tiebreak_model::*;

/// A document's greatest value, if it has one, and its id. `None` is less than any value.
type Entry = (Option<i64>, u64);

struct TopValues(usize);

struct SegmentTop {
    values: Column<i64>,
    ids: Column<u64>,
    entries: Vec<Entry>,
}

impl Collector for TopValues {
    type Fruit = Vec<Entry>;
    type Child = SegmentTop;

    fn for_segment(&self, _: u32, segment: &SegmentReader) -> tantivy::Result<SegmentTop> {
        let columns = segment.fast_fields();
        Ok(SegmentTop {
            values: columns.i64("value")?,
            ids: columns.u64("id")?,
            entries: Vec::new(),
        })
    }

    fn requires_scoring(&self) -> bool {
        false
    }

    fn merge_fruits(&self, segments: Vec<Vec<Entry>>) -> tantivy::Result<Vec<Entry>> {
        let mut entries = segments.concat();
        entries.sort_unstable_by(|left, right| right.cmp(left));
        entries.truncate(self.0);
        Ok(entries)
    }
}

impl SegmentCollector for SegmentTop {
    type Fruit = Vec<Entry>;

    fn collect(&mut self, doc: DocId, _: Score) {
        let id = self.ids.first(doc).expect("every document has an id");
        self.entries.push((self.values.values_for_doc(doc).max(), id));
    }

    fn harvest(self) -> Vec<Entry> {
        self.entries
    }
}

/// Indexes one field, and answers descending sorts on it.
pub struct Greatest {
    pub field: &'static str,
}

impl Target for Greatest {
    fn info(&self) -> TargetInfo {
        TargetInfo {
            version: "example".into(),
            rules: Rules::Reference,
            // It names no tie order and counts nothing, so the judge asks for neither.
            promises: Promises { addresses: false, exact: true, totals: false },
            setup: "one thread".into(),
        }
    }

    fn load(&self, dataset: &Dataset, _: &Progress) -> Result<Box<dyn Searcher>, LoadError> {
        let mapping = dataset.mapping.clone();
        let field = mapping.field_id(self.field);
        if field.is_none() || !dataset.layout.update.is_empty() || !dataset.layout.delete.is_empty()
        {
            return Err(LoadError::Unsupported(
                "updates, deletes, or an index without the field".into(),
            ));
        }
        let searcher =
            build(dataset, field).map_err(|error| LoadError::Failed(error.to_string()))?;
        Ok(Box::new(Loaded { searcher, mapping, field }))
    }
}

fn build(dataset: &Dataset, field: Option<FieldId>) -> anyhow::Result<tantivy::Searcher> {
    let mut schema = Schema::builder();
    let (id, value) = (schema.add_u64_field("id", FAST), schema.add_i64_field("value", FAST));
    let index = Index::create_in_ram(schema.build());
    let mut writer: IndexWriter = index.writer_with_num_threads(1, 15_000_000)?;
    let (mut parsed, mut documents) = (Document::default(), Vec::new());
    dataset.read_writes(0..dataset.write_count(), &mut |write, source| {
        dataset.parse(write, source, &mut parsed)?;
        let mut document = TantivyDocument::new();
        document.add_u64(id, write);
        for (_, scalar) in parsed.values.iter().filter(|value| Some(value.0) == field) {
            if let Scalar::Int(number) = scalar {
                document.add_i64(value, *number as i64);
            }
        }
        documents.push(document);
        Ok(())
    })?;
    for (written, document) in (1..).zip(documents) {
        writer.add_document(document)?;
        if dataset.layout.flush_after.contains(&written) {
            writer.commit()?;
        }
    }
    writer.commit()?;
    Ok(index.reader()?.searcher())
}

struct Loaded {
    searcher: tantivy::Searcher,
    mapping: std::sync::Arc<Mapping>,
    field: Option<FieldId>,
}

impl Searcher for Loaded {
    fn search(&self, search: &Search) -> Result<Answer, SearchError> {
        let request = Request::parse(search, &self.mapping, Rules::Reference)?;
        let key = FieldSort {
            field: self.field,
            order: Order::Desc,
            mode: SortMode::Max,
            missing: Missing::Last,
        };
        let mut keys = search.body.as_object().into_iter().flat_map(|body| body.keys());
        let is_plain = keys.all(|key| ["sort", "size", "_source"].contains(&key.as_str()));
        if !is_plain
            || request.source != SourceFilter::None
            || request.sort != [SortKey::Field(key)]
        {
            return Err(SearchError::Unsupported("anything but a descending sort".into()));
        }
        let started = Instant::now();
        let top = self.searcher.search(&AllQuery, &TopValues(request.size));
        let top = top.map_err(|error| SearchError::Failed(error.to_string()))?;
        let hit = |(value, id): Entry| Hit {
            id: id.to_string(),
            sort: vec![value.map(|value| Scalar::Int(value.into()))],
            address: None,
            score: None,
            group: None,
            source: None,
        };
        Ok(Answer {
            response: Response { hits: top.into_iter().map(hit).collect(), ..Response::default() },
            took_nanos: started.elapsed().as_nanos() as u64,
            work: None,
        })
    }
}

#[test]
fn the_collector_agrees_with_the_oracle() {
    use tiebreak_oracle::{Oracle, Verdict};
    use tiebreak_workloads::random::{Profile, RandomIndex};

    let target = Greatest { field: "n" };
    let TargetInfo { rules, promises, .. } = target.info();
    let profile = Profile { max_docs: 300, ..Profile::portable() };
    let mut checked = 0;
    for seed in 0..60 {
        let dataset = RandomIndex::generate(seed, &profile).dataset().unwrap();
        let searcher = match target.load(&dataset, &|_| {}) {
            Err(LoadError::Unsupported(_)) => continue,
            loaded => loaded.unwrap(),
        };
        let oracle = Oracle::load(&dataset, &|_| {}).unwrap();
        for size in [1, 10, 500] {
            let search = Search::new(
                serde_json::json!({"sort": {"n": "desc"}, "size": size, "_source": false}),
            );
            let answer = searcher.search(&search);
            let verdict = oracle.judge(
                &search,
                rules,
                promises,
                answer.as_ref().map(|answer| &answer.response),
            );
            assert_eq!(verdict, Verdict::Pass, "seed {seed}, size {size}");
            checked += 1;
        }
    }
    assert!(checked >= 20, "only {checked} searches were checked");
}
