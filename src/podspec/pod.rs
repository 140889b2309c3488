//! The pod for one epoch: the user's containers under the shim, and the supervisor beside them.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Container, LocalObjectReference, NodeSelectorRequirement, NodeSelectorTerm, Pod, PodSchedulingGate, PodSpec,
    PreferredSchedulingTerm, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;

use super::layout::{
    BUILT_FROM_ANNOTATION, PROTOCOL_ANNOTATION, SCHEDULING_GATE, SHARED_VOLUME, USER_METADATA_ANNOTATION, mount,
    shim_path, socket_path, variable,
};
use super::{Identity, SupervisorConfig, UserMetadata};
use crate::api::{MOUNT_PATH, ValidatedSpec, ValidatedTask};
use crate::protocol::{AllocationType, PROTOCOL_VERSION, Program, hold_file};

const TASK_VARIABLE: &str = "CADENZA_TASK";

/// What a registry says of an image.
#[derive(Clone, Debug, PartialEq)]
pub struct ResolvedImage {
    /// The reference with its digest, so that the node runs what was looked up.
    pub pinned: String,
    /// What the image runs, by Linux architecture.
    pub programs: BTreeMap<String, Program>,
}

/// The value of [`BUILT_FROM_ANNOTATION`].
pub fn built_from(spec: &ValidatedSpec) -> String {
    format!("{}{}-{}", spec.revision, spec.revision_extension, super::settings_digest(spec))
}

pub fn service_account(spec: &ValidatedSpec) -> &str {
    let names = [&spec.pod.service_account_name, &spec.pod.service_account];
    names.into_iter().flatten().find(|name| !name.is_empty()).map_or("default", String::as_str)
}

/// The image of a task that has no `command`.
pub fn image_to_look_up(task: &ValidatedTask) -> Option<&String> {
    task.container.image.as_ref().filter(|_| task.container.command.as_ref().is_none_or(Vec::is_empty))
}

/// Builds the pod. `images` answers [`image_to_look_up`], and the scheduler is asked to keep off the nodes in `avoid`.
pub fn pod(
    identity: Identity,
    spec: &ValidatedSpec,
    supervisor: &SupervisorConfig,
    images: &BTreeMap<String, ResolvedImage>,
    avoid: &[&str],
) -> Pod {
    let image_of = |task| image_to_look_up(task).and_then(|image| images.get(image));
    let mut plan = super::plan(spec);
    for (plan, task) in plan.tasks.iter_mut().zip(&spec.tasks) {
        plan.programs = image_of(task).map(|image| image.programs.clone()).unwrap_or_default();
    }
    // The kubelet starts containers one by one, in this order. After a native sidecar it would wait for up to a second.
    let tasks = super::start_order(spec).into_iter().flatten();
    let tasks = tasks.map(|task| task_container(identity, task, image_of(task)));
    let mut pod = PodSpec {
        containers: [supervisor.container(identity, spec, &plan)].into_iter().chain(tasks).collect(),
        restart_policy: Some(if spec.kind == AllocationType::Service { "OnFailure" } else { "Never" }.into()),
        termination_grace_period_seconds: Some(super::grace_period(spec).duration().as_secs().cast_signed()),
        ..PodSpec::clone(&spec.pod)
    };
    super::namespace::reserve(&mut pod, spec);
    pod.volumes.get_or_insert_default().extend(super::supervisor::volumes(spec));
    pod.scheduling_gates.get_or_insert_default().push(PodSchedulingGate { name: SCHEDULING_GATE.into() });
    if let Some(name) = supervisor.pull_secret.clone() {
        let (secrets, ours) = (pod.image_pull_secrets.get_or_insert_default(), LocalObjectReference { name });
        if !secrets.contains(&ours) {
            secrets.push(ours);
        }
    }
    if !avoid.is_empty() {
        let affinity = pod.affinity.get_or_insert_default().node_affinity.get_or_insert_default();
        let preferences = affinity.preferred_during_scheduling_ignored_during_execution.get_or_insert_default();
        preferences.extend(avoid.iter().map(|node| prefer_another_node(node)));
    }
    Pod { metadata: pod_metadata(identity, spec), spec: Some(pod), status: None }
}

fn pod_metadata(identity: Identity, spec: &ValidatedSpec) -> ObjectMeta {
    let mut metadata = identity.metadata();
    metadata.labels.get_or_insert_default().extend(spec.labels.clone());
    let annotations = metadata.annotations.insert(super::annotations(spec));
    annotations.insert(BUILT_FROM_ANNOTATION.into(), built_from(spec));
    annotations.insert(PROTOCOL_ANNOTATION.into(), PROTOCOL_VERSION.to_string());
    annotations.insert(USER_METADATA_ANNOTATION.into(), json!(UserMetadata::of(spec)).to_string());
    metadata
}

/// The variables that every task gets.
pub fn environment(allocation: &str, uid: &str, epoch: u32, task: &str) -> [(&'static str, String); 4] {
    [
        ("CADENZA_ALLOCATION", allocation.to_owned()),
        ("CADENZA_ALLOCATION_UID", uid.to_owned()),
        (TASK_VARIABLE, task.to_owned()),
        ("CADENZA_EPOCH", epoch.to_string()),
    ]
}

/// Whether a container is a task's. Its command does not tell, as a webhook that injects secrets may have wrapped it.
pub fn is_task(container: &Container) -> bool {
    container
        .env
        .iter()
        .flatten()
        .any(|entry| entry.name == TASK_VARIABLE && entry.value.as_ref() == Some(&container.name))
}

/// Whether the kubelet is kept from creating a container until its task is due.
pub fn is_held(container: &Container) -> bool {
    container.volume_mounts.iter().flatten().any(|mount| mount.name == SHARED_VOLUME && mount.sub_path.is_some())
}

/// A task's container. The user's words stay in `command` and `args`, where the kubelet expands `$(VAR)` as in any pod.
fn task_container(identity: Identity, task: &ValidatedTask, image: Option<&ResolvedImage>) -> Container {
    let mut container = task.container.clone();
    let shim = [shim_path(), "task".into(), task.plan.name.clone(), socket_path(), "--".into()];
    container.command.get_or_insert_default().splice(..0, shim);
    let ours = environment(identity.allocation, identity.uid, identity.epoch, &task.plan.name);
    container.env.get_or_insert_default().splice(..0, ours.map(|(name, value)| variable(name, value)));
    let mounts = container.volume_mounts.get_or_insert_default();
    if task.plan.is_held {
        // First, so that the kubelet gives up before it has resolved any other subPath.
        let file = hold_file(&task.plan.name);
        let hold = mount(SHARED_VOLUME, &format!("{MOUNT_PATH}/{file}"), true);
        mounts.insert(0, VolumeMount { sub_path: Some(file), ..hold });
    }
    mounts.push(mount(SHARED_VOLUME, MOUNT_PATH, true));
    container.image = image.map(|image| image.pinned.clone()).or(container.image);
    container
}

/// A preference for any node but this. It matches by field, since a node's hostname label need not be its name.
fn prefer_another_node(node: &str) -> PreferredSchedulingTerm {
    let values = Some(vec![node.to_owned()]);
    let other = NodeSelectorRequirement { key: "metadata.name".into(), operator: "NotIn".into(), values };
    PreferredSchedulingTerm {
        weight: 100,
        preference: NodeSelectorTerm { match_fields: Some(vec![other]), match_expressions: None },
    }
}
