//! What Cadenza adds to a pod: the supervisor's container, and its volumes.

use k8s_openapi::api::core::v1::{Container, EnvVar, ResourceRequirements, SecurityContext, Volume};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Identity;
use super::layout::{
    LEASE_UID_ANNOTATION, SHARED_VOLUME, STATE_VOLUME, TOKEN_VOLUME, mount, shim_path, socket_path, variable,
};
use crate::api::{MOUNT_PATH, SUPERVISOR_CONTAINER, ValidatedSpec};
use crate::protocol::{HELD_VARIABLE, Plan, plan_variable};

const STATE_PATH: &str = "/state";
const READINESS_PORT: i32 = 19763;
const PLAN_PART_BYTES: usize = 64 * 1024;

/// How this installation runs supervisors.
#[derive(Clone, Debug, Default)]
pub struct SupervisorConfig {
    pub image: String,
    pub pull_policy: Option<String>,
    pub pull_secret: Option<String>,
    pub resources: ResourceRequirements,
}

impl SupervisorConfig {
    pub(super) fn container(&self, identity: Identity, spec: &ValidatedSpec, plan: &Plan) -> Container {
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
        Container {
            name: SUPERVISOR_CONTAINER.into(),
            image: Some(self.image.clone()),
            image_pull_policy: self.pull_policy.clone(),
            command: Some(command),
            env: Some(environment(identity, plan)),
            resources: Some(super::resources::for_supervisor(spec, &self.resources)),
            readiness_probe: literal(probe),
            // The kubelet starts no later container until this hook has ended.
            lifecycle: literal(json!({"postStart": {"exec": {"command": ["/cadenza-shim", "install", shim_path()]}}})),
            security_context: Some(security_context(spec)),
            volume_mounts: Some(vec![
                mount(SHARED_VOLUME, MOUNT_PATH, false),
                mount(STATE_VOLUME, STATE_PATH, false),
                mount(TOKEN_VOLUME, "/var/run/secrets/kubernetes.io/serviceaccount", true),
            ]),
            ..Container::default()
        }
    }
}

fn readiness_port(spec: &ValidatedSpec) -> i32 {
    let declared = || spec.tasks.iter().flat_map(|task| task.container.ports.iter().flatten());
    (READINESS_PORT..).find(|&port| declared().all(|taken| taken.container_port != port)).unwrap_or(READINESS_PORT)
}

/// The supervisor's security context: what the restricted Pod Security level asks, and all of OpenShift's SCCs allow.
fn security_context(spec: &ValidatedSpec) -> SecurityContext {
    let pod = spec.pod.security_context.as_ref();
    let has_profile = |context: &SecurityContext| {
        context.seccomp_profile.as_ref().is_some_and(|profile| profile.type_ != "Unconfined")
    };
    // OpenShift's `anyuid` forbids every seccomp profile, so we name one only in a pod that does so already.
    let needs_profile = match pod.and_then(|pod| pod.seccomp_profile.as_ref()) {
        // One that was written for the tasks may deny the supervisor's system calls.
        Some(inherited) => inherited.type_ == "Localhost",
        None => spec.tasks.iter().all(|task| task.container.security_context.as_ref().is_some_and(has_profile)),
    };
    literal(json!({
        "runAsNonRoot": true,
        // The image's own user serves, and leaves OpenShift free to choose another, unless the pod asks for root.
        "runAsUser": (pod.and_then(|pod| pod.run_as_user) == Some(0)).then_some(65532),
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": needs_profile.then(|| json!({"type": "RuntimeDefault"})),
    }))
}

fn environment(identity: Identity, plan: &Plan) -> Vec<EnvVar> {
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
    let held: Vec<_> = plan.tasks.iter().filter(|task| task.is_held).map(|task| task.name.as_str()).collect();
    env.extend((!held.is_empty()).then(|| variable(HELD_VARIABLE, held.join(","))));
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

/// Our volumes. The supervisor has a token of its own, so tasks may go without (`automountServiceAccountToken: false`).
pub(super) fn volumes(spec: &ValidatedSpec) -> [Volume; 3] {
    let token = json!({"sources": [
        {"serviceAccountToken": {"path": "token", "expirationSeconds": token_seconds(spec)}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
    ]});
    literal(json!([
        // In memory, the shim's copy does not count against a limit on the pod's ephemeral storage. The state must
        // outlast a reboot. Neither comes near its size limit, which is for policies that require one.
        {"name": SHARED_VOLUME, "emptyDir": {"medium": "Memory", "sizeLimit": "64Mi"}},
        {"name": STATE_VOLUME, "emptyDir": {"sizeLimit": "64Mi"}},
        {"name": TOKEN_VOLUME, "projected": token},
    ]))
}

/// The lifetime of a token that outlasts a whole stop, however old it is when the stop begins.
///
/// The kubelet renews a token after four fifths of its life or after a day, and never in a pod that is terminating.
fn token_seconds(spec: &ValidatedSpec) -> u64 {
    /// The time for the kubelet to notice that a renewal is due, and for the supervisor to read the new token.
    const RENEWAL_LAG: u64 = 300;
    const DAY: u64 = 24 * 3600;
    const API_MAXIMUM: u64 = 1 << 32;
    // No kubelet renews a token during an outage either.
    let unrenewed = super::grace_period(spec).max(spec.outage_tolerance.unwrap_or_default());
    let needed = unrenewed.duration().as_secs() + RENEWAL_LAG;
    (needed * 5).min(needed + DAY).clamp(3600, API_MAXIMUM)
}

/// A Kubernetes value from its JSON, which reads better than the nested types.
fn literal<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).expect("the literal has the shape of its type")
}
