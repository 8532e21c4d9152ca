//! Turns what cannot be read at an offset into a temporary file that can.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use tiebreak_model::DatasetError;

use super::lines::{self, BYTE_ORDER_MARK, MAX_LINE_BYTES};
use crate::invalid;

/// The text of a plain file, a compressed file or a pipe.
pub fn text_of(path: &Path) -> Result<File, DatasetError> {
    let file = lines::open(path)?;
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let decoder: Box<dyn Read> = match extension.to_str() {
        Some("gz") => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        Some("zst") => Box::new(zstd::Decoder::with_buffer(file)?),
        Some("bz2") => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        _ if path.is_file() => return Ok(file.into_inner()),
        _ => Box::new(file),
    };
    spool(path, |out| {
        // The copy ends with an endless line, before it fills the disk. The scan then refuses it.
        let (mut reader, mut line) = (BufReader::new(decoder), Vec::new());
        while line.len() <= MAX_LINE_BYTES && lines::read_line(&mut reader, &mut line)? > 0 {
            out.write_all(&line)?;
        }
        Ok(())
    })
}

/// Rewrites search responses as a document a line, holding one response at a time.
pub fn sources_of_responses(path: &Path, text: &File) -> Result<File, DatasetError> {
    #[derive(Deserialize)]
    struct Under<T> {
        hits: T,
    }
    #[derive(Deserialize)]
    struct Hit {
        _source: Value,
    }
    spool(path, |out| {
        let mut reader = BufReader::new(text);
        if reader.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
            reader.consume(BYTE_ORDER_MARK.len());
        }
        for response in serde_json::Deserializer::from_reader(reader).into_iter() {
            let response: Under<Under<Vec<Hit>>> = response.map_err(|error| {
                let expected = "expected search responses, or one JSON object a line (`jq -c .`)";
                io::Error::other(format!("{expected}: {error}"))
            })?;
            for hit in response.hits.hits {
                writeln!(out, "{}", hit._source)?;
            }
        }
        Ok(())
    })
}

fn spool(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> Result<File, DatasetError> {
    let filled = tempfile::tempfile().and_then(|file| {
        let mut out = BufWriter::new(file);
        fill(&mut out)?;
        let mut file = out.into_inner()?;
        file.rewind()?;
        Ok(file)
    });
    filled.map_err(|error| invalid(path.display(), format!("cannot unpack: {error}")))
}
