//! Sizes past which input is refused.

/// Buckets in one response, at every depth together. OpenSearch's `search.max_buckets`.
pub const MAX_BUCKETS: usize = 65_535;
/// `from + size`. OpenSearch's `index.max_result_window`.
pub const MAX_RESULT_WINDOW: usize = 10_000;
/// Bytes in one keyword value: the longest term that tantivy and Lucene both index.
pub const MAX_TERM_BYTES: usize = 32_766;
/// The most that `index.max_result_window` can raise the window to.
pub const MAX_RAISED_WINDOW: usize = 1_000_000;
/// Shards in one index. OpenSearch's `opensearch.index.max_number_of_shards`.
pub const MAX_SHARDS: u32 = 1_024;
/// Fields and objects in a mapping, unless `index.mapping.total_fields.limit` says otherwise.
pub const MAX_FIELDS: usize = 1_000;
/// Levels of objects in a mapping, and of arrays in one value.
pub const MAX_FIELD_DEPTH: usize = 64;
/// Numbers in one vector.
pub const MAX_DIMENSION: usize = 16_000;
/// Levels of queries, of parentheses in a query string, and of aggregations.
pub const MAX_DEPTH: usize = 32;
/// Leaf queries in one request. OpenSearch's `indices.query.bool.max_clause_count`.
pub const MAX_CLAUSES: usize = 1_024;
/// Values in one `terms` query. OpenSearch's `index.max_terms_count`.
pub const MAX_TERMS: usize = 65_536;
/// Characters in a query string. OpenSearch's `search.query.max_query_string_length`.
pub const MAX_QUERY_STRING_CHARS: usize = 32_000;
/// Characters in a wildcard pattern, a date format or a date math expression.
pub const MAX_PATTERN_CHARS: usize = 1_000;
/// Sort keys, `_source` patterns, or aggregations in one request.
pub const MAX_PARTS: usize = 1_024;
