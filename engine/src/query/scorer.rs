//! Scores the documents of one segment, and bounds what any span of it can score.

use itertools::Itertools;
use smallvec::SmallVec;
use tantivy::fieldnorm::FieldNormReader;

use super::bm25::Bm25Weight;
use super::filter::Bits;
use super::score_plan::Weight;
use super::{Compiler, Cover, DocList, Filter, ScorePlan};
use crate::blocks::{BLOCK_DOCS, Mask, Span, empty_bitmap, has_bit, set_bit};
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
    /// The leaves that add more to some matches than to others, rarest first.
    varying: SmallVec<[usize; 8]>,
    /// For each leaf, its matches among the candidates of the block that is loaded.
    masks: Vec<Mask>,
    loaded: Option<Span>,
}

struct LeafScorer<'a> {
    filter: &'a Filter<'a>,
    certain: bool,
    source: Source<'a>,
    /// For BM25, the best score in each block.
    block_bounds: Vec<f32>,
}

enum Source<'a> {
    Constant(f32),
    Frequent(&'a TermBitmap, &'a Bm25Weight, &'a FieldNormReader),
    /// The score of each document of the list.
    Listed(&'a DocList<'a>, Vec<f32>),
}

impl<'a> Scorer<'a> {
    pub fn new(plan: &'a ScorePlan<'a>, segment: &'a Segment, filters: &'a [Filter<'a>]) -> Self {
        let leaves = plan.leaves.iter().zip(filters).map(|(leaf, filter)| {
            let (source, block_bounds) = Source::new(&leaf.weight, filter, segment);
            LeafScorer { filter, certain: leaf.certain, source, block_bounds }
        });
        let mut varying: SmallVec<_> =
            (0..filters.len()).filter(|&at| plan.leaves[at].varies()).collect();
        varying.sort_by_key(|&at: &usize| filters[at].size_hint(segment.docs));
        Self { plan, leaves: leaves.collect(), varying, masks: Vec::new(), loaded: None }
    }

    /// The filter of each of the plan's leaves, as [`Scorer::new`] takes them.
    /// A plan with a constant score needs none.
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
        self.plan.constant().unwrap_or_else(|| {
            let bounds = self.leaf_bounds(span, scan);
            self.plan.combine(&|leaf| bounds[leaf])
        })
    }

    /// Distinct documents that are likely to score well: about `2 * k` that do best on the rarest
    /// words. None, unless the query has several.
    pub fn promising(&self, k: usize) -> Vec<u32> {
        let mut docs = Vec::new();
        for &leaf in self.varying.iter().filter(|_| self.varying.len() > 1) {
            let Source::Listed(list, scores) = &self.leaves[leaf].source else { continue };
            let scored = scores.iter().zip(list.docs());
            let wanted = 2 * k - docs.len();
            let best = scored.k_largest_relaxed_by(wanted, |left, right| left.0.total_cmp(right.0));
            docs.extend(best.map(|(_, &doc)| doc));
            if docs.len() == 2 * k {
                break;
            }
        }
        docs.sort_unstable();
        docs.dedup();
        docs
    }

    /// The documents that have both of two listed clauses, if no `competitive` score within `root`
    /// can do without either. Meeting two lists once is quicker than block by block.
    pub fn needed_pair(
        &self,
        root: Span,
        competitive: impl Fn(f32) -> bool,
        scan: &mut Scan,
    ) -> Option<Vec<u32>> {
        if !(2..=MAX_PRUNED_LEAVES).contains(&self.varying.len()) {
            return None;
        }
        let bounds = self.leaf_bounds(root, scan);
        let is_needed = |needed: usize| {
            !competitive(self.plan.combine(&|leaf| bounds[leaf].filter(|_| leaf != needed)))
        };
        let mut lists = self.varying.iter().filter_map(|&leaf| match self.leaves[leaf].filter {
            Filter::Docs(list) if is_needed(leaf) => Some(list),
            _ => None,
        });
        let (rarer, other) = (lists.next()?, lists.next()?);
        let mut held = empty_bitmap(root.docs());
        rarer.docs().iter().for_each(|&doc| set_bit(&mut held, doc));
        Some(other.docs().iter().copied().filter(|&doc| has_bit(&held, doc)).collect())
    }

