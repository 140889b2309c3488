//! The labels that Cadenza puts on what it makes.

/// The label that holds an Allocation's name, on everything that belongs to it.
pub const ALLOCATION_LABEL: &str = "cadenza.dev/allocation";
/// The label that holds the Allocation's UID, on pods and Leases. It tells them from a predecessor's of the same name.
pub const ALLOCATION_UID_LABEL: &str = "cadenza.dev/allocation-uid";
/// The label that holds the epoch of a pod or a Lease.
pub const EPOCH_LABEL: &str = "cadenza.dev/epoch";
/// The annotation that keeps a new Allocation from starting, until the schedule or the set that made it takes it off.
pub const HELD_ANNOTATION: &str = "cadenza.dev/held";
