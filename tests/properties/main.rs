//! Properties of the whole system, over random indexes and requests.
//!
//! Runs are seeded. `TIEBREAK_PROPERTY_SCALE=20` tries twenty times as many indexes, and
//! `TIEBREAK_PROPERTY_SEED=N` tries other ones. A failure is shrunk and saved as a workload folder.

mod agreement;
mod loaded;
mod merges;
mod order;
mod shards;
mod shortcuts;
mod trial;
