//! What holds a waiting task back, and its start once nothing does.

use super::Lifecycle;
use super::attempts::Attempts;
use super::stage::{Progress, Stage};
use super::task::{Link, Step};
use crate::base::{Deadlines, Millis};
use crate::protocol::{After, Milestone, TaskOutcome, TaskReason, TaskRole};

/// The kubelet starts containers one by one. Tasks that are due together wait this long for each other's.
const PEER_WAIT: Millis = Millis::seconds(10);
/// How long a poststop waits for its container when that is unlikely to come, or there is nothing to clean up.
const POSTSTOP_WAIT: Millis = Millis::seconds(15);

enum Hold {
    /// With a reason and a message for the task's status.
    Wait(TaskReason, String),
    RestartDelay,
    Fail(TaskReason, String),
    Skip(&'static str),
}

impl Lifecycle {
    /// Returns whether a task has ended, which may change everything else.
    pub(super) fn start_tasks(&mut self, deadlines: &mut Deadlines) -> bool {
        let now = deadlines.now;
        let mut due = Vec::new();
        for index in 0..self.state.tasks.len() {
            let Step::Waiting { not_before } = self.state.tasks[index].step else { continue };
            let delayed = not_before.is_some_and(|at| !deadlines.reached(at));
            let hold = self.hold(index, delayed, deadlines).or_else(|| {
                due.push(index);
                self.container_hold(index, deadlines)
            });
            let task = &mut self.state.tasks[index];
            match hold {
                None | Some(Hold::RestartDelay) => {}
                Some(Hold::Wait(reason, message)) => task.explain(reason, &message),
                Some(Hold::Fail(reason, message)) => task.finish(TaskOutcome::Failed, reason, &message, now),
                Some(Hold::Skip(message)) => task.dismiss(message, now),
            }
            if task.step == Step::Over {
                return true;
            }
        }
        if self.state.tasks.iter().all(|task| task.run == 0) && !due.is_empty() {
            // Time spent waiting for the first containers is no part of a restart interval.
            self.state.tasks.iter_mut().for_each(|task| task.attempts = Attempts::new(now.moment));
        }
        let tasks = &self.state.tasks;
        let (present, absent): (Vec<_>, Vec<_>) = due.iter().partition(|&&it| tasks[it].link.0 == Link::Connected);
        let peer_is_coming = absent.iter().any(|&it: &usize| tasks[it].link.0 == Link::NeverSeen);
        for index in present {
            let task = &mut self.state.tasks[index];
            let due_at = task.round.due_at.unwrap_or(now.moment);
            if peer_is_coming && !task.round.started && !deadlines.reached(due_at + PEER_WAIT) {
                task.explain(TaskReason::Container, "waits for the other containers of its stage");
            } else if let Some(permit) = self.state.permit.as_mut().filter(|permit| !permit.was_granted()) {
                permit.ask(now.moment);
                permit.advance(deadlines);
                task.explain(TaskReason::Heartbeat, "waits for the pod's first heartbeat");
            } else {
                task.launch(&self.plan.tasks[index], now.moment);
                task.advance_timers(&self.plan.tasks[index], deadlines);
            }
        }
        false
    }

