//! The segment plugin that writes the engine's structures at flush and at merge.
//!
//! It runs after tantivy's own components and reads only what they wrote, which is already in
//! final doc order. So one function serves both occasions, sorted or not. Numbers come from the
//! fast fields; keyword and IP columns come from turning the postings inside out, which saves
//! hashing and storing each term a second time.

use std::any::Any;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tantivy::columnar::{Column, ColumnarReader};
use tantivy::directory::TerminatingWrite;
use tantivy::index::SegmentComponent;
use tantivy::indexer::DocIdMapping;
use tantivy::plugin::{PluginMergeContext, PluginWriter, PluginWriterContext, SegmentPlugin};
use tantivy::postings::BlockSegmentPostings;
use tantivy::schema::IndexRecordOption;
use tantivy::{Result, Segment, SegmentReader};
use tiebreak_model::{FieldId, FieldKind, Mapping};

use super::column::ColumnBuilder;
use super::term_bitmaps::{self, BitmapContents};
use super::term_filter::TermFilterBuilder;
use super::{Contents, FieldContents, FileWriter, Section, TermBitmap, Vectors};
use crate::encoding::Encoding;
use crate::index::{Stages, schema};

pub const EXTENSION: &str = "skip";

#[derive(Clone)]
pub struct StructuresPlugin {
    pub mapping: Arc<Mapping>,
    pub stages: Arc<Stages>,
}

impl StructuresPlugin {
    fn write(&self, segment: &Segment) -> Result<()> {
        let started = Instant::now();
        // The segment's own metadata says 0 until every plugin has run.
        let docs =
            ColumnarReader::open(segment.open_read(SegmentComponent::FastFields)?)?.num_docs();
        let reader = SegmentReader::open(&segment.clone().with_max_doc(docs))?;
        let mut file =
            FileWriter::new(segment.open_write(SegmentComponent::Custom(EXTENSION.into()))?);
        let mut skip_time = Duration::ZERO;
        let fields = (0..self.mapping.fields.len())
            .map(|field| self.write_field(&reader, field, &mut skip_time, &mut file))
            .collect::<Result<_>>()?;
        file.finish(&Contents { docs, fields })?.terminate()?;
        self.stages.add("skip index", skip_time);
        self.stages.add("structures", started.elapsed());
        Ok(())
    }

    fn write_field(
        &self,
        reader: &SegmentReader,
        id: FieldId,
        skip_time: &mut Duration,
        file: &mut FileWriter<impl Write>,
    ) -> Result<FieldContents> {
        let (field, docs) = (&self.mapping.fields[id], reader.max_doc());
        let mut column = ColumnBuilder::new(docs);
        let mut token_counts =
            vec![0; if field.kind == FieldKind::Text { docs as usize } else { 0 }];
        let (bitmaps, terms) =
            read_postings(reader, id, field.kind, &mut column, &mut token_counts, file)?;

        let mut vectors = None;
        if let Some(values) = fast_values(reader, id, field.kind)? {
            if let FieldKind::Vector { dimension, .. } = field.kind {
                let mut components = vec![0.0; docs as usize * dimension];
                for (doc, vector) in (0..).zip(components.chunks_mut(dimension)) {
                    if values.first(doc).is_some() {
                        column.add(doc, 0);
                    }
                    for (component, bits) in vector.iter_mut().zip(values.values_for_doc(doc)) {
                        *component = f32::from_bits(bits as u32);
                    }
                }
                vectors = Some(Vectors::write(&components, dimension, file)?);
            } else {
                let mut keys = Vec::new();
                for doc in 0..docs {
                    keys.extend(values.values_for_doc(doc));
                    keys.sort_unstable();
                    // A text field's fast value only marks that it exists.
                    let tokens = token_counts.get(doc as usize).map(|&count| u64::from(count));
                    keys.drain(..).for_each(|key| column.add(doc, tokens.unwrap_or(key)));
                }
            }
        }
        let sortable = !schema::is_text(field.kind) && vectors.is_none();
        let column =
            column.write(Encoding::of(field.kind), field.skip_list && sortable, skip_time, file)?;
        Ok(FieldContents { column, bitmaps, terms, vectors })
    }
}

