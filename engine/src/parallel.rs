//! Uses every core for large jobs, and only the calling thread for small ones.
//!
//! Waking a thread costs tens of microseconds, more than many whole requests take. So the caller
//! starts alone and calls for help once its own pace shows that enough is left. Which thread takes
//! an item therefore varies; callers make sure that neither answers nor work counters depend on it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// The least remaining work that repays waking other threads.
const WORTH_SHARING: Duration = Duration::from_micros(120);

/// Runs `step` on every item, and returns the state of each thread that took part.
///
/// The calling thread works on `own`. `pace` is what one item is expected to take, or zero if that
/// is unknown.
pub fn fold<T: Sync, S: Send>(
    items: &[T],
    pace: Duration,
    mut own: S,
    new_state: impl Fn() -> S + Sync,
    step: impl Fn(&mut S, &T) + Sync,
) -> Vec<S> {
    let (started, mut pace, mut done) = (Instant::now(), pace, 0);
    while done < items.len() {
        let left = (items.len() - done) as u32;
        if left > 1 && pace * left >= WORTH_SHARING {
            break;
        }
        // The clock is read after 1, 2, 4, … items, and then after every 16.
        let batch = done.clamp(1, 16).min(left as usize);
        items[done..done + batch].iter().for_each(|item| step(&mut own, item));
        done += batch;
        if done < items.len() {
            pace = started.elapsed() / done as u32;
        }
    }
    let rest = &items[done..];
    if rest.is_empty() {
        return vec![own];
    }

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

/// Applies `apply` to every item, keeping their order.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    pace: Duration,
    apply: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    if items.len() < 2 {
        return items.iter().map(apply).collect();
    }
    let numbered: Vec<(usize, &T)> = items.iter().enumerate().collect();
    let states = fold(&numbered, pace, Vec::new(), Vec::new, |results, &(at, item)| {
        results.push((at, apply(item)));
    });
    let mut results: Vec<(usize, R)> = states.into_iter().flatten().collect();
    results.sort_by_key(|&(at, _)| at);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Hands out segments or shards in waves of 1, 2, 4, and so on.
///
/// The items of a wave all start from what the waves before found, never from each other. That
/// costs a little pruning, and in return they can run in parallel with the same work counters
/// whichever thread finishes first.
pub struct Waves {
    size: usize,
    pace: Duration,
}

impl Waves {
    pub fn gradual() -> Self {
        Self { size: 1, pace: Duration::ZERO }
    }

    /// A single wave, for work that cannot stop early. `pace` is as for [`fold`].
    pub fn at_once(pace: Duration) -> Self {
        Self { size: usize::MAX, pace }
    }

    pub fn take<'t, T>(&mut self, left: &mut &'t [T]) -> &'t [T] {
        let wave;
        (wave, *left) = left.split_at(self.size.min(left.len()));
        self.size = self.size.saturating_mul(2);
        wave
    }

    pub fn run<T: Sync, O: Send>(&mut self, wave: &[T], apply: impl Fn(&T) -> O + Sync) -> Vec<O> {
        let started = Instant::now();
        let results = map(wave, self.pace, apply);
        self.pace = started.elapsed() / wave.len() as u32;
        results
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
