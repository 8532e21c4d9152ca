//! How documents are arranged into shards, splits and segments.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The contents of `layout.json`.
///
/// *Writes* are the corpus in order, then `update` in order. Each goes to its shard's open
/// segment. A cut closes the open segment of every shard; an empty one is dropped. After the last
/// write, `delete` applies, then `merge` within each split.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Layout {
    /// Write counts at which segments are cut.
    pub flush_after: Vec<u64>,
    /// Write counts at which splits, and so segments, are cut.
    pub split_after: Vec<u64>,
    /// Segments are also cut at each multiple of this.
    pub flush_every: u64,
    /// Splits are also cut at each multiple of this.
    pub split_every: u64,
    /// New versions of documents. The old version is deleted where it lies.
    pub update: Vec<Update>,
    /// Ids whose latest version is deleted. It keeps its doc id until a merge drops it.
    pub delete: Vec<String>,
    pub merge: MergePolicy,
    /// Routes by this field's first value in place of `_id`, to skew shards on purpose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route_by: Option<String>,
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            flush_after: Vec::new(),
            split_after: Vec::new(),
            flush_every: 1_000_000,
            split_every: 2_000_000,
            update: Vec::new(),
            delete: Vec::new(),
            merge: MergePolicy::None,
            route_by: None,
        }
    }
}

impl Layout {
    /// Checks the layout against a corpus, and leaves its cuts ascending, distinct and above 0.
    pub(crate) fn checked(mut self, doc_count: u64) -> Result<Self, String> {
        if self.flush_every == 0 || self.split_every == 0 {
            return Err("`flush_every` and `split_every` must be at least 1".into());
        }
        if matches!(self.merge, MergePolicy::Log { factor: ..2 }) {
            return Err("the merge `factor` must be at least 2".into());
        }
        let writes = doc_count + self.update.len() as u64;
        for cuts in [&mut self.flush_after, &mut self.split_after] {
            cuts.retain(|&cut| cut > 0);
            cuts.sort_unstable();
            cuts.dedup();
            if let Some(cut) = cuts.last().filter(|&&cut| cut > writes) {
                return Err(format!("a cut after {cut}, but there are only {writes} writes"));
            }
        }
        let exists = |id: &str| id.parse().is_ok_and(|n: u64| n < doc_count && n.to_string() == id);
        let mut ids = self.update.iter().map(|u| &u.id).chain(&self.delete);
        if let Some(id) = ids.find(|id| !exists(id)) {
            return Err(format!("no document has id `{id}`: ids count {doc_count} lines from 0"));
        }
        let mut seen = HashSet::new();
        self.delete.retain(|id| seen.insert(id.clone()));
        Ok(self)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Update {
    pub id: String,
    pub source: serde_json::Value,
}

/// Which segments of a split are merged. Only neighbours merge, so arrival order survives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "policy", rename_all = "snake_case", deny_unknown_fields)]
pub enum MergePolicy {
    None,
    /// Merges `factor` neighbours whose live sizes have the same logarithm to that base.
    Log {
        factor: usize,
    },
    /// Leaves one segment, without deleted documents.
    Force,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SegmentSize {
    pub live: u64,
    pub deleted: u64,
}

impl MergePolicy {
    /// The next segments to merge; ask again after each merge. The result takes their place and
    /// holds their live documents, or vanishes if there are none.
    pub fn next_merge(self, segments: &[SegmentSize]) -> Option<Range<usize>> {
        match self {
            Self::None => None,
            Self::Force => {
                let has_deletes = segments.iter().any(|segment| segment.deleted > 0);
                (segments.len() > 1 || has_deletes).then_some(0..segments.len())
            }
            Self::Log { factor } => {
                let tier = |segment: &SegmentSize| segment.live.max(1).ilog(factor as u64);
                let start = segments
                    .windows(factor)
                    .position(|run| run.iter().all(|segment| tier(segment) == tier(&run[0])))?;
                Some(start..start + factor)
            }
        }
    }
}

/// Where a document lies. The derived order is address order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GlobalDocId {
    /// `n * shards + shard`, where `n` counts the distinct split cuts before the write.
    pub split: u32,
    /// The segment's place among those of its split, in arrival order, after merges.
    pub segment: u32,
    /// The place in the segment, deleted documents included: by the index sort, then by arrival.
    pub doc: u32,
}

impl GlobalDocId {
    /// Reads `split:segment:doc`.
    pub fn parse(text: &str) -> Option<Self> {
        let (split, rest) = text.split_once(':')?;
        let (segment, doc) = rest.split_once(':')?;
        Some(Self {
            split: split.parse().ok()?,
            segment: segment.parse().ok()?,
            doc: doc.parse().ok()?,
        })
    }
}

impl fmt::Display for GlobalDocId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}:{}", self.split, self.segment, self.doc)
    }
}
