//! Measures how often the gate cries wolf, and how often it catches a known slowdown.

use std::hint;
use std::sync::mpsc::{self, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::ensure;
use tiebreak_model::{Answer, Receive, Search, SearchError, Searcher};
use tiebreak_reports::{Gate, GateRow, GateVerdict};

use super::Settings;
use crate::exit::SetupError;
use crate::session::Session;

/// Makes the candidate spin after each request of one operation.
#[derive(Clone, Copy, Debug)]
pub struct Slowdown {
    pub operation: usize,
    /// Of the request's own time.
    pub share: f64,
}

pub(super) struct Slowed<'a> {
    pub inner: &'a dyn Searcher,
    pub share: f64,
}

impl Searcher for Slowed<'_> {
    fn search(&self, search: &Search) -> Result<Answer, SearchError> {
        self.inner.search(search).map(|answer| self.spin(answer))
    }

    fn search_each(&self, searches: &[&Search], receive: &mut Receive) {
        (self.inner)
            .search_each(searches, &mut |answer| receive(answer.map(|answer| self.spin(answer))));
    }
}

impl Slowed<'_> {
    fn spin(&self, mut answer: Answer) -> Answer {
        let wait = Duration::from_nanos(answer.took_nanos).mul_f64(self.share);
        let started = Instant::now();
        let mut spun = Duration::ZERO;
        while spun < wait {
            spun = started.elapsed();
        }
        answer.took_nanos += spun.as_nanos() as u64;
        answer
    }
}

/// One gate of a target against itself.
pub struct Trial {
    /// The verdict on the slowed operation.
    pub slowed: Option<GateRow>,
    /// The rows that were not slowed and were called slower.
    pub false_alarms: Vec<String>,
    pub inconclusive: usize,
    pub took: Duration,
}

impl Trial {
    /// Times a verified session from the start, beside a spinning thread if it is to be `busy`.
    pub fn run(session: &mut Session, settings: Settings, busy: bool) -> anyhow::Result<Self> {
        for result in &mut session.run.results {
            result.samples_nanos.clear();
        }
        let started = Instant::now();
        let (running, finished) = mpsc::channel::<()>();
        let spinner = thread::spawn(move || {
            while busy && finished.try_recv() == Err(TryRecvError::Empty) {
                hint::spin_loop();
            }
        });
        let gate = super::measure(session, settings);
        drop(running);
        spinner.join().expect("spinning does not panic");
        let Gate { mut verdicts, .. } = gate?;
        let faulty = verdicts.iter().any(|row| row.verdict < GateVerdict::Slower);
        ensure!(!faulty, SetupError("the target does not agree with itself".into()));

        let slowed = settings.slowdown.map(|slowdown| verdicts.remove(slowdown.operation));
        let called = |verdict| verdicts.iter().filter(move |row| row.verdict == verdict);
        Ok(Self {
            slowed,
            false_alarms: called(GateVerdict::Slower).map(|row| row.name.clone()).collect(),
            inconclusive: called(GateVerdict::Inconclusive).count(),
            took: started.elapsed(),
        })
    }

    pub fn caught(&self) -> bool {
        (self.slowed.as_ref()).is_some_and(|row| row.verdict == GateVerdict::Slower)
    }
}
