//! `cadenza-shim`: PID 1 of every container. It needs no shell, libc, `/tmp` or root, and uses no async runtime.
//!
//! ```text
//! cadenza-shim task NAME SOCKET -- COMMAND...    run COMMAND when the supervisor says so
//! cadenza-shim local NAME SOCKET -- COMMAND...   the same, but kill it and exit if the supervisor goes away
//! cadenza-shim keep [PORT] -- COMMAND...         run the supervisor, again if it fails, and hold the hard deadline
//! cadenza-shim install PATH                      copy this program to PATH
//! cadenza-shim signal SIGNAL                     send SIGNAL to the task of this container
//! cadenza-shim exists PATH                       exit 0 if PATH exists
//! ```
//!
//! A shim starts, signals and reaps one task, and signals nothing else. An execution has ended only when all of its
//! descendants are gone. The shim outlives its task, because one exited container would make the whole pod unready.

mod changes;
mod children;
mod connection;
mod exec_check;
mod file_watch;
mod hard_deadline;
mod install;
mod keeper;
mod log;
mod machine;
mod main;
mod oom;
mod presence;
mod runner;
mod send_signal;
mod sys;
mod termination_log;
mod timer;
mod tripwire;

#[allow(unused_imports, reason = "outside this module, only the simulation and other tests drive the machine")]
pub use machine::{Effect, ShimMachine};
pub use main::main;
