//! Judges the aggregations that a target may approximate, because each shard or segment sends
//! only its own best terms.

use foldhash::{HashMap, HashSet};
use tiebreak_model::{
    Aggregation, AggregationKind, AggregationResult, Bucket, BucketOrder, Order, OrderBy, Rules,
    SignificantTerms, Terms,
};

use super::aggregations::{Walk, bucket_path, check_order, describe, wrong_shape};
use super::mismatch::{Check, ensure, ensure_equal, excerpt};
use super::{Mismatch, MismatchKind as Kind};
use crate::aggregations::{Group, Key, Ranked, Significant, Source, compare_buckets, figures_of};
use crate::table::Doc;
use crate::value::{Value, borrow_all};

/// What cutting each part's list can have done to the whole.
#[derive(Clone, Copy, PartialEq)]
enum Loss {
    /// A term can be short of this many documents. At 0 the list is exact.
    AtMost(u64),
    /// Terms can be absent and counts too low, with no stated bound.
    Unbounded,
}

impl<'a> Walk<'a> {
    pub(super) fn check_terms(
        &self,
        terms: &'a Terms,
        subs: &'a [Aggregation],
        docs: &[Doc],
        actual: &AggregationResult,
    ) -> Check {
        let AggregationResult::Terms { buckets, other_doc_count, error_bound } = actual else {
            return Err(wrong_shape(actual));
        };
        let listed = distinct_keys(buckets.iter(), terms.size)?;
        let mut members: HashMap<Key, Vec<Doc>> = HashMap::default();
        // The unlisted term with the best claim to a place, and the totals of all and of frequent terms.
        let mut contender: Option<Ranked> = None;
        let (mut term_count, mut total, mut frequent_total) = (0, 0, 0);
        for group in self.oracle.every_term(terms, docs) {
            let count = group.docs.len() as u64;
            let is_frequent = count >= terms.min_doc_count;
            term_count += 1;
            total += count;
            frequent_total += if is_frequent { count } else { 0 };
            if listed.contains(&group.key) {
                members.insert(group.key, group.docs);
            } else if is_frequent && (count > 0 || !self.may_omit_unused(terms, docs)) {
                let ranked = self.at_its_worst(group, &terms.order, subs);
                if contender.as_ref().is_none_or(|best| ranked.compare(best, &terms.order).is_lt())
                {
                    contender = Some(ranked);
                }
            }
        }
        let is_cut = self.may_cut(term_count, terms.size, terms.shard_size);
        let loss = if is_cut { self.loss(terms, *error_bound) } else { Loss::AtMost(0) };

        for (at, bucket) in buckets.iter().enumerate() {
            let key = borrow_all(&bucket.key);
            let docs = match members.get(&key) {
                Some(docs) if bucket.doc_count >= terms.min_doc_count => &docs[..],
                None if self.may_list_unused(terms, &key) => &[],
                _ => return Err(stray_bucket(bucket, at)),
            };
            self.check_cut_bucket(docs, subs, bucket, at, loss)?;
        }
        check_order(&terms.order, buckets)?;
        if let (Some(contender), Loss::AtMost(loss)) = (contender, loss) {
            check_left_out(terms, buckets, contender, loss)?;
        }

        // A part that cuts its list counts the rest as other, rare terms included.
        let listed_total = buckets.iter().map(|bucket| bucket.doc_count).sum();
        let most = if is_cut { total } else { frequent_total };
        let least = if is_cut && terms.min_doc_count > 1 { listed_total } else { frequent_total };
        let allowed = least - listed_total..=most - listed_total;
        ensure(
            allowed.contains(other_doc_count),
            Kind::OtherCount,
            ".sum_other_doc_count",
            &allowed,
            other_doc_count,
        )?;
        let is_stated_right = *error_bound == 0 || !self.judge.promises.exact;
        ensure(
            is_stated_right,
            Kind::OtherCount,
            ".doc_count_error_upper_bound",
            &0_i64,
            error_bound,
        )
    }

    /// Whether some shard or segment can have more terms than it sends.
    fn may_cut(&self, term_count: usize, size: usize, shard_size: Option<usize>) -> bool {
        !self.judge.promises.exact && term_count >= shard_size.unwrap_or(0).max(size)
    }

