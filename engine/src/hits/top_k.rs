//! The one comparison and the one top-k, for segments, splits and shards alike.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::rank::{AnyRanks, Ranks};

/// A document that may become a hit. The lesser of two is the better.
#[derive(Clone, Debug)]
pub struct Candidate<R = AnyRanks> {
    pub ranks: R,
    /// The address, turned so that the least wins a tie.
    pub tie: u64,
    pub score: f32,
}

impl<R: Ranks> Candidate<R> {
    pub fn convert<To: Ranks>(&self) -> Candidate<To> {
        let ranks = self.ranks.as_ref();
        Candidate {
            ranks: To::build(ranks.len(), |key| ranks[key]),
            tie: self.tie,
            score: self.score,
        }
    }
}

impl<R: Ord> Ord for Candidate<R> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.ranks.cmp(&other.ranks).then(self.tie.cmp(&other.tie))
    }
}

impl<R: Ord> PartialOrd for Candidate<R> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<R: Ord> PartialEq for Candidate<R> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<R: Ord> Eq for Candidate<R> {}

/// The key of the value that a hit collapses on, or `None` for the documents without one.
pub type Group = Option<u64>;

/// Keeps the `k` best candidates, or the best one of each of the `k` best groups.
pub struct TopK<R = AnyRanks> {
    k: usize,
    /// Worst on top. When collapsing, it also holds candidates that their group has bettered since.
    heap: BinaryHeap<Candidate<R>>,
    groups: Option<Groups<R>>,
    /// What a candidate has to beat: the worst kept, or the bar that was inherited until then.
    bar: Option<Candidate<R>>,
}

struct Groups<R> {
    best: HashMap<Group, Candidate<R>>,
    /// The group of each candidate in `best`, by its address.
    of_tie: HashMap<u64, Group>,
}

impl<R: Ranks> TopK<R> {
    /// `k` is at least 1.
    pub fn new(k: usize, collapse: bool) -> Self {
        let groups =
            collapse.then(|| Groups { best: HashMap::default(), of_tie: HashMap::default() });
        Self { k, heap: BinaryHeap::with_capacity(k.min(1_024) + 1), groups, bar: None }
    }

    /// Only takes candidates that beat `bar`.
    pub fn with_bar<Other: Ranks>(self, bar: Option<&Candidate<Other>>) -> Self {
        Self { bar: bar.map(Candidate::convert), ..self }
    }

    /// An empty top-k that only takes what this one would.
    pub fn fork(&self) -> Self {
        Self::new(self.k, self.groups.is_some()).with_bar(self.bar())
    }

    pub fn k(&self) -> usize {
        self.k
    }

    pub fn is_empty(&self) -> bool {
        self.heap.is_empty()
    }

    #[inline]
    pub fn bar(&self) -> Option<&Candidate<R>> {
        self.bar.as_ref()
    }

    #[inline]
    pub fn admits(&self, candidate: &Candidate<R>) -> bool {
        self.bar.as_ref().is_none_or(|bar| candidate < bar)
    }

    /// `group` is only asked when collapsing.
    #[inline]
    pub fn offer(&mut self, candidate: Candidate<R>, group: impl FnOnce() -> Group) {
        if !self.admits(&candidate) {
            return;
        }
        if self.groups.is_some() {
            return self.offer_to_group(candidate, group());
        }
        if self.heap.len() < self.k {
            self.heap.push(candidate);
        } else if let Some(mut worst) = self.heap.peek_mut() {
            *worst = candidate;
        }
        if self.heap.len() == self.k {
            self.bar = self.heap.peek().cloned();
        }
    }

    fn offer_to_group(&mut self, candidate: Candidate<R>, group: Group) {
        let Some(Groups { best, of_tie }) = &mut self.groups else {
            return;
        };
        if best.get(&group).is_some_and(|kept| *kept < candidate) {
            return;
        }
        of_tie.insert(candidate.tie, group);
        if let Some(bettered) = best.insert(group, candidate.clone()) {
            of_tie.remove(&bettered.tie);
        }
        self.heap.push(candidate);
        if self.heap.len() > 2 * self.k {
            self.heap.retain(|kept| of_tie.contains_key(&kept.tie));
        }
        while let Some(worst) = self.heap.peek() {
            if best.len() <= self.k && of_tie.contains_key(&worst.tie) {
                break;
            }
            if let Some(group) = of_tie.remove(&worst.tie) {
                best.remove(&group);
            }
            self.heap.pop();
        }
        if best.len() == self.k {
            self.bar = self.heap.peek().cloned();
        }
    }

