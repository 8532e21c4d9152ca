//! What the command line can say about a workload.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use tiebreak_model::Order;

/// How to open a workload.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// For a built-in workload, and for an OpenSearch Benchmark folder run on generated data.
    pub generator: GeneratorOptions,
    /// Overrides the mapping's shard count.
    pub shards: Option<u32>,
    /// Values for the templates of an OpenSearch Benchmark folder.
    pub params: BTreeMap<String, String>,
    /// Corpus files, in order, for a folder that is to run on other documents than its own.
    pub corpus: Vec<PathBuf>,
    /// For a bare corpus file: a create-index body, or the output of `GET _mapping`.
    pub mapping: Option<PathBuf>,
    /// What `now` means in date math. The clock is read once if this is `None`.
    pub now_millis: Option<i64>,
}

/// The shape of a generated corpus.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GeneratorOptions {
    /// `None` for the workload's own default.
    pub docs: Option<u64>,
    pub seed: u64,
    pub arrival: Arrival,
    /// The mean rate, which with `docs` sets the span. `None` for the workload's own default.
    pub docs_per_hour: Option<u64>,
    /// Sorts the index on the timestamp.
    pub index_sort: Option<Order>,
}

impl Default for GeneratorOptions {
    fn default() -> Self {
        Self {
            docs: None,
            seed: 1,
            arrival: Arrival::NearlySorted,
            docs_per_hour: None,
            index_sort: None,
        }
    }
}

impl GeneratorOptions {
    /// Refuses the options that would do nothing to documents in files. A seed is let through:
    /// commands have other uses for it.
    pub(crate) fn check_unused(&self) -> Result<(), &'static str> {
        let unshaped = Self { seed: self.seed, ..Self::default() };
        if *self == unshaped {
            Ok(())
        } else {
            Err("--docs, --docs-per-hour, --arrival and --index-sort are for generated corpora")
        }
    }
}

/// The order in which generated documents arrive. All three hold the same documents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    Sorted,
    /// As logs arrive: each document is at most 250 places from where time would put it.
    NearlySorted,
    Shuffled,
}

impl Arrival {
    pub const ALL: [Self; 3] = [Self::Sorted, Self::NearlySorted, Self::Shuffled];
}

impl fmt::Display for Arrival {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Sorted => "sorted",
            Self::NearlySorted => "nearly-sorted",
            Self::Shuffled => "shuffled",
        })
    }
}

impl FromStr for Arrival {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        (Self::ALL.into_iter())
            .find(|arrival| arrival.to_string() == text)
            .ok_or("expected sorted, nearly-sorted or shuffled")
    }
}
