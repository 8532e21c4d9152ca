//! The run file: everything that a command measured, from which reports and verdicts are computed.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use tiebreak_model::{IndexStats, Search, TargetInfo, Work};

use crate::output::{self, FileKind, OutputError};
use crate::{Experiment, Finding, Gate, Hunt, LoadResult, stats};

/// The version of the run file that this build writes, and the newest that it reads.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// The version of tiebreak.
    pub version: String,
    /// The command line, quoted for a shell.
    pub command: String,
    /// RFC 3339, in UTC.
    pub started: String,
    pub elapsed_nanos: u64,
    /// Decided the order of the timed slices, or the cases of a hunt.
    pub seed: u64,
    pub machine: Machine,
    /// The most memory that the tiebreak process held, oracle and in-process targets included.
    pub peak_memory_bytes: Option<u64>,
    pub workloads: Vec<WorkloadRecord>,
    pub targets: Vec<TargetRecord>,
    pub results: Vec<OperationResult>,
    pub loads: Vec<LoadResult>,
    pub gate: Option<Gate>,
    pub findings: Vec<Finding>,
    pub hunt: Option<Hunt>,
    pub experiments: Vec<Experiment>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub cpu: String,
    pub cores: usize,
    pub memory_bytes: u64,
    pub os: String,
    /// The one-minute load average as the run began.
    pub load_average: f64,
    /// Whether tiebreak was built without the release profile, which makes its times meaningless.
    pub debug_build: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkloadRecord {
    pub name: String,
    pub docs: u64,
    pub shards: u32,
    /// The generator's seed, for a built-in workload.
    pub seed: Option<u64>,
    pub fingerprint: String,
    pub operations: Vec<OperationRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OperationRecord {
    pub name: String,
    pub search: Search,
    /// How many parameter sets the samples rotate through.
    pub variants: usize,
    /// Requests in one sample.
    pub pages: usize,
}

/// One target with one workload loaded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TargetRecord {
    pub workload: String,
    pub target: String,
    pub role: Role,
    pub info: TargetInfo,
    pub index: IndexStats,
    /// The most that the process's resident memory grew during the load, for a target in process.
    #[serde(default)]
    pub load_memory_bytes: Option<u64>,
}

/// A target's place in a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The target that the others are measured against.
    Subject,
    /// The subject with something switched off.
    Variant,
    Peer,
}

/// What became of one operation on one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OperationResult {
    pub workload: String,
    pub operation: String,
    /// As typed.
    pub target: String,
    pub outcome: Outcome,
    /// Why there is no time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Names the equivalent request that stood in for one that the target cannot run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewrite: Option<String>,
    pub median_nanos: Option<u64>,
    /// Given when at least ten samples lie above it, like `p99_nanos`.
    pub p90_nanos: Option<u64>,
    pub p99_nanos: Option<u64>,
    /// Summed over the operation's variants and pages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<Work>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plan: Vec<String>,
    /// One list for each slice. The slices of an operation's targets pair up by position.
    #[serde(default)]
    pub samples_nanos: Vec<Vec<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Right, and timed.
    Timed,
    /// Right, and not timed: the command only verifies, or the right answer is a refusal.
    Checked,
    Wrong,
    Unsupported,
    /// An error, a crash or a timeout, where the oracle has an answer.
    Failed,
}

impl Outcome {
    pub fn is_right(self) -> bool {
        matches!(self, Self::Timed | Self::Checked)
    }

    pub fn is_wrong(self) -> bool {
        matches!(self, Self::Wrong | Self::Failed)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Timed => "timed",
            Self::Checked => "checked",
            Self::Wrong => "wrong",
            Self::Unsupported => "unsupported",
            Self::Failed => "failed",
        }
    }
}

impl OperationResult {
    pub fn new(workload: &str, operation: &str, target: &str, outcome: Outcome) -> Self {
        Self {
            workload: workload.to_owned(),
            operation: operation.to_owned(),
            target: target.to_owned(),
            outcome,
            reason: None,
            rewrite: None,
            median_nanos: None,
            p90_nanos: None,
            p99_nanos: None,
            work: None,
            plan: Vec::new(),
            samples_nanos: Vec::new(),
        }
    }

