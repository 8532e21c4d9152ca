//! Corpora in files, read in place through a sparse index of offsets.

mod format;
pub(crate) mod lines;
mod unpack;

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::de::IgnoredAny;
use tiebreak_model::{Corpus, DatasetError, Visit};

use crate::invalid;
use format::Format;
use lines::Lines;
pub use lines::MAX_LINE_BYTES;

/// A chunk ends at the first document past this size. Reading one document reads its chunk.
const CHUNK_BYTES: u64 = 32 << 10;

/// The documents of one or more files, in order.
///
/// A file holds a document a line, bulk actions, a search hit a line, or whole search responses.
/// One that ends in `.gz`, `.zst` or `.bz2` is unpacked once into a temporary file.
pub struct FileCorpus {
    files: Vec<Source>,
    chunks: Vec<Chunk>,
    doc_count: u64,
    hasher: blake3::Hasher,
}

struct Source {
    path: PathBuf,
    format: Format,
    text: Mutex<File>,
}

/// A run of whole documents.
struct Chunk {
    file: usize,
    bytes: Range<u64>,
    lines_before: u64,
    first_position: u64,
}

impl FileCorpus {
    /// Reads the files through once, checking that each document is a JSON object.
    pub fn open(paths: &[impl AsRef<Path>]) -> Result<Self, DatasetError> {
        Self::open_as(paths, None)
    }

    /// Takes each line as a document, whatever it looks like.
    pub fn open_plain(path: &Path) -> Result<Self, DatasetError> {
        Self::open_as(&[path], Some(Format::Documents))
    }

    fn open_as(paths: &[impl AsRef<Path>], format: Option<Format>) -> Result<Self, DatasetError> {
        let mut corpus = Self {
            files: Vec::new(),
            chunks: Vec::new(),
            doc_count: 0,
            hasher: blake3::Hasher::new(),
        };
        for path in paths.iter().map(AsRef::as_ref) {
            let mut text = unpack::text_of(path)?;
            let format = format.map_or_else(|| detect(path, &mut text), Ok)?;
            if format == Format::Responses {
                text = unpack::sources_of_responses(path, &text)?;
            }
            corpus.scan(path, &text, format)?;
            corpus.files.push(Source { path: path.to_owned(), format, text: Mutex::new(text) });
        }
        Ok(corpus)
    }

    fn scan(&mut self, path: &Path, text: &File, format: Format) -> Result<(), DatasetError> {
        let mut lines = Lines::new(path, BufReader::new(text));
        let file = self.files.len();
        loop {
            let (start, lines_before) = (lines.offset, lines.number);
            if !format.advance(&mut lines)? {
                return Ok(());
            }
            let source = format.source(&lines)?;
            if !source.starts_with('{') {
                return Err(lines.error(
                    "expected one JSON object a line (`jq -c '.[]'` makes that from an array)",
                ));
            }
            lines.parse::<IgnoredAny>()?;
            self.hasher.update(source.as_bytes()).update(b"\0");
            match self.chunks.last_mut() {
                Some(chunk) if chunk.file == file && start - chunk.bytes.start < CHUNK_BYTES => {
                    chunk.bytes.end = lines.offset;
                }
                _ => self.chunks.push(Chunk {
                    file,
                    bytes: start..lines.offset,
                    lines_before,
                    first_position: self.doc_count,
                }),
            }
            self.doc_count += 1;
        }
    }

    /// Calls `visit` with each position in `range`, its file, and its line.
    fn walk(
        &self,
        range: Range<u64>,
        mut visit: impl FnMut(u64, &Source, &Lines<&[u8]>) -> Result<(), DatasetError>,
    ) -> Result<(), DatasetError> {
        let after_first = (self.chunks).partition_point(|c| c.first_position <= range.start);
        let chunks = self.chunks[after_first.saturating_sub(1)..].iter();
        let mut bytes = Vec::new();
        for chunk in chunks.take_while(|chunk| chunk.first_position < range.end) {
            let file = &self.files[chunk.file];
            file.read(chunk.bytes.clone(), &mut bytes)
                .map_err(|error| invalid(file.path.display(), format!("while in use: {error}")))?;
            let mut lines = Lines::new(&file.path, bytes.as_slice());
            lines.number = chunk.lines_before;
            let mut position = chunk.first_position;
            while position < range.end && file.format.advance(&mut lines)? {
                if position >= range.start {
                    visit(position, file, &lines)?;
                }
                position += 1;
            }
        }
        Ok(())
    }
}

impl Source {
    fn read(&self, range: Range<u64>, bytes: &mut Vec<u8>) -> io::Result<()> {
        bytes.resize((range.end - range.start) as usize, 0);
        let mut text = self.text.lock().expect("reading a file does not panic");
        text.seek(SeekFrom::Start(range.start))?;
        text.read_exact(bytes)
    }
}

impl Corpus for FileCorpus {
    fn doc_count(&self) -> u64 {
        self.doc_count
    }

    fn read(&self, range: Range<u64>, visit: &mut Visit) -> Result<(), DatasetError> {
        self.walk(range, |position, file, lines| visit(position, file.format.source(lines)?))
    }

