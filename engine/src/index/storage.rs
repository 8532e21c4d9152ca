//! Where an index's files lie, and how a finished index is told from a broken one.
//!
//! Each segment is a tantivy index of its own in `segment-N/`, so that segments can be written in
//! parallel and still get ordinals that follow from the input alone. The sources of each flush get
//! such a directory too. The manifest is written last and atomically. It and every other file carry
//! a checksum, which is verified on opening.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tantivy::Directory;
use tantivy::directory::{MmapDirectory, OwnedBytes, RamDirectory};

use crate::structures::{Damaged, Section};

/// Changes whenever an index built before could be misread.
pub const FORMAT: u32 = 3;

const MANIFEST: &str = "manifest";
const SEGMENT_PREFIX: &str = "segment-";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Storage {
    #[default]
    Memory,
    /// Opens the index in this directory, or builds it there if it is absent, stale or damaged.
    /// The caller keeps other processes out of the directory meanwhile.
    Dir(PathBuf),
}

/// The table of contents of the manifest file, whose arrays are the global ordinals and the
/// dictionary of the sources.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub fingerprint: String,
    pub load_nanos: u64,
    pub nanos_by_stage: std::collections::BTreeMap<String, u64>,
    /// In address order.
    pub segments: Vec<SegmentEntry>,
    /// The distinct terms of each keyword and IP field.
    pub term_counts: Vec<u32>,
    /// The directories of the sources, in write order.
    pub sources: Vec<u64>,
    pub source_dictionary: Section,
    pub sources_per_block: u64,
}

#[derive(Serialize, Deserialize)]
pub struct SegmentEntry {
    pub number: u64,
    pub split: u32,
    /// For each field that has a dictionary, the global ordinal of each of its terms.
    pub ordinals: Vec<Option<Section>>,
}

impl Storage {
    fn segment_path(&self, number: u64) -> Option<PathBuf> {
        match self {
            Self::Memory => None,
            Self::Dir(dir) => Some(dir.join(format!("{SEGMENT_PREFIX}{number}"))),
        }
    }

    pub(super) fn create_segment(&self, number: u64) -> tantivy::Result<Box<dyn Directory>> {
        if let Some(path) = self.segment_path(number) {
            fs::create_dir(&path)?;
        }
        self.open_segment(number)
    }

    pub(super) fn open_segment(&self, number: u64) -> tantivy::Result<Box<dyn Directory>> {
        Ok(match self.segment_path(number) {
            Some(path) => Box::new(MmapDirectory::open(path)?),
            None => Box::new(RamDirectory::create()),
        })
    }

    pub(super) fn remove_segment(&self, number: u64) -> io::Result<()> {
        self.segment_path(number).map_or(Ok(()), fs::remove_dir_all)
    }

    /// Removes what an earlier build left, and nothing else.
    pub(super) fn clear(&self) -> io::Result<()> {
        let Self::Dir(dir) = self else { return Ok(()) };
        fs::create_dir_all(dir)?;
        if dir.join(MANIFEST).exists() {
            fs::remove_file(dir.join(MANIFEST))?;
        }
        for entry in fs::read_dir(dir)? {
            let name = entry?.file_name();
            if let Some(number) =
                name.to_str().and_then(|name| name.strip_prefix(SEGMENT_PREFIX)?.parse().ok())
            {
                self.remove_segment(number)?;
            }
        }
        Ok(())
    }

    pub(super) fn save_manifest(&self, bytes: &[u8]) -> io::Result<()> {
        let Self::Dir(dir) = self else { return Ok(()) };
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(bytes)?;
        file.write_all(blake3::hash(bytes).as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(dir.join(MANIFEST))?;
        Ok(())
    }

    pub(super) fn read_manifest(&self) -> tantivy::Result<OwnedBytes> {
        let Self::Dir(dir) = self else {
            return Err(Damaged("nothing is stored").into());
        };
        let bytes = MmapDirectory::open(dir)?.open_read(MANIFEST.as_ref())?.read_bytes()?;
        match bytes.split_last_chunk::<{ blake3::OUT_LEN }>() {
            Some((body, hash)) if blake3::hash(body) == *hash => Ok(bytes.slice(0..body.len())),
            _ => Err(Damaged("the manifest fails its checksum").into()),
        }
    }
}
