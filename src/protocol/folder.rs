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
