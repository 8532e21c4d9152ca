//! Sizes past which input is refused.

/// Buckets in one response, at every depth together. OpenSearch's `search.max_buckets`.
pub const MAX_BUCKETS: usize = 65_535;
/// `from + size`. OpenSearch's `index.max_result_window`.
pub const MAX_RESULT_WINDOW: usize = 10_000;
/// Bytes in one keyword value: the longest term that tantivy and Lucene both index.
pub const MAX_TERM_BYTES: usize = 32_766;
