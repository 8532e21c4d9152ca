//! The `exec:` protocol: one JSON command a line on standard input, and one reply a line on
//! standard output. [`serve`] turns any [`Target`] into such a program.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Corpus, Dataset, DatasetError, Layout, LoadError, Request, Search, SearchError, Searcher,
    Target, Visit, Work,
};

pub const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Command {
    /// Answered with a [`TargetInfo`](crate::TargetInfo).
    Hello { protocol: u32 },
    /// Answered with [`IndexStats`](crate::IndexStats).
    Load(Box<Load>),
    /// Answered with [`Searched`].
    Search(Search),
    /// Answered with a [`Rewrite`](crate::Rewrite) or `null`.
    Rewrite(Search),
    /// Answered with a list of strings.
    Plan(Search),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Load {
    /// The create-index body.
    pub index: Value,
    pub layout: Layout,
    /// A file with one document on each line.
    pub docs: PathBuf,
    pub doc_count: u64,
    /// See [`Corpus::fingerprint`].
    pub fingerprint: String,
    /// See [`Corpus::docs_showing_every_field`].
    pub docs_showing_every_field: u64,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Ok(Value),
    /// Writes done since the last such line. The real reply is still to come.
    Progress(u64),
    Refused(String),
    Unsupported(String),
    Failed(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Searched {
    /// In OpenSearch's shape.
    pub response: Value,
    pub took_nanos: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<Work>,
}

/// Answers commands until `input` ends.
pub fn serve(
    target: &dyn Target,
    input: impl BufRead,
    output: impl Write + Send,
) -> io::Result<()> {
    let output = Mutex::new(output);
    let send = |reply: Reply| {
        let line = serde_json::to_string(&reply)? + "\n";
        let mut output = output.lock().expect("writing does not panic");
        output.write_all(line.as_bytes()).and_then(|()| output.flush())
    };
    let mut worker = Worker { target, loaded: None };
    for line in input.lines() {
        let reply = match serde_json::from_str(&line?) {
            // A closed pipe fails the reply that follows.
            Ok(command) => worker.answer(command, &|done| drop(send(Reply::Progress(done)))),
            Err(error) => Reply::Unsupported(format!("this command: {error}")),
        };
        send(reply)?;
    }
    Ok(())
}

struct Worker<'a> {
    target: &'a dyn Target,
    loaded: Option<(Dataset, Box<dyn Searcher>)>,
}

impl Worker<'_> {
    fn answer(&mut self, command: Command, progress: &crate::Progress) -> Reply {
        match (command, &self.loaded) {
            (Command::Hello { protocol: VERSION }, _) => Reply::Ok(json!(self.target.info())),
            (Command::Hello { protocol }, _) => Reply::Unsupported(format!("protocol {protocol}")),
            (Command::Load(load), _) => match self.load(*load, progress) {
                Ok(stats) => Reply::Ok(stats),
                Err(LoadError::Unsupported(what)) => Reply::Unsupported(what),
                Err(error) => Reply::Failed(error.to_string()),
            },
            (_, None) => Reply::Failed("no index is loaded".into()),
            (Command::Rewrite(search), Some((_, index))) => {
                Reply::Ok(json!(index.rewrite(&search)))
            }
            (Command::Plan(search), Some((_, index))) => Reply::Ok(json!(index.plan(&search))),
            (Command::Search(search), Some(loaded)) => match self.search(loaded, &search) {
                Ok(searched) => Reply::Ok(json!(searched)),
                Err(SearchError::Refused(why)) => Reply::Refused(why),
                Err(SearchError::Unsupported(what)) => Reply::Unsupported(what),
                Err(error) => Reply::Failed(error.to_string()),
            },
        }
    }

    fn load(&mut self, load: Load, progress: &crate::Progress) -> Result<Value, LoadError> {
        self.loaded = None;
        let (index, layout) = (load.index.clone(), load.layout.clone());
        let corpus = Spooled { load, offsets: OnceLock::new() };
        let dataset = Dataset::new(index, layout, Arc::new(corpus))?;
        let searcher = self.target.load(&dataset, progress)?;
        let stats = json!(searcher.stats());
        self.loaded = Some((dataset, searcher));
        Ok(stats)
    }

    fn search(
        &self,
        (dataset, searcher): &(Dataset, Box<dyn Searcher>),
        search: &Search,
    ) -> Result<Searched, SearchError> {
        let answer = searcher.search(search)?;
        let response = match Request::parse(search, &dataset.mapping, self.target.info().rules) {
            Ok(request) => answer.response.to_json(&request, &dataset.mapping),
            // That the target answered at all is what the judge has to hear.
            Err(_) => json!({}),
        };
        Ok(Searched { response, took_nanos: answer.took_nanos, work: answer.work })
    }
}

/// The documents of a [`Load`]. A target that already has the index never opens the file.
struct Spooled {
    load: Load,
    /// Where every `STRIDE`th line starts.
    offsets: OnceLock<Vec<u64>>,
}

const STRIDE: u64 = 32;

impl Spooled {
    fn offsets(&self, file: &mut BufReader<File>) -> io::Result<&[u64]> {
        if let Some(offsets) = self.offsets.get() {
            return Ok(offsets);
        }
        let (mut offsets, mut offset) = (Vec::new(), 0);
        for position in 0..self.load.doc_count {
            offsets.extend((position % STRIDE == 0).then_some(offset));
            offset += file.skip_until(b'\n')? as u64;
        }
        Ok(self.offsets.get_or_init(|| offsets))
    }
}

impl Corpus for Spooled {
    fn doc_count(&self) -> u64 {
        self.load.doc_count
    }

    fn read(&self, range: Range<u64>, visit: &mut Visit) -> Result<(), DatasetError> {
        if range.is_empty() {
            return Ok(());
        }
        let mut file = BufReader::new(File::open(&self.load.docs)?);
        let stride = range.start / STRIDE;
        if stride > 0 {
            let offset = self.offsets(&mut file)?[stride as usize];
            file.seek(SeekFrom::Start(offset))?;
        }
        let mut line = String::new();
        for position in stride * STRIDE..range.end {
            line.clear();
            file.read_line(&mut line)?;
            if position >= range.start {
                visit(position, line.trim_end_matches('\n'))?;
            }
        }
        Ok(())
    }

    fn fingerprint(&self) -> String {
        self.load.fingerprint.clone()
    }

    fn docs_showing_every_field(&self) -> u64 {
        self.load.docs_showing_every_field
    }
}
