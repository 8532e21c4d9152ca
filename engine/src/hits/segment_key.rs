//! One field of a sort within one segment: each document's rank, and bounds on any span's.

use smallvec::SmallVec;
use tiebreak_model::{FieldKind, FieldSort, Missing, Order, SortMode};

use super::order::FieldKey;
use super::rank::{self, MISSING_FIRST, MISSING_LAST, Rank};
use crate::blocks::{Mask, Span};
use crate::encoding::{Encoding, KeyRange};
use crate::index::Segment;
use crate::query::{DocList, Filter};
use crate::structures::{Column, SkipEntry};
use crate::switches::Scan;

const MAX_BISECTIONS: usize = 8;

/// The best and the worst rank that a set of documents can have.
#[derive(Clone, Copy)]
pub struct RankBounds {
    pub best: Rank,
    pub worst: Rank,
}

impl RankBounds {
    pub const ANY: Self = Self { best: MISSING_FIRST, worst: MISSING_LAST };

    pub fn only(rank: Rank) -> Self {
        Self { best: rank, worst: rank }
    }
}

pub struct SegmentKey<'a> {
    key: &'a FieldKey,
    segment: &'a Segment,
    column: Option<&'a Column>,
    /// The global ordinals, for a keyword or IP.
    globals: Option<&'a [u32]>,
    /// The keys that the query confines its matches to.
    confined: Option<KeyRange>,
}

impl<'a> SegmentKey<'a> {
    pub fn new(key: &'a FieldKey, segment: &'a Segment) -> Self {
        let field = key.sort.field;
        let globals = field
            .filter(|_| key.encoding == Encoding::Ordinal)
            .map(|field| segment.global_ordinals(field));
        Self { key, segment, column: segment.column(field), globals, confined: None }
    }

    /// Learns from a query on the sort field that some keys cannot occur.
    pub fn confine_to(&mut self, filter: &Filter) {
        let Some((field, column)) = self.key.sort.field.zip(self.column) else {
            return;
        };
        self.confined = filter.confines(field).map(|keys| {
            // A bound that no document reaches would never let the search stop.
            let held = column.summary.as_ref().and_then(|summary| {
                let mut held = summary.counts(keys).map(|(key, _)| key);
                let low = held.next()?;
                KeyRange::new(low, held.next_back().unwrap_or(low))
            });
            held.unwrap_or(keys)
        });
    }

    #[inline(always)]
    pub fn rank(&self, doc: u32) -> Rank {
        let key = match self.column {
            Some(column) if column.is_multi_valued() => self.key_among_several(column, doc),
            Some(column) => column.least(doc),
            None => None,
        };
        key.map_or(self.key.missing, |key| self.rank_of_key(key))
    }

    #[inline]
    fn rank_of_key(&self, key: u64) -> Rank {
        rank::of_key(
            self.globals.map_or(key, |globals| globals[key as usize].into()),
            self.key.sort.order,
        )
    }

    fn key_among_several(&self, column: &Column, doc: u32) -> Option<u64> {
        match self.key.sort.mode {
            SortMode::Min => column.least(doc),
            SortMode::Max => column.keys(doc).next_back(),
            _ => self.derived_key(column, doc),
        }
    }

    fn derived_key(&self, column: &Column, doc: u32) -> Option<u64> {
        let all: SmallVec<[u64; 8]> = column.keys(doc).collect();
        let (mode, encoding) = (self.key.sort.mode, self.key.encoding);
        let keys = match mode {
            SortMode::Median => &all[all.len().checked_sub(1)? / 2..=all.len() / 2],
            _ => &all[..],
        };
        let divisor = if mode == SortMode::Sum { 1 } else { keys.len() };
        if encoding == Encoding::Float {
            let value =
                keys.iter().map(|&key| encoding.float(key)).reduce(|sum, value| sum + value)?
                    / divisor as f64;
            let single =
                self.segment.mapping().fields[self.key.sort.field?].kind == FieldKind::Float;
            return Some(tantivy::f64_to_u64(if single { f64::from(value as f32) } else { value }));
        }
        let sum = keys.iter().map(|&key| encoding.int(key)).reduce(|sum, value| sum + value)?;
        Some(encoding.clamped_key((2 * sum + divisor as i128).div_euclid(2 * divisor as i128)))
    }