    /// Marks the result as timed, and summarises its slices.
    pub fn set_samples(&mut self, slices: Vec<Vec<u64>>) {
        self.outcome = Outcome::Timed;
        (self.median_nanos, self.p90_nanos, self.p99_nanos) = stats::summary(&slices.concat());
        self.samples_nanos = slices;
    }
}

#[derive(Debug, thiserror::Error)]
pub enum RunFileError {
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is cut short ({cause}): run the command that wrote it again", path.display())]
    Truncated { path: PathBuf, cause: serde_json::Error },
    #[error("{} is not a tiebreak run file: {cause}", path.display())]
    Invalid { path: PathBuf, cause: serde_json::Error },
    #[error("{} has format {format}, and this tiebreak reads up to {FORMAT}: use a newer tiebreak", path.display())]
    Newer { path: PathBuf, format: u32 },
}

/// What comes before the run in its file.
#[derive(Serialize)]
struct Envelope<'a> {
    generator: &'static str,
    format: u32,
    #[serde(flatten)]
    run: &'a Run,
}

#[derive(Deserialize)]
struct Header {
    format: u32,
}

impl Run {
    pub fn read(path: &Path) -> Result<Self, RunFileError> {
        let path = path.to_owned();
        let text = match fs::read_to_string(&path) {
            Ok(text) => text,
            Err(cause) => return Err(RunFileError::Io { path, cause }),
        };
        let text = text.trim_start_matches('\u{feff}');
        let unreadable = |cause: serde_json::Error| {
            let path = path.clone();
            // A cut inside a number reads as a syntax error on the last character.
            if cause.is_eof() || (cause.is_syntax() && cause.column() == text.len()) {
                RunFileError::Truncated { path, cause }
            } else {
                RunFileError::Invalid { path, cause }
            }
        };
        let Header { format } = serde_json::from_str(text).map_err(unreadable)?;
        if format > FORMAT {
            return Err(RunFileError::Newer { path, format });
        }
        serde_json::from_str(text).map_err(unreadable)
    }

    /// Writes the whole file or nothing.
    pub fn write(&self, path: &Path) -> Result<(), OutputError> {
        let envelope = Envelope { generator: "tiebreak", format: FORMAT, run: self };
        let json = serde_json::to_string(&envelope).expect("a run has only string keys");
        output::write(path, FileKind::Run, &(json + "\n"))
    }

    pub fn result(
        &self,
        workload: &str,
        operation: &str,
        target: &str,
    ) -> Option<&OperationResult> {
        self.results.iter().find(|result| {
            result.operation == operation && result.target == target && result.workload == workload
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved() -> (tempfile::TempDir, PathBuf, Run) {
        let mut result = OperationResult::new("logs", "newest", "engine", Outcome::Checked);
        result.set_samples(vec![vec![30, 10], vec![20]]);
        let run = Run { results: vec![result], ..Run::default() };
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.json");
        run.write(&path).unwrap();
        (folder, path, run)
    }

    #[test]
    fn a_run_survives_its_file() {
        let (_folder, path, run) = saved();
        assert_eq!(Run::read(&path).unwrap(), run);
        assert_eq!(run.results[0].median_nanos, Some(20));
        assert_eq!(run.results[0].p90_nanos, None);
    }

    #[test]
    fn a_file_cut_anywhere_is_refused() {
        let (_folder, path, _) = saved();
        let whole = fs::read(&path).unwrap();
        for length in 0..whole.len() - 1 {
            fs::write(&path, &whole[..length]).unwrap();
            let error = Run::read(&path).unwrap_err();
            assert!(matches!(error, RunFileError::Truncated { .. }), "{error}");
        }
    }

    #[test]
    fn a_newer_format_is_named_before_its_contents_are_read() {
        let (_folder, path, _) = saved();
        fs::write(&path, r#"{"format": 2, "results": "elsewhere"}"#).unwrap();
        let error = Run::read(&path).unwrap_err();
        assert!(matches!(error, RunFileError::Newer { format: 2, .. }));
    }
}
