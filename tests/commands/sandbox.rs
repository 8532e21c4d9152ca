//! A folder with its own cache, for one test to run commands in.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use tiebreak_reports::Run;

pub const TIEBREAK: &str = env!("CARGO_BIN_EXE_tiebreak");

pub struct Sandbox(TempDir);

pub struct Finished {
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With a workload folder `tiny` that holds `2, (none), 1` and these cases.
    pub fn with_cases(cases: &[&str]) -> Self {
        let sandbox = Self::new();
        sandbox
            .write("tiny/index.json", r#"{"mappings": {"properties": {"v": {"type": "long"}}}}"#);
        sandbox.write("tiny/docs.ndjson", "{\"v\": 2}\n{}\n{\"v\": 1}\n");
        sandbox.write("tiny/cases.ndjson", &cases.join("\n"));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn run_file(&self, name: &str) -> Run {
        Run::read(&self.path(name)).unwrap()
    }

    /// `program`, with `arguments` split as a shell would.
    pub fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(shlex::split(arguments).unwrap()).current_dir(self.0.path());
        command.env("TIEBREAK_CACHE", self.path("cache")).env_remove("TIEBREAK_CACHE_GB");
        command
    }

    /// Runs tiebreak, and asserts its exit code.
    #[track_caller]
    pub fn expect(&self, code: i32, arguments: &str) -> Finished {
        finish(code, &mut self.command(TIEBREAK, arguments))
    }
}

#[track_caller]
pub fn finish(code: i32, command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(code), "{command:?}\n{stdout}\n{stderr}");
    Finished { stdout, stderr }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
