//! The one comparison and the one top-k, for segments, splits and shards alike.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use itertools::Itertools;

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
    /// In no order. Up to half as many again pile up before the worst are cut, which costs less for
    /// each candidate than a heap does.
    kept: Vec<Candidate<R>>,
    /// Takes the place of `kept` when collapsing.
    groups: Option<Box<Groups<R>>>,
    /// What a candidate has to beat: the worst kept at the last cut, or the bar that was inherited.
    bar: Option<Candidate<R>>,
}

struct Groups<R> {
    best: HashMap<Group, Candidate<R>>,
    /// The group of each candidate in `best`, by its address.
    of_tie: HashMap<u64, Group>,
    /// Worst on top. It also holds candidates that their group has bettered since.
    heap: BinaryHeap<Candidate<R>>,
}

impl<R: Ranks> TopK<R> {
    /// `k` is at least 1.
    pub fn new(k: usize, collapse: bool) -> Self {
        let groups = collapse.then(|| {
            let heap = BinaryHeap::new();
            Box::new(Groups { best: HashMap::default(), of_tie: HashMap::default(), heap })
        });
        Self { k, kept: Vec::new(), groups, bar: None }
    }

    /// Only takes candidates that beat `bar`.
    pub fn with_bar<Other: Ranks>(self, bar: Option<&Candidate<Other>>) -> Self {
        Self { bar: bar.map(Candidate::convert), ..self }
    }

    /// `k` candidates that beat `bar` must be sure to come.
    pub fn set_bar(&mut self, bar: Candidate<R>) {
        self.bar = Some(bar);
    }

    pub fn k(&self) -> usize {
        self.k
    }

    pub fn is_empty(&self) -> bool {
        self.groups.as_ref().map_or(self.kept.is_empty(), |groups| groups.best.is_empty())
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
        if let Some(groups) = &mut self.groups {
            self.bar = groups.offer(candidate, group(), self.k).or(self.bar.take());
            return;
        }
        if self.kept.is_empty() {
            self.kept.reserve((self.k + self.k / 2 + 1).min(1_024));
        }
        self.kept.push(candidate);
        if self.kept.len() == self.k || self.kept.len() > self.k + self.k / 2 {
            self.cut();
        }
    }

    /// Raises the bar now, unless too little has piled up to repay it.
    #[inline]
    pub fn tighten(&mut self) {
        if self.kept.len() > self.k + self.k / 16 {
            self.cut();
        }
    }

    fn cut(&mut self) {
        self.bar = Some(self.kept.select_nth_unstable(self.k - 1).1.clone());
        self.kept.truncate(self.k);
    }

    pub fn merge(&mut self, other: Self) {
        match other.groups {
            Some(groups) => {
                groups.best.into_iter().for_each(|(group, best)| self.offer(best, || group))
            }
            None => other.kept.into_iter().for_each(|candidate| self.offer(candidate, || None)),
        }
        self.tighten();
    }

    /// The same candidates, with ranks of another size.
    pub fn convert<To: Ranks>(mut self) -> TopK<To> {
        if self.kept.len() > self.k {
            self.cut();
        }
        let mut top = TopK::new(self.k, self.groups.is_some());
        for (group, best) in self.groups.iter().flat_map(|groups| &groups.best) {
            top.offer(best.convert(), || *group);
        }
        top.kept = self.kept.iter().map(Candidate::convert).collect();
        top.with_bar(self.bar.as_ref())
    }

    /// Best first, each with its group.
    pub fn into_sorted(self) -> Vec<(Candidate<R>, Group)> {
        self.into_sorted_from(0)
    }

    /// The same, except that those before place `from` are in no order but for the best.
    pub fn into_sorted_from(self, from: usize) -> Vec<(Candidate<R>, Group)> {
        let mut kept: Vec<_> = match self.groups {
            Some(groups) => groups.best.into_iter().map(|(group, best)| (best, group)).collect(),
            None => self.kept.into_iter().map(|candidate| (candidate, None)).collect(),
        };
        let compare =
            |(left, _): &(Candidate<R>, _), (right, _): &(Candidate<R>, _)| left.cmp(right);
        let from = from.min(kept.len());
        if from > 0 {
            let best = kept.iter().position_min_by(|left, right| compare(left, right));
            kept.swap(0, best.unwrap_or(0));
            if from < kept.len() {
                kept[1..].select_nth_unstable_by(from - 1, compare);
            }
        }
        kept[from..].sort_unstable_by(compare);
        kept.truncate(self.k);
        kept
    }
}

impl<R: Ranks> Groups<R> {
    /// Gives the new bar, if there are `k` groups.
    fn offer(&mut self, candidate: Candidate<R>, group: Group, k: usize) -> Option<Candidate<R>> {
        let Self { best, of_tie, heap } = self;
        if best.get(&group).is_some_and(|kept| *kept < candidate) {
            return None;
        }
        of_tie.insert(candidate.tie, group);
        if let Some(bettered) = best.insert(group, candidate.clone()) {
            of_tie.remove(&bettered.tie);
        }
        heap.push(candidate);
        if heap.len() > 2 * k {
            heap.retain(|kept| of_tie.contains_key(&kept.tie));
        }
        while let Some(worst) = heap.peek() {
            if best.len() <= k && of_tie.contains_key(&worst.tie) {
                break;
            }
            if let Some(group) = of_tie.remove(&worst.tie) {
                best.remove(&group);
            }
            heap.pop();
        }
        heap.peek().filter(|_| best.len() == k).cloned()
    }
}

#[cfg(test)]
mod tests {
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
    fn a_page_is_sorted_from_its_first_place_and_the_best_stays_first() {
        fn law(rows: Vec<Row>, k: u8, from: u8, collapse: bool) -> bool {
            let (offered, k) = (candidates(&rows), usize::from(k % 40) + 1);
            let top = || top::<[Rank; 2]>(&offered, k, collapse);
            let (all, from) = (top().into_sorted(), usize::from(from) % k);
            let page = top().convert::<AnyRanks>().into_sorted_from(from);
            let places = std::iter::once(0).chain(from..=k);
            page.len() == all.len()
                && places.into_iter().all(|at| {
                    page.get(at).map(|(hit, _)| hit.tie) == all.get(at).map(|(hit, _)| hit.tie)
                })
        }
        check(law as fn(_, _, _, _) -> _);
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
