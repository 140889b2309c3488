//! Reads a command line, and the values that several verbs take.

use std::io::{self, Write};

use clap::Parser;

use crate::api;
use crate::base::{Millis, escaped, is_unsafe_to_show};

/// Reads a program's command line, or exits with the mistake. The words that the error quotes stay text.
pub fn parse<T: Parser>() -> T {
    T::try_parse().unwrap_or_else(|error| {
        if !std::env::args_os().any(|word| word.to_string_lossy().contains(is_unsafe_to_show)) {
            error.exit();
        }
        let _ = io::stderr().write_all(escaped(&error.render().to_string()).as_bytes());
        std::process::exit(error.exit_code())
    })
}

/// An Allocation's name, bare or as `kubectl get -o name` prints it.
pub fn allocation_name(text: &str) -> Result<String, String> {
    let is_ours = |kind: &str| {
        matches!(kind.to_lowercase().trim_end_matches(".cadenza.dev"), "alloc" | "allocation" | "allocations")
    };
    name(text.split_once('/').filter(|(kind, _)| is_ours(kind)).map_or(text, |(_, name)| name))
}

/// An object's name. It goes into paths and selectors, where any other character could mean something.
pub fn name(text: &str) -> Result<String, String> {
    let is_plain = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    if text.len() <= 253
        && text.starts_with(is_plain)
        && text.chars().all(|letter| is_plain(letter) || "-.".contains(letter))
    {
        return Ok(text.into());
    }
    Err("a name has only lower-case letters, digits, '-' and '.', and begins with a letter or a digit".into())
}

/// A duration. As in kubectl, a bare number counts seconds.
pub fn duration(text: &str) -> Result<Millis, String> {
    let read = |text: &str| api::parse_duration(text, Millis(0));
    let seconds = || text.parse::<u32>().ok().and_then(|seconds| read(&format!("{seconds}s")));
    read(text).or_else(seconds).ok_or_else(|| "write a duration of at most a year, such as 30s, 5m or 1h30m".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_carry_its_kind() {
        for text in ["shop", "alloc/shop", "Allocation/shop", "allocation.cadenza.dev/shop"] {
            assert_eq!(allocation_name(text).as_deref(), Ok("shop"), "{text}");
        }
    }

    #[test]
    fn a_name_that_would_alter_a_path_or_a_selector_is_refused() {
        for text in ["", "..", "pod/shop", "a,metadata.name!=b", "a?watch=1", "alloc/", "Shop"] {
            assert!(allocation_name(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_bare_number_counts_seconds() {
        assert_eq!(duration("90"), duration("1m30s"));
        assert_eq!(duration("0"), Ok(Millis(0)));
        assert!(duration("-1s").is_err() && duration("1d").is_err());
    }
}
