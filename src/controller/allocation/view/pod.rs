//! What the kubelet has seen of a pod, kept apart from what it only presumes. Pure.

mod obstacle;
mod supervisor;
mod termination;

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodSpec, ResourceRequirements};
use kube::{Resource, ResourceExt};

pub use self::supervisor::SupervisorEnd;
pub use self::termination::{ContainerExit, ExitReason, Termination};
use super::ChildMeta;
use crate::api::set::{INDEX_LABEL, PROOF_LABEL, REVISION_LABEL, SET_KIND, SET_LABEL};
use crate::api::{Allocation, CLAIM_LIMIT, Reason, SUPERVISOR_CONTAINER, TASK_LIMIT};
use crate::podspec::{
    BUILT_FROM_ANNOTATION, DUE_ANNOTATION, PROTOCOL_ANNOTATION, SCHEDULING_GATE, USER_METADATA_ANNOTATION,
    UserMetadata, is_task,
};

/// The length of `sha512:` and its hexadecimal digits.
const LONGEST_DIGEST: usize = 135;
const LONGEST_NAME: usize = 253;

/// The facts about a pod that decisions need.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodView {
    pub meta: ChildMeta,
    pub owner: Owner,
    /// It has containers that run under our shim. A pod that only bears our label has none.
    pub has_tasks: bool,
    /// A digest of the spec that it was made from.
    pub built_from: String,
    /// The keys of the labels and annotations that were set on it from the spec.
    pub user_metadata: UserMetadata,
    /// Those of a set's labels that it has.
    pub set_labels: Vec<(&'static str, String)>,
    pub has_scheduling_gate: bool,
    /// Its node's name, which is empty until it is scheduled.
    pub node: String,
    /// A kubelet has acknowledged it.
    pub kubelet_accepted: bool,
    /// The supervisor's container is running.
    pub supervisor_started: bool,
    /// The supervisor's latest answer to the kubelet's probe.
    pub supervisor_ready: bool,
    pub supervisor_end: Option<Box<SupervisorEnd>>,
    /// What its supervisor understands.
    pub protocol_version: u32,
    /// Its Ready condition is true.
    pub ready: bool,
    /// The kubelet has seen all our tasks' containers end for good. Others' containers do not count.
    pub exited: bool,
    /// Its phase is final, but not every exit was seen. A kubelet that rejects a running pod, or the garbage
    /// collector, sets the phase before anything stops.
    pub exit_is_presumed: bool,
    /// Its phase is Succeeded or Failed.
    pub is_final: bool,
    /// It is in a final phase, or sure to reach one: no container of anyone's needs stopping.
    pub is_ending: bool,
    /// Why the cluster is ending it, if it says.
    pub termination: Option<Termination>,
    /// A reason and a message for what keeps it, or one of its containers, from starting.
    pub obstacle: Option<(Reason, String)>,
    /// The tasks whose containers are held, and which the kubelet has tried to create.
    pub held: BTreeMap<String, HeldContainer>,
    /// The kubelet has it, but has not yet mounted its volumes or made its sandbox.
    pub awaits_sandbox: bool,
    /// What keeps it from being Ready that is none of our containers, in a sentence.
    pub unready_part: Option<String>,
    /// How each task's container last ended.
    pub container_exits: BTreeMap<String, ContainerExit>,
    /// A CPU limit applies to a task, whether the spec, a LimitRange or a resize set it.
    pub cpu_limited: bool,
    /// It has generic ephemeral volumes, whose claims last as long as it exists.
    pub owns_claims: bool,
    /// The claims that its volumes name.
    pub claims: Vec<String>,
    /// The digest that each task's image is pinned to.
    pub digests: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HeldContainer {
    /// What else than its hold was in the way.
    pub obstacle: Option<(Reason, String)>,
    /// The kubelet has been told that its task is due.
    pub is_announced: bool,
}

/// What a pod belongs to, by its owner references.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Owner {
    /// It has none, as after a restore from a backup.
    #[default]
    Nobody,
    /// An Allocation of this name.
    Allocation(String),
    /// A set, and no Allocation any more. The garbage collector leaves such a pod, since it still has an owner.
    OnlyASet,
    Other,
}

