//! What holds a pod up, by the word of the scheduler and the kubelet. Pure.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ContainerStatus, PodSpec, PodStatus};

use super::termination::ContainerExit;
use crate::api::{Reason, SUPERVISOR_CONTAINER, TASK_LIMIT};
use crate::base::excerpt;
use crate::podspec::{SCHEDULING_GATE, SHARED_VOLUME, is_held, is_task};
use crate::protocol::MESSAGE_LIMIT;

const LONGEST_MESSAGE: usize = 3 * MESSAGE_LIMIT;

/// A reason and a message for what keeps the pod, or one of its containers, from starting.
pub fn to_starting(spec: &PodSpec, status: &PodStatus) -> Option<(Reason, String)> {
    let gates = spec.scheduling_gates.iter().flatten().map(|gate| gate.name.as_str());
    let gates: Vec<_> = gates.filter(|name| *name != SCHEDULING_GATE).collect();
    let is_unscheduled =
        |reason: &Option<String>| matches!(reason.as_deref(), Some("Unschedulable" | "SchedulerError"));
    let unscheduled = status.conditions.iter().flatten().find(|condition| is_unscheduled(&condition.reason));
    let (reason, message) = if !gates.is_empty() {
        (
            Reason::SchedulingGated,
            format!("the pod waits for another controller to lift the scheduling gate {}", gates.join(", ")),
        )
    } else if let Some(condition) = unscheduled {
        (
            Reason::Unschedulable,
            format!("the pod cannot be scheduled: {}", condition.message.as_deref().unwrap_or_default()),
        )
    } else {
        containers(status).filter(|container| !awaits_creation(spec, container)).find_map(of_container)?
    };
    Some((reason, excerpt(&message, LONGEST_MESSAGE)))
}

/// The held containers that the kubelet has tried to create, each with whatever else than its hold was in the way.
///
/// That is no obstacle until the task is due, since an earlier task may yet remove it.
pub fn of_held(spec: &PodSpec, status: &PodStatus) -> BTreeMap<String, Option<(Reason, String)>> {
    let other_obstacle = |container| {
        let (reason, message) = of_container(container)?;
        (!message.contains(&format!("{SHARED_VOLUME:?}"))).then(|| (reason, excerpt(&message, LONGEST_MESSAGE)))
    };
    let held = containers(status).filter(|container| awaits_creation(spec, container)).take(TASK_LIMIT);
    held.map(|container| (container.name.clone(), other_obstacle(container))).collect()
}

fn awaits_creation(spec: &PodSpec, container: &ContainerStatus) -> bool {
    let waiting = container.state.as_ref().and_then(|state| state.waiting.as_ref());
    waiting.is_some_and(|waiting| waiting.reason.as_deref() == Some("CreateContainerConfigError"))
        && spec.containers.iter().any(|its_spec| its_spec.name == container.name && is_held(its_spec))
}

/// A container that someone else added and that is not ready, or a readiness gate that is not met.
pub fn to_readiness(spec: &PodSpec, status: &PodStatus) -> Option<String> {
    let is_ours = |name: &str| {
        name == SUPERVISOR_CONTAINER
            || spec.containers.iter().any(|container| container.name == name && is_task(container))
    };
    let is_met = |kind: &str| {
        status.conditions.iter().flatten().any(|condition| condition.type_ == kind && condition.status == "True")
    };
    let runs = |container: &ContainerStatus| container.state.as_ref().is_some_and(|state| state.running.is_some());
    let message = match containers(status).find(|other| runs(other) && !other.ready && !is_ours(&other.name)) {
        Some(container) => format!("container {}, which is not a task, is not ready", container.name),
        None => {
            let gate = spec.readiness_gates.iter().flatten().find(|gate| !is_met(&gate.condition_type))?;
            format!("the pod's readiness gate {} is not met", gate.condition_type)
        }
    };
    Some(excerpt(&message, LONGEST_MESSAGE))
}

fn containers(status: &PodStatus) -> impl Iterator<Item = &ContainerStatus> {
    status.init_container_statuses.iter().chain(&status.container_statuses).flatten()
}

/// A container as the subject of a sentence.
pub fn subject(name: &str) -> String {
    match name {
        SUPERVISOR_CONTAINER => format!("container {SUPERVISOR_CONTAINER}, Cadenza's supervisor,"),
        name => format!("container {name}"),
    }
}

pub fn of_container(container: &ContainerStatus) -> Option<(Reason, String)> {
    let waiting = container.state.as_ref()?.waiting.as_ref()?;
    let subject = subject(&container.name);
    match waiting.reason.as_deref()? {
        "ContainerCreating" | "PodInitializing" => None,
        // The kubelet alternates between these, and that is no news.
        "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" => {
            Some((Reason::ImagePull, format!("{subject} cannot pull its image, {}", container.image)))
        }
        "CrashLoopBackOff" | "RunContainerError" => {
            let why = ContainerExit::of(container).map(|exit| format!(": {exit}")).unwrap_or_default();
            Some((Reason::ContainerError, format!("{subject} keeps ending{why}")))
        }
        _ => Some((
            Reason::ContainerError,
            format!("{subject} cannot start: {}", waiting.message.as_deref().unwrap_or_default()),
        )),
    }
}
