//! The labels that Cadenza puts on what it makes.

use serde_json::{Value, json};

/// The label that holds an Allocation's name, on everything that belongs to it.
pub const ALLOCATION_LABEL: &str = "cadenza.dev/allocation";
/// The label that holds the Allocation's UID, on pods and Leases. It tells them from a predecessor's of the same name.
pub const ALLOCATION_UID_LABEL: &str = "cadenza.dev/allocation-uid";
/// The label that holds the epoch of a pod or a Lease.
pub const EPOCH_LABEL: &str = "cadenza.dev/epoch";
/// The annotation that keeps a new Allocation from starting, until the schedule or the set that made it takes it off.
pub const HELD_ANNOTATION: &str = "cadenza.dev/held";

/// Whether an Allocation has [`HELD_ANNOTATION`].
pub(crate) fn is_held(allocation: &Value) -> bool {
    !allocation["metadata"]["annotations"][HELD_ANNOTATION].is_null()
}

/// The merge patch that takes [`HELD_ANNOTATION`] off.
pub(crate) fn release_patch() -> Value {
    json!({"metadata": {"annotations": {HELD_ANNOTATION: null}}})
}
