//! Counters of the work that a search did.

use serde::{Deserialize, Serialize};

/// What a search touched. The figures depend on the index and the request alone, never on threads
/// or timing, so a gate can compare them without noise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// Splits in which hits were collected.
    pub splits_searched: u64,
    /// Splits that could hold no hit and were only counted or aggregated.
    pub splits_counted: u64,
    pub splits_skipped: u64,
    /// Blocks passed over unread.
    pub blocks_skipped: u64,
    /// Blocks answered by a popcount or a summary.
    pub blocks_counted: u64,
    /// Blocks whose values were read.
    pub blocks_scanned: u64,
    /// Documents whose values were looked up or compared.
    pub docs_visited: u64,
    /// Segments in which the index sort ended collection early.
    pub segments_terminated: u64,
    /// Segments answered from value order (the filter rewrite).
    pub segments_rewritten: u64,
    /// Skip entries that settled all of their documents at once, by level.
    pub skip_entries_used: [u64; 4],
}

impl std::ops::AddAssign for Work {
    fn add_assign(&mut self, other: Self) {
        self.splits_searched += other.splits_searched;
        self.splits_counted += other.splits_counted;
        self.splits_skipped += other.splits_skipped;
        self.blocks_skipped += other.blocks_skipped;
        self.blocks_counted += other.blocks_counted;
        self.blocks_scanned += other.blocks_scanned;
        self.docs_visited += other.docs_visited;
        self.segments_terminated += other.segments_terminated;
        self.segments_rewritten += other.segments_rewritten;
        for (total, used) in self.skip_entries_used.iter_mut().zip(other.skip_entries_used) {
            *total += used;
        }
    }
}
