//! What the kubelet has seen of a pod, kept apart from what it only presumes.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodStatus};
use kube::ResourceExt;

use super::Child;
use crate::api::SUPERVISOR_CONTAINER;
use crate::plan::{BUILT_FROM_ANNOTATION, SCHEDULING_GATE, USER_METADATA_ANNOTATION, UserMetadata, is_task};
use crate::wire::{Epitaph, MESSAGE_LIMIT, excerpt};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodView {
    pub meta: Child,
    pub built_from: String,
    pub user_metadata: UserMetadata,
    pub gated: bool,
    /// Empty until it is scheduled.
    pub node: String,
    /// A kubelet has acknowledged it.
    pub taken_up: bool,
    pub supervisor_started: bool,
    pub ready: bool,
    /// The kubelet has seen all our tasks' containers end for good. Others' containers do not count.
    pub exited: bool,
    /// Only the phase says so. A kubelet that disowns a pod, or the garbage collector, sets that before anything stops.
    pub exit_is_presumed: bool,
    /// In a final phase, or sure to reach one: no container of anyone's needs stopping.
    pub winding_up: bool,
    /// Why the cluster is ending it, if it says.
    pub eviction: Option<String>,
    /// A reason and a message for what keeps it, or one of its containers, from starting.
    pub obstacle: Option<(String, String)>,
    /// How each task's container last ended.
    pub deaths: BTreeMap<String, Death>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Death {
    /// The kubelet's, such as `OOMKilled`.
    pub reason: String,
    pub message: String,
    pub epitaph: Option<Epitaph>,
}

impl PodView {
    pub fn new(pod: &Pod) -> Self {
        let (no_spec, no_status) = Default::default();
        let (spec, status) = (pod.spec.as_ref().unwrap_or(&no_spec), pod.status.as_ref().unwrap_or(&no_status));
        let condition = |kind: &str| status.conditions.iter().flatten().find(|condition| condition.type_ == kind);
        let disruption = condition("DisruptionTarget").filter(|condition| condition.status == "True");
        let tasks = spec.containers.iter().filter(|container| is_task(container));
        let statuses = || status.container_statuses.iter().chain(&status.init_container_statuses).flatten();
        let tasks: Vec<_> = tasks.map(|task| statuses().find(|status| status.name == task.name)).collect();

        let never_restarts = spec.restart_policy.as_deref() == Some("Never");
        let all_ended = |accept: &dyn Fn(i32) -> bool| {
            !tasks.is_empty() && tasks.iter().all(|task| task.and_then(seen_exit_code).is_some_and(accept))
        };
        let is_final = matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"));
        // The garbage collector sets a final phase on the pods of a node that it cannot see.
        let is_guess = disruption.is_some_and(|condition| condition.reason.as_deref() == Some("DeletionByPodGC"));
        let runs = |task: &ContainerStatus| task.state.as_ref().is_some_and(|state| state.running.is_some());
        let supervisor = statuses().find(|status| status.name == SUPERVISOR_CONTAINER);
        let annotation = |key| pod.annotations().get(key).map_or("", String::as_str);
        Self {
            meta: Child::new(&pod.metadata),
            built_from: annotation(BUILT_FROM_ANNOTATION).to_owned(),
            user_metadata: serde_json::from_str(annotation(USER_METADATA_ANNOTATION)).unwrap_or_default(),
            gated: spec.scheduling_gates.iter().flatten().any(|gate| gate.name == SCHEDULING_GATE),
            node: spec.node_name.clone().unwrap_or_default(),
            taken_up: status.start_time.is_some(),
            supervisor_started: supervisor.is_some_and(runs),
            ready: condition("Ready").is_some_and(|condition| condition.status == "True"),
            exited: all_ended(&|code| never_restarts || code == 0)
                || (is_final && !is_guess && !tasks.iter().flatten().copied().any(runs)),
            exit_is_presumed: is_final && !all_ended(&|_| true),
            winding_up: is_final || spec.active_deadline_seconds.is_some(),
            eviction: disruption
                .map(|condition| condition.message.clone().unwrap_or_default())
                .or_else(|| status.message.clone().filter(|_| is_final))
                .map(|message| excerpt(&message, MESSAGE_LIMIT)),
            obstacle: obstacle(status),
            deaths: tasks.iter().flatten().filter_map(|task| Some((task.name.clone(), death(task)?))).collect(),
        }
    }
}

fn seen_exit_code(container: &ContainerStatus) -> Option<i32> {
    let ended = container.state.as_ref()?.terminated.as_ref()?;
    // The kubelet makes up this state for a container that it has lost sight of.
    (ended.reason.as_deref() != Some("ContainerStatusUnknown")).then_some(ended.exit_code)
}

fn obstacle(status: &PodStatus) -> Option<(String, String)> {
    let text = |text: &Option<String>| excerpt(text.as_deref().unwrap_or_default(), 2 * MESSAGE_LIMIT);
    let unschedulable = status.conditions.iter().flatten().find(|it| it.reason.as_deref() == Some("Unschedulable"));
    if let Some(condition) = unschedulable {
        return Some(("Unschedulable".into(), format!("the pod cannot be scheduled: {}", text(&condition.message))));
    }
    status.init_container_statuses.iter().chain(&status.container_statuses).flatten().find_map(|container| {
        let waiting = container.state.as_ref()?.waiting.as_ref()?;
        let name = &container.name;
        match waiting.reason.as_deref()? {
            "ContainerCreating" | "PodInitializing" => None,
            // The kubelet alternates between these, and that is no news.
            "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" => {
                Some(("ImagePull".into(), format!("container {name} cannot pull its image, {}", container.image)))
            }
            "CrashLoopBackOff" | "RunContainerError" => {
                let why = death(container).map(|death| format!(": {} {}", death.reason, death.message));
                Some((
                    "ContainerError".into(),
                    format!("container {name} keeps ending{}", why.unwrap_or_default().trim_end()),
                ))
            }
            _ => Some(("ContainerError".into(), format!("container {name} cannot start: {}", text(&waiting.message)))),
        }
    })
}

fn death(container: &ContainerStatus) -> Option<Death> {
    let ended =
        [&container.state, &container.last_state].into_iter().flatten().find_map(|it| it.terminated.as_ref())?;
    let message = ended.message.as_deref().unwrap_or_default();
    let epitaph: Option<Epitaph> = serde_json::from_str(message).ok();
    let message = if epitaph.is_some() { String::new() } else { excerpt(message, MESSAGE_LIMIT) };
    Some(Death { reason: ended.reason.clone().unwrap_or_default(), message, epitaph })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// A pod with one task, `app`, and an injected container that runs.
    fn has_exited(restart_policy: &str, phase: &str, app: Value, conditions: Value) -> bool {
        let status = |name, state| json!({"name": name, "state": state, "image": "", "imageID": "", "ready": false, "restartCount": 0});
        let pod = json!({
            "spec": {"restartPolicy": restart_policy, "containers": [{"name": "mesh"}, wrapped_task()]},
            "status": {"phase": phase, "conditions": conditions, "containerStatuses": [status("mesh", json!({"running": {}})), status("app", app)]},
        });
        PodView::new(&serde_json::from_value(pod).unwrap()).exited
    }

    #[test]
    fn only_our_containers_count_and_only_if_they_will_not_come_back() {
        let ended = |code| json!({"terminated": {"exitCode": code}});
        assert!(has_exited("Never", "Running", ended(1), json!([])));
        assert!(has_exited("OnFailure", "Running", ended(0), json!([])));
        assert!(!has_exited("OnFailure", "Running", ended(137), json!([])));
    }

    #[test]
    fn a_guess_by_the_kubelet_or_the_garbage_collector_is_no_exit() {
        let unknown = json!({"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}});
        assert!(!has_exited("Never", "Running", unknown, json!([])));
        let collected = json!([{"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC"}]);
        assert!(!has_exited("Never", "Failed", json!({"waiting": {}}), collected));
        assert!(!has_exited("Never", "Failed", json!({"running": {}}), json!([])));
        assert!(has_exited("Never", "Failed", json!({"waiting": {}}), json!([])));
    }

    /// Whether the pod has exited, and whether that is only presumed.
    fn exit_of(task: &Value, phase: &str, state: Value) -> (bool, bool) {
        let statuses = json!([{"name": "app", "state": state}]);
        let pod = json!({"spec": {"containers": [task]}, "status": {"phase": phase, "containerStatuses": statuses}});
        let view = PodView::new(&serde_json::from_value(pod).unwrap());
        (view.exited, view.exit_is_presumed)
    }

    fn wrapped_task() -> Value {
        let env = json!([{"name": "CADENZA_TASK", "value": "app"}]);
        json!({"name": "app", "command": ["/inject-secrets", crate::plan::shim_path()], "env": env})
    }

    #[test]
    fn a_task_whose_command_a_webhook_wrapped_is_still_waited_for() {
        assert_eq!(exit_of(&wrapped_task(), "Running", json!({"running": {}})), (false, false));
        assert_eq!(exit_of(&wrapped_task(), "Running", json!({"terminated": {"exitCode": 0}})), (true, false));
    }

    #[test]
    fn a_pod_with_no_task_that_we_recognise_has_not_thereby_exited() {
        assert_eq!(exit_of(&json!({"name": "app"}), "Running", json!({"running": {}})), (false, false));
    }

    #[test]
    fn a_final_phase_with_no_exit_that_the_kubelet_saw_is_only_a_presumption() {
        let unknown = json!({"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}});
        for state in [Value::Null, json!({"waiting": {}}), unknown] {
            assert_eq!(exit_of(&wrapped_task(), "Failed", state), (true, true));
        }
        assert_eq!(exit_of(&wrapped_task(), "Failed", json!({"terminated": {"exitCode": 137}})), (true, false));
    }
}
