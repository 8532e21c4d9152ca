//! How far sharding moves the top 10 by BM25, under each routing and each kind of statistics.

use std::collections::HashSet;

use serde_json::json;
use tiebreak_engine::Switches;
use tiebreak_model::{Dataset, Hit, Search};
use tiebreak_reports::stats::Estimate;
use tiebreak_reports::units::count;
use tiebreak_reports::{Axis, Claim, Experiment, Measurement, Unit};
use tiebreak_workloads::hybrid::{BODY, Question, TOPIC};
use tiebreak_workloads::{Case, GeneratorOptions, Workload};

use super::charts::{add_point, lines, mean_share};
use super::lab::{Lab, Specimen};
use super::{Outcome, timeout};

const SHARD_COUNTS: [u32; 3] = [3, 8, 16];
/// The shard count in the claim's source. The timeout is shown on it too.
const USUAL_SHARDS: u32 = 3;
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
    let single = Specimen::build(articles(&lab.shape(lab.sizes.articles))?)?;
    let reference =
        Reference::new(checked(&single), Question::draw(lab.seed, lab.sizes.questions))?;
    let chart = |title, y| lines(title, Axis::log("Shards", Unit::Number), y);
    let mut overlap =
        chart("Top-10 overlap with one shard", Axis::linear("Mean overlap", Unit::Share));
    let mut latency =
        chart("Time of a three-word search", Axis::linear("Median time", Unit::Nanos));
    let mut balance =
        chart("Shard balance", Axis::linear("Largest shard over the mean", Unit::Ratio));
    let (mut measurements, mut slow_shard) = (Vec::new(), Vec::new());
    for (routing, field) in ROUTINGS {
        let sharded = SHARD_COUNTS.iter().map(|&shards| single.sharded(shards, field));
        let sharded = sharded.collect::<anyhow::Result<Vec<_>>>()?;
        let specimens = Vec::from_iter([&single].into_iter().chain(&sharded));
        let settings = Vec::from_iter(specimens.iter().map(|one| one.with(Switches::ALL_ON)));
        for (statistics, search_type) in STATISTICS {
            let series = format!("{routing}, {statistics} statistics");
            let timed = lab.time_all(&reference.case(search_type), &settings)?;
            for (specimen, timed) in specimens.iter().zip(timed) {
                let shards = specimen.index.mapping().shards;
                let estimate = reference.overlap(checked(specimen), search_type)?;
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
fn articles(shape: &GeneratorOptions) -> anyhow::Result<Workload> {
    let mut workload = Workload::generate("hybrid", shape)?;
    let Dataset { mut layout, corpus, .. } = workload.dataset;
    layout.flush_every *= 2;
    let properties = json!({TOPIC: {"type": "keyword"}, BODY: {"type": "text"}});
    let body = json!({"mappings": {"dynamic": false, "properties": properties}});
    workload.dataset = Dataset::new(body, layout, corpus)?;
    Ok(workload)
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
        estimate: Reference::new(checked(single), questions)?
            .overlap(checked(sharded), PER_SHARD)?,
        basis,
    })
}

type Hits = anyhow::Result<Vec<Hit>>;

fn checked(specimen: &Specimen) -> impl Fn(&Search) -> Hits {
    let setting = specimen.with(Switches::ALL_ON);
    move |search| Ok(setting.answer(search)?.0.response.hits)
}

fn search(question: &Question, search_type: &str) -> Search {
    let mut search = Search::new(question.by_text());
    search.params.insert("search_type".into(), search_type.into());
    search
}

impl Reference {
    fn new(single: impl Fn(&Search) -> Hits, questions: Vec<Question>) -> anyhow::Result<Self> {
        let with_best = |question: Question| {
            let mut search = search(&question, GLOBAL);
            search.body["size"] = TIE_DEPTH.into();
            search.body["_source"] = false.into();
            let hits = single(&search)?;
            let places = hits.len().min(TOP);
            let cut = hits[..places].last().and_then(|hit| hit.score);
            let best = hits.into_iter().filter(|hit| hit.score >= cut);
            let ids = best.map(|hit| hit.id).collect();
            Ok((question, Best { ids, places }))
        };
        let all: anyhow::Result<_> = questions.into_iter().map(with_best).collect();
        all.map(Self)
    }

    fn overlap(
        &self,
        sharded: impl Fn(&Search) -> Hits,
        search_type: &str,
    ) -> anyhow::Result<Estimate> {
        let mut shares = Vec::new();
        for (question, best) in self.0.iter().filter(|(_, best)| best.places > 0) {
            let hits = sharded(&search(question, search_type))?;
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
    use tiebreak_engine::Engine;
    use tiebreak_model::Target;

    use super::*;
    use crate::experiments::Sizes;
    use crate::experiments::lab::resharded;

    /// Overlap rises slowly with the corpus: at 40,000, four shards fall on either side of 0.95.
    const ARTICLES: u64 = 100_000;

    /// Without the oracle, which other properties hold these answers against.
    fn load(
        articles: &Dataset,
        shards: u32,
        route_by: Option<&str>,
    ) -> impl Fn(&Search) -> Hits + use<> {
        let dataset = resharded(articles, shards, route_by).unwrap();
        let searcher = Engine::default().load(&dataset, &|_| {}).unwrap();
        move |search| Ok(searcher.search(search)?.response.hits)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2,
            max_shrink_iters: 0,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn hash_routing_keeps_the_top_ten_and_global_statistics_repair_skew(
            seed: u64,
            skewed_shards in 3..=8u32,
        ) {
            let shape = Lab::new(Sizes::QUICK, seed).shape(ARTICLES);
            let articles = articles(&shape).unwrap().dataset;
            let questions = Question::draw(seed, 400);
            let reference = Reference::new(load(&articles, 1, None), questions).unwrap();
            for shards in 2..=4 {
                let even = reference.overlap(load(&articles, shards, None), PER_SHARD).unwrap().value;
                println!("seed {seed}, {shards} shards by id: {even:.3}");
                prop_assert!(even > 0.95, "{shards} shards: {even}");
            }
            let skewed = load(&articles, skewed_shards, Some(TOPIC));
            let overlap = |statistics| reference.overlap(&skewed, statistics).unwrap().value;
            let drifted = overlap(PER_SHARD);
            println!("seed {seed}, {skewed_shards} shards by topic: {drifted:.3}");
            prop_assert!(drifted < 0.9, "by topic: {drifted}");
            prop_assert_eq!(overlap(GLOBAL), 1.0);
        }
    }
}
