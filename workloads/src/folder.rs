//! Workload folders: `index.json`, `docs.ndjson`, `cases.ndjson` and `layout.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use tempfile::NamedTempFile;
use tiebreak_model::{Corpus, Dataset, DatasetError, Layout};

use crate::case::CaseLine;
use crate::corpus::lines::{self, Lines, read_json};
use crate::{Case, FileCorpus, Workload, derive, index_body, invalid};

const INDEX: &str = "index.json";
const DOCS: &str = "docs.ndjson";
const CASES: &str = "cases.ndjson";
const LAYOUT: &str = "layout.json";
/// The hash of each file that `save` wrote, by which it knows what it may replace.
const MANIFEST: &str = ".tiebreak-workload";

/// Reads a folder, taking the documents from `corpus` if any files are given.
pub fn open(
    name: String,
    folder: &Path,
    corpus: &[PathBuf],
    now_millis: i64,
) -> Result<Workload, DatasetError> {
    if !folder.join(INDEX).exists() {
        let cause = format!("not a workload: it has neither {INDEX} nor workload.json");
        return Err(invalid(folder.display(), cause));
    }
    let body = index_body::read(&folder.join(INDEX))?;
    let optional = |name| Some(folder.join(name)).filter(|path| path.exists());
    let layout = optional(LAYOUT).map(|path| read_json(&path)).transpose()?;
    let cases = optional(CASES).map(|path| read_cases(&path, now_millis)).transpose()?;
    let corpus: Arc<dyn Corpus> = Arc::new(match corpus {
        [] => FileCorpus::open_plain(&folder.join(DOCS))?,
        files => FileCorpus::open(files)?,
    });
    let dataset = Dataset::new(body, layout.unwrap_or_default(), corpus)?;
    let cases = cases.map_or_else(|| derive::cases(&dataset), Ok)?;
    Ok(Workload::new(name, dataset, cases))
}

fn read_cases(path: &Path, now_millis: i64) -> Result<Vec<Case>, DatasetError> {
    let mut lines = Lines::new(path, lines::open(path)?);
    let (mut cases, mut names) = (Vec::new(), BTreeSet::new());
    while lines.advance()? {
        let mut line: CaseLine = lines.parse()?;
        line.now_millis.get_or_insert(now_millis);
        let case = Case::try_from(line).map_err(|cause| lines.error(cause))?;
        if !names.insert(case.name.clone()) {
            return Err(lines.error(format!("an earlier case is also named `{}`", case.name)));
        }
        cases.push(case);
    }
    Ok(cases)
}

pub fn save(workload: &Workload, folder: &Path) -> Result<(), DatasetError> {
    write_files(workload, folder).map_err(|error| match error {
        DatasetError::Io(error) => invalid(folder.display(), error),
        other => other,
    })
}

fn write_files(workload: &Workload, folder: &Path) -> Result<(), DatasetError> {
    let replaced = replaceable_files(folder)?;
    fs::create_dir_all(folder)?;
    let Workload { dataset, cases, .. } = workload;
    let pretty = |value: Value| stage(folder, |out| Ok(writeln!(out, "{value:#}")?));
    let docs = stage(folder, |out| {
        let mut write = |_, source: &str| Ok(writeln!(out, "{source}")?);
        (dataset.corpus).read(0..dataset.corpus.doc_count(), &mut write)
    })?;
    let cases = stage(folder, |out| {
        let mut write = |case| writeln!(out, "{}", serde_json::json!(case));
        Ok(cases.iter().try_for_each(&mut write)?)
    })?;
    let mut staged = vec![(DOCS, docs), (CASES, cases)];
    if dataset.layout != Layout::default() {
        staged.push((LAYOUT, pretty(changed_keys(&dataset.layout))?));
    }
    // The index body goes first and comes last, so a folder caught halfway is not a workload.
    staged.push((INDEX, pretty(dataset.index_body.clone())?));
    replaced.iter().try_for_each(fs::remove_file)?;
    let mut manifest = serde_json::Map::new();
    for (name, file) in &staged {
        manifest.insert(name.to_string(), hash(file.path())?.into());
    }
    staged.insert(0, (MANIFEST, pretty(manifest.into())?));
    for (name, file) in staged {
        file.persist(folder.join(name)).map_err(io::Error::from)?;
    }
    Ok(())
}

