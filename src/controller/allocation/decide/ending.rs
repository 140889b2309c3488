//! The end of an epoch. It needs proof that no task of its pod runs or ever will, and a missing pod is none.
//!
//! | Proof | Needs |
//! |---|---|
//! | The pod's own word | its final report |
//! | The kubelet's word | the exit of all our containers, or a pod deleted before it had a node |
//! | The full wait | with `disconnect`, a revoked Lease; without, a vanished pod's grace period |

use super::{Action, Pass};
use crate::api::{EndReason, EndedEpoch, Heartbeat, HeartbeatState, PodRecord, Reason};
use crate::base::{Millis, Moment, WallTime};
use crate::controller::allocation::view::PodView;
use crate::fence::{Liveness, LossClock, ObservedLease};
use crate::protocol::{TaskOutcome, TaskReason, TaskState, Timings};

const HISTORY_LENGTH: usize = 5;
/// The final report says more than the containers' exits do, and may be just behind them.
const FINAL_REPORT_WAIT: Millis = Millis::seconds(1);
/// While the supervisor still runs it is trying to deliver that report, perhaps as its first.
const SUPERVISOR_WAIT: Millis = Millis::seconds(10);
/// A kubelet that rejects a running pod says so first, and kills its containers within seconds, with no grace period.
const DISOWNED_WAIT: Millis = Millis::seconds(30);
/// The kubelet says why it has ended a pod only with its final phase, once every container has stopped.
const KUBELET_REASON_WAIT: Millis = Millis::seconds(20);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Proof {
    Stopped,
    Fenced { ran: bool },
}

impl Heartbeat {
    pub(super) fn new(state: HeartbeatState) -> Self {
        Self { state, last_seen_at: None, safe_at: None }
    }
}

impl<'a> Pass<'a> {
    /// Whether nothing of the pod runs any more. The epoch then ends, once its cause is known.
    pub(super) fn end_if_proven(&mut self, record: &PodRecord) -> bool {
        let (present, report) = (self.recorded_pod(), self.report());
        let pod = present.or(self.seen.deleted_pod.as_deref());
        let is_final = report.is_some_and(|report| report.finished);
        // With heartbeats there is a better proof than a presumption.
        let is_over = |pod: &PodView| pod.exited && !(pod.exit_is_presumed && record.disconnect.is_some());
        let has_exited = pod.is_some_and(|pod| is_over(pod) || (pod.meta.deleting && pod.node.is_empty()));
        let proof = if is_final && (has_exited || report.is_some_and(|report| !report.unconfirmed)) {
            Some(Proof::Stopped)
        } else if has_exited {
            let wait = match pod {
                Some(pod) if pod.exit_is_presumed && report.is_some() => DISOWNED_WAIT,
                Some(pod) if pod.supervisor_started => SUPERVISOR_WAIT,
                _ if report.is_some() => FINAL_REPORT_WAIT,
                _ => Millis(0),
            };
            self.has_lasted(|pod| &mut pod.exited_at, wait).then_some(Proof::Stopped)
        } else if let Some(timings) = record.disconnect {
            self.watch_heartbeat(timings, record)
        } else {
            self.wait_without_heartbeat(record)
        };
        let Some(proof) = proof else { return false };
        let (reason, message) = self.explain_end(pod, proof);
        let kubelet_may_know = reason == EndReason::Disrupted && present.is_some_and(|pod| !pod.is_final);
        if !kubelet_may_know || self.has_lasted(|pod| &mut pod.unexplained_at, KUBELET_REASON_WAIT) {
            self.end_epoch(record, pod, proof, (reason, message));
        }
        true
    }

    pub(super) fn is_unreachable(&self, pod: &PodView) -> bool {
        self.seen.unreachable_nodes.contains(&pod.node)
    }

    fn wait_without_heartbeat(&mut self, record: &PodRecord) -> Option<Proof> {
        let Some(pod) = self.recorded_pod() else {
            let grace = record.grace_period;
            let message = format!("the pod vanished and may still be running; waits out its grace period of {grace}");
            let is_over = self.has_lasted(|pod| &mut pod.vanished_at, grace);
            if !is_over {
                self.hold_up(Reason::PodVanished, message);
            }
            return is_over.then_some(Proof::Stopped);
        };
        if self.is_unreachable(pod) {
            let message = format!(
                "node {} is unreachable and the pod may still be running there, so it is not replaced; \
                 force-delete the pod once the node is known to be off, and set spec.disconnect to have that done safely",
                pod.node
            );
            self.hold_up(Reason::NodeUnreachable, message);
        }
        None
    }

