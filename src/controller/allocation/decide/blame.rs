//! What keeps a live pod from being Ready, and when that deserves a Warning.

use super::Pass;
use crate::api::Reason;
use crate::base::Millis;
use crate::protocol::{CheckState, TaskOutcome, TaskReason, TaskRole, TaskState, TaskStatus};

/// Most pods meet a failing check or a wait on their way up, and that is no news.
const SLOW_AFTER: Millis = Millis::seconds(20);
/// The reasons that may never pass unless someone helps, and that have no Event of their own.
const TROUBLES: [Reason; 7] = [
    Reason::CheckFailing,
    Reason::ContainerError,
    Reason::ImagePull,
    Reason::PodNotReady,
    Reason::PodNotStarted,
    Reason::SchedulingGated,
    Reason::Unschedulable,
];

/// A reason and a message.
pub(super) type Why = (Reason, String);

pub(super) fn why(reason: Reason, message: impl Into<String>) -> Why {
    (reason, message.into())
}

impl Pass<'_> {
    /// Whether the live pod has been unready for longer than a usual start takes.
    pub(super) fn is_slow(&mut self, is_ready: bool) -> bool {
        if is_ready || self.live_record().is_none() {
            self.memory.pod.unready_at = None;
            self.status.run.warned_of = Reason::Unset;
            return false;
        }
        // A pod that this decision records is timed from the next.
        let is_known = self.live_record().is_some_and(|record| record.uid == self.memory.pod_uid);
        is_known && self.has_lasted(|pod| &mut pod.unready_at, SLOW_AFTER)
    }

    /// The change of status is what sends the Event.
    pub(super) fn warn_of_trouble(&mut self) {
        if TROUBLES.contains(&self.status.reason) {
            self.status.run.warned_of.clone_from(&self.status.reason);
        }
    }

    /// What keeps a live pod from being Ready: the cause, in preference to whatever waits for it.
    pub(super) fn blame(&self, is_slow: bool) -> Why {
        let pod = self.recorded_pod();
        if let Some(obstacle) = pod.and_then(|pod| pod.obstacle.clone()) {
            return obstacle;
        }
        let role = |task: &TaskStatus| Some(self.spec?.tasks.iter().find(|it| it.plan.name == task.name)?.plan.role);
        let tasks = || self.status.tasks.iter().filter(|task| task.outcome != Some(TaskOutcome::Succeeded));
        let check = |state| tasks().find_map(|task| Some((task, task.checks.iter().find(|it| it.state == state)?)));
        let waiter = |reasons: &[TaskReason]| tasks().find(|task| reasons.contains(&task.reason));
        let prestart = tasks().find(|task| task.state == TaskState::Running && role(task) == Some(TaskRole::Prestart));
        if let Some((task, check)) = check(CheckState::Failing) {
            why(Reason::CheckFailing, format!("check {} of task {} fails: {}", check.name, task.name, check.reason))
        } else if let Some(task) = waiter(&[TaskReason::RestartDelay]) {
            why(Reason::TaskRestarting, format!("task {} {}", task.name, task.message))
        } else if let Some(task) = waiter(&[TaskReason::Killing, TaskReason::Unhealthy]) {
            why(Reason::TaskRestarting, format!("task {} is being stopped: {}", task.name, task.message))
        } else if let Some(task) = waiter(&[TaskReason::Gates]) {
            why(Reason::WaitingForGates, format!("task {} {}", task.name, task.message))
        } else if let Some((task, check)) = check(CheckState::Pending) {
            why(Reason::CheckPending, format!("check {} of task {} has no result yet", check.name, task.name))
        } else if let Some(task) = prestart {
            why(Reason::Prestart, format!("prestart task {} is running", task.name))
        } else if let Some(task) = waiter(&[TaskReason::After]) {
            why(Reason::WaitingForTask, format!("task {} {}", task.name, task.message))
        } else if let Some(part) = pod.and_then(|pod| pod.unready_part.as_ref()).filter(|_| is_slow) {
            why(Reason::PodNotReady, part)
        } else if is_slow && pod.is_some_and(|pod| pod.awaits_sandbox) {
            let message =
                "the kubelet has yet to mount the pod's volumes or set up its network; the pod's Events say why";
            why(Reason::PodNotStarted, message)
        } else {
            why(Reason::Starting, "the pod is starting")
        }
    }
}
