//! What clients ask about the server before and after a benchmark.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::error::Result;
use super::index::ServedIndex;

const NAME: &str = "tiebreak";
/// The version of OpenSearch whose answers the engine follows here. Clients choose their
/// requests by it.
const PROTOCOL_VERSION: &str = "3.5.0";

pub fn root() -> Value {
    json!({
        "name": NAME,
        "cluster_name": NAME,
        "version": {
            "distribution": NAME,
            "number": PROTOCOL_VERSION,
            "build_hash": env!("CARGO_PKG_VERSION"),
        },
        "tagline": "tiebreak's reference engine, behind OpenSearch's API",
    })
}

/// There are no node statistics to give, and clients go on without them.
pub fn nodes() -> Value {
    json!({"cluster_name": NAME, "nodes": {}})
}

pub fn health(indexes: &[Arc<ServedIndex>]) -> Value {
    json!({
        "cluster_name": NAME,
        "status": "green",
        "timed_out": false,
        "number_of_nodes": 1,
        "number_of_data_nodes": 1,
        "active_primary_shards": shard_count(indexes),
        "active_shards": shard_count(indexes),
        "relocating_shards": 0,
        "initializing_shards": 0,
        "unassigned_shards": 0,
    })
}

/// The `_shards` of a request that reached every shard of `indexes`.
pub fn shards(indexes: &[Arc<ServedIndex>]) -> Value {
    json!({"total": shard_count(indexes), "successful": shard_count(indexes), "failed": 0})
}

fn shard_count(indexes: &[Arc<ServedIndex>]) -> u32 {
    indexes.iter().map(|index| index.shards).sum()
}

/// Documents, bytes and segments as of the last refresh.
pub fn stats(indexes: &[Arc<ServedIndex>]) -> Result<Value> {
    let describe = |[docs, bytes, segments]: [u64; 3]| {
        let stats = json!({
            "docs": {"count": docs},
            "store": {"size_in_bytes": bytes},
            "segments": {"count": segments},
            "merges": {"current": 0},
        });
        json!({"primaries": stats, "total": stats})
    };
    let (mut each, mut totals) = (Map::new(), [0; 3]);
    for index in indexes {
        let stats = index.last_refreshed()?.index.stats();
        let figures = [stats.shard_docs.iter().sum(), stats.bytes, stats.segments];
        totals.iter_mut().zip(figures).for_each(|(total, figure)| *total += figure);
        each.insert(index.name.clone(), describe(figures));
    }
    Ok(json!({"_shards": shards(indexes), "_all": describe(totals), "indices": each}))
}
