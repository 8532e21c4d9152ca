//! Target specs, as typed after `--target`, and the targets that they open.

mod cached;
mod exec;
mod http;
mod outside;

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::bail;
use regex::Regex;
use tiebreak_engine::{Engine, Switches};
use tiebreak_model::{Rules, Target};
use tiebreak_oracle::OracleTarget;
use tiebreak_reports::Role;

use crate::cache::Cache;
use crate::session::Entrant;
use crate::timing::NATIVE_WARM_UP;
use cached::{CachedEngine, CachedTantivy, SharedIndex};
pub use exec::Exec;
pub use http::Http;
pub use outside::{DEFAULT_TIMEOUT, NO_ANSWER};

#[derive(Clone, Debug, PartialEq)]
pub struct TargetSpec {
    /// As typed, less any credentials.
    pub name: String,
    pub kind: TargetKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TargetKind {
    Engine(Switches),
    Oracle,
    Tantivy,
    /// OpenSearch or Elasticsearch, at this URL.
    Http(String),
    /// A program and its arguments.
    Exec(Vec<String>),
}

/// What the targets of one command have in common.
#[derive(Clone, Default)]
pub struct TargetOptions {
    /// Overrides the rules of the targets that can follow other rules than their own.
    pub rules: Option<Rules>,
    /// Without one, every index is built afresh.
    pub cache: Option<Cache>,
    /// How long a target in another process may take over one request.
    pub timeout: Option<Duration>,
    /// Lets the engine's variants search one index.
    shared: SharedIndex,
}

impl TargetOptions {
    pub fn new(rules: Option<Rules>, cache: Option<Cache>) -> Self {
        let shared = SharedIndex::default();
        Self { rules, cache, timeout: None, shared }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }
}

impl TargetSpec {
    pub fn open(&self, options: &TargetOptions) -> anyhow::Result<Box<dyn Target>> {
        let rules = options.rules.unwrap_or(Rules::Reference);
        Ok(match &self.kind {
            &TargetKind::Engine(switches) => Box::new(CachedEngine {
                engine: Engine { switches, rules, ..Engine::default() },
                cache: options.cache.clone(),
                shared: options.shared.clone(),
            }),
            TargetKind::Oracle => Box::new(OracleTarget { rules }),
            TargetKind::Tantivy => Box::new(CachedTantivy(options.cache.clone())),
            TargetKind::Exec(command) => {
                let mut exec = Exec::new(command.clone());
                exec.timeout = options.timeout();
                Box::new(exec)
            }
            TargetKind::Http(url) => Box::new(Http::new(url, options.timeout())?),
        })
    }

    pub fn entrant(&self, role: Role, options: &TargetOptions) -> anyhow::Result<Entrant> {
        let (in_process, warm_up) = match self.kind {
            // Behind a URL there is usually a JVM, which compiles as it runs.
            TargetKind::Http(_) => (false, Duration::from_millis(1500)),
            TargetKind::Exec(_) => (false, Duration::from_millis(60)),
            _ => (true, NATIVE_WARM_UP),
        };
        Ok(Entrant { role, warm_up, in_process, ..Entrant::new(&self.name, self.open(options)?) })
    }
}

/// Opens targets to be compared. The subject is `engine` if it is among them, or else the first.
pub fn entrants(specs: &[TargetSpec], options: &TargetOptions) -> anyhow::Result<Vec<Entrant>> {
    let is_engine = |spec: &TargetSpec| matches!(spec.kind, TargetKind::Engine(_));
    let whole_engine = |spec: &TargetSpec| spec.kind == TargetKind::Engine(Switches::ALL_ON);
    let subject = specs.iter().position(whole_engine).unwrap_or(0);
    let mut entrants = Vec::new();
    for (position, spec) in specs.iter().enumerate() {
        if specs[..position].iter().any(|earlier| earlier.name == spec.name) {
            bail!("the target {spec} is given twice");
        }
        let role = match position == subject {
            true => Role::Subject,
            false if is_engine(spec) && is_engine(&specs[subject]) => Role::Variant,
            false => Role::Peer,
        };
        entrants.push(spec.entrant(role, options)?);
    }
    Ok(entrants)
}

impl FromStr for TargetSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let kind = match (text, text.split_once(':')) {
            ("engine", _) => TargetKind::Engine(Switches::ALL_ON),
            ("oracle", _) => TargetKind::Oracle,
            ("tantivy", _) => TargetKind::Tantivy,
            (_, Some(("http" | "https", _))) => TargetKind::Http(text.to_owned()),
            (_, Some(("exec", command))) => TargetKind::Exec(split_command(command)?),
            _ => {
                let off = text.strip_prefix("engine:off=").ok_or(
                    "expected engine, engine:off=A,B, oracle, tantivy, an http:// or https:// URL, \
                     or exec:COMMAND",
                )?;
                TargetKind::Engine(off.parse().map_err(|error| format!("{error}"))?)
            }
        };
        let name = without_credentials(text);
        Ok(Self { name, kind })
    }
}

impl fmt::Display for TargetSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

/// Splits a command into words as a shell would, with no expansion.
pub fn split_command(command: &str) -> Result<Vec<String>, String> {
    match shlex::split(command) {
        None => Err("the command has an unclosed quote".into()),
        Some(words) if words.is_empty() => Err("the command is empty".into()),
        Some(words) => Ok(words),
    }
}

/// Removes `user:password@` from every URL in `text`.
pub fn without_credentials(text: &str) -> String {
    static USER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"://\S*@").expect("the pattern is valid"));
    USER.replace_all(text, "://").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<TargetSpec, String> {
        text.parse()
    }

    #[test]
    fn each_form_of_spec_is_read() {
        assert_eq!(parse("engine:off=all").unwrap().kind, TargetKind::Engine(Switches::ALL_OFF));
        let words = vec!["./my engine".to_owned(), "a:b".to_owned()];
        assert_eq!(parse("exec:'./my engine' a:b").unwrap().kind, TargetKind::Exec(words));
        for bad in ["", "Engine", "engine:off=speed", "engine:on=all", "exec:", "exec:'", "ftp://x"]
        {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_name_holds_no_password() {
        let spec = parse("https://admin:p@ss/word@localhost:9200").unwrap();
        assert_eq!(spec.name, "https://localhost:9200");
    }

    #[test]
    fn the_whole_engine_is_the_subject_wherever_it_stands() {
        let specs = ["oracle", "engine:off=all", "engine"].map(|text| parse(text).unwrap());
        let opened = entrants(&specs, &TargetOptions::default()).unwrap();
        let roles: Vec<_> = opened.iter().map(|entrant| entrant.role).collect();
        assert_eq!(roles, [Role::Peer, Role::Variant, Role::Subject]);
    }
}
