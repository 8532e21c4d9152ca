//! The order of hits.

use std::cmp::Ordering;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use tiebreak_model::{FieldId, FieldKind, FieldSort, Missing, Request, SortKey, SortMode};

use crate::table::{DOCS_PER_TASK, Doc, Table};
use crate::value::{Value, directed};

/// A document that matches, with its score.
#[derive(Clone, Copy, Debug)]
pub struct Match {
    pub doc: Doc,
    pub score: f32,
}

/// A request's order, over a table.
#[derive(Clone, Copy)]
pub struct Ranking<'a> {
    pub table: &'a Table,
    pub request: &'a Request,
}

impl<'a> Ranking<'a> {
    /// Those of `matches` that `keep` accepts, collapsed, in order, and cut at `limit`.
    pub fn best(
        self,
        matches: &[Match],
        limit: usize,
        keep: impl Fn(Match) -> bool + Sync,
    ) -> Vec<Match> {
        let compare = |left: &Match, right: &Match| self.compare(*left, *right);
        if limit == 0 {
            return Vec::new();
        }
        let best_of = |matches: &[Match]| {
            let kept = matches.iter().copied().filter(|&found| keep(found));
            match self.request.collapse {
                Some(_) => self.collapse(kept).k_smallest_relaxed_by(limit, compare),
                None => kept.k_smallest_relaxed_by(limit, compare),
            }
        };
        // The best of all are among the best of each part.
        let parts = matches.par_chunks(DOCS_PER_TASK.max(limit.saturating_mul(64)));
        best_of(&parts.flat_map_iter(best_of).collect::<Vec<_>>()).collect()
    }

    /// The best match of each group.
    fn collapse(self, matches: impl Iterator<Item = Match>) -> impl Iterator<Item = Match> {
        let mut groups = HashMap::default();
        for found in matches {
            let best = groups.entry(self.group(found.doc)).or_insert(found);
            if self.compare(found, *best).is_lt() {
                *best = found;
            }
        }
        groups.into_values()
    }

    /// The value that `doc` is collapsed on.
    pub fn group(self, doc: Doc) -> Option<Value<'a>> {
        self.table.column(self.request.collapse).values(doc).next()
    }

    pub fn compare(self, left: Match, right: Match) -> Ordering {
        self.compare_keys(left, right).then_with(|| {
            let by_address = self.table.address(left.doc).cmp(&self.table.address(right.doc));
            directed(by_address, self.request.tie_order)
        })
    }

    /// Compares on the sort keys alone, so that ties are equal.
    pub fn compare_keys(self, left: Match, right: Match) -> Ordering {
        let on_key = |key: &SortKey| match key {
            SortKey::Score(order) => directed(left.score.total_cmp(&right.score), *order),
            SortKey::Field(sort) => compare_on_field(self.table, sort, left.doc, right.doc),
        };
        first_difference(self.request.sort.iter().map(on_key))
    }

    /// Whether `found` comes after the request's cursor, if it has one.
    pub fn is_past_cursor(self, found: Match) -> bool {
        let Some(cursor) = &self.request.search_after else {
            return true;
        };
        let on_key = |(key, at): (&'a SortKey, &'a Option<_>)| {
            let (value, at) = (self.value(key, found), at.as_ref().map(Value::from));
            match key {
                SortKey::Score(order) => directed(value.cmp(&at), *order),
                SortKey::Field(sort) => compare_values(sort, value, at),
            }
        };
        let by_address = || match cursor.address {
            Some(at) => directed(self.table.address(found.doc).cmp(&at), self.request.tie_order),
            None => Ordering::Equal,
        };
        let by_keys = first_difference(self.request.sort.iter().zip(&cursor.values).map(on_key));
        by_keys.then_with(by_address).is_gt()
    }

    /// The value of `found` for each sort key.
    pub fn values(self, found: Match) -> Vec<Option<Value<'a>>> {
        self.request.sort.iter().map(|key| self.value(key, found)).collect()
    }

    #[inline(always)]
    fn value(self, key: &'a SortKey, found: Match) -> Option<Value<'a>> {
        match key {
            SortKey::Score(_) => Some(Value::float(found.score.into())),
            SortKey::Field(sort) => sort_value(self.table, sort, found.doc),
        }
    }
}

