//! One source of a bucket key, as a small whole number that sorts as its buckets do.

use std::ops::RangeInclusive;

use tiebreak_model::{FieldId, Order, Scalar, Values};

use super::doc_set::DocSet;
use super::steps::Steps;
use crate::encoding::{Encoding, KeyRange};
use crate::index::{IndexData, Segment, schema};
use crate::structures::Column;

pub struct Digits<'a> {
    index: &'a IndexData,
    pub values: Values,
    scale: Scale,
    /// How a number, or a step's label, is decoded.
    encoding: Encoding,
    /// The digit of a document without a value, if it is counted at all.
    pub missing: Option<u64>,
    /// Digits run from 0 to one less than this.
    pub radix: u128,
    /// A digit is `(place ^ flip) + bias`, which makes room for a null and can reverse the order.
    flip: u64,
    bias: u64,
}

/// How a key gets its place among the source's buckets.
enum Scale {
    /// By global ordinal. Those from `gap` on move up one, for a stand-in that no document has.
    Ordinals {
        gap: u64,
    },
    /// By distance from the least key.
    Offset(KeyRange),
    Steps(Steps),
}

impl<'a> Digits<'a> {
    /// A bucket for each distinct value among `docs`.
    pub fn terms(index: &'a IndexData, docs: &DocSet, values: &Values) -> Self {
        let encoding = index.encoding(values.field, values.missing.as_ref());
        if encoding == Encoding::Ordinal {
            let stand_in =
                values.missing.as_ref().map(|missing| index.seek_term(values.field, missing));
            let gap = stand_in.and_then(Result::err);
            let terms = u128::from(values.field.map_or(0, |field| index.term_counts[field]));
            let missing = stand_in.map(|place| place.unwrap_or_else(|gap| gap));
            let scale = Scale::Ordinals { gap: gap.unwrap_or(u64::MAX) };
            return Self::new(
                index,
                values,
                scale,
                encoding,
                missing,
                terms + u128::from(gap.is_some()),
            );
        }
        let keys = Self::key_bounds(index, docs, values).unwrap_or(KeyRange::only(0));
        let missing = values.missing.as_ref().map(|missing| encoding.key(missing) - keys.low);
        Self::new(
            index,
            values,
            Scale::Offset(keys),
            encoding,
            missing,
            u128::from(keys.high - keys.low) + 1,
        )
    }

    /// A bucket for each label of `steps`, which is a key in `labels`.
    pub fn steps(index: &'a IndexData, values: &Values, steps: Steps, labels: Encoding) -> Self {
        let encoding = index.encoding(values.field, values.missing.as_ref());
        let missing = values.missing.as_ref().map(|missing| steps.bucket_of(encoding.key(missing)));
        let radix = steps.labels.len() as u128;
        Self::new(index, values, Scale::Steps(steps), labels, missing, radix)
    }

    fn new(
        index: &'a IndexData,
        values: &Values,
        scale: Scale,
        encoding: Encoding,
        missing: Option<u64>,
        radix: u128,
    ) -> Self {
        Self {
            index,
            values: values.clone(),
            scale,
            encoding,
            missing,
            radix: radix.max(1),
            flip: 0,
            bias: 0,
        }
    }

    /// Encloses the numeric keys of `docs` and the stand-in for missing ones.
    pub fn key_bounds(index: &IndexData, docs: &DocSet, values: &Values) -> Option<KeyRange> {
        let encoding = index.encoding(values.field, values.missing.as_ref());
        let stand_in = values.missing.as_ref().map(|missing| KeyRange::only(encoding.key(missing)));
        docs.key_bounds(values.field).into_iter().chain(stand_in).reduce(KeyRange::hull)
    }

    /// Gives documents without a value a null bucket before all others if asked, then applies `order`.
    pub fn arranged(mut self, with_null: bool, order: Order) -> Self {
        self.radix += u128::from(with_null);
        (self.flip, self.bias) = match order {
            Order::Asc => (0, with_null.into()),
            Order::Desc => (u64::MAX, (self.radix - u128::from(with_null)) as u64),
        };
        // The null takes the place just before 0.
        self.missing =
            if with_null { Some(u64::MAX) } else { self.missing }.map(|place| self.digit(place));
        self
    }

    /// Whether this is a number's own keys, of which perhaps few occur.
    pub fn can_be_ranked(&self) -> bool {
        matches!(self.scale, Scale::Offset(_))
    }

    /// The same buckets, numbered only among `distinct`: the keys that occur, in ascending order.
    pub fn ranked(self, distinct: &[u64]) -> Self {
        let steps = Steps::holding(distinct, &|key| (key, key));
        let with_null = self.missing.is_some() && self.values.missing.is_none();
        let order = if self.flip == 0 { Order::Asc } else { Order::Desc };
        Self::steps(self.index, &self.values, steps, self.encoding).arranged(with_null, order)
    }

    #[inline]
    fn digit(&self, place: u64) -> u64 {
        (place ^ self.flip).wrapping_add(self.bias)
    }

