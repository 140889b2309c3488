//! Kubernetes Events, derived from a change of status. So each is sent once, by the controller whose write won.

use super::context::is_heartbeat_late;
use super::gates;
use crate::api::{
    ConditionType, DiskState, EndReason, GateState, HeldDisk, Phase, Reason, RestartState, Status, ValidatedSpec,
};
use crate::controller::runtime::Event;
use crate::protocol::TaskEventReason;

/// The values of `status.reason` that get a Warning as soon as they appear.
const WARNING_REASONS: [Reason; 15] = [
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
    Reason::WaitingForDisk,
    Reason::WaitingForWitnesses,
];

/// The Events for a change of status, in the order in which to send them.
pub fn events_for(old: &Status, new: &Status, spec: Option<&ValidatedSpec>) -> Vec<Event> {
    let mut events = Vec::new();
    if let Some(spec) = spec
        && new.observed_generation != old.observed_generation
    {
        events.extend(spec.warnings.iter().map(|warning| Event::warning("SpecWarning", warning.to_string())));
    }
    events.extend(of_gates(old, new));
    events.extend(of_tasks(old, new));
    events.extend(of_epochs(old, new));
    events.extend(newly_released(old, new).map(|disk| {
        Event::normal(
            "VolumeReleased",
            format!("Released the disk of claim {} from node {}", disk.claim, disk.node_name),
        )
    }));
    events.extend(of_witnesses(old, new));
    events.extend(of_restart(old, new));
    events.extend(of_summary(old, new));
    events
}

fn of_gates(old: &Status, new: &Status) -> impl Iterator<Item = Event> {
    let changed = new.gates.iter().filter(|gate| !old.gates.contains(gate) && !gate.message.is_empty());
    changed.filter_map(|gate| {
        let waiter = if gate.task == gates::POD { "The pod".into() } else { format!("Task {}", gate.task) };
        let object = gates::describe(gate);
        match gate.state {
            GateState::Pending => None,
            GateState::Waiting => Some(Event::normal("GateWaiting", format!("{waiter} waits for {object}"))),
            GateState::Open => Some(Event::normal("GateOpened", object)),
            GateState::Failed => Some(Event::warning("GateFailed", format!("{waiter} gave up on {object}"))),
        }
    })
}

fn of_tasks(old: &Status, new: &Status) -> impl Iterator<Item = Event> {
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
            TaskEventReason::Started => Some(Event::normal("TaskStarted", say("started"))),
            TaskEventReason::Succeeded => Some(Event::normal("TaskSucceeded", say("succeeded"))),
            TaskEventReason::Killing => Some(Event::normal("TaskKilling", say("is being stopped:"))),
            TaskEventReason::Restarting => Some(Event::warning("TaskRestarting", say("restarts"))),
            TaskEventReason::Unhealthy => Some(Event::warning("TaskUnhealthy", say("is unhealthy:"))),
            TaskEventReason::Failed => Some(Event::warning("TaskFailed", say("failed:"))),
            TaskEventReason::Signalled => Some(Event::normal("TaskSignalled", say("was sent"))),
            TaskEventReason::FailedPreStopHook => {
                Some(Event::warning("FailedPreStopHook", say("goes on to its signal, though its preStop hook failed:")))
            }
            _ => None,
        }
    })
}

fn of_epochs(old: &Status, new: &Status) -> Vec<Event> {
    let mut events = Vec::new();
    if is_heartbeat_late(new) && !is_heartbeat_late(old) {
        let message = format!("Pod {} on node {}: {}", new.pod_name, new.node_name, new.message);
        events.push(Event::warning("HeartbeatLate", message));
    }
    if let Some(ended) = new.history.last()
        && old.history.last() != Some(ended)
    {
        let message = format!("Pod {} has ended: {}", ended.pod_name, ended.message);
        events.push(match ended.reason {
            reason if reason.is_disruption() => Event::warning(Reason::from(reason).as_str(), message),
            EndReason::TaskFailed => Event::warning("PodEnded", message),
            _ => Event::normal("PodEnded", message),
        });
    }
    if new.epoch != old.epoch {
        events.push(Event::normal("PodCreated", format!("Created pod {} for epoch {}", new.pod_name, new.epoch)));
    }
    events
}

fn of_witnesses(old: &Status, new: &Status) -> Vec<Event> {
    let (mut events, pod) = (Vec::new(), &new.pod_name);
    if let Some(outage) = new.last_outage.filter(|_| new.last_outage != old.last_outage) {
        let seconds = outage.duration.duration().as_secs();
        events.push(Event::normal(
            "OutageRiddenOut",
            format!("Pod {pod} ran on its witnesses' word, with no heartbeat for {seconds}s"),
        ));
    }
    let [before, unreachable] = [old, new].map(|status| status.live_witnesses().map_or(0, |it| it.unreachable));
    if unreachable > 0 && before == 0 {
        let message = format!(
            "Pod {pod} cannot reach {unreachable} of its witnesses, so it would ride out no outage; \
             let it send UDP to the addresses in status.directive.witnesses"
        );
        events.push(Event::warning("WitnessUnreachable", message));
    }
    events
}

/// The disks that this change of status says were released.
pub fn newly_released<'a>(old: &'a Status, new: &'a Status) -> impl Iterator<Item = &'a HeldDisk> {
    new.disks.iter().filter(|disk| disk.state == DiskState::Released && !old.disks.contains(disk))
}

fn of_restart(old: &Status, new: &Status) -> Option<Event> {
    let request = new.restart.as_ref()?;
    match request.state {
        _ if new.restart == old.restart => None,
        RestartState::Pending => None,
        RestartState::Accepted => Some(Event::normal("RestartAccepted", format!("Request {}", request.id))),
        RestartState::Refused => {
            Some(Event::warning("RestartRefused", format!("Request {}: {}", request.id, request.message)))
        }
    }
}

/// The Event for the weightiest change of the phase, the Stalled condition or the reason.
fn of_summary(old: &Status, new: &Status) -> Option<Event> {
    if new.phase != old.phase && (new.phase.is_final() || new.phase == Phase::Stopping) {
        let event = if matches!(new.phase, Phase::Failed | Phase::Lost) { Event::warning } else { Event::normal };
        return Some(event(Reason::from(new.phase).as_str(), new.message.clone()));
    }
    if let Some(stall) = new.holds(ConditionType::Stalled)
        && old
            .holds(ConditionType::Stalled)
            .is_none_or(|old| old.reason != stall.reason || old.observed_generation != stall.observed_generation)
    {
        return Some(Event::warning(stall.reason.as_str(), stall.message.clone()));
    }
    let is_new_reason = new.reason != old.reason;
    if is_new_reason && new.reason == Reason::Ready {
        return Some(Event::normal("Ready", format!("Pod {} is ready", new.pod_name)));
    }
    let is_newly_slow = new.run.warned_of == new.reason && new.run.warned_of != old.run.warned_of;
    if is_newly_slow || (is_new_reason && WARNING_REASONS.contains(&new.reason)) {
        return Some(Event::warning(new.reason.as_str(), new.message.clone()));
    }
    None
}
