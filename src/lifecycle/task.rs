//! One task: its runs, and what the end of a run means.

use serde::{Deserialize, Serialize};

use super::Unsaved;
use super::attempts::Attempts;
use super::observer::Observer;
use super::stage::Progress;
use crate::base::{Deadlines, Millis, Moment, Now, excerpt};
use crate::protocol::{
    AllocationType, CheckMode, CheckState, EVENT_LIMIT, ExecutionOutcome, MESSAGE_LIMIT, TaskEvent, TaskEventReason,
    TaskOutcome, TaskPlan, TaskReason, TaskRole, TaskState, TaskStatus,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    /// What the report says, less the checks.
    pub status: TaskStatus,
    pub step: Step,
    /// The number of its last run; 0 for none.
    pub run: u32,
    /// The shim that was last heard from.
    pub instance: Option<u64>,
    /// Since the pod began, or since the last restart of all tasks.
    pub round: Round,
    pub attempts: Attempts,
    /// One for each check, in their order, while the task runs and is not being stopped.
    pub observers: Vec<Observer>,
    #[serde(skip)]
    pub link: Unsaved<Link>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Round {
    /// When nothing but containers was left to hold back its first start.
    pub due_at: Option<Moment>,
    pub started: bool,
    pub was_healthy: bool,
    pub times_out_at: Option<Moment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Step {
    Waiting { not_before: Option<Moment> },
    Launched { stop: Option<Stop> },
    Over,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stop {
    pub why: Why,
    pub signal_at: Moment,
    /// Set once the signal is due.
    pub kill_at: Option<Moment>,
}

/// Why a run is stopped. A later variant overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Why {
    Unhealthy,
    Restart,
    Kill,
    Timeout,
}

/// The supervisor's contact with the task's shim.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Link {
    #[default]
    NeverSeen,
    Connected,
    /// The supervisor has restarted, and a live shim will be back before the ticks run out.
    Expected {
        next_tick: Moment,
        ticks_left: u32,
    },
    Dead,
}

impl Link {
    /// The wait is counted in ticks, so that time in which the supervisor was frozen, and could not listen, counts
    /// as one.
    const TICK: Millis = Millis::seconds(1);
    const TICKS: u32 = 10;

    pub fn expected(now: Moment) -> Self {
        Self::Expected { next_tick: now + Self::TICK, ticks_left: Self::TICKS }
    }

    /// Whether an expected shim has had its time.
    pub fn is_overdue(&mut self, deadlines: &mut Deadlines) -> bool {
        let Self::Expected { next_tick, ticks_left } = self else { return false };
        while *ticks_left > 0 && deadlines.reached(*next_tick) {
            (*next_tick, *ticks_left) = (deadlines.now.moment + Self::TICK, *ticks_left - 1);
        }
        *ticks_left == 0
    }
}

impl Task {
    pub fn new(plan: &TaskPlan, now: Moment) -> Self {
        Self {
            status: TaskStatus { name: plan.name.clone(), ..TaskStatus::default() },
            step: Step::Waiting { not_before: None },
            run: 0,
            instance: None,
            round: Round::default(),
            attempts: Attempts::new(now),
            observers: Vec::new(),
            link: Unsaved::default(),
        }
    }

    pub fn progress(&self) -> Progress {
        match self.step {
            Step::Waiting { .. } => Progress::Waiting,
            Step::Launched { .. } if self.status.state == TaskState::Running => Progress::Running,
            Step::Launched { .. } => Progress::Starting,
            Step::Over if self.status.outcome == Some(TaskOutcome::Failed) => Progress::Failed,
            Step::Over => Progress::Ended,
        }
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.step, Step::Waiting { .. })
    }

    pub fn is_launched(&self) -> bool {
        matches!(self.step, Step::Launched { .. })
    }

    /// Running, and not being stopped.
    pub fn is_serving(&self) -> bool {
        self.step == Step::Launched { stop: None } && self.status.state == TaskState::Running
    }

    pub fn is_healthy(&self, plan: &TaskPlan) -> bool {
        let passes =
            |index| self.observers.get(index).is_some_and(|it: &Observer| it.status.state == CheckState::Passing);
        let mut checks = plan.settings.checks.iter().enumerate();
        self.is_serving() && checks.all(|(index, check)| check.mode == CheckMode::Readiness || passes(index))
    }

    pub fn explain(&mut self, reason: TaskReason, message: &str) {
        self.status.reason = reason;
        self.status.message = excerpt(message, MESSAGE_LIMIT);
    }

    pub fn record(&mut self, reason: TaskEventReason, message: &str, now: Now) {
        let events = &mut self.status.events;
        let number = events.last().map_or(1, |event| event.number.saturating_add(1));
        let message = excerpt(message, MESSAGE_LIMIT);
        events.push(TaskEvent { number, time: now.wall, reason, message });
        events.drain(..events.len().saturating_sub(EVENT_LIMIT));
    }

    pub fn launch(&mut self, plan: &TaskPlan, now: Moment) {
        self.run += 1;
        self.step = Step::Launched { stop: None };
        self.round.times_out_at = self.round.times_out_at.or(plan.timeout.map(|timeout| now + timeout));
        self.explain(TaskReason::Unset, "");
    }

    /// The shim has spawned the run.
    pub fn confirm(&mut self, now: Now) {
        self.round.started = true;
        self.status.state = TaskState::Running;
        self.status.started_at = Some(now.wall);
        self.record(TaskEventReason::Started, "", now);
    }

    /// Begins to stop the current run, if there is one. A signal that is already due is never put off.
    pub fn stop(&mut self, why: Why, delay: Millis, message: &str, now: Now) {
        let Step::Launched { stop } = &mut self.step else { return };
        let signal_at = now.moment + delay;
        let is_news = stop.as_ref().is_none_or(|stop| why > stop.why);
        let stop = stop.get_or_insert(Stop { why, signal_at, kill_at: None });
        stop.why = stop.why.max(why);
        stop.signal_at = stop.signal_at.min(signal_at);
        self.observers.clear();
        if is_news {
            let (reason, event) = match why {
                Why::Unhealthy => (TaskReason::Unhealthy, TaskEventReason::Unhealthy),
                _ => (TaskReason::Killing, TaskEventReason::Killing),
            };
            self.explain(reason, message);
            self.record(event, message, now);
        }
    }

    pub fn call_off_restart(&mut self) {
        if let Step::Launched { stop } = &mut self.step {
            stop.take_if(|stop| stop.why <= Why::Restart);
        }
    }

    pub fn advance_timers(&mut self, plan: &TaskPlan, deadlines: &mut Deadlines) {
        let is_being_killed = matches!(&self.step, Step::Launched { stop: Some(stop) } if stop.why >= Why::Kill);
        if self.step != Step::Over
            && !is_being_killed
            && self.round.times_out_at.is_some_and(|at| deadlines.reached(at))
        {
            let message = timeout_message(plan);
            if self.is_waiting() {
                self.finish(TaskOutcome::Failed, TaskReason::TimedOut, &message, deadlines.now);
            }
            self.stop(Why::Timeout, Millis(0), &message, deadlines.now);
        }
        if let Step::Launched { stop: Some(stop) } = &mut self.step
            && stop.kill_at.is_none()
            && deadlines.reached(stop.signal_at)
        {
            stop.kill_at = Some(deadlines.now.moment + plan.kill_timeout);
        }
    }

    /// Judges the end of the current run. `None` means that its shim died.
    pub fn end_run(&mut self, end: Option<&ExecutionOutcome>, plan: &TaskPlan, kind: AllocationType, now: Now) {
        let Step::Launched { stop } = &self.step else { return };
        let why = stop.as_ref().map(|stop| stop.why);
        if !matches!(end, Some(ExecutionOutcome::Withheld | ExecutionOutcome::StartFailed { .. }))
            && self.progress() == Progress::Starting
        {
            self.confirm(now);
        }
        let (code, reason, what) = describe(end);
        if code.is_some() {
            self.status.exit_code = code;
            self.record(TaskEventReason::Exited, &what, now);
        }
        let stopped_because = self.status.message.clone();
        match (why, end) {
            (Some(Why::Timeout), _) => {
                self.finish(TaskOutcome::Failed, TaskReason::TimedOut, &timeout_message(plan), now)
            }
            (Some(Why::Kill), _) => self.dismiss(&stopped_because, now),
            (_, Some(ExecutionOutcome::Halted { .. })) if plan.role != TaskRole::Poststop => self.dismiss(&what, now),
            (_, Some(ExecutionOutcome::Halted { .. })) => self.finish(TaskOutcome::Failed, reason, &what, now),
            (_, Some(ExecutionOutcome::Withheld)) => self.wait(None),
            (Some(Why::Restart), _) => self.restart(Millis(0), "on request", now),
            (Some(Why::Unhealthy), _) => self.retry(plan, TaskReason::Unhealthy, &stopped_because, now),
            (None, Some(ExecutionOutcome::StartFailed { retry: false, .. })) => {
                self.finish(TaskOutcome::Failed, reason, &what, now)
            }
            (None, _) if code != Some(0) => self.retry(plan, reason, &what, now),
            (None, _) if plan.role.is_meant_to_end(kind) => {
                self.finish(TaskOutcome::Succeeded, TaskReason::Completed, "", now)
            }
            (None, _) => self.retry(plan, reason, "exited with code 0, but is meant to keep running", now),
        }
    }

    fn retry(&mut self, plan: &TaskPlan, reason: TaskReason, what: &str, now: Now) {
        match self.attempts.spend(&plan.settings.restart, now.moment) {
            Some(wait) => self.restart(wait, &format!("after a delay of {wait}: {what}"), now),
            None => self.finish(TaskOutcome::Failed, reason, &format!("{what}; no restart attempts are left"), now),
        }
    }

    /// Decides on another run, after `wait`.
    pub fn restart(&mut self, wait: Millis, message: &str, now: Now) {
        self.status.restarts = self.status.restarts.saturating_add(1);
        self.wait(Some(now.moment + wait));
        self.explain(TaskReason::RestartDelay, &format!("restarts {message}"));
        self.record(TaskEventReason::Restarting, message, now);
    }

    pub fn wait(&mut self, not_before: Option<Moment>) {
        self.step = Step::Waiting { not_before };
        self.observers.clear();
        self.status.state = TaskState::Waiting;
        self.status.outcome = None;
        self.status.finished_at = None;
    }

    /// Ends the task through no fault of its own.
    pub fn dismiss(&mut self, message: &str, now: Now) {
        let has_run = self.round.started || self.status.exit_code.is_some();
        self.finish(
            if has_run { TaskOutcome::Killed } else { TaskOutcome::Skipped },
            TaskReason::Stopped,
            message,
            now,
        );
    }

    pub fn finish(&mut self, outcome: TaskOutcome, reason: TaskReason, message: &str, now: Now) {
        self.step = Step::Over;
        self.observers.clear();
        self.status.state = TaskState::Terminated;
        self.status.outcome = Some(outcome);
        self.status.finished_at = Some(now.wall);
        self.explain(reason, message);
        self.record(outcome.into(), message, now);
    }
}

fn timeout_message(plan: &TaskPlan) -> String {
    format!("did not finish within its timeout of {}", plan.timeout.unwrap_or_default())
}

/// The exit code, a reason and a sentence.
fn describe(end: Option<&ExecutionOutcome>) -> (Option<i32>, TaskReason, String) {
    const SIGKILLED: i32 = 137;
    match end {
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
