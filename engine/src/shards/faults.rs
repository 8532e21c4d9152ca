//! Shards that misbehave on purpose, to show and test what the coordinator does about them.

use std::time::Duration;

use tiebreak_model::Request;

use super::shard::{Job, Shard, ShardAnswer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShardFault {
    pub shard: u32,
    pub kind: FaultKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// Waits this long before it searches.
    Delay(Duration),
    Error,
    Panic,
}

pub struct FaultyShard<S> {
    pub shard: S,
    pub kind: FaultKind,
}

impl<S: Shard> Shard for FaultyShard<S> {
    fn search(&self, request: &Request, job: &Job) -> Result<ShardAnswer, String> {
        match self.kind {
            FaultKind::Delay(delay) => std::thread::sleep(delay),
            FaultKind::Error => return Err("injected failure".into()),
            // Unwinds as any panic does, without the hook that would print it.
            FaultKind::Panic => std::panic::resume_unwind(Box::new("injected panic")),
        }
        self.shard.search(request, job)
    }
}
