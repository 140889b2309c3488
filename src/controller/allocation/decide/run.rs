//! Runs: what begins one, and whether a pod that has ended gets a successor.
//!
//! A run is every pod that serves one wish of the user's. It begins when the Allocation is created, edited, started
//! again or asked for a new pod, and it has a result once no successor is coming.

use super::{Pass, back_off};
use crate::api::{
    EndReason, Phase, Reason, RestartAnnotation, RestartScope, RestartState, RestartStatus, RunOutcome, RunStatus,
};
use crate::base::{Millis, excerpt};
use crate::protocol::{MESSAGE_LIMIT, RestartRequest};

/// A pod that lasted this long was stable: what ends it does not follow closely on what came before.
pub(super) const STABLE_AFTER: Millis = Millis::seconds(300);
const REMEMBERED_REQUESTS: usize = 8;

impl Pass<'_> {
    pub(super) fn follow_spec(&mut self) {
        let Some(spec) = self.spec else { return };
        if self.status.run.revision != spec.revision {
            let is_undone = self.live_record().is_some_and(|it| it.revision == spec.revision && it.stopping.is_none());
            self.begin_run();
            self.list_gates(is_undone);
            if is_undone {
                self.status.run.first_epoch = self.status.epoch;
            }
        } else if self.status.run.stopped && !spec.stop {
            self.begin_run();
        }
        self.status.run.stopped = spec.stop;
    }

    fn begin_run(&mut self) {
        let revision = self.spec.map(|spec| spec.revision.clone()).unwrap_or_default();
        self.status.run = RunStatus { revision, first_epoch: self.status.epoch + 1, ..RunStatus::default() };
        self.reset_gates(|_| true);
    }

    pub(super) fn take_restart_request(&mut self) {
        let Some(text) = &self.seen.allocation.restart_request else { return };
        let request = text.parse::<RestartAnnotation>();
        let id = request.as_ref().map_or_else(|_| excerpt(text, MESSAGE_LIMIT), |request| request.id.clone());
        let mut earlier = Vec::new();
        if let Some(last) = &self.status.restart {
            // A new pod needs no answer from the old one, so it need not queue behind a request that does.
            let must_queue = !request.as_ref().is_ok_and(|request| request.scope == RestartScope::NewPod);
            if last.id == id || last.earlier.contains(&id) || (last.state == RestartState::Pending && must_queue) {
                return;
            }
            earlier.extend([&last.id].into_iter().chain(&last.earlier).take(REMEMBERED_REQUESTS).cloned());
        }
        let answer = request.map_err(|error| error.to_string()).and_then(|request| self.grant(request));
        let (state, message) = answer.map_or_else(|why| (RestartState::Refused, why), |state| (state, String::new()));
        self.status.restart = Some(RestartStatus { id, state, message, earlier });
    }

    fn grant(&mut self, RestartAnnotation { id, scope }: RestartAnnotation) -> Result<RestartState, String> {
        if self.status.run.stopped || self.seen.allocation.deleting {
            return Err("the Allocation is stopped; set spec.stop to false to start it".into());
        }
        let (task, all_tasks) = match scope {
            RestartScope::NewPod if self.spec.is_none() => return Err("the spec is invalid; correct it first".into()),
            RestartScope::NewPod => {
                self.begin_run();
                return Ok(RestartState::Accepted);
            }
            RestartScope::Task(name) => (Some(name), false),
            RestartScope::RunningTasks => (None, false),
            RestartScope::AllTasks => (None, true),
        };
        if self.live_record().is_none() {
            return Err("no pod is running; use scope=new-pod to run the Allocation anew".into());
        }
        let names: Vec<_> = self.status.tasks.iter().map(|task| task.name.as_str()).collect();
        if let Some(name) = task.as_deref().filter(|name| !names.contains(name)) {
            return Err(format!("there is no task {name}; the tasks are {}", names.join(", ")));
        }
        self.status.directive.get_or_insert_default().restart = Some(RestartRequest { id, task, all_tasks });
        Ok(RestartState::Pending)
    }

    /// With no pod alive, gives the run its result or the time of its next pod.
    pub(super) fn settle_run(&mut self) {
        let Some(spec) = self.spec else { return };
        if self.live_record().is_some() || self.status.run.result.is_some() {
            return;
        }
        let unsettled = self.pod_is_current() && self.status.run.next_pod_at.is_none();
        let last = self.status.history.last().filter(|_| unsettled).cloned();
        let reason = last.as_ref().map(|last| last.reason);
        let message = last.as_ref().map_or("", |last| &last.message);
        let lasted = last.as_ref().map(|last| Millis::from(last.ended_at.since(last.started_at))).unwrap_or_default();
        match reason {
            Some(EndReason::Complete) => self.conclude(Phase::Complete, Reason::Complete, message),
            Some(EndReason::TaskFailed) if spec.stop => self.conclude(Phase::Failed, Reason::TaskFailed, message),
            _ if spec.stop => self.conclude(Phase::Stopped, Reason::Stopped, "spec.stop is true"),
            Some(EndReason::TaskFailed) => {
                if spec.reschedule.attempts.is_none() && lasted >= STABLE_AFTER.max(spec.reschedule.max_delay) {
                    self.status.run.attempts = 0;
                }
                self.status.run.disruptions = 0;
                self.fail(Reason::TaskFailed, message);
            }
            Some(reason) if reason.is_disruption() && !spec.reschedule.replace_on_disruption => {
                let phase = if reason == EndReason::HeartbeatLost { Phase::Lost } else { Phase::Failed };
                self.conclude(phase, reason.into(), message);
            }
            Some(_) => {
                let in_a_row = if lasted < STABLE_AFTER { self.status.run.disruptions } else { 0 };
                self.status.run.disruptions = in_a_row.saturating_add(1);
                self.schedule_next_pod(in_a_row.checked_sub(1));
            }
            None => {}
        }
    }

    /// Spends a reschedule attempt, or ends the run if none is left.
    pub(super) fn fail(&mut self, reason: Reason, message: &str) {
        let spent = self.status.run.attempts;
        if self.spec.and_then(|spec| spec.reschedule.attempts).is_some_and(|attempts| spent >= attempts) {
            return self.conclude(Phase::Failed, reason, message);
        }
        self.status.run.attempts += 1;
        self.schedule_next_pod(Some(spent));
    }

    /// None means at once.
    fn schedule_next_pod(&mut self, doublings: Option<u32>) {
        let policy = self.spec.map(|spec| spec.reschedule).zip(doublings);
        let wait = policy.map(|(policy, doublings)| back_off(policy.delay, doublings, policy.max_delay));
        self.status.run.next_pod_at = Some(self.now().wall.plus(wait.unwrap_or_default().duration()));
    }

    fn conclude(&mut self, phase: Phase, reason: Reason, message: &str) {
        self.status.run.next_pod_at = None;
        self.status.run.result = Some(RunOutcome { phase, reason, message: message.to_owned() });
    }

    /// Whether the run wants a new pod now, but for its gates and any old pod.
    pub(super) fn is_pod_due(&mut self) -> bool {
        let run = &self.status.run;
        let is_leaving = self.seen.allocation.deleting || self.seen.namespace_terminating;
        let is_wanted = self.spec.is_some() && !is_leaving && !run.stopped && run.result.is_none();
        is_wanted && run.next_pod_at.map_or(!self.pod_is_current(), |at| self.deadlines.reached_wall(at))
    }
}
