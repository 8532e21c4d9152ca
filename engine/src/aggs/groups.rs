//! Counts the documents of each bucket, and totals their metrics in the same pass.

use itertools::Itertools;
use rayon::prelude::*;

use super::Aggregator;
use super::coder::{Coder, Rows};
use super::digits::SegmentDigits;
use super::doc_set::{DocSet, Part, Visitor};
use super::metrics::MetricFields;
use crate::blocks::{BLOCK_DOCS, Mask, Span};
use crate::encoding::KeyRange;
use crate::query::Cover;
use crate::structures::Totals;
use crate::switches::Scan;

/// Codes that are always few enough to count in an array.
const FEW_CODES: u128 = 1 << 10;
/// The most that one thread's arrays may take.
const MAX_DENSE_BYTES: u128 = 128 << 20;
/// One SIMD pass over a block takes about as long as this many documents do one at a time.
const DOCS_PER_PASS: u64 = 64;

/// Buckets in code order.
#[derive(Default)]
pub struct Groups {
    pub codes: Vec<u64>,
    pub counts: Vec<u64>,
    /// The totals of each metric field for each bucket, or `None` if they were not taken.
    pub totals: Option<Vec<Totals>>,
}

/// Only the first `size` buckets from code `first` on are needed. Others may be missing or short.
#[derive(Clone, Copy)]
pub struct Page {
    pub first: u64,
    pub size: usize,
}

struct Grouper<'a> {
    page: Option<Page>,
    coder: &'a Coder<'a>,
    metrics: &'a MetricFields,
    /// Whether codes index arrays. Otherwise they are listed and sorted, without metrics.
    dense: bool,
}

#[derive(Default)]
struct Tally {
    counts: Vec<u64>,
    totals: Vec<Totals>,
    /// Codes that count once each, and codes with a count.
    listed: Vec<u64>,
    counted: Vec<(u64, u64)>,
    /// With a page, the code past which none can be on it.
    last: Option<u64>,
    /// The segment, keys and code of the run that the last span lay in, as the next is likely to.
    recent: Option<(u32, KeyRange, u64)>,
    rows: Rows,
}

impl Aggregator<'_> {
    /// The buckets of `docs` that are not empty.
    pub(super) fn group(&self, docs: &DocSet, coder: &Coder, metrics: &MetricFields) -> Groups {
        self.group_page(docs, coder, metrics, None)
    }

    pub(super) fn group_page(
        &self,
        docs: &DocSet,
        coder: &Coder,
        metrics: &MetricFields,
        page: Option<Page>,
    ) -> Groups {
        // What will be tallied: documents, or the distinct values of a segment that is rewritten.
        let entries = |part: &Part| {
            let source =
                coder.only_source().filter(|_| metrics.is_empty() && self.switches.filter_rewrite);
            let field = source
                .and_then(|digits| digits.values.field)
                .filter(|&field| part.filter.whole_range(field).is_some());
            let summary = part.segment.column(field).and_then(|column| column.summary.as_ref());
            summary.map_or(part.size_hint(), |summary| summary.distinct() as u64)
        };
        let entries: u64 = docs.parts.iter().map(entries).sum();
        let bytes = (size_of::<u64>() + metrics.len() * size_of::<Totals>()) as u128;
        let entries = if page.is_some() { entries.min(1 << 14) } else { entries };
        let dense = coder.radix <= FEW_CODES.max(4 * u128::from(entries))
            && coder.radix * bytes <= MAX_DENSE_BYTES;
        let none = MetricFields::default();
        let tallies = self.visit(
            docs,
            &Grouper { page, coder, metrics: if dense { metrics } else { &none }, dense },
        );
        if dense { from_arrays(tallies, metrics.len()) } else { from_lists(tallies) }
    }
}

fn from_arrays(mut tallies: Vec<Tally>, metrics: usize) -> Groups {
    let mut all = tallies.pop().expect("the calling thread has a tally");
    for other in tallies {
        all.counts.iter_mut().zip(other.counts).for_each(|(count, more)| *count += more);
        all.totals.iter_mut().zip(other.totals).for_each(|(totals, more)| totals.merge(&more));
    }
    let radix = all.counts.len();
    // Moves the occupied buckets to the front, with no branch to mispredict.
    let (mut counts, mut codes, mut kept) = (all.counts, vec![0; radix], 0);
    for code in 0..radix {
        let count = counts[code];
        (codes[kept], counts[kept]) = (code as u64, count);
        kept += usize::from(count > 0);
    }
    codes.truncate(kept);
    counts.truncate(kept);
    let mut totals = Vec::with_capacity(kept * metrics);
    if metrics > 0 {
        codes.iter().for_each(|&code| {
            totals.extend_from_slice(&all.totals[code as usize * metrics..][..metrics])
        });
    }
    Groups { codes, counts, totals: Some(totals) }
}

