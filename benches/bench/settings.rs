//! What the environment may change.

pub use crate::env::number;

/// How often to repeat a measurement: `usual`, or `BENCH_ROUNDS` if that is fewer.
pub fn rounds(usual: usize) -> usize {
    usual.min(number("BENCH_ROUNDS", usual as u64).max(1) as usize)
}

/// How many objects to make: `full`, divided by `BENCH_SHRINK`.
pub fn size(full: usize) -> usize {
    full.div_ceil(number("BENCH_SHRINK", 1).max(1) as usize)
}
