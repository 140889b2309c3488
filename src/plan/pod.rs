//! The pod for one epoch: the user's containers under the shim, and the supervisor beside them.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Container, EnvVar, LocalObjectReference, NodeSelectorRequirement, NodeSelectorTerm, Pod, PodSchedulingGate,
    PodSpec, PreferredSchedulingTerm, ResourceRequirements, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::{
    ALLOCATION_LABEL, ALLOCATION_UID_LABEL, Checked, CheckedTask, EPOCH_LABEL, MOUNT_PATH, SUPERVISOR_CONTAINER,
};
use crate::wire::{Kind, Plan, Program, Role, plan_variable};

/// A pod is made with this gate, and loses it only once the Allocation's status names its UID.
pub const SCHEDULING_GATE: &str = "cadenza.dev/recorded";
/// Set as the gate is removed: the only Lease that gives this pod a permit.
pub const LEASE_UID_ANNOTATION: &str = "cadenza.dev/lease-uid";
/// Which spec the pod was built from, in-place fields included.
pub const BUILT_FROM_ANNOTATION: &str = "cadenza.dev/built-from";
/// The user's labels and annotations as we last set them, as `UserMetadata` JSON, so an edit can remove some.
pub const USER_METADATA_ANNOTATION: &str = "cadenza.dev/user-metadata";

const SHARED_VOLUME: &str = "cadenza-shim";
const STATE_VOLUME: &str = "cadenza-state";
const TOKEN_VOLUME: &str = "cadenza-token";
const STATE_PATH: &str = "/state";
const READINESS_PORT: i32 = 19763;
const PLAN_PART_BYTES: usize = 64 * 1024;

/// How this installation runs supervisors.
#[derive(Clone, Debug, Default)]
pub struct Supervisor {
    pub image: String,
    pub pull_policy: Option<String>,
    pub pull_secret: Option<String>,
    pub resources: ResourceRequirements,
}

/// One epoch of one Allocation.
#[derive(Clone, Copy, Debug)]
pub struct Identity<'a> {
    pub namespace: &'a str,
    pub allocation: &'a str,
    pub uid: &'a str,
    pub epoch: u32,
}

/// What a registry says of an image.
#[derive(Clone, Debug, PartialEq)]
pub struct Resolved {
    /// The reference with its digest, so that the node runs what was looked up.
    pub pinned: String,
    /// By Linux architecture.
    pub programs: BTreeMap<String, Program>,
}

/// The keys of the user's labels and annotations, and a digest of them with their values.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct UserMetadata {
    pub labels: Vec<String>,
    pub annotations: Vec<String>,
    pub digest: String,
}

impl UserMetadata {
    pub fn of(spec: &Checked) -> Self {
        Self {
            labels: spec.labels.keys().cloned().collect(),
            annotations: spec.annotations.keys().cloned().collect(),
            digest: super::short_digest(json!([spec.labels, spec.annotations]).to_string().as_bytes(), 12),
        }
    }
}

impl Identity<'_> {
    /// At most 63 characters, so that it serves as the hostname. The Lease has the same name.
    pub fn pod_name(&self) -> String {
        const LONGEST_BASE: usize = 41;
        // Names that are cut may no longer differ, so more of the UID must tell them apart.
        let unique =
            super::short_digest(self.uid.as_bytes(), if self.allocation.len() > LONGEST_BASE { 10 } else { 5 });
        let base = &self.allocation[..self.allocation.floor_char_boundary(LONGEST_BASE)];
        format!("{}-{unique}-{}", base.trim_end_matches(['-', '.']), self.epoch)
    }

    /// For the pod and for its Lease.
    pub fn metadata(&self) -> ObjectMeta {
        let epoch = self.epoch.to_string();
        let labels = [(ALLOCATION_LABEL, self.allocation), (ALLOCATION_UID_LABEL, self.uid), (EPOCH_LABEL, &epoch)];
        let owner = OwnerReference {
            api_version: "cadenza.dev/v1alpha1".into(),
            kind: "Allocation".into(),
            name: self.allocation.into(),
            uid: self.uid.into(),
            controller: Some(true),
            block_owner_deletion: None,
        };
        ObjectMeta {
            name: Some(self.pod_name()),
            namespace: Some(self.namespace.into()),
            labels: Some(labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect()),
            owner_references: Some(vec![owner]),
            ..ObjectMeta::default()
        }
    }
}

pub fn built_from(spec: &Checked) -> String {
    format!("{}-{}", spec.revision, super::settings_digest(spec))
}

pub fn service_account(spec: &Checked) -> &str {
    let names = [&spec.pod.service_account_name, &spec.pod.service_account];
    names.into_iter().flatten().find(|name| !name.is_empty()).map_or("default", String::as_str)
}

/// The image of a task that has no `command`.
pub fn image_to_look_up(task: &CheckedTask) -> Option<&String> {
    task.container.image.as_ref().filter(|_| task.container.command.as_ref().is_none_or(Vec::is_empty))
}

