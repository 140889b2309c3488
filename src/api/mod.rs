//! The Allocation resource: its types, and their validation into a [`ValidatedSpec`] spec.

mod cel;
mod checked;
mod crd;
mod duration;
mod envelope;
mod json_path;
mod problems;
mod reason;
#[cfg(test)]
mod reference;
mod remedy;
mod resource;
mod restart;
mod revision;
mod schema;
mod shape;
mod size;
mod spec;
mod status;
mod syntax;
mod validate;

pub use checked::*;
pub use crd::crd_yaml;
pub use duration::parse as parse_duration;
pub use envelope::check_envelope;
pub use json_path::JsonPath;
pub use problems::field_path;
pub use reason::{ConditionType, Reason};
pub use resource::*;
pub use restart::*;
pub use size::{Count, SPEC_VALUE_LIMIT, check_size, stored_bytes};
pub use status::*;
pub use validate::check;

/// On everything that belongs to an Allocation: its name.
pub const ALLOCATION_LABEL: &str = "cadenza.dev/allocation";
/// On pods and Leases: the Allocation's UID, which tells it from a predecessor of the same name.
pub const ALLOCATION_UID_LABEL: &str = "cadenza.dev/allocation-uid";
pub const EPOCH_LABEL: &str = "cadenza.dev/epoch";
/// The name of the container, and the start of the names of the volumes, that Cadenza adds to a pod.
pub const SUPERVISOR_CONTAINER: &str = "cadenza";
/// The Lease that the leading controller holds, in its own namespace.
pub const LEADER_LEASE: &str = "cadenza-controller";
/// Where every task finds the shim and the supervisor's socket.
pub const MOUNT_PATH: &str = "/.cadenza";
/// The environment variables that Cadenza gives to tasks, which they may not set themselves.
pub const RESERVED_VARIABLES: [&str; 7] = [
    "CADENZA_ALLOCATION",
    "CADENZA_ALLOCATION_UID",
    "CADENZA_TASK",
    "CADENZA_EPOCH",
    "CADENZA_OUTCOME",
    "CADENZA_FAILED_TASK",
    "CADENZA_FAILED_EXIT_CODE",
];
