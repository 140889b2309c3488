//! Why an epoch ended. Whatever a pod brings on itself is a failure, and only what is done to it is a disruption.
//!
//! `view/pod/termination.rs` has the rule for which of the kubelet's reasons is which.

use super::context::Context;
use super::ending::Proof;
use super::memory::Timer;
use super::reports;
use crate::api::{EndReason, Heartbeat, Status};
use crate::base::{Deadlines, Millis};
use crate::controller::allocation::view::{PodView, SupervisorEnd, Termination};
use crate::protocol::{PodEnding, PodOutcome, TaskOutcome, TaskStatus};

/// The kubelet says why it has ended a pod only with its final phase, once every container has stopped.
const KUBELET_REASON_WAIT: Millis = Millis::seconds(20);

/// Why an epoch ended, as its entry in `status.history` says.
pub struct Cause {
    pub reason: EndReason,
    pub message: String,
    pub ran_nothing: bool,
}

impl Cause {
    fn new(reason: EndReason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), ran_nothing: false }
    }

    /// Whether it only looks like a disruption, and the kubelet still has time to say what it was.
    pub fn may_yet_change(&self, ctx: &Context, unexplained: &mut Timer, deadlines: &mut Deadlines) -> bool {
        self.reason == EndReason::Disrupted
            && ctx.recorded.pod.is_some_and(|pod| !pod.is_final)
            && !unexplained.has_lasted(KUBELET_REASON_WAIT, deadlines)
    }
}

/// The cause of the recorded pod's end. The first rule that applies wins.
pub fn of_end(ctx: &Context, status: &Status, proof: Proof) -> Cause {
    let pod = ctx.last_seen_pod();
    let termination = pod.and_then(|pod| pod.termination.as_ref());
    let requested = status.pod.as_ref().and_then(|record| record.stopping);
    let (outcome, reported_message) = match reported_ending(ctx) {
        Some(ending) => (Some(ending.outcome), ending.message),
        None => (None, "the pod's containers ended before its tasks had".to_owned()),
    };
    let fault = status.pod.as_ref().and_then(|record| record.supervisor_fault.as_ref());

    // Containers that found no shim look like failed tasks.
    if requested.is_none()
        && let Some(fault) = fault.filter(|fault| fault.before_tasks)
    {
        let ran_nothing = status.tasks.iter().all(|task| task.started_at.is_none());
        let reason = if ran_nothing { EndReason::NeverStarted } else { EndReason::Disrupted };
        return Cause { ran_nothing, ..Cause::new(reason, &fault.message) };
    }
    // The tasks' own result stands against spec.stop, but not against an edit, a new pod or a deletion.
    let result_stands = matches!(requested, None | Some(EndReason::Stopped));
    if result_stands && outcome == Some(PodOutcome::Complete) {
        return Cause::new(EndReason::Complete, reported_message);
    }
    if requested.is_none()
        && let Some(Termination::SelfInflicted(why)) = termination
    {
        return Cause::new(EndReason::TaskFailed, format!("the kubelet failed the pod: {why}"));
    }
    if result_stands && outcome == Some(PodOutcome::Failed) {
        return Cause::new(EndReason::TaskFailed, reported_message);
    }
    if proof == (Proof::Fenced { ran: true }) && ctx.recorded.pod.is_some() {
        return Cause::new(EndReason::HeartbeatLost, describe_loss(status));
    }
    if let Some(reason) = requested {
        return Cause::new(reason, describe_request(reason));
    }
    if outcome == Some(PodOutcome::Disconnected) {
        if ctx.seen.access_fault.is_some() {
            let message = format!("the pod could not renew its Lease: {}", reports::why_no_access(ctx));
            return Cause::new(EndReason::HeartbeatLost, message);
        }
        return Cause::new(EndReason::HeartbeatLost, reported_message);
    }
    if let Some(Termination::Imposed(why)) = termination {
        return Cause::new(EndReason::Evicted, format!("the pod was evicted: {why}"));
    }
    if let Some(fault) = fault {
        return Cause::new(EndReason::Disrupted, &fault.message);
    }
    let pod = match pod {
        Some(pod) if !pod.meta.deleting => pod,
        _ => return Cause::new(EndReason::PodDeleted, "the pod was deleted"),
    };
    if let Some(failure) = describe_failed_container(pod, &status.tasks) {
        return Cause::new(EndReason::TaskFailed, failure);
    }
    if let Proof::Fenced { .. } = proof {
        return Cause::new(EndReason::NeverStarted, format!("node {} never started the pod", status.node_name));
    }
    Cause::new(EndReason::Disrupted, reported_message)
}

/// How the pod says it ended: in its final report, or else its containers' termination messages, or else an earlier
/// report.
fn reported_ending(ctx: &Context) -> Option<PodEnding> {
    if let Some(report) = ctx.recorded.report
        && report.finished
        && let Some(ending) = &report.ending
    {
        return Some(ending.clone());
    }
    if let Some(SupervisorEnd::Finished(ending)) = ctx.last_seen_pod().and_then(|pod| pod.supervisor_end.as_deref()) {
        return Some(ending.clone());
    }
    if let Some(pod) = ctx.last_seen_pod()
        && let Some(ending) = ending_in_termination_messages(pod)
    {
        return Some(ending);
    }
    // Work that was done must not be done again only because its clean-up was cut short.
    if let Some(ending) = ctx.recorded.ending()
        && matches!(ending.outcome, PodOutcome::Complete | PodOutcome::Failed)
    {
        let message = format!("{}, but the pod was lost while stopping", ending.message);
        return Some(PodEnding { outcome: PodOutcome::Failed, message });
    }
    None
}

fn ending_in_termination_messages(pod: &PodView) -> Option<PodEnding> {
    let outcome = pod.container_exits.values().find_map(|exit| exit.termination_message.as_ref())?.pod_outcome;
    let failed = pod.container_exits.iter().find(|(_, exit)| {
        exit.termination_message.as_ref().is_some_and(|message| message.outcome == TaskOutcome::Failed)
    });
    let message = match (outcome, failed) {
        (PodOutcome::Disconnected, _) => "the pod could not renew its Lease; it needs egress to the API server".into(),
        (PodOutcome::Disrupted, _) => "the pod was disrupted; its supervisor's log says how".into(),
        (_, Some((task, _))) => format!("task {task} failed"),
        (_, None) => "the tasks have ended".into(),
    };
    Some(PodEnding { outcome, message })
}

/// The first task whose container failed by itself. With no shim to hear from, a supervisor calls that a disruption.
fn describe_failed_container(pod: &PodView, tasks: &[TaskStatus]) -> Option<String> {
    for task in tasks {
        let name = &task.name;
        if let Some(exit) = pod.container_exits.get(name)
            && exit.is_self_inflicted(task)
        {
            return Some(format!("task {name} failed: {}", exit.describe(task)));
        }
    }
    None
}

fn describe_loss(status: &Status) -> String {
    let (last, safe) = match &status.heartbeat {
        Some(Heartbeat { last_seen_at: Some(last), safe_at: Some(safe), .. }) => (*last, *safe),
        _ => Default::default(),
    };
    format!("no heartbeat from node {} since {last}; safe to replace since {safe}", status.node_name)
}

/// The message for a stop that the controller has asked for.
pub fn describe_request(reason: EndReason) -> &'static str {
    match reason {
        EndReason::Edited => "the spec was edited",
        EndReason::RestartRequested => "a new pod was requested",
        EndReason::Deleted => "the Allocation was deleted",
        _ => "spec.stop was set",
    }
}
