//! Runs one request over all shards.
//!
//! 1. With global statistics, it sums each scored term's counts over the shards.
//! 2. Each shard finds its best hits and counts its matches.
//! 3. It merges the hits, and fetches the source of the final page.
//! 4. It aggregates over the shards that answered. Exact buckets take several rounds (count,
//!    choose, descend), and each round runs on all those shards' segments in parallel.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use smallvec::SmallVec;
use tiebreak_model::limits::MAX_BUCKETS;
use tiebreak_model::{
    Bm25, Order, Request, Response, SearchError, ShardFailure, SortKey, Statistics, Total,
    TotalMode, Work,
};

use super::faults::{FaultyShard, ShardFault};
use super::shard::{Job, LocalShard, Shard, ShardAnswer, scored_query};
use super::{SplitSet, hybrid};
use crate::Switches;
use crate::aggs::{Aggregator, Stopped};
use crate::hits::{HitOrder, TopK, fetch};
use crate::index::{Index, Segment};
use crate::parallel::Waves;
use crate::query::TermStatistics;

type Outcome = Result<ShardAnswer, ShardFailure>;

/// The merged answers of the shards that gave one, and the failures of the rest.
#[derive(Default)]
struct Answers {
    all: ShardAnswer,
    failed_shards: Vec<ShardFailure>,
}

pub struct Coordinator {
    index: Index,
    shards: Vec<(u32, Arc<dyn Shard>)>,
}

impl Coordinator {
    pub fn new(index: Index, faults: &[ShardFault]) -> Self {
        let shard = |number| -> (u32, Arc<dyn Shard>) {
            let shard = LocalShard { index: index.clone(), number };
            match faults.iter().find(|fault| fault.shard == number) {
                Some(fault) => (number, Arc::new(FaultyShard { shard, kind: fault.kind })),
                None => (number, Arc::new(shard)),
            }
        };
        Self { shards: (0..index.mapping().shards).map(shard).collect(), index }
    }

    pub fn search(
        &self,
        request: &Request,
        switches: Switches,
    ) -> Result<(Response, Work), SearchError> {
        let index = &*self.index.0;
        if request.bm25 != Bm25::Lucene {
            return Err(SearchError::Unsupported(
                "the engine scores by Lucene's BM25, not tantivy's".into(),
            ));
        }
        let deadline = request.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let global = scored_query(request).filter(|_| request.statistics == Statistics::Global);
        let mut job = Job {
            bar: None,
            order: HitOrder::new(request, index),
            statistics: global.map(|query| {
                Arc::new(TermStatistics::gather(query, &index.mapping, index.segments.iter()))
            }),
            switches,
        };
        let answers = match deadline {
            Some(deadline) => self.scatter_until(request, &job, deadline),
            None => self.scatter(request, &mut job),
        };
        // Aggregating gets as long again as the shards had, so that one slow shard cannot void it.
        let deadline = request.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        match self.gather(request, &job, answers, deadline) {
            Err(Stopped::Deadline) => self.gather(request, &job, Answers::of(self.all_timed_out()), None),
            gathered => gathered,
        }
        .map_err(|_| {
            SearchError::Refused(format!(
                "the response would have more than {MAX_BUCKETS} buckets: use a coarser interval or a smaller size"
            ))
        })
    }

    /// Asks the shards in waves, and tells each wave what the ones before have made it beat.
    fn scatter(&self, request: &Request, job: &mut Job) -> Answers {
        let (mut answers, mut left) = (Answers::default(), &self.shards[..]);
        let mut waves = if job.switches.split_pruning {
            Waves::gradual()
        } else {
            Waves::at_once(Duration::ZERO)
        };
        while !left.is_empty() {
            job.bar = answers.all.hits.as_ref().and_then(TopK::bar).cloned();
            let wave = waves.take(&mut left);
            let ask =
                |(number, shard): &(u32, Arc<dyn Shard>)| ask(*number, &**shard, request, job);
            waves.run(wave, ask, |outcome| answers.add(outcome));
        }
        answers
    }

