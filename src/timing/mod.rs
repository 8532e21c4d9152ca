//! The timing loop: warm each target until it is steady, then interleave them in short slices.

mod task;

use std::time::{Duration, Instant};

use rand::Rng;
use rand::seq::SliceRandom;
use tiebreak_model::Searcher;
use tiebreak_reports::stats;

pub(crate) use task::Page;
pub use task::{SampleError, Task};

/// The shortest warm-up for native code in this process.
pub const NATIVE_WARM_UP: Duration = Duration::from_millis(15);
/// Fewer rounds give no useful interval, and more add little.
const ROUNDS: (usize, usize) = (5, 20);
/// With the most rounds this supports a p99, and it keeps run files small.
const MOST_SAMPLES_IN_A_SLICE: usize = 64;
/// A window of the warm-up must be this much faster than all before it to count as progress.
const WARMING_GAIN: f64 = 0.03;
/// The fewest and the most windows in a warm-up.
const WARM_UP_WINDOWS: (u32, u32) = (3, 15);

/// Samples in nanoseconds, one list for each slice.
pub type Slices = Vec<Vec<u64>>;

/// A checked operation on the target that it was checked on.
#[derive(Clone, Copy)]
pub struct Contender<'a> {
    pub searcher: &'a dyn Searcher,
    pub task: &'a Task,
    /// The shortest warm-up. It lasts up to five times as long while the times keep falling.
    pub warm_up: Duration,
}

impl<'a> Contender<'a> {
    /// With a warm-up that suits native code in this process.
    pub fn new(searcher: &'a dyn Searcher, task: &'a Task) -> Self {
        let warm_up = NATIVE_WARM_UP;
        Self { searcher, task, warm_up }
    }

    pub fn sample(&self, turn: usize) -> Result<u64, SampleError> {
        self.task.sample(self.searcher, turn)
    }

    pub fn passes(&self, count: usize) -> Result<Vec<u64>, SampleError> {
        self.task.passes(self.searcher, count)
    }

    /// Runs until two windows in a row bring no gain, and returns the wall time of one pass through
    /// the variants.
    pub fn warm(&self) -> Result<Duration, SampleError> {
        let (fewest, most) = WARM_UP_WINDOWS;
        let window = self.warm_up / fewest;
        // The first pass reads the index in, and says nothing of the later ones.
        self.passes(1)?;
        let started = Instant::now();
        let (mut best_nanos, mut steady_windows) = (f64::INFINITY, 0);
        let mut best_cost = Duration::MAX;
        while steady_windows + 1 < fewest {
            let opened = Instant::now();
            let mut passes = Vec::new();
            while passes.is_empty() || opened.elapsed() < window {
                passes.push(self.passes(1)?.iter().sum());
            }
            best_cost = best_cost.min(opened.elapsed() / passes.len() as u32);
            let median = stats::quantile(&passes, 0.5).unwrap_or_default();
            let gained = median < best_nanos * (1.0 - WARMING_GAIN);
            steady_windows = if gained { 0 } else { steady_windows + 1 };
            best_nanos = best_nanos.min(median);
            if started.elapsed() >= window * most {
                break;
            }
        }
        Ok(best_cost)
    }
}

