//! The spec as users write it. The comments on its fields are the text of `kubectl explain` and of the reference.
//!
//! The [`defaults`](super::defaults) are filled in by validation and not by the schema, so that a stored spec is what
//! its author wrote.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, PodSpec};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::Deserialize;

use super::limits::{CHECK_LIMIT, GATE_LIMIT, ON_CHANGE_LIMIT, TASK_LIMIT};
use crate::api::schema::duration::MinDuration;
use crate::base::Millis;
use crate::protocol::{AllocationType, CheckMode, Hook, Milestone, RestartMode};

/// The tasks to run, and how. Edits to checks, probes, restart, reschedule, stop, ttlAfterFinished, and the pod's labels
/// and annotations apply in place. Any other edit stops the pod in order and makes a new one. A spec may take 256 KiB as
/// JSON, and have 10,000 fields and list entries.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// A Service's main tasks are meant to run for ever, so even exit 0 is a crash. A Batch's are meant to end.
    /// Default: Service.
    #[serde(rename = "type")]
    pub kind: Option<AllocationType>,
    /// True stops the tasks in order and keeps the record. False again runs the Allocation anew.
    #[serde(default)]
    pub stop: bool,
    /// How a task that fails is restarted in place, in the same pod. A task can override each field.
    #[serde(default)]
    pub restart: RestartSpec,
    /// How a pod that has failed or was disrupted is replaced by a new one.
    #[serde(default)]
    pub reschedule: RescheduleSpec,
    /// Makes a pod that is cut off from the API server stop itself, so that it can be replaced with no overlap.
    /// Default: off.
    pub disconnect: Option<Disconnect>,
    /// A Service that is not Ready by then reads Stalled. Nothing is stopped. Default: 10m.
    pub progress_deadline: Option<MinDuration<1000>>,
    /// Deletes the Allocation this long after it has become Complete, Failed or Lost. Default: never.
    pub ttl_after_finished: Option<MinDuration<0>>,
    /// The CPU and memory that the scheduler and a quota count. Sum adds up all tasks. Peak counts the most that can
    /// run at one time, by their hooks and after. Default: Sum.
    pub reserve: Option<Reserve>,
    /// Settings for the container that Cadenza adds to the pod.
    #[serde(default)]
    pub supervisor: SupervisorSpec,
    /// Gates that hold back the pod itself. An Allocation may have 64 gates in all.
    #[serde(default)]
    #[schemars(length(max = GATE_LIMIT))]
    pub wait_for: Vec<GateSpec>,
    /// The pod's labels and annotations, and the fields of a Kubernetes PodSpec that Cadenza does not own.
    #[serde(default)]
    pub pod: PodFields,
    /// The tasks, one container each. Hooks and after decide their order; their place in this list does not.
    #[schemars(length(max = TASK_LIMIT))]
    pub tasks: Vec<TaskSpec>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum Reserve {
    Sum,
    Peak,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct SupervisorSpec {
    /// Overrides the chart's supervisor.resources, amount by amount.
    #[serde(default)]
    pub resources: SupervisorResources,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct SupervisorResources {
    /// What the supervisor is sure of, such as cpu: 10m.
    pub requests: Option<BTreeMap<String, Quantity>>,
    /// The most that it may use, such as memory: 64Mi.
    pub limits: Option<BTreeMap<String, Quantity>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct RestartSpec {
    /// How many restarts are allowed in one interval. Default: 2 for a Service, 3 for a Batch.
    pub attempts: Option<u32>,
    /// The window in which attempts are counted. Default: 30m for a Service, 24h for a Batch.
    pub interval: Option<MinDuration<1000>>,
    /// The wait before each restart, to which up to 25% is added at random. Default: 15s.
    pub delay: Option<MinDuration<0>>,
    /// Once out of attempts, Fail fails the task and Delay waits for the next interval. Default: Fail.
    pub mode: Option<RestartMode>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RescheduleSpec {
    /// How many new pods may follow failed ones. A disruption spends none. Default: unlimited for a Service, 0 for a
    /// Batch.
    pub attempts: Option<u32>,
    /// The wait before the first new pod. It doubles each time. Default: 5s.
    pub delay: Option<MinDuration<100>>,
    /// The longest wait before a new pod. Default: 5m.
    pub max_delay: Option<MinDuration<100>>,
    /// After an eviction, a deleted pod, a reboot or heartbeat loss, Replace makes a new pod and Fail ends the
    /// Allocation. Default: Replace.
    pub on_disruption: Option<OnDisruption>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum OnDisruption {
    Replace,
    Fail,
}

/// The least `stopAfter` with `outageTolerance`. It leaves the witnesses time to notice an outage.
pub const SHORTEST_TOLERANT_STOP: Millis = Millis::seconds(10);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Disconnect {
    /// The pod begins its ordered stop this long after its last good heartbeat.
    pub stop_after: MinDuration<5000>,
    /// Whatever still runs this much later is killed. Default: 10s.
    pub grace: Option<MinDuration<1000>>,
    /// How long past its last heartbeat the pod may run while the controllers cannot reach the API server either. It
    /// needs UDP egress to them, and a stopAfter of at least 10s. Default: not at all.
    pub outage_tolerance: Option<MinDuration<10_000>>,
}

/// An object to wait for. It has at most one of until, condition and jsonPath.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GateSpec {
    /// The object's apiVersion, such as apps/v1.
    #[schemars(length(max = 317))]
    pub api_version: String,
    /// The object's kind, such as Deployment.
    #[schemars(length(max = 63))]
    pub kind: String,
    /// The object's name.
    #[schemars(length(max = 253))]
    pub name: String,
    /// The object's namespace. The pod's ServiceAccount must be allowed to get an object outside its own. Default: the
    /// Allocation's.
    #[schemars(length(max = 63))]
    pub namespace: Option<String>,
    /// What the object must be for the gate to open. Default: Ready.
    pub until: Option<UntilSpec>,
    /// Opens the gate when a condition in the object's status has a given value.
    pub condition: Option<ConditionGate>,
    /// Opens the gate when a field of the object has a given value.
    pub json_path: Option<JsonPathGate>,
    /// The waiter fails if the gate is still closed this long after its wait began. Default: no limit.
    pub timeout: Option<MinDuration<100>>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub enum UntilSpec {
    Ready,
    Exists,
    Deleted,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ConditionGate {
    /// The condition's type, such as Available.
    #[serde(rename = "type")]
    #[schemars(length(min = 1, max = 316))]
    pub kind: String,
    /// The status to wait for, in quotes. Default: "True".
    #[schemars(length(min = 1, max = 63))]
    pub status: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct JsonPathGate {
    /// A JSONPath as kubectl wait takes it, such as {.status.phase}.
    #[schemars(length(min = 1, max = 1024))]
    pub path: String,
    /// The value to wait for, as a string. Default: any value.
    #[schemars(length(max = 1024))]
    pub value: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct PodFields {
    /// Labels for the pod, by which a Kubernetes Service can select it.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// Annotations for the pod.
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
    #[serde(flatten)]
    pub spec: PodSpec,
}

/// A task: the fields of a Kubernetes Container that Cadenza does not own, and its place in the lifecycle.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TaskSpec {
    /// Prestart runs before the main tasks, Poststart once they have started, and Poststop after all other tasks have
    /// ended, whatever the outcome. A task with no hook is a main task.
    pub hook: Option<Hook>,
    /// Makes a Prestart or Poststart task run for as long as the main tasks do. It is stopped after them.
    #[serde(default)]
    pub sidecar: bool,
    /// When the leader ends, all other tasks are stopped. In a stop, it goes first.
    #[serde(default)]
    pub leader: bool,
    /// What other tasks must have reached before this one first starts.
    #[serde(default)]
    #[schemars(length(max = TASK_LIMIT))]
    pub after: Vec<AfterSpec>,
    /// Gates that hold back this task. Their wait begins once its hook and its after allow it to start.
    #[serde(default)]
    #[schemars(length(max = GATE_LIMIT))]
    pub wait_for: Vec<GateSpec>,
    /// A task that is meant to end fails if it has not succeeded this long after its first start, retries included.
    /// Default: 5m for a Poststop task, otherwise no limit.
    pub timeout: Option<MinDuration<100>>,
    /// The signal that asks the task to stop. Default: lifecycle.stopSignal, or the image's STOPSIGNAL for a task with
    /// no command, otherwise SIGTERM.
    #[schemars(length(max = 16))]
    pub kill_signal: Option<String>,
    /// How long the preStop hook and killSignal have, before the task and its descendants get SIGKILL. The pod's
    /// terminationGracePeriodSeconds sets it for the tasks that do not. Default: 30s.
    pub kill_timeout: Option<MinDuration<0>>,
    /// In a stop, how long the task keeps running before killSignal, so that traffic can move away. Default: 0s.
    pub shutdown_delay: Option<MinDuration<0>>,
    /// Overrides spec.restart for this task, field by field.
    #[serde(default)]
    pub restart: RestartSpec,
    /// Health checks, which run while the task does. All must pass for the pod to be Ready.
    #[serde(default)]
    #[schemars(length(max = CHECK_LIMIT))]
    pub checks: Vec<CheckSpec>,
    /// Signals or restarts the task when files that it can see have new content.
    #[serde(default)]
    #[schemars(length(max = ON_CHANGE_LIMIT))]
    pub on_change: Vec<OnChangeSpec>,
    #[serde(flatten)]
    pub container: Container,
}

/// A path to watch. It has either signal or restart.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct OnChangeSpec {
    /// A file or a folder in the task's container, such as the mountPath of a ConfigMap.
    #[schemars(length(min = 1, max = 256))]
    pub path: String,
    /// The signal to send to the task's top process, such as SIGHUP.
    #[schemars(length(max = 16))]
    pub signal: Option<String>,
    /// True restarts the task in place. That spends none of its restart attempts.
    #[serde(default)]
    pub restart: bool,
    /// Waits a random time of up to this long first, so that replicas do not all act at once. Default: 0s.
    pub splay: Option<MinDuration<0>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct AfterSpec {
    /// The name of another task.
    #[schemars(length(max = 63))]
    pub task: String,
    /// Started: its process was launched, and any postStart hook has ended. Healthy: its Healthiness checks, and its startup and readiness probes, pass. Succeeded: it exited 0 by itself.
    pub state: Milestone,
}

/// A health check. It has exactly one of http, tcp, grpc and exec.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckSpec {
    /// A name that no other check of this task has.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Passes on an HTTP status below 400. A 301, 302 or 303 to the same host is followed.
    pub http: Option<HttpCheck>,
    /// Passes when a TCP connection is accepted.
    pub tcp: Option<EndpointSpec>,
    /// Passes when the standard gRPC health service answers SERVING.
    pub grpc: Option<GrpcCheck>,
    /// Passes when a command exits 0. It runs in the task's container, as its user.
    pub exec: Option<ExecCheck>,
    /// The wait between one try and the next. Default: 10s.
    pub interval: Option<MinDuration<100>>,
    /// The longest that one try may take. Default: 2s.
    pub timeout: Option<MinDuration<100>>,
    /// The wait from each start of the task to the first try. Default: 0s.
    pub initial_delay: Option<MinDuration<0>>,
    /// How many failures in a row make a passing check fail. Default: 1.
    #[schemars(range(min = 1))]
    pub failure_threshold: Option<u32>,
    /// How many passes in a row make it pass. Default: 1.
    #[schemars(range(min = 1))]
    pub success_threshold: Option<u32>,
    /// Both modes decide Ready. Only Healthiness counts for after, and may have checkRestart. Default: Healthiness.
    pub mode: Option<CheckMode>,
    /// Restarts the task when this check keeps failing. That spends one of its restart attempts.
    pub check_restart: Option<CheckRestartSpec>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct CheckRestartSpec {
    /// How many failures in a row restart the task. 0 turns this off.
    pub limit: u32,
    /// Failures do not count for this long after each start of the task, or until the first pass. Default: 1s.
    pub grace: Option<MinDuration<0>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct EndpointSpec {
    /// A number, or the name of one of the ports of this task or, failing that, of another.
    pub port: IntOrString,
    /// The host name or IP address to dial. Default: the pod's own address.
    #[schemars(length(max = 253))]
    pub host: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct HttpCheck {
    #[serde(flatten)]
    pub endpoint: EndpointSpec,
    /// The path, with any query. Default: /.
    #[schemars(length(max = 2048))]
    pub path: Option<String>,
    /// The request's method. Default: GET.
    #[schemars(extend("enum" = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"]))]
    pub method: Option<String>,
    /// Headers to send. Host may be among them.
    #[serde(default)]
    #[schemars(length(max = 16))]
    pub headers: Vec<Header>,
    /// The request's body.
    #[serde(default)]
    #[schemars(length(max = 8192))]
    pub body: String,
    /// HTTPS verifies the server's certificate, unless tls says otherwise. Default: HTTP.
    pub scheme: Option<Scheme>,
    /// How to verify the server, with scheme HTTPS.
    pub tls: Option<TlsSpec>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Scheme {
    Http,
    Https,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Header {
    /// The header's name.
    #[schemars(length(max = 128))]
    pub name: String,
    /// The header's value, on one line. Whoever can read the Allocation or its pod can read it.
    #[schemars(length(max = 2048))]
    pub value: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TlsSpec {
    /// Accepts any certificate.
    #[serde(default)]
    pub skip_verify: bool,
    /// The name that the certificate must have. Default: the host that is dialled.
    #[schemars(length(max = 253))]
    pub server_name: Option<String>,
    /// The PEM certificates to trust. Default: the public roots.
    #[schemars(length(max = 16384))]
    pub ca: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct GrpcCheck {
    #[serde(flatten)]
    pub endpoint: EndpointSpec,
    /// The service to ask about. Default: the server as a whole.
    #[serde(default)]
    #[schemars(length(max = 253))]
    pub service: String,
    /// Turns TLS on, even if it is empty. Default: plain text.
    pub tls: Option<TlsSpec>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ExecCheck {
    /// The program and its arguments. No shell reads them.
    #[schemars(length(min = 1, max = 64))]
    pub command: Vec<String>,
}
