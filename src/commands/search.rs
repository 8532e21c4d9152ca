//! `tiebreak search`

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, ensure};
use serde::Serialize;
use serde_json::Value;
use tiebreak_model::{Mapping, Request, Rules, Search, SearchError, Searcher, Work};
use tiebreak_workloads::Case;

use super::arguments::*;
use super::print;
use crate::exit::{Exit, SetupError};
use crate::progress::Step;
use crate::session::load_error;
use crate::targets::TargetSpec;

/// Print a target's answer to each case of a workload, one JSON line each, unchecked
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tiebreak search http_logs --docs 100k --only hourly_agg_with_filter --explain
  tiebreak search logs.ndjson --request request.json
  tiebreak search my-workload --target oracle --rules opensearch")]
pub struct Arguments {
    #[arg(help = WORKLOAD_HELP)]
    workload: PathBuf,
    #[arg(long, value_name = "T", help = TARGET_HELP, default_value = "engine")]
    target: TargetSpec,
    /// Run this request body in place of the workload's cases (- for standard input)
    #[arg(long, value_name = "FILE", conflicts_with = "only")]
    request: Option<PathBuf>,
    /// Add the target's plan and work counters to each line
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    target_arguments: TargetArguments,
    #[command(flatten)]
    workload_arguments: WorkloadArguments,
}

#[derive(Serialize)]
struct Line<'a> {
    name: &'a str,
    #[serde(flatten)]
    reply: Reply,
    #[serde(skip_serializing_if = "Option::is_none")]
    rewrite: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explain: Option<Explanation>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Reply {
    Response(Value),
    Error {
        #[serde(rename = "type")]
        kind: &'static str,
        reason: String,
    },
}

#[derive(Serialize)]
struct Explanation {
    plan: Vec<String>,
    work: Option<Work>,
    took_nanos: u64,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let request = self.request.as_deref().map(read_request).transpose()?;
        let workload = self.workload_arguments.open(&self.workload)?;
        let cases = request.map_or(workload.cases, |case| vec![case]);
        ensure!(!cases.is_empty(), "{} has no cases: give one with --request", workload.name);

        let target = self.target.open(&self.target_arguments.options()?)?;
        let step = Step::new(&format!("Loading {}", self.target), workload.dataset.write_count());
        let searcher = target.load(&workload.dataset, &|done| step.advance(done));
        let searcher = searcher.map_err(|error| load_error(&self.target.name, error))?;
        drop(step);

        let (mapping, rules) = (&workload.dataset.mapping, target.info().rules);
        for case in &cases {
            let line = self.answer(case, searcher.as_ref(), mapping, rules)?;
            print(&(serde_json::to_string(&line)? + "\n"))?;
        }
        Ok(Exit::Success)
    }

    fn answer<'a>(
        &self,
        case: &'a Case,
        searcher: &dyn Searcher,
        mapping: &Mapping,
        rules: Rules,
    ) -> Result<Line<'a>, SetupError> {
        let rewrite = searcher.rewrite(&case.search);
        let search = rewrite.as_ref().map_or(&case.search, |rewrite| &rewrite.search);
        let answered = searcher.search(search).and_then(|answer| {
            let request = Request::parse(search, mapping, rules)?;
            Ok((answer.response.to_json(&request, mapping), answer))
        });
        let explained = answered.as_ref().ok().filter(|_| self.explain);
        let explain = explained.map(|(_, answer)| Explanation {
            plan: searcher.plan(search),
            work: answer.work,
            took_nanos: answer.took_nanos,
        });
        let error = |kind, reason| Reply::Error { kind, reason };
        let reply = match answered {
            Ok((response, _)) => Reply::Response(response),
            Err(SearchError::Refused(reason)) => error("refused", reason),
            Err(SearchError::Unsupported(reason)) => error("unsupported", reason),
            Err(SearchError::Failed(reason)) => error("failed", reason),
            Err(SearchError::Unreachable(cause)) => {
                return Err(SetupError::unreachable(&self.target.name, &cause));
            }
        };
        Ok(Line { name: &case.name, reply, rewrite: rewrite.map(|rewrite| rewrite.label), explain })
    }
}

fn read_request(path: &Path) -> anyhow::Result<Case> {
    let text = match path.to_str() {
        Some("-") => io::read_to_string(io::stdin()),
        _ => fs::read_to_string(path),
    };
    let text = text.with_context(|| format!("cannot read {}", path.display()))?;
    let body = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("{} is not one JSON request", path.display()))?;
    let search =
        Search { now_millis: jiff::Timestamp::now().as_millisecond(), ..Search::new(body) };
    Ok(Case::of_search("request", search))
}