/// Times the contenders side by side, spending about `budget` on each after its warm-up.
///
/// Each round gives every contender one slice, in random order, so that the machine's drift falls
/// on all alike. A contender that fails drops out, and the others go on.
pub fn interleave(
    contenders: &[Contender],
    budget: Duration,
    rng: &mut impl Rng,
) -> Vec<Result<Slices, SampleError>> {
    let costs: Vec<_> = contenders.iter().map(Contender::warm).collect();
    let affordable = |time: Duration, cost: &Duration| time.div_duration_f64(*cost) as usize;
    let slowest = costs.iter().flatten().max();
    let rounds = slowest.map_or(0, |cost| affordable(budget, cost));
    let rounds = rounds.clamp(ROUNDS.0, ROUNDS.1);

    let mut runners: Vec<_> = std::iter::zip(contenders, costs)
        .map(|(&contender, cost)| {
            // Variants may differ in cost, so slices compare only if each holds them all equally.
            let variants = contender.task.variant_count();
            let passes = affordable(budget / rounds as u32, &cost?);
            let passes = passes.min(MOST_SAMPLES_IN_A_SLICE / variants).max(1);
            Ok(Runner { contender, passes, slices: Vec::new() })
        })
        .collect();
    let mut order: Vec<usize> = (0..runners.len()).collect();
    for _ in 0..rounds {
        order.shuffle(rng);
        for &index in &order {
            if let Ok(Err(error)) = runners[index].as_mut().map(Runner::run_slice) {
                runners[index] = Err(error);
            }
        }
    }
    let finish = |runner: Result<Runner, _>| runner.map(|runner| runner.slices);
    runners.into_iter().map(finish).collect()
}

struct Runner<'a> {
    contender: Contender<'a>,
    /// Through the variants, in each slice.
    passes: usize,
    slices: Slices,
}

impl Runner<'_> {
    fn run_slice(&mut self) -> Result<(), SampleError> {
        // The last contender has emptied the processor's caches. That is lost in a request that
        // fills a slice, and would be the tail of a short one.
        if self.passes > 1 {
            self.contender.passes(1)?;
        }
        self.slices.push(self.contender.passes(self.passes)?);
        Ok(())
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use std::sync::atomic::{AtomicU64, Ordering};

    use rand::SeedableRng;
    use rand_chacha::ChaCha8Rng;
    use tiebreak_model::*;

    use super::*;

    /// Reports the number in the request as its time, and changes its total after some requests.
    pub struct Echo {
        pub right_answers: AtomicU64,
    }

    impl Echo {
        pub fn right_for(requests: u64) -> Self {
            let right_answers = AtomicU64::new(requests);
            Self { right_answers }
        }
    }

    impl Searcher for Echo {
        fn search(&self, search: &Search) -> Result<Answer, SearchError> {
            let spend = |left: u64| left.checked_sub(1);
            let spent =
                (self.right_answers).fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend);
            Ok(Answer {
                response: Response {
                    total: spent.is_err().then_some(Total::Exact(1)),
                    ..Response::default()
                },
                took_nanos: search.body.as_u64().unwrap(),
                work: None,
            })
        }
    }

    pub fn task(variants: &[&[u64]]) -> Task {
        let page = |&nanos: &u64| {
            Page::new(Search::new(nanos.into()), &Response::default(), Promises::ALL)
        };
        Task::new(variants.iter().map(|pages| pages.iter().map(page).collect()).collect())
    }

    fn time(searchers: &[Echo], task: &Task, budget: Duration) -> Vec<Result<Slices, SampleError>> {
        let contender =
            |searcher| Contender { warm_up: Duration::ZERO, ..Contender::new(searcher, task) };
        let contenders: Vec<_> =
            searchers.iter().map(|searcher| contender(searcher as _)).collect();
        interleave(&contenders, budget, &mut ChaCha8Rng::seed_from_u64(1))
    }

    #[test]
    fn every_variant_is_sampled_equally_with_its_pages_summed() {
        let task = task(&[&[1], &[2, 3], &[7], &[9]]);
        for budget in [Duration::ZERO, Duration::from_millis(20)] {
            let timed = time(&[Echo::right_for(u64::MAX)], &task, budget);
            let samples = timed[0].as_ref().unwrap().concat();
            for nanos in [1, 5, 7, 9] {
                let share = samples.iter().filter(|&&sample| sample == nanos).count();
                assert_eq!(share * 4, samples.len());
            }
        }
    }

    #[test]
    fn a_target_that_turns_wrong_loses_its_samples_and_stops_no_other() {
        let searchers = [Echo::right_for(3), Echo::right_for(u64::MAX)];
        let timed = time(&searchers, &task(&[&[1]]), Duration::ZERO);
        assert_eq!(timed, [Err(SampleError::Changed), Ok(vec![vec![1]; 5])]);
    }
}
