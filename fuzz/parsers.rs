//! Feeds everything that Cadenza parses; `src/fuzzing.rs` has the checks.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| cadenza::fuzz(bytes));
