//! Verifies search engines against a naive oracle, then benchmarks them.
//!
//! A [`session::Session`] loads a workload into some targets, checks every answer, and times the
//! right ones. Any [`Target`](tiebreak_model::Target) can take part.
//!
//! ```
//! use std::time::Duration;
//!
//! use tiebreak::session::{Entrant, Session};
//! use tiebreak_engine::Engine;
//! use tiebreak_workloads::{GeneratorOptions, Workload};
//!
//! let options = GeneratorOptions { docs: Some(1_000), ..Default::default() };
//! let workload = Workload::generate("http_logs", &options)?;
//! let entrants = [Entrant::new("engine", Box::new(Engine::default()))];
//!
//! let mut session = Session::verify(tiebreak::machine::start_run(1), &workload, &entrants)?;
//! session.time(Duration::from_millis(1))?;
//! let run = session.finish();
//!
//! assert!(run.results.iter().all(|result| result.median_nanos.is_some()));
//! println!("{}", tiebreak_reports::terminal::timings(&run));
//! # anyhow::Ok(())
//! ```

pub mod cache;
pub mod commands;
pub mod exit;
pub mod experiments;
pub mod gate;
pub mod hunt;
pub mod interrupt;
pub mod load;
pub mod machine;
pub mod progress;
pub mod serve;
pub mod session;
pub mod targets;
pub mod timing;
pub mod verify;
