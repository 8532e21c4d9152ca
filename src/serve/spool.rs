//! The sources that an index has been sent, in a file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use tiebreak_model::{Corpus, DatasetError, Visit};

/// One source a line. A new version is appended, and its document's offset moves to it.
pub struct Spool {
    path: PathBuf,
    file: File,
    written_bytes: u64,
    /// Lines that are not in the file yet.
    pending: Vec<u8>,
    offsets: Vec<u64>,
}

impl Spool {
    pub fn create(directory: &Path) -> io::Result<Self> {
        let path = directory.join("sources.ndjson");
        Ok(Self {
            file: File::create(&path)?,
            path,
            written_bytes: 0,
            pending: Vec::new(),
            offsets: Vec::new(),
        })
    }

    pub fn doc_count(&self) -> u64 {
        self.offsets.len() as u64
    }

    /// Sets the source at `position`, which is an old one or the next.
    pub fn put(&mut self, position: u64, source: &str) {
        let offset = self.written_bytes + self.pending.len() as u64;
        match self.offsets.get_mut(position as usize) {
            Some(old) => *old = offset,
            None => self.offsets.push(offset),
        }
        self.pending.extend_from_slice(source.as_bytes());
        self.pending.push(b'\n');
    }

    /// After a failure, such as a full disk, the next call writes the same lines again.
    pub fn write_pending(&mut self) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(self.written_bytes))?;
        self.file.write_all(&self.pending)?;
        self.written_bytes += std::mem::take(&mut self.pending).len() as u64;
        Ok(())
    }

    /// The documents as they are now.
    pub fn corpus(&mut self) -> io::Result<Spooled> {
        self.write_pending()?;
        Ok(Spooled {
            path: self.path.clone(),
            bytes: self.written_bytes,
            offsets: self.offsets.clone(),
        })
    }
}

pub struct Spooled {
    path: PathBuf,
    bytes: u64,
    offsets: Vec<u64>,
}

impl Corpus for Spooled {
    fn doc_count(&self) -> u64 {
        self.offsets.len() as u64
    }

    fn read(&self, range: Range<u64>, visit: &mut Visit) -> Result<(), DatasetError> {
        let mut reader = BufReader::with_capacity(64 << 10, File::open(&self.path)?);
        let (mut line, mut at) = (String::new(), 0);
        for position in range {
            let offset = self.offsets[position as usize];
            reader.seek_relative(offset as i64 - at as i64)?;
            line.clear();
            at = offset + reader.read_line(&mut line)? as u64;
            visit(position, line.trim_end())?;
        }
        Ok(())
    }

    /// The file only grows, so its length tells its versions apart.
    fn fingerprint(&self) -> String {
        format!("{} up to {}", self.path.display(), self.bytes)
    }
}
