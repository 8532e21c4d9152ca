//! Reading the user's text files, with errors that name file and line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde::de::DeserializeOwned;
use tiebreak_model::DatasetError;

use crate::invalid;

/// The longest line, and the largest JSON file, that is read.
pub const MAX_LINE_BYTES: usize = 64 << 20;

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The lines of a stream that are not blank.
pub struct Lines<'a, R> {
    path: &'a Path,
    reader: R,
    buffer: Vec<u8>,
    /// Of the last line read, from 1.
    pub number: u64,
    /// Of the next byte to read.
    pub offset: u64,
}

impl<'a, R: BufRead> Lines<'a, R> {
    pub fn new(path: &'a Path, reader: R) -> Self {
        Self { path, reader, buffer: Vec::new(), number: 0, offset: 0 }
    }

    /// Moves to the next line, if there is one.
    pub fn advance(&mut self) -> Result<bool, DatasetError> {
        loop {
            self.number += 1;
            let read = read_line(&mut self.reader, &mut self.buffer);
            let bytes = read.map_err(|error| self.error(error))?;
            if bytes > MAX_LINE_BYTES {
                let limit = MAX_LINE_BYTES >> 20;
                return Err(self.error(format!("the line is longer than {limit} MiB")));
            }
            self.offset += bytes as u64;
            if bytes == 0 || !self.bytes().is_empty() {
                return Ok(bytes > 0);
            }
        }
    }

    /// The current line, trimmed. Any line may start with a mark, since people join files.
    fn bytes(&self) -> &[u8] {
        let line = self.buffer.strip_prefix(BYTE_ORDER_MARK);
        line.unwrap_or(&self.buffer).trim_ascii()
    }

    pub fn text(&self) -> Result<&str, DatasetError> {
        decode(self.bytes()).map_err(|cause| self.error(cause))
    }

    pub fn parse<'b, T: serde::Deserialize<'b>>(&'b self) -> Result<T, DatasetError> {
        let text = self.text()?;
        serde_json::from_str(text).map_err(|error| {
            if error.is_syntax() && text.contains("}\r{") {
                self.error("lines end in a bare CR: save the file with LF or CRLF")
            } else {
                self.error(line_error(&error))
            }
        })
    }

    pub fn error(&self, cause: impl ToString) -> DatasetError {
        invalid(format!("{}:{}", self.path.display(), self.number), cause)
    }
}

/// Reads a line into `line`, stopping one byte past the limit.
pub fn read_line(reader: impl BufRead, line: &mut Vec<u8>) -> io::Result<usize> {
    line.clear();
    (reader.take(MAX_LINE_BYTES as u64 + 1)).read_until(b'\n', line)
}

fn decode(bytes: &[u8]) -> Result<&str, &'static str> {
    // UTF-16 without a mark is valid UTF-8, with a zero in every other byte.
    let text = str::from_utf8(bytes).ok();
    text.filter(|_| !bytes.iter().take(2).any(|&byte| byte == 0))
        .ok_or("the text is not UTF-8: save the file as UTF-8")
}

/// A JSON error without its line, which is always 1.
pub fn line_error(error: &serde_json::Error) -> String {
    let text = error.to_string().replace(" at line 1 column", " at column");
    if error.is_data() { text } else { format!("not one JSON object on one line: {text}") }
}

pub fn open(path: &Path) -> Result<BufReader<File>, DatasetError> {
    let file = File::open(path).map_err(|error| invalid(path.display(), error))?;
    Ok(BufReader::new(file))
}

/// The whole of a small text file.
pub fn read_text(path: &Path) -> Result<String, DatasetError> {
    let fail = |cause: String| invalid(path.display(), cause);
    let mut bytes = Vec::new();
    let read = (open(path)?.take(MAX_LINE_BYTES as u64 + 1)).read_to_end(&mut bytes);
    if read.map_err(|error| fail(error.to_string()))? > MAX_LINE_BYTES {
        return Err(fail(format!("larger than {} MiB", MAX_LINE_BYTES >> 20)));
    }
    let text = decode(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes));
    Ok(text.map_err(|cause| fail(cause.into()))?.to_owned())
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, DatasetError> {
    serde_json::from_str(&read_text(path)?).map_err(|error| invalid(path.display(), error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_line_is_refused() {
        let mut lines = Lines::new(Path::new("big"), BufReader::new(io::repeat(b'x')));
        let error = lines.advance().unwrap_err().to_string();
        assert_eq!(error, "big:1: the line is longer than 64 MiB");
    }
}
