//! How the supervisor's container has ended, or failed to start. Pure.
//!
//! It is the pod's first regular container. In a pod from an earlier release it is a native sidecar, which the kubelet
//! always waits for and always restarts, so nothing here applies to that.

use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, PodStatus};

use super::obstacle;
use super::termination::ContainerExit;
use crate::api::{SUPERVISOR_CONTAINER, SupervisorFault};
use crate::base::excerpt;
use crate::podspec::shim_path;
use crate::protocol::{MESSAGE_LIMIT, PodEnding};

/// What the kubelet says of a supervisor that will not do its work again.
#[derive(Clone, Debug, PartialEq)]
pub enum SupervisorEnd {
    /// It has seen every task end, with this result.
    Finished(PodEnding),
    Failed(SupervisorFault),
}

/// `is_final_exit` says whether the kubelet leaves a container alone that ends with this code.
pub fn end(
    status: &PodStatus,
    tasks: &[&ContainerStatus],
    is_final_exit: impl Fn(i32) -> bool,
) -> Option<SupervisorEnd> {
    let ours = status.container_statuses.iter().flatten().find(|status| status.name == SUPERVISOR_CONTAINER)?;
    let subject = obstacle::subject(SUPERVISOR_CONTAINER);
    let exit = ContainerExit::of(ours);
    let waits = obstacle::of_container(ours).map(|(_, message)| message);
    // A webhook may have wrapped the shim in another program, which fails in words of its own.
    let has_never_run = waits.is_some() && exit.is_none();
    let found_no_shim = |ended: &ContainerStateTerminated| {
        let message = ended.message.as_deref().unwrap_or_default();
        has_never_run || (message.contains(&shim_path()) && message.contains("no such file"))
    };
    if tasks.iter().filter_map(|task| last_end_if_down(task)).any(found_no_shim) {
        let why = waits.or(exit.map(|exit| format!("{subject} could not start: {exit}")));
        let message = why.unwrap_or_else(|| format!("{subject} had not started when the tasks' containers did"));
        let message = excerpt(&message, 3 * MESSAGE_LIMIT);
        return Some(SupervisorEnd::Failed(SupervisorFault { message, before_tasks: true }));
    }
    let ended = ours.state.as_ref()?.terminated.as_ref().filter(|ended| is_final_exit(ended.exit_code))?;
    Some(match serde_json::from_str::<PodEnding>(ended.message.as_deref().unwrap_or_default()) {
        Ok(ending) => {
            SupervisorEnd::Finished(PodEnding { message: excerpt(&ending.message, 2 * MESSAGE_LIMIT), ..ending })
        }
        Err(_) => {
            let message = format!("{subject} ended, and is not restarted: {}", exit?);
            SupervisorEnd::Failed(SupervisorFault { message, before_tasks: false })
        }
    })
}

/// How a container last ended, unless it runs again.
fn last_end_if_down(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    let state = container.state.as_ref().filter(|state| state.running.is_none())?;
    state.terminated.as_ref().or_else(|| container.last_state.as_ref()?.terminated.as_ref())
}
