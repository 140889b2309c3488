//! The plan: everything that a supervisor needs to run a pod's tasks. It travels in the pod's spec.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check::{Check, Probe};
use super::omit::is_default;
use crate::base::Millis;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    #[serde(rename = "type")]
    pub kind: AllocationType,
    pub tasks: Vec<TaskPlan>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub disconnect: Option<Timings>,
    /// How long past its last renewal the pod may run on its witnesses' word.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outage_tolerance: Option<Millis>,
    /// Whether something restarts a shim that has died, as the kubelet does in a Service's pod.
    #[serde(default, rename = "shimsReturn", skip_serializing_if = "is_default")]
    pub restarts_shims: bool,
}

/// The name of the variable that holds one part of the plan's JSON. It is split, since one holds 128 KiB at most.
pub fn plan_variable(part: usize) -> String {
    format!("CADENZA_PLAN_{part}")
}

/// A Service's main tasks are meant to run for ever; a Batch's are meant to end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AllocationType {
    #[default]
    Service,
    Batch,
}

/// When a task runs, relative to the main tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Hook {
    Prestart,
    Poststart,
    Poststop,
}

/// A task's place in the lifecycle: its hook, and whether it is a sidecar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TaskRole {
    Prestart,
    PrestartSidecar,
    Main,
    Poststart,
    PoststartSidecar,
    Poststop,
}

impl TaskRole {
    pub fn is_sidecar(self) -> bool {
        matches!(self, TaskRole::PrestartSidecar | TaskRole::PoststartSidecar)
    }

    pub fn hook(self) -> Option<Hook> {
        match self {
            TaskRole::Prestart | TaskRole::PrestartSidecar => Some(Hook::Prestart),
            TaskRole::Main => None,
            TaskRole::Poststart | TaskRole::PoststartSidecar => Some(Hook::Poststart),
            TaskRole::Poststop => Some(Hook::Poststop),
        }
    }

    /// The rank of its stage. A task starts after those of a lower one.
    pub fn stage(self) -> u8 {
        match self.hook() {
            Some(Hook::Prestart) => 0,
            None => 1,
            Some(Hook::Poststart) => 2,
            Some(Hook::Poststop) => 3,
        }
    }

    /// Whether exit 0 finishes the task. For the others it is a crash like any other.
    pub fn is_meant_to_end(self, kind: AllocationType) -> bool {
        !self.is_sidecar() && (self != TaskRole::Main || kind == AllocationType::Batch)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskPlan {
    pub name: String,
    pub role: TaskRole,
    #[serde(default, skip_serializing_if = "is_default")]
    pub leader: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Vec<After>,
    /// The task has `waitFor`, so it needs a directive's word to start.
    #[serde(default, rename = "gated", skip_serializing_if = "is_default")]
    pub has_wait_for: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<Millis>,
    /// The name of its stop signal. None means the image's, if it was looked up, and otherwise SIGTERM.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kill_signal: Option<String>,
    pub kill_timeout: Millis,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shutdown_delay: Millis,
    pub settings: Settings,
    /// What the image of a task with no `command` runs on each architecture, named as in OCI (`amd64`).
    #[serde(default, skip_serializing_if = "is_default")]
    pub programs: BTreeMap<String, Program>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub post_start: Option<Handler>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pre_stop: Option<Handler>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_change: Vec<OnChange>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub termination_log: TerminationLog,
    /// Its container must not be created until the task is due. See [`hold_file`](super::hold_file).
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_held: bool,
}

/// What a `postStart` or `preStop` hook does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Handler {
    /// A command or a request, which runs as a check's does.
    Run(Box<Probe>),
    Sleep(Millis),
}

/// The least time from the kill signal to SIGKILL after a `preStop` hook, however long that took. The kubelet gives
/// the same.
pub const TIME_AFTER_PRE_STOP: Millis = Millis::seconds(2);

/// What to do when a file or a folder has new content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OnChange {
    pub path: String,
    /// The name of the signal to send. None means a restart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub signal: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub splay: Millis,
}

/// Where the kubelet finds a container's termination message.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TerminationLog {
    /// None means [`TERMINATION_LOG`].
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// If the container fails and the file is empty, the kubelet takes the end of its log.
    #[serde(skip_serializing_if = "is_default")]
    pub falls_back_to_logs: bool,
}

pub const TERMINATION_LOG: &str = "/dev/termination-log";

impl TaskPlan {
    /// The wave in which a stop kills it, from 0 up. A poststop is in none.
    pub fn kill_wave(&self) -> Option<u8> {
        match self.role {
            TaskRole::Poststop => None,
            _ if self.leader => Some(0),
            role if role.is_sidecar() => Some(2),
            _ => Some(1),
        }
    }
}

/// The part of a task that an edit changes in a running pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    pub restart: RestartPolicy,
    #[serde(default, skip_serializing_if = "is_default")]
    pub checks: Vec<Check>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RestartPolicy {
    pub attempts: u32,
    pub interval: Millis,
    pub delay: Millis,
    pub mode: RestartMode,
}

/// What follows when a task is out of attempts: it fails, or it waits for the next interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RestartMode {
    Fail,
    Delay,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct After {
    pub task: String,
    pub state: Milestone,
}

/// What another task must have reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Milestone {
    Started,
    Healthy,
    Succeeded,
}

/// An image's ENTRYPOINT, CMD and STOPSIGNAL.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Program {
    pub entrypoint: Vec<String>,
    pub cmd: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub stop_signal: Option<String>,
}

/// A pod's heartbeat timings, in milliseconds. They are fixed for its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Timings {
    pub stop_after: Millis,
    pub grace: Millis,
}
