//! Evaluates a [`Filter`] for a span, a block or a document, in any order.

use smallvec::SmallVec;

use super::filter::{Bits, RangeFilter};
use super::{Cover, Filter};
use crate::blocks::{Mask, Span, has_bit, kernels};
use crate::switches::Scan;

/// A block's mask costs about as much as asking about this many of its documents one by one.
pub const FEW_IN_A_BLOCK: usize = 24;
/// With no more matches a block than this, not even skipping most blocks would repay masks.
pub const FEW_ANYWHERE: usize = 4;

impl Filter<'_> {
    #[inline]
    pub fn cover(&self, span: Span, scan: &mut Scan) -> Cover {
        // The commonest filter is spared a call for each span.
        if matches!(self, Self::Bitmap(..)) { Cover::Part } else { self.find_cover(span, scan) }
    }

    fn find_cover(&self, span: Span, scan: &mut Scan) -> Cover {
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

    pub fn matches(&self, doc: u32) -> bool {
        match self {
            Self::All => true,
            Self::None => false,
            Self::Bitmap(bits, _) => has_bit(bits.words(), doc),
            Self::Docs(list) => list.place_of(doc).is_some(),
            Self::Range(range) => range.column.has_key_in(doc, range.keys),
            Self::And(clauses) => clauses.iter().all(|clause| clause.matches(doc)),
            Self::AtLeast(needed, clauses) => {
                clauses.iter().filter(|clause| clause.matches(doc)).nth(needed - 1).is_some()
            }
            Self::Not(inner) => !inner.matches(doc),
        }
    }

    /// The matches within `span`, if a clause narrows them down to `a_block` or fewer on average.
    #[inline]
    pub fn few_matches(
        &self,
        span: Span,
        a_block: usize,
    ) -> Option<impl DoubleEndedIterator<Item = u32>> {
        let (lead, rest) = match self {
            Self::And(clauses) => clauses.split_first()?,
            alone => (alone, &[][..]),
        };
        let Self::Docs(list) = lead else { return None };
        let matches = move |&doc: &u32| match rest {
            [] => true,
            // The commonest case is spared a call for each document.
            [Self::Range(range)] => range.column.has_key_in(doc, range.keys),
            _ => rest.iter().all(|clause| clause.matches(doc)),
        };
        let docs = list.within(span);
        (docs.len() <= a_block * span.blocks().len()).then(|| docs.iter().copied().filter(matches))
    }

    /// The number of matches in `span`, if the filter is a list and a bitmap. Even the longest list
    /// is quicker to test against a bitmap than to turn into masks.
    #[inline]
    fn count_listed(&self, span: Span) -> Option<u32> {
        let Self::And(clauses) = self else { return None };
        let [Self::Docs(list), Self::Bitmap(bits, _)] = &clauses[..] else { return None };
        let words = bits.words();
        Some(list.within(span).iter().map(|&doc| u32::from(has_bit(words, doc))).sum())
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
    pub fn add_matches(&self, block: Span, candidates: &Mask, found: &mut Mask, scan: &mut Scan) {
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
            _ if let Some(few) = self.few_matches(block, FEW_IN_A_BLOCK) => {
                docs.clear();
                docs.extend(few);
            }
            _ => kernels::list_docs(&self.mask(block, scan), block.start, docs),
        }
    }

    /// The number of matches in the segment, if it can be told without looking at any.
    pub fn known_count(&self, scan: &mut Scan) -> Option<u32> {
        match self {
            Self::None => Some(0),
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
        if let Some(known) = self.known_count(scan) {
            return known.into();
        }
        let root = Span::root(docs);
        if u64::from(self.size_hint(docs)) <= enough
            && let Some(count) = self.count_listed(root)
        {
            return count.into();
        }
        if let Some(matches) = self.few_matches(root, FEW_ANYWHERE) {
            return matches.count() as u64;
        }
        if let Self::AtLeast(1, clauses) = self
            && let [left, right] = &clauses[..]
        {
            // Beside a short list, the other clause may be countable without reading it.
            for (short, other) in [(left, right), (right, left)] {
                if let Some(matches) = short.few_matches(root, FEW_ANYWHERE) {
                    return other.count_all(docs, enough, scan)
                        + matches.filter(|&doc| !other.matches(doc)).count() as u64;
                }
            }
        }
        self.count(root, enough, scan)
    }

    /// The number of matches in `span`, or some number past `enough` if there are more.
    fn count(&self, span: Span, enough: u64, scan: &mut Scan) -> u64 {
        self.count_covered(span, self.cover(span, scan), enough, scan)
    }

    /// The same, for a span whose cover is known.
    #[inline]
    pub fn count_covered(&self, span: Span, cover: Cover, enough: u64, scan: &mut Scan) -> u64 {
        let count = match (cover, self) {
            (Cover::None, _) => {
                scan.skipped(span);
                return 0;
            }
            (Cover::All, _) => span.docs(),
            (_, Self::Bitmap(Bits::Term(term), _)) => term.count(span),
            _ => return self.count_by_reading(span, enough, scan),
        };
        scan.counted(span);
        count.into()
    }

    fn count_by_reading(&self, span: Span, enough: u64, scan: &mut Scan) -> u64 {
        let count = match self {
            Self::Bitmap(bits, _) => kernels::count_ones(span.words(bits.words())),
            Self::Docs(list) => list.places(span).len() as u32,
            _ if span.level <= 1
                && let Some(count) = self.count_listed(span) =>
            {
                count
            }
            // The skip index has had its say on the wider spans.
            _ if span.level <= 1
                && let Some(few) = self.few_matches(span, FEW_IN_A_BLOCK) =>
            {
                few.count() as u32
            }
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

impl RangeFilter<'_> {
    #[inline]
    fn cover(&self, span: Span, scan: &Scan) -> Cover {
        if let Some(docs) = &self.interval {
            return match docs.end.min(span.end).saturating_sub(docs.start.max(span.start)) {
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
