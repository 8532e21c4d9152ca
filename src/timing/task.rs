//! An operation whose answers have been checked on one target. Nothing else can be timed.

use tiebreak_model::{
    AggregationResult, Answer, Promises, Response, Search, SearchError, Searcher, Total,
};

/// The requests of an operation, each with the gist of its checked answer.
#[derive(Clone, Debug)]
pub struct Task {
    /// For each variant, its pages.
    variants: Vec<Vec<Page>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Page {
    search: Search,
    promises: Promises,
    gist: Gist,
}

/// Why a request that was once answered rightly yields no time.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SampleError {
    #[error("while it was timed: {0}")]
    Search(#[from] SearchError),
    #[error("while it was timed, shard {0} gave no answer")]
    Partial(u32),
    #[error("while it was timed, the answer changed from the one that was checked")]
    Changed,
}

impl Page {
    pub(crate) fn new(search: Search, checked: &Response, promises: Promises) -> Self {
        let gist = Gist::of(checked, promises);
        Self { search, promises, gist }
    }

    fn time(&self, answer: Result<Answer, SearchError>) -> Result<u64, SampleError> {
        let Answer { response, took_nanos, .. } = answer?;
        if let Some(failure) = response.failed_shards.first() {
            return Err(SampleError::Partial(failure.shard));
        }
        match Gist::of(&response, self.promises) == self.gist {
            true => Ok(took_nanos),
            false => Err(SampleError::Changed),
        }
    }
}

impl Task {
    pub(crate) fn new(variants: Vec<Vec<Page>>) -> Self {
        Self { variants }
    }

    pub fn variant_count(&self) -> usize {
        self.variants.len()
    }

    /// Runs every page of one variant, and returns the time that the target reports for them.
    /// Successive turns rotate through the variants.
    pub fn sample(&self, searcher: &dyn Searcher, turn: usize) -> Result<u64, SampleError> {
        let pages = &self.variants[turn % self.variants.len()];
        pages.iter().map(|page| page.time(searcher.search(&page.search))).sum()
    }

    /// One sample of each variant, `count` times over, with no pause between them.
    pub fn passes(&self, searcher: &dyn Searcher, count: usize) -> Result<Vec<u64>, SampleError> {
        let variants = || (0..count).flat_map(|_| &self.variants);
        let searches: Vec<_> = variants().flatten().map(|page| &page.search).collect();
        let mut pages = variants().flatten();
        let mut times = Vec::with_capacity(searches.len());
        searcher.search_each(&searches, &mut |answer| {
            times.extend(pages.next().map(|page| page.time(answer)));
        });
        assert_eq!(times.len(), searches.len(), "each search gets an answer");
        let mut times = times.into_iter();
        variants().map(|pages| times.by_ref().take(pages.len()).sum()).collect()
    }
}

/// What all right answers to a request share. The oracle is gone by the time of timing, and tie
/// order, lower bounds and the last digits of sums may rightly differ between repeats.
#[derive(Clone, Debug, PartialEq)]
struct Gist {
    hit_count: usize,
    /// Empty unless the target promises the order of ties.
    ids: Vec<String>,
    exact_total: Option<u64>,
    /// Of each top-level aggregation: its buckets and the documents in them.
    buckets: Vec<(usize, u64)>,
}

impl Gist {
    fn of(response: &Response, promises: Promises) -> Self {
        let ordered = response.hits.iter().filter(|_| promises.addresses);
        Self {
            hit_count: response.hits.len(),
            ids: ordered.map(|hit| hit.id.clone()).collect(),
            exact_total: match response.total {
                Some(Total::Exact(total)) => Some(total),
                _ => None,
            },
            buckets: response.aggregations.iter().map(bucket_totals).collect(),
        }
    }
}

fn bucket_totals(result: &AggregationResult) -> (usize, u64) {
    match result {
        AggregationResult::Value(_) | AggregationResult::Count(_) => (0, 0),
        AggregationResult::Stats(stats) => (0, stats.count),
        AggregationResult::Buckets(buckets)
        | AggregationResult::AutoBuckets { buckets, .. }
        | AggregationResult::Terms { buckets, .. } => {
            let counts = buckets.iter().map(|bucket| bucket.doc_count);
            (buckets.len(), counts.fold(0, u64::wrapping_add))
        }
        AggregationResult::Significant { buckets, doc_count, .. } => (buckets.len(), *doc_count),
    }
}
