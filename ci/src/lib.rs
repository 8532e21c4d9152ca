//! The regression gate of tiebreak: verdicts, JUnit, job summaries and budgets.
//!
//! A gate has three layers: answers, then work counters and index bytes, then time. This crate
//! judges what a [`Run`](tiebreak_reports::Run) holds, and measures nothing.
//!
//! ```
//! use tiebreak_ci::timing;
//! use tiebreak_reports::{GateRule, GateVerdict};
//!
//! // One log ratio of times for each pair of processes: a screening, then a confirmation.
//! let pairs = [1.24, 1.26, 1.22, 1.27, 1.25].repeat(4).into_iter().map(f64::ln);
//! let decision = timing::decide(&pairs.collect::<Vec<_>>(), GateRule::default(), 25);
//! assert_eq!(decision.verdict, GateVerdict::Slower);
//! ```

pub mod budgets;
pub mod counters;
pub mod junit;
pub mod summary;
pub mod timing;
mod verdicts;

pub use verdicts::*;
