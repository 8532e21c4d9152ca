//! The run file of tiebreak, its statistics and its reports.
//!
//! Everything here is drawn from a saved [`Run`] and measures nothing.
//!
//! ```
//! use tiebreak_reports::{OperationResult, Outcome, Unit, stats};
//!
//! let mut engine = OperationResult::new("logs", "newest", "engine", Outcome::Checked);
//! engine.set_samples(vec![vec![1_000, 1_100], vec![900, 1_000]]);
//! let peer = [vec![28_000, 30_000], vec![26_000, 28_000]];
//!
//! let speed_up = stats::ratio(&peer, &engine.samples_nanos).unwrap();
//! assert_eq!(Unit::Ratio.print(speed_up.value), "28.0×");
//! ```

pub mod claims;
pub mod comparison;
pub mod csv;
mod experiment;
mod finding;
mod gate;
pub mod html;
mod load;
pub mod output;
mod run;
#[cfg(test)]
mod sample;
pub mod stats;
pub mod terminal;
pub mod units;

pub use experiment::*;
pub use finding::*;
pub use gate::*;
pub use load::*;
pub use run::*;
