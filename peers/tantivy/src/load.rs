//! Builds the index, a segment a thread, or reopens it.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::time::Instant;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tantivy::index::SegmentMeta;
use tantivy::indexer::{AddOperation, NoMergePolicy, SegmentWriter};
use tantivy::{Index, IndexWriter, TantivyDocument, Term};
use tempfile::TempDir;
use tiebreak_model::{Dataset, Document, LoadError, MergePolicy, Progress};

use crate::tokenizer::StandardTokenizer;
use crate::{FORMAT, schema};

/// An index with fewer documents is not worth a second segment or thread.
pub const SMALL_DOCS: u64 = 10_000;
/// A segment is built in memory, so it takes about this much source text at most.
const SEGMENT_SOURCE_BYTES: u64 = 512 << 20;
/// Sizes the writer's first hash table. The table grows when it has to.
const WRITER_BYTES: usize = 15_000_000;
const DOCS_PER_REPORT: u64 = 10_000;

const INDEX_FOLDER: &str = "tantivy-index";
const RECEIPT_FILE: &str = "tantivy-index.json";

pub struct Loaded {
    pub index: Index,
    pub load_nanos: u64,
    pub cached: bool,
    /// Holds the files of an index that was given no directory.
    pub _temporary: Option<TempDir>,
}

/// Written last, so that it stands only beside a finished index.
#[derive(Serialize, Deserialize)]
struct Receipt {
    identity: String,
    load_nanos: u64,
}

pub fn failed(error: impl ToString) -> LoadError {
    LoadError::Failed(format!("tantivy: {}", error.to_string()))
}

pub fn open_or_build(
    dataset: &Dataset,
    directory: Option<&Path>,
    progress: &Progress,
) -> Result<Loaded, LoadError> {
    let Some(directory) = directory else {
        let on_disk = dataset.write_count() >= SMALL_DOCS;
        let temporary = on_disk.then(TempDir::new).transpose().map_err(failed)?;
        let loaded = build(dataset, temporary.as_ref().map(TempDir::path), progress)?;
        return Ok(Loaded { _temporary: temporary, ..loaded });
    };
    let (folder, receipt_path) = (directory.join(INDEX_FOLDER), directory.join(RECEIPT_FILE));
    // The thread count sets the number of segments.
    let (version, threads) = (tantivy::version_string(), rayon::current_num_threads());
    let identity = format!("{FORMAT} {version} {threads} {}", dataset.fingerprint());
    if let Some(loaded) = reopen(&folder, &receipt_path, &identity) {
        progress(dataset.write_count());
        return Ok(loaded);
    }
    if receipt_path.exists() {
        fs::remove_file(&receipt_path).map_err(failed)?;
    }
    if folder.exists() {
        fs::remove_dir_all(&folder).map_err(failed)?;
    }
    fs::create_dir_all(&folder).map_err(failed)?;
    let loaded = build(dataset, Some(&folder), progress)?;
    let receipt = Receipt { identity, load_nanos: loaded.load_nanos };
    fs::write(receipt_path, serde_json::json!(receipt).to_string()).map_err(failed)?;
    Ok(loaded)
}

fn reopen(folder: &Path, receipt_path: &Path, identity: &str) -> Option<Loaded> {
    let receipt: Receipt = serde_json::from_slice(&fs::read(receipt_path).ok()?).ok()?;
    if receipt.identity != identity {
        return None;
    }
    let index = Index::open_in_dir(folder).ok()?;
    // The checksums find a changed file, and opening a reader finds a missing one.
    let is_sound = index.validate_checksum().ok()?.is_empty() && index.reader().is_ok();
    is_sound.then_some(Loaded {
        index,
        load_nanos: receipt.load_nanos,
        cached: true,
        _temporary: None,
    })
}

fn build(
    dataset: &Dataset,
    folder: Option<&Path>,
    progress: &Progress,
) -> Result<Loaded, LoadError> {
    let started = Instant::now();
    let builder = Index::builder()
        .schema(schema::schema(&dataset.mapping))
        .settings(schema::settings(&dataset.mapping));
    let created = match folder {
        Some(folder) => builder.create_in_dir(folder),
        None => builder.create_in_ram(),
    };
    let index = created.map_err(failed)?;
    index.tokenizers().register(crate::schema::STANDARD, StandardTokenizer::default());
    let doomed = doomed_writes(dataset);
    let segments: Vec<SegmentMeta> = (segment_ranges(dataset)?.into_par_iter().with_max_len(1))
        .map(|writes| write_segment(&index, dataset, writes, &doomed, progress))
        .collect::<Result<_, _>>()?;
    commit(&index, segments, &doomed, dataset.layout.merge).map_err(failed)?;
    Ok(Loaded {
        index,
        load_nanos: started.elapsed().as_nanos() as u64,
        cached: false,
        _temporary: None,
    })
}