    /// Whether a document's sort value is always one of its own values, which bounds rely on.
    fn picks_a_value(&self, column: &Column) -> bool {
        !column.is_multi_valued() || matches!(self.key.sort.mode, SortMode::Min | SortMode::Max)
    }

    /// Whether a block holds most of the segment's range, so that its bounds will rule little out.
    pub fn is_scattered(&self, scan: &Scan) -> bool {
        let width = |entry: &SkipEntry| entry.keys().map_or(0, |keys| keys.high - keys.low);
        self.column.is_some_and(|column| {
            let middle = scan.entry(column, Span::block_of(self.segment.docs / 2));
            middle.is_some_and(|block| width(block) > width(&column.whole) / 2)
        })
    }

    /// Bounds from the segment's metadata.
    pub fn segment_bounds(&self) -> RankBounds {
        match self.column {
            Some(column) => self.entry_bounds(column, &column.whole, self.segment.docs),
            None => RankBounds::only(self.key.missing),
        }
    }

    /// Bounds from the skip index, if it has an entry for `span`.
    #[inline]
    pub fn span_bounds(&self, span: Span, scan: &Scan) -> Option<RankBounds> {
        let column = self.column?;
        Some(self.entry_bounds(column, scan.entry(column, span)?, span.docs()))
    }

    #[inline]
    fn entry_bounds(&self, column: &Column, entry: &SkipEntry, docs: u32) -> RankBounds {
        if !self.picks_a_value(column) {
            return RankBounds::ANY;
        }
        let mut bounds = RankBounds { best: MISSING_LAST, worst: MISSING_FIRST };
        if entry.docs < docs && self.confined.is_none() {
            bounds = RankBounds::only(self.key.missing);
        }
        if let Some(keys) =
            entry.keys().and_then(|keys| keys.intersect(self.confined.unwrap_or(KeyRange::ALL)))
        {
            let (low, high) = (self.rank_of_key(keys.low), self.rank_of_key(keys.high));
            bounds = RankBounds {
                best: bounds.best.min(low).min(high),
                worst: bounds.worst.max(low).max(high),
            };
        }
        bounds
    }

    /// Clears from `mask` documents that are sure to rank outside `wanted`.
    pub fn narrow(&self, block: Span, wanted: RankBounds, mask: &mut Mask, scan: &mut Scan) {
        let Some(column) = self.column.filter(|column| self.picks_a_value(column)) else {
            return;
        };
        let keeps_missing = (wanted.best..=wanted.worst).contains(&self.key.missing);
        let missing = column.present().filter(|_| keeps_missing).map(|present| {
            let mut missing = mask.clone();
            missing.and_not(block.words(present));
            missing
        });
        match self.local_keys(wanted) {
            Some(keys) => column.keep_in_range(block, keys, mask, scan),
            None => *mask = Mask::EMPTY,
        }
        if let Some(missing) = missing {
            mask.or(&missing.0);
        }
    }

    /// Clears from `mask` documents that at least `k` others of it beat on this key.
    ///
    /// A few SIMD passes that bisect the block's range cost less than a top-k that is offered
    /// hundreds of documents, each a little better than the last.
    pub fn keep_best(&self, block: Span, k: usize, mask: &mut Mask, scan: &mut Scan) {
        let Some(column) = self.column.filter(|column| column.is_plain()) else { return };
        let Some(keys) = scan.entry(column, block).and_then(SkipEntry::keys) else { return };
        let slots = column.slots(block.start);
        let best = |distance: u64| match self.key.sort.order {
            Order::Asc => KeyRange { high: keys.low + distance, ..keys },
            Order::Desc => KeyRange { low: keys.high - distance, ..keys },
        };
        // Distances from the best key: those below `near` hold too few, and `far` holds enough.
        let (mut near, mut far, mut count) = (0, keys.high - keys.low, mask.count() as usize);
        for _ in 0..MAX_BISECTIONS {
            if count <= 2 * k + 16 || far - near < slots.step {
                break;
            }
            // The best few are usually much nearer than halfway.
            let distance = near + (far - near) / 4;
            let mut kept = mask.clone();
            slots.keep_in_range(best(distance), &mut kept);
            match kept.count() as usize {
                enough if enough >= k => (*mask, far, count) = (kept, distance, enough),
                _ => near = distance + 1,
            }
        }
    }