/// The workload files already in `folder`, all of which must be as `save` left them.
fn replaceable_files(folder: &Path) -> Result<Vec<PathBuf>, DatasetError> {
    let manifest: BTreeMap<String, String> = read_json(&folder.join(MANIFEST)).unwrap_or_default();
    let mut files = Vec::new();
    for name in [INDEX, DOCS, CASES, LAYOUT] {
        let path = folder.join(name);
        if path.exists() {
            if manifest.get(name) != Some(&hash(&path)?) {
                let cause = "tiebreak did not write this, or it has changed: choose another folder";
                return Err(invalid(path.display(), cause));
            }
            files.push(path);
        }
    }
    Ok(files)
}

/// Writes a file under a temporary name, which is removed unless it is persisted.
fn stage(
    folder: &Path,
    fill: impl FnOnce(&mut dyn Write) -> Result<(), DatasetError>,
) -> Result<NamedTempFile, DatasetError> {
    let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    let mut out = BufWriter::new(file.as_file());
    fill(&mut out)?;
    out.flush()?;
    drop(out);
    Ok(file)
}

fn hash(path: &Path) -> io::Result<String> {
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(File::open(path)?)?;
    Ok(hasher.finalize().to_string())
}

/// A layout without its defaults, so that a reader sees only what matters.
fn changed_keys(layout: &Layout) -> Value {
    let defaults = serde_json::json!(Layout::default());
    let mut value = serde_json::json!(layout);
    if let Value::Object(keys) = &mut value {
        keys.retain(|key, value| *value != defaults[key]);
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::sources;
    use crate::{GeneratorOptions, Options};

    fn logs(docs: u64) -> Workload {
        let options = GeneratorOptions { docs: Some(docs), ..GeneratorOptions::default() };
        Workload::generate("http_logs", &options).unwrap()
    }

    #[test]
    fn a_saved_workload_opens_as_it_was() {
        let (folder, saved) = (tempfile::tempdir().unwrap(), logs(100));
        logs(7).save(folder.path()).unwrap();
        saved.save(folder.path()).unwrap();
        let options = Options { now_millis: Some(0), ..Options::default() };
        let opened = Workload::open(folder.path(), &options).unwrap();
        assert_eq!(opened.cases, saved.cases);
        assert_eq!(opened.dataset.layout, saved.dataset.layout);
        assert_eq!(opened.dataset.mapping, saved.dataset.mapping);
        assert_eq!(sources(&*opened.dataset.corpus), sources(&*saved.dataset.corpus));
    }

    #[test]
    fn only_a_case_without_a_clock_takes_the_runs() {
        let folder = tempfile::tempdir().unwrap();
        logs(7).save(folder.path()).unwrap();
        let lines =
            [r#"{"name": "a", "request": {}, "now_millis": 0}"#, r#"{"name": "b", "request": {}}"#];
        fs::write(folder.path().join(CASES), lines.join("\n")).unwrap();
        let options = Options { now_millis: Some(9), ..Options::default() };
        let cases = Workload::open(folder.path(), &options).unwrap().cases;
        assert_eq!(Vec::from_iter(cases.iter().map(|case| case.search.now_millis)), [0, 9]);
    }

    #[test]
    fn an_edited_file_is_never_replaced() {
        let folder = tempfile::tempdir().unwrap();
        logs(5).save(folder.path()).unwrap();
        fs::write(folder.path().join(CASES), "mine").unwrap();
        let error = logs(6).save(folder.path()).unwrap_err().to_string();
        assert!(error.contains("cases.ndjson: tiebreak did not"), "{error}");
        assert_eq!(fs::read(folder.path().join(CASES)).unwrap(), b"mine");
        assert!(folder.path().join(INDEX).exists());
    }

    #[test]
    fn a_bad_case_is_refused_with_its_line() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(CASES);
        let good = r#"{"name": "a", "request": {}}"#;
        for (line, cause) in [(good, "an earlier case"), ("{}", "missing field `name`")] {
            fs::write(&path, format!("{good}\r\n\r\n{line}")).unwrap();
            let error = read_cases(&path, 0).unwrap_err().to_string();
            assert!(error.contains(&format!("ndjson:3: {cause}")), "{error}");
        }
    }
}
