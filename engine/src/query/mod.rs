//! Which documents of a segment match a query, and what they score.

mod bm25;
mod compile;
mod doc_list;
mod evaluate;
mod filter;
mod score_plan;
mod scorer;
mod wildcard;

pub use bm25::{FieldLengths, TermStatistics};
pub use compile::Compiler;
pub use doc_list::DocList;
pub use evaluate::{FEW_ANYWHERE, FEW_IN_A_BLOCK};
pub use filter::{Cover, Filter};
pub use score_plan::ScorePlan;
pub use scorer::Scorer;
