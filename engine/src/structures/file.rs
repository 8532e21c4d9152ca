//! A file of arrays that are read in place.
//!
//! The arrays come first, each aligned to a cache line, in the machine's byte order: an index is a
//! cache and never leaves its machine. A JSON table of contents follows, then that table's length
//! as eight little-endian bytes.

use std::io::{self, Write};
use std::marker::PhantomData;
use std::ops::Deref;

use bytemuck::Pod;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tantivy::directory::OwnedBytes;

const ALIGNMENT: usize = 64;

#[derive(Debug, thiserror::Error)]
#[error("damaged index file: {0}")]
pub struct Damaged(pub &'static str);

impl From<Damaged> for tantivy::TantivyError {
    fn from(damaged: Damaged) -> Self {
        io::Error::other(damaged).into()
    }
}

/// Where an array lies, in bytes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Section(usize, usize);

pub struct FileWriter<W> {
    out: W,
    written: usize,
}

impl<W: Write> FileWriter<W> {
    pub fn new(out: W) -> Self {
        Self { out, written: 0 }
    }

    pub fn array<T: Pod>(&mut self, items: &[T]) -> io::Result<Section> {
        let bytes: &[u8] = bytemuck::cast_slice(items);
        let section = Section(self.written, bytes.len());
        let padded = bytes.len().next_multiple_of(ALIGNMENT);
        self.out.write_all(bytes)?;
        self.out.write_all(&[0; ALIGNMENT][..padded - bytes.len()])?;
        self.written += padded;
        Ok(section)
    }

    pub fn finish(mut self, contents: &impl Serialize) -> io::Result<W> {
        let json = serde_json::to_vec(contents)?;
        self.out.write_all(&json)?;
        self.out.write_all(&(json.len() as u64).to_le_bytes())?;
        Ok(self.out)
    }
}

pub struct FileReader(OwnedBytes);

impl FileReader {
    pub fn open<C: DeserializeOwned>(bytes: OwnedBytes) -> Result<(Self, C), Damaged> {
        let (body, length) = bytes.split_last_chunk().ok_or(Damaged("too short"))?;
        let start = usize::try_from(u64::from_le_bytes(*length))
            .ok()
            .and_then(|length| body.len().checked_sub(length))
            .ok_or(Damaged("the table of contents starts before the file"))?;
        let contents = serde_json::from_slice(&body[start..])
            .map_err(|_| Damaged("unreadable table of contents"))?;
        Ok((Self(bytes.slice(0..start)), contents))
    }

    pub fn array<T: Pod>(&self, Section(start, length): Section) -> Result<Array<T>, Damaged> {
        let end = start.checked_add(length).filter(|&end| end <= self.0.len());
        let bytes = self.0.slice(start..end.ok_or(Damaged("an array runs past the end"))?);
        if !start.is_multiple_of(ALIGNMENT) || bytemuck::try_cast_slice::<u8, T>(&bytes).is_err() {
            return Err(Damaged("a misaligned array"));
        }
        Ok(Array(bytes, PhantomData))
    }

    /// An array that must have `length` items.
    pub fn sized<T: Pod>(&self, section: Section, length: usize) -> Result<Array<T>, Damaged> {
        let array = self.array(section)?;
        if array.len() == length { Ok(array) } else { Err(Damaged("an array of the wrong length")) }
    }

    /// A bitmap of `docs` documents, padded to whole blocks.
    pub fn bitmap(&self, section: Section, docs: u32) -> Result<Array<u64>, Damaged> {
        use crate::blocks::{BLOCK_DOCS, BLOCK_WORDS};
        self.sized(section, (docs as usize).div_ceil(BLOCK_DOCS) * BLOCK_WORDS)
    }
}

/// An array within a mapped file.
pub struct Array<T>(OwnedBytes, PhantomData<T>);

impl<T> Array<T> {
    pub fn bytes(&self) -> u64 {
        self.0.len() as u64
    }
}

impl<T: Pod> Deref for Array<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(self.0.as_slice())
    }
}
