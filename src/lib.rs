//! Cadenza runs an `Allocation` as one Kubernetes pod whose containers follow a task lifecycle.
//!
//! This library exists to serve the crate's programs, and offers nothing but their entry points.
//! `docs/architecture.md` has a map of it.

mod api;
mod base;
mod cli;
mod controller;
mod fence;
mod kstatus;
mod lifecycle;
mod manifest;
mod podspec;
mod protocol;
mod shim;
mod supervisor;
#[cfg(any(test, fuzzing))]
mod testing;

#[cfg(fuzzing)]
pub use testing::fuzzing::fuzz;
#[doc(hidden)]
pub use {
    cli::cadenza::main as cadenza_main, cli::main as plugin_main, shim::main as shim_main,
    supervisor::main as supervisor_main,
};
