//! OpenSearch Benchmark workload folders, read as they are.

mod operation;
mod template;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use tiebreak_model::{Corpus, Dataset, DatasetError, FieldKind};

use crate::generated::{default_layout, generate_over};
use crate::{FileCorpus, LeftOut, Options, Workload, index_body, invalid};
use operation::Operation;
use template::Templates;

pub const WORKLOAD_FILE: &str = "workload.json";

/// The corpora that have a generator, with the days that their requests' dates are spread over.
const GENERATED_DAYS: [(&str, u64); 2] = [("http_logs", 49), ("big5", 14)];

/// The parts of `workload.json` that matter here. The rest is about running a cluster.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Definition {
    indices: Vec<Index>,
    corpora: Vec<CorpusEntry>,
    operations: Vec<Operation>,
    test_procedures: Value,
    test_procedure: Value,
    schedule: Value,
}

#[derive(Deserialize)]
struct Index {
    name: String,
    body: Option<PathBuf>,
}

#[derive(Deserialize)]
struct CorpusEntry {
    name: String,
    /// For the files that name none of their own.
    #[serde(rename = "target-index")]
    index: Option<String>,
    documents: Vec<CorpusFile>,
}

#[derive(Deserialize)]
struct CorpusFile {
    #[serde(rename = "source-file")]
    path: PathBuf,
    #[serde(rename = "target-index")]
    index: Option<String>,
}

pub fn open(
    name: String,
    folder: &Path,
    options: &Options,
    now_millis: i64,
) -> Result<Workload, DatasetError> {
    let path = folder.join(WORKLOAD_FILE);
    let mut templates = Templates::new(&options.params, now_millis);
    let mut definition: Definition = templates.render(&path)?;
    let Some(first) = definition.indices.first() else {
        let cause = "it defines no `indices`: data streams and index templates are not supported";
        return Err(invalid(path.display(), cause));
    };
    let mut body = serde_json::json!({});
    if let Some(file) = &first.body {
        body = templates.render(&folder.join(file))?;
        index_body::check(&folder.join(file), &body)?;
    }
    if let Some(param) = templates.unused_params.first() {
        let cause = format!("no template uses the parameter `{param}`");
        return Err(invalid(path.display(), cause));
    }
    if options.generator.index_sort.is_some() {
        let cause = "the folder's index body sets the index sort: try --param index_sort=true";
        return Err(invalid(path.display(), cause));
    }
    // Indices with one body, such as one for each week, become one index.
    let merged = definition.indices.iter().filter(|i| i.body == first.body);
    let merged = Vec::from_iter(merged.map(|index| index.name.clone()));
    let (corpus, seed) = find_corpus(folder, &definition, &merged, options)?;
    let dataset = Dataset::new(body, default_layout(corpus.doc_count()), corpus)?;
    let mut workload = Workload { seed, ..Workload::new(name, dataset, Vec::new()) };
    let mut operations = std::mem::take(&mut definition.operations);
    let Definition { test_procedures, test_procedure, schedule, .. } = &definition;
    for tasks in [test_procedures, test_procedure, schedule] {
        operation::collect_inline(tasks, &mut operations)
            .map_err(|e| invalid(path.display(), e))?;
    }
    add_operations(&mut workload, operations, &merged, now_millis);
    Ok(workload)
}

/// The files given, or else the folder's own for `indices`, or else a generated stand-in and its seed.
fn find_corpus(
    folder: &Path,
    definition: &Definition,
    indices: &[String],
    options: &Options,
) -> Result<(Arc<dyn Corpus>, Option<u64>), DatasetError> {
    let entries = definition.corpora.iter();
    let mut files = options.corpus.clone();
    if files.is_empty() {
        for entry in &definition.corpora {
            for file in &entry.documents {
                let index = file.index.as_ref().or(entry.index.as_ref());
                if index.is_none_or(|index| indices.contains(index)) {
                    files.push(folder.join(&file.path));
                }
            }
        }
        if !files.iter().any(|file| file.exists()) {
            files.clear();
        }
    }
    if !files.is_empty() {
        options.generator.check_unused().map_err(|cause| invalid(folder.display(), cause))?;
        return Ok((Arc::new(FileCorpus::open(&files)?), None));
    }
    let is_named = |(name, _): &&(&str, u64)| entries.clone().any(|entry| entry.name == *name);
    let Some((name, days)) = GENERATED_DAYS.iter().find(is_named) else {
        let cause = "its corpus is not in the folder: give the files with --corpus";
        return Err(invalid(folder.display(), cause));
    };
    let generated = generate_over(name, *days, &options.generator)?;
    Ok((generated.dataset.corpus, generated.seed))
}

