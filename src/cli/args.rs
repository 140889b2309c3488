//! Reads a command line, and the values that several verbs take.

use std::io::{self, Write};

use clap::Parser;

use super::target::Target;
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

/// An Allocation's name, bare or with its kind, or a set's or a schedule's with its kind. `kubectl get -o name` prints those forms.
pub fn target(text: &str) -> Result<Target, String> {
    let Some((kind, rest)) = text.split_once('/') else { return name(text).map(Target::Allocation) };
    match kind.to_lowercase().trim_end_matches(".cadenza.dev") {
        "alloc" | "allocation" | "allocations" => name(rest).map(Target::Allocation),
        "allocset" | "allocationset" | "allocationsets" => name(rest).map(Target::Set),
        "cronalloc" | "cronallocation" | "cronallocations" => name(rest).map(Target::Cron),
        _ => Err("the kind before the '/' must be alloc, allocset or cronalloc".into()),
    }
}

/// An Allocation's name, bare or with its kind.
pub fn allocation_name(text: &str) -> Result<String, String> {
    match target(text)? {
        Target::Allocation(name) => Ok(name),
        Target::Set(set) => Err(format!(
            "this verb takes one Allocation; name a replica, such as {set}-0, or see `kubectl alloc rollout --help`"
        )),
        Target::Cron(cron) => Err(format!(
            "this verb takes one Allocation; name a run, which `kubectl alloc status cronalloc/{cron}` lists"
        )),
    }
}

/// A set's name, bare or with its kind.
pub fn set_name(text: &str) -> Result<String, String> {
    match target(text)? {
        Target::Allocation(name) if !text.contains('/') => Ok(name),
        Target::Set(name) => Ok(name),
        _ => Err("only a set has rollouts; write allocset/NAME".into()),
    }
}

/// A schedule's name, bare or with its kind.
pub fn cron_name(text: &str) -> Result<String, String> {
    match target(text)? {
        Target::Allocation(name) if !text.contains('/') => Ok(name),
        Target::Cron(name) => Ok(name),
        _ => Err("only a schedule can be triggered; write cronalloc/NAME".into()),
    }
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
    fn a_set_needs_its_kind_only_where_an_allocation_could_be_meant() {
        for text in ["allocset/shop", "AllocationSet/shop", "allocationsets/shop", "allocationset.cadenza.dev/shop"] {
            assert_eq!((target(text), set_name(text)), (Ok(Target::Set("shop".into())), Ok("shop".into())), "{text}");
            assert!(allocation_name(text).unwrap_err().contains("such as shop-0"), "{text}");
        }
        assert_eq!((target("shop"), set_name("shop")), (Ok(Target::Allocation("shop".into())), Ok("shop".into())));
        assert!(["alloc/shop", "allocset/", "allocset/a,b", "deploy/shop"].iter().all(|text| set_name(text).is_err()));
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
