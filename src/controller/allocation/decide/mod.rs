//! What to do about one Allocation. Pure.
//!
//! The caller writes [`Decision::status`] by compare-and-swap, performs the actions only if that succeeded, and
//! decides again until nothing is left to do. Whatever cannot be undone follows from a recorded status and is aimed
//! at a UID, so a stale snapshot, a crash, or a second controller can waste effort but never start a second pod.
//!
//! ```text
//!            gates open                status names its UID              proof that nothing runs
//! (no pod) ─────────────► gated pod ───────────────────────► live pod ───────────────────────────► ended
//!    ▲         launch.rs                                     live.rs            ending.rs            │
//!    └──────────────────────────── run.rs: reschedule, edit, start again ◄───────────────────────────┘
//! ```

mod blame;
mod cause;
mod cleanup;
mod crashes;
mod ending;
mod events;
mod gates;
mod images;
mod launch;
mod live;
mod refusal;
mod reports;
mod run;
mod strangers;
mod summary;

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;

pub use self::events::{Notice, notices};
pub use self::refusal::Refusal;
use self::refusal::Refused;
use super::view::{AllocationView, ChildMeta, FINALIZER, LeaseView, PodView};
use crate::api::{PodRecord, Reason, Status, Target, ValidatedSpec};
use crate::base::rest::Key;
use crate::base::{Deadlines, Millis, Moment, Now};
use crate::fence::LossClock;
use crate::kstatus::GateResult;
use crate::podspec::{Identity, Resolved, SupervisorConfig};

/// Everything that is known of one Allocation, possibly out of date.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub key: Key,
    pub allocation: Arc<AllocationView>,
    /// Those labelled with its name, a predecessor's too. The recorded pod and its Lease may be left out only once
    /// the API server has said that they do not exist.
    pub pods: Vec<Arc<PodView>>,
    pub leases: Vec<Arc<LeaseView>>,
    /// The recorded pod as it was when it was deleted, if that was seen.
    pub deleted_pod: Option<Arc<PodView>>,
    /// Of the nodes that those pods are on.
    pub unreachable_nodes: Vec<String>,
    /// Its namespace is being deleted, so nothing can be created there.
    pub namespace_terminating: bool,
    /// What is known to keep the live pod from using the API.
    pub access_fault: Option<AccessFault>,
    /// Answers to the last decision's [`Wants`].
    pub gate_results: BTreeMap<Target, GateResult>,
    pub images: BTreeMap<String, Result<Resolved, String>>,
}

/// Why a pod's supervisor can neither read its directive nor write its Lease.
#[derive(Clone, Debug, PartialEq)]
pub enum AccessFault {
    /// Its ServiceAccount has been deleted, and perhaps made again, so its token is void.
    AccountDeleted,
    /// Its Role or RoleBinding cannot be written. The text says why, and the remedy.
    GrantFailed(String),
}

/// What the controller knows that is not in the status. Losing it only ever makes a wait longer.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    allocation_uid: String,
    first_seen_at: Moment,
    refused: Option<Refused>,
    pod_uid: String,
    pod: PodMemory,
}

/// When the controller first saw each of these of the recorded pod.
#[derive(Clone, Debug, Default)]
struct PodMemory {
    loss_clock: Option<LossClock>,
    /// That clock has the margin for a CPU limit.
    cpu_limited: bool,
    /// The silence, by its start, that a fresh read of the Lease has confirmed.
    confirmed_silence: Option<Moment>,
    bound_at: Option<Moment>,
    unreported_at: Option<Moment>,
    stopping_at: Option<Moment>,
    vanished_at: Option<Moment>,
    exited_at: Option<Moment>,
    unexplained_at: Option<Moment>,
    unready_at: Option<Moment>,
    account_deleted_at: Option<Moment>,
    /// The version of the Lease whose report looks out of date, and since when.
    doubted_report: Option<(String, Moment)>,
    ended_at: Option<Moment>,
}

impl Memory {
    /// An [`Action::RevokeLease`] has succeeded.
    pub fn lease_revoked(&mut self) {
        self.pod.loss_clock.iter_mut().for_each(LossClock::revoked);
    }

