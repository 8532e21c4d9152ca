//! Saves a finding as a workload folder, with its diff and the ways to replay it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use tiebreak_model::{Dataset, Rules, Search, Target, TargetInfo};
use tiebreak_reports::Finding;
use tiebreak_reports::output::{self, FileKind};
use tiebreak_reports::units::printable;
use tiebreak_workloads::{Case, Workload};

use super::Found;
use crate::machine::shell_words;
use crate::targets::{DEFAULT_TIMEOUT, Http, TargetKind, TargetSpec};

/// What [`FileKind::Finding`] is known by.
const MARK: &str = "tiebreak finding";
const NAMES_FILE: &str = "findings.txt";
const FILES: &str =
    "index.json docs.ndjson cases.ndjson layout.json .tiebreak-workload finding.txt replay.sh";
const SLUG_CHARS: usize = 60;
/// A script holds every document, and has to stay readable by a shell.
const MOST_SCRIPTED_WRITES: u64 = 200_000;

/// Where one target's findings go.
pub struct Folders<'a> {
    out: PathBuf,
    target: &'a TargetSpec,
    info: TargetInfo,
    http: Option<Arc<Http>>,
}

impl<'a> Folders<'a> {
    pub fn new(out: &Path, target: &'a TargetSpec, info: TargetInfo) -> anyhow::Result<Self> {
        output::check(&out.join(NAMES_FILE), FileKind::Finding)?;
        let http = match &target.kind {
            TargetKind::Http(url) => Some(Http::new(url, DEFAULT_TIMEOUT)?),
            _ => None,
        };
        // Scripts depend on the server's version, and a finding may be that it went down.
        http.as_ref().map(Http::info);
        Ok(Self { out: out.to_owned(), target, info, http: http.map(Arc::new) })
    }

    /// The command that replays the finding called `name`.
    pub fn replay(&self, name: &str) -> String {
        let folder = self.folder(name).display().to_string();
        let mut words = vec!["tiebreak", "verify", &folder, "--target", &self.target.name];
        if self.info.rules == Rules::OpenSearch && self.http.is_none() {
            words.extend(["--rules", "opensearch"]);
        }
        shell_words(words)
    }

    /// Saves what a hunt found, and returns it as the run file holds it.
    pub fn save_found(&self, found: &Found, name: String) -> anyhow::Result<Finding> {
        let finding = Finding {
            target: self.target.name.clone(),
            replay: Some(self.replay(&name)),
            name,
            ..found.finding()
        };
        self.save(&finding, &found.specimen.dataset, &found.specimen.search)?;
        Ok(finding)
    }

    pub fn save(
        &self,
        finding: &Finding,
        dataset: &Dataset,
        search: &Search,
    ) -> anyhow::Result<()> {
        let Finding { name, diff, .. } = finding;
        let folder = self.folder(name);
        let case = Case::of_search(name, search.clone());
        Workload::new(name, dataset.clone(), vec![case]).save(&folder)?;

        let TargetInfo { version, rules, .. } = &self.info;
        let rules = format!("{rules:?}").to_lowercase();
        let text = format!("{name}\n{version}, under {rules} rules\n\n{diff}");
        let text = text.lines().map(printable).join("\n");
        let (request, replay) = (&search.body, self.replay(name));
        let whole = format!("# {MARK}\n{text}\n\nrequest: {request}\nreplay:  {replay}\n");
        output::write(&folder.join("finding.txt"), FileKind::Finding, &whole)?;
        if let Some(http) =
            self.http.as_ref().filter(|_| dataset.write_count() <= MOST_SCRIPTED_WRITES)
        {
            let script = http.script(&format!("{MARK}\n{text}\n"), dataset, search)?;
            output::write(&folder.join("replay.sh"), FileKind::Finding, &script)?;
        }
        Ok(())
    }

    /// Where the variants of a finding go.
    pub fn variants_of(&self, name: &str) -> Self {
        Self {
            out: self.folder(name).join("variants"),
            info: self.info.clone(),
            http: self.http.clone(),
            ..*self
        }
    }

    /// Takes back what [`Folders::save`] has just written, and leaves anything else.
    pub fn remove(&self, name: &str) {
        let folder = self.folder(name);
        for file in FILES.split(' ') {
            std::fs::remove_file(folder.join(file)).ok();
        }
        std::fs::remove_dir(folder).ok();
    }

    /// Lists the findings in the form that `--accepted` reads.
    pub fn save_names(&self, findings: &[Finding]) -> anyhow::Result<()> {
        let names =
            findings.iter().flat_map(|finding| finding.variants.iter().chain([&finding.name]));
        let names = names.map(|name| printable(name) + "\n");
        let text = format!("# {MARK}s, as --accepted reads them\n{}", names.sorted().join(""));
        Ok(output::write(&self.out.join(NAMES_FILE), FileKind::Finding, &text)?)
    }

    /// The name's words, with a hash that keeps similar names apart.
    fn folder(&self, name: &str) -> PathBuf {
        let words =
            name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut slug = words.map(str::to_ascii_lowercase).join("-");
        slug.truncate(SLUG_CHARS);
        let name = format!(
            "{}-{}",
            slug.trim_end_matches('-'),
            &blake3::hash(name.as_bytes()).to_hex()[..6]
        );
        self.out.join(name.trim_start_matches('-'))
    }
}
