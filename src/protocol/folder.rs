//! The folder that a pod's containers share. It is the one with the supervisor's socket, and tasks mount it read-only.
//!
//! Besides these files, each shim holds a lock on the folder itself: on the byte whose offset is its instance.

/// The copy of `cadenza-shim` that the tasks' containers run.
pub const SHIM_FILE: &str = "shim";
/// A FIFO. A byte written to it makes the kernel kill every process group that a shim has armed.
pub const TRIPWIRE_FILE: &str = "tripwire";
/// When the keeper must trip the wire: a [`Moment`](crate::base::Moment), as eight little-endian bytes.
pub const DEADLINE_FILE: &str = "deadline";
/// The keeper's datagram socket. Any message makes it read the deadline again.
pub const KEEPER_SOCKET_FILE: &str = "keeper";

/// The file that keeps the kubelet from creating a task's container too soon.
///
/// The container mounts it by `subPath`. It begins as a link to itself, which the kubelet cannot resolve, so it tries
/// again later. When the task is due, the supervisor puts an empty file in its place.
pub fn hold_file(task: &str) -> String {
    format!("hold-{task}")
}

/// The variable of the supervisor's container that lists the tasks with a [`hold_file`], with commas between them.
pub const HELD_VARIABLE: &str = "CADENZA_HELD";
/// The variable by which the keeper tells a restarted supervisor that the kubelet is ending the pod.
pub const POD_ENDING_VARIABLE: &str = "CADENZA_POD_ENDING";
