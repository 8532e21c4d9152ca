//! The `tiebreak` program, used as its users use it.

mod cache;
mod exec;
mod gate;
mod http;
mod hunt;
mod limits;
mod mock;
mod opensearch;
mod run;
mod sandbox;
mod search;
mod serve;
mod session;