fn fast_values(reader: &SegmentReader, id: FieldId, kind: FieldKind) -> Result<Option<Column>> {
    if Encoding::of(kind) == Encoding::Ordinal {
        return Ok(None);
    }
    reader.fast_fields().column_opt(&schema::name(id))
}

/// Writes the bitmaps of a field's frequent terms and the filter of all, and fills in its ordinals
/// or token counts.
fn read_postings(
    reader: &SegmentReader,
    id: FieldId,
    kind: FieldKind,
    column: &mut ColumnBuilder,
    token_counts: &mut [u32],
    file: &mut FileWriter<impl Write>,
) -> Result<(Vec<BitmapContents>, Option<Section>)> {
    let mut bitmaps = Vec::new();
    if !schema::has_postings(kind) {
        return Ok((bitmaps, None));
    }
    let inverted = reader.inverted_index(schema::field(id))?;
    let has_ordinals = Encoding::of(kind) == Encoding::Ordinal;
    let norms = if kind == FieldKind::Text {
        reader.fieldnorms_readers().get_field(schema::field(id))?
    } else {
        None
    };
    let option =
        if norms.is_some() { IndexRecordOption::WithFreqs } else { IndexRecordOption::Basic };
    let mut terms = inverted.terms().stream()?;
    let mut postings = Vec::new();
    let mut filter = TermFilterBuilder::new(inverted.terms().num_terms());
    while terms.advance() {
        filter.add(terms.key());
        let term = terms.value();
        let frequent = term_bitmaps::is_frequent(term, reader.max_doc());
        if !(frequent || has_ordinals || norms.is_some()) {
            continue;
        }
        postings.clear();
        let mut blocks = inverted.read_block_postings_from_terminfo(term, option)?;
        for_each_run(&mut blocks, |docs, frequencies| {
            let times = |at: usize| {
                if option.has_freq() { frequencies[at] } else { 1 }
            };
            postings.extend(docs.iter().enumerate().map(|(at, &doc)| (doc, times(at))));
        });
        if has_ordinals {
            column.term_docs.push(term.doc_freq);
            postings.iter().for_each(|&(doc, _)| column.add(doc, terms.term_ord()));
        } else if norms.is_some() {
            postings.iter().for_each(|&(doc, times)| token_counts[doc as usize] += times);
        }
        if frequent {
            bitmaps.extend(TermBitmap::write(
                term,
                &postings,
                norms.as_ref(),
                reader.max_doc(),
                file,
            )?);
        }
    }
    Ok((bitmaps, Some(filter.write(file)?)))
}

/// Calls `visit` with each run of documents and their frequencies, which mean nothing unless
/// `blocks` was opened to read them.
#[inline]
pub fn for_each_run(blocks: &mut BlockSegmentPostings, mut visit: impl FnMut(&[u32], &[u32])) {
    while !blocks.docs().is_empty() {
        visit(blocks.docs(), blocks.freqs());
        blocks.advance();
    }
}

impl SegmentPlugin for StructuresPlugin {
    fn extensions(&self) -> &[&str] {
        &[EXTENSION]
    }

    fn create_writer(&self, _: &PluginWriterContext) -> Result<Box<dyn PluginWriter>> {
        Ok(Box::new(self.clone()))
    }

    fn merge(&self, context: PluginMergeContext) -> Result<()> {
        self.write(context.target_segment)
    }
}

impl PluginWriter for StructuresPlugin {
    fn serialize(self: Box<Self>, segment: &Segment, _: Option<&DocIdMapping>) -> Result<()> {
        self.write(segment)
    }

    fn mem_usage(&self) -> usize {
        0
    }

    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }
}
