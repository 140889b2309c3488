//! What blocks a waiting task, and its start once nothing does.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::zip;

use super::attempts::Attempts;
use super::shim_presence::ShimPresence;
use super::stage::{Progress, Stage};
use super::task::{Task, TaskPhase};
use crate::base::{Deadlines, Millis, Moment};
use crate::fence::Permit;
use crate::protocol::{After, Milestone, Plan, TaskOutcome, TaskPlan, TaskReason, TaskRole};

/// How long tasks that are due together wait for each other's containers, which the kubelet starts one by one.
const PEER_WAIT: Millis = Millis::seconds(10);
/// How long a poststop waits for its container when that is unlikely to come, or there is nothing to clean up.
const POSTSTOP_WAIT: Millis = Millis::seconds(15);

/// The facts about the pod on which a start depends, and which it does not change.
pub struct PodFacts<'a> {
    pub plan: &'a Plan,
    pub stage: Stage,
    pub is_abandoned: bool,
    pub is_terminating: bool,
    pub open_gates: &'a BTreeSet<String>,
    pub failed_gates: &'a BTreeMap<String, String>,
    pub dead_containers: &'a BTreeMap<String, String>,
}

#[derive(PartialEq)]
pub enum StartOutcome {
    /// Every task that can start has started.
    Settled,
    /// A task has ended where it waited, which may change everything else. Nothing was started.
    TaskEnded,
}

