//! Cadenza runs an `Allocation` as one Kubernetes pod whose containers follow a task lifecycle.
//!
//! This library exists to serve the crate's programs, and offers nothing but their entry points.
//! `docs/architecture.md` has a map of it.

mod api;
mod app;
mod cli;
mod clock;
mod controller;
mod fence;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod lifecycle;
mod local;
mod manifest;
mod net;
mod plan;
mod probe;
mod readiness;
mod shim;
#[cfg(test)]
mod simulation;
mod supervisor;
#[cfg(test)]
mod tests;
mod uplink;
mod wire;

#[doc(hidden)]
pub use {app::main as cadenza_main, app::supervisor_main, cli::main as plugin_main, shim::main as shim_main};

#[cfg(fuzzing)]
pub use fuzzing::fuzz;
