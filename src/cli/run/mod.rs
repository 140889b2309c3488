//! `cadenza run`: an Allocation as local processes, through the same supervisor and shim as in a pod.
//!
//! The supervisor runs on this thread, and each task gets a `cadenza-shim` child. All output goes through a thread of
//! its own, so that a reader that stalls cannot hold up a stop.

mod args;
mod environment;
mod formatter;
mod lines;
mod prepare;
mod printer;
mod runner;
mod shims;
mod signals;

pub use self::args::Args;
pub use self::runner::main;
