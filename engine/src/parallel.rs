//! Uses every core for large jobs, and only the calling thread for small ones.
//!
//! Waking a thread costs tens of microseconds, more than many whole requests take. So the caller
//! starts alone and calls for help once its own pace shows that enough is left. Which thread takes
//! an item therefore varies; callers make sure that neither answers nor work counters depend on it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// The least remaining work that repays waking other threads.
const WORTH_SHARING: Duration = Duration::from_micros(200);
/// The first items find the caches cold, so a pace is not taken from less work than this.
const LEAST_MEASURED: Duration = Duration::from_micros(10);

/// Decides how long the calling thread works alone.
struct Pacer {
    /// What one item is expected to take, or zero if that is unknown.
    pace: Duration,
    done: u32,
    started: Option<Instant>,
    /// The items that may come after those at hand.
    later: usize,
}

impl Pacer {
    fn new(pace: Duration) -> Self {
        Self { pace, done: 0, started: None, later: 0 }
    }

    /// Visits items in order until the rest are worth sharing, and gives those.
    #[inline]
    fn work_alone<'t, T>(&mut self, mut items: &'t [T], mut visit: impl FnMut(&T)) -> &'t [T] {
        while let [item, rest @ ..] = items {
            // The clock is read after 1, 2, 4, … items, and then after every 16.
            if !rest.is_empty() && self.is_due() {
                let elapsed = self.started.map(|started| started.elapsed());
                let measured = elapsed.filter(|&elapsed| elapsed >= LEAST_MEASURED);
                self.pace = measured.map_or(self.pace, |elapsed| elapsed / self.done);
            }
            if !rest.is_empty() && self.repays_sharing(items.len()) {
                self.started = None;
                break;
            }
            // A last item cannot be shared, so its pace is not worth a look at the clock.
            if self.started.is_none() && self.later + rest.len() > 1 {
                (self.started, self.done) = (Some(Instant::now()), 0);
            }
            visit(item);
            (items, self.done) = (rest, self.done + 1);
        }
        items
    }

    /// A thread that is woken for one wave is still awake for the next, so later items count too.
    fn repays_sharing(&self, items: usize) -> bool {
        let nanos = |items: usize| self.pace.as_nanos() * items as u128;
        nanos(items + self.later.min(4 * items)) >= WORTH_SHARING.as_nanos()
    }

    fn is_due(&self) -> bool {
        self.done.is_power_of_two() || self.done.is_multiple_of(16)
    }
}

/// Runs `step` on every item, and returns the state of each thread that took part. The calling
/// thread works on `own`.
pub fn fold<T: Sync, S: Send>(
    items: &[T],
    mut own: S,
    new_state: impl Fn() -> S + Sync,
    step: impl Fn(&mut S, &T) + Sync,
) -> Vec<S> {
    match Pacer::new(Duration::ZERO).work_alone(items, |item| step(&mut own, item)) {
        [] => vec![own],
        rest => share(rest, own, new_state, step),
    }
}

fn share<T: Sync, S: Send>(
    rest: &[T],
    mut own: S,
    new_state: impl Fn() -> S + Sync,
    step: impl Fn(&mut S, &T) + Sync,
) -> Vec<S> {
    let threads = rayon::current_num_threads().min(rest.len());
    let batch = (rest.len() / (threads * 16)).max(1);
    let next = AtomicUsize::new(0);
    let drain = |state: &mut S| {
        while let Some(items) = rest.chunks(batch).nth(next.fetch_add(1, Ordering::Relaxed)) {
            items.iter().for_each(|item| step(state, item));
        }
    };
    let states = Mutex::new(Vec::new());
    rayon::in_place_scope(|scope| {
        for _ in 1..threads {
            scope.spawn(|_| {
                let mut state = new_state();
                drain(&mut state);
                states.lock().expect("nothing panics under this lock").push(state);
            });
        }
        drain(&mut own);
    });
    let mut states = states.into_inner().expect("nothing panics under this lock");
    states.push(own);
    states
}

/// Applies `apply` to every item, keeping their order. `pace` is what one item is expected to take,
/// or zero if that is unknown.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    pace: Duration,
    apply: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let mut results = Vec::with_capacity(items.len());
    Waves::at_once(pace).run(items, apply, |result| results.push(result));
    results
}

/// Hands out segments or shards in waves of 1, 2, 4, and so on.
///
/// The items of a wave all start from what the waves before found, never from each other. That
/// costs a little pruning, and in return they can run in parallel with the same work counters
/// whichever thread finishes first.
pub struct Waves {
    size: usize,
    pacer: Pacer,
}

impl Waves {
    pub fn gradual() -> Self {
        Self { size: 1, pacer: Pacer::new(Duration::ZERO) }
    }

    /// A single wave, for work that cannot stop early. `pace` is as for [`map`].
    pub fn at_once(pace: Duration) -> Self {
        Self { size: usize::MAX, pacer: Pacer::new(pace) }
    }

    pub fn take<'t, T>(&mut self, left: &mut &'t [T]) -> &'t [T] {
        let wave;
        (wave, *left) = left.split_at(self.size.min(left.len()));
        self.pacer.later = left.len();
        self.size = self.size.saturating_mul(2);
        wave
    }

    /// Gives `receive` the result of each item, in their order.
    #[inline]
    pub fn run<T: Sync, R: Send>(
        &mut self,
        wave: &[T],
        apply: impl Fn(&T) -> R + Sync,
        mut receive: impl FnMut(R),
    ) {
        let rest = self.pacer.work_alone(wave, |item| receive(apply(item)));
        if rest.is_empty() {
            return;
        }
        let numbered: Vec<(usize, &T)> = rest.iter().enumerate().collect();
        let states = share(&numbered, Vec::new(), Vec::new, |results, &(at, item)| {
            results.push((at, apply(item)));
        });
        let mut results: Vec<(usize, R)> = states.into_iter().flatten().collect();
        results.sort_by_key(|&(at, _)| at);
        results.into_iter().for_each(|(_, result)| receive(result));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_is_taken_once_whatever_the_pace() {
        let items: Vec<u32> = (0..1_000).collect();
        for pace in [Duration::ZERO, Duration::from_secs(1)] {
            assert_eq!(map(&items, pace, |item| *item), items);
        }
    }
}
