//! What the pod says of itself.

use std::iter::zip;

use super::state::State;
use super::stopping;
use super::task::Task;
use crate::protocol::{Report, TaskOutcome, TaskPlan, TaskRole, TaskStatus};

pub fn report(plans: &[TaskPlan], state: &State) -> Report {
    Report {
        ready: state.cause.is_none() && zip(plans, &state.tasks).all(|(plan, task)| allows_ready(plan, task)),
        ending: state.cause.as_ref().map(|cause| stopping::ending(cause, plans, &state.tasks)),
        finished: state.is_finished(),
        unconfirmed: state.unconfirmed,
        restart: state.restart.clone(),
        new_lease: state.new_lease.clone(),
        edit: state.edit.clone(),
        // The controller drops the sets before this one. Only a renewal also begins its wait afresh, and so outlasts
        // the permits that they gave.
        witness_set: state.witnesses.as_ref().filter(|_| state.wants_renewals()).map_or(0, |set| set.number),
        unreachable_witnesses: 0,
        last_outage: state.last_outage,
        tasks: state.tasks.iter().map(status).collect(),
    }
}

/// Whether the pod may be ready as far as this task goes. Mains and sidecars must be up, and every check must pass.
fn allows_ready(plan: &TaskPlan, task: &Task) -> bool {
    let is_needed = plan.role.is_sidecar() || plan.role == TaskRole::Main;
    let is_up = task.is_serving() || task.status.outcome == Some(TaskOutcome::Succeeded);
    let mut checks = zip(&plan.settings.checks, &task.monitors);
    (is_up || !is_needed) && checks.all(|(check, monitor)| monitor.is_passing() || !check.decides_ready())
}

fn status(task: &Task) -> TaskStatus {
    TaskStatus { checks: task.monitors.iter().map(|monitor| monitor.status.clone()).collect(), ..task.status.clone() }
}
