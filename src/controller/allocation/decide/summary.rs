//! The phase, the reason and the conditions: the rest of the status, put for people and for kstatus.
//!
//! kstatus reads `Reconciling=True` as in progress, `Stalled=True` as failed, and `Ready=False` as in progress for
//! ever. So a Complete or Stopped Allocation has no Ready condition at all.

use super::Pass;
use super::blame::{Why, why};
use super::cause::describe_request;
use crate::api::{Condition, ConditionType, GateState, HeartbeatState, Phase, Reason};
use crate::base::excerpt;
use crate::protocol::{AllocationType, PodOutcome, TaskReason, TaskState};

const LONGEST_MESSAGE: usize = 4096;

impl Pass<'_> {
    pub(super) fn summarize(&mut self) {
        self.put_gates_in_words();
        self.mark_stale_facts();
        let is_ready = self.is_ready();
        let is_slow = self.is_slow(is_ready);
        let (phase, explained) = self.phase(is_ready, is_slow);
        let explained = self.name_crash_loop(explained);
        let stall = self.stall(phase, is_ready, &explained);
        let is_invalid = stall.as_ref().is_some_and(|(reason, _)| *reason == Reason::InvalidSpec);
        let (reason, message) = stall.clone().filter(|_| is_invalid).unwrap_or(explained);

        let status = &mut self.status;
        status.observed_generation = self.seen.allocation.generation;
        (status.phase, status.reason, status.message) = (phase, reason, excerpt(&message, LONGEST_MESSAGE));
        let running = status.tasks.iter().filter(|task| task.state == TaskState::Running).count();
        let tasks = self.spec.map(|spec| spec.tasks.len()).filter(|_| status.pod.is_none());
        status.running = format!("{running}/{}", tasks.unwrap_or(status.tasks.len()));
        status.restarts = status.tasks.iter().map(|task| task.restarts).sum();
        // The schema's integers are signed.
        status.total_restarts =
            status.run.earlier_restarts.saturating_add(status.restarts).min(i32::MAX.cast_unsigned());
        if is_slow {
            self.warn_of_trouble();
        }

        let is_service = self.status.pod.as_ref().is_some_and(|record| record.kind == AllocationType::Service);
        let is_at_rest = phase.is_final() || (is_ready && is_service);
        let verdicts = [
            (ConditionType::Ready, is_ready),
            (ConditionType::Complete, phase == Phase::Complete),
            (ConditionType::Failed, matches!(phase, Phase::Failed | Phase::Lost)),
            (ConditionType::Reconciling, !is_at_rest && stall.is_none()),
            (ConditionType::Stalled, stall.is_some()),
        ];
        let has_ready = !matches!(phase, Phase::Complete | Phase::Stopped);
        let verdicts = verdicts.into_iter().filter(|(kind, _)| has_ready || *kind != ConditionType::Ready);
        self.status.conditions = verdicts.map(|(kind, holds)| self.condition(kind, holds, stall.as_ref())).collect();
    }

    fn condition(&self, kind: ConditionType, holds: bool, stall: Option<&Why>) -> Condition {
        let (reason, message) = match (&kind, stall) {
            (ConditionType::Stalled, Some((reason, message))) => why(reason.clone(), excerpt(message, LONGEST_MESSAGE)),
            _ if holds || kind == ConditionType::Ready => why(self.status.reason.clone(), &self.status.message),
            _ => why(self.status.phase.into(), ""),
        };
        let status = if holds { "True" } else { "False" }.to_owned();
        let unchanged = self.status.conditions.iter().find(|old| old.kind == kind && old.status == status);
        let last_transition_time = unchanged.map_or(self.now().wall, |old| old.last_transition_time);
        let observed_generation = self.status.observed_generation;
        Condition { kind, status, reason, message, observed_generation, last_transition_time }
    }

    fn put_gates_in_words(&mut self) {
        for index in 0..self.status.tasks.len() {
            let task = &self.status.tasks[index];
            if let Some(gate) =
                self.describe_gate(&task.name, GateState::Waiting).filter(|_| task.reason == TaskReason::Gates)
            {
                self.status.tasks[index].message = format!("waits for {gate}");
            }
        }
    }

    /// The kubelet's word is needed as well as the pod's, so that Ready means that a Service routes to it.
    fn is_ready(&self) -> bool {
        let is_late = self.status.heartbeat.as_ref().is_some_and(|it| it.state == HeartbeatState::Late);
        let is_serving = self.live_record().is_some() && self.pod_is_current() && !self.is_stopping() && !is_late;
        let report = self.report().filter(|_| self.silence.is_none());
        is_serving && self.recorded_pod().is_some_and(|pod| pod.ready) && report.is_none_or(|it| it.ready)
    }

    /// In a loop, a wait for the next try is not the news.
    fn name_crash_loop(&self, (reason, message): Why) -> Why {
        let is_failing =
            self.report().and_then(|it| it.ending.as_ref()).is_some_and(|it| it.verdict == PodOutcome::Failed);
        let is_between_tries =
            matches!(reason, Reason::TaskRestarting | Reason::Rescheduling) || (reason == Reason::Ending && is_failing);
        match self.describe_crash_loop(&message).filter(|_| is_between_tries) {
            Some(story) => why(Reason::CrashLoop, story),
            None => (reason, message),
        }
    }

    fn phase(&self, is_ready: bool, is_slow: bool) -> (Phase, Why) {
        let holdup = self.holdup.clone();
        let Some(record) = self.live_record() else {
            let is_over = self.seen.allocation.deleting || self.status.run.result.is_some();
            // A final phase says that nothing runs.
            if let Some(other) = self.running_stranger().filter(|_| is_over) {
                return (Phase::Stopping, why(Reason::WaitingForPredecessor, self.describe_stranger(other)));
            }
            return match &self.status.run.result {
                _ if self.seen.allocation.deleting => {
                    (Phase::Stopped, why(Reason::Deleted, "the Allocation was deleted"))
                }
                Some(result) if self.spec.is_some() => (result.phase, why(result.reason.clone(), &result.message)),
                _ => (Phase::Pending, holdup.unwrap_or_else(|| why(Reason::Starting, "makes a pod"))),
            };
        };
        if self.is_stopping() {
            let requested = record.stopping.map(|reason| why(reason.into(), describe_request(reason)));
            let is_deleted = self.recorded_pod().is_none_or(|pod| pod.meta.deleting);
            let deleted = is_deleted.then(|| why(Reason::PodDeleted, "the pod was deleted"));
            let own = self.report().and_then(|it| it.ending.as_ref()).map(|it| why(Reason::Ending, &it.message));
            return (
                Phase::Stopping,
                holdup.or(requested).or(deleted).or(own).unwrap_or_else(|| why(Reason::Ending, "")),
            );
        }
        let has_begun = is_ready || self.status.tasks.iter().any(|task| task.started_at.is_some());
        let failed_edit = self.status.run.result.as_ref().map(|result| why(result.reason.clone(), &result.message));
        let explained = holdup.or(failed_edit).or_else(|| is_ready.then(|| why(Reason::Ready, "")));
        (if has_begun { Phase::Running } else { Phase::Pending }, explained.unwrap_or_else(|| self.blame(is_slow)))
    }

    /// Why it will not get there without someone's help, if that is so.
    fn stall(&mut self, phase: Phase, is_ready: bool, explained: &Why) -> Option<Why> {
        let spec = match &*self.seen.allocation.spec {
            _ if self.seen.allocation.deleting => return None,
            Ok(spec) => spec,
            Err(problems) => {
                let problems: Vec<_> = problems.iter().map(ToString::to_string).collect();
                return Some(why(Reason::InvalidSpec, problems.join(" | ")));
            }
        };
        let run = &mut self.status.run;
        let is_striving = spec.kind == AllocationType::Service && !is_ready && !run.stopped && run.result.is_none();
        run.unready_since = is_striving.then(|| run.unready_since.unwrap_or(self.deadlines.now.wall));
        let has_failed = run.result.as_ref().is_some_and(|it| matches!(it.phase, Phase::Failed | Phase::Lost));
        if (has_failed && phase != Phase::Stopping) || explained.0 == Reason::InvalidPod {
            return Some(explained.clone());
        }
        let deadline = spec.progress_deadline;
        let is_overdue =
            run.unready_since.is_some_and(|since| self.deadlines.reached_wall(since.plus(deadline.duration())));
        if is_overdue {
            return Some(why(
                Reason::ProgressDeadlineExceeded,
                format!("not Ready within {deadline}: {}", explained.1),
            ));
        }
        let story = self.describe_crash_loop("")?;
        self.is_stalled_by_crashes(deadline, is_ready).then(|| why(Reason::CrashLoop, story))
    }
}
