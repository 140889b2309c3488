//! The one set of the simulation, and what has been seen of it.

use std::collections::{BTreeMap, BTreeSet};

use super::sandbox::Owner;

pub const SET: Owner = Owner { namespace: "default", name: "fleet" };
pub const PROOF: Owner = Owner { name: "fleet-once", ..SET };
/// Enough for the most replicas and the largest surge.
pub const REPLICAS: [Owner; 6] = {
    const fn named(name: &'static str) -> Owner {
        Owner { name, ..SET }
    }
    [named("fleet-0"), named("fleet-1"), named("fleet-2"), named("fleet-3"), named("fleet-4"), named("fleet-5")]
};

#[derive(Default)]
pub struct SetRecord {
    /// The replicas that exist, by index.
    pub replicas: BTreeMap<usize, ReplicaRecord>,
    /// The least that `spec.replicas` has ever been.
    pub least_size: Option<usize>,
    /// A replica has been edited by hand.
    pub is_edited_by_hand: bool,
    /// The revisions whose migration has exited 0.
    pub migrated: BTreeSet<String>,
    /// The revisions whose proof has read Complete after its migration.
    pub proven: BTreeSet<String>,
    /// The highest epoch that has run on each claim, by the claim's UID.
    pub epochs: BTreeMap<String, u64>,
    /// The generation of each Allocation whose spec has been noted, by its UID.
    pub generations: BTreeMap<String, i64>,
}

#[derive(Default)]
pub struct ReplicaRecord {
    pub revision: String,
    pub is_ready: bool,
    pub has_been_ready: bool,
    /// The set took it down while it was ready, and it has not been ready since.
    pub is_disturbed: bool,
    /// `spec.replicas` has at some time been too low for its index.
    pub was_surplus: bool,
}