fn add_operations(
    workload: &mut Workload,
    operations: Vec<Operation>,
    indices: &[String],
    now_millis: i64,
) {
    let mapping = workload.dataset.mapping.clone();
    let mut names_by_reason: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut leave_out = |name, reason| {
        let names = names_by_reason.entry(reason).or_default();
        if !names.contains(&name) {
            names.push(name);
        }
    };
    for operation in operations {
        let name = operation.name().to_owned();
        match (operation.into_case(&mapping, indices, now_millis), workload.case(&name)) {
            (Ok(case), None) => workload.cases.push(case),
            (Ok(case), Some(earlier)) if case == *earlier => {}
            (Ok(_), Some(_)) => leave_out(name, "only the first of this name is run".into()),
            (Err(reason), _) => leave_out(name, format!("left out: {reason}")),
        }
    }
    for field in &mapping.fields {
        if field.kind == FieldKind::Unsupported {
            let reason = "kept in the source only: its type or parameters are not supported";
            leave_out(format!("field {}", field.name), reason.into());
        }
    }
    if workload.seed.is_some() {
        let reason = "its files are not in the folder, so generated documents stand in (--corpus)";
        leave_out("the real corpus".into(), reason.into());
    }
    let entry = |(reason, names): (String, Vec<String>)| LeftOut { name: names.join(", "), reason };
    workload.left_out = names_by_reason.into_iter().map(entry).collect();
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::json;

    use super::*;

    const FILES: [(&str, &str); 5] = [
        (
            WORKLOAD_FILE,
            r#"{% import "benchmark.helpers" as benchmark with context %}
            {% set field = "at" %}
            {"indices": [{"name": "shop-1", "body": "index.json"}],
             "corpora": [{"name": "shop", "documents": [{"source-file": "docs.json"}]}],
             "operations": [{{ benchmark.collect(parts="parts/*.json") }}],
             "schedule": [{"operation": "recent"}, {"parallel": {"tasks": [
                {"name": "inline", "operation": {"operation-type": "search", "body": {}}}]}}]}"#,
        ),
        (
            "index.json",
            r#"{% import "benchmark.helpers" as benchmark %}
            {"settings": {"number_of_shards": {{ shards | default(1) }}
              {{ benchmark.exists_set_param("number_of_replicas", replicas) }}},
             "mappings": {"properties": {"at": {"type": "date"}, "where": {"type": "geo_point"}}}}"#,
        ),
        (
            "parts/a.json",
            r#"{"name": "load", "operation-type": "bulk"},
            {% if distribution_version.split('.') | map('int') | list >= [2, 12] %}
            {"name": "recent", "operation-type": "search", "index": "shop-*", "body": {"query":
              {"range": {"{{ field }}": {"gte": "now-{{ '01-01-1970' | days_ago(now) }}d"}}}}}
            {% endif %}"#,
        ),
        (
            "parts/b.json",
            r#"{"name": "scroll", "operation-type": "search", "pages": 3, "results-per-page": 2, "body": {}},
            {"name": "elsewhere", "operation-type": "search", "index": "other", "body": {}},
            {"name": "near", "operation-type": "search", "body": {"sort": ["where"]}}"#,
        ),
        ("docs.json", r#"{"at": "1970-01-02", "where": [1, 2]}"#),
    ];

    fn folder_with(changed: Option<(&str, &str)>) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("parts")).unwrap();
        for (name, text) in FILES.into_iter().chain(changed) {
            fs::write(folder.path().join(name), text).unwrap();
        }
        folder
    }

    fn open_with(param: &str, changed: Option<(&str, &str)>) -> Result<Workload, String> {
        let folder = folder_with(changed);
        let options = Options {
            params: [(param.into(), "2".into())].into(),
            now_millis: Some(10 * 86_400_000 + 5),
            ..Options::default()
        };
        Workload::open(folder.path(), &options).map_err(|error| error.to_string())
    }

    #[test]
    fn searches_run_and_the_rest_is_listed() {
        let workload = open_with("shards", None).unwrap();
        assert_eq!(workload.dataset.mapping.shards, 2);
        let [recent, scroll, inline] = &workload.cases[..] else {
            panic!("{:?}", workload.cases);
        };
        assert_eq!(recent.search.body["query"]["range"]["at"]["gte"], "now-10d");
        assert_eq!((scroll.pages, &scroll.search.body["size"]), (3, &json!(2)));
        assert_eq!(inline.name, "inline");
        let mut names = Vec::from_iter(workload.left_out.iter().map(|entry| &entry.name));
        names.sort();
        assert_eq!(names, ["elsewhere", "field where", "load", "near"]);
        let body = open_with("replicas", None).unwrap().dataset.index_body;
        assert_eq!(body["settings"]["number_of_replicas"], 2);
    }

    #[test]
    fn a_folder_with_its_own_documents_refuses_to_shape_them() {
        let folder = folder_with(None);
        let mut options = Options::default();
        options.generator.arrival = crate::Arrival::Shuffled;
        let error = Workload::open(folder.path(), &options).err().unwrap().to_string();
        assert!(error.ends_with("are for generated corpora"), "{error}");
    }

    #[test]
    fn the_documents_of_an_index_that_is_left_out_are_not_loaded() {
        let definition = r#"{
            "indices": [{"name": "shop", "body": "index.json"}, {"name": "other"}],
            "corpora": [{"name": "both", "target-index": "other", "documents": [
                {"source-file": "docs.json", "target-index": "shop"},
                {"source-file": "docs.json"}]}]}"#;
        let workload = open_with("shards", Some((WORKLOAD_FILE, definition))).unwrap();
        assert_eq!(workload.dataset.corpus.doc_count(), 1);
    }

    #[test]
    fn mistakes_name_their_file() {
        let misspelt = open_with("shard", None).err().unwrap();
        assert!(misspelt.ends_with("no template uses the parameter `shard`"));
        for (text, expected) in [
            ("\n\n{{ 1 | nonsense }}", "b.json:3: unknown filter"),
            ("{oops}", "once rendered, key must be a string"),
            (r#"{{ benchmark.collect(parts="*") }}"#, "collect itself"),
        ] {
            let error = open_with("shards", Some(("parts/b.json", text)));
            let error = error.err().unwrap();
            assert!(error.contains(expected), "{error}");
        }
    }
}
