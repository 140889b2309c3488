//! When the controller stops a live pod, and how it sees that through.
//!
//! A stop is a directive, which keeps the pod for its logs. A pod that does not acknowledge it is deleted instead.

use super::context::Context;
use super::decision::{Action, Deletion};
use super::memory::Timer;
use super::{gates, member, reschedule};
use crate::api::{EndReason, GateStatus, PodRecord, RunStatus};
use crate::base::{Deadlines, Millis};
use crate::controller::allocation::view::{PodView, SupervisorEnd};
use crate::protocol::Directive;

/// A supervisor that has not acknowledged a stop by then may be unable to reach the API. The kubelet can tell it.
const ACKNOWLEDGEMENT_WAIT: Millis = Millis::seconds(10);

/// Why the user wants no pod at all, if that is so.
pub fn requested(ctx: &Context, run: &RunStatus) -> Option<EndReason> {
    if ctx.deleting {
        Some(EndReason::Deleted)
    } else if run.stopped {
        Some(EndReason::Stopped)
    } else {
        None
    }
}

/// Whether a later run than the live pod's wants its pod now, and has its gates open.
pub fn is_successor_due(ctx: &Context, run: &RunStatus, gates: &[GateStatus], deadlines: &mut Deadlines) -> bool {
    !ctx.pod_is_current(run) && reschedule::is_pod_due(ctx, run, deadlines) && gates::are_open(gates, gates::POD)
}

pub fn reason_for_successor(ctx: &Context, record: &PodRecord, run: &RunStatus) -> EndReason {
    if record.whole_revision() == run.whole_revision() && !ctx.is_pod_too_old() {
        EndReason::RestartRequested
    } else {
        EndReason::Edited
    }
}

/// Records that the supervisor's container has failed for good, unless that is only part of the pod's end.
pub fn note_supervisor_fault(ctx: &Context, record: &mut PodRecord) {
    if let Some(pod) = ctx.recorded.pod.filter(|pod| !pod.meta.deleting && pod.termination.is_none())
        && let Some(SupervisorEnd::Failed(fault)) = pod.supervisor_end.as_deref()
        && (fault.before_tasks || !pod.exited)
    {
        record.supervisor_fault.get_or_insert_with(|| fault.clone());
    }
}

/// Tells the pod to stop, if there is cause. The first reason stands, and a stop is never taken back.
pub fn direct(ctx: &Context, reason: Option<EndReason>, record: &mut PodRecord, directive: &mut Directive) {
    record.stopping = record.stopping.or(reason);
    // A deleted pod gets the kubelet's signal too, unless the node is cut off or the image's stop signal is an odd one.
    if record.stopping.is_some()
        || ctx.recorded.is_deleted()
        || has_forgotten_its_end(ctx)
        || is_unsupervised(ctx, record)
    {
        directive.stop = true;
    }
    if directive.stop {
        // They are the largest part of a status, and must not be what keeps a stop from being written.
        directive.settings.clear();
    }
}

/// Whether the pod has containers left that no supervisor will see to.
fn is_unsupervised(ctx: &Context, record: &PodRecord) -> bool {
    record.supervisor_fault.is_some() || ctx.recorded.pod.is_some_and(|pod| pod.supervisor_end.is_some() && !pod.exited)
}

/// Whether the supervisor could not save its end, and restarted. It would wait for ever for containers that it let go.
fn has_forgotten_its_end(ctx: &Context) -> bool {
    let (Some(pod), Some(report)) = (ctx.recorded.pod, ctx.recorded.report) else { return false };
    report.ending.is_none() && pod.container_exits.values().any(|exit| exit.termination_message.is_some())
}

/// Deletes a stopping pod that cannot hear the directive, does not acknowledge it, overruns its grace period, or is a
/// replica's that is not to be kept.
pub fn enforce(
    ctx: &Context,
    record: &PodRecord,
    pod: &PodView,
    stopping: &mut Timer,
    deadlines: &mut Deadlines,
) -> Vec<Action> {
    let is_overdue = stopping.has_lasted(record.grace_period + ACKNOWLEDGEMENT_WAIT, deadlines);
    let is_unheard = ctx.recorded.ending().is_none() && stopping.has_lasted(ACKNOWLEDGEMENT_WAIT, deadlines);
    let cannot_hear = record.supervisor_fault.is_some() || (ctx.recorded.report.is_none() && !pod.supervisor_started);
    // Only once it has heard, or its poststop tasks could be told of a disruption.
    let is_discarded =
        ctx.recorded.ending().is_some() && record.stopping.is_some_and(|why| member::is_discarded(ctx, why));
    let mut actions = Vec::new();
    if !pod.meta.deleting && (is_overdue || is_unheard || cannot_hear || is_discarded) {
        let how = if is_overdue { Deletion::OneSecond } else { Deletion::Graceful };
        actions.push(Action::DeletePod(pod.meta.clone(), how));
    }
    if is_overdue
        && record.disconnect.is_some()
        && let Some(lease) = ctx.recorded.lease
    {
        // It may be renewing still. With no Lease it cannot, and the full wait ends it.
        actions.push(Action::DeleteLease(lease.meta.clone()));
    }
    actions
}
