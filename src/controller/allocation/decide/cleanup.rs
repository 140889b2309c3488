//! What is left of ended epochs, and the finalizer, which holds the Allocation until nothing of it can be running.
//!
//! The last pod that ended stays for its logs, and so does the one in which a Service began to fail. Either gives way
//! to a successor that needs what it holds. If its other containers run on, such as a mesh's, it gets
//! `activeDeadlineSeconds`, which ends them and keeps the logs.

use super::context::{Context, is_service, live_record};
use super::decision::{Action, Deletion};
use super::memory::Timer;
use super::predecessors::is_unowned;
use super::refusal::Refusals;
use super::{crashes, member};
use crate::api::{EndReason, PodRecord, Status};
use crate::base::{Deadlines, Millis};
use crate::controller::allocation::view::{ChildMeta, FINALIZER, LeaseView, PodView};

/// How long an ended pod's containers get to exit by themselves. One that a mesh injected never will.
const LINGER_WAIT: Millis = Millis::seconds(10);

/// Adds the finalizer to an Allocation that could get a pod and lacks it. Nothing else is done before that.
pub fn add_finalizer(ctx: &Context) -> Option<Action> {
    if ctx.spec.is_none() || ctx.deleting || has_finalizer(ctx) {
        return None;
    }
    Some(Action::SetFinalizers([&ctx.seen.allocation.finalizers[..], &[FINALIZER.into()]].concat()))
}

/// Disposes of the pods and Leases that are no longer needed, and then of a deleted Allocation's finalizer.
pub fn clean_up(
    ctx: &Context,
    status: &Status,
    refusals: &Refusals,
    ended: &mut Timer,
    deadlines: &mut Deadlines,
) -> Vec<Action> {
    let mut actions = Vec::new();
    for pod in &ctx.seen.pods {
        if is_leftover_pod(ctx, status, pod) {
            actions.extend(dispose_of(ctx, status, pod, refusals, ended, deadlines));
        }
    }
    if !member::has_just_made_way(ctx, status) {
        actions.extend(ctx.seen.leases.iter().filter_map(|lease| dispose_of_lease(ctx, status, lease)));
    }
    if may_remove_finalizer(ctx) {
        let others = ctx.seen.allocation.finalizers.iter().filter(|finalizer| *finalizer != FINALIZER);
        actions.push(Action::SetFinalizers(others.cloned().collect()));
    }
    actions
}

fn has_finalizer(ctx: &Context) -> bool {
    ctx.seen.allocation.finalizers.iter().any(|finalizer| finalizer == FINALIZER)
}

fn may_remove_finalizer(ctx: &Context) -> bool {
    // The stored status, since the pod's end must be on record before anything follows from it.
    if !ctx.deleting || !has_finalizer(ctx) || live_record(ctx.stored).is_some() {
        return false;
    }
    let may_run = |pod: &PodView| !pod.exited && !pod.node.is_empty();
    !ctx.seen.pods.iter().any(|pod| (ctx.is_ours(&pod.meta) || is_unowned(ctx, pod)) && may_run(pod))
}

/// Whether the Allocation is being deleted and its pod has ended, so that nothing is worth keeping.
fn is_finalizing(ctx: &Context, status: &Status) -> bool {
    ctx.deleting && live_record(status).is_none()
}

/// Whether a pod or a Lease is for an epoch that has yet to begin, and still may.
fn is_for_next_epoch(ctx: &Context, status: &Status, child: &ChildMeta) -> bool {
    child.epoch > status.epoch && !ctx.deleting && status.run.result.is_none()
}

fn is_leftover_pod(ctx: &Context, status: &Status, pod: &PodView) -> bool {
    if is_for_next_epoch(ctx, status, &pod.meta) {
        return false;
    }
    if ctx.is_recorded(pod) {
        return live_record(status).is_none();
    }
    ctx.is_ours(&pod.meta) && !is_unowned(ctx, pod)
}

