//! The `tiebreak` program, used as its users use it.

mod cache;
mod gate;
mod run;
mod sandbox;
mod search;
mod session;
