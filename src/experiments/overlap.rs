//! How far sharding moves the top 10 by BM25, under each routing and each kind of statistics.

use std::collections::HashSet;

use serde_json::json;
use tiebreak_engine::Switches;
use tiebreak_model::{Dataset, Search};
use tiebreak_reports::stats::Estimate;
use tiebreak_reports::units::count;
use tiebreak_reports::{Axis, Claim, Experiment, Measurement, Unit};
use tiebreak_workloads::hybrid::{BODY, Question, TOPIC};
use tiebreak_workloads::{Case, GeneratorOptions, Workload};

use super::charts::{add_point, lines, mean_share};
use super::lab::{Lab, Specimen};
use super::{Outcome, timeout};

const SHARD_COUNTS: [u32; 4] = [2, 4, 8, 16];
/// The shard count that the claim is measured on, and that one shard is timed out of.
const USUAL_SHARDS: u32 = 4;
const ROUTINGS: [(&str, Option<&str>); 2] = [("by id", None), ("by topic", Some(TOPIC))];
const PER_SHARD: &str = "query_then_fetch";
const GLOBAL: &str = "dfs_query_then_fetch";
const STATISTICS: [(&str, &str); 2] = [("per-shard", PER_SHARD), ("global", GLOBAL)];
const TOP: usize = 10;
/// How far down the single shard's list ties with its tenth hit are looked for.
const TIE_DEPTH: usize = 200;
/// The verdict on the claim needs a narrower interval than a chart does.
const CLAIM_QUESTIONS_PER_CHARTED: usize = 8;
const TIMED_QUESTIONS: usize = 4;

/// Questions, each with the documents that belong in its top 10 on one shard.
struct Reference(Vec<(Question, Best)>);

struct Best {
    /// The top 10, and all that tie with the last of them.
    ids: HashSet<String>,
    /// Less than 10 if fewer documents match.
    places: usize,
}

pub fn run(lab: &mut Lab) -> Outcome {
    let single = articles(&lab.shape(lab.sizes.articles))?;
    let reference = Reference::new(&single, Question::draw(lab.seed, lab.sizes.questions))?;
    let chart = |title, y| lines(title, Axis::log("Shards", Unit::Number), y);
    let mut overlap = chart(
        "Top-10 overlap with one shard",
        Axis::linear("Mean overlap", Unit::Share),
    );
    let mut latency = chart(
        "Time of a three-word search",
        Axis::linear("Median time", Unit::Nanos),
    );
    let mut balance = chart(
        "Shard balance",
        Axis::linear("Largest shard over the mean", Unit::Ratio),
    );
    let (mut measurements, mut slow_shard) = (Vec::new(), Vec::new());
    for (routing, field) in ROUTINGS {
        let sharded = SHARD_COUNTS
            .iter()
            .map(|&shards| single.sharded(shards, field));
        let sharded = sharded.collect::<anyhow::Result<Vec<_>>>()?;
        let specimens = Vec::from_iter([&single].into_iter().chain(&sharded));
        let settings = Vec::from_iter(specimens.iter().map(|one| one.with(Switches::ALL_ON)));
        for (statistics, search_type) in STATISTICS {
            let series = format!("{routing}, {statistics} statistics");
            let timed = lab.time_all(&reference.case(search_type), &settings)?;
            for (specimen, timed) in specimens.iter().zip(timed) {
                let shards = specimen.index.mapping().shards;
                let estimate = reference.overlap(specimen, search_type)?;
                add_point(&mut overlap, &series, shards.into(), estimate);
                add_point(&mut latency, &series, shards.into(), timed.median());
                if (shards, field, search_type) == (USUAL_SHARDS, None, PER_SHARD) {
                    measurements.push(measurement(lab, &single, specimen)?);
                    slow_shard.push(timeout::run(specimen, &reference.0[0].0)?);
                }
            }
        }
        for specimen in specimens {
            let docs = specimen.index.stats().shard_docs;
            let (shards, largest) = (docs.len() as f64, docs.into_iter().max().unwrap_or(0));
            let ratio = largest as f64 * shards / specimen.docs() as f64;
            add_point(&mut balance, routing, shards, Estimate::exact(ratio));
        }
    }
    let experiment = Experiment {
        title: "Shards and BM25 statistics".into(),
        description: format!(
            "{} three-word questions on {} articles. Overlap is the share of the top 10 that one \
             shard also returns; documents that tie at the cut count as overlapping. Routing by \
             topic skews each shard's word counts on purpose. Per-shard statistics drift further \
             as shards get smaller, and global ones remove the drift.",
            lab.sizes.questions,
            count(single.docs())
        ),
        charts: vec![overlap, latency, balance],
        measurements,
        ..Experiment::default()
    };
    Ok([experiment].into_iter().chain(slow_shard).collect())
}

