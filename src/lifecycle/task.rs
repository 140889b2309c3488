//! One task: its executions, and what the end of one means.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::attempts::Attempts;
use super::monitor::CheckMonitor;
use super::shim_presence::{ShimPresence, ShimSignal};
use super::stage::Progress;
use super::unsaved::Unsaved;
use crate::base::{Deadlines, Millis, Moment, Now, excerpt};
use crate::protocol::{
    AllocationType, Change, Check, EVENT_LIMIT, ExecutionOutcome, KubeletProbe, MESSAGE_LIMIT, ShimState,
    TIME_AFTER_PRE_STOP, TaskEvent, TaskEventReason, TaskOutcome, TaskPlan, TaskReason, TaskRole, TaskState,
    TaskStatus, is_default,
};

pub const RESTART_REQUESTED: &str = "a restart was requested";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    /// What the report says, less the checks.
    pub status: TaskStatus,
    #[serde(rename = "step")]
    pub phase: TaskPhase,
    /// The number of its last execution; 0 for none.
    #[serde(rename = "run")]
    pub execution: u32,
    /// The instance of the shim that was last heard from.
    pub instance: Option<u64>,
    #[serde(rename = "round")]
    pub cycle: Cycle,
    pub attempts: Attempts,
    /// One monitor for each check, in their order, while the task runs and is not being stopped.
    #[serde(rename = "observers")]
    pub monitors: Vec<CheckMonitor>,
    /// When its process was spawned, if its `postStart` hook has yet to succeed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub post_start_at: Option<Moment>,
    /// The number of the last [`Change`] of this execution that was acted on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changes: u32,
    #[serde(skip)]
    pub shim: Unsaved<ShimPresence>,
    #[serde(skip)]
    pub shim_signal: Unsaved<Option<ShimSignal>>,
    /// The id of the hook whose result it waits for.
    #[serde(skip)]
    pub awaited_hook: Unsaved<Option<u64>>,
}

/// What a task has done since the pod began, or since the last restart of all tasks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cycle {
    /// When nothing but containers was left to hold back its first start.
    pub due_at: Option<Moment>,
    pub started: bool,
    pub was_healthy: bool,
    pub times_out_at: Option<Moment>,
}

/// What the supervisor has decided for a task. It is `Launched` from the order to start until the execution ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum TaskPhase {
    Waiting { not_before: Option<Moment> },
    Launched { stop: Option<Stop> },
    Over,
}

/// The stop of an execution.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stop {
    #[serde(rename = "why")]
    pub cause: StopCause,
    pub signal_at: Moment,
    /// When SIGKILL follows. It is set once the signal is due.
    pub kill_at: Option<Moment>,
    /// When its `preStop` hook began. The signal is due once that has ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pre_stop_at: Option<Moment>,
    /// What stands in for the task's `killTimeout`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kill_timeout: Option<Millis>,
}

impl Stop {
    fn kill_timeout(&self, plan: &TaskPlan) -> Millis {
        self.kill_timeout.unwrap_or(plan.kill_timeout)
    }
}

/// Why an execution is stopped. A later variant overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum StopCause {
    Unhealthy,
    Restart,
    Kill,
    Timeout,
}

impl Task {
    pub fn new(plan: &TaskPlan, now: Moment) -> Self {
        Self {
            status: TaskStatus { name: plan.name.clone(), ..TaskStatus::default() },
            phase: TaskPhase::Waiting { not_before: None },
            execution: 0,
            instance: None,
            cycle: Cycle::default(),
            attempts: Attempts::new(now),
            monitors: Vec::new(),
            post_start_at: None,
            changes: 0,
            shim: Unsaved::default(),
            shim_signal: Unsaved::default(),
            awaited_hook: Unsaved::default(),
        }
    }

