//! What ends a pod, and the order in which its tasks are then killed.

use std::iter::zip;

use super::stage::Progress;
use super::task::{StopCause, Task, TaskPhase};
use crate::base::{Millis, Now};
use crate::fence::Permit;
use crate::protocol::{PodEnding, PodOutcome, TaskPlan, TaskRole, Timings};

/// Why a pod whose permit has lapsed is stopping.
pub fn lapse_message(permit: &Permit, timings: Option<Timings>) -> String {
    let wait = permit.first_renewal_timeout();
    if let Some(tolerance) = permit.spent_tolerance() {
        return format!("the pod could not renew its Lease for {tolerance}, which is all of its outageTolerance");
    }
    match timings {
        Some(_) if permit.was_granted() && permit.is_tolerant() => {
            "the pod could not renew its Lease, and not every witness vouched for it".into()
        }
        Some(timings) if permit.was_granted() => {
            format!("the pod could not renew its Lease for {}", timings.stop_after)
        }
        _ if permit.has_reached() => {
            format!("the pod reached the API server at first, but then got no heartbeat through in {wait}")
        }
        _ => format!("the pod got no first heartbeat through in {wait}; it needs egress to the API server"),
    }
}

/// The ending that the tasks have reached by themselves, if they have.
pub fn natural_end(plans: &[TaskPlan], tasks: &[Task]) -> Option<PodEnding> {
    let tasks = || zip(plans, tasks).filter(|(plan, _)| plan.role != TaskRole::Poststop);
    let leader = tasks().find(|(plan, task)| plan.leader && task.progress() == Progress::Ended);
    let failed = tasks().find(|(_, task)| task.progress() == Progress::Failed);
    let (outcome, message) = if let Some((leader, _)) = leader {
        (PodOutcome::Complete, format!("the leader, {}, has ended", leader.name))
    } else if let Some((failed, _)) = failed {
        (PodOutcome::Failed, format!("task {} failed", failed.name))
    } else if tasks().all(|(plan, task)| plan.role.is_sidecar() || task.phase == TaskPhase::Over) {
        (PodOutcome::Complete, "the main tasks have ended".into())
    } else {
        return None;
    };
    Some(PodEnding { outcome, message })
}

/// Kills the leader, then the other tasks but for sidecars, then the sidecars.
pub fn kill_in_waves(plans: &[TaskPlan], tasks: &mut [Task], message: &str, permit: Option<&Permit>, now: Now) {
    // A cut-off pod serves nobody, and its time is short.
    let skips_delays = permit.is_some_and(Permit::has_lapsed);
    for (plan, task) in zip(plans, &mut *tasks) {
        if plan.role != TaskRole::Poststop && task.is_waiting() && !task.cycle.started {
            task.cancel(message, now);
        }
    }
    for wave in 0..=2 {
        let mut is_over = true;
        for (plan, task) in zip(plans, &mut *tasks).filter(|(plan, _)| plan.kill_wave() == Some(wave)) {
            if task.is_waiting() {
                task.cancel(message, now);
            }
            task.stop(StopCause::Kill, if skips_delays { Millis(0) } else { plan.shutdown_delay }, message, now);
            is_over &= task.phase == TaskPhase::Over;
        }
        if !is_over {
            break;
        }
    }
}

/// The task whose failure came first. A poststop counts only if no other has failed.
pub fn first_failed<'a>(plans: &'a [TaskPlan], tasks: &'a [Task]) -> Option<(&'a TaskPlan, &'a Task)> {
    let failed = zip(plans, tasks).filter(|(_, task)| task.progress() == Progress::Failed);
    failed.min_by_key(|(plan, task)| (plan.role == TaskRole::Poststop, task.status.finished_at))
}

/// How a pod that is stopping for `cause` ends. A failed task fails any pod that was not cut short from outside.
pub fn ending(cause: &PodEnding, plans: &[TaskPlan], tasks: &[Task]) -> PodEnding {
    match (cause.outcome, first_failed(plans, tasks)) {
        (PodOutcome::Disrupted | PodOutcome::Disconnected, _) | (_, None) => cause.clone(),
        (_, Some((plan, task))) => PodEnding {
            outcome: PodOutcome::Failed,
            message: format!("task {} failed: {}", plan.name, task.status.message),
        },
    }
}
