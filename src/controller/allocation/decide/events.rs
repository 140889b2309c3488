//! Kubernetes Events, derived from a change of status. So each is sent once, by the controller whose write won.

use super::context::is_heartbeat_late;
use super::gates;
use crate::api::{ConditionType, EndReason, GateState, Phase, Reason, RestartState, Status, ValidatedSpec};
use crate::protocol::TaskEventReason;

/// The values of `status.reason` that get a Warning as soon as they appear.
const WARNING_REASONS: [Reason; 13] = [
    Reason::CrashLoop,
    Reason::CreateFailed,
    Reason::GrantFailed,
    Reason::ImageLookupFailed,
    Reason::LeaseRefused,
    Reason::NameTaken,
    Reason::NoReport,
    Reason::NodeUnreachable,
    Reason::PodAltered,
    Reason::PodRefused,
    Reason::PodVanished,
    Reason::ReportsStopped,
    Reason::Rescheduling,
];

/// A Kubernetes Event about an Allocation.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub warning: bool,
    pub reason: String,
    pub message: String,
}

impl Notice {
    pub fn warning(reason: &str, message: String) -> Self {
        Self { warning: true, reason: reason.to_owned(), message }
    }

    pub fn normal(reason: &str, message: String) -> Self {
        Self { warning: false, reason: reason.to_owned(), message }
    }
}

/// The Events for a change of status, in the order in which to send them.
pub fn notices(old: &Status, new: &Status, spec: Option<&ValidatedSpec>) -> Vec<Notice> {
    let mut notices = Vec::new();
    if let Some(spec) = spec
        && new.observed_generation != old.observed_generation
    {
        notices.extend(spec.warnings.iter().map(|warning| Notice::warning("SpecWarning", warning.to_string())));
    }
    notices.extend(of_gates(old, new));
    notices.extend(of_tasks(old, new));
    notices.extend(of_epochs(old, new));
    notices.extend(of_restart(old, new));
    notices.extend(of_summary(old, new));
    notices
}

fn of_gates(old: &Status, new: &Status) -> impl Iterator<Item = Notice> {
    let changed = new.gates.iter().filter(|gate| !old.gates.contains(gate) && !gate.message.is_empty());
    changed.filter_map(|gate| {
        let waiter = if gate.task == gates::POD { "The pod".into() } else { format!("Task {}", gate.task) };
        let object = gates::describe(gate);
        match gate.state {
            GateState::Pending => None,
            GateState::Waiting => Some(Notice::normal("GateWaiting", format!("{waiter} waits for {object}"))),
            GateState::Open => Some(Notice::normal("GateOpened", object)),
            GateState::Failed => Some(Notice::warning("GateFailed", format!("{waiter} gave up on {object}"))),
        }
    })
}

fn of_tasks(old: &Status, new: &Status) -> impl Iterator<Item = Notice> {
    let mut fresh = Vec::new();
    if new.epoch == old.epoch {
        for (task, before) in new.tasks.iter().zip(&old.tasks) {
            let known = before.events.last().map_or(0, |event| event.number);
            fresh.extend(task.events.iter().filter(|event| event.number > known).map(|event| (task, event)));
        }
    }
    fresh.sort_by_key(|(_, event)| event.time);
    fresh.into_iter().filter_map(|(task, event)| {
        let say = |verb: &str| format!("Task {} {verb} {}", task.name, event.message).trim_end().to_owned();
        match event.reason {
            TaskEventReason::Started => Some(Notice::normal("TaskStarted", say("started"))),
            TaskEventReason::Succeeded => Some(Notice::normal("TaskSucceeded", say("succeeded"))),
            TaskEventReason::Killing => Some(Notice::normal("TaskKilling", say("is being stopped:"))),
            TaskEventReason::Restarting => Some(Notice::warning("TaskRestarting", say("restarts"))),
            TaskEventReason::Unhealthy => Some(Notice::warning("TaskUnhealthy", say("is unhealthy:"))),
            TaskEventReason::Failed => Some(Notice::warning("TaskFailed", say("failed:"))),
            _ => None,
        }
    })
}

fn of_epochs(old: &Status, new: &Status) -> Vec<Notice> {
    let mut notices = Vec::new();
    if is_heartbeat_late(new) && !is_heartbeat_late(old) {
        let message = format!("Pod {} on node {}: {}", new.pod_name, new.node_name, new.message);
        notices.push(Notice::warning("HeartbeatLate", message));
    }
    if let Some(ended) = new.history.last()
        && old.history.last() != Some(ended)
    {
        let message = format!("Pod {} has ended: {}", ended.pod_name, ended.message);
        notices.push(match ended.reason {
            reason if reason.is_disruption() => Notice::warning(Reason::from(reason).as_str(), message),
            EndReason::TaskFailed => Notice::warning("PodEnded", message),
            _ => Notice::normal("PodEnded", message),
        });
    }
    if new.epoch != old.epoch {
        notices.push(Notice::normal("PodCreated", format!("Created pod {} for epoch {}", new.pod_name, new.epoch)));
    }
    notices
}

fn of_restart(old: &Status, new: &Status) -> Option<Notice> {
    let request = new.restart.as_ref()?;
    match request.state {
        _ if new.restart == old.restart => None,
        RestartState::Pending => None,
        RestartState::Accepted => Some(Notice::normal("RestartAccepted", format!("Request {}", request.id))),
        RestartState::Refused => {
            Some(Notice::warning("RestartRefused", format!("Request {}: {}", request.id, request.message)))
        }
    }
}

/// The Event for the weightiest change of the phase, the Stalled condition or the reason.
fn of_summary(old: &Status, new: &Status) -> Option<Notice> {
    if new.phase != old.phase && (new.phase.is_final() || new.phase == Phase::Stopping) {
        let notice = if matches!(new.phase, Phase::Failed | Phase::Lost) { Notice::warning } else { Notice::normal };
        return Some(notice(Reason::from(new.phase).as_str(), new.message.clone()));
    }
    if let Some(stall) = new.holds(ConditionType::Stalled)
        && old
            .holds(ConditionType::Stalled)
            .is_none_or(|old| old.reason != stall.reason || old.observed_generation != stall.observed_generation)
    {
        return Some(Notice::warning(stall.reason.as_str(), stall.message.clone()));
    }
    let is_new_reason = new.reason != old.reason;
    if is_new_reason && new.reason == Reason::Ready {
        return Some(Notice::normal("Ready", format!("Pod {} is ready", new.pod_name)));
    }
    let is_newly_slow = new.run.warned_of == new.reason && new.run.warned_of != old.run.warned_of;
    if is_newly_slow || (is_new_reason && WARNING_REASONS.contains(&new.reason)) {
        return Some(Notice::warning(new.reason.as_str(), new.message.clone()));
    }
    None
}