fn from_lists(mut tallies: Vec<Tally>) -> Groups {
    match &mut tallies[..] {
        [alone] => alone.listed.sort_unstable(),
        shared => shared.par_iter_mut().for_each(|tally| tally.listed.sort_unstable()),
    }
    let mut all = tallies.pop().expect("the calling thread has a tally");
    for mut other in tallies {
        all.listed.append(&mut other.listed);
        all.counted.append(&mut other.counted);
    }
    // Each thread or segment added a sorted run, which a stable sort only has to merge.
    all.listed.sort();
    all.counted.sort_by_key(|&(code, _)| code);
    let runs = all.listed.chunk_by(u64::eq).map(|run| (run[0], run.len() as u64));
    let mut groups = Groups::default();
    for (code, count) in runs.merge_by(all.counted, |left, right| left.0 <= right.0) {
        match groups.counts.last_mut() {
            Some(total) if groups.codes.last() == Some(&code) => *total += count,
            _ => {
                groups.codes.push(code);
                groups.counts.push(count);
            }
        }
    }
    groups
}

impl Visitor for Grouper<'_> {
    type State = Tally;

    fn new_state(&self) -> Tally {
        let codes = if self.dense { self.coder.radix as usize } else { 0 };
        Tally {
            counts: vec![0; codes],
            totals: vec![Totals::EMPTY; codes * self.metrics.len()],
            ..Tally::default()
        }
    }

    /// The filter rewrite: when no other field is filtered or measured, each bucket is a range of
    /// values, and one ordered pass over the ranges counts them all.
    fn rewrite(&self, tally: &mut Tally, part: &Part, scan: &mut Scan) -> bool {
        let mut rewrite = || {
            let digits = self
                .coder
                .only_source()
                .filter(|_| scan.switches.filter_rewrite && self.metrics.is_empty())?;
            let source = digits.in_segment(part.segment)?;
            let wanted = part.filter.whole_range(source.field)?;
            let keys = source.column.whole.keys()?.intersect(wanted)?;
            if source.has_a_run_for_each_key() {
                let summary = source.column.summary.as_ref()?;
                summary
                    .counts(keys)
                    .for_each(|(key, docs)| self.add(tally, source.of_key(key), docs.into()));
            } else {
                let runs = source.runs(keys)?;
                if runs.end() - runs.start() > u64::from(part.segment.docs).max(DOCS_PER_PASS) {
                    return None;
                }
                // Whether values are in order does not depend on the range, so only the first can fail.
                for (run_keys, code) in runs.map(|run| source.run(run)) {
                    self.add(
                        tally,
                        code,
                        part.segment
                            .count_in_order(source.field, run_keys.intersect(keys)?)?
                            .into(),
                    );
                }
            }
            if let Some(code) =
                digits.missing.filter(|_| part.filter.confines(source.field).is_none())
            {
                self.add(tally, code, (part.segment.docs - source.column.whole.docs).into());
            }
            Some(())
        };
        let rewritten = rewrite().is_some();
        scan.work.segments_rewritten += u64::from(rewritten);
        rewritten
    }

    #[inline]
    fn settle(
        &self,
        tally: &mut Tally,
        part: &Part,
        span: Span,
        cover: Cover,
        scan: &mut Scan,
    ) -> bool {
        let Some(digits) = self.coder.only_source() else {
            return false;
        };
        let mut only_code = digits.missing;
        if let Some(source) = digits.in_segment(part.segment) {
            let Some(entry) = scan.entry(source.column, span) else {
                return false;
            };
            let is_full = entry.docs == span.docs();
            match (entry.keys(), tally.recent) {
                (Some(keys), Some((segment, run, code)))
                    if is_full && segment == part.segment.number && run.encloses(keys) =>
                {
                    only_code = Some(code)
                }
                (Some(keys), _) if let Some(runs) = source.runs(keys) => {
                    if runs.start() != runs.end() || !is_full {
                        return false;
                    }
                    let (run, code) = source.run(*runs.start());
                    (tally.recent, only_code) =
                        (Some((part.segment.number, run, code)), Some(code));
                }
                _ => {}
            }
        }
        let Some(code) = only_code else {
            scan.skipped(span);
            return true;
        };
        let Some(count) = self.metrics.settle(self.totals_of(tally, code), part, span, cover, scan)
        else {
            return false;
        };
        scan.used_entry(span);
        self.add(tally, code, count);
        true
    }

    fn read(&self, tally: &mut Tally, part: &Part, block: Span, scan: &mut Scan) {
        let source = self.coder.only_source().and_then(|digits| digits.in_segment(part.segment));
        if source.is_some_and(|source| self.read_by_masks(tally, part, &source, block, scan)) {
            return;
        }
        self.coder.rows(part, block, &mut tally.rows, scan);
        let Rows { docs, codes, .. } = &tally.rows;
        if self.dense {
            codes.iter().for_each(|&code| tally.counts[code as usize] += 1);
            self.metrics.add_rows(&mut tally.totals, part.segment, docs, codes, scan);
        } else if let Some(page) = self.page {
            let wanted = page.first..=tally.last.unwrap_or(u64::MAX);
            tally.listed.extend(codes.iter().filter(|code| wanted.contains(code)));
            tally.trim(page);
        } else {
            tally.listed.extend_from_slice(codes);
        }
    }
}

