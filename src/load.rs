//! Operations under load: several clients at once, or arrivals at a fixed rate.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use tiebreak_reports::LoadResult;

use crate::exit::SetupError;
use crate::progress::Step;
use crate::session::Session;
use crate::timing::{Contender, SampleError};

#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub clients: usize,
    /// Arrivals a second. Without it, each client sends again as soon as it has its answer.
    pub rate: Option<u32>,
    /// For each operation on each target.
    pub duration: Duration,
}

struct Traffic {
    latencies_nanos: Vec<u64>,
    answered: u64,
    elapsed: Duration,
}

impl Load {
    /// Puts each checked operation under load, on one target at a time.
    pub fn apply(self, session: &mut Session) -> Result<(), SetupError> {
        let slots = 0..session.run.results.len();
        let step = Step::new("Applying load", slots.len() as u64);
        for slot in slots {
            step.show(&session.run.results[slot].operation);
            match session.contender(slot).map(|contender| self.drive(contender)) {
                None => {}
                Some(Err(error)) => session.disqualify(slot, error)?,
                Some(Ok(traffic)) => {
                    let result = &session.run.results[slot];
                    let load = LoadResult {
                        clients: self.clients,
                        rate: self.rate,
                        answered: traffic.answered,
                        elapsed_nanos: traffic.elapsed.as_nanos() as u64,
                        ..LoadResult::new(result, traffic.latencies_nanos)
                    };
                    session.run.loads.push(load);
                }
            }
            step.advance(1);
        }
        step.finish("done");
        Ok(())
    }

    fn drive(self, contender: Contender) -> Result<Traffic, SampleError> {
        contender.warm()?;
        let next_turn = AtomicU64::new(0);
        let started = Instant::now();
        let clients: Vec<_> = thread::scope(|scope| {
            let start = |_| scope.spawn(|| self.client(contender, started, &next_turn));
            let running: Vec<_> = (0..self.clients).map(start).collect();
            running.into_iter().map(|client| client.join().expect("a client panicked")).collect()
        });
        let elapsed = started.elapsed().max(self.duration);
        let mut latencies_nanos = clients.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
        let answered = latencies_nanos.len() as u64;
        // Arrivals that no client got to have waited until the end at least. Leaving them out would
        // flatter a target that cannot keep up.
        let unsent =
            (answered..).map_while(|turn| self.due(turn).filter(|&due| due < self.duration));
        latencies_nanos.extend(unsent.map(|due| (elapsed - due).as_nanos() as u64));
        Ok(Traffic { latencies_nanos, answered, elapsed })
    }

    fn client(
        self,
        contender: Contender,
        started: Instant,
        next_turn: &AtomicU64,
    ) -> Result<Vec<u64>, SampleError> {
        let mut latencies_nanos = Vec::new();
        while started.elapsed() < self.duration {
            let turn = next_turn.fetch_add(1, Ordering::Relaxed);
            let due = self.due(turn).unwrap_or_else(|| started.elapsed());
            if self.rate.is_some() && due >= self.duration {
                break;
            }
            thread::sleep(due.saturating_sub(started.elapsed()));
            contender.sample(turn as usize)?;
            latencies_nanos.push(started.elapsed().saturating_sub(due).as_nanos() as u64);
        }
        Ok(latencies_nanos)
    }

    /// When an arrival is scheduled, counted from the start. Its latency runs from then.
    fn due(self, turn: u64) -> Option<Duration> {
        Some(Duration::from_secs(turn) / self.rate?)
    }
}

#[cfg(test)]
mod tests {
    use tiebreak_model::{Answer, Search, SearchError, Searcher};

    use super::*;
    use crate::timing::tests::{Echo, task};

    const SERVICE: Duration = Duration::from_millis(10);

    struct Sleepy(Echo);

    impl Searcher for Sleepy {
        fn search(&self, search: &Search) -> Result<Answer, SearchError> {
            thread::sleep(SERVICE);
            self.0.search(search)
        }
    }

    fn drive(right_answers: u64) -> Result<Traffic, SampleError> {
        let load = Load { clients: 1, rate: Some(1000), duration: SERVICE * 20 };
        let (searcher, task) = (Sleepy(Echo::right_for(right_answers)), task(&[&[1]]));
        load.drive(Contender { warm_up: Duration::ZERO, ..Contender::new(&searcher, &task) })
    }

    #[test]
    fn a_target_that_cannot_keep_up_is_charged_for_the_queue() {
        let traffic = drive(u64::MAX).unwrap();
        assert!(traffic.answered <= 20);
        assert_eq!(traffic.latencies_nanos.len(), 200, "every arrival counts");
        // Sleeps only ever run long, so this holds on any machine.
        let longest = traffic.latencies_nanos.iter().max().unwrap();
        assert!(Duration::from_nanos(*longest) >= SERVICE * 18);
    }

    #[test]
    fn a_wrong_answer_under_load_gives_no_latency() {
        assert_eq!(drive(1).err(), Some(SampleError::Changed));
    }
}
