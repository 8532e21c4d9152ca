//! Whole requests.

#![no_main]

use tiebreak_fuzz::{parse, split};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((suite, text)) = split(input)
        && let Ok(body) = serde_json::from_str(text)
    {
        parse(suite, body);
    }
});
