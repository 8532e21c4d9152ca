//! The source of every write, compressed in small blocks against one dictionary.
//!
//! A hit costs one block of about 500 bytes, where tantivy's store would decompress 16 KB, and the
//! dictionary makes up for what so small a block cannot learn by itself. Sources are kept by write
//! number, so sorting and merging segments never moves them.

use std::cell::RefCell;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use tantivy::directory::{ManagedDirectory, TerminatingWrite};
use tantivy::{Directory, HasLen};
use tiebreak_model::{Dataset, DatasetError};
use zstd::bulk::Compressor;
use zstd::dict::DecoderDictionary;
use zstd::zstd_safe::{self, CParameter, DCtx};

use super::READABLE;
use crate::structures::{Array, Damaged, FileReader, FileWriter, Packed, PackedContents, Section};

const FILE: &str = "sources";
const LEVEL: i32 = 3;
const BLOCK_BYTES: usize = 512;
/// Ends each source in a block. JSON cannot hold it.
const END: char = '\0';

/// The dictionary is trained on this many runs of documents, spread over the corpus.
const SAMPLE_RUNS: u64 = 8;
/// The fewest and the most documents in a run. A smaller corpus gets no dictionary.
const SAMPLE_RUN_DOCS: Range<u64> = 32..512;
const SAMPLE_DOC_BYTES: usize = 1_024;
const DICTIONARY_BYTES: usize = 32 << 10;

/// Decompressed blocks that an index keeps. That is about 3 MB, and tantivy keeps 1.6 MB a segment.
const CACHE_BLOCKS: usize = 4_096;
const MAX_CACHED_BYTES: usize = 16 << 10;

/// What all files of sources in an index share.
pub struct Codec {
    pub dictionary: Vec<u8>,
    pub docs_per_block: u64,
}