    pub fn merge<Other: Ranks>(&mut self, other: TopK<Other>) {
        match other.groups {
            Some(groups) => groups
                .best
                .into_iter()
                .for_each(|(group, best)| self.offer(best.convert(), || group)),
            None => other
                .heap
                .into_iter()
                .for_each(|candidate| self.offer(candidate.convert(), || None)),
        }
    }

    /// Best first, each with its group.
    pub fn into_sorted(self) -> Vec<(Candidate<R>, Group)> {
        let mut kept: Vec<_> = match self.groups {
            Some(groups) => groups.best.into_iter().map(|(group, best)| (best, group)).collect(),
            None => self.heap.into_iter().map(|candidate| (candidate, None)).collect(),
        };
        kept.sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
        kept
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use quickcheck::{Gen, QuickCheck, Testable};

    use super::*;
    use crate::hits::rank::Rank;

    /// Two ranks and a group, each folded into a few values so that ties are common.
    type Row = (u8, u8, u8);

    fn check(law: impl Testable) {
        QuickCheck::new().rng(Gen::from_size_and_seed(60, 1)).tests(1_000).quickcheck(law);
    }

    fn candidates(rows: &[Row]) -> Vec<(Candidate<[Rank; 2]>, Group)> {
        let candidate = |(tie, &(first, second, group)): (u64, &Row)| {
            let ranks = [Rank::from(first % 4), Rank::from(second % 3)];
            (Candidate { ranks, tie: tie ^ 21, score: 0.0 }, u64::from(group % 9).checked_sub(1))
        };
        (0..).zip(rows).map(candidate).collect()
    }

    fn top<R: Ranks>(
        offered: &[(Candidate<[Rank; 2]>, Group)],
        k: usize,
        collapse: bool,
    ) -> TopK<R> {
        let mut top = TopK::new(k, collapse);
        offered.iter().for_each(|(candidate, group)| top.offer(candidate.convert(), || *group));
        top
    }

    fn ties<R: Ranks>(top: TopK<R>) -> Vec<u64> {
        top.into_sorted().into_iter().map(|(candidate, _)| candidate.tie).collect()
    }

    #[test]
    fn the_comparison_is_a_total_order() {
        fn law(a: Row, b: Row, c: Row) -> bool {
            candidates(&[a, b, c]).iter().map(|(candidate, _)| candidate).permutations(3).all(
                |three| {
                    let [a, b, c] = three[..] else { return false };
                    a != b && a.cmp(b) == b.cmp(a).reverse() && !(a < b && b < c && c < a)
                },
            )
        }
        check(law as fn(_, _, _) -> _);
    }

    #[test]
    fn top_k_equals_sort_then_truncate_for_fixed_and_general_keys() {
        fn law(rows: Vec<Row>, k: u8, collapse: bool) -> bool {
            let (offered, k) = (candidates(&rows), usize::from(k % 12) + 1);
            let sorted =
                offered.iter().sorted_by_key(|(candidate, _)| (candidate.ranks, candidate.tie));
            let distinct = sorted.unique_by(
                |(candidate, group)| {
                    if collapse { *group } else { Some(candidate.tie) }
                },
            );
            let expected = distinct.take(k).map(|(candidate, _)| candidate.tie).collect_vec();
            ties(top::<[Rank; 2]>(&offered, k, collapse)) == expected
                && ties(top::<AnyRanks>(&offered, k, collapse)) == expected
        }
        check(law as fn(_, _, _) -> _);
    }

    #[test]
    fn merging_is_associative_and_loses_nothing() {
        fn law(rows: Vec<Row>, k: u8, collapse: bool) -> bool {
            let (offered, k) = (candidates(&rows), usize::from(k % 12) + 1);
            let third = |nth: usize| {
                top::<AnyRanks>(
                    &offered[rows.len() * nth / 3..rows.len() * (nth + 1) / 3],
                    k,
                    collapse,
                )
            };
            let join = |mut left: TopK, right: TopK| {
                left.merge(right);
                left
            };
            let whole = ties(top::<AnyRanks>(&offered, k, collapse));
            ties(join(join(third(0), third(1)), third(2))) == whole
                && ties(join(third(0), join(third(1), third(2)))) == whole
        }
        check(law as fn(_, _, _) -> _);
    }
}
