//! The run file of tiebreak, its statistics and its reports.
//!
//! Everything here is drawn from a saved [`Run`] and measures nothing.

mod experiment;
mod finding;
pub mod output;
mod run;
pub mod stats;

pub use experiment::*;
pub use finding::*;
pub use run::*;
