//! How the status changes as an epoch begins and ends. An epoch is the life of one pod.

use super::cause::Cause;
use super::context::Context;
use super::decision::Action;
use super::ending::Proof;
use super::{crashes, disks, gates, restart, witnesses};
use crate::api::{EndedEpoch, Heartbeat, HeartbeatState, PodRecord, Reason, Status, ValidatedSpec};
use crate::controller::allocation::view::{LeaseView, PodView};
use crate::podspec;
use crate::protocol::{Directive, TaskOutcome, TaskReason, TaskState, TaskStatus};

const HISTORY_LENGTH: usize = 5;

/// Records a gated pod and its Lease as the next epoch's, and returns the action that lets it be scheduled.
pub fn begin(ctx: &Context, spec: &ValidatedSpec, pod: &PodView, lease: &LeaseView, status: &mut Status) -> Action {
    crashes::carry_restarts_over(ctx, &status.tasks, &status.history, &mut status.run);
    gates::reset(&mut status.gates, |_| true);
    let plans = || spec.tasks.iter().map(|task| &task.plan);
    let has_passed = plans().filter(|plan| plan.has_wait_for && gates::are_open(&status.gates, &plan.name));
    let open_gates = has_passed.map(|plan| plan.name.clone()).collect();
    status.epoch += 1;
    status.pod_name.clone_from(&pod.meta.name);
    status.node_name.clear();
    status.run.next_pod_at = None;
    status.run.warned_of = Reason::Unset;
    status.tasks = plans().map(|plan| TaskStatus { name: plan.name.clone(), ..TaskStatus::default() }).collect();
    let directive =
        status.directive.insert(Directive { pod_uid: pod.meta.uid.clone(), open_gates, ..Directive::default() });
    status.heartbeat = spec.disconnect.map(|_| Heartbeat::new(HeartbeatState::Pending));
    status.pod = Some(PodRecord {
        uid: pod.meta.uid.clone(),
        lease_uid: lease.meta.uid.clone(),
        revision: spec.revision.clone(),
        revision_extension: spec.revision_extension.clone(),
        settings: podspec::settings_digest(spec),
        kind: spec.kind,
        service_account: podspec::service_account(spec).to_owned(),
        grace_period: podspec::grace_period(spec),
        disconnect: witnesses::recorded_timings(spec),
        witnesses: witnesses::begin(ctx, spec, directive),
        cpu_limited: spec.disconnect.is_some() && pod.cpu_limited,
        claims: Vec::new(),
        created_at: ctx.now.wall,
        stopping: None,
        supervisor_fault: None,
        ended: false,
    });
    Action::Ungate { pod: pod.meta.clone(), lease_uid: lease.meta.uid.clone() }
}

/// Records that the live pod has ended.
pub fn end(ctx: &Context, proof: Proof, cause: Cause, status: &mut Status) {
    let Some(record) = &mut status.pod else { return };
    record.ended = true;
    let directive = status.directive.get_or_insert_default();
    restart::answer_pending(Some("the pod ended first"), &mut status.restart, directive);
    // A supervisor that outlives its tasks has nothing more to be told, unless it is to stop.
    if !directive.stop {
        status.directive = None;
    }
    if proof == Proof::Stopped {
        status.heartbeat = record.disconnect.map(|_| Heartbeat::new(HeartbeatState::Ended));
    } else {
        disks::hold(ctx, record, &status.node_name, &mut status.disks);
    }
    for task in status.tasks.iter_mut().filter(|task| task.state != TaskState::Terminated) {
        terminate(ctx, task);
    }
    status.history.push(EndedEpoch {
        epoch: status.epoch,
        pod_name: status.pod_name.clone(),
        node_name: status.node_name.clone(),
        started_at: record.created_at,
        ended_at: ctx.now.wall,
        reason: cause.reason,
        fenced: proof != Proof::Stopped,
        ran_nothing: cause.ran_nothing,
        message: cause.message,
    });
    status.history.drain(..status.history.len().saturating_sub(HISTORY_LENGTH));
}

/// Ends a task whose end was never reported, by its termination message if it left one.
fn terminate(ctx: &Context, task: &mut TaskStatus) {
    let exit = ctx.last_seen_pod().and_then(|pod| pod.container_exits.get(&task.name));
    if let Some(message) = exit.and_then(|exit| exit.termination_message.as_ref()) {
        task.outcome = Some(message.outcome);
        task.exit_code = message.exit_code;
        task.restarts = message.restarts.min(u16::MAX.into());
        task.reason = TaskReason::Unset;
        task.message.clear();
    } else {
        task.outcome = Some(if task.started_at.is_some() { TaskOutcome::Killed } else { TaskOutcome::Skipped });
        task.exit_code = None;
        task.reason = TaskReason::PodEnded;
        task.message = "the pod ended before it reported how this task did".into();
    }
    task.state = TaskState::Terminated;
    task.finished_at = Some(ctx.now.wall);
    task.checks.clear();
}
