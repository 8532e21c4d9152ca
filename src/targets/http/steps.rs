//! The requests that put a dataset into an index with its layout. The loader sends them, and a
//! finding's script prints them.

use std::fmt::Write;
use std::ops::Range;

use serde_json::json;
use tiebreak_model::{Dataset, DatasetError, Document, MergePolicy};

use crate::targets::outside::one_line;

const BULK_BYTES: usize = 4 << 20;
const BULK_DELETES: usize = 20_000;

pub enum Step {
    /// `writes` is empty for deletes.
    Bulk {
        body: String,
        writes: Range<u64>,
    },
    /// Closes the open segment of each shard.
    Cut,
    Refresh,
    ForceMerge,
}

impl Step {
    /// Relative to the index.
    pub fn path(&self) -> &'static str {
        match self {
            Self::Bulk { .. } => "_bulk?filter_path=errors,items.*.status,items.*.error",
            Self::Cut | Self::Refresh => "_refresh",
            Self::ForceMerge => "_forcemerge?max_num_segments=1",
        }
    }
}

/// Calls `emit` with each step, in order, stopping at an error.
pub fn steps(
    dataset: &Dataset,
    emit: &mut dyn FnMut(Step) -> Result<(), DatasetError>,
) -> Result<(), DatasetError> {
    let layout = &dataset.layout;
    let is_cut = |writes: u64| {
        let listed = |cuts: &[u64]| cuts.binary_search(&writes).is_ok();
        writes.is_multiple_of(layout.flush_every)
            || writes.is_multiple_of(layout.split_every)
            || listed(&layout.flush_after)
            || listed(&layout.split_after)
    };
    let (mut body, mut first, mut document) = (String::new(), 0, Document::default());
    dataset.read_writes(0..dataset.write_count(), &mut |write, source| {
        if layout.route_by.is_some() {
            dataset.parse(write, source, &mut document)?;
        }
        let routing =
            dataset.routing_of(&document).map(|key| format!(",\"routing\":{}", json!(key)));
        let (id, routing) = (dataset.id_of(write), routing.unwrap_or_default());
        writeln!(body, "{{\"index\":{{\"_id\":\"{id}\"{routing}}}}}\n{}", one_line(source))
            .expect("a string grows");
        let cut = is_cut(write + 1);
        if cut || write + 1 == dataset.write_count() || body.len() >= BULK_BYTES {
            let writes = std::mem::replace(&mut first, write + 1)..write + 1;
            emit(Step::Bulk { body: std::mem::take(&mut body), writes })?;
        }
        if cut { emit(Step::Cut) } else { Ok(()) }
    })?;
    emit(Step::Refresh)?;
    for ids in layout.delete.chunks(BULK_DELETES) {
        let lines = ids.iter().map(|id| format!("{}\n", json!({"delete": {"_id": id}})));
        emit(Step::Bulk { body: lines.collect(), writes: 0..0 })?;
    }
    if !layout.delete.is_empty() {
        emit(Step::Refresh)?;
    }
    if layout.merge == MergePolicy::Force {
        emit(Step::ForceMerge)?;
        emit(Step::Refresh)?;
    }
    Ok(())
}