impl Codec {
    pub fn train(dataset: &Dataset) -> Result<Self, DatasetError> {
        let stride = dataset.write_count() / SAMPLE_RUNS;
        let run_docs = (stride / 16).min(SAMPLE_RUN_DOCS.end);
        if run_docs < SAMPLE_RUN_DOCS.start {
            return Ok(Self { dictionary: Vec::new(), docs_per_block: 8 });
        }
        let (mut heads, mut bytes) = (Vec::new(), 0);
        for first in (0..SAMPLE_RUNS).map(|run| run * stride) {
            dataset.read_writes(first..first + run_docs, &mut |_, source| {
                bytes += source.len() + 1;
                heads.push(format!(
                    "{}{END}",
                    &source[..source.floor_char_boundary(SAMPLE_DOC_BYTES)]
                ));
                Ok(())
            })?;
        }
        let docs_per_block = (BLOCK_BYTES * heads.len()).div_ceil(bytes);
        let blocks = Vec::from_iter(heads.chunks(docs_per_block).map(<[String]>::concat));
        // Training fails on a sample that has too little in it, and then there is nothing to gain.
        let dictionary = zstd::dict::from_samples(&blocks, DICTIONARY_BYTES.min(bytes / 8));
        Ok(Self {
            dictionary: dictionary.unwrap_or_default(),
            docs_per_block: docs_per_block as u64,
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Contents {
    first_write: u64,
    blocks: u32,
    /// Where each block starts in `frames`, and where the last one ends.
    starts: PackedContents,
    frames: Section,
}

/// Takes the sources of consecutive writes.
pub struct SourceWriter {
    compressor: Compressor<'static>,
    docs_per_block: u64,
    writes: Range<u64>,
    block: String,
    starts: Vec<u64>,
    frames: Vec<u8>,
}

impl SourceWriter {
    pub fn new(codec: &Codec, first_write: u64) -> io::Result<Self> {
        let mut compressor = Compressor::with_dictionary(LEVEL, &codec.dictionary)?;
        compressor.set_parameter(CParameter::DictIdFlag(false))?;
        Ok(Self {
            compressor,
            docs_per_block: codec.docs_per_block,
            writes: first_write..first_write,
            block: String::new(),
            starts: vec![0],
            frames: Vec::new(),
        })
    }

    pub fn add(&mut self, source: &str) -> io::Result<()> {
        self.block.push_str(source);
        self.block.push(END);
        self.writes.end += 1;
        if (self.writes.end - self.writes.start).is_multiple_of(self.docs_per_block) {
            self.end_block()?;
        }
        Ok(())
    }

    fn end_block(&mut self) -> io::Result<()> {
        self.frames.extend(self.compressor.compress(self.block.as_bytes())?);
        self.starts.push(self.frames.len() as u64);
        self.block.clear();
        Ok(())
    }

    pub fn finish(mut self, directory: Box<dyn Directory>) -> tantivy::Result<SourceFile> {
        if !self.block.is_empty() {
            self.end_block()?;
        }
        let directory = ManagedDirectory::wrap(directory)?;
        let mut file = FileWriter::new(directory.open_write(Path::new(FILE))?);
        let contents = Contents {
            first_write: self.writes.start,
            blocks: self.starts.len() as u32 - 1,
            starts: Packed::write(&self.starts, &mut file)?,
            frames: file.array(&self.frames)?,
        };
        file.finish(&contents)?.terminate()?;
        SourceFile::read(&directory)
    }
}

/// The sources of the writes between two cuts.
pub struct SourceFile {
    first_write: u64,
    blocks: usize,
    starts: Packed,
    frames: Array<u8>,
    bytes: u64,
}

impl SourceFile {
    pub fn open(directory: Box<dyn Directory>) -> tantivy::Result<Self> {
        let directory = ManagedDirectory::wrap(directory)?;
        if !directory.validate_checksum(Path::new(FILE))? {
            return Err(Damaged("a file of sources fails its checksum").into());
        }
        Self::read(&directory)
    }

    fn read(directory: &ManagedDirectory) -> tantivy::Result<Self> {
        let slice = directory.open_read(Path::new(FILE))?;
        let (file, contents): (_, Contents) = FileReader::open(slice.read_bytes()?)?;
        Ok(Self {
            first_write: contents.first_write,
            blocks: contents.blocks as usize,
            starts: Packed::open(&file, contents.starts, contents.blocks + 1)?,
            frames: file.array(contents.frames)?,
            bytes: slice.len() as u64,
        })
    }

    fn frame(&self, block: u32) -> &[u8] {
        &self.frames[self.starts.get(block) as usize..self.starts.get(block + 1) as usize]
    }
}

pub struct Sources {
    /// In write order.
    files: Vec<SourceFile>,
    dictionary: DecoderDictionary<'static>,
    docs_per_block: u64,
    /// Each block has one place here, which holds its first write and its text.
    cache: Vec<Mutex<Option<(u64, String)>>>,
    pub bytes: u64,
}

impl Sources {
    pub fn new(files: Vec<SourceFile>, codec: &Codec) -> Self {
        let blocks: usize = files.iter().map(|file| file.blocks + 1).sum();
        Self {
            cache: (0..blocks.min(CACHE_BLOCKS)).map(|_| Mutex::default()).collect(),
            bytes: files.iter().map(|file| file.bytes).sum::<u64>() + codec.dictionary.len() as u64,
            files,
            dictionary: DecoderDictionary::copy(&codec.dictionary),
            docs_per_block: codec.docs_per_block,
        }
    }

    pub fn get(&self, write: u64) -> String {
        let at = self.files.partition_point(|file| file.first_write <= write) - 1;
        let file = &self.files[at];
        let (block, nth) = (
            (write - file.first_write) / self.docs_per_block,
            (write - file.first_write) % self.docs_per_block,
        );
        let pick = |text: &str| {
            let mut ends = memchr::memchr_iter(END as u8, text.as_bytes());
            let start = ends.by_ref().take(nth as usize).last().map_or(0, |end| end + 1);
            text[start..ends.next().expect(READABLE)].to_owned()
        };
        let first = write - nth;
        let place = ((first / self.docs_per_block) as usize + at) % self.cache.len();
        let mut cached = self.cache[place].lock().expect(READABLE);
        if let Some((_, text)) = cached.as_ref().filter(|(held, _)| *held == first) {
            return pick(text);
        }
        let text = self.decompress(file.frame(block as u32));
        let source = pick(&text);
        if text.len() <= MAX_CACHED_BYTES {
            *cached = Some((first, text));
        }
        source
    }

    fn decompress(&self, frame: &[u8]) -> String {
        thread_local! {
            static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
        }
        let length = zstd_safe::get_frame_content_size(frame).ok().flatten().expect(READABLE);
        // zstd copies in whole vectors where there is room past the end.
        let mut text = Vec::with_capacity(length as usize + 64);
        let done = CONTEXT.with_borrow_mut(|context| {
            context.decompress_using_ddict(&mut text, frame, self.dictionary.as_ddict())
        });
        done.expect(READABLE);
        String::from_utf8(text).expect(READABLE)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;
    use tiebreak_model::Layout;

    use crate::{Index, Storage};

    /// Enough for a dictionary and for blocks that share a place in the cache, in files that end
    /// within a block.
    #[test]
    fn every_source_comes_back_whole_before_and_after_reopening() {
        let source = |n: usize| {
            let length = if n % 9_001 == 5 { 20_000 } else { n % 90 };
            format!("{{\n\"n\": {n}, \"pad\": \"\\u0000{}\"}}", "é".repeat(length))
        };
        let docs = Vec::from_iter((0..30_000).map(source));
        let body = json!({"mappings": {"dynamic": false}});
        let layout = Layout { flush_after: vec![1, 2, 7_001], ..Layout::default() };
        let dataset = tiebreak_model::Dataset::new(body, layout, Arc::new(docs.clone())).unwrap();
        let folder = tempfile::tempdir().unwrap();
        for cached in [false, true] {
            let index =
                Index::build(&dataset, &Storage::Dir(folder.path().into()), &|_| ()).unwrap();
            assert_eq!(index.stats().cached, cached);
            for write in (0..docs.len()).chain((0..docs.len()).rev()) {
                assert_eq!(index.0.sources.get(write as u64), docs[write]);
            }
        }
    }
}
