//! Kubernetes Events, derived from a change of status. So each is sent once, by the controller whose write won.

use crate::api::{
    ConditionType, EndReason, GateState, HeartbeatState, Phase, Reason, RestartState, Status, ValidatedSpec,
};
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

#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub warning: bool,
    pub reason: String,
    pub message: String,
}

#[derive(Default)]
struct Notices(Vec<Notice>);

pub fn notices(old: &Status, new: &Status, spec: Option<&ValidatedSpec>) -> Vec<Notice> {
    let mut notices = Notices::default();
    if new.observed_generation != old.observed_generation {
        spec.iter().flat_map(|spec| &spec.warnings).for_each(|it| notices.add(true, "SpecWarning", it.to_string()));
    }
    notices.of_gates(old, new);
    notices.of_tasks(old, new);
    notices.of_epochs(old, new);
    notices.of_summary(old, new);
    notices.0
}

impl Notices {
    fn add(&mut self, warning: bool, reason: &str, message: String) {
        self.0.push(Notice { warning, reason: reason.to_owned(), message });
    }

    fn of_gates(&mut self, old: &Status, new: &Status) {
        for gate in new.gates.iter().filter(|gate| !old.gates.contains(gate) && !gate.message.is_empty()) {
            let waiter = if gate.task.is_empty() { "The pod".into() } else { format!("Task {}", gate.task) };
            match gate.state {
                GateState::Pending => {}
                GateState::Waiting => self.add(false, "GateWaiting", format!("{waiter} waits for {}", gate.sentence())),
                GateState::Open => self.add(false, "GateOpened", gate.sentence()),
                GateState::Failed => self.add(true, "GateFailed", format!("{waiter} gave up on {}", gate.sentence())),
            }
        }
    }

    fn of_tasks(&mut self, old: &Status, new: &Status) {
        let mut fresh = Vec::new();
        for (task, before) in new.tasks.iter().zip(&old.tasks).filter(|_| new.epoch == old.epoch) {
            let known = before.events.last().map_or(0, |event| event.number);
            fresh.extend(task.events.iter().filter(|event| event.number > known).map(|event| (task, event)));
        }
        fresh.sort_by_key(|(_, event)| event.time);
        for (task, event) in fresh {
            let (warning, verb) = match event.reason {
                TaskEventReason::Started => (false, "started"),
                TaskEventReason::Succeeded => (false, "succeeded"),
                TaskEventReason::Killing => (false, "is being stopped:"),
                TaskEventReason::Restarting => (true, "restarts"),
                TaskEventReason::Unhealthy => (true, "is unhealthy:"),
                TaskEventReason::Failed => (true, "failed:"),
                _ => continue,
            };
            let message = format!("Task {} {verb} {}", task.name, event.message);
            self.add(warning, &format!("Task{}", event.reason), message.trim_end().to_owned());
        }
    }

    fn of_epochs(&mut self, old: &Status, new: &Status) {
        let is_late = |status: &Status| status.heartbeat.as_ref().is_some_and(|it| it.state == HeartbeatState::Late);
        if is_late(new) && !is_late(old) {
            self.add(true, "HeartbeatLate", format!("Pod {} on node {}: {}", new.pod_name, new.node_name, new.message));
        }
        if let Some(ended) = new.history.last().filter(|ended| old.history.last() != Some(ended)) {
            let is_bad = ended.reason.is_disruption() || ended.reason == EndReason::TaskFailed;
            let reason = if ended.reason.is_disruption() { format!("{:?}", ended.reason) } else { "PodEnded".into() };
            self.add(is_bad, &reason, format!("Pod {} has ended: {}", ended.pod_name, ended.message));
        }
        if new.epoch != old.epoch {
            self.add(false, "PodCreated", format!("Created pod {} for epoch {}", new.pod_name, new.epoch));
        }
    }

    fn of_summary(&mut self, old: &Status, new: &Status) {
        match new.restart.as_ref().filter(|_| new.restart != old.restart).map(|it| (it.state, it)) {
            Some((RestartState::Accepted, it)) => self.add(false, "RestartAccepted", format!("Request {}", it.id)),
            Some((RestartState::Refused, it)) => {
                self.add(true, "RestartRefused", format!("Request {}: {}", it.id, it.message))
            }
            _ => {}
        }
        let stall = |status: &Status| status.holds(ConditionType::Stalled).cloned();
        let is_new_trouble = new.run.warned_of == new.reason && new.run.warned_of != old.run.warned_of;
        let is_new = |reason: Reason| new.reason == reason && old.reason != reason;
        if new.phase != old.phase && (new.phase.is_final() || new.phase == Phase::Stopping) {
            let is_bad = matches!(new.phase, Phase::Failed | Phase::Lost);
            self.add(is_bad, &format!("{:?}", new.phase), new.message.clone());
        } else if let Some(now) = stall(new)
            && stall(old)
                .is_none_or(|it| (&it.reason, it.observed_generation) != (&now.reason, now.observed_generation))
        {
            self.add(true, now.reason.as_str(), now.message);
        } else if is_new(Reason::Ready) {
            self.add(false, "Ready", format!("Pod {} is ready", new.pod_name));
        } else if WARNING_REASONS.into_iter().any(is_new) || is_new_trouble {
            self.add(true, new.reason.as_str(), new.message.clone());
        }
    }
}