    fn fingerprint(&self) -> String {
        self.hasher.finalize().to_string()
    }

    fn origin(&self, position: u64) -> String {
        let mut origin = format!("document {position}");
        // A file that can no longer be read leaves the position as the best name there is.
        let _ = self.walk(position..position + 1, |_, file, lines| {
            let (path, line) = (file.path.display(), lines.number);
            origin = match file.format {
                Format::Responses => format!("{path}, hit {line}"),
                _ => format!("{path}:{line}"),
            };
            Ok(())
        });
        origin
    }
}

fn detect(path: &Path, text: &mut File) -> Result<Format, DatasetError> {
    let mut lines = Lines::new(path, BufReader::new(&*text));
    lines.advance()?;
    let format = Format::of(lines.text()?);
    text.rewind()?;
    Ok(format)
}

#[cfg(test)]
pub(crate) fn sources(corpus: &dyn Corpus) -> Vec<String> {
    let mut sources = Vec::new();
    let mut keep = |_, source: &str| {
        sources.push(source.to_owned());
        Ok(())
    };
    corpus.read(0..corpus.doc_count(), &mut keep).unwrap();
    sources
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    const PLAIN: &str = "{\"a\":1}\n{\"a\":2}\n";

    fn open(name: &str, bytes: impl AsRef<[u8]>) -> Result<FileCorpus, DatasetError> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(name), bytes).unwrap();
        FileCorpus::open(&[folder.path().join(name)])
    }

    fn packed(mut encoder: impl Read) -> Vec<u8> {
        let mut bytes = Vec::new();
        encoder.read_to_end(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn every_form_of_a_corpus_gives_the_same_documents() {
        let plain = PLAIN.as_bytes();
        let response = r#"{"took":1,"hits":{"hits":[{"_source":{"a":1}},{"_source":{"a":2}}]}}"#;
        let pretty = format!("\u{feff}{:#}", response.parse::<Value>().unwrap());
        let texts = [
            "\u{feff}{\"a\":1}\r\n\r\n  \r\n{\"a\":2}",
            "{\"index\":{\"_id\":\"x\"}}\n{\"a\":1}\n\n{\"create\":{}}\n{\"a\":2}\n",
            "{\"_id\":\"x\",\"_source\":{\"a\":1}}\n{\"_source\":{\"a\":2}}\n",
            response,
            &pretty,
        ];
        let gz = flate2::read::GzEncoder::new(plain, Default::default());
        let bz2 = bzip2::read::BzEncoder::new(plain, Default::default());
        let archives = [
            open("a.gz", packed(gz)),
            open("a.bz2", packed(bz2)),
            open("a.zst", zstd::encode_all(plain, 0).unwrap()),
        ];
        let expected = open("a", PLAIN).unwrap();
        for corpus in texts.map(|text| open("a", text)).into_iter().chain(archives) {
            let corpus = corpus.unwrap();
            assert_eq!(sources(&corpus), [r#"{"a":1}"#, r#"{"a":2}"#]);
            assert_eq!(corpus.fingerprint(), expected.fingerprint());
        }
    }

    #[test]
    fn any_range_is_found_across_chunks_and_files() {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["one", "empty", "two"].map(|name| folder.path().join(name));
        for (path, numbers) in paths.iter().zip([0..9_000, 0..0, 9_000..20_000]) {
            let text: String = numbers.map(|n| format!("{{\"n\":{n}}}\n\n")).collect();
            std::fs::write(path, text).unwrap();
        }
        let corpus = FileCorpus::open(&paths).unwrap();
        assert!(corpus.chunks.len() > 4);
        for range in [0..0, 0..1, 2_500..12_000, 8_999..9_001, 19_999..20_000] {
            let mut seen = Vec::new();
            let mut check = |position, source: &str| {
                assert_eq!(source, format!("{{\"n\":{position}}}"));
                seen.push(position);
                Ok(())
            };
            corpus.read(range.clone(), &mut check).unwrap();
            assert!(seen.into_iter().eq(range));
        }
        assert!(corpus.origin(15_000).ends_with("two:12001"));
    }

    #[test]
    fn a_bad_file_is_refused_with_line_and_cause() {
        for (name, bytes, expected) in [
            ("a", &b"{}\n\n{\"a\":\n"[..], "a:3: not one JSON object"),
            ("a", b"{}\n{} {}\n", "a:2: not one JSON object"),
            ("a", b"{}\r{}\r", "a:1: lines end in a bare CR"),
            ("a", b"[{}]", "a:1: expected one JSON object a line"),
            ("a", b"{}\n{\"\xe9\":1}", "a:2: the text is not UTF-8"),
            ("a", b"{\0}\0", "a:1: the text is not UTF-8"),
            ("a", b"{\"index\":{}}\n", "a:1: the last action has no"),
            ("a", b"{\"delete\":{}}\n", "a:1: expected an `index`"),
            ("a", b"{\"_source\":{}}\n{}", "a:2: missing field `_source`"),
            ("a", b"{\n\"a\": 1\n}", "expected search responses"),
            ("a.gz", b"{\"a\":\"not packed\"}", "a.gz: cannot unpack"),
        ] {
            let error = open(name, bytes).err().unwrap().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
