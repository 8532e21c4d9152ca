//! Writes files whole or not at all, and never over a file that tiebreak did not write.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

/// A kind of file that tiebreak writes. Each is known again by a mark near its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Run,
    Html,
    Csv,
    JUnit,
    Summary,
    Budgets,
    Finding,
}

const MARK_WITHIN_BYTES: u64 = 256;

impl FileKind {
    fn mark(self) -> &'static str {
        match self {
            Self::Run => r#"{"generator":"tiebreak","format":"#,
            Self::Html => r#"<meta name="generator" content="tiebreak">"#,
            Self::Csv => "started,workload,operation,target,outcome,",
            Self::JUnit => r#"<testsuites name="tiebreak""#,
            Self::Summary => "<!-- tiebreak -->",
            Self::Finding => "# tiebreak finding",
            Self::Budgets => r#""generator": "tiebreak budgets""#,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum OutputError {
    #[error("{} exists, and tiebreak did not write it as this kind of file: move it or choose another path", .0.display())]
    Foreign(PathBuf),
    #[error("cannot write {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
}

/// Fails if [`write`] would, so that a long run can stop before it starts.
pub fn check(path: &Path, kind: FileKind) -> Result<(), OutputError> {
    draft_for(path, kind).map(drop)
}

/// Writes beside `path`, then renames.
pub fn write(path: &Path, kind: FileKind, contents: &str) -> Result<(), OutputError> {
    let mut draft = draft_for(path, kind)?;
    let finish = || {
        draft.as_file_mut().write_all(contents.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        Ok(())
    };
    finish().map_err(|cause| io_error(path, cause))
}

fn draft_for(path: &Path, kind: FileKind) -> Result<tempfile::NamedTempFile, OutputError> {
    let failed = |cause| io_error(path, cause);
    if !is_replaceable(path, kind).map_err(failed)? {
        return Err(OutputError::Foreign(path.to_owned()));
    }
    let absolute = std::path::absolute(path).map_err(failed)?;
    let folder = absolute.parent().unwrap_or(&absolute);
    fs::create_dir_all(folder).map_err(failed)?;
    // Opened by hand because a temporary file is private, and a report should follow the umask.
    tempfile::Builder::new()
        .prefix(".tiebreak-draft-")
        .make_in(folder, |draft| File::create_new(draft))
        .map_err(failed)
}

fn is_replaceable(path: &Path, kind: FileKind) -> io::Result<bool> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(true),
        Err(error) => Err(error),
        Ok(metadata) if !metadata.is_file() => Ok(false),
        Ok(_) => {
            let mut start = Vec::new();
            let file = File::open(path)?;
            file.take(MARK_WITHIN_BYTES).read_to_end(&mut start)?;
            // An empty file, such as `mktemp` makes, has nothing to lose.
            Ok(start.is_empty() || String::from_utf8_lossy(&start).contains(kind.mark()))
        }
    }
}

fn io_error(path: &Path, cause: io::Error) -> OutputError {
    let path = path.to_owned();
    OutputError::Io { path, cause }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_file_of_the_same_kind_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/summary.md");
        write(&path, FileKind::Summary, "<!-- tiebreak -->one").unwrap();
        write(&path, FileKind::Summary, "<!-- tiebreak -->two").unwrap();
        let other_kind = write(&path, FileKind::Html, "");
        assert!(matches!(other_kind, Err(OutputError::Foreign(_))));

        fs::write(&path, "my notes").unwrap();
        let foreign = write(&path, FileKind::Summary, "");
        assert!(matches!(foreign, Err(OutputError::Foreign(_))));
        assert_eq!(fs::read_to_string(&path).unwrap(), "my notes");
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    }

    #[test]
    fn a_folder_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let refused = check(folder.path(), FileKind::Run);
        assert!(matches!(refused, Err(OutputError::Foreign(_))));
    }
}
