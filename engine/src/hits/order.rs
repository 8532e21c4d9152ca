//! A request's sort, cursor and tie order, as ranks that mean the same in every segment.

use tiebreak_model::{FieldSort, GlobalDocId, Missing, Order, Request, Scalar, SortKey};

use super::Candidate;
use super::rank::{self, AnyRanks, MISSING_FIRST, MISSING_LAST, Rank};
use crate::encoding::{Encoding, with_term_bytes};
use crate::index::{IndexData, Segment};

#[derive(Clone)]
pub struct HitOrder {
    pub keys: Vec<Key>,
    pub tie_order: Order,
    /// Only candidates greater than this are hits.
    pub cursor: Option<Candidate>,
}

#[derive(Clone)]
pub enum Key {
    Score(Order),
    Field(FieldKey),
}

#[derive(Clone)]
pub struct FieldKey {
    pub sort: FieldSort,
    pub encoding: Encoding,
    /// The rank of a document without a value.
    pub missing: Rank,
}

impl HitOrder {
    pub fn new(request: &Request, index: &IndexData) -> Self {
        let in_cursor = |at: usize| request.search_after.as_ref()?.values[at].as_ref();
        let key = |(at, key): (usize, &SortKey)| match key {
            SortKey::Score(order) => Key::Score(*order),
            SortKey::Field(sort) => Key::Field(FieldKey::new(sort, in_cursor(at), index)),
        };
        let mut order = Self {
            keys: request.sort.iter().enumerate().map(key).collect(),
            tie_order: request.tie_order,
            cursor: None,
        };
        if let Some(cursor) = &request.search_after {
            let ranks =
                order.keys.iter().zip(&cursor.values).map(|(key, value)| match (key, value) {
                    (Key::Score(order), Some(score)) => {
                        rank::of_key(Encoding::Float.key(score), *order)
                    }
                    (Key::Field(key), Some(value)) => key.rank_of(value, index),
                    (Key::Field(key), None) => key.missing,
                    (Key::Score(_), None) => MISSING_LAST,
                });
            let ranks: AnyRanks = ranks.collect();
            let tie =
                cursor.address.map_or(u64::MAX, |address| order.tie_of_address(address, index));
            order.cursor = Some(Candidate { ranks, tie, score: 0.0 });
        }
        order
    }

    /// Best score first.
    pub fn by_score(tie_order: Order) -> Self {
        Self { keys: vec![Key::Score(Order::Desc)], tie_order, cursor: None }
    }

    /// A candidate in an order [by score](Self::by_score).
    pub fn scored(&self, score: f32, tie: u64) -> Candidate {
        Candidate { ranks: [score_rank(score, Order::Desc)].into_iter().collect(), tie, score }
    }

    /// Segments count from 1 here, which leaves room for a cursor before the first.
    #[inline]
    pub fn tie(&self, segment: &Segment, doc: u32) -> u64 {
        self.directed(u64::from(segment.number + 1) << 32 | u64::from(doc))
    }

    /// The segment and document of a candidate.
    pub fn locate<'a>(&self, tie: u64, index: &'a IndexData) -> (&'a Segment, u32) {
        let address = self.directed(tie);
        (&index.segments[(address >> 32) as usize - 1], address as u32)
    }

    #[inline]
    fn directed(&self, address: u64) -> u64 {
        if self.tie_order == Order::Asc { address } else { !address }
    }

    fn tie_of_address(&self, address: GlobalDocId, index: &IndexData) -> u64 {
        let place = |segment: &Segment| (segment.split, segment.ordinal);
        match index.segments.binary_search_by_key(&(address.split, address.segment), place) {
            Ok(at) => self.tie(&index.segments[at], address.doc),
            // No such segment: the cursor lies past the end of the one before.
            Err(before) => self.directed((before as u64) << 32 | u64::from(u32::MAX)),
        }
    }
}

#[inline]
pub fn score_rank(score: f32, order: Order) -> Rank {
    rank::of_key(tantivy::f64_to_u64(score.into()), order)
}

impl FieldKey {
    fn new(sort: &FieldSort, in_cursor: Option<&Scalar>, index: &IndexData) -> Self {
        // An unmapped field has only literals to compare: its stand-in and the cursor's value.
        let unsigned =
            in_cursor.filter(|&value| Encoding::for_literal(Some(value)) == Encoding::Unsigned);
        let encoding = index.encoding(sort.field, unsigned.or(stand_in(sort)).or(in_cursor));
        let mut key = Self { sort: sort.clone(), encoding, missing: MISSING_LAST };
        key.missing = match &sort.missing {
            Missing::First => MISSING_FIRST,
            Missing::Last => MISSING_LAST,
            Missing::Value(value) => key.rank_of(value, index),
        };
        key
    }

    fn rank_of(&self, value: &Scalar, index: &IndexData) -> Rank {
        let order = self.sort.order;
        if self.encoding != Encoding::Ordinal {
            return rank::of_key(self.encoding.key(value), order);
        }
        match index.seek_term(self.sort.field, value) {
            Ok(ordinal) => rank::of_key(ordinal, order),
            Err(next) => {
                // The stand-in for missing values may be absent too, and between the same two terms.
                let beside = |other| {
                    with_term_bytes(value, |own| with_term_bytes(other, |other| own.cmp(other)))
                };
                let nudge = stand_in(&self.sort).map_or(0, |other| beside(other) as i8) + 1;
                rank::just_before(next, nudge as u8, order)
            }
        }
    }

    /// The sort value that a hit of this rank carries.
    pub fn value(&self, rank: Rank, index: &IndexData) -> Option<Scalar> {
        if rank == self.missing {
            return stand_in(&self.sort).cloned();
        }
        let key = rank::key(rank, self.sort.order)?;
        Some(index.scalar(self.sort.field?, key))
    }
}

fn stand_in(sort: &FieldSort) -> Option<&Scalar> {
    match &sort.missing {
        Missing::Value(value) => Some(value),
        _ => None,
    }
}
