//! How documents are arranged into shards, splits and segments.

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
