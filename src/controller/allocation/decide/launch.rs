//! The next epoch's pod: made gated, given a Lease, and only then recorded.

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};

use super::{Action, Deletion, Pass};
use crate::api::{GateState, Heartbeat, HeartbeatState, PodRecord, Reason, ValidatedSpec};
use crate::controller::allocation::view::{LeaseView, PodView};
use crate::podspec::{self, Identity, SupervisorConfig};
use crate::protocol::{Directive, TaskStatus, Timings};

/// How many of the latest epochs' nodes a replacement avoids, if those epochs went badly.
const AVOIDED_NODES: usize = 3;

/// One that carries heartbeats has no owner. In a foreground deletion the garbage collector would take it at once,
/// and so cut the pod's ordered stop short.
pub(super) fn lease(identity: Identity, pod_uid: &str, heartbeats: Option<Timings>) -> Box<Lease> {
    let spec = LeaseSpec { holder_identity: Some(pod_uid.to_owned()), ..LeaseSpec::default() };
    let mut metadata = identity.metadata();
    metadata.owner_references.take_if(|_| heartbeats.is_some());
    Box::new(Lease { metadata, spec: Some(spec) })
}

impl Pass<'_> {
    pub(super) fn launch(&mut self, supervisor: &SupervisorConfig) {
        let Some(spec) = self.spec else { return };
        if !self.is_pod_due() {
            return self.explain_delay();
        }
        if let Some(gate) = self.describe_gate("", GateState::Waiting) {
            return self.hold_up(Reason::WaitingForGates, format!("waits for {gate}"));
        }
        // Before an old pod is stopped for an edit, so that an image that cannot be looked up costs no downtime.
        // They too must be on record before a pod is made from them.
        if !self.look_up_images() || self.status.run.images != self.seen.allocation.status.run.images {
            return;
        }
        // The old pod's end must be on record before anything follows from it.
        if self.seen.allocation.status.pod.as_ref().is_some_and(|record| !record.ended) || !self.are_gates_open("") {
            return;
        }
        let identity = self.identity(self.status.epoch + 1);
        let name = identity.pod_name();
        if let Some(other) = self.running_stranger() {
            return self.hold_up(Reason::WaitingForPredecessor, self.describe_stranger(other));
        }
        let pod = self.seen.pods.iter().find(|pod| pod.meta.name == name && self.is_ours(&pod.meta));
        let lease = self.seen.leases.iter().find(|lease| lease.meta.name == name && self.is_ours(&lease.meta));
        let step = match (pod, lease) {
            (Some(pod), _) if pod.meta.deleting => {
                return self.hold_up(Reason::Starting, format!("waits for pod {name} to go"));
            }
            (Some(pod), _) if !pod.has_scheduling_gate || pod.built_from != podspec::built_from(spec) => {
                Action::DeletePod(pod.meta.clone(), Deletion::IfUnchanged)
            }
            (Some(pod), Some(lease)) if lease.holder == pod.meta.uid => return self.record(spec, pod, lease),
            (Some(_), Some(lease)) if lease.meta.deleting => {
                return self.hold_up(Reason::Starting, format!("waits for Lease {name} to go"));
            }
            (Some(_), Some(lease)) => Action::DeleteLease(lease.meta.clone()),
            _ if !self.may_create() => return,
            (Some(pod), None) => Action::CreateLease(self::lease(identity, &pod.meta.uid, spec.disconnect)),
            (None, _) => Action::CreatePod(Box::new(podspec::pod(
                identity,
                spec,
                supervisor,
                &self.run_images(),
                &self.bad_nodes(),
            ))),
        };
        self.first = Some(step);
    }

    fn explain_delay(&mut self) {
        if self.seen.namespace_terminating && self.live_record().is_none() {
            return self.hold_up(Reason::NamespaceTerminating, "the namespace is being deleted, so no pod is made");
        }
        let Some(at) = self.status.run.next_pod_at else { return };
        let last = self.status.history.last().map(|last| last.message.clone());
        let why = self.describe_gate("", GateState::Failed).or(last).unwrap_or_default();
        self.hold_up(Reason::Rescheduling, format!("tries again at {at}: {why}"));
    }

    fn bad_nodes(&self) -> Vec<&str> {
        let latest = self.status.history.iter().rev().take(AVOIDED_NODES);
        let bad = latest.filter(|it| it.reason.is_disruption() || it.reason == crate::api::EndReason::TaskFailed);
        bad.map(|epoch| epoch.node_name.as_str()).filter(|node| !node.is_empty()).collect()
    }

    fn record(&mut self, spec: &ValidatedSpec, pod: &PodView, lease: &LeaseView) {
        self.memory.refused = None;
        self.carry_restarts_over();
        self.reset_gates(|_| true);
        let gated = spec.tasks.iter().filter(|task| task.plan.has_wait_for).map(|task| task.plan.name.clone());
        let open_gates = gated.filter(|task| self.are_gates_open(task)).collect();
        let waiting = |name: &String| TaskStatus { name: name.clone(), ..TaskStatus::default() };
        let status = &mut self.status;
        status.epoch += 1;
        status.pod_name.clone_from(&pod.meta.name);
        status.node_name.clear();
        status.run.next_pod_at = None;
        status.run.warned_of = Reason::Unset;
        status.tasks = spec.tasks.iter().map(|task| waiting(&task.plan.name)).collect();
        status.directive = Some(Directive { pod_uid: pod.meta.uid.clone(), open_gates, ..Directive::default() });
        status.heartbeat = spec.disconnect.map(|_| Heartbeat::new(HeartbeatState::Pending));
        status.pod = Some(PodRecord {
            uid: pod.meta.uid.clone(),
            lease_uid: lease.meta.uid.clone(),
            revision: spec.revision.clone(),
            settings: podspec::settings_digest(spec),
            kind: spec.kind,
            service_account: podspec::service_account(spec).to_owned(),
            grace_period: podspec::grace_period(spec),
            disconnect: spec.disconnect,
            cpu_limited: spec.disconnect.is_some() && pod.cpu_limited,
            created_at: self.deadlines.now.wall,
            stopping: None,
            ended: false,
        });
        self.actions.push(Action::Ungate { pod: pod.meta.clone(), lease_uid: lease.meta.uid.clone() });
    }
}
