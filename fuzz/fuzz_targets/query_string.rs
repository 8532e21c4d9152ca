//! Query strings, in both request forms.

#![no_main]

use serde_json::json;
use tiebreak_fuzz::{parse, split};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((suite, text)) = split(input) {
        parse(suite, json!({"query": text}));
        parse(suite, json!({"query": {"query_string": {"query": text}}}));
    }
});
