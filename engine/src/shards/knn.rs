//! The nearest vectors of a shard: exactly, or approximately through an HNSW graph.

use std::time::{Duration, Instant};

use hnsw_rs::prelude::{Distance, Hnsw};
use tiebreak_model::{FieldKind, Knn, Similarity, Work};

use super::shard::Job;
use crate::blocks::{has_bit, kernels};
use crate::hits::TopK;
use crate::index::{IndexData, Segment};
use crate::parallel;
use crate::query::{Compiler, Filter};
use crate::structures::Vectors;
use crate::switches::Scan;

/// Lucene's defaults: neighbours of a node, and the width of the search that finds them.
const NEIGHBOURS: usize = 16;
const EF_CONSTRUCTION: usize = 100;
const LAYERS: usize = 16;

/// Scores documents against one vector.
pub struct Probe<'a> {
    knn: &'a Knn,
    similarity: Similarity,
    length: f64,
}

impl<'a> Probe<'a> {
    pub fn new(knn: &'a Knn, index: &IndexData) -> Self {
        let FieldKind::Vector { similarity, .. } = index.mapping.fields[knn.field].kind else {
            unreachable!("the parser only searches vector fields for neighbours")
        };
        Self { knn, similarity, length: Vectors::length_of(&knn.vector) }
    }

    /// `None` if the document has no vector.
    pub fn score(&self, segment: &Segment, doc: u32) -> Option<f32> {
        segment.column(self.knn.field)?.least(doc)?;
        let (vector, length) = segment.fields[self.knn.field].structures.vectors.as_ref()?.get(doc);
        Some(self.score_of(Vectors::exact_dot(&self.knn.vector, vector), length))
    }

    /// At least the score, from a quick dot product and the most that its rounding can be off by.
    fn ceiling(&self, (vector, length): (&[f32], f64)) -> f32 {
        let slack = vector.len() as f64
            * (f64::from(f32::EPSILON) * length * self.length + f64::from(f32::MIN_POSITIVE));
        let dot = f64::from(kernels::dot(&self.knn.vector, vector));
        if dot.is_finite() { self.score_of(dot + slack, length) } else { f32::INFINITY }
    }

    fn score_of(&self, dot: f64, length: f64) -> f32 {
        match self.similarity {
            Similarity::Cosine => ((1.0 + dot / (self.length * length)) / 2.0) as f32,
            Similarity::InnerProduct => inner_product_score(dot) as f32,
        }
    }

    /// The vector as the graph holds it: of unit length under cosine, so that a dot product will do.
    fn for_graph(&self, vector: &[f32], length: f64) -> Vec<f32> {
        let scale = if self.similarity == Similarity::Cosine { length } else { 1.0 };
        vector.iter().map(|&component| (f64::from(component) / scale) as f32).collect()
    }
}

fn inner_product_score(dot: f64) -> f64 {
    if dot >= 0.0 { 1.0 + dot } else { 1.0 / (1.0 - dot) }
}

pub fn search(
    index: &IndexData,
    segments: &[&Segment],
    knn: &Knn,
    job: &Job,
    work: &mut Work,
) -> TopK {
    let probe = Probe::new(knn, index);
    let pace =
        Duration::from_nanos(segments.first().map_or(0, |segment| u64::from(segment.docs) * 10));
    let found = parallel::map(segments, pace, |&segment| {
        let (mut top, mut scan) = (TopK::new(knn.k, false), Scan::new(job.switches));
        let Some(vectors) = &segment.fields[knn.field].structures.vectors else {
            return (top, scan.work);
        };
        let matching = Compiler::new(segment, job.switches).live(&knn.filter);
        let filter = Filter::and([matching, Filter::exists(segment.column(knn.field))]);
        let mut offer = |doc: u32| {
            let could_be_kept =
                top.bar().is_none_or(|bar| probe.ceiling(vectors.get(doc)) >= bar.score);
            if let Some(score) = could_be_kept.then(|| probe.score(segment, doc)).flatten() {
                top.offer(job.order.scored(score, job.order.tie(segment, doc)), || None);
            }
        };
        // Walking the graph for a handful of matches would visit more documents than scoring them.
        let width = knn.ef_search.map(|ef| ef.max(knn.k));
        match width
            .filter(|&width| filter.count_all(segment.docs, width as u64, &mut scan) > width as u64)
        {
            Some(width) => {
                let graph = segment.fields[knn.field]
                    .graph
                    .get_or_init(|| Graph::build(segment, vectors, &probe, index));
                let allowed: Vec<u64> = segment
                    .root()
                    .descendants(0)
                    .flat_map(|block| filter.mask(block, &mut scan).0)
                    .collect();
                let is_allowed = |doc: &usize| has_bit(&allowed, *doc as u32);
                let near = graph.0.search_filter(
                    &probe.for_graph(&knn.vector, probe.length),
                    knn.k,
                    width,
                    Some(&is_allowed),
                );
                near.iter()
                    .filter(|near| is_allowed(&near.d_id))
                    .for_each(|near| offer(near.d_id as u32));
            }
            None => {
                for block in segment.root().descendants(0) {
                    let mask = filter.mask(block, &mut scan);
                    scan.scanned(mask.count());
                    mask.for_each(block, &mut offer);
                }
            }
        }
        (top, scan.work)
    });
    let mut top = TopK::new(knn.k, false);
    for (best, done) in found {
        top.merge(best);
        *work += done;
    }
    top
}

/// The HNSW graph of one field in one segment. It is held in memory only.
pub struct Graph(Hnsw<'static, f32, Nearness>);

impl Graph {
    fn build(segment: &Segment, vectors: &Vectors, probe: &Probe, index: &IndexData) -> Self {
        let started = Instant::now();
        let graph = Hnsw::new(NEIGHBOURS, segment.docs as usize, LAYERS, EF_CONSTRUCTION, Nearness);
        let column = segment.column(probe.knn.field);
        // One at a time, since inserting in parallel would give another graph on every run.
        for doc in
            (0..segment.docs).filter(|&doc| column.and_then(|column| column.least(doc)).is_some())
        {
            let (vector, length) = vectors.get(doc);
            graph.insert_slice((&probe.for_graph(vector, length), doc as usize));
        }
        index.stages.add("hnsw", started.elapsed());
        Self(graph)
    }
}

/// Falls as the dot product rises, and is never negative, which the graph relies on.
struct Nearness;

impl Distance<f32> for Nearness {
    fn eval(&self, left: &[f32], right: &[f32]) -> f32 {
        // `min` also replaces the NaN of a product that overflowed.
        (inner_product_score(-f64::from(kernels::dot(left, right))) as f32).min(f32::MAX)
    }
}
