//! A dataset with its searches, and how a name on the command line becomes one.

use std::path::Path;

use tiebreak_model::{Dataset, DatasetError};

use crate::{Case, GeneratorOptions, Options};

/// The names of the generated workloads.
pub const BUILT_IN: [&str; 3] = ["http_logs", "big5", "hybrid"];

/// A dataset and the searches to run on it.
#[derive(Clone)]
pub struct Workload {
    pub name: String,
    pub dataset: Dataset,
    pub cases: Vec<Case>,
    /// What the source of the workload holds that cannot be run.
    pub left_out: Vec<LeftOut>,
    /// Set when the corpus is generated.
    pub seed: Option<u64>,
}

/// An operation or a field that a workload does without.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    pub name: String,
    pub reason: String,
}

impl Workload {
    pub fn new(name: impl Into<String>, dataset: Dataset, cases: Vec<Case>) -> Self {
        Self {
            name: name.into(),
            dataset,
            cases,
            left_out: Vec::new(),
            seed: None,
        }
    }

    /// Opens a built-in name, a corpus file, a workload folder or an OpenSearch Benchmark folder.
    pub fn open(name: impl AsRef<Path>, options: &Options) -> Result<Self, DatasetError> {
        let _ = (name.as_ref(), options, Case::searches_mut);
        todo!()
    }

    /// Makes one of [`BUILT_IN`].
    pub fn generate(name: &str, options: &GeneratorOptions) -> Result<Self, DatasetError> {
        let _ = (name, options);
        todo!()
    }

    /// Writes the workload as a folder, which must be absent, empty, or one that `save` wrote.
    pub fn save(&self, folder: &Path) -> Result<(), DatasetError> {
        let _ = folder;
        todo!()
    }

    pub fn case(&self, name: &str) -> Option<&Case> {
        self.cases.iter().find(|case| case.name == name)
    }
}