/// `images` answers [`image_to_look_up`]. The scheduler is asked to prefer other nodes to those in `avoid`.
pub fn pod(
    identity: Identity,
    spec: &Checked,
    supervisor: &Supervisor,
    images: &BTreeMap<String, Resolved>,
    avoid: &[&str],
) -> Pod {
    let image_of = |task| image_to_look_up(task).and_then(|image| images.get(image));
    let mut plan = super::plan(spec);
    for (plan, task) in plan.tasks.iter_mut().zip(&spec.tasks) {
        plan.programs = image_of(task).map(|image| image.programs.clone()).unwrap_or_default();
    }
    // The kubelet starts containers one by one, in this order.
    let tasks = super::start_order(spec).into_iter().flatten();
    let mut pod = PodSpec {
        containers: tasks.map(|task| task_container(identity, task, image_of(task))).collect(),
        init_containers: Some(vec![supervisor_container(identity, spec, &plan, supervisor)]),
        restart_policy: Some(if spec.kind == Kind::Service { "OnFailure" } else { "Never" }.into()),
        termination_grace_period_seconds: Some(super::grace_period(spec).duration().as_secs().cast_signed()),
        ..PodSpec::clone(&spec.pod)
    };
    pod.volumes.get_or_insert_default().extend(volumes());
    pod.scheduling_gates.get_or_insert_default().push(PodSchedulingGate { name: SCHEDULING_GATE.into() });
    if let Some(name) = supervisor.pull_secret.clone() {
        let (secrets, ours) = (pod.image_pull_secrets.get_or_insert_default(), LocalObjectReference { name });
        secrets.extend((!secrets.contains(&ours)).then_some(ours));
    }
    if !avoid.is_empty() {
        let affinity = pod.affinity.get_or_insert_default().node_affinity.get_or_insert_default();
        let preferences = affinity.preferred_during_scheduling_ignored_during_execution.get_or_insert_default();
        preferences.extend(avoid.iter().map(|node| prefer_another_node(node)));
    }
    Pod { metadata: pod_metadata(identity, spec), spec: Some(pod), status: None }
}

fn pod_metadata(identity: Identity, spec: &Checked) -> ObjectMeta {
    let mut metadata = identity.metadata();
    metadata.labels.get_or_insert_default().extend(spec.labels.clone());
    let annotations = metadata.annotations.insert(spec.annotations.clone());
    annotations.insert(BUILT_FROM_ANNOTATION.into(), built_from(spec));
    annotations.insert(USER_METADATA_ANNOTATION.into(), json!(UserMetadata::of(spec)).to_string());
    let mains = spec.tasks.iter().map(|task| &task.plan).filter(|task| task.role == Role::Main);
    if let Some(main) = mains.min_by_key(|task| !task.leader) {
        annotations.entry("kubectl.kubernetes.io/default-container".into()).or_insert_with(|| main.name.clone());
    }
    metadata
}

/// The user's words stay in `command` and `args`, where the kubelet expands `$(VAR)` as in any pod.
fn task_container(identity: Identity, task: &CheckedTask, image: Option<&Resolved>) -> Container {
    let mut container = task.container.clone();
    let shim = [shim_path(), "task".into(), task.plan.name.clone(), socket_path(), "--".into()];
    container.command.get_or_insert_default().splice(..0, shim);
    let ours = super::environment(identity.allocation, identity.uid, identity.epoch, &task.plan.name);
    container.env.get_or_insert_default().splice(..0, ours.map(|(name, value)| variable(name, value)));
    container.volume_mounts.get_or_insert_default().push(mount(SHARED_VOLUME, MOUNT_PATH, true));
    container.image = image.map(|image| image.pinned.clone()).or(container.image);
    container
}

fn supervisor_container(identity: Identity, spec: &Checked, plan: &Plan, supervisor: &Supervisor) -> Container {
    let ready_file = format!("{STATE_PATH}/ready");
    let port = (spec.pod.host_network != Some(true)).then(|| readiness_port(spec));
    let mut command = vec!["/cadenza-shim".to_owned(), "keep".into()];
    command.extend(port.map(|port| port.to_string()));
    command.extend(["--", "/cadenza-supervisor"].map(String::from));
    command.extend([format!("--socket={}", socket_path()), format!("--state-dir={STATE_PATH}")]);
    command.extend(port.is_none().then(|| format!("--ready-file={ready_file}")));
    let mut probe = match port {
        Some(port) => json!({"httpGet": {"port": port, "path": "/ready"}}),
        None => json!({"exec": {"command": ["/cadenza-shim", "exists", ready_file]}}),
    };
    for (field, value) in [("periodSeconds", 1), ("timeoutSeconds", 5), ("failureThreshold", 1)] {
        probe[field] = value.into();
    }
    // The image's own user serves, and leaves OpenShift free to choose another, unless the pod asks for root.
    let pod_user = spec.pod.security_context.as_ref().and_then(|context| context.run_as_user);
    Container {
        name: SUPERVISOR_CONTAINER.into(),
        image: Some(supervisor.image.clone()),
        image_pull_policy: supervisor.pull_policy.clone(),
        restart_policy: Some("Always".into()),
        command: Some(command),
        env: Some(supervisor_environment(identity, plan)),
        resources: Some(supervisor_resources(spec, &supervisor.resources)),
        readiness_probe: literal(probe),
        // The kubelet starts no other container until this hook has ended.
        lifecycle: literal(json!({"postStart": {"exec": {"command": ["/cadenza-shim", "install", shim_path()]}}})),
        security_context: literal(json!({
            "runAsNonRoot": true,
            "runAsUser": (pod_user == Some(0)).then_some(65532),
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        })),
        volume_mounts: Some(vec![
            mount(SHARED_VOLUME, MOUNT_PATH, false),
            mount(STATE_VOLUME, STATE_PATH, false),
            mount(TOKEN_VOLUME, "/var/run/secrets/kubernetes.io/serviceaccount", true),
        ]),
        ..Container::default()
    }
}

