//! What every step of a decision may read, and none may change.

use super::snapshot::Snapshot;
use crate::api::{HeartbeatState, PodRecord, RunStatus, Status, ValidatedSpec};
use crate::base::rest::Key;
use crate::base::{Moment, Now};
use crate::controller::allocation::view::{ChildMeta, LeaseView, PodView};
use crate::podspec::{self, Identity};
use crate::protocol::{AllocationType, Directive, PROTOCOL_VERSION, PodEnding, Report};

pub struct Context<'a> {
    pub seen: &'a Snapshot,
    /// The spec, unless it is invalid.
    pub spec: Option<&'a ValidatedSpec>,
    /// The status as the API server has it, with none of this decision's changes.
    pub stored: &'a Status,
    /// The objects that the stored status names.
    pub recorded: Recorded<'a>,
    /// The Allocation has a deletionTimestamp.
    pub deleting: bool,
    /// When this controller first saw the Allocation.
    pub first_seen_at: Moment,
    pub now: Now,
}

impl<'a> Context<'a> {
    pub fn new(seen: &'a Snapshot, first_seen_at: Moment, now: Now) -> Self {
        let allocation = &*seen.allocation;
        let (spec, stored) = (allocation.spec.as_ref().as_ref().ok(), &allocation.status);
        let recorded = Recorded::find(seen, stored);
        Self { seen, spec, stored, recorded, deleting: allocation.deleting, first_seen_at, now }
    }

    pub fn identity(&self, epoch: u32) -> Identity<'a> {
        let Key { namespace, name } = &self.seen.key;
        Identity { namespace, allocation: name, uid: &self.seen.allocation.uid, epoch }
    }

    /// The recorded pod, or else what it was when it was deleted.
    pub fn last_seen_pod(&self) -> Option<&'a PodView> {
        self.recorded.pod.or(self.seen.deleted_pod.as_deref())
    }

    /// Whether the recorded pod belongs to `run`, and is not left over from before an edit or a restart.
    pub fn pod_is_current(&self, run: &RunStatus) -> bool {
        self.stored.pod.is_some() && self.stored.epoch >= run.first_epoch
    }

    /// Whether the spec has checks that the recorded pod's supervisor would misread.
    pub fn is_pod_too_old(&self) -> bool {
        let (Some(pod), Some(spec)) = (self.recorded.pod, self.spec) else { return false };
        pod.protocol_version < PROTOCOL_VERSION && pod.protocol_version < podspec::needed_protocol_version(spec)
    }

    pub fn is_recorded(&self, pod: &PodView) -> bool {
        self.stored.pod.as_ref().is_some_and(|record| record.uid == pod.meta.uid)
    }

    /// Whether a pod or a Lease is labelled with this Allocation's UID.
    pub fn is_ours(&self, child: &ChildMeta) -> bool {
        child.allocation_uid == self.seen.allocation.uid
    }

    pub fn is_unreachable(&self, pod: &PodView) -> bool {
        self.seen.unreachable_nodes.contains(&pod.node)
    }
}

/// The pod that a status names, its Lease and the report on that, as far as they exist.
#[derive(Clone, Copy, Default)]
pub struct Recorded<'a> {
    pub pod: Option<&'a PodView>,
    pub lease: Option<&'a LeaseView>,
    pub report: Option<&'a Report>,
}

/// How far the recorded pod has come.
#[derive(Clone, Copy, PartialEq)]
pub enum PodState {
    /// It may be running, and no stop has begun.
    Active,
    /// It may be running, and the controller or the pod itself has begun a stop.
    Stopping,
    /// It is proven to have ended, or there has been none.
    Over,
}

impl<'a> Recorded<'a> {
    pub fn find(seen: &'a Snapshot, status: &Status) -> Self {
        let Some(record) = &status.pod else { return Self::default() };
        // Heartbeats count on one Lease only. One that merely carries reports may have been replaced.
        let is_recorded = |lease: &LeaseView| match record.disconnect {
            Some(_) => lease.meta.uid == record.lease_uid,
            None => lease.holder == record.uid && lease.meta.name == status.pod_name,
        };
        let pod = seen.pods.iter().map(AsRef::as_ref).find(|pod| pod.meta.uid == record.uid);
        let lease = seen.leases.iter().map(AsRef::as_ref).find(|lease| !lease.meta.deleting && is_recorded(lease));
        Self { pod, lease, report: lease.and_then(|lease| lease.report.as_ref()) }
    }

    pub fn state(self, status: &Status) -> PodState {
        if live_record(status).is_none() {
            PodState::Over
        } else if self.is_stopping(status.directive.as_ref().unwrap_or(&Directive::default())) {
            PodState::Stopping
        } else {
            PodState::Active
        }
    }

    /// Whether the controller or the pod itself has begun a stop.
    pub fn is_stopping(self, directive: &Directive) -> bool {
        directive.stop || self.ending().is_some()
    }

    /// How the pod says that it is ending, once it is.
    pub fn ending(self) -> Option<&'a PodEnding> {
        self.report?.ending.as_ref()
    }

    /// Whether the pod is gone from the API, or is being deleted.
    pub fn is_deleted(self) -> bool {
        self.pod.is_none_or(|pod| pod.meta.deleting)
    }
}

/// The record of a pod that may be running.
pub fn live_record(status: &Status) -> Option<&PodRecord> {
    status.pod.as_ref().filter(|record| !record.ended)
}

/// Whether the recorded pod was made for a Service.
pub fn is_service(status: &Status) -> bool {
    status.pod.as_ref().is_some_and(|record| record.kind == AllocationType::Service)
}

pub fn is_heartbeat_late(status: &Status) -> bool {
    status.heartbeat.as_ref().is_some_and(|heartbeat| heartbeat.state == HeartbeatState::Late)
}
