//! Random indexes and requests, for the hunt and for property tests.
//!
//! Everything follows from a seed, and leans to where search engines go wrong: ties, missing
//! values, extremes, block boundaries, and bounds on or beside the data.
//!
//! ```
//! use tiebreak_model::{Request, Rules};
//! use tiebreak_workloads::random::{Profile, RandomIndex, Requests};
//!
//! let profile = Profile { max_docs: 100, ..Profile::portable() };
//! let dataset = RandomIndex::generate(7, &profile).dataset()?;
//! let mut requests = Requests::new(&dataset, 7, &profile)?;
//! for _ in 0..20 {
//!     Request::parse(&requests.draw(), &dataset.mapping, Rules::OpenSearch).unwrap();
//! }
//! # Ok::<(), tiebreak_model::DatasetError>(())
//! ```

mod aggregations;
mod columns;
mod dice;
mod histograms;
mod index;
mod layout;
mod pools;
mod queries;
mod requests;
mod samples;
mod sorts;
mod values;

pub use index::RandomIndex;
pub use requests::Requests;
pub(crate) use samples::as_f64;

/// How far the generators may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Profile {
    pub max_docs: usize,
    pub max_shards: u32,
    /// Keeps to what OpenSearch can load and documents an answer for. That leaves out the Quickwit
    /// form, splits, log merges, routing by a field, vectors, and arithmetic that overflows.
    pub portable: bool,
}

impl Profile {
    pub const fn portable() -> Self {
        Self { max_docs: 35_000, max_shards: 4, portable: true }
    }

    pub const fn full() -> Self {
        Self { max_docs: 35_000, max_shards: 16, portable: false }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use serde_json::Value;
    use tiebreak_model::{Request, Rules};

    use super::*;

    fn small(profile: Profile) -> Profile {
        Profile { max_docs: 200, ..profile }
    }

    fn draw(
        seed: u64,
        profile: Profile,
        count: usize,
    ) -> (RandomIndex, Vec<tiebreak_model::Search>) {
        let index = RandomIndex::generate(seed, &profile);
        let dataset = index.dataset().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let mut requests = Requests::new(&dataset, seed, &profile).unwrap();
        (index, (0..count).map(|_| requests.draw()).collect())
    }

    #[test]
    fn a_seed_decides_everything() {
        let profile = small(Profile::full());
        assert_eq!(draw(1, profile, 50), draw(1, profile, 50));
        assert_ne!(draw(1, profile, 50), draw(2, profile, 50));
    }

    #[test]
    fn every_request_is_valid() {
        let mut refusals = BTreeMap::new();
        for (profile, rules) in
            [(Profile::portable(), Rules::OpenSearch), (Profile::full(), Rules::Reference)]
        {
            for seed in 0..150 {
                let (index, searches) = draw(seed, small(profile), 100);
                let mapping = index.dataset().unwrap().mapping;
                for search in searches {
                    if let Err(error) = Request::parse(&search, &mapping, rules) {
                        refusals.entry(error.to_string()).or_insert(search.body);
                    }
                }
            }
        }
        let shown = Vec::from_iter(
            refusals.iter().take(30).map(|(error, body)| format!("{error}: {body}")),
        );
        assert!(shown.is_empty(), "{}", shown.join("\n"));
    }

    fn collect_keys(value: &Value, keys: &mut BTreeSet<String>) {
        match value {
            Value::Object(entries) => entries.iter().for_each(|(key, value)| {
                keys.insert(key.clone());
                collect_keys(value, keys);
            }),
            Value::Array(items) => items.iter().for_each(|item| collect_keys(item, keys)),
            _ => {}
        }
    }

    #[test]
    fn requests_cover_the_language() {
        let mut keys = BTreeSet::new();
        for seed in 0..60 {
            for search in draw(seed, small(Profile::full()), 100).1 {
                collect_keys(&search.body, &mut keys);
            }
        }
        let language = "match_all match_none term terms range exists prefix wildcard match match_phrase
            dis_max fields query_string constant_score bool minimum_should_match knn hybrid rerank_window
            sort mode missing unmapped_type search_after collapse track_total_hits track_scores _source
            sort_by start_offset count_all date_histogram calendar_interval fixed_interval time_zone
            offset extended_bounds hard_bounds auto_date_histogram minimum_interval histogram date_range
            multi_terms composite missing_bucket after significant_terms filter filters other_bucket
            cardinality min max sum avg stats value_count min_doc_count order keyed";
        let absent = Vec::from_iter(language.split_whitespace().filter(|key| !keys.contains(*key)));
        assert!(absent.is_empty(), "never drawn: {absent:?}");
    }
}
