//! The reference search engine of tiebreak, built on tantivy.
//!
//! An index is shards, a shard is splits, a split is segments, and a segment is blocks of 4,096
//! documents. tantivy supplies postings, index sorting and merges; planning,
//! collection and aggregation are here. Every shortcut has a [`Switches`] entry and changes no
//! answer.
//!
//! ```
//! use std::sync::Arc;
//!
//! use serde_json::json;
//! use tiebreak_engine::Engine;
//! use tiebreak_model::{Dataset, Layout, Search, Target};
//!
//! let docs: Vec<String> = [r#"{"n": 2}"#, "{}", r#"{"n": 1}"#].map(String::from).into();
//! let dataset = Dataset::new(json!({}), Layout::default(), Arc::new(docs))?;
//! let searcher = Engine::default().load(&dataset, &|_| ())?;
//!
//! let answer = searcher.search(&Search::new(json!({"sort": [{"n": "asc"}]})))?;
//! let ids: Vec<&str> = answer.response.hits.iter().map(|hit| hit.id.as_str()).collect();
//! assert_eq!(ids, ["2", "0", "1"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod aggs;
pub mod blocks;
mod encoding;
mod explain;
mod hits;
mod index;
mod parallel;
mod query;
mod shards;
mod structures;
mod switches;
mod target;

pub use index::{FORMAT, Index, Storage};
pub use shards::{FaultKind, ShardFault};
pub use structures::check_structures;
pub use switches::{Switches, UnknownSwitch};
pub use target::Engine;
