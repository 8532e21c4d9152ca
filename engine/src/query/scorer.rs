//! Scores the documents of one segment, and bounds what any span of it can score.

use smallvec::SmallVec;
use tantivy::fieldnorm::FieldNormReader;

use super::bm25::Bm25Weight;
use super::filter::Bits;
use super::score_plan::Weight;
use super::{Compiler, Cover, DocList, Filter, ScorePlan};
use crate::blocks::{BLOCK_DOCS, Mask, Span};
use crate::index::Segment;
use crate::structures::TermBitmap;
use crate::switches::Scan;

/// Finding which clauses a competitive document needs takes time quadratic in their number.
const MAX_PRUNED_LEAVES: usize = 32;

/// Up to this many documents of a block are quicker to ask each clause about one by one.
const FEW_CANDIDATES: u32 = 4;

type Bounds = SmallVec<[Option<f32>; 8]>;

pub struct Scorer<'a> {
    plan: &'a ScorePlan<'a>,
    leaves: Vec<LeafScorer<'a>>,
    /// The leaves that a match may lack, rarest first.
    optional: SmallVec<[usize; 8]>,
    /// Whether the optional leaves' masks are those of the block being scored.
    loaded: bool,
}

struct LeafScorer<'a> {
    filter: Filter<'a>,
    certain: bool,
    source: Source<'a>,
    /// For BM25, the best score in each block.
    block_bounds: Vec<f32>,
    /// The leaf's matches among the candidates of the current block. Unused if it is certain.
    mask: Mask,
}

