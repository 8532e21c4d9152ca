//! Shrinks a failure's index and request in turn. Every step is confirmed on a fresh index.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::json;
use tiebreak_model::{LoadError, Target, TargetInfo};
use tiebreak_workloads::random::RandomIndex;

use super::shrink_index::{EDITS, editable, fine_edits, keep_docs};
use super::shrink_request;
use super::trial::{Failure, Loaded, Specimen};

/// Of a larger corpus only the start is tried.
const MOST_DOCS: u64 = 100_000;
/// Up to this many documents, each is tried on its own.
const FEW_DOCS: usize = 32;
/// A larger index that can lose none of this many pieces needs its size.
const MOST_PIECES: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Budget {
    loads: u32,
    time: Duration,
}

impl Budget {
    pub const FULL: Self = Self { loads: 150, time: Duration::from_secs(25) };
    /// For a failure that is still waiting when the hunt's time is up.
    pub const LEFT_OVER: Self = Self { loads: 150, time: Duration::from_secs(3) };
}

pub(super) struct Shrinker<'a> {
    target: &'a dyn Target,
    info: &'a TargetInfo,
    loads_left: u32,
    deadline: Instant,
    /// Different edits often lead to one case.
    tried: HashSet<blake3::Hash>,
}

/// The smallest failing case so far.
struct Best {
    index: RandomIndex,
    specimen: Specimen,
    /// `None` if it is the load that fails.
    loaded: Option<Loaded>,
}

impl<'a> Shrinker<'a> {
    pub fn new(target: &'a dyn Target, info: &'a TargetInfo, budget: Budget) -> Self {
        Self {
            target,
            info,
            loads_left: budget.loads,
            tried: HashSet::new(),
            deadline: Instant::now() + budget.time,
        }
    }

    /// `None` if a fresh index does not fail.
    pub fn shrink(mut self, specimen: &Specimen) -> Option<Specimen> {
        let whole = editable(&specimen.dataset, MOST_DOCS)?;
        if specimen.failure.is_hang() {
            return self.reproduce(whole, specimen).map(|best| best.specimen);
        }
        let Some(mut best) =
            self.guess(&whole, specimen).or_else(|| self.reproduce(whole, specimen))
        else {
            // Too large to edit, and its start is not enough.
            return (specimen.dataset.corpus.doc_count() > MOST_DOCS).then(|| specimen.clone());
        };
        loop {
            let before = (best.index.clone(), best.specimen.search.clone());
            self.simplify(&mut best);
            self.remove_docs(&mut best);
            self.refine(&mut best);
            if let Some(loaded) = &best.loaded {
                best.specimen = shrink_request::shrink(loaded, best.specimen);
            }
            if (&best.index, &best.specimen.search) == (&before.0, &before.1) || self.is_spent() {
                return Some(best.specimen);
            }
        }
    }

    /// Most faults need no layout and hardly any documents, and a guess at that saves many loads.
    fn guess(&self, whole: &RandomIndex, specimen: &Specimen) -> Option<Best> {
        let mut plain = whole.clone();
        EDITS[0](&mut plain, &specimen.search);
        let docs = plain.docs.len();
        let mut counts = [4, 24, 200].into_iter().filter(|count| count * 2 <= docs);
        counts.find_map(|count| {
            self.reproduce(keep_docs(&plain, |position| position % (docs / count) == 0), specimen)
        })
    }

    fn simplify(&mut self, best: &mut Best) {
        for edit in EDITS {
            let mut index = best.index.clone();
            edit(&mut index, &best.specimen.search);
            self.attempt(best, index);
        }
    }

    /// Delta debugging: drops one piece at a time, and cuts finer when none can go.
    fn remove_docs(&mut self, best: &mut Best) {
        let mut length = best.index.docs.len().div_ceil(2);
        while length > 0 && !self.is_spent() {
            let mut end = best.index.docs.len();
            while end > 0 && !self.is_spent() {
                let piece = end.saturating_sub(length)..end;
                end = piece.start;
                if piece.len() < best.index.docs.len() || length == 1 {
                    let index = keep_docs(&best.index, |position| !piece.contains(&position));
                    self.attempt(best, index);
                }
            }
            let docs = best.index.docs.len();
            if length == 1 || (docs > FEW_DOCS && docs / length >= MOST_PIECES) {
                return;
            }
            length = length.min(docs).div_ceil(2);
        }
    }

    fn refine(&mut self, best: &mut Best) {
        while best.index.docs.len() <= FEW_DOCS / 4 {
            if !fine_edits(&best.index).into_iter().any(|index| self.attempt(best, index)) {
                return;
            }
        }
    }

    fn is_spent(&self) -> bool {
        self.loads_left == 0 || Instant::now() > self.deadline
    }

    fn attempt(&mut self, best: &mut Best, index: RandomIndex) -> bool {
        let case = || json!([index.index_body, index.docs, index.layout, best.specimen.search]);
        if index == best.index
            || self.is_spent()
            || !self.tried.insert(blake3::hash(case().to_string().as_bytes()))
        {
            return false;
        }
        self.loads_left -= 1;
        self.reproduce(index, &best.specimen).map(|better| *best = better).is_some()
    }

    fn reproduce(&self, index: RandomIndex, like: &Specimen) -> Option<Best> {
        let dataset = index.dataset().ok()?;
        let symptom = &like.failure.symptom;
        let (failure, loaded) = match Loaded::new(self.target, self.info, &dataset) {
            Ok(loaded) => (loaded.failure(&like.search, symptom)?, Some(loaded)),
            Err(error @ LoadError::Failed(_)) => (Failure::of_load(&error), None),
            Err(_) => return None,
        };
        let specimen = Specimen { dataset, search: like.search.clone(), failure };
        (specimen.failure.symptom == *symptom).then_some(Best { index, specimen, loaded })
    }
}
