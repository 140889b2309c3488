//! What the environment may change.

pub fn number(name: &str, default: u64) -> u64 {
    match std::env::var(name).ok().filter(|text| !text.is_empty()) {
        Some(text) => text.parse().unwrap_or_else(|_| panic!("{name} is {text:?}; use a whole number")),
        None => default,
    }
}

/// How often to repeat a measurement: `usual`, or `BENCH_ROUNDS` if that is fewer.
pub fn rounds(usual: usize) -> usize {
    usual.min(number("BENCH_ROUNDS", usual as u64).max(1) as usize)
}

/// How many objects to make: `full`, divided by `BENCH_SHRINK`.
pub fn size(full: usize) -> usize {
    full.div_ceil(number("BENCH_SHRINK", 1).max(1) as usize)
}
