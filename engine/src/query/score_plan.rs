//! How a query's clauses add up to a score. It is the same for every segment.

use tiebreak_model::{FieldId, FieldKind, Mapping, Query};

use super::TermStatistics;
use super::bm25::{Bm25Weight, Postings, uses_bm25};

pub struct ScorePlan<'a> {
    pub leaves: Vec<Leaf<'a>>,
    root: Node,
    /// The documents whose positions the phrases will read, at most.
    pub phrase_docs: u64,
    constant: Option<f32>,
}

pub struct Leaf<'a> {
    pub query: &'a Query,
    pub weight: Weight,
    /// Every match of the whole query matches this leaf.
    pub certain: bool,
    /// For a term that is scored by BM25.
    pub postings: Option<Postings>,
}

impl Leaf<'_> {
    /// Whether it adds more to some matches than to others.
    pub fn varies(&self) -> bool {
        !self.certain || matches!(self.weight, Weight::Bm25(..))
    }
}

pub enum Weight {
    Constant(f32),
    Bm25(FieldId, Bm25Weight),
}

enum Node {
    Leaf(usize),
    /// `gate` is a leaf that says whether an optional `bool` matches as a whole.
    Sum {
        gate: Option<usize>,
        must: Vec<Node>,
        should: Vec<Node>,
    },
    Best(Vec<Node>),
}

impl<'a> ScorePlan<'a> {
    pub fn new(query: &'a Query, mapping: &Mapping, statistics: &TermStatistics) -> Self {
        let mut builder = Builder { mapping, statistics, leaves: Vec::new(), phrase_docs: 0 };
        let root = builder.node(query, true);
        let Builder { leaves, phrase_docs, .. } = builder;
        let mut plan = Self { leaves, root, phrase_docs, constant: None };
        plan.constant = (!plan.leaves.iter().any(Leaf::varies)).then(|| plan.ceiling());
        plan
    }

    /// The score of every match, if they all have the same.
    #[inline]
    pub fn constant(&self) -> Option<f32> {
        self.constant
    }

    /// The score, given that of each leaf that matches.
    ///
    /// No score is negative and rounding keeps order, so given each leaf's upper bound this gives
    /// an upper bound that is exact to the last bit.
    #[inline]
    pub fn combine(&self, leaf: &impl Fn(usize) -> Option<f32>) -> f32 {
        self.root.score(leaf)
    }

    /// What no document can score more than.
    pub fn ceiling(&self) -> f32 {
        self.combine(&|leaf| match &self.leaves[leaf].weight {
            Weight::Constant(score) => Some(*score),
            Weight::Bm25(_, weight) => Some(weight.limit),
        })
    }
}

impl Node {
    #[inline]
    fn score(&self, leaf: &impl Fn(usize) -> Option<f32>) -> f32 {
        match self {
            Self::Leaf(at) => leaf(*at).unwrap_or(0.0),
            _ => self.score_children(leaf),
        }
    }

    fn score_children(&self, leaf: &impl Fn(usize) -> Option<f32>) -> f32 {
        let sum = |nodes: &[Self]| {
            nodes.iter().fold(0.0, |sum, node| sum + f64::from(node.score(leaf))) as f32
        };
        match self {
            Self::Sum { gate: Some(gate), .. } if leaf(*gate).is_none() => 0.0,
            Self::Sum { must, should, .. } => sum(must) + sum(should),
            Self::Best(nodes) => nodes.iter().fold(0.0, |best, node| node.score(leaf).max(best)),
            Self::Leaf(_) => self.score(leaf),
        }
    }
}

struct Builder<'a, 'b> {
    mapping: &'b Mapping,
    statistics: &'b TermStatistics,
    leaves: Vec<Leaf<'a>>,
    phrase_docs: u64,
}

impl<'a> Builder<'a, '_> {
    fn node(&mut self, query: &'a Query, certain: bool) -> Node {
        let weight = match query {
            Query::Bool(bool) => {
                // One `should` out of several needs no gate: when none matches, the sum is 0 anyway.
                let plain_union = bool.min_should <= 1
                    && [&bool.must, &bool.filter, &bool.must_not]
                        .iter()
                        .all(|list| list.is_empty());
                let gate = (!certain && !plain_union)
                    .then(|| self.leaf(query, Weight::Constant(0.0), false));
                let all_should = certain && bool.min_should >= bool.should.len();
                return Node::Sum {
                    gate,
                    must: self.nodes(&bool.must, certain),
                    should: self.nodes(&bool.should, all_should),
                };
            }
            Query::Best(clauses) => return Node::Best(self.nodes(clauses, false)),
            Query::All { boost } => Weight::Constant(*boost),
            Query::Constant { score, .. } => Weight::Constant(*score),
            Query::Term { field, term, boost } => {
                self.weight(*field, std::slice::from_ref(term), *boost)
            }
            Query::Phrase { field, terms, boost } => self.weight(*field, terms, *boost),
            _ => return Node::Best(Vec::new()),
        };
        Node::Leaf(self.leaf(query, weight, certain))
    }

    fn nodes(&mut self, queries: &'a [Query], certain: bool) -> Vec<Node> {
        queries.iter().map(|query| self.node(query, certain)).collect()
    }

    fn leaf(&mut self, query: &'a Query, weight: Weight, certain: bool) -> usize {
        let postings = match query {
            Query::Term { field, term, .. } => self.statistics.postings(*field, term),
            _ => None,
        };
        self.leaves.push(Leaf { query, weight, certain, postings });
        self.leaves.len() - 1
    }

    fn weight(&mut self, id: FieldId, terms: &[String], boost: f32) -> Weight {
        let field = &self.mapping.fields[id];
        if !uses_bm25(field) {
            return Weight::Constant(boost);
        }
        if terms.len() > 1 {
            self.phrase_docs += self.statistics.rarest(id, terms);
        }
        let weight = self.statistics.weight(id, terms, boost);
        if field.kind == FieldKind::Text {
            Weight::Bm25(id, weight)
        } else {
            Weight::Constant(weight.score(1, 1))
        }
    }
}
