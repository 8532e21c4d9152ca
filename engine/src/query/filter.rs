//! A set of documents of one segment, simplified as it is built.

use std::ops::Range;
use std::sync::Arc;

use tiebreak_model::{FieldId, Mapping};

use super::DocList;
use crate::Switches;
use crate::blocks::kernels;
use crate::encoding::KeyRange;
use crate::index::Segment;
use crate::structures::{Column, TermBitmap};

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
    pub(super) segment: &'a Segment,
    pub(super) column: &'a Column,
    pub(super) field: FieldId,
    pub(super) keys: KeyRange,
    /// The matches, when the index sort puts them side by side.
    pub(super) interval: Option<Range<u32>>,
}

impl<'a> Filter<'a> {
    pub fn built(words: Vec<u64>) -> Self {
        match kernels::count_ones(&words) {
            0 => Self::None,
            count => Self::Bitmap(Bits::Built(Arc::new(words)), count),
        }
    }

    pub fn docs(list: DocList<'a>) -> Self {
        if list.len == 0 { Self::None } else { Self::Docs(Arc::new(list)) }
    }

    pub fn alive(segment: &'a Segment) -> Self {
        segment
            .alive
            .as_ref()
            .map_or(Self::All, |alive| Self::Bitmap(Bits::Stored(alive), segment.live_docs))
    }

    pub fn exists(column: Option<&'a Column>) -> Self {
        let Some(column) = column else {
            return Self::None;
        };
        column
            .present()
            .map_or(Self::All, |present| Self::Bitmap(Bits::Stored(present), column.whole.docs))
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
        let interval =
            switches.early_termination.then(|| segment.sorted_interval(field, keys)).flatten();
        Self::Range(RangeFilter { segment, column, field, keys, interval })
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
        if kept.len() > 1 { Self::And(kept) } else { kept.pop().unwrap_or(Self::All) }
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
            Self::And(clauses) => {
                clauses.iter().map(|clause| clause.size_hint(docs)).min().unwrap_or(docs)
            }
            Self::AtLeast(_, clauses) => clauses
                .iter()
                .fold(0, |sum, clause| docs.min(clause.size_hint(docs).saturating_add(sum))),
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

    /// The keys of `field`, if the filter is exactly the documents that have one of them, or all.
    pub fn whole_range(&self, field: FieldId) -> Option<KeyRange> {
        match self {
            Self::All => Some(KeyRange::ALL),
            Self::Range(_) => self.confines(field),
            _ => None,
        }
    }

    pub fn describe(&self, mapping: &Mapping) -> String {
        let list = |clauses: &[Self]| {
            clauses.iter().map(|clause| clause.describe(mapping)).collect::<Vec<_>>().join(", ")
        };
        match self {
            Self::All => "everything".into(),
            Self::None => "nothing".into(),
            Self::Bitmap(_, count) => format!("a bitmap of {count}"),
            Self::Docs(list) => format!("a list of {}", list.len),
            Self::Range(RangeFilter { interval: Some(docs), .. }) => {
                format!("docs {} to {}", docs.start, docs.end)
            }
            Self::Range(range) => format!("a range on {}", mapping.fields[range.field].name),
            Self::And(clauses) => format!("all of ({})", list(clauses)),
            Self::AtLeast(needed, clauses) => format!("{needed} of ({})", list(clauses)),
            Self::Not(inner) => format!("not {}", inner.describe(mapping)),
        }
    }
}

impl Bits<'_> {
    #[inline]
    pub fn words(&self) -> &[u64] {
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
        self.interval =
            self.interval.take().and_then(|_| self.segment.sorted_interval(self.field, self.keys));
    }
}