    fn loss(&self, terms: &Terms, error_bound: i64) -> Loss {
        let table = self.judge.scope.table;
        let is_one_part = table.segment_count <= 1 && table.shard_count() == 1;
        match terms.order[0] {
            BucketOrder { by: OrderBy::Count, order: Order::Desc } => {
                u64::try_from(error_bound).map_or(Loss::Unbounded, Loss::AtMost)
            }
            // Rare terms take up places before they are dropped.
            _ if terms.min_doc_count > 1 => Loss::Unbounded,
            BucketOrder { by: OrderBy::Key, .. } => Loss::AtMost(0),
            _ if is_one_part && self.judge.rules != Rules::Tantivy => Loss::AtMost(0),
            _ => Loss::Unbounded,
        }
    }

    /// At a `min_doc_count` of 0, a target may list terms that only deleted documents have, and
    /// a `missing` value that no document needs.
    fn may_list_unused(&self, terms: &'a Terms, key: &Key) -> bool {
        let (table, values) = (self.judge.scope.table, &terms.sources[0]);
        let is_key = |value: Value| key[..] == [Some(value)];
        let was_written =
            || table.docs().any(|doc| Source::new(table, values).values(doc).any(is_key));
        terms.min_doc_count == 0
            && !self.judge.promises.exact
            && (values.missing.as_ref().is_some_and(|missing| is_key(missing.into()))
                || was_written())
    }

    /// Under a parent bucket, unused terms come only from the shards that have that bucket.
    fn may_omit_unused(&self, terms: &Terms, docs: &[Doc]) -> bool {
        let scope = self.judge.scope;
        let is_this = |top: &Aggregation| matches!(&top.kind, AggregationKind::Terms(top) if std::ptr::eq(top, terms));
        !self.judge.promises.exact
            && (scope.table.shard_count() > 1 || docs.is_empty())
            && !scope.request.aggregations.iter().any(is_this)
    }

