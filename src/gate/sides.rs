//! Opens the two sides of a gate, each as a process of its own wherever it can be one.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use tempfile::TempDir;
use tiebreak_model::Rules;
use tiebreak_reports::Role;

use crate::cache::PLACE_VARIABLE;
use crate::interrupt::Cleanup;
use crate::session::Entrant;
use crate::targets::{Exec, TargetKind, TargetOptions, TargetSpec};

pub struct Side {
    pub spec: TargetSpec,
    /// Where an `exec:` command starts.
    pub directory: Option<PathBuf>,
}

pub struct Sides {
    /// The baseline, then the candidate.
    pub entrants: [Entrant; 2],
    pub restart: [bool; 2],
    _remove_caches: Cleanup,
}

impl Sides {
    pub fn open(
        [baseline, candidate]: [Side; 2],
        options: &TargetOptions,
        warm_up: Option<Duration>,
    ) -> anyhow::Result<Self> {
        let caches =
            TempDir::with_prefix("tiebreak-gate-").context("cannot make a temporary folder")?;
        let is_same = baseline.spec.name == candidate.spec.name;
        let restart =
            [&baseline, &candidate].map(|side| !matches!(side.spec.kind, TargetKind::Http(_)));
        let open = |side: Side, label: &str, role| {
            let mut entrant = side.entrant(role, caches.path().join(label), options)?;
            entrant.warm_up = warm_up.unwrap_or(entrant.warm_up);
            if is_same {
                entrant.name += &format!(" ({label})");
            }
            anyhow::Ok(entrant)
        };
        let entrants = [
            open(baseline, "baseline", Role::Variant)?,
            open(candidate, "candidate", Role::Subject)?,
        ];
        Ok(Self { entrants, restart, _remove_caches: Cleanup::new(move || drop(caches)) })
    }
}

impl Side {
    fn entrant(
        self,
        role: Role,
        cache: PathBuf,
        options: &TargetOptions,
    ) -> anyhow::Result<Entrant> {
        let (command, env) = match &self.spec.kind {
            TargetKind::Http(_) => return self.spec.entrant(role, options),
            // It may be another build of tiebreak, which must not open an index that this one built.
            TargetKind::Exec(command) => {
                (command.clone(), vec![(PLACE_VARIABLE.to_owned(), cache.into())])
            }
            _ => (worker_command(&self.spec, options.rules)?, Vec::new()),
        };
        let mut exec = Exec::new(command);
        (exec.env, exec.directory) = (env, self.directory);
        exec.timeout = options.timeout();
        Ok(Entrant {
            role,
            // Two passes, which is all that native code needs. They are repeated for every pair.
            warm_up: Duration::ZERO,
            in_process: false,
            ..Entrant::new(&self.spec.name, Box::new(exec))
        })
    }
}

fn worker_command(spec: &TargetSpec, rules: Option<Rules>) -> anyhow::Result<Vec<String>> {
    let program = std::env::current_exe().context("cannot find the tiebreak program")?;
    let mut command = vec![program.to_string_lossy().into_owned()];
    command.extend(["worker", "--target", &spec.name].map(String::from));
    if rules == Some(Rules::OpenSearch) {
        command.push("--rules=opensearch".into());
    }
    Ok(command)
}
