//! The names and paths that Cadenza keeps for itself.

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
/// The sysctl that lets any user bind low ports, since a task cannot keep the file capability for that.
pub const LOW_PORTS_SYSCTL: &str = "net.ipv4.ip_unprivileged_port_start";
