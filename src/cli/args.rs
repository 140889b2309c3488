//! The command line, and the readers of the values that several verbs take.

use std::io::{self, Write};

use clap::{Parser, Subcommand};

use super::connection::Connection;
use super::output::Format;
use super::{control, logs, plan, status, timeline, validate, wait};
use crate::api;
use crate::base::{Millis, escaped, is_unsafe_to_show};

/// Inspect and control Cadenza Allocations
#[derive(Parser)]
#[command(name = "kubectl-alloc", bin_name = "kubectl alloc", version, max_term_width = 100)]
pub struct CommandLine {
    #[command(subcommand)]
    pub verb: Verb,
    /// Print data, not a page for people
    #[arg(short, long, global = true, value_name = "FORMAT", display_order = 100)]
    pub output: Option<Format>,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Subcommand)]
pub enum Verb {
    /// Show what holds an Allocation up, and its tasks, checks and gates
    Status(status::Args),
    /// Print the logs of all tasks, merged in time order
    Logs(logs::Args),
    /// Chart when each task waited, ran and stopped
    Timeline(timeline::Args),
    /// Wait until Allocations are ready, complete, stopped or deleted
    Wait(wait::Args),
    /// Restart the running tasks, one task, all tasks, or the whole pod
    Restart(control::RestartArgs),
    /// Stop the tasks in order, and keep the Allocation
    Stop(control::Args),
    /// Run a stopped Allocation anew
    Start(control::Args),
    /// Check manifests, with no cluster
    Validate(validate::Files),
    /// Show the start and stop order, or with -o the pod, with no cluster
    Plan(plan::Args),
    /// Print the script that lets kubectl complete this plugin's words
    ///
    /// Save it as an executable file named kubectl_complete-alloc, in a folder on your PATH.
    Completion,
    /// Print the plugin's version
    Version,
}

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

/// Names go into paths and selectors, where any other character could mean something.
pub fn name(text: &str) -> Result<String, String> {
    let is_plain = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    if text.len() <= 253 && text.starts_with(is_plain) && text.chars().all(|it| is_plain(it) || "-.".contains(it)) {
        return Ok(text.into());
    }
    Err("a name has only lower-case letters, digits, '-' and '.', and begins with a letter or a digit".into())
}

/// As in kubectl, a bare number counts seconds.
pub fn duration(text: &str) -> Result<Millis, String> {
    let read = |text: &str| api::parse_duration(text, Millis(0));
    let seconds = || text.parse::<u32>().ok().and_then(|seconds| read(&format!("{seconds}s")));
    read(text).or_else(seconds).ok_or_else(|| "write a duration of at most a year, such as 30s, 5m or 1h30m".into())
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn no_flags_clash() {
        CommandLine::command().debug_assert();
    }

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
