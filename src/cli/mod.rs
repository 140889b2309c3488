//! The command lines: `kubectl alloc` in [`plugin`], and `cadenza` in [`cadenza`].
//!
//! Each verb has a file or a folder. It gathers a value, which a pure function lays out on a [`page::Page`]. Data goes
//! to standard output; progress and errors go to standard error. The plugin holds no power of its own: whatever it
//! does, plain kubectl can do too.

// The programs.
#[cfg(target_os = "linux")]
pub mod cadenza;
mod command_line;
mod plugin;

// The verbs.
mod completion;
mod convert;
mod exec;
mod logs;
mod plan;
mod restart;
mod rollout;
#[cfg(target_os = "linux")]
mod run;
mod start;
mod status;
mod stop;
mod timeline;
mod trigger;
mod validate;
mod version;
mod wait;

// What verbs share.
pub mod allocation;
mod args;
mod cluster;
mod connection;
pub mod cron;
mod error;
mod oidc;
mod output;
pub mod page;
mod patch;
mod replicas;
mod scope;
pub mod set;
mod target;
mod tasks;
mod watch;

pub use self::plugin::main;