/// The `hybrid` corpus without its vectors indexed, in two segments a shard.
fn articles(shape: &GeneratorOptions) -> anyhow::Result<Specimen> {
    let mut workload = Workload::generate("hybrid", shape)?;
    let Dataset {
        mut layout, corpus, ..
    } = workload.dataset;
    layout.flush_every *= 2;
    let properties = json!({TOPIC: {"type": "keyword"}, BODY: {"type": "text"}});
    let body = json!({"mappings": {"dynamic": false, "properties": properties}});
    workload.dataset = Dataset::new(body, layout, corpus)?;
    Specimen::build(workload)
}

fn measurement(lab: &Lab, single: &Specimen, sharded: &Specimen) -> anyhow::Result<Measurement> {
    let questions = Question::draw(lab.seed, CLAIM_QUESTIONS_PER_CHARTED * lab.sizes.questions);
    let basis = format!(
        "{USUAL_SHARDS} shards routed by id, per-shard statistics, {} questions, ties at the cut \
         overlap; hybrid, {} documents",
        questions.len(),
        count(single.docs())
    );
    Ok(Measurement {
        claim: Claim::ShardOverlap,
        estimate: Reference::new(single, questions)?.overlap(sharded, PER_SHARD)?,
        basis,
    })
}

fn search(question: &Question, search_type: &str) -> Search {
    let mut search = Search::new(question.by_text());
    search
        .params
        .insert("search_type".into(), search_type.into());
    search
}

impl Reference {
    fn new(single: &Specimen, questions: Vec<Question>) -> anyhow::Result<Self> {
        let setting = single.with(Switches::ALL_ON);
        let with_best = |question: Question| {
            let mut search = search(&question, GLOBAL);
            search.body["size"] = TIE_DEPTH.into();
            search.body["_source"] = false.into();
            let hits = setting.answer(&search)?.0.response.hits;
            let places = hits.len().min(TOP);
            let cut = hits[..places].last().and_then(|hit| hit.score);
            let best = hits.into_iter().filter(|hit| hit.score >= cut);
            let ids = best.map(|hit| hit.id).collect();
            Ok((question, Best { ids, places }))
        };
        let all: anyhow::Result<_> = questions.into_iter().map(with_best).collect();
        all.map(Self)
    }

    fn overlap(&self, specimen: &Specimen, search_type: &str) -> anyhow::Result<Estimate> {
        let setting = specimen.with(Switches::ALL_ON);
        let mut shares = Vec::new();
        for (question, best) in self.0.iter().filter(|(_, best)| best.places > 0) {
            let hits = setting
                .answer(&search(question, search_type))?
                .0
                .response
                .hits;
            let shared = hits.iter().filter(|hit| best.ids.contains(&hit.id)).count();
            shares.push(shared as f64 / best.places as f64);
        }
        Ok(mean_share(&shares))
    }

    fn case(&self, search_type: &str) -> Case {
        let mut case = Case::of_search("three words", search(&self.0[0].0, search_type));
        for (question, _) in self.0.iter().take(TIMED_QUESTIONS) {
            case.add_variant(question.by_text());
        }
        case
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::experiments::Sizes;

    /// Overlap rises with the documents in a shard. It passes 0.95 at about 5,000.
    const ARTICLES: u64 = 40_000;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 3,
            max_shrink_iters: 0,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn hash_routing_keeps_the_top_ten_and_global_statistics_repair_skew(
            seed: u64,
            shards in 2..=4u32,
        ) {
            let shape = Lab::new(Sizes::QUICK, seed).shape(ARTICLES);
            let single = articles(&shape).unwrap();
            let reference = Reference::new(&single, Question::draw(seed, 100)).unwrap();
            let [hashed, skewed] = ROUTINGS.map(|(_, field)| single.sharded(shards, field).unwrap());
            let overlap = |specimen, kind| reference.overlap(specimen, kind).unwrap().value;
            let (even, drifted) = (overlap(&hashed, PER_SHARD), overlap(&skewed, PER_SHARD));
            println!("seed {seed}, {shards} shards: {even:.3} by id, {drifted:.3} by topic");
            prop_assert!(even > 0.95, "by id: {even}");
            prop_assert!(drifted < even - 0.05, "by topic: {drifted}, by id: {even}");
            prop_assert_eq!(overlap(&skewed, GLOBAL), 1.0);
        }
    }
}
