//! Aggregations that choose among the values of fields: terms, composite and significant terms.

use std::cmp::Ordering;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use tiebreak_model::{Aggregation, Composite, CompositeSource, SignificantTerms, Terms};

use super::groups::combinations;
use super::{Aggregator, Group, Source};
use crate::ranking::first_difference;
use crate::table::Doc;
use crate::value::{Value, borrow_all, directed};

pub struct Significant<'a> {
    pub group: Group<'a>,
    pub score: f64,
    pub background_count: u64,
}

impl<'a> Aggregator<'a> {
    /// The best groups, and the sum of the counts of those that `size` leaves out.
    pub(super) fn terms(
        &self,
        terms: &'a Terms,
        subs: &'a [Aggregation],
        docs: &[Doc],
    ) -> (Vec<Group<'a>>, u64) {
        let mut total = 0;
        let best = self
            .every_term(terms, docs)
            .filter(|group| group.docs.len() as u64 >= terms.min_doc_count)
            .inspect(|group| total += group.docs.len())
            .map(|group| self.rank(group, &terms.order, subs))
            .k_smallest_by(terms.size, |left, right| left.compare(right, &terms.order));
        let best = best.map(|ranked| ranked.group).collect_vec();
        let listed: usize = best.iter().map(|group| group.docs.len()).sum();
        (best, (total - listed) as u64)
    }

    /// A group for each term of `docs`, and at a `min_doc_count` of 0 an empty one for each other.
    pub fn every_term(
        &self,
        terms: &'a Terms,
        docs: &[Doc],
    ) -> impl Iterator<Item = Group<'a>> + use<'a> {
        let mut absent = HashSet::default();
        if terms.min_doc_count == 0 {
            absent.extend(self.values(&terms.sources[0], self.background()));
            for present in self.values(&terms.sources[0], docs) {
                absent.remove(&present);
            }
        }
        let sources = terms.sources.iter().map(|values| Source::new(self.scope.table, values));
        let empty = absent.into_iter().map(|value| Group::new(value, Vec::new()));
        combinations(sources.collect(), docs).chain(empty)
    }

    pub(super) fn composite(&self, composite: &'a Composite, docs: &[Doc]) -> Vec<Group<'a>> {
        let source = |requested: &'a CompositeSource| {
            let mut source = Source::of_field(self.scope.table, requested.field);
            source.grouping = &requested.grouping;
            source.missing_bucket = requested.missing_bucket;
            source
        };
        let compare = |left: &[Option<Value>], right: &[Option<Value>]| -> Ordering {
            let sources = composite.sources.iter().enumerate();
            first_difference(
                sources.map(|(at, source)| directed(left[at].cmp(&right[at]), source.order)),
            )
        };
        let after = composite.after.as_deref().map(borrow_all);
        combinations(composite.sources.iter().map(source).collect(), docs)
            .filter(|group| after.as_ref().is_none_or(|after| compare(&group.key, after).is_gt()))
            .k_smallest_by(composite.size, |left, right| compare(&left.key, &right.key))
            .collect()
    }

    /// Every term that is more common in `docs` than in the background, best first.
    pub fn significant_terms(
        &self,
        terms: &SignificantTerms,
        docs: &[Doc],
    ) -> Vec<Significant<'a>> {
        let source = Source::of_field(self.scope.table, terms.field);
        let background: HashMap<Value, Vec<Doc>> =
            source.group_by(self.background(), |value| value);
        let significant = |(value, members): (Value<'a>, Vec<Doc>)| {
            let background_count = background[&value].len() as u64;
            let share = members.len() as f64 / docs.len() as f64;
            let usual_share = background_count as f64 / self.background().len() as f64;
            let score = (share - usual_share) * (share / usual_share);
            Significant { group: Group::new(value, members), score, background_count }
        };
        let candidates = source.group_by(docs, |value| value).into_iter().map(significant);
        candidates
            .filter(|term| term.score > 0.0 && term.group.docs.len() as u64 >= terms.min_doc_count)
            .sorted_by(|left, right| {
                right
                    .score
                    .total_cmp(&left.score)
                    .then_with(|| left.group.key.cmp(&right.group.key))
            })
            .collect()
    }
}
