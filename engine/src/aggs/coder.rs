//! A bucket key of any number of sources as one 64-bit code, with a digit for each source.
//!
//! Codes sort as keys do, so grouping is counting into an array or sorting integers, and only the
//! buckets that reach the response are decoded.

use smallvec::SmallVec;
use tiebreak_model::Scalar;

use super::Aggregator;
use super::digits::Digits;
use super::doc_set::{DocSet, Part};
use super::metrics::MetricFields;
use crate::blocks::{Span, has_bit};
use crate::index::Segment;
use crate::switches::Scan;

const CODES: u128 = 1 << 64;

pub struct Coder<'a> {
    stages: Vec<Stage<'a>>,
    /// Codes run from 0 to one less than this.
    pub radix: u128,
}

enum Stage<'a> {
    Append(Box<Digits<'a>>),
    /// Renumbers the codes so far among those that occur, to make room for more digits.
    Rank(Vec<u64>),
}

/// Pairs of a document and a bucket that it is in.
#[derive(Default)]
pub struct Rows {
    pub docs: Vec<u32>,
    pub codes: Vec<u64>,
    spare_docs: Vec<u32>,
    spare_codes: Vec<u64>,
}

impl<'a> Coder<'a> {
    /// `digits` has a radix of at most 2^64.
    pub fn single(digits: Digits<'a>) -> Self {
        Self { radix: digits.radix, stages: vec![Stage::Append(Box::new(digits))] }
    }

    /// The source, if there is just one.
    #[inline]
    pub fn only_source(&self) -> Option<&Digits<'a>> {
        match &self.stages[..] {
            [Stage::Append(digits)] => Some(digits),
            _ => None,
        }
    }

    pub fn key(&self, mut code: u64) -> Vec<Option<Scalar>> {
        if let Some(digits) = self.only_source() {
            return vec![digits.scalar(code)];
        }
        let mut key = Vec::new();
        for stage in self.stages.iter().rev() {
            match stage {
                Stage::Append(digits) => {
                    key.push(digits.scalar((u128::from(code) % digits.radix) as u64));
                    code = (u128::from(code) / digits.radix) as u64;
                }
                Stage::Rank(codes) => code = codes.get(code as usize).copied().unwrap_or(0),
            }
        }
        key.reverse();
        key
    }

    /// Replaces `rows` with those of the matches within `block`, in doc order.
    pub fn rows(&self, part: &Part, block: Span, rows: &mut Rows, scan: &mut Scan) {
        part.filter.list(block, &mut rows.docs, scan);
        rows.codes.clear();
        for stage in &self.stages {
            if rows.docs.is_empty() {
                return;
            }
            match stage {
                Stage::Append(digits) => {
                    scan.scanned(rows.docs.len() as u32);
                    rows.append(digits, part.segment);
                }
                Stage::Rank(codes) => {
                    rows.codes.iter_mut().for_each(|code| {
                        *code = codes.partition_point(|other| other < code) as u64
                    });
                }
            }
        }
    }
}

impl Rows {
    /// Adds a digit to each code. Before the first source, there are no codes.
    fn append(&mut self, digits: &Digits, segment: &Segment) {
        // A radix of 2^64 becomes 0 here, but then every code so far is 0 as well.
        let radix = digits.radix as u64;
        let source = digits.in_segment(segment);
        let Some(source) = source.as_ref().filter(|source| !source.column.is_multi_valued()) else {
            self.spare_docs.clear();
            self.spare_codes.clear();
            for (at, &doc) in self.docs.iter().enumerate() {
                let mut own = SmallVec::<[u64; 8]>::new();
                if let Some(source) = &source {
                    own.extend(source.column.keys(doc).map(|key| source.of_key(key)));
                }
                own.sort_unstable();
                own.dedup();
                own.extend(digits.missing.filter(|_| own.is_empty()));
                let before = self.codes.get(at).map_or(0, |code| code * radix);
                self.spare_docs.extend(own.iter().map(|_| doc));
                self.spare_codes.extend(own.iter().map(|digit| before + digit));
            }
            std::mem::swap(&mut self.docs, &mut self.spare_docs);
            return std::mem::swap(&mut self.codes, &mut self.spare_codes);
        };

        if let (Some(present), None) = (source.column.present(), digits.missing) {
            let mut docs = self.docs.iter();
            self.codes.retain(|_| docs.next().is_some_and(|&doc| has_bit(present, doc)));
            self.docs.retain(|&doc| has_bit(present, doc));
            if self.docs.is_empty() {
                return;
            }
        }
        source.gather(&self.docs, &mut self.spare_codes);
        if let (Some(present), Some(missing)) = (source.column.present(), digits.missing) {
            for (digit, &doc) in self.spare_codes.iter_mut().zip(&self.docs) {
                *digit = if has_bit(present, doc) { *digit } else { missing };
            }
        }
        self.spare_codes
            .iter_mut()
            .zip(&self.codes)
            .for_each(|(digit, code)| *digit += code * radix);
        std::mem::swap(&mut self.codes, &mut self.spare_codes);
    }
}

impl<'a> Aggregator<'a> {
    /// A coder for `sources`, with as many passes over `docs` as it takes to fit them in 64 bits.
    pub(super) fn coder(
        &self,
        docs: &DocSet,
        sources: impl IntoIterator<Item = Digits<'a>>,
    ) -> Coder<'a> {
        let mut coder = Coder { stages: Vec::new(), radix: 1 };
        for mut digits in sources {
            let overflows = |coder: &Coder, digits: &Digits| {
                coder.radix.checked_mul(digits.radix).is_none_or(|radix| radix > CODES)
            };
            if overflows(&coder, &digits) && digits.can_be_ranked() {
                let distinct = self.distinct_keys(docs, &digits.values);
                digits = digits.ranked(&distinct);
            }
            if overflows(&coder, &digits) {
                let codes = self.group(docs, &coder, &MetricFields::default()).codes;
                coder.radix = codes.len().max(1) as u128;
                coder.stages.push(Stage::Rank(codes));
            }
            coder.radix *= digits.radix;
            coder.stages.push(Stage::Append(Box::new(digits)));
        }
        coder
    }

    /// The keys of a numeric field that occur among `docs`, in ascending order.
    pub(super) fn distinct_keys(&self, docs: &DocSet, values: &tiebreak_model::Values) -> Vec<u64> {
        let coder = Coder::single(Digits::terms(self.index, docs, values));
        let mut codes = self.group(docs, &coder, &MetricFields::default()).codes;
        let digits = coder.only_source().expect("the coder has one source");
        codes.iter_mut().for_each(|code| *code = digits.label(*code));
        codes
    }
}
