//! Settings from the environment.

pub fn number(name: &str, default: u64) -> u64 {
    match std::env::var(name).ok().filter(|text| !text.is_empty()) {
        Some(text) => text.parse().unwrap_or_else(|_| panic!("{name} is {text:?}; use a whole number")),
        None => default,
    }
}
