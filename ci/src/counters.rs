//! The second layer: work that is counted, and so has no noise.

use serde::{Deserialize, Serialize};
use tiebreak_model::Work;
use tiebreak_reports::units::count;

/// The counters of which less is better. Work that moves to a cheaper kind raises none of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Costs {
    pub splits_searched: u64,
    /// Searched or counted.
    pub splits_opened: u64,
    pub blocks_scanned: u64,
    /// Scanned or counted.
    pub blocks_touched: u64,
    pub docs_visited: u64,
}

impl From<Work> for Costs {
    fn from(work: Work) -> Self {
        Self {
            splits_searched: work.splits_searched,
            splits_opened: work.splits_searched.saturating_add(work.splits_counted),
            blocks_scanned: work.blocks_scanned,
            blocks_touched: work.blocks_scanned.saturating_add(work.blocks_counted),
            docs_visited: work.docs_visited,
        }
    }
}

impl Costs {
    /// In words, the counters that exceed those of `before` by more than the share `margin`.
    pub fn growth_over(self, before: Self, margin: f64) -> Option<String> {
        let grown: Vec<_> = std::iter::zip(before.named(), self.named())
            .filter_map(|((name, old), (_, new))| growth(name, old, new, margin))
            .collect();
        (!grown.is_empty()).then(|| grown.join("; "))
    }

    fn named(self) -> [(&'static str, u64); 5] {
        [
            ("splits searched", self.splits_searched),
            ("splits opened", self.splits_opened),
            ("blocks scanned", self.blocks_scanned),
            ("blocks touched", self.blocks_touched),
            ("documents visited", self.docs_visited),
        ]
    }
}

/// Such as `blocks scanned 12 → 480`, if the figure grew by more than the share `margin`.
pub fn growth(name: &str, old: u64, new: u64, margin: f64) -> Option<String> {
    let grew = new as f64 > old as f64 * (1.0 + margin);
    grew.then(|| format!("{name} {} → {}", count(old), count(new)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocks(blocks_scanned: u64, blocks_counted: u64) -> Costs {
        Costs::from(Work { blocks_scanned, blocks_counted, ..Work::default() })
    }

    #[test]
    fn counting_in_place_of_scanning_is_no_growth() {
        assert_eq!(blocks(10, 90).growth_over(blocks(100, 0), 0.0), None);
        let lost = blocks(100, 0).growth_over(blocks(10, 90), 0.0);
        assert_eq!(lost.unwrap(), "blocks scanned 10 → 100");
    }

    #[test]
    fn anything_exceeds_zero_whatever_the_margin() {
        assert!(blocks(0, 1).growth_over(blocks(0, 0), 0.5).is_some());
        assert_eq!(blocks(105, 0).growth_over(blocks(100, 0), 0.05), None);
    }
}
