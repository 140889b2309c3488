//! A cache that lacks the recorded pod or its Lease may only be behind, so the API server is asked before any
//! decision. This remembers what it has said is gone. Pure.

use super::decide::Snapshot;

/// UIDs.
#[derive(Default)]
pub struct Absences {
    pod: Option<String>,
    lease: Option<String>,
}

/// The recorded UID of an object to read, by the name in `status.podName`.
#[derive(Clone)]
pub enum Doubt {
    Pod(String),
    Lease(String),
}

impl Absences {
    /// None once the snapshot is fit for a decision.
    pub fn doubt(&self, seen: &Snapshot) -> Option<Doubt> {
        let record = seen.allocation.status.pod.as_ref().filter(|record| !record.ended)?;
        let has_pod = seen.pods.iter().any(|pod| pod.meta.uid == record.uid) || seen.deleted_pod.is_some();
        if !has_pod && self.pod.as_ref() != Some(&record.uid) {
            return Some(Doubt::Pod(record.uid.clone()));
        }
        let has_lease = seen.leases.iter().any(|lease| lease.meta.uid == record.lease_uid);
        (!has_lease && self.lease.as_ref() != Some(&record.lease_uid)).then(|| Doubt::Lease(record.lease_uid.clone()))
    }

    /// `found` is the UID of whatever has that name now.
    pub fn settle(&mut self, doubt: Doubt, found: Option<&str>) {
        let (absent, recorded) = match doubt {
            Doubt::Pod(uid) => (&mut self.pod, uid),
            Doubt::Lease(uid) => (&mut self.lease, uid),
        };
        *absent = (found != Some(&recorded)).then_some(recorded);
    }
}
