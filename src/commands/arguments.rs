//! Arguments that several commands take.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::ensure;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use regex::Regex;
use tiebreak_model::limits::MAX_SHARDS;
use tiebreak_model::{Order, Rules};
use tiebreak_workloads::{Arrival, GeneratorOptions, Options, Workload};

use crate::cache::Cache;
use crate::targets::TargetOptions;

pub const WORKLOAD_HELP: &str = "http_logs, big5 or hybrid; a file of JSON documents; a workload \
    folder; or an OpenSearch Benchmark folder";
pub const TARGET_HELP: &str = "engine, engine:off=A,B (early_termination, split_pruning, \
    skip_index, filter_rewrite or all), oracle, tantivy, an http(s) URL, or exec:COMMAND";

#[derive(Args)]
#[command(next_help_heading = "Workload")]
pub struct WorkloadArguments {
    /// Documents to generate, such as 500k or 10M [default: the workload's own]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    pub docs: Option<u64>,
    /// Seeds everything that is generated or shuffled
    #[arg(long, value_name = "S", default_value_t = 1)]
    pub seed: u64,
    /// The order of generated documents: sorted, nearly-sorted or shuffled
    #[arg(long, value_name = "ORDER", default_value_t = Arrival::NearlySorted)]
    arrival: Arrival,
    /// The mean rate of generated documents, which with --docs sets their span
    #[arg(long, value_name = "N", value_parser = parse_count)]
    docs_per_hour: Option<u64>,
    /// Sort a generated index on its timestamp
    #[arg(long, value_name = "ORDER", value_parser = PossibleValuesParser::new(["asc", "desc"])
        .map(|order| if order == "asc" { Order::Asc } else { Order::Desc }))]
    index_sort: Option<Order>,
    /// Override the mapping's shard count
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub shards: Option<u32>,
    /// A value for the templates of an OpenSearch Benchmark folder (repeatable)
    #[arg(long = "param", value_name = "KEY=VALUE", value_parser = parse_pair)]
    params: Vec<(String, String)>,
    /// Documents to use in place of a folder's own: NDJSON, bulk or exported hits
    #[arg(long, value_name = "FILE", num_args = 1..)]
    corpus: Vec<PathBuf>,
    /// The mapping of a file of documents: a create-index body, or the output of GET _mapping
    #[arg(long, value_name = "FILE")]
    mapping: Option<PathBuf>,
    /// Keep only the operations whose names match
    #[arg(long, value_name = "REGEX")]
    pub only: Option<Regex>,
}

impl WorkloadArguments {
    /// Refuses the options that would do nothing without a workload.
    pub fn check_for_hunt(&self) -> anyhow::Result<()> {
        let shapes_corpus = self.arrival != Arrival::NearlySorted
            || self.docs_per_hour.is_some()
            || self.index_sort.is_some();
        let names_files =
            !self.params.is_empty() || !self.corpus.is_empty() || self.mapping.is_some();
        ensure!(
            !shapes_corpus && !names_files && self.only.is_none(),
            "of the workload options, only --seed, --docs and --shards apply without a workload"
        );
        ensure!(self.shards <= Some(MAX_SHARDS), "--shards is at most {MAX_SHARDS}");
        Ok(())
    }

    pub fn open(&self, name: &Path) -> anyhow::Result<Workload> {
        let options = Options {
            generator: GeneratorOptions {
                docs: self.docs,
                seed: self.seed,
                arrival: self.arrival,
                docs_per_hour: self.docs_per_hour,
                index_sort: self.index_sort,
            },
            shards: self.shards,
            params: self.params.iter().cloned().collect(),
            corpus: self.corpus.clone(),
            mapping: self.mapping.clone(),
            now_millis: None,
        };
        let mut workload = Workload::open(name, &options)?;
        if let Some(only) = &self.only {
            workload.cases.retain(|case| only.is_match(&case.name));
            ensure!(
                !workload.cases.is_empty(),
                "no operation of {} matches --only {only}",
                workload.name
            );
        }
        Ok(workload)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Targets")]
pub struct TargetArguments {
    /// Whose conventions decide an answer, for the targets that can follow either
    #[arg(long, value_parser = PossibleValuesParser::new(["reference", "opensearch"])
        .map(|rules| if rules == "reference" { Rules::Reference } else { Rules::OpenSearch }))]
    pub rules: Option<Rules>,
    /// How long an HTTP or exec: target may take over one request [default: 60s; 30s on
    /// random indexes]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
}

impl TargetArguments {
    pub fn options(&self) -> anyhow::Result<TargetOptions> {
        let mut options = TargetOptions::new(self.rules, Some(Cache::from_environment()?));
        options.timeout = self.timeout;
        Ok(options)
    }
}

/// `300ms`, `60s`, `5m`, up to a week.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let signed = text.parse::<jiff::SignedDuration>().ok();
    (signed.and_then(|signed| Duration::try_from(signed).ok()))
        .filter(|&duration| duration <= Duration::from_hours(7 * 24))
        .ok_or("expected a time of up to a week with its unit, such as 300ms, 60s or 5m")
}

/// `5%` or `5`, as a share of 1.
pub fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.strip_suffix('%').unwrap_or(text).parse::<f64>().ok();
    let percent = percent.filter(|percent| (0.0..=10_000.0).contains(percent));
    Ok(percent.ok_or("expected a percentage, such as 5%")? / 100.0)
}

/// `2000000`, `2_000_000`, `500k`, `2M`.
fn parse_count(text: &str) -> Result<u64, &'static str> {
    let (digits, factor) = match (text.strip_suffix(['k', 'K']), text.strip_suffix(['m', 'M'])) {
        (Some(digits), _) => (digits, 1_000),
        (_, Some(digits)) => (digits, 1_000_000),
        _ => (text, 1),
    };
    let number = digits.replace('_', "").parse::<u64>().ok();
    (number.and_then(|number| number.checked_mul(factor)))
        .ok_or("expected a whole number, such as 20000, 500k or 10M")
}

fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_take_a_suffix_and_never_overflow() {
        assert_eq!(parse_count("10M"), Ok(10_000_000));
        assert_eq!(parse_count("2_500k"), Ok(2_500_000));
        for bad in ["", "M", "1.5M", "-1", "99999999999999999M"] {
            assert!(parse_count(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_duration_needs_its_unit() {
        assert_eq!(parse_duration("5m"), Ok(Duration::from_secs(300)));
        assert_eq!(parse_duration("0.5s"), Ok(Duration::from_millis(500)));
        for bad in ["60", "-1s", "9999999h"] {
            assert!(parse_duration(bad).is_err(), "{bad}");
        }
    }
}
