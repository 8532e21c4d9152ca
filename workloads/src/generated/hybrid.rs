//! Articles on 16 topics, each with a vector that follows from its words.
//!
//! All topics share one vocabulary and rank it differently. So any word can occur anywhere, but
//! routing by topic gives each shard its own idea of which words are rare.

use std::fmt::Write;

use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::draw::{Rng, mix, permute, zipf};
use super::operations::*;
use super::words::compounds;
use super::{Generated, Generator, TIMESTAMP};
use crate::Case;

/// The keyword field to route by, for skewed shards.
pub const TOPIC: &str = "topic";
/// The text field.
pub const BODY: &str = "body";
const EMBEDDING: &str = "embedding";

const TOPICS: u32 = 16;
const VOCABULARY: u32 = 2_000;
const DIMENSION: usize = 32;

/// The words of a question on one topic, and the vector that they make.
#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    pub text: String,
    pub vector: Vec<f32>,
}

impl Question {
    /// `count` questions, the same for the same seed.
    pub fn draw(seed: u64, count: usize) -> Vec<Self> {
        let (articles, mut rng) = (Hybrid::new(), Rng::seed_from_u64(seed));
        let question = |_| {
            let topic = rng.random_range(0..TOPICS);
            let words = [(); 3].map(|()| topical_word(topic, rng.random_range(2..60)));
            Self {
                text: words.map(|word| &*articles.words[word]).join(" "),
                vector: embed(topic, &words).to_vec(),
            }
        };
        (0..count).map(question).collect()
    }

    /// The ten best articles by BM25.
    pub fn by_text(&self) -> Value {
        uncounted(top(&self.matching()))
    }

    /// The ten nearest articles: exactly, or by a graph search of width `ef_search`.
    pub fn by_vector(&self, ef_search: Option<usize>) -> Value {
        let mut knn = self.nearest(10);
        if let Some(width) = ef_search {
            knn["knn"][EMBEDDING]["method_parameters"] = json!({"ef_search": width});
        }
        top(&knn)
    }

    /// The ten best of both lists, fused by reciprocal rank.
    pub fn by_both(&self) -> Value {
        top(&json!({"hybrid": {"queries": [self.matching(), self.nearest(50)]}}))
    }

    fn matching(&self) -> Value {
        json!({"match": {BODY: self.text}})
    }

    fn nearest(&self, k: usize) -> Value {
        json!({"knn": {EMBEDDING: {"vector": self.vector, "k": k}}})
    }
}

pub(super) struct Hybrid {
    words: Vec<String>,
}

impl Hybrid {
    pub(super) fn new() -> Self {
        let words = compounds().into_iter().step_by(11);
        Self { words: words.take(VOCABULARY as usize).collect() }
    }
}

/// The word that a topic ranks at `rank`.
fn topical_word(topic: u32, rank: u32) -> usize {
    permute(rank.into(), VOCABULARY.into(), mix(u64::from(topic) + 1)) as usize
}

/// The direction of the topic, plus the mean direction of the words, in steps of 1/256.
fn embed(topic: u32, words: &[usize]) -> [f32; DIMENSION] {
    let direction = |key: u64| -> [i8; DIMENSION] { Rng::seed_from_u64(key).random() };
    let mut sums = [0i32; DIMENSION];
    for &word in words {
        for (sum, part) in sums.iter_mut().zip(direction(word as u64)) {
            *sum += i32::from(part);
        }
    }
    // Dividing by the root keeps the words' share of the length the same for long and short texts.
    let scale = words.len().isqrt() as i32;
    let center = direction(u64::from(VOCABULARY + topic));
    std::array::from_fn(|axis| (i32::from(center[axis]) + sums[axis] / scale) as f32 / 256.0)
}

impl Generator for Hybrid {
    const NAME: &str = "hybrid";
    const DEFAULT_DOCS: u64 = 50_000;
    /// 2024-01-01.
    const START_SECONDS: i64 = 1_704_067_200;

    fn properties() -> Value {
        json!({
            TIMESTAMP: {"type": "date"},
            TOPIC: {"type": "keyword"},
            BODY: {"type": "text"},
            EMBEDDING: {"type": "knn_vector", "dimension": DIMENSION, "space_type": "cosinesimil"},
        })
    }

    fn write(&self, millis: i64, rng: &mut Rng, out: &mut String) {
        let topic = rng.random_range(0..TOPICS);
        let length = rng.random_range(20..=80);
        let mut word = |place: u32| match zipf(rng, VOCABULARY) {
            rank if place.is_multiple_of(2) => topical_word(topic, rank),
            rank => rank as usize,
        };
        let words: Vec<usize> = (0..length).map(&mut word).collect();
        let topical: Vec<usize> = words.iter().step_by(2).copied().collect();
        let text: Vec<&str> = words.iter().map(|&word| &*self.words[word]).collect();
        let vector = embed(topic, &topical);
        write!(
            out,
            r#"{{"{TIMESTAMP}":{millis},"{TOPIC}":"topic-{topic}","{BODY}":"{}","{EMBEDDING}":{vector:?}}}"#,
            text.join(" "),
        )
        .expect("a string takes any text");
    }

    fn cases(_: &Generated<Self>) -> Vec<Case> {
        let questions = Question::draw(0, TAKES);
        with_variants(|take| {
            let question = &questions[take];
            let mut in_topic = question.by_vector(None);
            in_topic["query"]["knn"][EMBEDDING]["filter"] =
                json!({"term": {TOPIC: format!("topic-{take}")}});
            let mut reranked = question.by_both();
            reranked["query"]["hybrid"]["rerank_window"] = 30.into();
            let topics = json!({"topics": over("terms", TOPIC)});
            vec![
                ("bm25", question.by_text()),
                ("bm25-topics", aggregate(&question.matching(), topics)),
                ("knn-exact", question.by_vector(None)),
                ("knn-exact-filtered", in_topic),
                ("knn-hnsw", question.by_vector(Some(100))),
                ("hybrid-rrf", question.by_both()),
                ("hybrid-rrf-reranked", reranked),
            ]
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_words_and_topics_bring_vectors_closer() {
        let distance = |left: [f32; DIMENSION], right: [f32; DIMENSION]| -> f32 {
            left.iter().zip(right).map(|(a, b)| (a - b).powi(2)).sum()
        };
        let question = embed(0, &[1, 2, 3, 4]);
        let distances = [(0, [1, 2, 3, 8]), (0, [5, 6, 7, 8]), (1, [5, 6, 7, 8])]
            .map(|(topic, words)| distance(question, embed(topic, &words)));
        assert!(distances.is_sorted(), "{distances:?}");
    }
}
