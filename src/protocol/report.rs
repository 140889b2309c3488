//! The report: what a pod says of itself, on its Lease. Its workload can write there too, so it is untrusted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::omit::is_default;
use super::reason::{TaskEventReason, TaskReason};
use super::witness::Outage;
use crate::base::WallTime;

/// The Lease annotation that holds the report, as JSON.
pub const REPORT_ANNOTATION: &str = "cadenza.dev/report";
/// The Lease annotation that changes with every heartbeat.
pub const RENEWAL_ANNOTATION: &str = "cadenza.dev/renewal";
/// The most bytes of a report. Kubernetes allows an object 256 KiB of annotations.
pub const REPORT_LIMIT: usize = 192 * 1024;
/// The most bytes of a message in a report.
pub const MESSAGE_LIMIT: usize = 256;
/// How many of its events a task keeps.
pub const EVENT_LIMIT: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    #[serde(skip_serializing_if = "is_default")]
    pub ready: bool,
    /// How the pod ends. It is set once the tasks are being stopped, or have ended by themselves.
    #[serde(skip_serializing_if = "is_default")]
    pub ending: Option<PodEnding>,
    /// Every task has ended, poststop included, and none will start.
    #[serde(skip_serializing_if = "is_default")]
    pub finished: bool,
    /// A silent shim was presumed dead, or the state was not kept, so `finished` does not prove that nothing runs.
    #[serde(skip_serializing_if = "is_default")]
    pub unconfirmed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub restart: Option<RestartAnswer>,
    /// The `newLease` of the directive. It is echoed so that the report changes and is sent again.
    #[serde(skip_serializing_if = "is_default")]
    pub new_lease: String,
    /// The `edit` of the directive, whose checks this report goes by.
    #[serde(skip_serializing_if = "is_default")]
    pub edit: String,
    /// The number of the set of witnesses that it has saved. Only a renewal names one.
    #[serde(skip_serializing_if = "is_default")]
    pub witness_set: u32,
    /// How many of them have never answered it.
    #[serde(skip_serializing_if = "is_default")]
    pub unreachable_witnesses: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub last_outage: Option<Outage>,
    pub tasks: Vec<TaskStatus>,
}

/// How a pod ends, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PodEnding {
    #[serde(rename = "verdict")]
    pub outcome: PodOutcome,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PodOutcome {
    Complete,
    Failed,
    /// A directive asked for it.
    Stopped,
    /// The pod was evicted or deleted, its node restarted, or it could not keep its state.
    Disrupted,
    /// The pod lost its heartbeat.
    Disconnected,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestartAnswer {
    pub id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub refusal: Option<String>,
}

/// One task of the current pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TaskStatus {
    pub name: String,
    /// Waiting, Running or Terminated.
    pub state: TaskState,
    /// Once Terminated: Succeeded, Failed, Killed (by a stop) or Skipped (never started).
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcome: Option<TaskOutcome>,
    /// The exit code of its last run; 128+n for signal n.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exit_code: Option<i32>,
    /// How often it was restarted in this pod.
    #[serde(default)]
    pub restarts: u32,
    /// One word for what it waits for, or for why it ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: TaskReason,
    /// The same in a sentence.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// When its last run started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub started_at: Option<WallTime>,
    /// When it became Terminated.
    #[serde(default, skip_serializing_if = "is_default")]
    pub finished_at: Option<WallTime>,
    /// Its checks, while it runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checks: Vec<CheckStatus>,
    /// Its last 10 events, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub events: Vec<TaskEvent>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TaskState {
    #[default]
    Waiting,
    Running,
    Terminated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TaskOutcome {
    Succeeded,
    Failed,
    Killed,
    Skipped,
}

impl From<TaskOutcome> for TaskEventReason {
    fn from(outcome: TaskOutcome) -> Self {
        match outcome {
            TaskOutcome::Succeeded => Self::Succeeded,
            TaskOutcome::Failed => Self::Failed,
            TaskOutcome::Killed => Self::Killed,
            TaskOutcome::Skipped => Self::Skipped,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TaskEvent {
    /// Counts the task's events in this pod, from 1.
    pub number: u32,
    /// When it happened.
    pub time: WallTime,
    /// Started, Exited, Restarting, Unhealthy, Killing, Signalled, FailedPreStopHook, or the task's outcome.
    pub reason: TaskEventReason,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CheckStatus {
    pub name: String,
    /// Pending until its first result, then Passing or Failing. A liveness probe begins as Passing.
    pub state: CheckState,
    /// When the state last changed.
    pub since: WallTime,
    /// Why it fails.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// The start of its output when it began to fail for that reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CheckState {
    Pending,
    Passing,
    Failing,
}
