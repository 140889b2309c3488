//! The plan: everything that a supervisor needs to run a pod's tasks. It travels in the pod's spec.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Check, Millis, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    #[serde(rename = "type")]
    pub kind: Kind,
    pub tasks: Vec<TaskPlan>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub disconnect: Option<Timings>,
    /// Whether something restarts a shim that has died, as the kubelet does in a Service's pod.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shims_return: bool,
}

/// The supervisor's environment holds the plan as JSON, in numbered parts, since one variable holds 128 KiB at most.
pub fn plan_variable(part: usize) -> String {
    format!("CADENZA_PLAN_{part}")
}

/// A Service's main tasks are meant to run for ever; a Batch's are meant to end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Kind {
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
pub enum Role {
    Prestart,
    PrestartSidecar,
    Main,
    Poststart,
    PoststartSidecar,
    Poststop,
}

impl Role {
    pub fn is_sidecar(self) -> bool {
        matches!(self, Role::PrestartSidecar | Role::PoststartSidecar)
    }

    pub fn hook(self) -> Option<Hook> {
        match self {
            Role::Prestart | Role::PrestartSidecar => Some(Hook::Prestart),
            Role::Main => None,
            Role::Poststart | Role::PoststartSidecar => Some(Hook::Poststart),
            Role::Poststop => Some(Hook::Poststop),
        }
    }

    /// A task starts after those of a lower stage.
    pub fn stage(self) -> u8 {
        match self.hook() {
            Some(Hook::Prestart) => 0,
            None => 1,
            Some(Hook::Poststart) => 2,
            Some(Hook::Poststop) => 3,
        }
    }

    /// Whether exit 0 finishes the task. For the others it is a crash like any other.
    pub fn is_meant_to_end(self, kind: Kind) -> bool {
        !self.is_sidecar() && (self != Role::Main || kind == Kind::Batch)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskPlan {
    pub name: String,
    pub role: Role,
    #[serde(default, skip_serializing_if = "is_default")]
    pub leader: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Vec<After>,
    /// The task has `waitFor`, so it needs a directive's word to start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gated: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<Millis>,
    /// A name such as `SIGTERM`. None means the image's, if it was looked up, and otherwise SIGTERM.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kill_signal: Option<String>,
    pub kill_timeout: Millis,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shutdown_delay: Millis,
    pub settings: Settings,
    /// For a task with no `command`: what its image runs on each architecture, named as in OCI (`amd64`).
    #[serde(default, skip_serializing_if = "is_default")]
    pub programs: BTreeMap<String, Program>,
}

impl TaskPlan {
    /// A stop kills wave after wave, from 0 up. A poststop is in none.
    pub fn kill_wave(&self) -> Option<u8> {
        match self.role {
            Role::Poststop => None,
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

/// This machine's architecture, as images name it.
pub fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        other => other,
    }
}

/// A pod's heartbeat timings, in milliseconds. They are fixed for its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Timings {
    pub stop_after: Millis,
    pub grace: Millis,
}

/// The number of the Linux signal called `name`: `SIGTERM`, `TERM`, `SIGRTMIN+3` or `15`.
pub fn signal_number(name: &str) -> Option<i32> {
    const NAMES: [&str; 31] = [
        "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM",
        "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ", "VTALRM", "PROF",
        "WINCH", "IO", "PWR", "SYS",
    ];
    const REAL_TIME: std::ops::RangeInclusive<i32> = 34..=64;
    let name = name.to_ascii_uppercase();
    let name = name.strip_prefix("SIG").unwrap_or(&name);
    for (prefix, base) in [("RTMIN", REAL_TIME.start()), ("RTMAX", REAL_TIME.end())] {
        if let Some(offset) = name.strip_prefix(prefix) {
            let offset = if offset.is_empty() { 0 } else { i32::from(offset.parse::<i8>().ok()?) };
            return Some(base + offset).filter(|number| REAL_TIME.contains(number));
        }
    }
    let by_name = (1..).zip(NAMES).find(|(_, known)| *known == name).map(|(number, _)| number);
    by_name.or_else(|| name.parse().ok().filter(|number| (1..=*REAL_TIME.end()).contains(number)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signals_are_read_as_images_and_users_spell_them() {
        for (name, number) in [("SIGTERM", 15), ("quit", 3), ("SIGWINCH", 28), ("SIGRTMIN+3", 37), ("9", 9)] {
            assert_eq!(signal_number(name), Some(number), "{name}");
        }
        for name in ["", "SIG", "SIGNOPE", "0", "65", "-1", "SIGRTMAX+1"] {
            assert_eq!(signal_number(name), None, "{name}");
        }
    }
}