/// The deletion of a Lease, if it is a leftover.
fn dispose_of_lease(ctx: &Context, status: &Status, lease: &LeaseView) -> Option<Action> {
    if !ctx.is_ours(&lease.meta) || lease.meta.deleting || is_for_next_epoch(ctx, status, &lease.meta) {
        return None;
    }
    // A late request can give the live pod's name to a Lease for an earlier try at that pod, which is then in the way.
    let is_its_lease = |record: &PodRecord| lease.meta.uid == record.lease_uid || lease.holder == record.uid;
    if live_record(status).is_some_and(is_its_lease) && lease.meta.name == status.pod_name {
        return None;
    }
    if is_finalizing(ctx, status) || lease.meta.epoch <= status.epoch {
        return Some(Action::DeleteLease(lease.meta.clone()));
    }
    // One for a later epoch goes only once its pod has: our view of the Allocation may be behind.
    let has_holder = ctx.seen.pods.iter().any(|pod| pod.meta.uid == lease.holder);
    (!has_holder).then(|| Action::DeleteUnheldLease { lease: lease.meta.clone(), holder: lease.holder.clone() })
}

/// What to do about a leftover pod now, if anything. The first rule that applies wins.
fn dispose_of(
    ctx: &Context,
    status: &Status,
    pod: &PodView,
    refusals: &Refusals,
    ended: &mut Timer,
    deadlines: &mut Deadlines,
) -> Option<Action> {
    let delete = |how| Some(Action::DeletePod(pod.meta.clone(), how));
    // A pod that is still gated never had an epoch, whatever its name.
    let epoch = status.history.iter().find(|epoch| epoch.pod_name == pod.meta.name && !pod.has_scheduling_gate);

    // Its kubelet may never confirm a deletion, and until then the pod holds its name, quota and volumes.
    let is_beyond_reach = epoch.is_some_and(|epoch| epoch.fenced || ctx.is_unreachable(pod));
    if is_beyond_reach && !pod.meta.forced && (!pod.exited || pod.meta.deleting) {
        return delete(Deletion::Forced);
    }
    if pod.meta.deleting {
        return None;
    }
    if is_finalizing(ctx, status) {
        return delete(Deletion::Graceful);
    }
    if pod.meta.epoch > status.epoch {
        // If it has been ungated, a status that we have yet to see has recorded it.
        return if pod.has_scheduling_gate { delete(Deletion::IfUnchanged) } else { None };
    }
    let is_last = epoch.is_some() && epoch == status.history.last();
    let is_first_failure = crashes::kept_failure(status).is_some_and(|failure| failure.pod_name == pod.meta.name);
    let is_discarded = epoch.is_some_and(|epoch| member::is_discarded(ctx, epoch.reason));
    if !(is_last || is_first_failure) || is_discarded || is_in_the_way(ctx, status, pod, refusals) {
        return delete(Deletion::Graceful);
    }

    // It stays for its logs.
    if let Some(action) = member::leave_selector(pod) {
        return Some(action);
    }
    if pod.is_ending {
        return None;
    }
    // A Service's failed container waits for the kubelet's signal, since an earlier exit would be restarted.
    let awaits_signal = is_service(status) && epoch.is_some_and(|epoch| epoch.reason == EndReason::TaskFailed);
    if awaits_signal || ended.has_lasted(LINGER_WAIT, deadlines) {
        return Some(Action::SetActiveDeadline(pod.meta.clone()));
    }
    None
}

/// Whether an ended pod takes up quota that its successor needs.
fn is_in_the_way(ctx: &Context, status: &Status, ended: &PodView, refusals: &Refusals) -> bool {
    if refusals.is_quota_held_by(ended) {
        return true;
    }
    // A successor that cannot be scheduled may lack the storage quota that the ended pod's claims take up.
    if ended.owns_claims
        && live_record(status).is_some()
        && let Some(successor) = ctx.recorded.pod
        && let Some((_, message)) = &successor.obstacle
    {
        return message.contains("waiting for ephemeral volume controller");
    }
    false
}
