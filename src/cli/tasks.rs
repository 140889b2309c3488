//! What several verbs need to know of an Allocation. It reads the spec leniently, so an invalid one is shown too.
//! Pure.

use serde_json::Value;

use super::allocation::Allocation;
use super::page::{Cell, Tone};
use crate::api::{HeartbeatState, Phase, Reason, Status};
use crate::protocol::{TaskOutcome, TaskRole, TaskState, TaskStatus};

pub fn status_of(allocation: &Allocation) -> Status {
    allocation.status.clone().unwrap_or_default()
}

/// The names of the tasks in the template of a set's or a schedule's spec.
pub fn template_tasks(spec: &serde_json::Value) -> impl Iterator<Item = &str> {
    spec["template"]["spec"]["tasks"].as_array().into_iter().flatten().filter_map(|task| task["name"].as_str())
}

/// Whether the status describes the present spec.
pub fn is_observed(allocation: &Allocation) -> bool {
    allocation.status.as_ref().map(|status| status.observed_generation) >= allocation.metadata.generation.or(Some(0))
}

/// Whether the pod is silent, so that its tasks and checks in the status are only the last that was heard.
pub fn is_silent(status: &Status) -> bool {
    let is_late = status.heartbeat.as_ref().is_some_and(|heartbeat| heartbeat.state == HeartbeatState::Late);
    let is_live = status.pod.as_ref().is_some_and(|pod| !pod.ended);
    is_live
        && (is_late || matches!(status.reason, Reason::ReportsStopped | Reason::NodeUnreachable | Reason::PodVanished))
}

/// The name and the JSON of each task in the spec.
pub fn declared(allocation: &Allocation) -> impl Iterator<Item = (&str, &Value)> {
    let tasks = allocation.spec["tasks"].as_array().into_iter().flatten();
    tasks.filter_map(|task| Some((task["name"].as_str()?, task)))
}

pub fn role_of(task: &Value) -> TaskRole {
    match (task["hook"].as_str(), task["sidecar"] == true) {
        (Some("Prestart"), false) => TaskRole::Prestart,
        (Some("Prestart"), true) => TaskRole::PrestartSidecar,
        (Some("Poststart"), false) => TaskRole::Poststart,
        (Some("Poststart"), true) => TaskRole::PoststartSidecar,
        (Some("Poststop"), _) => TaskRole::Poststop,
        _ => TaskRole::Main,
    }
}

/// The pod's tasks, or before there is a pod the spec's, stage by stage. One that an edit has removed has no role.
pub fn by_stage(allocation: &Allocation) -> Vec<(Option<TaskRole>, TaskStatus)> {
    let mut tasks = status_of(allocation).tasks;
    if tasks.is_empty() {
        tasks.extend(declared(allocation).map(|(name, _)| TaskStatus { name: name.into(), ..TaskStatus::default() }));
    }
    let role =
        |task: &TaskStatus| declared(allocation).find(|(name, _)| *name == task.name).map(|(_, spec)| role_of(spec));
    let mut tasks: Vec<_> = tasks.into_iter().map(|task| (role(&task), task)).collect();
    tasks.sort_by_key(|(role, _)| *role);
    tasks
}

pub fn stage_name(role: TaskRole) -> String {
    role.hook().map_or("Main".into(), |hook| format!("{hook:?}"))
}

pub fn state_cell(allocation: &Allocation, task: &TaskStatus) -> Cell {
    let unknown = |field| allocation.unknown_word(&format!(".tasks[{}].{field}", task.name));
    if let Some(word) = unknown("outcome").or_else(|| unknown("state")) {
        return word.into();
    }
    let tone = match (task.state, task.outcome) {
        (_, Some(TaskOutcome::Failed)) => Tone::Bad,
        (_, None) if allocation.status.as_ref().is_some_and(is_silent) => Tone::Faint,
        (TaskState::Running, _) | (_, Some(TaskOutcome::Succeeded)) => Tone::Good,
        (TaskState::Waiting, _) => Tone::Busy,
        (TaskState::Terminated, _) => Tone::Faint,
    };
    tone.of(task.outcome.map_or_else(|| format!("{:?}", task.state), |outcome| format!("{outcome:?}")))
}

pub fn phase_cell(allocation: &Allocation) -> Cell {
    let tone = match allocation.status.as_ref().map_or(Phase::Pending, |status| status.phase) {
        Phase::Running | Phase::Complete => Tone::Good,
        Phase::Pending | Phase::Stopping => Tone::Busy,
        Phase::Failed | Phase::Lost => Tone::Bad,
        Phase::Stopped => Tone::Plain,
    };
    tone.of(allocation.phase_word())
}