    pub fn progress(&self) -> Progress {
        match self.phase {
            TaskPhase::Waiting { .. } => Progress::Waiting,
            TaskPhase::Launched { .. } if self.status.state == TaskState::Running => Progress::Running,
            TaskPhase::Launched { .. } => Progress::Starting,
            TaskPhase::Over if self.status.outcome == Some(TaskOutcome::Failed) => Progress::Failed,
            TaskPhase::Over => Progress::Ended,
        }
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.phase, TaskPhase::Waiting { .. })
    }

    pub fn is_launched(&self) -> bool {
        matches!(self.phase, TaskPhase::Launched { .. })
    }

    /// Whether it is running, and not being stopped.
    pub fn is_serving(&self) -> bool {
        self.phase == TaskPhase::Launched { stop: None } && self.status.state == TaskState::Running
    }

    /// Whether it is serving, and its Healthiness checks pass.
    pub fn is_healthy(&self, plan: &TaskPlan) -> bool {
        let passes = |index| self.monitors.get(index).is_some_and(CheckMonitor::is_passing);
        let mut checks = plan.settings.checks.iter().enumerate();
        self.is_serving() && checks.all(|(index, check)| !check.decides_health() || passes(index))
    }

    pub fn awaits_startup_probe(&self, checks: &[Check]) -> bool {
        zip(checks, &self.monitors)
            .any(|(check, monitor)| check.kubelet == Some(KubeletProbe::Startup) && !monitor.is_passing())
    }

    /// Whether its shim has obeyed a start or a stop that this state knows nothing of.
    pub fn is_behind(&self, shim: &ShimState) -> bool {
        let was_stopped = shim.signalled && matches!(shim.outcome, Some(ExecutionOutcome::Exited { .. }));
        let is_meant_to_run = self.phase == TaskPhase::Launched { stop: None };
        shim.execution > self.execution || (shim.execution == self.execution && was_stopped && is_meant_to_run)
    }

    /// Takes over the execution of a shim that it is behind, only to stop it in its turn.
    pub fn adopt_execution(&mut self, shim: &ShimState, message: &str, now: Now) {
        self.wait(None);
        self.execution = shim.execution;
        self.phase = TaskPhase::Launched { stop: None };
        if shim.outcome.is_some() {
            self.stop(StopCause::Kill, Millis(0), message, now);
        }
    }

    /// Sets the reason and the message in its status.
    pub fn explain(&mut self, reason: TaskReason, message: &str) {
        self.status.reason = reason;
        self.status.message = excerpt(message, MESSAGE_LIMIT);
    }

    fn record_event(&mut self, reason: TaskEventReason, message: &str, now: Now) {
        let events = &mut self.status.events;
        let number = events.last().map_or(1, |event| event.number.saturating_add(1));
        let message = excerpt(message, MESSAGE_LIMIT);
        events.push(TaskEvent { number, time: now.wall, reason, message });
        events.drain(..events.len().saturating_sub(EVENT_LIMIT));
    }

    pub fn launch(&mut self, plan: &TaskPlan, now: Moment) {
        self.execution += 1;
        self.changes = 0;
        self.phase = TaskPhase::Launched { stop: None };
        self.cycle.times_out_at = self.cycle.times_out_at.or(plan.timeout.map(|timeout| now + timeout));
        self.explain(TaskReason::Unset, "");
    }

    /// Notes that the shim has spawned the process. The task has started, unless it has a `postStart` hook.
    pub fn confirm_spawn(&mut self, plan: &TaskPlan, now: Now) {
        if plan.post_start.is_none() {
            self.confirm_start(now);
        } else if self.post_start_at.is_none() {
            self.post_start_at = Some(now.moment);
            if self.phase == (TaskPhase::Launched { stop: None }) {
                self.explain(TaskReason::PostStartHook, "waits for its postStart hook to end");
            }
        }
    }

    pub fn confirm_start(&mut self, now: Now) {
        if self.post_start_at.take().is_some() {
            self.explain(TaskReason::Unset, "");
        }
        self.cycle.started = true;
        self.status.state = TaskState::Running;
        self.status.started_at = Some(now.wall);
        self.record_event(TaskEventReason::Started, "", now);
    }

    /// Begins to stop the current execution, if there is one. A signal that is already due is never put off.
    pub fn stop(&mut self, cause: StopCause, delay: Millis, message: &str, now: Now) {
        let TaskPhase::Launched { stop } = &mut self.phase else { return };
        let signal_at = now.moment + delay;
        let is_new_cause = stop.as_ref().is_none_or(|stop| cause > stop.cause);
        if stop.is_none() {
            // Its postStart hook no longer matters.
            self.awaited_hook.0 = None;
        }
        let stop = stop.get_or_insert(Stop { cause, signal_at, kill_at: None, pre_stop_at: None, kill_timeout: None });
        stop.cause = stop.cause.max(cause);
        stop.signal_at = stop.signal_at.min(signal_at);
        self.monitors.clear();
        if is_new_cause {
            let (reason, event) = match cause {
                StopCause::Unhealthy => (TaskReason::Unhealthy, TaskEventReason::Unhealthy),
                _ => (TaskReason::Killing, TaskEventReason::Killing),
            };
            self.explain(reason, message);
            self.record_event(event, message, now);
        }
    }

    /// Takes back a stop that would only have led to a restart, unless its `preStop` hook may have ended the task.
    pub fn cancel_restart(&mut self) {
        if let TaskPhase::Launched { stop: Some(stop) } = &self.phase
            && stop.cause <= StopCause::Restart
            && stop.pre_stop_at.is_none()
        {
            self.phase = TaskPhase::Launched { stop: None };
        }
    }

    /// Records a signal that the shim has sent for `onChange`, or begins the restart that it asks for.
    pub fn take_change(&mut self, plan: &TaskPlan, change: Change, now: Now) {
        let Some(entry) = plan.on_change.get(change.entry).filter(|_| change.number > self.changes) else { return };
        self.changes = change.number;
        let what = format!("{} has changed", entry.path);
        match &entry.signal {
            Some(signal) => self.record_event(TaskEventReason::Signalled, &format!("{signal}, since {what}"), now),
            None => self.stop(StopCause::Restart, plan.shutdown_delay, &what, now),
        }
    }

    /// Acts on its timeout, on the end of its shutdown delay, and on a `preStop` hook that has had its time.
    pub fn advance_timers(&mut self, plan: &TaskPlan, deadlines: &mut Deadlines) {
        let is_being_killed =
            matches!(&self.phase, TaskPhase::Launched { stop: Some(stop) } if stop.cause >= StopCause::Kill);
        if self.phase != TaskPhase::Over
            && !is_being_killed
            && self.cycle.times_out_at.is_some_and(|at| deadlines.reached(at))
        {
            let message = timeout_message(plan);
            if self.is_waiting() {
                self.finish(TaskOutcome::Failed, TaskReason::TimedOut, &message, deadlines.now);
            }
            self.stop(StopCause::Timeout, Millis(0), &message, deadlines.now);
        }
        let was_spawned = self.status.state == TaskState::Running || self.post_start_at.is_some();
        if let TaskPhase::Launched { stop: Some(stop) } = &mut self.phase
            && stop.kill_at.is_none()
            && deadlines.reached(stop.signal_at)
        {
            let (now, timeout) = (deadlines.now, stop.kill_timeout(plan));
            if plan.pre_stop.is_none() || !was_spawned || timeout == Millis(0) {
                stop.kill_at = Some(now.moment + timeout);
            } else if deadlines.reached(*stop.pre_stop_at.get_or_insert(now.moment) + timeout) {
                self.end_pre_stop(plan, Some(&format!("did not end within {timeout}")), now);
            }
        }
    }

    /// Goes on from its `preStop` hook to its signal, whether or not the hook failed.
    pub fn end_pre_stop(&mut self, plan: &TaskPlan, failure: Option<&str>, now: Now) {
        let TaskPhase::Launched { stop: Some(stop) } = &mut self.phase else { return };
        let deadline = stop.pre_stop_at.unwrap_or(now.moment) + stop.kill_timeout(plan);
        stop.kill_at = Some(deadline.max(now.moment + TIME_AFTER_PRE_STOP));
        self.awaited_hook.0 = None;
        if let Some(why) = failure {
            self.record_event(TaskEventReason::FailedPreStopHook, why, now);
        }
    }

    /// Judges the end of the current execution. `None` means that its shim died.
    pub fn end_execution(
        &mut self,
        outcome: Option<&ExecutionOutcome>,
        plan: &TaskPlan,
        kind: AllocationType,
        now: Now,
    ) {
        let TaskPhase::Launched { stop } = &self.phase else { return };
        let cause = stop.as_ref().map(|stop| stop.cause);
        let (code, reason, message) = describe(outcome);
        let was_spawned = !matches!(outcome, Some(ExecutionOutcome::Withheld | ExecutionOutcome::StartFailed { .. }));
        let has_succeeded = cause.is_none() && code == Some(0) && plan.role.is_meant_to_end(kind);
        if self.progress() == Progress::Starting && was_spawned && (plan.post_start.is_none() || has_succeeded) {
            self.confirm_start(now);
        }
        let was_in_post_start = self.post_start_at.take().is_some();
        self.awaited_hook.0 = None;
        if code.is_some() {
            self.status.exit_code = code;
            self.record_event(TaskEventReason::Exited, &message, now);
        }
        let stopped_because = self.status.message.clone();
        match (cause, outcome) {
            (Some(StopCause::Timeout), _) => {
                self.finish(TaskOutcome::Failed, TaskReason::TimedOut, &timeout_message(plan), now)
            }
            (Some(StopCause::Kill), _) => self.cancel(&stopped_because, now),
            (_, Some(ExecutionOutcome::Halted { .. })) if plan.role != TaskRole::Poststop => self.cancel(&message, now),
            (_, Some(ExecutionOutcome::Halted { .. })) => self.finish(TaskOutcome::Failed, reason, &message, now),
            (_, Some(ExecutionOutcome::Withheld)) => self.wait(None),
            (Some(StopCause::Restart), _) if stopped_because == RESTART_REQUESTED => {
                self.restart(Millis(0), "on request", now)
            }
            // The controller takes what follows a colon in this message for the cause of a crash.
            (Some(StopCause::Restart), _) => {
                self.restart(Millis(0), &format!("since {}", stopped_because.replace(": ", " ")), now)
            }
            (Some(StopCause::Unhealthy), _) if was_in_post_start => {
                self.retry(plan, TaskReason::PostStartHookError, &stopped_because, now)
            }
            (Some(StopCause::Unhealthy), _) => self.retry(plan, TaskReason::Unhealthy, &stopped_because, now),
            (None, Some(ExecutionOutcome::StartFailed { retry: false, .. })) => {
                self.finish(TaskOutcome::Failed, reason, &message, now)
            }
            (None, _) if code != Some(0) => self.retry(plan, reason, &message, now),
            (None, _) if has_succeeded => self.finish(TaskOutcome::Succeeded, TaskReason::Completed, "", now),
            (None, _) => self.retry(plan, reason, "exited with code 0, but is meant to keep running", now),
        }
    }

    fn retry(&mut self, plan: &TaskPlan, reason: TaskReason, message: &str, now: Now) {
        match self.attempts.spend(&plan.settings.restart, now.moment) {
            Some(wait) => self.restart(wait, &format!("after a delay of {wait}: {message}"), now),
            None => self.finish(TaskOutcome::Failed, reason, &format!("{message}; no restart attempts are left"), now),
        }
    }

    /// Decides on another execution, after `wait`.
    pub fn restart(&mut self, wait: Millis, message: &str, now: Now) {
        self.status.restarts = self.status.restarts.saturating_add(1);
        self.wait(Some(now.moment + wait));
        self.explain(TaskReason::RestartDelay, &format!("restarts {message}"));
        self.record_event(TaskEventReason::Restarting, message, now);
    }

    fn wait(&mut self, not_before: Option<Moment>) {
        self.phase = TaskPhase::Waiting { not_before };
        (self.post_start_at, self.awaited_hook.0) = (None, None);
        self.monitors.clear();
        self.status.state = TaskState::Waiting;
        self.status.outcome = None;
        self.status.finished_at = None;
    }

    /// Ends the task through no fault of its own.
    pub fn cancel(&mut self, message: &str, now: Now) {
        let has_run = self.cycle.started || self.status.exit_code.is_some();
        let outcome = if has_run { TaskOutcome::Killed } else { TaskOutcome::Skipped };
        self.finish(outcome, TaskReason::Stopped, message, now);
    }

    pub fn finish(&mut self, outcome: TaskOutcome, reason: TaskReason, message: &str, now: Now) {
        self.phase = TaskPhase::Over;
        self.monitors.clear();
        self.status.state = TaskState::Terminated;
        self.status.outcome = Some(outcome);
        self.status.finished_at = Some(now.wall);
        self.explain(reason, message);
        self.record_event(outcome.into(), message, now);
    }
}

fn timeout_message(plan: &TaskPlan) -> String {
    format!("did not finish within its timeout of {}", plan.timeout.unwrap_or_default())
}

/// The exit code, the reason and the message for the end of an execution.
fn describe(outcome: Option<&ExecutionOutcome>) -> (Option<i32>, TaskReason, String) {
    const SIGKILLED: i32 = 137;
    match outcome {
        None => (Some(SIGKILLED), TaskReason::ContainerDied, "its container died".into()),
        Some(ExecutionOutcome::Exited { code, oom: true }) => {
            (Some(*code), TaskReason::OOMKilled, "ran out of memory".into())
        }
        Some(ExecutionOutcome::Exited { code, .. }) => {
            (Some(*code), TaskReason::Error, format!("exited with code {code}"))
        }
        Some(ExecutionOutcome::StartFailed { code, message, .. }) => {
            (Some(*code), TaskReason::StartFailed, message.clone())
        }
        Some(ExecutionOutcome::Halted { code }) => {
            (Some(*code), TaskReason::Halted, "was stopped by its shim, at a deadline".into())
        }
        Some(ExecutionOutcome::Withheld) => (None, TaskReason::Unset, String::new()),
    }
}
