//! The Jinja dialect of OpenSearch Benchmark's workload files.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use jiff::civil::Date;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Error, ErrorKind};
use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tiebreak_model::DatasetError;

use crate::corpus::lines::read_text;
use crate::invalid;

/// Templates choose their syntax by the server's version. This is the one that tiebreak follows.
const DISTRIBUTION_VERSION: &str = "3.5.0";
/// Bounds the files that one template pulls in, and so ends a file that collects itself.
const MAX_COLLECTED_FILES: usize = 1_000;
const MAX_COLLECT_DEPTH: usize = 16;

/// What `{% import "benchmark.helpers" %}` provides, apart from `collect`.
const HELPERS: &str = r#"{% macro exists_set_param(setting_name, value, default_value=none, comma=true) %}
{%- if value is defined or default_value is not none %}{{ "," if comma }}
"{{ setting_name }}": {{ (value if value is defined else default_value) | tojson }}
{%- endif %}{% endmacro %}"#;

static COLLECT: LazyLock<Regex> = LazyLock::new(|| {
    let call = r#"\{\{-?\s*benchmark\.collect\(\s*parts\s*=\s*["']([^"']+)["']\s*\)\s*-?\}\}"#;
    Regex::new(call).expect("the pattern is valid")
});

/// Renders the files of one workload folder.
pub struct Templates {
    environment: Environment<'static>,
    variables: BTreeMap<String, Value>,
    /// The parameters that no template has mentioned so far.
    pub unused_params: Vec<String>,
}

/// A template with its parts put in, and where each of its lines came from.
#[derive(Default)]
struct Assembled {
    text: String,
    /// The file and line at which each run of text starts, by the run's first line here.
    origins: BTreeMap<usize, (String, usize)>,
    lines: usize,
    files: usize,
}

impl Templates {
    pub fn new(params: &BTreeMap<String, String>, now_millis: i64) -> Self {
        let mut environment = Environment::new();
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_filter("days_ago", days_ago);
        (environment.add_template("benchmark.helpers", HELPERS)).expect("the helpers are valid");
        let mut variables = BTreeMap::from([
            ("now".to_owned(), Value::from(now_millis / 1000)),
            ("distribution_version".into(), DISTRIBUTION_VERSION.into()),
        ]);
        for (name, text) in params {
            let value = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text.as_str()));
            variables.insert(name.clone(), value);
        }
        Self { environment, variables, unused_params: params.keys().cloned().collect() }
    }

    pub fn render<T: DeserializeOwned>(&mut self, path: &Path) -> Result<T, DatasetError> {
        let mut template = Assembled::default();
        template.append(path, 0)?;
        let words = || (template.text).split(|c: char| !c.is_alphanumeric() && c != '_');
        (self.unused_params).retain(|param| words().all(|word| word != param));
        let rendered = (self.environment).render_str(&template.text, Serde(&self.variables));
        let text = rendered.map_err(|error| {
            let cause = format!("{}: {}", error.kind(), error.detail().unwrap_or("in template"));
            invalid(template.origin(error.line().unwrap_or(1)), cause)
        })?;
        serde_json::from_str(&text).map_err(|error| {
            let lines = text.lines().take(error.line());
            let near = lines.filter(|line| !line.trim().is_empty()).last();
            let near = String::from_iter(near.unwrap_or_default().trim().chars().take(80));
            invalid(path.display(), format!("once rendered, {error}: `{near}`"))
        })
    }
}

impl Assembled {
    /// Adds a file. As upstream does, `collect` pastes in its parts before anything is rendered,
    /// so they see the variables around the call.
    fn append(&mut self, path: &Path, depth: usize) -> Result<(), DatasetError> {
        self.files += 1;
        if self.files > MAX_COLLECTED_FILES || depth > MAX_COLLECT_DEPTH {
            let cause = "`benchmark.collect` goes on too long: does a file collect itself?";
            return Err(invalid(path.display(), cause));
        }
        let source = read_text(path)?;
        let folder = path.parent().unwrap_or(Path::new("."));
        let folder = glob::Pattern::escape(&folder.to_string_lossy());
        let mut copied = 0;
        for call in COLLECT.captures_iter(&source) {
            let span = call.get_match().range();
            self.push(path, &source[..span.start], copied);
            copied = span.end;
            let fail = |cause: String| invalid(path.display(), format!("`{}`: {cause}", &call[1]));
            let parts = glob::glob(&format!("{folder}/{}", &call[1]));
            for (place, part) in parts.map_err(|e| fail(e.to_string()))?.enumerate() {
                self.text += if place > 0 { "," } else { "" };
                self.append(&part.map_err(|e| fail(e.to_string()))?, depth + 1)?;
            }
        }
        self.push(path, &source, copied);
        Ok(())
    }

    /// Adds `source` from byte `start` on, beginning a new line.
    fn push(&mut self, path: &Path, source: &str, start: usize) {
        let count_lines = |text: &str| text.matches('\n').count();
        let origin = (path.display().to_string(), count_lines(&source[..start]) + 1);
        self.origins.insert(self.lines + 1, origin);
        self.text.extend([&source[start..], "\n"]);
        self.lines += count_lines(&source[start..]) + 1;
    }

    fn origin(&self, line: usize) -> String {
        let run = self.origins.range(..=line.max(1)).next_back();
        let (start, (path, first_line)) = run.expect("the first run starts at line 1");
        format!("{path}:{}", first_line + line.saturating_sub(*start))
    }
}

/// The days from a date to `end`, which is another date or epoch seconds.
fn days_ago(start: &str, end: minijinja::Value, format: Option<&str>) -> Result<i64, Error> {
    let day_of = |text: &str| {
        let date = Date::strptime(format.unwrap_or("%d-%m-%Y"), text);
        date.map(|date| date.duration_since(Date::constant(1970, 1, 1)).as_hours() / 24)
            .map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
    };
    let end = match end.as_str() {
        Some(text) => day_of(text)?,
        None => i64::try_from(end)? / 86_400,
    };
    Ok(end - day_of(start)?)
}