    fn watch_heartbeat(&mut self, timings: Timings, record: &PodRecord) -> Option<Proof> {
        let lease = self.recorded_lease();
        let observed = lease.map_or(ObservedLease::Missing, |lease| ObservedLease::Present { renewal: lease.renewal });
        let new_clock = if record.cpu_limited { LossClock::for_limited_cpu } else { LossClock::new };
        let clock = self.memory.pod.loss_clock.get_or_insert_with(|| new_clock(timings));
        let liveness = clock.observe(observed, &mut self.deadlines);
        let revoke = lease.map(|lease| Action::RevokeLease(lease.meta.clone()));
        match liveness {
            Liveness::Unstarted => self.first = revoke.filter(|_| self.never_started(timings)),
            Liveness::Alive => self.status.heartbeat = Some(Heartbeat::new(HeartbeatState::Alive)),
            Liveness::Late { since, .. } if lease.is_some() && self.memory.pod.confirmed_silence != Some(since) => {
                self.first = Some(Action::ConfirmSilence { lease: self.status.pod_name.clone(), since });
            }
            Liveness::Late { since, safe_at } => {
                let (last_seen_at, safe_at) = self.note_silence(HeartbeatState::Late, since, safe_at);
                let what = if lease.is_some() { "no heartbeat since" } else { "its Lease has been missing since" };
                let message =
                    format!("{what} {last_seen_at}; the pod stops itself, and is safe to replace at {safe_at}");
                self.hold_up(Reason::HeartbeatLate, message);
            }
            Liveness::Overdue { .. } => self.first = revoke,
            Liveness::Fenced { since, ran } => {
                self.note_silence(HeartbeatState::Lost, since, self.now().moment);
                return Some(Proof::Fenced { ran });
            }
        }
        None
    }

    /// A pod that has never renewed has run nothing. It is given up on only if it is not merely slow.
    fn never_started(&mut self, timings: Timings) -> bool {
        // One that is deleted and has reported is in its ordered stop, and its poststop may ask for a first permit.
        let may_yet_renew = |pod: &&PodView| !pod.exited && (!pod.meta.deleting || self.report().is_some());
        let Some(pod) = self.recorded_pod().filter(may_yet_renew) else { return true };
        let is_ignored = !pod.node.is_empty() && !pod.kubelet_accepted;
        self.is_unreachable(pod) || (is_ignored && self.has_lasted(|pod| &mut pod.bound_at, timings.stop_after))
    }

    /// The wall times are for people. They are worked out anew each time, so small differences are no change.
    fn note_silence(&mut self, state: HeartbeatState, since: Moment, safe_at: Moment) -> (WallTime, WallTime) {
        let (now, old) = (self.now(), self.status.heartbeat.take());
        let steady = |old: Option<WallTime>, new: WallTime| {
            old.filter(|old| (old.since(new) + new.since(*old)).as_millis() < 100).unwrap_or(new)
        };
        let last_seen_at = steady(old.as_ref().and_then(|old| old.last_seen_at), now.wall_time_of(since));
        let safe_at = steady(old.and_then(|old| old.safe_at), now.wall_time_of(safe_at));
        self.status.heartbeat = Some(Heartbeat { state, last_seen_at: Some(last_seen_at), safe_at: Some(safe_at) });
        (last_seen_at, safe_at)
    }

    fn end_epoch(&mut self, record: &PodRecord, pod: Option<&PodView>, proof: Proof, cause: (EndReason, String)) {
        let (reason, message) = cause;
        let now = self.now().wall;
        self.answer_restart(Some("the pod ended first".into()));
        for task in self.status.tasks.iter_mut().filter(|task| task.state != TaskState::Terminated) {
            let termination_message =
                pod.and_then(|pod| pod.container_exits.get(&task.name)?.termination_message.as_ref());
            let assumed = if task.started_at.is_some() { TaskOutcome::Killed } else { TaskOutcome::Skipped };
            task.state = TaskState::Terminated;
            task.outcome = Some(termination_message.map_or(assumed, |termination_message| termination_message.outcome));
            task.exit_code = termination_message.and_then(|termination_message| termination_message.exit_code);
            task.restarts = termination_message
                .map_or(task.restarts, |termination_message| termination_message.restarts.min(u16::MAX.into()));
            (task.reason, task.message) = match termination_message {
                Some(_) => Default::default(),
                None => (TaskReason::PodEnded, "the pod ended before it reported how this task did".into()),
            };
            task.finished_at = Some(now);
            task.checks.clear();
        }
        let status = &mut self.status;
        status.history.push(EndedEpoch {
            epoch: status.epoch,
            pod_name: status.pod_name.clone(),
            node_name: status.node_name.clone(),
            started_at: record.created_at,
            ended_at: now,
            reason,
            fenced: proof != Proof::Stopped,
            message,
        });
        status.history.drain(..status.history.len().saturating_sub(HISTORY_LENGTH));
        status.pod.iter_mut().for_each(|record| record.ended = true);
        // A supervisor that outlives its tasks has nothing more to be told but this.
        status.directive = status.directive.take().filter(|directive| directive.stop);
        if proof == Proof::Stopped {
            status.heartbeat = record.disconnect.map(|_| Heartbeat::new(HeartbeatState::Ended));
        }
    }
}
