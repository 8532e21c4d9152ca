//! OpenSearch's standard analyzer.

/// Calls `emit` with each token of `text`, in order. Tokens take consecutive positions.
pub fn analyze(text: &str, emit: impl FnMut(&str)) {
    let _ = (text, emit);
    todo!()
}
