//! When an Allocation is Ready, and what keeps a live pod from it.
//!
//! The pod's own part, `Report::ready`, is worked out in `lifecycle/report.rs`.

use super::context::{Context, PodState, Recorded, is_heartbeat_late, live_record};
use super::effects::Explanation;
use super::memory::Timer;
use super::reports::Reporting;
use crate::api::{Reason, Status};
use crate::base::{Deadlines, Millis};
use crate::controller::allocation::view::PodView;
use crate::protocol::{CheckState, Report, TaskOutcome, TaskReason, TaskRole, TaskState, TaskStatus};

/// Most pods meet a failing check or a wait on their way up, and that is no news.
const SLOW_AFTER: Millis = Millis::seconds(20);

#[derive(Clone, Copy, PartialEq)]
pub enum Readiness {
    Ready,
    /// The live pod is not ready.
    Unready,
    /// The live pod has not been ready for longer than a usual start takes.
    Slow,
    NoPod,
}

/// Whether the Allocation is Ready: its pod is of this run, is not stopping, is not late with a heartbeat, and is
/// ready by its own report and by the kubelet's word. The last makes Ready mean that a Service routes to it.
fn is_ready(status: &Status, recorded: Recorded, reporting: Reporting) -> bool {
    // The report of a pod that has stopped reporting is out of date, and the kubelet's probe is not.
    let edit = status.directive.as_ref().map_or("", |directive| &directive.edit);
    let is_ready_since_edit = |report: &Report| report.ready && (edit.is_empty() || report.edit == edit);
    let reports_ready = reporting == Reporting::Stopped || recorded.report.is_none_or(is_ready_since_edit);
    recorded.state(status) == PodState::Active
        && status.epoch >= status.run.first_epoch
        && !is_heartbeat_late(status)
        && recorded.pod.is_some_and(|pod| pod.ready)
        && reports_ready
}

/// Says whether the Allocation is Ready, and times a pod that is not. `unready` is the timer of the pod `timed_uid`.
pub fn assess(
    status: &Status,
    recorded: Recorded,
    reporting: Reporting,
    timed_uid: &str,
    unready: &mut Timer,
    deadlines: &mut Deadlines,
) -> Readiness {
    let readiness = match live_record(status) {
        None => Readiness::NoPod,
        Some(_) if is_ready(status, recorded, reporting) => Readiness::Ready,
        // A pod that this decision records is timed from the next.
        Some(record) if record.uid == timed_uid && unready.has_lasted(SLOW_AFTER, deadlines) => Readiness::Slow,
        Some(_) => Readiness::Unready,
    };
    if matches!(readiness, Readiness::Ready | Readiness::NoPod) {
        *unready = Timer::default();
    }
    readiness
}

/// What keeps a live pod from being Ready: the cause, in preference to whatever waits for it.
pub fn explain_unready(ctx: &Context, tasks: &[TaskStatus], recorded: Recorded, readiness: Readiness) -> Explanation {
    let mut due = tasks.iter().filter(|task| task.reason == TaskReason::Container);
    let obstacle = |pod: &PodView| {
        pod.obstacle.clone().or_else(|| due.find_map(|task| pod.held.get(&task.name)?.obstacle.clone()))
    };
    if let Some((reason, message)) = recorded.pod.and_then(obstacle) {
        return Explanation { reason, message };
    }
    let unfinished = || tasks.iter().filter(|task| task.outcome != Some(TaskOutcome::Succeeded));
    let with_check =
        |state| unfinished().find_map(|task| Some((task, task.checks.iter().find(|check| check.state == state)?)));
    let with_reason = |reasons: &[TaskReason]| unfinished().find(|task| reasons.contains(&task.reason));
    let role = |name: &str| Some(ctx.spec?.tasks.iter().find(|task| task.plan.name == name)?.plan.role);
    let is_running_prestart =
        |task: &&TaskStatus| task.state == TaskState::Running && role(&task.name) == Some(TaskRole::Prestart);
    let slow_pod = if readiness == Readiness::Slow { recorded.pod } else { None };

    let (reason, message) = if let Some((task, check)) = with_check(CheckState::Failing) {
        (Reason::CheckFailing, format!("check {} of task {} fails: {}", check.name, task.name, check.reason))
    } else if let Some(task) = with_reason(&[TaskReason::RestartDelay]) {
        (Reason::TaskRestarting, format!("task {} {}", task.name, task.message))
    } else if let Some(task) = with_reason(&[TaskReason::Killing, TaskReason::Unhealthy]) {
        (Reason::TaskRestarting, format!("task {} is being stopped: {}", task.name, task.message))
    } else if let Some(task) = with_reason(&[TaskReason::Gates]) {
        (Reason::WaitingForGates, format!("task {} {}", task.name, task.message))
    } else if let Some((task, check)) = with_check(CheckState::Pending) {
        (Reason::CheckPending, format!("check {} of task {} has no result yet", check.name, task.name))
    } else if let Some(task) = with_reason(&[TaskReason::PostStartHook]) {
        (Reason::Starting, format!("task {} {}", task.name, task.message))
    } else if let Some(task) = unfinished().find(is_running_prestart) {
        (Reason::Prestart, format!("prestart task {} is running", task.name))
    } else if let Some(task) = with_reason(&[TaskReason::After]) {
        (Reason::WaitingForTask, format!("task {} {}", task.name, task.message))
    } else if let Some(part) = slow_pod.and_then(|pod| pod.unready_part.clone()) {
        (Reason::PodNotReady, part)
    } else if slow_pod.is_some_and(|pod| pod.awaits_sandbox) {
        let message = "the kubelet has yet to mount the pod's volumes or set up its network; the pod's Events say why";
        (Reason::PodNotStarted, message.into())
    } else {
        (Reason::Starting, "the pod is starting".into())
    };
    Explanation { reason, message }
}
