//! The next epoch's pod: made gated, given a Lease, and only then recorded.

use std::collections::BTreeMap;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};

use super::{Action, Deletion, Pass, back_off};
use crate::api::{Checked, GateState, Heartbeat, HeartbeatState, PodRecord};
use crate::controller::view::{LeaseView, PodView};
use crate::plan::{self, Identity, Resolved, Supervisor};
use crate::wire::{Directive, Millis, TaskStatus};

/// How many of the latest epochs' nodes a replacement avoids, if those epochs went badly.
const AVOIDED_NODES: usize = 3;

pub(super) fn lease(identity: Identity, pod_uid: &str) -> Action {
    let spec = LeaseSpec { holder_identity: Some(pod_uid.to_owned()), ..LeaseSpec::default() };
    Action::CreateLease(Box::new(Lease { metadata: identity.metadata(), spec: Some(spec) }))
}

impl Pass<'_> {
    pub(super) fn launch(&mut self, supervisor: &Supervisor) {
        let Some(spec) = self.spec else { return };
        if !self.is_pod_due() {
            return self.explain_delay();
        }
        if let Some(gate) = self.describe_gate("", GateState::Waiting) {
            return self.hold_up("WaitingForGates", format!("waits for {gate}"));
        }
        // Before an old pod is stopped for an edit, so that an image that cannot be looked up costs no downtime.
        let Some(images) = self.look_up_images() else { return };
        // The old pod's end must be on record before anything follows from it.
        if self.seen.allocation.status.pod.as_ref().is_some_and(|record| !record.ended) || !self.are_gates_open("") {
            return;
        }
        let identity = self.identity(self.status.epoch + 1);
        let name = identity.pod_name();
        let is_accounted_for = |pod: &PodView| self.is_ours(&pod.meta) && pod.meta.epoch < identity.epoch;
        let may_run = |pod: &PodView| !pod.exited && !pod.gated && !is_accounted_for(pod);
        if let Some(other) = self.seen.pods.iter().find(|pod| may_run(pod)) {
            let message = format!("waits for pod {}, of an earlier Allocation of this name, to end", other.meta.name);
            return self.hold_up("WaitingForPredecessor", message);
        }
        let pod = self.seen.pods.iter().find(|pod| pod.meta.name == name && self.is_ours(&pod.meta));
        let lease = self.seen.leases.iter().find(|lease| lease.meta.name == name && self.is_ours(&lease.meta));
        let step = match (pod, lease) {
            (Some(pod), _) if pod.meta.deleting => {
                return self.hold_up("Starting", format!("waits for pod {name} to go"));
            }
            (Some(pod), _) if !pod.gated || pod.built_from != plan::built_from(spec) => {
                Action::DeletePod(pod.meta.clone(), Deletion::IfUnchanged)
            }
            (Some(pod), Some(lease)) if lease.holder == pod.meta.uid => return self.record(spec, pod, lease),
            (Some(_), Some(lease)) if lease.meta.deleting => {
                return self.hold_up("Starting", format!("waits for Lease {name} to go"));
            }
            (Some(_), Some(lease)) => Action::DeleteLease(lease.meta.clone()),
            _ if !self.may_create() => return,
            (Some(pod), None) => self::lease(identity, &pod.meta.uid),
            (None, _) => Action::CreatePod(Box::new(plan::pod(identity, spec, supervisor, &images, &self.bad_nodes()))),
        };
        self.first = Some(step);
    }

    /// None until every task with no `command` has its answer.
    pub(super) fn look_up_images(&mut self) -> Option<BTreeMap<String, Resolved>> {
        let tasks = self.spec?.tasks.iter().filter_map(|task| Some((&task.plan.name, plan::image_to_look_up(task)?)));
        let (mut images, mut pending) = (BTreeMap::new(), None);
        self.wants.images.clear();
        for (task, image) in tasks {
            self.wants.images.push(image.clone());
            match self.seen.images.get(image) {
                Some(Ok(resolved)) => drop(images.insert(image.clone(), resolved.clone())),
                Some(Err(why)) => pending = Some(("ImageLookupFailed", format!("task {task}: {why}"))),
                None => {
                    pending = pending.or(Some(("LookingUpImage", format!("looks up image {image} for task {task}"))))
                }
            }
        }
        let Some((reason, message)) = pending else { return Some(images) };
        self.hold_up(reason, message);
        None
    }

    /// False for a while after the API server has refused.
    pub(super) fn may_create(&mut self) -> bool {
        self.memory.refusal.take_if(|refusal| refusal.generation != self.seen.allocation.generation);
        let Some(refusal) = self.memory.refusal.clone() else { return true };
        let is_due = self.alarm.reached(refusal.at + back_off(Millis(500), refusal.count, Millis::seconds(60)));
        self.hold_up(if refusal.invalid { "InvalidPod" } else { "PodRefused" }, refusal.message);
        is_due
    }

    fn explain_delay(&mut self) {
        let Some(at) = self.status.run.next_pod_at else { return };
        let last = self.status.history.last().map(|last| last.message.clone());
        let why = self.describe_gate("", GateState::Failed).or(last).unwrap_or_default();
        self.hold_up("Rescheduling", format!("tries again at {at}: {why}"));
    }

    fn bad_nodes(&self) -> Vec<&str> {
        let latest = self.status.history.iter().rev().take(AVOIDED_NODES);
        let bad = latest.filter(|it| it.reason.is_disruption() || it.reason == crate::api::EndReason::TaskFailed);
        bad.map(|epoch| epoch.node_name.as_str()).filter(|node| !node.is_empty()).collect()
    }

    fn record(&mut self, spec: &Checked, pod: &PodView, lease: &LeaseView) {
        self.memory.refusal = None;
        self.reset_gates(|_| true);
        let gated = spec.tasks.iter().filter(|task| task.plan.gated).map(|task| task.plan.name.clone());
        let open_gates = gated.filter(|task| self.are_gates_open(task)).collect();
        let waiting = |name: &String| TaskStatus { name: name.clone(), ..TaskStatus::default() };
        let status = &mut self.status;
        status.epoch += 1;
        status.pod_name.clone_from(&pod.meta.name);
        status.node_name.clear();
        status.run.next_pod_at = None;
        status.tasks = spec.tasks.iter().map(|task| waiting(&task.plan.name)).collect();
        status.directive = Some(Directive { pod_uid: pod.meta.uid.clone(), open_gates, ..Directive::default() });
        status.heartbeat = spec.disconnect.map(|_| Heartbeat::new(HeartbeatState::Pending));
        status.pod = Some(PodRecord {
            uid: pod.meta.uid.clone(),
            lease_uid: lease.meta.uid.clone(),
            revision: spec.revision.clone(),
            settings: plan::settings_digest(spec),
            kind: spec.kind,
            service_account: plan::service_account(spec).to_owned(),
            grace_period: plan::grace_period(spec),
            disconnect: spec.disconnect,
            created_at: self.alarm.now.wall,
            stopping: None,
            ended: false,
        });
        self.actions.push(Action::Ungate { pod: pod.meta.clone(), lease_uid: lease.meta.uid.clone() });
    }
}
