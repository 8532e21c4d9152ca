//! What the engine adds to each tantivy segment, all in one file that a segment plugin writes.

mod column;
mod file;
mod packed;
mod plugin;
mod skip_index;
mod strips;
mod term_bitmaps;
mod term_filter;
mod totals;
mod value_summary;
mod vectors;

use serde::{Deserialize, Serialize};
use tantivy::directory::OwnedBytes;

pub use column::Column;
pub use file::{Array, Damaged, FileReader, FileWriter, Section};
pub use packed::{Packed, PackedContents};
pub use plugin::{EXTENSION, StructuresPlugin, for_each_run};
pub use skip_index::SkipEntry;
pub use term_bitmaps::{TermBitmap, TermBitmaps};
pub use term_filter::TermFilter;
pub use totals::Totals;
pub use vectors::Vectors;

/// The table of contents of a segment's file.
#[derive(Serialize, Deserialize)]
struct Contents {
    docs: u32,
    fields: Vec<FieldContents>,
}

#[derive(Serialize, Deserialize)]
struct FieldContents {
    column: Option<column::ColumnContents>,
    bitmaps: Vec<term_bitmaps::BitmapContents>,
    terms: Option<Section>,
    vectors: Option<vectors::VectorContents>,
}

/// The structures of one field in one segment.
pub struct FieldStructures {
    /// `None` when no document of the segment has a value.
    pub column: Option<Column>,
    pub bitmaps: TermBitmaps,
    /// `None` for a field without postings.
    pub terms: Option<TermFilter>,
    pub vectors: Option<Vectors>,
}

/// Opens a segment's file, and gives its number of documents and the structures of each field.
pub fn open(bytes: OwnedBytes) -> Result<(u32, Vec<FieldStructures>), Damaged> {
    let (file, Contents { docs, fields }) = FileReader::open(bytes)?;
    let open_field = |field: FieldContents| {
        Ok(FieldStructures {
            column: field.column.map(|column| Column::open(&file, column, docs)).transpose()?,
            bitmaps: TermBitmaps::open(&file, field.bitmaps, docs)?,
            terms: field.terms.map(|terms| TermFilter::open(&file, terms)).transpose()?,
            vectors: field
                .vectors
                .map(|vectors| Vectors::open(&file, vectors, docs))
                .transpose()?,
        })
    };
    Ok((docs, fields.into_iter().map(open_field).collect::<Result<_, _>>()?))
}

/// Checks that `bytes` hold a well-formed skip-index file.
pub fn check_structures(bytes: &[u8]) -> Result<(), impl std::error::Error + use<>> {
    open(OwnedBytes::new(bytes.to_vec())).map(drop)
}
