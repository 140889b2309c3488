//! Failures counted across the pods of a run, so that a crash loop shows for what it is.

use super::Pass;
use super::run::STABLE_AFTER;
use crate::api::{ConditionType, EndReason, FirstFailure};
use crate::base::{Millis, WallTime, excerpt};
use crate::protocol::{AllocationType, MESSAGE_LIMIT, TaskEventReason, TaskStatus};

/// This many failures, with no stable spell between them, are a loop.
const LOOP_LENGTH: u32 = 3;
/// A crash loop stays Stalled for this long into a spell of being Ready, which may be only its next try.
const RECOVERY_WAIT: Millis = Millis::seconds(30);

impl Pass<'_> {
    /// Counts what has failed since the stored status.
    pub(super) fn count_crashes(&mut self) {
        let stored = &self.seen.allocation.status;
        if !self.pod_is_current() {
            return;
        }
        let restarts = self.status.tasks.iter().zip(&stored.tasks).flat_map(|(task, before)| crashes(task, before));
        let ended = self.status.history.last().filter(|ended| stored.history.last() != Some(ended));
        let failure = ended.filter(|ended| ended.reason == EndReason::TaskFailed).map(|ended| ended.message.clone());
        let causes: Vec<_> = restarts.chain(failure).collect();
        let (time, pod_name, run) = (self.now().wall, self.status.pod_name.clone(), &mut self.status.run);
        if let Some(cause) = causes.first() {
            run.crashes = run.crashes.saturating_add(causes.len() as u32);
            run.first_failure.get_or_insert(FirstFailure {
                time,
                pod_name,
                message: excerpt(cause, 3 * MESSAGE_LIMIT),
            });
        } else if run.crashes > 0 && self.has_been_ready_for(STABLE_AFTER) {
            (self.status.run.crashes, self.status.run.first_failure) = (0, None);
        }
    }

    /// Call as a new pod takes the place of the recorded one.
    pub(super) fn carry_restarts_over(&mut self) {
        if self.pod_is_current() {
            let has_failed = self.status.history.last().is_some_and(|ended| ended.reason == EndReason::TaskFailed);
            let restarts =
                self.status.tasks.iter().map(|task| task.restarts).fold(has_failed.into(), u32::saturating_add);
            self.status.run.earlier_restarts = self.status.run.earlier_restarts.saturating_add(restarts);
        }
    }

    /// The failure with which the loop began, if a Service is in one.
    pub(super) fn crash_loop(&self) -> Option<&FirstFailure> {
        let is_looping = self.status.run.crashes >= LOOP_LENGTH && self.status.run.result.is_none();
        self.kept_failure().filter(|_| is_looping && !self.status.run.stopped)
    }

    /// The failure whose pod is kept for its logs. A Batch's tries are all alike, and it keeps only its last.
    pub(super) fn kept_failure(&self) -> Option<&FirstFailure> {
        let is_service = self.status.pod.as_ref().is_some_and(|record| record.kind == AllocationType::Service);
        self.status.run.first_failure.as_ref().filter(|_| is_service)
    }

    /// `latest` is the sentence for its latest failure.
    pub(super) fn describe_crash_loop(&self, latest: &str) -> Option<String> {
        let (first, count) = (self.crash_loop()?, self.status.run.crashes);
        let story =
            format!("{count} failures since {}; the first, in pod {}: {}", first.time, first.pod_name, first.message);
        Some(if latest.is_empty() { story } else { format!("{latest} ({story})") })
    }

    /// Whether a crash loop has outlasted the progress deadline. Short spells of being Ready are no progress.
    pub(super) fn is_stalled_by_crashes(&mut self, deadline: Millis, is_ready: bool) -> bool {
        let Some(since) = self.crash_loop().map(|first| first.time) else { return false };
        self.deadlines.reached_wall(since.plus(deadline.duration()))
            && !(is_ready && self.has_been_ready_for(RECOVERY_WAIT))
    }

    fn ready_since(&self) -> Option<WallTime> {
        let ready = self.seen.allocation.status.holds(ConditionType::Ready);
        ready.map(|condition| condition.last_transition_time)
    }

    fn has_been_ready_for(&mut self, span: Millis) -> bool {
        self.ready_since().is_some_and(|since| self.deadlines.reached_wall(since.plus(span.duration())))
    }
}

/// The causes of a task's restarts since `before`, less those that were asked for.
fn crashes<'a>(task: &'a TaskStatus, before: &TaskStatus) -> impl Iterator<Item = String> + use<'a> {
    let known = before.events.last().map_or(0, |event| event.number);
    let restarts =
        task.events.iter().filter(move |event| event.number > known && event.reason == TaskEventReason::Restarting);
    // A supervisor says "after a delay of 15s: CAUSE", or "on request".
    restarts.filter_map(|event| Some(format!("task {} failed: {}", task.name, event.message.split_once(": ")?.1)))
}