    /// Clears from `candidates` documents that cannot have a `competitive` score.
    ///
    /// This is MaxScore on masks: a clause without which the rest fall short is required, and of
    /// weak clauses that fall short together, none can carry a document alone.
    pub fn prune(
        &mut self,
        block: Span,
        candidates: &mut Mask,
        competitive: impl Fn(f32) -> bool,
        scan: &mut Scan,
    ) {
        if self.varying.is_empty() || self.varying.len() > MAX_PRUNED_LEAVES {
            return;
        }
        let (plan, bounds) = (self.plan, self.leaf_bounds(block, scan));
        let suffices_without = |absent: &[usize]| {
            competitive(plan.combine(&|leaf| bounds[leaf].filter(|_| !absent.contains(&leaf))))
        };
        let optional = self.varying.iter().copied().filter(|&leaf| !self.leaves[leaf].certain);
        let mut strongest: SmallVec<[usize; 8]> = optional.collect();
        for &leaf in strongest.iter().filter(|&&leaf| !suffices_without(&[leaf])) {
            self.leaves[leaf].filter.narrow(block, candidates, scan);
            if candidates.is_empty() {
                return;
            }
        }
        if !self.load(block, candidates, scan) {
            return;
        }
        strongest.sort_by(|&left, &right| {
            bounds[right].unwrap_or(0.0).total_cmp(&bounds[left].unwrap_or(0.0))
        });
        if let Some(count) =
            (2..strongest.len()).find(|&count| !suffices_without(&strongest[..count]))
        {
            let mut essential = Mask::EMPTY;
            strongest[..count].iter().for_each(|&leaf| essential.or(&self.masks[leaf].0));
            candidates.and(&essential.0);
        }
        self.prune_lone_clauses(block, candidates, &bounds, &competitive);
    }

    /// Most matches of a text query have just one of its words. Their scores rise with that word's
    /// own, so one comparison rules most of them out.
    fn prune_lone_clauses(
        &self,
        block: Span,
        candidates: &mut Mask,
        bounds: &Bounds,
        competitive: &impl Fn(f32) -> bool,
    ) {
        let (mut any, mut kept) = (Mask::EMPTY, Mask::EMPTY);
        for &leaf in &self.varying {
            let mut again = any.clone();
            again.and(&self.masks[leaf].0);
            kept.or(&again.0);
            any.or(&self.masks[leaf].0);
        }
        let suffices = |lone: Option<(usize, f32)>| {
            competitive(self.plan.combine(&|leaf| match lone {
                Some((own, score)) if own == leaf => Some(score),
                _ => bounds[leaf].filter(|_| !self.plan.leaves[leaf].varies()),
            }))
        };
        if suffices(None) {
            return;
        }
        for &at in &self.varying {
            if !bounds[at].is_some_and(|bound| suffices(Some((at, bound)))) {
                continue;
            }
            let mut too_low = f32::NEG_INFINITY;
            let mut weigh = |doc: u32, score: f32| match score > too_low {
                true if suffices(Some((at, score))) => kept.insert(doc),
                true => too_low = score,
                false => {}
            };
            match &self.leaves[at].source {
                Source::Constant(_) => kept.or(&self.masks[at].0),
                Source::Listed(list, scores) => {
                    let places = list.places(block);
                    let scored = list.docs()[places.clone()].iter().zip(&scores[places]);
                    scored.for_each(|(&doc, &score)| weigh(doc, score));
                }
                Source::Frequent(term, weight, norms) => {
                    let mut own = candidates.clone();
                    own.and(&self.masks[at].0);
                    own.for_each(block, |doc| {
                        weigh(doc, weight.score(term.frequency(doc), norms.fieldnorm_id(doc)))
                    });
                }
            }
        }
        candidates.and(&kept.0);
    }

    /// Finds which clauses each of `candidates` has, if there are enough of them to repay it, and
    /// says whether the block is loaded. Its candidates may only dwindle from here on.
    pub fn load(&mut self, block: Span, candidates: &Mask, scan: &mut Scan) -> bool {
        if self.loaded == Some(block) {
            return true;
        }
        self.loaded =
            (!self.varying.is_empty() && candidates.count() > FEW_CANDIDATES).then_some(block);
        if self.loaded.is_some() {
            self.masks.resize(self.leaves.len(), Mask::EMPTY);
            for &leaf in &self.varying {
                self.masks[leaf].clone_from(candidates);
                self.leaves[leaf].filter.narrow(block, &mut self.masks[leaf], scan);
            }
        }
        self.loaded.is_some()
    }

    /// The score of a match. If its block is loaded, it is one of the candidates.
    #[inline]
    pub fn score(&self, doc: u32) -> f32 {
        self.plan.constant().unwrap_or_else(|| self.varying_score(doc))
    }

    fn varying_score(&self, doc: u32) -> f32 {
        let loaded = self.loaded.is_some_and(|block| (block.start..block.end).contains(&doc));
        self.plan.combine(&|at| {
            let leaf = &self.leaves[at];
            let matches = || {
                if loaded { self.masks[at].contains(doc) } else { leaf.filter.matches(doc) }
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
    fn new(weight: &'a Weight, filter: &'a Filter<'a>, segment: &'a Segment) -> (Self, Vec<f32>) {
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
                (Self::Listed(list, scores), bounds)
            }
            // The term is not in this segment.
            _ => (Self::Constant(0.0), Vec::new()),
        }
    }
}