    fn hold(&self, index: usize, delayed: bool, deadlines: &mut Deadlines) -> Option<Hold> {
        let (plan, task) = (&self.plan.tasks[index], &self.state.tasks[index]);
        if !self.state.stage.permits(plan.role) {
            return Some(Hold::Wait(TaskReason::Stage, self.stage_message(plan.role)));
        }
        if self.state.abandoned {
            return Some(Hold::Skip("the pod can start nothing more"));
        }
        if let Some(permit) = self.state.permit.as_ref().filter(|permit| permit.has_lapsed()) {
            let within_grace = permit.fence(true).is_some_and(|fence| !deadlines.reached(fence.start_by));
            if plan.role != TaskRole::Poststop || !within_grace {
                return Some(Hold::Skip("the pod had lost its heartbeat"));
            }
        }
        if delayed {
            return Some(Hold::RestartDelay);
        }
        if task.round.started {
            return None;
        }
        let holds = || plan.after.iter().filter_map(|after| self.after_hold(after));
        if let Some(hold) = holds().find(|hold| matches!(hold, Hold::Fail(..))).or_else(|| holds().next()) {
            return Some(hold);
        }
        if !plan.has_wait_for || self.state.open_gates.contains(&plan.name) {
            return None;
        }
        Some(match self.state.failed_gates.get(&plan.name) {
            Some(message) => Hold::Fail(TaskReason::GateFailed, message.clone()),
            None => Hold::Wait(TaskReason::Gates, "waits for its gates".into()),
        })
    }

    fn stage_message(&self, role: TaskRole) -> String {
        let stage = self.state.stage;
        match (role, stage) {
            (TaskRole::Poststop, _) => "runs when the other tasks have ended".into(),
            (_, Stage::Init) => "waits for every task to stop, to restart them all".into(),
            (TaskRole::Main, _) => {
                let holders = self.tasks().filter(|(plan, task)| stage.is_held_by(plan.role, task.progress()));
                format!(
                    "waits for prestart: {}",
                    holders.map(|(it, _)| it.name.as_str()).collect::<Vec<_>>().join(", ")
                )
            }
            _ => "waits for the main tasks to start".into(),
        }
    }

    fn after_hold(&self, after: &After) -> Option<Hold> {
        let (plan, task) = self.tasks().find(|(plan, _)| plan.name == after.task)?;
        let succeeded = task.status.outcome == Some(TaskOutcome::Succeeded);
        let (holds, goal) = match after.state {
            Milestone::Started => (task.round.started, "start"),
            Milestone::Healthy => (task.is_healthy(plan) || (succeeded && task.round.was_healthy), "be healthy"),
            Milestone::Succeeded => (succeeded, "succeed"),
        };
        let name = &after.task;
        match task.progress() {
            _ if holds => None,
            Progress::Ended | Progress::Failed => {
                Some(Hold::Fail(TaskReason::DependencyFailed, format!("needed {name} to {goal}, but {name} has ended")))
            }
            _ => Some(Hold::Wait(TaskReason::After, format!("waits for {name} to {goal}"))),
        }
    }

    fn container_hold(&mut self, index: usize, deadlines: &mut Deadlines) -> Option<Hold> {
        let nothing_ran = self.state.tasks.iter().all(|task| task.run == 0);
        let (plan, task) = (&self.plan.tasks[index], &mut self.state.tasks[index]);
        let due_at = *task.round.due_at.get_or_insert(deadlines.now.moment);
        let is_poststop = plan.role == TaskRole::Poststop;
        if is_poststop && task.round.times_out_at.is_none() {
            // Its timeout bounds the whole stop, so it covers this wait too.
            task.round.times_out_at = plan.timeout.map(|timeout| due_at + timeout);
            task.round.times_out_at.map(|at| deadlines.reached(at));
        }
        match task.link.0 {
            Link::Connected => None,
            Link::NeverSeen if let Some(why) = self.state.dead_containers.get(&plan.name) => {
                Some(Hold::Fail(TaskReason::ContainerDied, why.clone()))
            }
            Link::Dead if self.state.terminating => Some(Hold::Skip("its container ended with the pod")),
            Link::Dead if !self.plan.shims_return => {
                Some(Hold::Fail(TaskReason::ContainerDied, "its container died".into()))
            }
            Link::NeverSeen
                if is_poststop
                    && (self.state.terminating || nothing_ran)
                    && deadlines.reached(due_at + POSTSTOP_WAIT) =>
            {
                Some(Hold::Skip("its container never started"))
            }
            _ => Some(Hold::Wait(TaskReason::Container, "waits for its container to start".into())),
        }
    }
}