fn readiness_port(spec: &Checked) -> i32 {
    let declared = || spec.tasks.iter().flat_map(|task| task.container.ports.iter().flatten());
    (READINESS_PORT..).find(|&port| declared().all(|taken| taken.container_port != port)).unwrap_or(READINESS_PORT)
}

/// A supervisor has no CPU limit by default, since throttling delays heartbeats. But it must not be what gets a
/// pod refused by a quota, or costs it the Guaranteed class.
fn supervisor_resources(spec: &Checked, configured: &ResourceRequirements) -> ResourceRequirements {
    let mut ours = configured.clone();
    let all_tasks = |test: &dyn Fn(&ResourceRequirements) -> bool| {
        spec.tasks.iter().all(|task| task.container.resources.as_ref().is_some_and(test))
    };
    let amount = |list: &Option<BTreeMap<String, Quantity>>, name: &str| list.as_ref()?.get(name).cloned();
    let is_guaranteed = |task: &ResourceRequirements| {
        ["cpu", "memory"].iter().all(|name| {
            amount(&task.limits, name).is_some_and(|limit| amount(&task.requests, name).is_none_or(|it| it == limit))
        })
    };
    if all_tasks(&|task| amount(&task.limits, "cpu").is_some()) {
        ours.limits.get_or_insert_default().entry("cpu".into()).or_insert(Quantity("200m".into()));
    }
    if all_tasks(&is_guaranteed) {
        ours.requests.clone_from(&ours.limits);
    }
    ours
}

fn supervisor_environment(identity: Identity, plan: &Plan) -> Vec<EnvVar> {
    let fields = [
        ("CADENZA_NAMESPACE", "metadata.namespace".to_owned()),
        ("CADENZA_POD_NAME", "metadata.name".into()),
        ("CADENZA_POD_UID", "metadata.uid".into()),
        ("CADENZA_POD_IP", "status.podIP".into()),
        ("CADENZA_LEASE_UID", format!("metadata.annotations['{LEASE_UID_ANNOTATION}']")),
    ];
    let from_field = |(name, path)| literal(json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}));
    let mut env = Vec::from(fields.map(from_field));
    env.push(variable("CADENZA_ALLOCATION", identity.allocation.into()));
    // The kubelet would expand a `$(VAR)` in the user's text.
    let json = serde_json::to_string(plan).expect("a plan has only string keys").replace('$', r"\u0024");
    let mut rest = json.as_str();
    for part in 0.. {
        let (head, tail) = rest.split_at(rest.floor_char_boundary(PLAN_PART_BYTES));
        if head.is_empty() {
            break;
        }
        env.push(variable(&plan_variable(part), head.into()));
        rest = tail;
    }
    env
}

/// The supervisor has a token of its own, so tasks may go without (`automountServiceAccountToken: false`).
fn volumes() -> [Volume; 3] {
    let token = json!({"sources": [
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 3600}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
    ]});
    literal(json!([
        {"name": SHARED_VOLUME, "emptyDir": {}},
        {"name": STATE_VOLUME, "emptyDir": {}},
        {"name": TOKEN_VOLUME, "projected": token},
    ]))
}

fn prefer_another_node(node: &str) -> PreferredSchedulingTerm {
    let values = Some(vec![node.to_owned()]);
    let other = NodeSelectorRequirement { key: "metadata.name".into(), operator: "NotIn".into(), values };
    PreferredSchedulingTerm {
        weight: 100,
        preference: NodeSelectorTerm { match_fields: Some(vec![other]), match_expressions: None },
    }
}

pub fn shim_path() -> String {
    format!("{MOUNT_PATH}/shim")
}

fn socket_path() -> String {
    format!("{MOUNT_PATH}/socket")
}

fn variable(name: &str, value: String) -> EnvVar {
    EnvVar { name: name.into(), value: Some(value), value_from: None }
}

fn mount(volume: &str, path: &str, read_only: bool) -> VolumeMount {
    VolumeMount { name: volume.into(), mount_path: path.into(), read_only: Some(read_only), ..VolumeMount::default() }
}

/// Kubernetes' nested types read best as the JSON that people know.
fn literal<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).expect("the literal has the shape of its type")
}
