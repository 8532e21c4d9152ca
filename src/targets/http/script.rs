//! A shell script that loads a dataset and sends one search, with curl alone.

use tiebreak_model::{Dataset, LoadError, Search};

use super::client::Call;
use super::steps::{Step, steps};
use super::{Http, clock, search_path};
use crate::machine::shell_words;

const PREAMBLE: &str = r#"index=${1:-$default_url}/tiebreak-replay-$$-$(date +%s)

# send METHOD PATH CONTENT_TYPE, with the body on standard input
send() {
  # shellcheck disable=SC2086
  curl -sS ${CURL_OPTIONS:-} -X "$1" "$index/$2" -H "Content-Type: $3" --data-binary @-
  echo
}
trap 'send DELETE "" application/json </dev/null >/dev/null' EXIT
"#;

impl Http {
    /// `heading` is put at the top as a comment.
    pub fn script(
        &self,
        heading: &str,
        dataset: &Dataset,
        search: &Search,
    ) -> Result<String, LoadError> {
        let mut script = "#!/bin/sh\n".to_owned();
        script.extend(heading.lines().map(|line| format!("# {line}\n")));
        script +=
            "# Usage: sh replay.sh [URL]. Set CURL_OPTIONS for credentials or a CA.\nset -eu\n";
        script += &format!("default_url={}\n{PREAMBLE}\n", shell_words([self.client.url.as_str()]));
        let create = self.server()?.index_body(dataset)?.to_string();
        script += &command(Call { body: &create, ..Call::new("PUT", "") }, " >&2");
        steps(dataset, &mut |step| {
            let call = Call::new("POST", step.path());
            script += &match &step {
                Step::Bulk { body, .. } => {
                    command(Call { body, path: "_bulk?filter_path=errors", ..call }, " >&2")
                }
                _ => command(call, " >&2"),
            };
            Ok(())
        })?;
        let body =
            clock::pinned_body(search, &dataset.mapping).unwrap_or_else(|| search.body.to_string());
        let path = search_path(search) + "&pretty";
        Ok(script + &command(Call { body: &body, ..Call::new("POST", &path) }, ""))
    }
}

/// The quoted here-document expands nothing, and no line of JSON can end it.
fn command(call: Call, redirect: &str) -> String {
    let words = shell_words(["send", call.method, call.path, call.content_type()]);
    match call.body.trim_end() {
        "" => format!("{words} </dev/null{redirect}\n"),
        body => format!("{words}{redirect} <<'END'\n{body}\nEND\n"),
    }
}
