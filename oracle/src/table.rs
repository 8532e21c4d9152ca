//! Every write of a dataset: its values, whether it is live, and where it lies.

use std::io;
use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use tiebreak_model::{Dataset, DatasetError, Document, FieldId, FieldKind, GlobalDocId, Progress};

use crate::addresses;
use crate::column::Column;
use crate::value::Value;

/// A document, by the number of the write that brought it.
pub type Doc = u32;

/// Documents that are worth a task of their own on another core.
pub const DOCS_PER_TASK: usize = 16_384;
/// Tasks whose documents are parsed before they are added to the table.
const TASKS_PER_ROUND: usize = 16;

pub struct Table {
    pub dataset: Dataset,
    columns: Vec<Column>,
    /// The column of every unmapped field.
    empty: Column,
    live: Vec<bool>,
    /// The latest write of each id that was updated.
    updated: HashMap<u64, Doc>,
    addresses: Vec<GlobalDocId>,
    pub segment_count: usize,
}

impl Table {
    pub fn load(dataset: &Dataset, progress: &Progress) -> Result<Self, DatasetError> {
        let writes = Doc::try_from(dataset.write_count()).map_err(|_| too_large())?;
        let mut table = Self {
            dataset: dataset.clone(),
            columns: empty_columns(dataset),
            empty: Column::default(),
            live: vec![true; writes as usize],
            updated: HashMap::default(),
            addresses: Vec::new(),
            segment_count: 0,
        };
        let shards = table.read_columns(progress)?;
        table.apply_updates_and_deletes();
        (table.addresses, table.segment_count) = addresses::assign(&table, &shards);
        Ok(table)
    }

    /// Fills the columns, and returns the shard of each write.
    fn read_columns(&mut self, progress: &Progress) -> Result<Vec<u32>, DatasetError> {
        let (dataset, tasks) = (&self.dataset, self.tasks());
        let read = |round: &[Range<Doc>]| -> Vec<_> {
            round.par_iter().map(|docs| Batch::read(dataset, docs.clone())).collect()
        };
        let (mut shards, mut batches) = (Vec::new(), Vec::<Batch>::new());
        // Each round is parsed while the one before is added, so an empty one comes last.
        for round in tasks.chunks(TASKS_PER_ROUND).chain([&[][..]]) {
            let add = |(field, column): (usize, &mut Column)| {
                batches.iter().for_each(|batch| column.append(batch.first, &batch.columns[field]))
            };
            let ((), next) = rayon::join(
                || self.columns.par_iter_mut().enumerate().for_each(add),
                || read(round),
            );
            if self.columns.iter().any(Column::has_overflowed) {
                return Err(too_large());
            }
            for batch in batches {
                progress(batch.shards.len() as u64);
                shards.extend(batch.shards);
            }
            batches = next.into_iter().try_collect()?;
        }
        Ok(shards)
    }

    fn apply_updates_and_deletes(&mut self) {
        for write in self.dataset.corpus.doc_count()..self.dataset.write_count() {
            let id = self.dataset.id_of(write);
            self.delete(id);
            self.updated.insert(id, write as Doc);
        }
        for id in self.dataset.deleted_ids() {
            self.delete(id);
        }
    }

    fn delete(&mut self, id: u64) {
        if let Some(doc) = self.latest_write(id) {
            self.live[doc as usize] = false;
        }
    }

    fn latest_write(&self, id: u64) -> Option<Doc> {
        let original = (id < self.dataset.corpus.doc_count()).then_some(id as Doc);
        self.updated.get(&id).copied().or(original)
    }

    /// The latest version, live or deleted, of the document whose `_id` is exactly `id`.
    pub fn find(&self, id: &str) -> Option<Doc> {
        self.latest_write(id.parse().ok()?).filter(|&doc| self.id(doc) == id)
    }

    pub fn id(&self, doc: Doc) -> String {
        self.dataset.id_of(doc.into()).to_string()
    }

    /// Every document, deleted ones included.
    pub fn docs(&self) -> Range<Doc> {
        0..self.live.len() as Doc
    }

    /// The same, in runs that cores can take one at a time.
    pub fn tasks(&self) -> Vec<Range<Doc>> {
        let task =
            |start: Doc| start..self.docs().end.min(start.saturating_add(DOCS_PER_TASK as Doc));
        self.docs().step_by(DOCS_PER_TASK).map(task).collect()
    }

    pub fn is_live(&self, doc: Doc) -> bool {
        self.live[doc as usize]
    }

    pub fn has_deletes(&self) -> bool {
        self.live.contains(&false)
    }

    pub fn address(&self, doc: Doc) -> GlobalDocId {
        self.addresses[doc as usize]
    }

    pub fn shard_count(&self) -> u32 {
        self.dataset.mapping.shards
    }

    pub fn shard(&self, doc: Doc) -> u32 {
        self.address(doc).split % self.shard_count()
    }

    pub fn column(&self, field: impl Into<Option<FieldId>>) -> &Column {
        field.into().map_or(&self.empty, |field| &self.columns[field])
    }

    pub fn kind(&self, field: FieldId) -> FieldKind {
        self.dataset.mapping.fields[field].kind
    }

    /// Reads the sources of `docs` from the corpus.
    pub fn sources(&self, docs: &[Doc]) -> Result<Vec<String>, DatasetError> {
        let mut sources = HashMap::default();
        let sorted = docs.iter().copied().map(u64::from).sorted().collect_vec();
        for run in sorted.chunk_by(|left, right| left + 1 == *right) {
            let writes = run[0]..run[0] + run.len() as u64;
            self.dataset.read_writes(writes, &mut |write, source| {
                sources.insert(write as Doc, source.to_owned());
                Ok(())
            })?;
        }
        Ok(docs.iter().map(|doc| sources[doc].clone()).collect())
    }
}

/// Consecutive writes, parsed.
struct Batch {
    first: Doc,
    columns: Vec<Column>,
    shards: Vec<u32>,
}

impl Batch {
    fn read(dataset: &Dataset, docs: Range<Doc>) -> Result<Self, DatasetError> {
        let (first, writes) = (docs.start, docs.start.into()..docs.end.into());
        let mut columns = empty_columns(dataset);
        let mut shards = Vec::new();
        let mut document = Document::default();
        dataset.read_writes(writes, &mut |write, source| {
            dataset.parse(write, source, &mut document)?;
            shards.push(dataset.shard_of(write, &document));
            let doc = write as Doc - first;
            for (field, vector) in document.vectors.drain(..) {
                columns[field].push_vector(doc, vector);
            }
            document.values.sort_by_key(|(field, _)| *field);
            let mut values = Vec::new();
            for of_field in document.values.chunk_by(|left, right| left.0 == right.0) {
                let field = of_field[0].0;
                values.clear();
                values.extend(of_field.iter().map(|(_, scalar)| Value::from(scalar)));
                columns[field].push(doc, dataset.mapping.fields[field].kind, &mut values);
            }
            Ok(())
        })?;
        Ok(Self { first, columns, shards })
    }
}

fn empty_columns(dataset: &Dataset) -> Vec<Column> {
    dataset.mapping.fields.iter().map(|_| Column::default()).collect()
}

fn too_large() -> DatasetError {
    io::Error::other("the oracle holds at most 2^32 documents, and as many values of one field")
        .into()
}
