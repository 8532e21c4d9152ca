//! Verifies search engines against a naive oracle, then benchmarks them.