enum Source<'a> {
    Constant(f32),
    Frequent(&'a TermBitmap, &'a Bm25Weight, &'a FieldNormReader),
    /// The score of each document of the list.
    Listed(std::sync::Arc<DocList<'a>>, Vec<f32>),
}

impl<'a> Scorer<'a> {
    pub fn new(plan: &'a ScorePlan<'a>, segment: &'a Segment, filters: &[Filter<'a>]) -> Self {
        let leaves = plan.leaves.iter().zip(filters).map(|(leaf, filter)| {
            let (source, block_bounds) = Source::new(&leaf.weight, filter, segment);
            LeafScorer {
                filter: filter.clone(),
                certain: leaf.certain,
                source,
                block_bounds,
                mask: Mask::EMPTY,
            }
        });
        let mut optional: SmallVec<_> =
            (0..filters.len()).filter(|&at| !plan.leaves[at].certain).collect();
        optional.sort_by_key(|&at: &usize| filters[at].size_hint(segment.docs));
        Self { plan, leaves: leaves.collect(), optional, loaded: false }
    }

    /// The filter of each of the plan's leaves, as [`Scorer::new`] takes them.
    pub fn leaf_filters(plan: &ScorePlan, compiler: &mut Compiler<'a>) -> Vec<Filter<'a>> {
        plan.leaves.iter().map(|leaf| compiler.compile(leaf.query)).collect()
    }

    fn leaf_bounds(&self, span: Span, scan: &mut Scan) -> Bounds {
        let bound = |leaf: &LeafScorer| {
            (leaf.certain || leaf.filter.cover(span, scan) != Cover::None).then(|| leaf.bound(span))
        };
        self.leaves.iter().map(bound).collect()
    }

    /// What no document of `span` scores more than.
    pub fn bound(&self, span: Span, scan: &mut Scan) -> f32 {
        let bounds = self.leaf_bounds(span, scan);
        self.plan.combine(&|leaf| bounds[leaf])
    }

    /// Clears from `candidates` documents that lack the clauses which a `competitive` score needs.
    ///
    /// This is MaxScore on masks: a clause without which the rest fall short is required, and of
    /// weak clauses that fall short together, none can carry a document alone.
    pub fn prune(
        &self,
        block: Span,
        candidates: &mut Mask,
        competitive: impl Fn(f32) -> bool,
        scan: &mut Scan,
    ) {
        if self.optional.is_empty() || self.optional.len() > MAX_PRUNED_LEAVES {
            return;
        }
        let bounds = self.leaf_bounds(block, scan);
        let suffices_without = |absent: &[usize]| {
            competitive(self.plan.combine(&|leaf| bounds[leaf].filter(|_| !absent.contains(&leaf))))
        };
        let mut any_required = false;
        for &leaf in self.optional.iter().filter(|&&leaf| !suffices_without(&[leaf])) {
            self.leaves[leaf].filter.narrow(block, candidates, scan);
            if candidates.is_empty() {
                return;
            }
            any_required = true;
        }
        if any_required {
            return;
        }
        let mut strongest = self.optional.clone();
        strongest.sort_by(|&left, &right| {
            bounds[right].unwrap_or(0.0).total_cmp(&bounds[left].unwrap_or(0.0))
        });
        // That a match has one clause or another, the query itself will tell.
        if let Some(count) =
            (2..strongest.len()).find(|&count| !suffices_without(&strongest[..count]))
        {
            let mut essential = Mask::EMPTY;
            for &leaf in &strongest[..count] {
                self.leaves[leaf].filter.add_matches(block, candidates, &mut essential, scan);
            }
            candidates.and(&essential.0);
        }
    }

    /// Speeds up scoring the documents of `candidates`, if there are enough of them to repay it.
    pub fn load(&mut self, block: Span, candidates: &Mask, scan: &mut Scan) {
        self.loaded = !self.optional.is_empty() && candidates.count() > FEW_CANDIDATES;
        for &leaf in self.optional.iter().filter(|_| self.loaded) {
            let leaf = &mut self.leaves[leaf];
            leaf.mask.clone_from(candidates);
            leaf.filter.narrow(block, &mut leaf.mask, scan);
        }
    }

    /// The score of a match. If a block is loaded, it is one of that block's candidates.
    #[inline]
    pub fn score(&self, doc: u32) -> f32 {
        self.plan.combine(&|at| {
            let leaf = &self.leaves[at];
            let matches = || {
                if self.loaded { leaf.mask.contains(doc) } else { leaf.filter.matches(doc) }
            };
            if !leaf.certain && !matches() {
                return None;
            }
            Some(match &leaf.source {
                Source::Constant(score) => *score,
                Source::Frequent(term, weight, norms) => {
                    weight.score(term.frequency(doc), norms.fieldnorm_id(doc))
                }
                Source::Listed(list, scores) => scores[list.place_of(doc)?],
            })
        })
    }
}

impl LeafScorer<'_> {
    #[inline]
    fn bound(&self, span: Span) -> f32 {
        match self.source {
            Source::Constant(score) => score,
            _ => self.block_bounds[span.blocks()].iter().fold(0.0, |best, &bound| bound.max(best)),
        }
    }
}

impl<'a> Source<'a> {
    fn new(weight: &'a Weight, filter: &Filter<'a>, segment: &'a Segment) -> (Self, Vec<f32>) {
        let (field, weight) = match weight {
            Weight::Constant(score) => return (Self::Constant(*score), Vec::new()),
            Weight::Bm25(field, weight) => (*field, weight),
        };
        match (filter, segment.fields[field].norms.as_ref()) {
            (Filter::Bitmap(Bits::Term(term), _), Some(norms)) => {
                let impacts =
                    term.impacts.as_ref().expect("the bitmaps of a text field have impacts");
                let best = |(times, norm)| weight.score(times, norm);
                let bounds =
                    impacts.iter().map(|block| block.corners().map(best).fold(0.0, f32::max));
                (Self::Frequent(term, weight, norms), bounds.collect())
            }
            (Filter::Docs(list), Some(norms)) => {
                let mut bounds = vec![0.0f32; segment.root().blocks().len()];
                let score = |(&doc, &times): (&u32, &u32)| {
                    let score = weight.score(times, norms.fieldnorm_id(doc));
                    let bound = &mut bounds[doc as usize / BLOCK_DOCS];
                    *bound = bound.max(score);
                    score
                };
                let scores = list.docs().iter().zip(list.frequencies()).map(score).collect();
                (Self::Listed(list.clone(), scores), bounds)
            }
            // The term is not in this segment.
            _ => (Self::Constant(0.0), Vec::new()),
        }
    }
}
