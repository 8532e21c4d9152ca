//! Sends a dataset to its index, and checks every reply.

use std::ops::Range;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{io, thread};

use serde::Deserialize;
use serde_json::Value;
use tiebreak_model::*;

use super::client::{Call, Client, back_off, root_cause};
use super::server::Server;
use super::steps::{Step, steps};
use crate::interrupt::uninterrupted;

/// A forced merge of a large index is one request.
const MERGE_TIMEOUT: Duration = Duration::from_hours(6);
pub const WRITE_TIMEOUT: Duration = Duration::from_mins(10);
/// A smaller index leaves nothing running that could disturb a timing.
const FEWEST_WRITES_TO_SETTLE: u64 = 50_000;

#[derive(Deserialize)]
struct BulkReply {
    #[serde(default)]
    items: Vec<Item>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Item {
    Index(Outcome),
    Delete(Outcome),
}

#[derive(Deserialize)]
struct Outcome {
    status: u16,
    error: Option<Value>,
}

pub struct Loader<'a> {
    pub client: &'a Client,
    pub server: &'a Server,
    pub index: &'a str,
    pub dataset: &'a Dataset,
}

impl Loader<'_> {
    /// One request is in flight at a time, which keeps arrival order. The next is made meanwhile.
    pub fn fill(&self, progress: &Progress) -> Result<(), LoadError> {
        thread::scope(|scope| {
            let (sender, receiver) = mpsc::sync_channel(1);
            let stopped = |_| io::Error::other("the load stopped").into();
            let making = scope
                .spawn(move || steps(self.dataset, &mut |step| sender.send(step).map_err(stopped)));
            for step in receiver {
                self.send(&step)?;
                if let Step::Bulk { writes, .. } = step {
                    progress(writes.end - writes.start);
                }
            }
            Ok::<_, LoadError>(making.join().expect("making steps does not panic")?)
        })?;
        if self.dataset.write_count() >= FEWEST_WRITES_TO_SETTLE {
            self.settle()?;
        }
        Ok(())
    }

    fn send(&self, step: &Step) -> Result<(), LoadError> {
        let endpoint = match step {
            // `serve` builds its whole index again at each refresh, and only notes a flush.
            Step::Cut if self.server.is_tiebreak() => "_flush",
            _ => step.path(),
        };
        let path = format!("{}/{endpoint}", self.index);
        let call = Call::new("POST", &path);
        let Step::Bulk { body, writes } = step else {
            let shards = &self.client.send::<Value>(call, MERGE_TIMEOUT)?["_shards"];
            return match shards["failed"].as_u64() {
                Some(0) => Ok(()),
                _ => Err(LoadError::Failed(format!(
                    "{} failed: {}",
                    step.path(),
                    root_cause(&shards["failures"][0]["reason"])
                ))),
            };
        };
        let lines_an_item = if writes.is_empty() { 1 } else { 2 };
        let (mut rest, mut writes, mut waits) = (body.as_str(), writes.clone(), back_off());
        let mut is_retry = false;
        loop {
            let reply =
                uninterrupted(|| self.client.send(Call { body: rest, ..call }, WRITE_TIMEOUT))?;
            let item_count = rest.lines().count() / lines_an_item;
            let Some(busy) = self.first_busy_item(&reply, item_count, &writes, is_retry)? else {
                return Ok(());
            };
            // Everything from there on goes again, so that no older version overtakes a newer.
            let done = rest.split_inclusive('\n').take(busy * lines_an_item);
            rest = &rest[done.map(str::len).sum()..];
            writes.start = writes.end.min(writes.start + busy as u64);
            is_retry = true;
            let gave_up = || LoadError::Failed("the cluster keeps answering 429 to writes".into());
            thread::sleep(waits.next().ok_or_else(gave_up)?);
        }
    }

    /// The first item that the cluster was too busy for. Any other failed item is an error.
    fn first_busy_item(
        &self,
        reply: &BulkReply,
        item_count: usize,
        writes: &Range<u64>,
        is_retry: bool,
    ) -> Result<Option<usize>, LoadError> {
        if reply.items.len() != item_count {
            let cause = format!("the reply to a bulk of {item_count} lacks items");
            return Err(LoadError::Failed(cause));
        }
        for (place, Item::Index(outcome) | Item::Delete(outcome)) in reply.items.iter().enumerate()
        {
            match outcome.status {
                200..300 => {}
                // The first attempt deleted it.
                404 if is_retry && writes.is_empty() => {}
                429 => return Ok(Some(place)),
                _ => {
                    let write = writes.clone().nth(place);
                    let origin =
                        write.map_or("a delete".into(), |write| self.dataset.origin(write));
                    let cause = outcome
                        .error
                        .as_ref()
                        .map_or_else(|| format!("status {}", outcome.status), root_cause);
                    return Err(LoadError::Failed(format!("{origin} was refused: {cause}")));
                }
            }
        }
        Ok(None)
    }

    /// Waits for merges and commits the index, so that neither happens while it is timed.
    fn settle(&self) -> Result<(), LoadError> {
        let started = Instant::now();
        let is_merging = || self.statistics()["merges"]["current"].as_u64() > Some(0);
        while is_merging() && started.elapsed() < MERGE_TIMEOUT {
            thread::sleep(Duration::from_millis(250));
        }
        self.client.fetch(Call::new("POST", &format!("{}/_flush", self.index)), MERGE_TIMEOUT)?;
        self.send(&Step::Refresh)
    }

    /// `null` from a server that keeps none, or does not show them to this user.
    pub fn statistics(&self) -> Value {
        let sizes = if self.server.is_tiebreak() { "" } else { "?include_segment_file_sizes=true" };
        let path = format!("{}/_stats/store,segments,merge{sizes}", self.index);
        let reply = self.client.send::<Value>(Call::new("GET", &path), WRITE_TIMEOUT);
        reply.map(|json| json["_all"]["primaries"].clone()).unwrap_or_default()
    }
}
