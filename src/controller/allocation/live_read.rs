//! Reads that go past the cache. Pure.
//!
//! A cache that lacks the recorded pod or its Lease may only be behind, so the API server is asked before any decision.

use super::decide::Snapshot;
use crate::base::rest::Resource;

/// A read of the recorded pod or its Lease, which the cache lacks.
pub struct LiveRead {
    pub resource: Resource,
    pub name: String,
    recorded_uid: String,
}

/// The UIDs of the recorded pod and Lease, once the API server has said that they no longer exist.
#[derive(Default)]
pub struct ConfirmedDeleted {
    pod: Option<String>,
    lease: Option<String>,
}

impl ConfirmedDeleted {
    /// The read that must come before a decision on this snapshot, if any.
    pub fn needed_read(&self, seen: &Snapshot) -> Option<LiveRead> {
        let status = &seen.allocation.status;
        let record = status.pod.as_ref().filter(|record| !record.ended)?;
        let read =
            |resource, uid: &String| LiveRead { resource, name: status.pod_name.clone(), recorded_uid: uid.clone() };
        let has_pod = seen.pods.iter().any(|pod| pod.meta.uid == record.uid) || seen.deleted_pod.is_some();
        if !has_pod && self.pod.as_ref() != Some(&record.uid) {
            return Some(read(Resource::POD, &record.uid));
        }
        let has_lease = seen.leases.iter().any(|lease| lease.meta.uid == record.lease_uid);
        if !has_lease && self.lease.as_ref() != Some(&record.lease_uid) {
            return Some(read(Resource::LEASE, &record.lease_uid));
        }
        None
    }

    /// Notes the result of a read: the UID of whatever has that name now.
    pub fn note(&mut self, read: LiveRead, found_uid: Option<&str>) {
        let deleted = if read.resource == Resource::POD { &mut self.pod } else { &mut self.lease };
        *deleted = (found_uid != Some(&read.recorded_uid)).then_some(read.recorded_uid);
    }
}