impl PodView {
    pub fn new(pod: &Pod) -> Self {
        let (no_spec, no_status) = Default::default();
        let (spec, status) = (pod.spec.as_ref().unwrap_or(&no_spec), pod.status.as_ref().unwrap_or(&no_status));
        let condition = |kind: &str| status.conditions.iter().flatten().find(|condition| condition.type_ == kind);
        let disruption = condition("DisruptionTarget").filter(|condition| condition.status == "True");
        // Anyone can make a pod with our labels.
        let containers = || spec.containers.iter().filter(|container| is_task(container)).take(TASK_LIMIT);
        let statuses = || status.container_statuses.iter().chain(&status.init_container_statuses).flatten();
        let tasks: Vec<_> = containers().map(|task| statuses().find(|status| status.name == task.name)).collect();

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
        let digest = |image: &Option<String>| {
            let (_, digest) = image.as_ref()?.split_once('@')?;
            (digest.len() <= LONGEST_DIGEST).then(|| digest.to_owned())
        };
        let is_final_exit = |code| never_restarts || code == 0;
        let seen_tasks: Vec<_> = tasks.iter().flatten().copied().collect();
        let held = |(task, obstacle): (String, _)| {
            let is_announced = annotation(DUE_ANNOTATION).split(',').any(|due| due == task);
            (task, HeldContainer { obstacle, is_announced })
        };
        Self {
            meta: ChildMeta::new(&pod.metadata),
            owner: owner(pod),
            has_tasks: !tasks.is_empty(),
            built_from: annotation(BUILT_FROM_ANNOTATION).to_owned(),
            user_metadata: serde_json::from_str(annotation(USER_METADATA_ANNOTATION)).unwrap_or_default(),
            set_labels: [SET_LABEL, INDEX_LABEL, REVISION_LABEL, PROOF_LABEL]
                .into_iter()
                .filter_map(|key| Some((key, pod.labels().get(key)?.clone())))
                .collect(),
            has_scheduling_gate: spec.scheduling_gates.iter().flatten().any(|gate| gate.name == SCHEDULING_GATE),
            node: spec.node_name.clone().unwrap_or_default(),
            kubelet_accepted: status.start_time.is_some(),
            supervisor_started: supervisor.is_some_and(runs),
            supervisor_ready: supervisor.is_some_and(|supervisor| supervisor.ready),
            supervisor_end: supervisor::end(status, &seen_tasks, is_final_exit).map(Box::new),
            protocol_version: annotation(PROTOCOL_ANNOTATION).parse().unwrap_or(1),
            held: obstacle::of_held(spec, status).into_iter().map(held).collect(),
            ready: condition("Ready").is_some_and(|condition| condition.status == "True"),
            exited: all_ended(&is_final_exit) || (is_final && !is_guess && !seen_tasks.iter().copied().any(runs)),
            exit_is_presumed: is_final && !all_ended(&|_| true),
            is_final,
            is_ending: is_final || spec.active_deadline_seconds == Some(1),
            termination: Termination::of(status, disruption, is_final),
            obstacle: obstacle::to_starting(spec, status),
            awaits_sandbox: condition("PodReadyToStartContainers").is_some_and(|condition| condition.status == "False")
                && !is_final,
            unready_part: obstacle::to_readiness(spec, status),
            container_exits: seen_tasks
                .iter()
                .filter_map(|task| Some((task.name.clone(), ContainerExit::of(task)?)))
                .collect(),
            cpu_limited: limits_cpu(&spec.resources) || containers().any(|task| limits_cpu(&task.resources)),
            owns_claims: spec.volumes.iter().flatten().any(|volume| volume.ephemeral.is_some()),
            claims: claims(spec),
            digests: containers().filter_map(|task| Some((task.name.clone(), digest(&task.image)?))).collect(),
        }
    }
}

fn owner(pod: &Pod) -> Owner {
    let owners = pod.owner_references();
    let allocation =
        owners.iter().find(|owner| owner.kind == Allocation::kind(&()) && owner.name.len() <= LONGEST_NAME);
    let controller = owners.iter().find(|owner| owner.controller == Some(true));
    match (controller, allocation) {
        (Some(other), _) if other.kind != SET_KIND && controller != allocation => Owner::Other,
        (_, Some(allocation)) => Owner::Allocation(allocation.name.clone()),
        (Some(_), None) => Owner::OnlyASet,
        (None, None) => Owner::Nobody,
    }
}

fn claims(spec: &PodSpec) -> Vec<String> {
    let sources = spec.volumes.iter().flatten().filter_map(|volume| volume.persistent_volume_claim.as_ref());
    let names = BTreeSet::from_iter(sources.map(|source| &source.claim_name).filter(|name| name.len() <= LONGEST_NAME));
    names.into_iter().take(CLAIM_LIMIT).cloned().collect()
}

fn limits_cpu(resources: &Option<ResourceRequirements>) -> bool {
    resources.as_ref().and_then(|resources| resources.limits.as_ref()).is_some_and(|limits| limits.contains_key("cpu"))
}

fn seen_exit_code(container: &ContainerStatus) -> Option<i32> {
    let ended = container.state.as_ref()?.terminated.as_ref()?;
    // The kubelet makes up this state for a container that it has lost sight of.
    (ended.reason.as_deref() != Some("ContainerStatusUnknown")).then_some(ended.exit_code)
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
        json!({"name": "app", "command": ["/inject-secrets", crate::podspec::shim_path()], "env": env})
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
