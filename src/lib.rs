//! Cadenza runs an `Allocation` as one Kubernetes pod whose containers follow a task lifecycle.
//!
//! This library exists to serve the crate's programs, and offers nothing but their entry points.
//! `docs/architecture.md` has a map of it. On any system but Linux it has only the kubectl plugin.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod api;
mod base;
mod cli;
#[cfg(target_os = "linux")]
mod controller;
mod convert;
#[cfg(target_os = "linux")]
mod fence;
mod kstatus;
#[cfg(target_os = "linux")]
mod lifecycle;
mod manifest;
mod podspec;
mod protocol;
#[cfg(target_os = "linux")]
mod shim;
#[cfg(target_os = "linux")]
mod supervisor;
#[cfg(any(test, fuzzing))]
mod testing;

#[doc(hidden)]
pub use cli::main as plugin_main;
#[cfg(fuzzing)]
pub use testing::fuzzing::fuzz;
#[cfg(target_os = "linux")]
#[doc(hidden)]
pub use {cli::cadenza::main as cadenza_main, shim::main as shim_main, supervisor::main as supervisor_main};
