//! Feeds everything that Cadenza parses; `src/testing/fuzzing.rs` has the checks.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| cadenza::fuzz(bytes));
