//! The optimisations that can be turned off, and the state that one thread carries through a search.

use std::str::FromStr;

use tiebreak_model::Work;

use crate::blocks::Span;
use crate::structures::{Column, SkipEntry};

/// Which optimisations are on. None of them changes an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switches {
    /// Stops collecting once the index sort, address order or a score bound rules out the rest,
    /// and turns a range on the leading sort field into a doc-id interval.
    pub early_termination: bool,
    /// Passes over splits and segments by their least and greatest values.
    pub split_pruning: bool,
    pub skip_index: bool,
    /// Counts from values in order rather than from documents.
    pub filter_rewrite: bool,
    /// Compares and sums a block of values at a time, rather than one document at a time.
    pub block_kernels: bool,
}

impl Switches {
    pub const ALL_ON: Self = Self::all(true);
    /// The published baselines' method: visit each match and look its value up.
    pub const ALL_OFF: Self = Self::all(false);

    const fn all(on: bool) -> Self {
        Self {
            early_termination: on,
            split_pruning: on,
            skip_index: on,
            filter_rewrite: on,
            block_kernels: on,
        }
    }
}

impl Default for Switches {
    fn default() -> Self {
        Self::ALL_ON
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "unknown optimisation `{0}`: use early_termination, split_pruning, skip_index, \
     filter_rewrite, block_kernels or all"
)]
pub struct UnknownSwitch(String);

/// Reads a comma-separated list of the optimisations to turn **off**.
impl FromStr for Switches {
    type Err = UnknownSwitch;

    fn from_str(names: &str) -> Result<Self, Self::Err> {
        let mut switches = Self::ALL_ON;
        for name in names.split(',') {
            match name.trim() {
                "early_termination" => switches.early_termination = false,
                "split_pruning" => switches.split_pruning = false,
                "skip_index" => switches.skip_index = false,
                "filter_rewrite" => switches.filter_rewrite = false,
                "block_kernels" => switches.block_kernels = false,
                "all" => switches = Self::ALL_OFF,
                other => return Err(UnknownSwitch(other.to_owned())),
            }
        }
        Ok(switches)
    }
}

/// What one thread may use, and what it has done so far.
pub(crate) struct Scan {
    pub switches: Switches,
    pub work: Work,
}

impl Scan {
    pub fn new(switches: Switches) -> Self {
        Self { switches, work: Work::default() }
    }

    /// The skip entry for `span`, if the column has one and the switch allows it.
    #[inline]
    pub fn entry<'a>(&self, column: &'a Column, span: Span) -> Option<&'a SkipEntry> {
        if self.switches.skip_index { column.skip_index.entry(span) } else { None }
    }

    /// Records that a skip entry settled every document of `span`.
    #[inline]
    pub fn used_entry(&mut self, span: Span) {
        // A column without values settles a span too, with or without a skip index.
        if self.switches.skip_index
            && let Some(used) = self.work.skip_entries_used.get_mut(span.level as usize)
        {
            *used += 1;
        }
    }

    #[inline]
    pub fn skipped(&mut self, span: Span) {
        self.work.blocks_skipped += span.blocks().len() as u64;
    }

    #[inline]
    pub fn counted(&mut self, span: Span) {
        self.work.blocks_counted += span.blocks().len() as u64;
    }

    /// Records that the values of `docs` documents of one block were read.
    #[inline]
    pub fn scanned(&mut self, docs: u32) {
        self.work.blocks_scanned += 1;
        self.work.docs_visited += u64::from(docs);
    }
}
