//! Mappings, documents, requests and responses shared by tiebreak's parts.
//!
//! This crate parses and prints. It evaluates nothing: matching, ordering, scoring, bucketing and
//! counting are written once in the engine and once in the oracle.
//!
//! ```
//! use serde_json::json;
//! use tiebreak_model::{Document, Mapping, Order, Request, Rules, Scalar, Search};
//!
//! let mapping = Mapping::parse(&json!({"mappings": {"properties": {"size": {"type": "long"}}}}))?;
//! let mut document = Document::default();
//! document.read(&mapping, r#"{"size": "12"}"#)?;
//! assert_eq!(document.values, [(0, Scalar::Int(12))]);
//!
//! let search = Search::new(json!({"query": "size:>10", "sort_by": "-size"}));
//! let request = Request::parse(&search, &mapping, Rules::Reference)?;
//! assert_eq!(request.sort[0].order(), Order::Asc);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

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
mod tokenizer;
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
