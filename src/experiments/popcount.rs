//! Counting a filter's matches by popcount, against walking them. The engine has no switch for
//! this, so the two loops are run on its masks directly.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use serde::Deserialize;
use serde_json::json;
use tiebreak_engine::blocks::{BLOCK_DOCS, Mask, Span};
use tiebreak_model::{Answer, Response, Search, SearchError, Searcher, Total};
use tiebreak_workloads::Case;

use super::lab::{Lab, Setting, Specimen, Timed};

const STATUS: u32 = 200;

/// Answers the one request that its masks were made for, so that the judge can check the count.
struct Counter {
    masks: Arc<[Mask]>,
    count: fn(&Mask) -> u32,
}

/// The times of the walk and of the popcount.
pub fn time(lab: &mut Lab, logs: &Specimen) -> anyhow::Result<[Timed; 2]> {
    #[derive(Deserialize)]
    struct Line {
        status: u32,
    }
    let mut masks = vec![Mask::EMPTY; (logs.docs() as usize).div_ceil(BLOCK_DOCS)];
    let corpus = &logs.workload.dataset.corpus;
    corpus.read(0..logs.docs(), &mut |doc, source| {
        if serde_json::from_str(source).is_ok_and(|line: Line| line.status == STATUS) {
            masks[doc as usize / BLOCK_DOCS].insert(doc as u32);
        }
        Ok(())
    })?;
    let masks: Arc<[Mask]> = masks.into();
    let settings = [walk, Mask::count].map(|count| Setting {
        specimen: logs,
        searcher: Box::new(Counter { masks: masks.clone(), count }),
    });
    let body = json!({"size": 0, "track_total_hits": true, "query": {"term": {"status": STATUS}}});
    lab.time(&Case::new("popcount", body), settings)
}

fn walk(mask: &Mask) -> u32 {
    let mut count = 0;
    // Each doc id is produced, as an iterator would. Otherwise the compiler finds the popcount.
    mask.for_each(Span::root(BLOCK_DOCS as u32), |doc| {
        black_box(doc);
        count += 1;
    });
    count
}

impl Searcher for Counter {
    fn search(&self, _: &Search) -> Result<Answer, SearchError> {
        let started = Instant::now();
        let counts = black_box(&self.masks).iter().map(self.count);
        let total = black_box(counts.map(u64::from).sum());
        Ok(Answer {
            took_nanos: started.elapsed().as_nanos() as u64,
            response: Response { total: Some(Total::Exact(total)), ..Response::default() },
            work: None,
        })
    }
}