    /// An [`Action::ConfirmSilence`] has succeeded.
    pub fn silence_confirmed(&mut self, since: Moment) {
        self.pod.confirmed_silence = Some(since);
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// On condition that the Allocation has not changed.
    SetFinalizers(Vec<String>),
    CreatePod(Box<Pod>),
    CreateLease(Box<Lease>),
    /// Remove the scheduling gate, and tell the pod its Lease.
    Ungate {
        pod: ChildMeta,
        lease_uid: String,
    },
    /// None removes a key.
    PatchMetadata {
        pod: ChildMeta,
        labels: BTreeMap<String, Option<String>>,
        annotations: BTreeMap<String, Option<String>>,
    },
    /// Have the kubelet stop every container, and keep the pod.
    SetActiveDeadline(ChildMeta),
    DeletePod(ChildMeta, Deletion),
    DeleteLease(ChildMeta),
    /// Delete it on condition that it is still this version, then call [`Memory::lease_revoked`].
    RevokeLease(ChildMeta),
    /// Read the Lease afresh, since a dead watch looks like a silent pod, then call [`Memory::silence_confirmed`].
    ConfirmSilence {
        lease: String,
        since: Moment,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    Graceful,
    /// On condition that it is still this version, and so still gated.
    IfUnchanged,
    /// With a grace period of one second: its stop has already had its time.
    OneSecond,
    /// Without waiting for its kubelet. Only for a pod that is proven to run nothing.
    Forced,
}

/// What should be watched or looked up until the next decision.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wants {
    pub gates: Vec<Target>,
    pub images: Vec<String>,
}

impl Wants {
    pub fn is_within(&self, other: &Wants) -> bool {
        self.gates.iter().all(|it| other.gates.contains(it)) && self.images.iter().all(|it| other.images.contains(it))
    }
}

#[derive(Clone, Debug)]
pub struct Decision {
    /// None if there is nothing to write.
    pub status: Option<Status>,
    pub actions: Vec<Action>,
    pub wants: Wants,
    pub wake_at: Option<Moment>,
}

/// One decision in the making.
struct Pass<'a> {
    seen: &'a Snapshot,
    /// None while the spec is invalid. Then a running pod is still looked after, from its record.
    spec: Option<&'a ValidatedSpec>,
    memory: &'a mut Memory,
    deadlines: Deadlines,
    status: Status,
    actions: Vec<Action>,
    wants: Wants,
    /// The first reason that was found for not being Ready.
    holdup: Option<(Reason, String)>,
    /// Why the pod's last report may no longer be true, if it has stopped reporting.
    silence: Option<String>,
    /// A step that is safe whatever the status says, and whose result will change it. It saves a write.
    first: Option<Action>,
}

pub fn decide(seen: &Snapshot, memory: &mut Memory, supervisor: &SupervisorConfig, now: Now) -> Decision {
    let allocation = &*seen.allocation;
    if memory.allocation_uid != allocation.uid {
        *memory = Memory { allocation_uid: allocation.uid.clone(), first_seen_at: now.moment, ..Memory::default() };
    }
    if let Some(record) = allocation.status.pod.as_ref().filter(|record| record.uid != memory.pod_uid) {
        (memory.pod_uid, memory.pod) = (record.uid.clone(), PodMemory::default());
    }
    let mut pass = Pass {
        seen,
        spec: allocation.spec.as_ref().as_ref().ok(),
        memory,
        deadlines: Deadlines::new(now),
        status: allocation.status.clone(),
        actions: Vec::new(),
        wants: Wants::default(),
        holdup: None,
        silence: None,
        first: None,
    };
    if pass.spec.is_some() && !allocation.deleting && !allocation.finalizers.iter().any(|it| it == FINALIZER) {
        pass.first = Some(Action::SetFinalizers([&allocation.finalizers[..], &[FINALIZER.into()]].concat()));
    } else {
        pass.follow_spec();
        pass.take_restart_request();
        pass.advance_pod_gates();
        pass.tend_pod();
        pass.advance_task_gates();
        pass.count_crashes();
        pass.settle_run();
        pass.stop_strays();
        pass.clean_up();
        pass.launch(supervisor);
        pass.summarize();
    }
    let (wants, wake_at) = (pass.wants, pass.deadlines.next());
    match pass.first {
        Some(action) => Decision { status: None, actions: vec![action], wants, wake_at },
        None => {
            let status = Some(pass.status).filter(|status| *status != allocation.status);
            Decision { status, actions: pass.actions, wants, wake_at }
        }
    }
}

impl<'a> Pass<'a> {
    fn now(&self) -> Now {
        self.deadlines.now
    }

    fn identity(&self, epoch: u32) -> Identity<'a> {
        let Key { namespace, name } = &self.seen.key;
        Identity { namespace, allocation: name, uid: &self.seen.allocation.uid, epoch }
    }

    /// The record of a pod that may be running.
    fn live_record(&self) -> Option<&PodRecord> {
        self.status.pod.as_ref().filter(|record| !record.ended)
    }

    /// Whether the recorded pod belongs to this run, and is not left over from before an edit or a restart.
    fn pod_is_current(&self) -> bool {
        self.status.pod.is_some() && self.status.epoch >= self.status.run.first_epoch
    }

    fn recorded_pod(&self) -> Option<&'a PodView> {
        let record = self.status.pod.as_ref()?;
        self.seen.pods.iter().map(Arc::as_ref).find(|pod| pod.meta.uid == record.uid)
    }

    fn recorded_lease(&self) -> Option<&'a LeaseView> {
        let record = self.status.pod.as_ref()?;
        let is_recorded = |lease: &&LeaseView| match record.disconnect {
            Some(_) => lease.meta.uid == record.lease_uid,
            None => lease.holder == record.uid && lease.meta.name == self.status.pod_name,
        };
        self.seen.leases.iter().map(Arc::as_ref).filter(|lease| !lease.meta.deleting).find(is_recorded)
    }

    fn is_ours(&self, child: &ChildMeta) -> bool {
        child.allocation_uid == self.seen.allocation.uid
    }

    fn hold_up(&mut self, reason: Reason, message: impl Into<String>) {
        self.holdup.get_or_insert_with(|| (reason, message.into()));
    }

    /// Whether `span` has passed since this was first asked with the same timer.
    fn has_lasted(&mut self, timer: fn(&mut PodMemory) -> &mut Option<Moment>, span: Millis) -> bool {
        let since = *timer(&mut self.memory.pod).get_or_insert(self.deadlines.now.moment);
        self.deadlines.reached(since + span)
    }
}

/// `base`, doubled `times` times, up to `limit`.
fn back_off(base: Millis, times: u32, limit: Millis) -> Millis {
    Millis(base.0.saturating_mul(1 << times.min(32))).min(limit)
}
