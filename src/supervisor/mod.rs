//! The supervisor: it runs one pod's [`Lifecycle`](crate::lifecycle::Lifecycle), in a pod or under `cadenza run`.
//!
//! Three pure machines make every decision, and the rest performs their I/O.
//!
//! | Machine | Its I/O |
//! |---|---|
//! | [`Supervisor`] | `driver`, with `socket`, `state_file`, `keeper`, `network_probes` and `witness_socket` |
//! | [`LeaseWriter`] | `api_client` |
//! | [`DirectiveReader`] | `api_client` |
//!
//! In a pod it reads its own Allocation, writes only its own Lease, asks witnesses if it has any, and answers the kubelet's readiness probe. Tasks
//! never wait for any of that, except for a first heartbeat or a gate.

mod api_client;
mod asker;
mod directive_reader;
mod driver;
mod keeper;
mod lease_writer;
mod machine;
mod main;
mod network_probes;
mod probe;
mod readiness;
mod retry;
mod saved_state;
mod socket;
mod state_file;
#[cfg(test)]
mod tests;
mod witness_socket;

pub use self::driver::{Config, run};
pub use self::machine::Input;
pub use self::main::main;
#[allow(unused_imports, reason = "outside this module, only the simulation and other tests drive the machines")]
pub use self::{
    directive_reader::DirectiveReader,
    lease_writer::{AttemptId, Connection, LeaseOutput, LeaseWriter},
    machine::{ConnectionId, Output, POD_PUBLISH_DELAY, Supervisor},
    saved_state::{SavedState, decode_state, encode_state},
};