    /// This segment's keys whose ranks are within `wanted`.
    fn local_keys(&self, wanted: RankBounds) -> Option<KeyRange> {
        let keys = rank::keys_between(wanted.best, wanted.worst, self.key.sort.order)?;
        let Some(globals) = self.globals else {
            return Some(keys);
        };
        let low = globals.partition_point(|&global| u64::from(global) < keys.low);
        let past = globals.partition_point(|&global| u64::from(global) <= keys.high);
        KeyRange::new(low as u64, (past as u64).checked_sub(1)?)
    }

    /// Every document that can rank within `wanted`, from postings, if that is quicker than
    /// reading `blocks_left` blocks.
    ///
    /// Block bounds cannot help when each block holds values on both sides of the wanted ones.
    pub fn shortlist(&self, wanted: RankBounds, blocks_left: usize) -> Option<Filter<'a>> {
        let field = self.key.sort.field?;
        let column = self.column.filter(|column| self.picks_a_value(column))?;
        let missing_is_wanted = (wanted.best..=wanted.worst).contains(&self.key.missing);
        if missing_is_wanted && column.present().is_some() && self.confined.is_none() {
            return None;
        }
        let keys = self
            .local_keys(wanted)
            .and_then(|keys| keys.intersect(self.confined.unwrap_or(KeyRange::ALL)));
        keys.map_or(Some(Filter::None), |keys| {
            Some(Filter::docs(DocList::of_few_keys(self.segment, field, keys, blocks_left / 2)?))
        })
    }

    /// A rank that `k` matches are sure to reach after `after`, from the value summary. That takes a
    /// filter on nothing but this key, and is given up past `most_keys` distinct ones.
    pub fn reached_by(
        &self,
        k: usize,
        after: Rank,
        filter: &Filter,
        most_keys: usize,
    ) -> Option<Rank> {
        let column = self.column.filter(|column| !column.is_multi_valued())?;
        let later = RankBounds { best: after.checked_add(1)?, worst: MISSING_LAST };
        let keys = filter.whole_range(self.key.sort.field?)?.intersect(self.local_keys(later)?)?;
        let mut counts = column.summary.as_ref()?.counts(keys);
        let mut found = 0;
        for _ in 0..most_keys {
            let (key, docs) =
                if self.key.sort.order == Order::Asc { counts.next() } else { counts.next_back() }?;
            found += docs as usize;
            if found >= k {
                return Some(self.rank_of_key(key));
            }
        }
        None
    }

    /// The direction in which doc ids run from better ranks to worse, given that `sorted` is the
    /// index's sort at the same position.
    ///
    /// `None` if this key does not follow it. The flag says that documents which the index sort
    /// tells apart may tie here, so that later keys are in no order.
    pub fn follows(&self, sorted: &FieldSort) -> Option<(Order, bool)> {
        let (sort, column) = (&self.key.sort, self.column?);
        if sort.field != sorted.field || column.is_multi_valued() && sort.mode != sorted.mode {
            return None;
        }
        let forwards = sort.order == sorted.order;
        let direction = if forwards { Order::Asc } else { Order::Desc };
        if column.present().is_none() {
            return Some((direction, false));
        }
        let keys = column.whole.keys()?;
        let ends = [self.rank_of_key(keys.low), self.rank_of_key(keys.high)];
        let missing_leads = (sorted.missing == Missing::First) == forwards;
        let in_place = |&end: &Rank| {
            if missing_leads { self.key.missing <= end } else { self.key.missing >= end }
        };
        ends.iter().all(in_place).then_some((direction, ends.contains(&self.key.missing)))
    }
}
