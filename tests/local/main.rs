//! Tests of `cadenza run`, with real shims and processes, and of the offline verbs. They need busybox, kubectl and Helm, and
//! neither a cluster nor root.

mod bench_figures;
mod chaos_invariants;
mod checks;
mod convert;
#[path = "../common/figures/mod.rs"]
pub mod figures;
mod files;
mod harness;
mod hooks;
mod integrations;
mod large_inputs;
mod lifecycle;
mod nomad;
mod on_change;
mod output;
mod plugin;
mod processes;
#[path = "../common/scenario.rs"]
mod scenario;
mod scenarios;
mod schedules;
mod sets;
mod signals;
mod terminal;
mod variables;
