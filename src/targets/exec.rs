//! A target in another process, over JSON lines.

use std::ffi::OsString;
use std::path::PathBuf;

use tiebreak_model::*;

pub struct Exec {
    pub command: Vec<String>,
    pub env: Vec<(String, OsString)>,
    pub directory: Option<PathBuf>,
}

impl Exec {
    pub fn new(command: Vec<String>) -> Self {
        Self {
            command,
            env: Vec::new(),
            directory: None,
        }
    }
}

impl Target for Exec {
    fn info(&self) -> TargetInfo {
        todo!()
    }

    fn load(&self, _: &Dataset, _: &Progress) -> Result<Box<dyn Searcher>, LoadError> {
        todo!()
    }
}
