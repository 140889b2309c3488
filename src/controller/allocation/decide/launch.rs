//! The next epoch's pod: made with a scheduling gate, given a Lease, and only then recorded.
//!
//! Its UID and its Lease's go into the status by compare-and-swap, and only then is that UID ungated. So one epoch has
//! one pod for ever, even with two controllers at once.

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};

use super::context::{Context, live_record};
use super::decision::{Action, Deletion};
use super::effects::Effects;
use super::gates::{self, POD};
use super::refusal::Refusals;
use super::{images, predecessors, reschedule};
use crate::api::{EndReason, EndedEpoch, GateState, Reason, Status, ValidatedSpec};
use crate::base::Deadlines;
use crate::controller::allocation::view::{LeaseView, PodView};
use crate::podspec::{self, Identity, SupervisorConfig};
use crate::protocol::Timings;

/// How many of the latest epochs' nodes a replacement avoids, if those epochs went badly.
const AVOIDED_NODES: usize = 3;

/// How far the making of a pod has come.
pub enum Launch<'a> {
    /// The effects take the next step, or say what is awaited.
    Unfinished(Effects),
    /// The gated pod and its Lease exist, and can be recorded.
    Made { pod: &'a PodView, lease: &'a LeaseView },
}

/// The wait for a pod to be due and for its gates, or None once that is over.
pub fn await_turn(ctx: &Context, status: &Status, deadlines: &mut Deadlines) -> Option<Effects> {
    if !reschedule::is_pod_due(ctx, &status.run, deadlines) {
        return Some(explain_delay(ctx, status));
    }
    if let Some(gate) = gates::find(&status.gates, POD, GateState::Waiting) {
        return Some(Effects::blocked(Reason::WaitingForGates, format!("waits for {}", gates::describe(gate))));
    }
    None
}

fn explain_delay(ctx: &Context, status: &Status) -> Effects {
    if ctx.seen.namespace_terminating && live_record(status).is_none() {
        return Effects::blocked(Reason::NamespaceTerminating, "the namespace is being deleted, so no pod is made");
    }
    let Some(at) = status.run.next_pod_at else { return Effects::default() };
    let why = match (gates::find(&status.gates, POD, GateState::Failed), status.history.last()) {
        (Some(gate), _) => gates::describe(gate),
        (None, Some(last)) => last.message.clone(),
        (None, None) => String::new(),
    };
    Effects::blocked(Reason::Rescheduling, format!("tries again at {at}: {why}"))
}

/// The next step towards a pod that is due, and whose images are known.
pub fn next_step<'a>(
    ctx: &Context<'a>,
    spec: &ValidatedSpec,
    supervisor: &SupervisorConfig,
    status: &Status,
    refusals: &mut Refusals,
    deadlines: &mut Deadlines,
) -> Launch<'a> {
    let wait = |reason, message: String| Launch::Unfinished(Effects::blocked(reason, message));
    let perform = |action| Launch::Unfinished(Effects::prerequisite(action));

    // The images and the old pod's end must be in the stored status before anything follows from them.
    let is_stored = status.run.images == ctx.stored.run.images && live_record(ctx.stored).is_none();
    if !is_stored || !gates::are_open(&status.gates, POD) {
        return Launch::Unfinished(Effects::default());
    }
    if let Some(predecessor) = predecessors::explain_wait(ctx) {
        return wait(predecessor.reason, predecessor.message);
    }
    let identity = ctx.identity(status.epoch + 1);
    let name = identity.pod_name();

    let Some(pod) = ctx.seen.pods.iter().find(|pod| pod.meta.name == name && ctx.is_ours(&pod.meta)) else {
        let (may_create, mut effects) = refusals.may_create(ctx, deadlines);
        if may_create {
            let images = images::by_name(&status.run.images);
            let mut pod = podspec::pod(identity, spec, supervisor, &images, &nodes_to_avoid(&status.history));
            if let Some(member) = &ctx.seen.allocation.member {
                podspec::join_set(&mut pod, member);
            }
            if let Some(cron) = &ctx.seen.allocation.cron {
                podspec::join_schedule(&mut pod, cron);
            }
            effects = effects.then(Effects::prerequisite(Action::CreatePod(Box::new(pod))));
        }
        return Launch::Unfinished(effects);
    };
    if pod.meta.deleting {
        return wait(Reason::Starting, format!("waits for pod {name} to go"));
    }
    if !pod.has_scheduling_gate || pod.built_from != podspec::built_from(spec) {
        return perform(Action::DeletePod(pod.meta.clone(), Deletion::IfUnchanged));
    }

    let Some(lease) = ctx.seen.leases.iter().find(|lease| lease.meta.name == name && ctx.is_ours(&lease.meta)) else {
        let (may_create, mut effects) = refusals.may_create(ctx, deadlines);
        if may_create {
            let lease = new_lease(identity, &pod.meta.uid, spec.disconnect);
            effects = effects.then(Effects::prerequisite(Action::CreateLease(lease)));
        }
        return Launch::Unfinished(effects);
    };
    if lease.holder == pod.meta.uid {
        return Launch::Made { pod, lease };
    }
    // The Lease is left over from an earlier try at this epoch's pod.
    if lease.meta.deleting {
        return wait(Reason::Starting, format!("waits for Lease {name} to go"));
    }
    perform(Action::DeleteUnheldLease { lease: lease.meta.clone(), holder: lease.holder.clone() })
}

/// The Lease for a pod.
///
/// One that carries heartbeats has no owner. In a foreground deletion the garbage collector would take it at once,
/// and so cut the pod's ordered stop short.
pub fn new_lease(identity: Identity, pod_uid: &str, heartbeats: Option<Timings>) -> Box<Lease> {
    let spec = LeaseSpec { holder_identity: Some(pod_uid.to_owned()), ..LeaseSpec::default() };
    let mut metadata = identity.metadata();
    if heartbeats.is_some() {
        metadata.owner_references = None;
    }
    Box::new(Lease { metadata, spec: Some(spec) })
}

fn nodes_to_avoid(history: &[EndedEpoch]) -> Vec<&str> {
    let latest = history.iter().rev().take(AVOIDED_NODES);
    let bad = latest.filter(|epoch| epoch.reason.is_disruption() || epoch.reason == EndReason::TaskFailed);
    bad.map(|epoch| epoch.node_name.as_str()).filter(|node| !node.is_empty()).collect()
}