    /// Gives each shard a thread of its own, which can be left behind when the deadline comes.
    fn scatter_until(&self, request: &Request, job: &Job, deadline: Instant) -> Answers {
        let (sender, receiver) = mpsc::channel();
        let shared = Arc::new((request.clone(), job.clone()));
        for (number, shard) in self.shards.iter().cloned() {
            let (sender, shared) = (sender.clone(), shared.clone());
            // Sending fails only when the answer is too late to be wanted.
            std::thread::spawn(move || {
                sender.send((number, ask(number, &*shard, &shared.0, &shared.1))).is_ok()
            });
        }
        drop(sender);
        let mut outcomes = self.all_timed_out();
        while let Ok((number, outcome)) =
            receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            outcomes[number as usize] = outcome;
        }
        Answers::of(outcomes)
    }

    fn all_timed_out(&self) -> Vec<Outcome> {
        let timed_out = |shard| {
            Err(ShardFailure { shard, timed_out: true, reason: "no answer by the deadline".into() })
        };
        self.shards.iter().map(|&(number, _)| timed_out(number)).collect()
    }

    fn gather(
        &self,
        request: &Request,
        job: &Job,
        Answers { mut all, failed_shards }: Answers,
        deadline: Option<Instant>,
    ) -> Result<(Response, Work), Stopped> {
        let index = &*self.index.0;
        let mut response = Response { failed_shards, ..Response::default() };
        let answered = |segment: &&Segment| {
            response.failed_shards.iter().all(|failure| failure.shard != segment.shard())
        };
        let segments: SmallVec<[&Segment; 16]> = index.segments.iter().filter(answered).collect();

        let best = match &request.retrieval {
            Some(retrieval) => hybrid::rank(retrieval, all.hits, all.neighbours, &job.order, index),
            None => all.hits.map(|top| top.into_sorted_from(request.from)).unwrap_or_default(),
        };
        let count = if request.retrieval.is_some() { best.len() as u64 } else { all.count };
        response.total = match request.total {
            TotalMode::UpTo(limit) if count > limit => Some(Total::AtLeast(limit)),
            TotalMode::Exact | TotalMode::UpTo(_) => Some(Total::Exact(count)),
            TotalMode::LowerBound => Some(Total::AtLeast(best.len() as u64)),
            TotalMode::Omit => None,
        };
        let by_score =
            request.size > 0 && request.sort.first() == Some(&SortKey::Score(Order::Desc));
        response.max_score =
            all.max_score.or(best.first().filter(|_| by_score).map(|(best, _)| best.score));
        let page =
            &best[request.from.min(best.len())..(request.from + request.size).min(best.len())];
        response.hits = fetch(page, &job.order, request, index);

        let mut work = all.work;
        if !request.aggregations.is_empty() {
            let aggregator = Aggregator::new(index, &segments, job.switches, deadline);
            let (results, done) = aggregator.run(&request.query, &request.aggregations)?;
            response.aggregations = results;
            work += done;
            all.counted_splits.extend(segments.iter().map(|segment| segment.split));
        }
        let mut splits = SplitSet::default();
        splits.extend(segments.iter().map(|segment| segment.split));
        all.counted_splits.add_all(&all.searched_splits);
        work.splits_searched = all.searched_splits.count();
        work.splits_counted = all.counted_splits.count() - work.splits_searched;
        work.splits_skipped = splits.count() - all.counted_splits.count();
        Ok((response, work))
    }
}

/// A shard that panics fails alone. Searching changes nothing, so nothing is left half done.
fn ask(number: u32, shard: &dyn Shard, request: &Request, job: &Job) -> Outcome {
    let outcome =
        catch_unwind(AssertUnwindSafe(|| shard.search(request, job))).unwrap_or_else(|panic| {
            let message = panic
                .downcast_ref::<&str>()
                .copied()
                .or(panic.downcast_ref::<String>().map(String::as_str));
            Err(format!("panicked: {}", message.unwrap_or("no message")))
        });
    outcome.map_err(|reason| ShardFailure { shard: number, timed_out: false, reason })
}

impl Answers {
    fn of(outcomes: Vec<Outcome>) -> Self {
        let mut answers = Self::default();
        outcomes.into_iter().for_each(|outcome| answers.add(outcome));
        answers
    }

    fn add(&mut self, outcome: Outcome) {
        match outcome {
            Ok(answer) => self.all.merge(answer),
            Err(failure) => self.failed_shards.push(failure),
        }
    }
}

impl ShardAnswer {
    fn merge(&mut self, other: Self) {
        for (own, other) in [(&mut self.hits, other.hits), (&mut self.neighbours, other.neighbours)]
        {
            match (own, other) {
                (Some(own), Some(other)) => own.merge(other),
                (own @ None, other) => *own = other,
                (Some(_), None) => {}
            }
        }
        self.count += other.count;
        self.max_score = self.max_score.into_iter().chain(other.max_score).reduce(f32::max);
        self.work += other.work;
        self.searched_splits.add_all(&other.searched_splits);
        self.counted_splits.add_all(&other.counted_splits);
    }
}
