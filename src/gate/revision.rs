//! Builds the working tree and another revision of its repository.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use anyhow::{Context, anyhow, bail};

use crate::cache::{Cache, Lease};
use crate::exit::SetupError;
use crate::progress;

/// Two built trees.
pub struct Trees {
    pub revision: PathBuf,
    pub working: PathBuf,
    /// The revision's commit.
    pub commit: String,
    _lease: Lease,
}

impl Trees {
    /// Checks `reference` out in the cache, where its build is kept for the next gate, and runs
    /// `build` in both trees. The user's repository is only read.
    pub fn build(reference: &str, build: &str, cache: &Cache) -> anyhow::Result<Self> {
        let here = Path::new(".");
        let working = git(here, &["rev-parse", "--show-toplevel"])
            .context("--against needs a git repository")?;
        let wanted = format!("{reference}^{{commit}}");
        let commit = git(here, &["rev-parse", "--verify", "--end-of-options", &wanted])
            .with_context(|| format!("{reference} names no commit"))?;

        let built = cache.load("revision", &format!("{commit} {build}"), |directory| {
            let (tree, ready) = (directory.join("tree"), directory.join("checked-out"));
            if !ready.exists() {
                check_out(&working, &commit, &tree).map_err(|error| {
                    SetupError(format!("cannot check out {reference}: {error:#}"))
                })?;
                fs::write(ready, "")?;
            }
            run_build(build, &tree, reference)?;
            anyhow::Ok(tree)
        });
        let (revision, lease) = built.map_err(|cause| SetupError(cache.trouble(&cause)))??;
        run_build(build, Path::new(&working), "the working tree")?;
        Ok(Self { revision, working: working.into(), commit, _lease: lease })
    }
}

fn check_out(repository: &str, commit: &str, tree: &Path) -> anyhow::Result<()> {
    if tree.exists() {
        fs::remove_dir_all(tree)?;
    }
    fs::create_dir_all(tree)?;
    git(tree, &["init", "--quiet"])?;
    git(tree, &["fetch", "--quiet", "--depth=1", repository, commit])?;
    git(tree, &["checkout", "--quiet", "--detach", commit])?;
    git(tree, &["submodule", "update", "--quiet", "--init", "--recursive"]).map(drop)
}

fn git(directory: &Path, arguments: &[&str]) -> anyhow::Result<String> {
    let mut command = Command::new("git");
    // Inside a git hook these name the user's repository, wherever the command runs.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(variable);
    }
    let output =
        command.current_dir(directory).args(arguments).output().context("cannot run git")?;
    if !output.status.success() {
        bail!("{}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8(output.stdout)?.trim_end().to_owned())
}

fn run_build(build: &str, tree: &Path, name: &str) -> anyhow::Result<()> {
    progress::note(&format!("Building {name}"));
    let status = Command::new("sh")
        .args(["-c", build])
        .current_dir(tree)
        // One target folder for both trees would leave one binary to be gated against itself.
        .env("CARGO_TARGET_DIR", "target")
        .stdin(Stdio::null())
        .stdout(io::stderr())
        .status();
    let failure = match status {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(cause) => cause.to_string(),
    };
    Err(anyhow!(SetupError(format!("the build of {name} failed ({failure})"))))
}
