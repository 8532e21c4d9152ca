//! A dataset with its searches, and how a name on the command line becomes one.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use tiebreak_model::{Corpus, Dataset, DatasetError, Layout};

use crate::{Case, FileCorpus, GeneratorOptions, Options};
use crate::{benchmark, derive, folder, generated, index_body, infer, invalid};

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

/// Operations or fields that a workload does without, or reads in a lesser form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    pub name: String,
    /// What became of them, and why.
    pub reason: String,
}

impl Workload {
    pub fn new(name: impl Into<String>, dataset: Dataset, cases: Vec<Case>) -> Self {
        Self { name: name.into(), dataset, cases, left_out: Vec::new(), seed: None }
    }

    /// Opens a built-in name, a corpus file, a workload folder or an OpenSearch Benchmark folder.
    ///
    /// A built-in name wins over a path: write `./big5` for the folder.
    pub fn open(name: impl AsRef<Path>, options: &Options) -> Result<Self, DatasetError> {
        let path = name.as_ref();
        let kind = Kind::of(path)?;
        kind.check(options).map_err(|cause| invalid(path.display(), cause))?;
        let now_millis = (options.now_millis).unwrap_or_else(|| Timestamp::now().as_millisecond());
        let name = short_name(path);
        let mut workload = match kind {
            Kind::BuiltIn => Self::generate(&path.to_string_lossy(), &options.generator)?,
            Kind::Corpus => Self::of_corpus(name, path, options)?,
            Kind::Folder => folder::open(name, path, &options.corpus, now_millis)?,
            Kind::Benchmark => benchmark::open(name, path, options, now_millis)?,
        };
        if let Some(shards) = options.shards {
            workload.dataset = workload.dataset.with_shards(shards)?;
        }
        Ok(workload)
    }

    /// Makes one of [`BUILT_IN`].
    pub fn generate(name: &str, options: &GeneratorOptions) -> Result<Self, DatasetError> {
        generated::generate(name, options)
    }

    fn of_corpus(name: String, path: &Path, options: &Options) -> Result<Self, DatasetError> {
        let more = options.corpus.iter().map(AsRef::as_ref);
        let corpus = FileCorpus::open(&Vec::from_iter(std::iter::once(path).chain(more)))?;
        if corpus.doc_count() == 0 {
            return Err(invalid(path.display(), "the file holds no documents"));
        }
        let (body, left_out) = match &options.mapping {
            Some(mapping) => (index_body::read(mapping)?, Vec::new()),
            None => infer::index_body(&corpus)?,
        };
        // Each segment costs every search a little, and only a large file needs many to load.
        let layout = match corpus.doc_count() {
            ..20_000 => Layout::default(),
            docs @ ..200_000 => Layout { flush_every: docs.div_ceil(2), ..Layout::default() },
            docs => generated::default_layout(docs),
        };
        let dataset = Dataset::new(body, layout, Arc::new(corpus))?;
        let cases = derive::cases(&dataset)?;
        Ok(Self { left_out, ..Self::new(name, dataset, cases) })
    }

    /// Writes the workload as a folder. It replaces only files that it wrote, and that are unchanged.
    pub fn save(&self, folder: &Path) -> Result<(), DatasetError> {
        folder::save(self, folder)
    }

    pub fn case(&self, name: &str) -> Option<&Case> {
        self.cases.iter().find(|case| case.name == name)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    BuiltIn,
    Corpus,
    Folder,
    Benchmark,
}

impl Kind {
    fn of(path: &Path) -> Result<Self, DatasetError> {
        if BUILT_IN.iter().any(|name| path.as_os_str() == *name) {
            Ok(Self::BuiltIn)
        } else if path.join(benchmark::WORKLOAD_FILE).exists() {
            Ok(Self::Benchmark)
        } else if path.is_dir() {
            Ok(Self::Folder)
        } else if path.exists() {
            Ok(Self::Corpus)
        } else {
            let names = BUILT_IN.join(", ");
            let cause = format!("no such file or folder, and not a built-in workload ({names})");
            Err(invalid(path.display(), cause))
        }
    }

    /// Refuses an option that would do nothing.
    fn check(self, options: &Options) -> Result<(), &'static str> {
        let may_generate =
            self == Self::BuiltIn || (self == Self::Benchmark && options.corpus.is_empty());
        if !may_generate {
            options.generator.check_unused()?;
        }
        if !options.params.is_empty() && self != Self::Benchmark {
            Err("--param is for OpenSearch Benchmark folders")
        } else if options.mapping.is_some() && self != Self::Corpus {
            Err("--mapping is for a corpus file")
        } else if !options.corpus.is_empty() && self == Self::BuiltIn {
            Err("--corpus is not for a built-in workload, which generates its own")
        } else {
            Ok(())
        }
    }
}

/// The last part of a path, without a corpus file's extensions.
fn short_name(path: &Path) -> String {
    let whole = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let last = whole.file_name().unwrap_or(path.as_os_str());
    let extensions = [".gz", ".zst", ".bz2", ".ndjson", ".jsonl", ".json"];
    let name = last.to_string_lossy();
    let stem = (extensions.iter()).fold(&*name, |name, end| name.strip_suffix(end).unwrap_or(name));
    stem.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_corpus_gets_a_name_a_mapping_and_operations() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("orders.ndjson");
        let line = |n: u32| {
            let (at, paid) = (format!("2024-03-{n:02} 10:00:00"), n.is_multiple_of(3));
            format!(r#"{{"at":"{at}","paid":{paid},"sum":{n}.5,"note":"sent box {n} by post"}}"#)
        };
        std::fs::write(&path, Vec::from_iter((1..29).map(line)).join("\n")).unwrap();
        let workload = Workload::open(&path, &Options::default()).unwrap();
        assert_eq!(workload.name, "orders");
        for name in [
            "filtered-date-histogram-at",
            "range-at",
            "range-buckets-sum",
            "terms-stats-paid",
            "phrase-note",
        ] {
            assert!(workload.case(name).is_some(), "{name}");
        }
    }

    #[test]
    fn an_option_that_would_be_ignored_is_refused() {
        let mut options = Options::default();
        options.generator.docs = Some(5);
        assert!(Kind::BuiltIn.check(&options).is_ok());
        assert!(Kind::Folder.check(&options).is_err());
        options.params.insert("a".into(), "1".into());
        assert!(Kind::Benchmark.check(&options).is_ok());
        assert!(Kind::BuiltIn.check(&options).is_err());
    }
}
