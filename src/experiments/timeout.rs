//! One slow shard, with and without a deadline.

use std::time::Duration;

use tiebreak_engine::{Engine, FaultKind, ShardFault};
use tiebreak_model::Search;
use tiebreak_oracle::Verdict;
use tiebreak_reports::stats::Estimate;
use tiebreak_reports::{Axis, Experiment, Unit};
use tiebreak_workloads::hybrid::Question;

use super::charts::{add_bar, bars, table};
use super::lab::Specimen;

const SLOW_SHARD: u32 = 1;
const DELAY: Duration = Duration::from_millis(200);
const DEADLINE: &str = "50ms";

pub fn run(sharded: &Specimen, question: &Question) -> anyhow::Result<Experiment> {
    let slow = vec![ShardFault { shard: SLOW_SHARD, kind: FaultKind::Delay(DELAY) }];
    let mut chart = bars("Time until the answer", Axis::linear("One request", Unit::Nanos));
    let header = ["Run", "Judged", "Hits shared with the whole answer"];
    let mut answers = table("The answers", &header);
    let mut whole = None;
    for (name, faults, deadline) in [
        ("no slow shard", Vec::new(), None),
        ("a slow shard, no deadline", slow.clone(), None),
        ("a slow shard, with a deadline", slow, Some(DEADLINE)),
    ] {
        let mut search = Search::new(question.by_text());
        if let Some(deadline) = deadline {
            search.body["timeout"] = deadline.into();
        }
        let engine = Engine { faults, ..Engine::default() };
        let (answer, verdict) = sharded.on(engine).answer(&search)?;
        let (series, judged) = match verdict {
            Verdict::Partial { failed_shards } => (
                "partial answer",
                format!("marked partial, and right without shards {failed_shards:?}"),
            ),
            _ => ("whole answer", "whole and right".to_owned()),
        };
        add_bar(&mut chart, series, name, Estimate::exact(answer.took_nanos as f64));
        let ids = Vec::from_iter(answer.response.hits.into_iter().map(|hit| hit.id));
        let whole: &Vec<String> = whole.get_or_insert_with(|| ids.clone());
        let shared = ids.iter().filter(|id| whole.contains(id)).count();
        answers.rows.push(vec![name.into(), judged, format!("{shared} of {}", whole.len())]);
    }
    Ok(Experiment {
        title: "A shard that times out".into(),
        description: format!(
            "Shard {SLOW_SHARD} of {} is held up for {DELAY:?}. With a deadline of {DEADLINE} the \
             coordinator answers without it, and says so. A partial answer is not a success: its \
             time shows only how well the deadline was kept.",
            sharded.index.mapping().shards
        ),
        charts: vec![chart],
        tables: vec![answers],
        ..Experiment::default()
    })
}