/// The writes that are later replaced or deleted.
fn doomed_writes(dataset: &Dataset) -> HashSet<u64> {
    let (mut latest, mut doomed) = (HashMap::new(), HashSet::new());
    for write in dataset.corpus.doc_count()..dataset.write_count() {
        let id = dataset.id_of(write);
        doomed.insert(latest.insert(id, write).unwrap_or(id));
    }
    let deleted = dataset.deleted_ids().into_iter();
    doomed.extend(deleted.map(|id| latest.get(&id).copied().unwrap_or(id)));
    doomed
}

/// The cuts that the layout lists, or else the fewest equal segments that keep every thread busy:
/// tantivy searches a segment on one thread.
fn segment_ranges(dataset: &Dataset) -> Result<Vec<Range<u64>>, LoadError> {
    let (writes, layout) = (dataset.write_count(), &dataset.layout);
    let mut cuts = [&layout.flush_after[..], &layout.split_after].concat();
    if cuts.is_empty() && writes > SMALL_DOCS {
        let mut sample_bytes = 0;
        dataset.read_writes(0..SMALL_DOCS, &mut |_, source| {
            sample_bytes += source.len() as u64;
            Ok(())
        })?;
        let threads = rayon::current_num_threads() as u64;
        let by_size = (sample_bytes / SMALL_DOCS * writes).div_ceil(SEGMENT_SOURCE_BYTES);
        let count = by_size.next_multiple_of(threads).min(writes / SMALL_DOCS);
        cuts.extend((1..count).map(|segment| writes * segment / count));
    }
    cuts.retain(|&cut| cut < writes);
    cuts.extend([0, writes]);
    cuts.sort_unstable();
    cuts.dedup();
    Ok(cuts.windows(2).map(|pair| pair[0]..pair[1]).collect())
}

fn write_segment(
    index: &Index,
    dataset: &Dataset,
    writes: Range<u64>,
    doomed: &HashSet<u64>,
    progress: &Progress,
) -> Result<SegmentMeta, LoadError> {
    let segment = index.new_segment();
    let mut writer = SegmentWriter::for_segment(WRITER_BYTES, segment.clone()).map_err(failed)?;
    let mut parsed = Document::default();
    for start in writes.clone().step_by(DOCS_PER_REPORT as usize) {
        let end = writes.end.min(start + DOCS_PER_REPORT);
        let mut outcome = Ok(());
        dataset.read_writes(start..end, &mut |write, source| {
            dataset.parse(write, source, &mut parsed)?;
            let mut document = TantivyDocument::new();
            document.add_text(schema::SOURCE, source);
            document.add_u64(schema::ID, dataset.id_of(write));
            if doomed.contains(&write) {
                document.add_u64(schema::DOOMED, write);
            }
            schema::add_values(&dataset.mapping, &mut parsed, &mut document);
            if outcome.is_ok() {
                outcome = writer.add_document(AddOperation { opstamp: 0, document });
            }
            Ok(())
        })?;
        outcome.map_err(failed)?;
        progress(end - start);
    }
    let docs = writer.max_doc();
    writer.finalize().map_err(failed)?;
    let meta = segment.with_max_doc(docs).meta().clone();
    meta.untrack_temp_docstore();
    Ok(meta)
}

fn commit(
    index: &Index,
    segments: Vec<SegmentMeta>,
    doomed: &HashSet<u64>,
    merge: MergePolicy,
) -> tantivy::Result<()> {
    let mut writer: IndexWriter = index.writer_with_num_threads(1, WRITER_BYTES)?;
    writer.set_merge_policy(Box::new(NoMergePolicy));
    for segment in segments {
        writer.add_segment(segment)?;
    }
    for &write in doomed {
        writer.delete_term(Term::from_field_u64(schema::DOOMED, write));
    }
    writer.commit()?;
    let segments = index.searchable_segment_ids()?;
    if merge != MergePolicy::None && !segments.is_empty() {
        writer.merge(&segments).wait()?;
    }
    writer.wait_merging_threads()
}
