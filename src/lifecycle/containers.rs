//! What follows when the kubelet signals a task's container, and when the containers are all done with.
//!
//! The kubelet ends a pod by signalling all of its containers at once, the supervisor's too. A signal that the
//! supervisor does not get is for that container alone, as in a resize.

use super::shim_presence::ShimPresence;
use super::state::State;
use super::task::{StopCause, Task};
use crate::base::{Deadlines, Millis};
use crate::protocol::Plan;

/// How far apart the signals of one pod's containers may come on a busy node.
pub const SIGNAL_SPREAD: Millis = Millis::seconds(3);
pub const CONTAINER_RESTART: &str = "the kubelet restarts its container";

/// Stops a task whose container alone was signalled. Its shim then leaves, and it starts again in the next one.
pub fn restart_if_signalled_alone(task: &mut Task, deadlines: &mut Deadlines) {
    if let Some(signal) = &mut task.shim_signal.0
        && !signal.is_alone
        && deadlines.reached(signal.at + SIGNAL_SPREAD)
    {
        signal.is_alone = true;
        task.stop(StopCause::Restart, Millis(0), CONTAINER_RESTART, deadlines.now);
    }
}

/// Whether the kubelet may create the container of a task that is held.
pub fn may_be_created(state: &State, task: &Task) -> bool {
    state.cause.is_some() || task.cycle.due_at.is_some() || task.execution > 0
}

/// Whether a shim may still need its order to exit, in a pod that the kubelet is not ending.
pub fn is_any_expected(plan: &Plan, state: &State) -> bool {
    state.tasks.iter().any(|task| match task.shim.0 {
        ShimPresence::Connected | ShimPresence::Reconnecting { .. } => true,
        ShimPresence::NeverSeen => !state.dead_containers.contains_key(&task.status.name),
        ShimPresence::Dead => plan.restarts_shims,
        ShimPresence::Left => false,
    })
}
