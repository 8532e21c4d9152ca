//! Mappings, documents, requests and responses shared by tiebreak's parts.
//!
//! This crate parses and prints. It evaluates nothing: matching, ordering, scoring, bucketing and
//! counting are written once in the engine and once in the oracle.

pub mod analyzer;
mod dataset;
pub mod dates;
mod document;
mod json;
mod layout;
pub mod limits;
mod mapping;
pub mod protocol;
mod request;
mod response;
mod routing;
mod scalar;
mod target;
mod walk;
mod work;

pub use dataset::*;
pub use document::*;
pub use json::star_match;
pub use layout::*;
pub use mapping::*;
pub use request::*;
pub use response::*;
pub use scalar::*;
pub use target::*;
pub use work::*;
