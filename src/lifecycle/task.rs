//! One task: its executions, and what the end of one means.

use serde::{Deserialize, Serialize};

use super::attempts::Attempts;
use super::monitor::CheckMonitor;
use super::shim_presence::ShimPresence;
use super::stage::Progress;
use super::unsaved::Unsaved;
use crate::base::{Deadlines, Millis, Moment, Now, excerpt};
use crate::protocol::{
    AllocationType, CheckMode, CheckState, EVENT_LIMIT, ExecutionOutcome, MESSAGE_LIMIT, ShimState, TaskEvent,
    TaskEventReason, TaskOutcome, TaskPlan, TaskReason, TaskRole, TaskState, TaskStatus,
};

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
    #[serde(skip)]
    pub shim: Unsaved<ShimPresence>,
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
            shim: Unsaved::default(),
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
        let passes = |index| {
            self.monitors.get(index).is_some_and(|monitor: &CheckMonitor| monitor.status.state == CheckState::Passing)
        };
        let mut checks = plan.settings.checks.iter().enumerate();
        self.is_serving() && checks.all(|(index, check)| check.mode == CheckMode::Readiness || passes(index))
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
        self.phase = TaskPhase::Launched { stop: None };
        self.cycle.times_out_at = self.cycle.times_out_at.or(plan.timeout.map(|timeout| now + timeout));
        self.explain(TaskReason::Unset, "");
    }

    /// Notes that the shim has spawned the process.
    pub fn confirm_start(&mut self, now: Now) {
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
        let stop = stop.get_or_insert(Stop { cause, signal_at, kill_at: None });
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

    /// Takes back a stop that would only have led to a restart.
    pub fn cancel_restart(&mut self) {
        if matches!(&self.phase, TaskPhase::Launched { stop: Some(stop) } if stop.cause <= StopCause::Restart) {
            self.phase = TaskPhase::Launched { stop: None };
        }
    }

    /// Acts on its timeout, and on the end of its shutdown delay.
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
        if let TaskPhase::Launched { stop: Some(stop) } = &mut self.phase
            && stop.kill_at.is_none()
            && deadlines.reached(stop.signal_at)
        {
            stop.kill_at = Some(deadlines.now.moment + plan.kill_timeout);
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
        if !matches!(outcome, Some(ExecutionOutcome::Withheld | ExecutionOutcome::StartFailed { .. }))
            && self.progress() == Progress::Starting
        {
            self.confirm_start(now);
        }
        let (code, reason, message) = describe(outcome);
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
            (Some(StopCause::Restart), _) => self.restart(Millis(0), "on request", now),
            (Some(StopCause::Unhealthy), _) => self.retry(plan, TaskReason::Unhealthy, &stopped_because, now),
            (None, Some(ExecutionOutcome::StartFailed { retry: false, .. })) => {
                self.finish(TaskOutcome::Failed, reason, &message, now)
            }
            (None, _) if code != Some(0) => self.retry(plan, reason, &message, now),
            (None, _) if plan.role.is_meant_to_end(kind) => {
                self.finish(TaskOutcome::Succeeded, TaskReason::Completed, "", now)
            }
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
