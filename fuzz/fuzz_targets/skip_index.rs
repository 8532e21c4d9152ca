//! The file that holds a segment's skip index and other structures.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = tiebreak_engine::check_structures(input);
});
