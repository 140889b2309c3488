//! `cadenza controller`: builds pods, opens gates, declares loss, and is the only writer of `status`.
//!
//! [`machine::Controller`] makes every decision, with no I/O. [`main`] elects a leader, whose `driver` runs the watches and
//! sends the requests that the controller asks for.

pub mod allocation;
mod args;
pub mod cron;
mod driver;
mod gates;
mod images;
mod lookups;
pub mod machine;
mod main;
pub mod metrics;
mod object_metrics;
mod owner;
pub mod runtime;
pub mod set;
#[cfg(test)]
mod tests;
pub mod witness;

pub use self::args::Args;
pub use self::main::main;
