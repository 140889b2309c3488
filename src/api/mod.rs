//! The Allocation resource: its types, and their validation into a [`Checked`] spec.

mod checked;
mod request;
mod status;

pub use checked::*;
pub use request::*;
pub use status::*;

/// On everything that belongs to an Allocation: its name.
pub const ALLOCATION_LABEL: &str = "cadenza.dev/allocation";
/// On pods and Leases: the Allocation's UID, which tells it from a predecessor of the same name.
pub const ALLOCATION_UID_LABEL: &str = "cadenza.dev/allocation-uid";
pub const EPOCH_LABEL: &str = "cadenza.dev/epoch";
/// The name of the container, and the start of the names of the volumes, that Cadenza adds to a pod.
pub const SUPERVISOR_CONTAINER: &str = "cadenza";
/// Where every task finds the shim and the supervisor's socket.
pub const MOUNT_PATH: &str = "/.cadenza";
