//! `tiebreak verify`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use tiebreak_model::Dataset;
use tiebreak_reports::{Finding, Role, Run, terminal};
use tiebreak_workloads::Workload;

use super::arguments::*;
use super::print;
use super::results::ResultsFolder;
use crate::exit::Exit;
use crate::hunt::{Accepted, Folders, Hunt, Options};
use crate::session::{Entrant, RECORDING, Session};
use crate::targets::TargetSpec;
use crate::{machine, progress};

const HUNT_OUT: &str = "tiebreak-findings";
/// Each hang costs this several times over, but with less a busy machine looks like one.
const HUNT_TIMEOUT: Duration = Duration::from_secs(30);

/// Check a target's answers against the oracle: a workload's cases, or random ones
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tiebreak verify --target http://127.0.0.1:9200 --time 5m
  tiebreak verify --target 'exec:python3 engine.py' --seed 7 --accepted known.txt
  tiebreak verify http_logs --docs 100k --target tantivy
  tiebreak verify my-workload --rules opensearch --time 30s

Without a workload, --docs and --shards bound the random indexes.")]
pub struct Arguments {
    #[arg(help = WORKLOAD_HELP)]
    workload: Option<PathBuf>,
    #[arg(long, value_name = "T", help = TARGET_HELP, default_value = "engine")]
    target: TargetSpec,
    /// How long to hunt with random requests [default: 60s, or with a workload not at all]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    time: Option<Duration>,
    /// A file of known findings, one name a line, which do not set the exit code
    #[arg(long, value_name = "FILE")]
    accepted: Option<PathBuf>,
    /// The folder for run.json, report.html and a workload folder for each finding
    /// [default: tiebreak-findings for a hunt]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    target_arguments: TargetArguments,
    #[command(flatten)]
    workload_arguments: WorkloadArguments,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let mut run = machine::start_run(self.workload_arguments.seed);
        let accepted =
            self.accepted.as_deref().map(Accepted::read).transpose()?.unwrap_or_default();
        let workload = match &self.workload {
            Some(name) => Some(self.workload_arguments.open(name)?),
            None => self.workload_arguments.check_for_hunt().map(|()| None)?,
        };
        let is_hunt = workload.is_none() || self.time.is_some();
        let out = self.out.as_deref().or(is_hunt.then_some(Path::new(HUNT_OUT)));
        let results = out.map(ResultsFolder::prepare).transpose()?;
        let mut options = self.target_arguments.options()?;
        options.timeout = options.timeout.or(workload.is_none().then_some(HUNT_TIMEOUT));
        let entrant = self.target.entrant(Role::Subject, &options)?;
        let folders =
            out.map(|out| Folders::new(out, &self.target, entrant.target.info())).transpose()?;

        if let Some(workload) = &workload {
            run = Session::verify(run, workload, std::slice::from_ref(&entrant))?.finish();
            if let Some(folders) = &folders {
                save_cases(&mut run, workload, folders)?;
            }
        }
        let dataset = workload.as_ref().map(|workload| &workload.dataset);
        let hunted = match folders.as_ref().filter(|_| is_hunt) {
            Some(folders) => self.hunt(&mut run, &entrant, dataset, folders),
            None => Ok(()),
        };
        if hunted.is_err() && run.hunt.is_none() && run.results.is_empty() {
            return hunted.map(|()| Exit::NotChecked);
        }
        for finding in &mut run.findings {
            finding.accepted = accepted.contains(&finding.name);
        }
        print(&terminal::answers(&run))?;
        if let Some((results, folders)) = results.zip(folders) {
            results.save(&run)?;
            folders.save_names(&run.findings)?;
        }
        hunted.map(|()| exit(&run))
    }

    /// What was found is in `run` even if the hunt was cut short.
    fn hunt(
        &self,
        run: &mut Run,
        entrant: &Entrant,
        dataset: Option<&Dataset>,
        folders: &Folders,
    ) -> anyhow::Result<()> {
        let (defaults, arguments) = (Options::default(), &self.workload_arguments);
        let options = Options {
            seed: arguments.seed,
            time: self.time.unwrap_or(defaults.time),
            max_docs: arguments.docs.map_or(defaults.max_docs, |docs| docs as usize),
            max_shards: arguments.shards,
        };
        let mut hunt =
            Hunt::new(entrant.target.as_ref(), options).with_context(|| entrant.name.clone())?;
        let ended = hunt.run(dataset, &mut |found| {
            folders.save_found(found, found.cause.to_string()).map(drop)
        });
        record_findings(run, &hunt, folders)?;
        run.hunt = Some(tiebreak_reports::Hunt { target: entrant.name.clone(), ..hunt.coverage });
        machine::finish_run(run);
        ended.with_context(|| entrant.name.clone())
    }
}

/// Findings were saved side by side as they came. Variants now move inside their finding.
fn record_findings(run: &mut Run, hunt: &Hunt, folders: &Folders) -> anyhow::Result<()> {
    for (found, variants) in hunt.groups() {
        let mut finding = folders.save_found(found, found.cause.to_string())?;
        let inside = folders.variants_of(&finding.name);
        for variant in variants {
            let Finding { name, .. } = inside.save_found(variant, variant.cause.to_string())?;
            folders.remove(&name);
            finding.variants.push(name);
        }
        run.findings.push(finding);
    }
    for found in &hunt.unconfirmed {
        let Finding { name, replay, .. } =
            folders.save_found(found, format!("unconfirmed {}", found.cause))?;
        let warning =
            format!("{name}: not seen again on a fresh index. {}", replay.unwrap_or_default());
        progress::note(&format!("warning: {warning}"));
        run.warnings.push(warning);
    }
    Ok(())
}

/// Saves each case that the target got wrong, on the workload's whole index.
fn save_cases(run: &mut Run, workload: &Workload, folders: &Folders) -> anyhow::Result<()> {
    for finding in run.findings.iter_mut().filter(|finding| finding.target != RECORDING) {
        let case = workload.case(&finding.name).expect("a finding is named after its case");
        let mut search = case.search.clone();
        search.body = finding.request.clone();
        finding.replay = Some(folders.replay(&finding.name));
        folders.save(finding, &workload.dataset, &search)?;
    }
    Ok(())
}

/// Every wrong answer is a finding, and so is a recording that the oracle contradicts.
fn exit(run: &Run) -> Exit {
    let hunted = run.hunt.as_ref().is_some_and(|hunt| hunt.checked > 0);
    if run.findings.iter().any(|finding| !finding.accepted) {
        Exit::Wrong
    } else if hunted || Exit::of_results(&run.results) != Exit::NotChecked {
        Exit::Success
    } else {
        Exit::NotChecked
    }
}
