//! The file of findings that are known, and fail nothing.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Context;

/// One finding's name a line. A name that ends with `, ...` also stands for causes that have more
/// features than it lists.
#[derive(Debug, Default)]
pub struct Accepted(Vec<String>);

impl Accepted {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = std::fs::read_to_string(path);
        Ok(Self::parse(&text.with_context(|| format!("cannot read {}", path.display()))?))
    }

    fn parse(text: &str) -> Self {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        Self(
            lines
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
                .map(String::from)
                .collect(),
        )
    }

    pub fn contains(&self, name: &str) -> bool {
        let (symptom, features) = parts(name);
        self.0.iter().any(|line| match line.strip_suffix(", ...").map(parts) {
            Some((listed_symptom, listed)) => {
                listed_symptom == symptom && listed.is_subset(&features)
            }
            None => line == name,
        })
    }
}

fn parts(name: &str) -> (&str, BTreeSet<&str>) {
    let (symptom, features) = name.split_once(": ").unwrap_or((name, ""));
    (symptom, features.split(", ").collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_open_ended_line_accepts_more_features() {
        let accepted =
            Accepted::parse("\u{feff}wrong total: sort\r\n\r\n# why\r\nwrong hits: sort, ...\r\n");
        assert!(accepted.contains("wrong total: sort"));
        assert!(!accepted.contains("wrong total: deletes, sort"));
        assert!(accepted.contains("wrong hits: deletes, sort"));
        assert!(!accepted.contains("wrong hits: deletes"));
        assert!(!accepted.contains("# why"));
    }
}
