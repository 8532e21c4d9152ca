//! A target in another process, over the JSON lines of [`tiebreak_model::protocol`].

mod process;

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use serde::de::DeserializeOwned;
use tiebreak_model::protocol::{self, Command, Load, Searched};
use tiebreak_model::*;

use super::outside::{DEFAULT_TIMEOUT, read_answer, unknown_info};
use crate::interrupt::Cleanup;
use crate::progress;
use process::Process;

/// A load may be silent for the timeout and this much more for each document.
const LOAD_ALLOWANCE: Duration = Duration::from_millis(1);

/// A program that is started once for each index.
#[derive(Clone)]
pub struct Exec {
    pub command: Vec<String>,
    pub env: Vec<(String, OsString)>,
    pub directory: Option<PathBuf>,
    /// How long the program may take over one reply.
    pub timeout: Duration,
    info: Arc<OnceLock<TargetInfo>>,
    last_spool: Arc<Mutex<Option<Arc<Spool>>>>,
}

/// A dataset with its corpus in a temporary file.
struct Spool {
    fingerprint: String,
    load: Load,
    _remove: Cleanup,
}

impl Exec {
    pub fn new(command: Vec<String>) -> Self {
        Self {
            command,
            env: Vec::new(),
            directory: None,
            timeout: DEFAULT_TIMEOUT,
            info: Arc::default(),
            last_spool: Arc::default(),
        }
    }

    fn start(&self) -> Result<Process, SearchError> {
        let mut process = Process::start(self)?;
        let hello = Command::Hello { protocol: protocol::VERSION };
        let info = process.ask(&hello, self.timeout, &|_| {});
        let info =
            info.map_err(|error| SearchError::Unreachable(format!("on `hello`: {error}")))?;
        self.info.get_or_init(|| info);
        Ok(process)
    }

    fn start_loaded(
        &self,
        load: &Load,
        progress: &Progress,
    ) -> Result<(Process, IndexStats), SearchError> {
        let mut process = self.start()?;
        let allowance = LOAD_ALLOWANCE.mul_f64(load.doc_count as f64);
        let command = Command::Load(Box::new(load.clone()));
        let stats = process.ask(&command, self.timeout + allowance, progress)?;
        Ok((process, stats))
    }

    /// The gate restarts a program many times on one dataset, which is written out only once.
    fn spool(&self, dataset: &Dataset) -> Result<Arc<Spool>, DatasetError> {
        let mut last = self.last_spool.lock().expect("spooling does not panic");
        let fingerprint = dataset.fingerprint();
        let spool = match last.take().filter(|spool| spool.fingerprint == fingerprint) {
            Some(spool) => spool,
            None => Arc::new(Spool::write(dataset, fingerprint)?),
        };
        Ok(last.insert(spool).clone())
    }
}

impl Spool {
    fn write(dataset: &Dataset, fingerprint: String) -> Result<Self, DatasetError> {
        let folder = tempfile::TempDir::with_prefix("tiebreak-exec-")?;
        let docs = std::path::absolute(folder.path().join("docs.ndjson"))?;
        let mut out = BufWriter::new(File::create(&docs)?);
        let _remove = Cleanup::new(move || drop(folder));
        // Learning the fields again finds where the last one appears, so that no restart has to.
        let mut learning = Mapping::parse(&dataset.index_body).ok();
        let mut docs_showing_every_field = 0;
        let doc_count = dataset.corpus.doc_count();
        dataset.corpus.read(0..doc_count, &mut |position, source| {
            learning.take_if(|mapping| *mapping == *dataset.mapping);
            if learning.as_mut().is_some_and(|mapping| mapping.learn(source).is_ok()) {
                docs_showing_every_field = position + 1;
            }
            Ok(writeln!(out, "{}", super::outside::one_line(source))?)
        })?;
        out.flush()?;
        let load = Load {
            index: dataset.index_body.clone(),
            layout: dataset.layout.clone(),
            docs,
            doc_count,
            fingerprint: dataset.corpus.fingerprint(),
            docs_showing_every_field,
        };
        Ok(Self { fingerprint, load, _remove })
    }
}

