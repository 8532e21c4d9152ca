//! A set of documents of one segment, evaluated a span or a block at a time, in any order.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use tiebreak_model::{FieldId, Mapping};

use super::DocList;
use crate::Switches;
use crate::blocks::{Mask, Span, kernels};
use crate::encoding::KeyRange;
use crate::index::Segment;
use crate::structures::{Column, TermBitmap};
use crate::switches::Scan;

/// How much of a span matches, as far as can be told without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cover {
    None,
    /// Perhaps some; perhaps none or all.
    Part,
    All,
}

#[derive(Clone)]
pub enum Filter<'a> {
    All,
    None,
    /// A bitmap, with the number of its bits that are set.
    Bitmap(Bits<'a>, u32),
    Docs(Arc<DocList<'a>>),
    Range(RangeFilter<'a>),
    /// Cheapest clause first.
    And(Vec<Filter<'a>>),
    AtLeast(usize, Vec<Filter<'a>>),
    Not(Box<Filter<'a>>),
}

#[derive(Clone)]
pub enum Bits<'a> {
    Term(&'a TermBitmap),
    Stored(&'a [u64]),
    Built(Arc<Vec<u64>>),
}

#[derive(Clone)]
pub struct RangeFilter<'a> {
    segment: &'a Segment,
    column: &'a Column,
    field: FieldId,
    keys: KeyRange,
    /// The matches, when the index sort puts them side by side.
    interval: Option<Range<u32>>,
}

impl<'a> Filter<'a> {
    pub fn built(words: Vec<u64>) -> Self {
        match kernels::count_ones(&words) {
            0 => Self::None,
            count => Self::Bitmap(Bits::Built(Arc::new(words)), count),
        }
    }

    pub fn docs(list: DocList<'a>) -> Self {
        if list.len == 0 {
            Self::None
        } else {
            Self::Docs(Arc::new(list))
        }
    }

    pub fn alive(segment: &'a Segment) -> Self {
        segment.alive.as_ref().map_or(Self::All, |alive| {
            Self::Bitmap(Bits::Stored(alive), segment.live_docs)
        })
    }

    pub fn exists(column: Option<&'a Column>) -> Self {
        let Some(column) = column else {
            return Self::None;
        };
        column.present().map_or(Self::All, |present| {
            Self::Bitmap(Bits::Stored(present), column.whole.docs)
        })
    }

    /// The documents with a key of `field` within `keys`.
    pub fn range(
        segment: &'a Segment,
        field: FieldId,
        keys: Option<KeyRange>,
        switches: Switches,
    ) -> Self {
        let (Some(column), Some(keys)) = (segment.column(field), keys) else {
            return Self::None;
        };
        match column.whole.keys().filter(|_| switches.split_pruning) {
            Some(held) if keys.intersect(held).is_none() => return Self::None,
            Some(held) if keys.encloses(held) => return Self::exists(Some(column)),
            _ => {}
        }
        let interval = switches
            .early_termination
            .then(|| segment.sorted_interval(field, keys))
            .flatten();
        Self::Range(RangeFilter {
            segment,
            column,
            field,
            keys,
            interval,
        })
    }

    pub fn and(clauses: impl IntoIterator<Item = Self>) -> Self {
        let mut kept: Vec<Self> = Vec::new();
        for clause in clauses {
            match clause {
                Self::None => return Self::None,
                Self::All => {}
                Self::And(inner) => kept.extend(inner),
                Self::Range(range) => {
                    match kept.iter_mut().find_map(|kept| kept.same_range(&range)) {
                        Some(earlier) if earlier.keys.intersect(range.keys).is_none() => {
                            return Self::None;
                        }
                        Some(earlier) => earlier.tighten(&range),
                        None => kept.push(Self::Range(range)),
                    }
                }
                other => kept.push(other),
            }
        }
        kept.sort_by_key(|clause| match clause {
            Self::Docs(list) => (0, list.len),
            Self::Bitmap(_, count) => (1, *count),
            Self::Range(_) => (3, 0),
            _ => (2, 0),
        });
        if kept.len() > 1 {
            Self::And(kept)
        } else {
            kept.pop().unwrap_or(Self::All)
        }
    }

    /// This filter, if it is a range that can be joined with `other` into one.
    fn same_range(&mut self, other: &RangeFilter) -> Option<&mut RangeFilter<'a>> {
        match self {
            Self::Range(range) if range.field == other.field && !range.column.is_multi_valued() => {
                Some(range)
            }
            _ => None,
        }
    }

    pub fn at_least(mut needed: usize, clauses: impl IntoIterator<Item = Self>) -> Self {
        let mut kept = Vec::new();
        for clause in clauses {
            match clause {
                Self::None => {}
                Self::All => needed = needed.saturating_sub(1),
                other => kept.push(other),
            }
        }
        match needed {
            0 => Self::All,
            _ if needed > kept.len() => Self::None,
            _ if needed == kept.len() => Self::and(kept),
            _ => Self::AtLeast(needed, kept),
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::All => Self::None,
            Self::None => Self::All,
            other => Self::Not(Box::new(other)),
        }
    }

    /// At least as many documents as match in a segment of `docs`.
    pub fn size_hint(&self, docs: u32) -> u32 {
        match self {
            Self::None => 0,
            Self::Bitmap(_, count) => *count,
            Self::Docs(list) => list.len,
            Self::And(clauses) => clauses
                .iter()
                .map(|clause| clause.size_hint(docs))
                .min()
                .unwrap_or(docs),
            Self::AtLeast(_, clauses) => clauses.iter().fold(0, |sum, clause| {
                docs.min(clause.size_hint(docs).saturating_add(sum))
            }),
            Self::All | Self::Range(_) | Self::Not(_) => docs,
        }
    }

    /// Keys of `field` that every match has its only value among, if the filter says so.
    pub fn confines(&self, field: FieldId) -> Option<KeyRange> {
        match self {
            Self::Range(range) if range.field == field && !range.column.is_multi_valued() => {
                Some(range.keys)
            }
            Self::And(clauses) => clauses.iter().find_map(|clause| clause.confines(field)),
            _ => None,
        }
    }

    pub fn describe(&self, mapping: &Mapping) -> String {
        let list = |clauses: &[Self]| {
            clauses
                .iter()
                .map(|clause| clause.describe(mapping))
                .collect::<Vec<_>>()
                .join(", ")
        };
        match self {
            Self::All => "everything".into(),
            Self::None => "nothing".into(),
            Self::Bitmap(_, count) => format!("a bitmap of {count}"),
            Self::Docs(list) => format!("a list of {}", list.len),
            Self::Range(RangeFilter {
                interval: Some(docs),
                ..
            }) => format!("docs {} to {}", docs.start, docs.end),
            Self::Range(range) => format!("a range on {}", mapping.fields[range.field].name),
            Self::And(clauses) => format!("all of ({})", list(clauses)),
            Self::AtLeast(needed, clauses) => format!("{needed} of ({})", list(clauses)),
            Self::Not(inner) => format!("not {}", inner.describe(mapping)),
        }
    }

    pub fn cover(&self, span: Span, scan: &mut Scan) -> Cover {
        match self {
            Self::All => Cover::All,
            Self::None => Cover::None,
            Self::Bitmap(..) => Cover::Part,
            Self::Docs(list) if list.places(span).is_empty() => Cover::None,
            Self::Docs(_) => Cover::Part,
            Self::Range(range) => {
                let cover = range.cover(span, scan);
                if cover != Cover::Part && range.interval.is_none() {
                    scan.used_entry(span);
                }
                cover
            }
            Self::And(clauses) => {
                let mut least = Cover::All;
                for clause in clauses {
                    least = least.min(clause.cover(span, scan));
                    if least == Cover::None {
                        break;
                    }
                }
                least
            }
            Self::AtLeast(needed, clauses) => {
                let (mut possible, mut certain) = (0, 0);
                for clause in clauses {
                    let cover = clause.cover(span, scan);
                    possible += usize::from(cover != Cover::None);
                    certain += usize::from(cover == Cover::All);
                }
                match () {
                    () if certain >= *needed => Cover::All,
                    () if possible >= *needed => Cover::Part,
                    () => Cover::None,
                }
            }
            Self::Not(inner) => match inner.cover(span, scan) {
                Cover::None => Cover::All,
                Cover::Part => Cover::Part,
                Cover::All => Cover::None,
            },
        }
    }

    /// The matches within `block`.
    #[inline]
    pub fn mask(&self, block: Span, scan: &mut Scan) -> Mask {
        let mut mask = Mask::full(block);
        self.narrow(block, &mut mask, scan);
        mask
    }

    /// Clears from `mask` each document of `block` that does not match.
    pub fn narrow(&self, block: Span, mask: &mut Mask, scan: &mut Scan) {
        match self {
            Self::All => {}
            Self::None => *mask = Mask::EMPTY,
            Self::Bitmap(bits, _) => mask.and(block.words(bits.words())),
            Self::Range(range) => range.narrow(block, mask, scan),
            Self::And(clauses) => {
                for clause in clauses {
                    if mask.is_empty() {
                        break;
                    }
                    clause.narrow(block, mask, scan);
                }
            }
            Self::Docs(_) | Self::AtLeast(1, _) => {
                let mut found = Mask::EMPTY;
                self.add_matches(block, mask, &mut found, scan);
                mask.and(&found.0);
            }
            Self::AtLeast(needed, clauses) => {
                // `reached[n]` holds the documents that more than `n` clauses have matched so far.
                let mut reached: SmallVec<[Mask; 3]> = (0..*needed).map(|_| Mask::EMPTY).collect();
                for clause in clauses {
                    let mut matched = mask.clone();
                    clause.narrow(block, &mut matched, scan);
                    for count in (1..*needed).rev() {
                        let mut promoted = matched.clone();
                        promoted.and(&reached[count - 1].0);
                        reached[count].or(&promoted.0);
                    }
                    reached[0].or(&matched.0);
                }
                mask.and(&reached[needed - 1].0);
            }
            Self::Not(inner) => {
                let mut excluded = Mask::EMPTY;
                inner.add_matches(block, mask, &mut excluded, scan);
                mask.and_not(&excluded.0);
            }
        }
    }

    /// Adds to `found` the matches among `candidates`, and perhaps other matches too.
    fn add_matches(&self, block: Span, candidates: &Mask, found: &mut Mask, scan: &mut Scan) {
        match self {
            Self::Docs(list) => list.within(block).iter().for_each(|&doc| found.insert(doc)),
            Self::Bitmap(bits, _) => found.or(block.words(bits.words())),
            Self::AtLeast(1, clauses) => {
                clauses
                    .iter()
                    .for_each(|clause| clause.add_matches(block, candidates, found, scan));
            }
            _ => {
                let mut matched = candidates.clone();
                self.narrow(block, &mut matched, scan);
                found.or(&matched.0);
            }
        }
    }

    /// Replaces `docs` with the matches within `block`.
    pub fn list(&self, block: Span, docs: &mut Vec<u32>, scan: &mut Scan) {
        match self {
            Self::Docs(list) => list.within(block).clone_into(docs),
            _ => kernels::list_docs(&self.mask(block, scan), block.start, docs),
        }
    }

    /// The number of matches in the segment, if it can be told without looking at any.
    pub fn known_count(&self, scan: &mut Scan) -> Option<u32> {
        match self {
            Self::Bitmap(_, count) => Some(*count),
            Self::Docs(list) => Some(list.len),
            Self::Range(range) if scan.switches.filter_rewrite => {
                let count = range.segment.count_in_order(range.field, range.keys);
                scan.work.segments_rewritten += u64::from(count.is_some());
                count
            }
            _ => None,
        }
    }

    /// The number of matches in a segment of `docs`, or some number past `enough` if there are more.
    pub fn count_all(&self, docs: u32, enough: u64, scan: &mut Scan) -> u64 {
        self.known_count(scan)
            .map_or_else(|| self.count(Span::root(docs), enough, scan), u64::from)
    }

    /// The number of matches in `span`, or some number past `enough` if there are more.
    pub fn count(&self, span: Span, enough: u64, scan: &mut Scan) -> u64 {
        let count = match (self.cover(span, scan), self) {
            (Cover::None, _) => {
                scan.skipped(span);
                return 0;
            }
            (Cover::All, _) => span.docs(),
            (_, Self::Bitmap(bits, _)) => kernels::count_ones(span.words(bits.words())),
            (_, Self::Docs(list)) => list.places(span).len() as u32,
            _ if span.is_block() => self.mask(span, scan).count(),
            _ => {
                let mut count = 0;
                for child in span.children() {
                    count += self.count(child, enough - count, scan);
                    if count > enough {
                        break;
                    }
                }
                return count;
            }
        };
        scan.counted(span);
        count.into()
    }
}

impl Bits<'_> {
    #[inline]
    fn words(&self) -> &[u64] {
        match self {
            Self::Term(term) => &term.docs,
            Self::Stored(words) => words,
            Self::Built(words) => words,
        }
    }
}

impl RangeFilter<'_> {
    /// Keeps only what `other`, which overlaps it, matches too.
    fn tighten(&mut self, other: &Self) {
        self.keys = self.keys.intersect(other.keys).expect("the ranges overlap");
        self.interval = self
            .interval
            .take()
            .and_then(|_| self.segment.sorted_interval(self.field, self.keys));
    }

    #[inline]
    fn cover(&self, span: Span, scan: &Scan) -> Cover {
        if let Some(docs) = &self.interval {
            return match docs
                .end
                .min(span.end)
                .saturating_sub(docs.start.max(span.start))
            {
                0 => Cover::None,
                shared if shared == span.docs() => Cover::All,
                _ => Cover::Part,
            };
        }
        let Some(entry) = scan.entry(self.column, span) else {
            return Cover::Part;
        };
        match entry.keys() {
            Some(held) if self.keys.encloses(held) && entry.docs == span.docs() => Cover::All,
            Some(held) if self.keys.intersect(held).is_some() => Cover::Part,
            _ => Cover::None,
        }
    }

    fn narrow(&self, block: Span, mask: &mut Mask, scan: &mut Scan) {
        match (self.cover(block, scan), &self.interval) {
            (Cover::All, _) => {}
            (Cover::None, _) => *mask = Mask::EMPTY,
            (Cover::Part, Some(docs)) => {
                mask.keep_between(docs.start.saturating_sub(block.start)..docs.end - block.start)
            }
            (Cover::Part, None) => self.column.keep_in_range(block, self.keys, mask, scan),
        }
    }
}