pub fn first_difference(mut comparisons: impl Iterator<Item = Ordering>) -> Ordering {
    comparisons.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
}

pub fn compare_on_field(table: &Table, sort: &FieldSort, left: Doc, right: Doc) -> Ordering {
    compare_values(sort, sort_value(table, sort, left), sort_value(table, sort, right))
}

#[inline(always)]
fn compare_values(sort: &FieldSort, left: Option<Value>, right: Option<Value>) -> Ordering {
    match (left, right) {
        (Some(left), Some(right)) => directed(left.cmp(&right), sort.order),
        _ if sort.missing == Missing::First => left.is_some().cmp(&right.is_some()),
        _ => left.is_none().cmp(&right.is_none()),
    }
}

/// The value that stands for `doc`.
#[inline(always)]
fn sort_value<'a>(table: &'a Table, sort: &'a FieldSort, doc: Doc) -> Option<Value<'a>> {
    let mut values = table.column(sort.field).values(doc);
    let own = match sort.mode {
        SortMode::Min => values.next(),
        SortMode::Max => values.next_back(),
        mode => combined_value(table, sort.field, mode, doc),
    };
    match &sort.missing {
        Missing::Value(stand_in) => own.or(Some(stand_in.into())),
        Missing::First | Missing::Last => own,
    }
}

#[inline(never)]
fn combined_value(
    table: &Table,
    field: Option<FieldId>,
    mode: SortMode,
    doc: Doc,
) -> Option<Value<'static>> {
    combine(&table.column(field).values(doc).collect_vec(), mode, table.kind(field?))
}

/// The sum, average or median of ascending `values`.
fn combine(values: &[Value], mode: SortMode, kind: FieldKind) -> Option<Value<'static>> {
    let last = values.len().checked_sub(1)?;
    let values = match mode {
        SortMode::Median => &values[last / 2..=last.div_ceil(2)],
        _ => values,
    };
    let divisor = if mode == SortMode::Sum { 1 } else { values.len() };
    if matches!(kind, FieldKind::Double | FieldKind::Float) {
        let sum = values.iter().map(|value| value.as_f64()).reduce(|sum, value| sum + value)?;
        let result = sum / divisor as f64;
        let is_narrow = kind == FieldKind::Float;
        return Some(Value::float(if is_narrow { (result as f32).into() } else { result }));
    }
    let sum: i128 = values.iter().map(|value| value.as_int()).sum();
    let rounded = (2 * sum + divisor as i128).div_euclid(2 * divisor as i128);
    Some(Value::Int(match kind {
        FieldKind::UnsignedLong => rounded.min(u64::MAX.into()),
        _ => rounded.clamp(i64::MIN.into(), i64::MAX.into()),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integer_halves_round_up_and_sums_are_clamped() {
        let combine = |values: &[i128], mode| {
            let values = values.iter().copied().map(Value::Int).collect_vec();
            combine(&values, mode, FieldKind::Long).map(Value::as_int)
        };
        assert_eq!(combine(&[1, 2], SortMode::Avg), Some(2));
        assert_eq!(combine(&[-2, -1], SortMode::Avg), Some(-1));
        assert_eq!(combine(&[1, 2, 5, 90], SortMode::Median), Some(4));
        assert_eq!(combine(&[1, 2, 90], SortMode::Median), Some(2));
        assert_eq!(combine(&[1, i64::MAX.into()], SortMode::Sum), Some(i64::MAX.into()));
        assert_eq!(combine(&[], SortMode::Sum), None);
    }
}