impl Target for Exec {
    fn info(&self) -> TargetInfo {
        if self.info.get().is_none() {
            // A program that cannot start says why when it is loaded.
            drop(self.start());
        }
        self.info.get().cloned().unwrap_or_else(unknown_info)
    }

    fn load(&self, dataset: &Dataset, progress: &Progress) -> Result<Box<dyn Searcher>, LoadError> {
        let spool = self.spool(dataset).map_err(|error| match error {
            DatasetError::Io(cause) => LoadError::Failed(format!(
                "cannot write the documents to a temporary file: {cause}"
            )),
            invalid => invalid.into(),
        })?;
        let (process, stats) = self.start_loaded(&spool.load, progress)?;
        Ok(Box::new(ExecSearcher {
            process: Mutex::new(process),
            exec: self.clone(),
            spool,
            mapping: dataset.mapping.clone(),
            rules: self.info().rules,
            stats,
        }))
    }
}

struct ExecSearcher {
    process: Mutex<Process>,
    exec: Exec,
    spool: Arc<Spool>,
    mapping: Arc<Mapping>,
    rules: Rules,
    stats: IndexStats,
}

impl ExecSearcher {
    /// A program that crashed or hung on the last command is replaced first.
    fn running(&self) -> Result<MutexGuard<'_, Process>, SearchError> {
        let mut process = self.process.lock().expect("asking does not panic");
        if process.has_ended() {
            let restarted = self.exec.start_loaded(&self.spool.load, &|_| {});
            let cannot = |error| SearchError::Unreachable(format!("after a restart: {error}"));
            *process = restarted.map_err(cannot)?.0;
        }
        Ok(process)
    }

    fn ask<T: DeserializeOwned>(&self, command: &Command) -> Result<T, SearchError> {
        self.running()?.ask(command, self.exec.timeout, &|_| {})
    }

    /// Declining an optional command is fine. A crash over one is not its answer to a search, and
    /// so no finding, but it is told.
    fn ask_optional<T: DeserializeOwned + Default>(&self, op: &str, command: &Command) -> T {
        self.ask(command).unwrap_or_else(|error| {
            if let SearchError::Failed(cause) = error {
                progress::note(&format!("warning: an exec: target failed on `{op}`: {cause}"));
            }
            T::default()
        })
    }

    fn read(&self, search: &Search, searched: Searched) -> Result<Answer, SearchError> {
        let request = Request::parse(search, &self.mapping, self.rules);
        Ok(Answer {
            response: read_answer(&searched.response, &request, &self.mapping)?,
            took_nanos: searched.took_nanos,
            work: searched.work,
        })
    }
}

impl Searcher for ExecSearcher {
    fn search(&self, search: &Search) -> Result<Answer, SearchError> {
        self.read(search, self.ask(&Command::Search(search.clone()))?)
    }

    fn search_each(&self, searches: &[&Search], receive: &mut Receive) {
        let command = |&search: &&Search| Command::Search(search.clone());
        let commands: Vec<_> = searches.iter().map(command).collect();
        let replies = match self.running() {
            Ok(mut process) => process.ask_all(&commands, self.exec.timeout),
            Err(error) => searches.iter().map(|_| Err(error.clone())).collect(),
        };
        for (search, reply) in searches.iter().zip(replies) {
            receive(reply.and_then(|searched| self.read(search, searched)));
        }
    }

    fn stats(&self) -> IndexStats {
        self.stats.clone()
    }

    fn rewrite(&self, search: &Search) -> Option<Rewrite> {
        self.ask_optional("rewrite", &Command::Rewrite(search.clone()))
    }

    fn plan(&self, search: &Search) -> Vec<String> {
        self.ask_optional("plan", &Command::Plan(search.clone()))
    }
}