    /// The key of a number, or the label of a step, that has this digit.
    pub fn label(&self, digit: u64) -> u64 {
        let place = digit.wrapping_sub(self.bias) ^ self.flip;
        match &self.scale {
            Scale::Ordinals { gap } => place - u64::from(place > *gap),
            Scale::Offset(keys) => keys.low + place,
            Scale::Steps(steps) => steps.labels[place as usize],
        }
    }

    /// The field, if each bucket is one of its indexed terms.
    pub fn field_of_terms(&self) -> Option<FieldId> {
        let plain = self.missing.is_none() && !matches!(self.scale, Scale::Steps(_));
        self.values
            .field
            .filter(|&field| plain && schema::has_postings(self.index.mapping.fields[field].kind))
    }

    /// The term of a digit, in the [field of terms](Self::field_of_terms).
    pub fn term(&self, field: FieldId, digit: u64) -> Vec<u8> {
        match self.scale {
            Scale::Ordinals { .. } => self.index.term(field, self.label(digit)),
            _ => self.label(digit).to_be_bytes().to_vec(),
        }
    }

    pub fn scalar(&self, digit: u64) -> Option<Scalar> {
        if self.missing == Some(digit)
            && (self.values.missing.is_none() || self.encoding == Encoding::Ordinal)
        {
            return self.values.missing.clone();
        }
        match self.scale {
            Scale::Ordinals { .. } => {
                match self.values.field.filter(|&field| self.index.term_counts[field] > 0) {
                    Some(field) => Some(self.index.scalar(field, self.label(digit))),
                    // A field without a single term still has a digit, which no document gets. It
                    // must not pass for the null, or keys would not ascend with their codes.
                    None => Some(Scalar::Text(String::new())),
                }
            }
            _ => Some(self.encoding.scalar(self.label(digit))),
        }
    }

    #[inline]
    pub fn in_segment<'s>(&'s self, segment: &'s Segment) -> Option<SegmentDigits<'s>> {
        let field = self.values.field?;
        Some(SegmentDigits {
            digits: self,
            field,
            column: segment.column(field)?,
            globals: segment.global_ordinals(field),
        })
    }
}

/// [`Digits`] over a segment that has values.
pub struct SegmentDigits<'a> {
    digits: &'a Digits<'a>,
    pub field: FieldId,
    pub column: &'a Column,
    globals: &'a [u32],
}

impl SegmentDigits<'_> {
    #[inline(always)]
    pub fn of_key(&self, key: u64) -> u64 {
        self.digits.digit(match &self.digits.scale {
            Scale::Ordinals { gap } => self.ordinal_place(key, *gap),
            Scale::Offset(keys) => key.wrapping_sub(keys.low),
            Scale::Steps(steps) => steps.bucket_of(key),
        })
    }

    #[inline]
    fn ordinal_place(&self, key: u64, gap: u64) -> u64 {
        let global = u64::from(self.globals[key as usize]);
        global + u64::from(global >= gap)
    }

    /// Replaces `out` with the digit in the slot of each of `docs`, all of one block.
    pub fn gather(&self, docs: &[u32], out: &mut Vec<u64>) {
        let (slots, digits) = (self.column.slots(docs[0]), self.digits);
        let digit = |place| digits.digit(place);
        // Choosing the scale out here leaves each loop without a branch.
        match &digits.scale {
            Scale::Ordinals { gap } => {
                slots.gather(docs, out, |key| digit(self.ordinal_place(key, *gap)))
            }
            Scale::Offset(keys) => slots.gather(docs, out, |key| digit(key.wrapping_sub(keys.low))),
            &Scale::Steps(Steps { even: Some(even), .. }) => {
                slots.gather(docs, out, |key| digit(even.bucket_of(key)))
            }
            Scale::Steps(steps) => slots.gather(docs, out, |key| digit(steps.bucket_of(key))),
        }
    }

    /// Whether each key is a run of its own.
    pub fn has_a_run_for_each_key(&self) -> bool {
        !matches!(self.digits.scale, Scale::Steps(_))
    }

    /// The runs that the keys of matching documents fall into, if they are all within `keys`. A
    /// run is a range of keys with one digit.
    #[inline]
    pub fn runs(&self, keys: KeyRange) -> Option<RangeInclusive<u64>> {
        match &self.digits.scale {
            Scale::Ordinals { .. } => Some(keys.low..=keys.high),
            Scale::Offset(bounds) => keys.intersect(*bounds).map(|keys| keys.low..=keys.high),
            Scale::Steps(steps) => keys.intersect(steps.keys).map(|keys| steps.runs(keys)),
        }
    }

    /// The keys and the digit of a run.
    #[inline]
    pub fn run(&self, run: u64) -> (KeyRange, u64) {
        match &self.digits.scale {
            Scale::Steps(steps) => {
                let (keys, bucket) = steps.run(run);
                (keys, self.digits.digit(bucket))
            }
            _ => (KeyRange::only(run), self.of_key(run)),
        }
    }
}