/// Why a task does not start. The reasons and messages are for its status.
enum Blocker {
    Wait(TaskReason, String),
    RestartDelay,
    Fail(TaskReason, String),
    Skip(&'static str),
}

pub fn start_tasks(
    pod: &PodFacts,
    tasks: &mut [Task],
    permit: Option<&mut Permit>,
    deadlines: &mut Deadlines,
) -> StartOutcome {
    let now = deadlines.now;
    let has_any_run = tasks.iter().any(|task| task.execution > 0);
    // The tasks that need nothing more than a container.
    let mut due = Vec::new();
    for (index, plan) in pod.plan.tasks.iter().enumerate() {
        let TaskPhase::Waiting { not_before } = tasks[index].phase else { continue };
        let mut blocker = blocker(pod, tasks, index, not_before, permit.as_deref(), deadlines);
        let task = &mut tasks[index];
        if blocker.is_none() {
            due.push(index);
            let due_at = mark_due(plan, task, deadlines);
            let may_never_come = plan.role == TaskRole::Poststop && (pod.is_terminating || !has_any_run);
            let give_up_at = may_never_come.then(|| due_at + POSTSTOP_WAIT);
            blocker = container_blocker(pod, task, give_up_at, deadlines);
        }
        match blocker {
            None | Some(Blocker::RestartDelay) => {}
            Some(Blocker::Wait(reason, message)) => task.explain(reason, &message),
            Some(Blocker::Fail(reason, message)) => task.finish(TaskOutcome::Failed, reason, &message, now),
            Some(Blocker::Skip(message)) => task.cancel(message, now),
        }
        if task.phase == TaskPhase::Over {
            return StartOutcome::TaskEnded;
        }
    }
    if !has_any_run && !due.is_empty() {
        // Time spent waiting for the first containers is no part of a restart interval.
        for task in &mut *tasks {
            task.attempts = Attempts::new(now.moment);
        }
    }
    launch_due(pod, tasks, &due, permit, deadlines);
    StartOutcome::Settled
}

/// Launches the tasks at the indices in `due` whose shims are there, unless they wait for a peer or the first permit.
fn launch_due(
    pod: &PodFacts,
    tasks: &mut [Task],
    due: &[usize],
    mut permit: Option<&mut Permit>,
    deadlines: &mut Deadlines,
) {
    let now = deadlines.now.moment;
    let is_peer_coming = due.iter().any(|&index| tasks[index].shim.0 == ShimPresence::NeverSeen);
    for &index in due {
        let (plan, task) = (&pod.plan.tasks[index], &mut tasks[index]);
        if task.shim.0 != ShimPresence::Connected || (task.shim_signal.0.is_some() && !pod.is_terminating) {
            continue;
        }
        let due_at = task.cycle.due_at.unwrap_or(now);
        if is_peer_coming && !task.cycle.started && !deadlines.reached(due_at + PEER_WAIT) {
            task.explain(TaskReason::Container, "waits for the other containers of its stage");
        } else if let Some(permit) = &mut permit
            && !permit.was_granted()
        {
            permit.ask(now);
            permit.advance(deadlines);
            task.explain(TaskReason::Heartbeat, "waits for the pod's first heartbeat");
        } else {
            task.launch(plan, now);
            task.advance_timers(plan, deadlines);
        }
    }
}

/// What blocks the task at `index`, apart from its container.
fn blocker(
    pod: &PodFacts,
    tasks: &[Task],
    index: usize,
    not_before: Option<Moment>,
    permit: Option<&Permit>,
    deadlines: &mut Deadlines,
) -> Option<Blocker> {
    let plan = &pod.plan.tasks[index];
    let is_delayed = not_before.is_some_and(|at| !deadlines.reached(at));
    if !pod.stage.permits(plan.role) {
        return Some(Blocker::Wait(TaskReason::Stage, stage_message(pod, tasks, plan.role)));
    }
    if pod.is_abandoned {
        return Some(Blocker::Skip("the pod can start nothing more"));
    }
    if let Some(permit) = permit
        && permit.has_lapsed()
    {
        let is_within_grace = permit.poststop_fence().is_some_and(|fence| !deadlines.reached(fence.start_by));
        if plan.role != TaskRole::Poststop || !is_within_grace {
            return Some(Blocker::Skip("the pod had lost its heartbeat"));
        }
    }
    if is_delayed {
        return Some(Blocker::RestartDelay);
    }
    // `after` and gates hold back only the first start.
    if tasks[index].cycle.started {
        return None;
    }
    let mut first_wait = None;
    for after in &plan.after {
        match after_blocker(after, &pod.plan.tasks, tasks) {
            Some(failure @ Blocker::Fail(..)) => return Some(failure),
            wait => first_wait = first_wait.or(wait),
        }
    }
    if first_wait.is_some() {
        return first_wait;
    }
    if !plan.has_wait_for || pod.open_gates.contains(&plan.name) {
        return None;
    }
    Some(match pod.failed_gates.get(&plan.name) {
        Some(message) => Blocker::Fail(TaskReason::GateFailed, message.clone()),
        None => Blocker::Wait(TaskReason::Gates, "waits for its gates".into()),
    })
}

fn stage_message(pod: &PodFacts, tasks: &[Task], role: TaskRole) -> String {
    match (role, pod.stage) {
        (TaskRole::Poststop, _) => "runs when the other tasks have ended".into(),
        (_, Stage::Init) => "waits for every task to stop, to restart them all".into(),
        (TaskRole::Main, stage) => {
            let holders =
                zip(&pod.plan.tasks, tasks).filter(|(plan, task)| stage.is_held_by(plan.role, task.progress()));
            let names: Vec<_> = holders.map(|(plan, _)| plan.name.as_str()).collect();
            format!("waits for prestart: {}", names.join(", "))
        }
        _ => "waits for the main tasks to start".into(),
    }
}

fn after_blocker(after: &After, plans: &[TaskPlan], tasks: &[Task]) -> Option<Blocker> {
    let name = &after.task;
    let (plan, task) = zip(plans, tasks).find(|(plan, _)| plan.name == *name)?;
    let has_succeeded = task.status.outcome == Some(TaskOutcome::Succeeded);
    let (is_met, goal) = match after.state {
        Milestone::Started => (task.cycle.started, "start"),
        Milestone::Healthy => (task.is_healthy(plan) || (has_succeeded && task.cycle.was_healthy), "be healthy"),
        Milestone::Succeeded => (has_succeeded, "succeed"),
    };
    if is_met {
        return None;
    }
    Some(match task.progress() {
        Progress::Ended | Progress::Failed => {
            Blocker::Fail(TaskReason::DependencyFailed, format!("needed {name} to {goal}, but {name} has ended"))
        }
        _ => Blocker::Wait(TaskReason::After, format!("waits for {name} to {goal}")),
    })
}

/// Notes that the task needs nothing more than its container, and gives the time since when.
fn mark_due(plan: &TaskPlan, task: &mut Task, deadlines: &mut Deadlines) -> Moment {
    let due_at = *task.cycle.due_at.get_or_insert(deadlines.now.moment);
    // A poststop's timeout bounds the whole stop, so it covers the wait for its container too.
    if plan.role == TaskRole::Poststop
        && task.cycle.times_out_at.is_none()
        && let Some(timeout) = plan.timeout
    {
        task.cycle.times_out_at = Some(due_at + timeout);
        deadlines.reached(due_at + timeout);
    }
    due_at
}

/// What blocks a task whose shim is not there. A container that has not started by `give_up_at` is skipped.
fn container_blocker(
    pod: &PodFacts,
    task: &Task,
    give_up_at: Option<Moment>,
    deadlines: &mut Deadlines,
) -> Option<Blocker> {
    Some(match task.shim.0 {
        ShimPresence::Connected if task.shim_signal.0.is_none() || pod.is_terminating => return None,
        ShimPresence::NeverSeen if let Some(why) = pod.dead_containers.get(&task.status.name) => {
            Blocker::Fail(TaskReason::ContainerDied, why.clone())
        }
        ShimPresence::NeverSeen if give_up_at.is_some_and(|at| deadlines.reached(at)) => {
            Blocker::Skip("its container never started")
        }
        ShimPresence::Dead if pod.is_terminating => Blocker::Skip("its container ended with the pod"),
        ShimPresence::Dead if !pod.plan.restarts_shims => {
            Blocker::Fail(TaskReason::ContainerDied, "its container died".into())
        }
        _ => Blocker::Wait(TaskReason::Container, "waits for its container to start".into()),
    })
}
