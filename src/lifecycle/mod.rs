//! The lifecycle of one pod's tasks: stages, `after`, restarts, checks and kill waves. Pure.
//!
//! The caller feeds in what has happened, then calls [`Lifecycle::advance`], saves [`Lifecycle::state`], and only
//! then sends each shim its [`Lifecycle::order`]. A supervisor that crashes anywhere in that cycle comes back
//! through [`Lifecycle::restore`] and carries on.
//!
//! `machine` owns the state, and calls the steps in `checks`, `hooks`, `containers`, `stopping` and `starting`, each
//! with only the part that it may change. `orders` and `report` only read.

mod attempts;
mod checks;
mod containers;
mod hooks;
mod machine;
mod monitor;
mod orders;
mod report;
mod shim_presence;
mod stage;
mod starting;
mod state;
mod stopping;
mod task;
#[cfg(test)]
mod tests;
mod unsaved;

pub use self::checks::ProbeRequest;
pub use self::machine::Lifecycle;
pub use self::state::State;