    /// Ranks `group` with each inexact figure as unfavourable as it is allowed to be.
    fn at_its_worst(
        &self,
        group: Group<'a>,
        order: &[BucketOrder],
        subs: &'a [Aggregation],
    ) -> Ranked<'a> {
        let mut ranked = self.oracle.rank(group, order, subs);
        for (criterion, figure) in order.iter().zip(&mut ranked.figures) {
            if let OrderBy::Sub(sub, stat) = criterion.by {
                let slack = self.slack(&subs[sub].kind, stat, &ranked.group.docs, *figure);
                if slack > 0.0 {
                    *figure += if criterion.order == Order::Asc { slack } else { -slack };
                }
            }
        }
        ranked
    }

    fn check_cut_bucket(
        &self,
        docs: &[Doc],
        subs: &'a [Aggregation],
        bucket: &Bucket,
        at: usize,
        loss: Loss,
    ) -> Check {
        let count = docs.len() as u64;
        let least = match loss {
            Loss::AtMost(loss) => count.saturating_sub(loss),
            Loss::Unbounded => 0,
        };
        match (least..count).contains(&bucket.doc_count) {
            // Which documents it lost is unknown, so its sub-aggregations cannot be checked.
            true => Ok(()),
            false => self.check_bucket(docs, subs, bucket, at),
        }
    }

    pub(super) fn check_significant_terms(
        &self,
        terms: &'a SignificantTerms,
        subs: &'a [Aggregation],
        docs: &[Doc],
        actual: &AggregationResult,
    ) -> Check {
        let AggregationResult::Significant { buckets, doc_count, background_count } = actual else {
            return Err(wrong_shape(actual));
        };
        let (judge, table) = (self.judge, self.judge.scope.table);
        distinct_keys(buckets.iter().map(|term| &term.bucket), terms.size)?;
        // OpenSearch reports no sizes for a field that it does not know.
        if judge.promises.exact || terms.field.is_some() {
            ensure_equal(Kind::Significance, ".doc_count", docs.len() as u64, *doc_count)?;
        }
        let members =
            Source::of_field(table, terms.field).group_by(docs, |value| vec![Some(value)]);
        // Each shard scores on its own frequencies, which count deleted documents.
        let is_approximate = !judge.promises.exact && table.shard_count() > 1
            || judge.deletes_may_linger()
            || self.may_cut(members.len(), terms.size, terms.shard_size)
                && (table.segment_count > 1 || terms.min_doc_count > 1);
        let loss = if is_approximate { Loss::Unbounded } else { Loss::AtMost(0) };
        for (at, term) in buckets.iter().enumerate() {
            let docs = members
                .get(&borrow_all(&term.bucket.key))
                .ok_or_else(|| stray_bucket(&term.bucket, at))?;
            self.check_cut_bucket(docs, subs, &term.bucket, at, loss)?;
        }
        if is_approximate {
            return Ok(());
        }
        if judge.promises.exact || terms.field.is_some() && !docs.is_empty() {
            let background = self.oracle.background().len() as u64;
            ensure_equal(Kind::Significance, ".bg_count", background, *background_count)?;
        }
        let ranked = self.oracle.significant_terms(terms, docs);
        for (at, term) in buckets.iter().enumerate() {
            let key = borrow_all(&term.bucket.key);
            let own = ranked
                .iter()
                .find(|own| own.group.key == key)
                .ok_or_else(|| stray_bucket(&term.bucket, at))?;
            let path = |part| bucket_path(&term.bucket, at) + part;
            ensure_equal(
                Kind::Significance,
                &path(".bg_count"),
                own.background_count,
                term.background_count,
            )?;
            ensure_equal(Kind::Significance, &path(".score"), own.score, term.score)?;
            // Only an exact target promises an order for equal scores.
            let is_in_place = if judge.promises.exact {
                ranked[at].group.key == key
            } else {
                ranked[at].score == own.score
            };
            let show = |term: &Significant| describe(&term.group.key, term.group.docs.len() as u64);
            ensure(
                is_in_place,
                Kind::BucketOrder,
                &format!(".buckets[{at}]"),
                &show(&ranked[at]),
                &show(own),
            )?;
        }
        ensure_equal(
            Kind::MissingBucket,
            ".buckets (length)",
            ranked.len().min(terms.size),
            buckets.len(),
        )
    }
}

/// Checks that `contender` was rightly left out, though it may have lost `loss` documents.
fn check_left_out(terms: &Terms, buckets: &[Bucket], mut contender: Ranked, loss: u64) -> Check {
    let count = contender.group.docs.len() as u64;
    // Only an order that starts with the count has a bounded loss.
    contender.figures[0] -= loss as f64;
    let has_a_place = match buckets.last() {
        Some(last) if buckets.len() == terms.size => {
            let last = (&borrow_all(&last.key)[..], &figures_of(last, &terms.order)[..]);
            compare_buckets(&terms.order, (&contender.group.key, &contender.figures), last).is_lt()
        }
        _ => loss == 0 || count >= terms.min_doc_count.max(1) + loss,
    };
    if !has_a_place {
        return Ok(());
    }
    let actual = buckets.iter().map(|bucket| describe(&borrow_all(&bucket.key), bucket.doc_count));
    let expected = format!("a place for {}", describe(&contender.group.key, count));
    Err(Mismatch::new(
        Kind::MissingBucket,
        ".buckets",
        expected,
        excerpt(actual, buckets.len().saturating_sub(4)),
    ))
}

/// The keys of at most `size` buckets, none of them repeated.
fn distinct_keys<'b>(
    buckets: impl Iterator<Item = &'b Bucket>,
    size: usize,
) -> Result<HashSet<Key<'b>>, Mismatch> {
    let mut keys = HashSet::default();
    for (at, bucket) in buckets.enumerate() {
        if at >= size || !keys.insert(borrow_all(&bucket.key)) {
            return Err(stray_bucket(bucket, at));
        }
    }
    Ok(keys)
}

fn stray_bucket(bucket: &Bucket, at: usize) -> Mismatch {
    let actual = describe(&borrow_all(&bucket.key), bucket.doc_count);
    Mismatch::new(Kind::StrayBucket, format!(".buckets[{at}]"), "no such bucket here", actual)
}
