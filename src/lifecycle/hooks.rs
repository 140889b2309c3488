//! A task's `postStart` and `preStop` hooks. One that a crash of the supervisor cuts short runs again.

use std::iter::zip;

use super::checks::ProbeRequest;
use super::shim_presence::ShimPresence;
use super::task::{StopCause, Task, TaskPhase};
use crate::base::{Deadlines, Millis, Moment, Now};
use crate::protocol::{Handler, ProbeResult, TaskPlan};

/// A hook has no time limit of its own. It is cancelled when its task no longer waits for it.
const NO_TIMEOUT: Millis = Millis::seconds(365 * 24 * 3600);

/// The hook that a task is waiting for, and since when.
fn current<'a>(plan: &'a TaskPlan, task: &Task) -> Option<(&'a Handler, Moment)> {
    match &task.phase {
        TaskPhase::Launched { stop: None } => plan.post_start.as_ref().zip(task.post_start_at),
        TaskPhase::Launched { stop: Some(stop) } if stop.kill_at.is_none() => {
            plan.pre_stop.as_ref().zip(stop.pre_stop_at)
        }
        _ => None,
    }
}

/// Ends a hook that has slept for long enough.
pub fn advance_sleep(plan: &TaskPlan, task: &mut Task, deadlines: &mut Deadlines) {
    if let Some((Handler::Sleep(span), since)) = current(plan, task)
        && deadlines.reached(since + *span)
    {
        end(plan, task, Ok(()), deadlines.now);
    }
}

/// The commands and requests that are due, numbered from `next_id`.
pub fn begin(plans: &[TaskPlan], tasks: &mut [Task], next_id: &mut u64) -> Vec<ProbeRequest> {
    let mut requests = Vec::new();
    for (index, (plan, task)) in zip(plans, tasks).enumerate() {
        if let Some((Handler::Run(probe), _)) = current(plan, task)
            && task.awaited_hook.0.is_none()
            && task.shim.0 == ShimPresence::Connected
        {
            let (id, probe) = (*next_id, (**probe).clone());
            *next_id += 1;
            task.awaited_hook.0 = Some(id);
            requests.push(ProbeRequest { id, task: index, probe, timeout: NO_TIMEOUT, is_hook: true });
        }
    }
    requests
}

/// The index of the task that waits for the hook with this id, if one does.
pub fn waiter(tasks: &[Task], id: u64) -> Option<usize> {
    tasks.iter().position(|task| task.awaited_hook.0 == Some(id))
}

/// Takes the result of a task's current hook.
pub fn end(plan: &TaskPlan, task: &mut Task, result: ProbeResult, now: Now) {
    task.awaited_hook.0 = None;
    let failure = result.err().map(|failure| failure.reason);
    match (&task.phase, failure) {
        (TaskPhase::Launched { stop: None }, None) => task.confirm_start(now),
        (TaskPhase::Launched { stop: None }, Some(why)) => {
            task.stop(StopCause::Unhealthy, Millis(0), &format!("its postStart hook failed: {why}"), now);
        }
        (_, failure) => task.end_pre_stop(plan, failure.as_deref(), now),
    }
}