impl Tally {
    /// Now and then, counts the listed codes and drops those that are too late for the page.
    fn trim(&mut self, page: Page) {
        if self.listed.len() < page.size.saturating_mul(4).max(BLOCK_DOCS / 4) {
            return;
        }
        self.listed.sort_unstable();
        let runs = self.listed.chunk_by(u64::eq).map(|run| (run[0], run.len() as u64));
        let before = self.counted.len();
        self.counted.extend(runs.take(page.size));
        if self.counted.len() - before == page.size {
            self.last = self.counted.last().map(|&(code, _)| code);
        }
        self.listed.clear();
    }
}

impl Grouper<'_> {
    /// Takes a block a bucket at a time, if its skip entry shows few buckets for its matches.
    fn read_by_masks(
        &self,
        tally: &mut Tally,
        part: &Part,
        source: &SegmentDigits,
        block: Span,
        scan: &mut Scan,
    ) -> bool {
        let column = source.column;
        let held = scan
            .entry(column, block)
            .filter(|_| scan.switches.block_kernels && !column.is_multi_valued());
        let Some(runs) = held.and_then(|entry| source.runs(entry.keys()?)) else {
            return false;
        };
        let (last_run, passes) = (*runs.end(), runs.end() - runs.start());
        let likely = match passes {
            0 | 1 => block.docs().into(),
            _ => 2 * part.size_hint() * u64::from(block.docs()) / u64::from(part.segment.docs),
        };
        if passes > likely.min(block.docs().into()) / DOCS_PER_PASS {
            return false;
        }
        let mut left = part.filter.mask(block, scan);
        if passes > 1 && passes * DOCS_PER_PASS > left.count().into() {
            return false;
        }
        if let Some(present) = column.present() {
            if let Some(code) = self.coder.only_source().and_then(|digits| digits.missing) {
                let mut without = left.clone();
                without.and_not(block.words(present));
                self.add_mask(tally, code, part, block, &without, scan);
            }
            left.and(block.words(present));
        }
        if passes > 0 {
            scan.scanned(left.count());
        }
        let slots = column.slots(block.start);
        for run in *runs.start()..last_run {
            let (keys, code) = source.run(run);
            let mut within = left.clone();
            slots.keep_in_range(keys, &mut within);
            left.and_not(&within.0);
            self.add_mask(tally, code, part, block, &within, scan);
        }
        self.add_mask(tally, source.run(last_run).1, part, block, &left, scan);
        true
    }

    #[inline]
    fn add_mask(
        &self,
        tally: &mut Tally,
        code: u64,
        part: &Part,
        block: Span,
        mask: &Mask,
        scan: &mut Scan,
    ) {
        let count = mask.count();
        if count > 0 {
            self.add(tally, code, count.into());
            self.metrics.add_mask(self.totals_of(tally, code), part.segment, block, mask, scan);
        }
    }

    #[inline]
    fn add(&self, tally: &mut Tally, code: u64, count: u64) {
        if self.dense {
            tally.counts[code as usize] += count;
        } else if count > 0 {
            tally.counted.push((code, count));
        }
    }

    #[inline]
    fn totals_of<'t>(&self, tally: &'t mut Tally, code: u64) -> &'t mut [Totals] {
        &mut tally.totals[code as usize * self.metrics.len()..][..self.metrics.len()]
    }
}
