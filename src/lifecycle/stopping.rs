//! What ends a pod's run, and the order in which its tasks are then killed.

use super::Lifecycle;
use super::stage::Progress;
use super::task::{Step, Task, Why};
use crate::base::{Deadlines, Millis, Now};
use crate::fence::Permit;
use crate::protocol::{PodEnding, PodOutcome, TaskPlan, TaskRole};

impl Lifecycle {
    /// Begins the ordered stop. The first cause stands.
    pub fn stop(&mut self, verdict: PodOutcome, message: &str) {
        self.state.cause.get_or_insert_with(|| PodEnding { verdict, message: message.to_owned() });
    }

    /// The kubelet is ending the pod, and will start no more containers.
    pub fn terminate(&mut self) {
        self.state.terminating = true;
        self.stop(PodOutcome::Disrupted, "the pod is being terminated");
    }

    /// What has run is no longer known, or cannot be kept: stop what runs, and start nothing, not even a poststop.
    ///
    /// The final report then proves nothing, since a later supervisor might find an older state and carry on.
    pub fn abandon(&mut self, message: &str, now: Now) {
        (self.state.abandoned, self.state.unconfirmed) = (true, true);
        self.stop(PodOutcome::Disrupted, message);
        for (_, task) in self.tasks_mut().filter(|(_, task)| task.progress() == Progress::Starting) {
            task.stop(Why::Kill, Millis(0), message, now);
        }
    }

    pub(super) fn watch_permit(&mut self, deadlines: &mut Deadlines) {
        let Some(permit) = &mut self.state.permit else { return };
        permit.advance(deadlines);
        if permit.has_lapsed() {
            let message = match (permit.was_granted(), self.plan.disconnect) {
                (true, Some(timings)) => format!("the pod could not renew its Lease for {}", timings.stop_after),
                _ if permit.has_reached() => format!(
                    "the pod reached the API server at first, but then got no heartbeat through in {}",
                    permit.patience()
                ),
                _ => format!(
                    "the pod got no first heartbeat through in {}; it needs egress to the API server",
                    permit.patience()
                ),
            };
            self.stop(PodOutcome::Disconnected, &message);
        }
    }

    pub(super) fn notice_natural_end(&mut self) {
        let tasks = || self.tasks().filter(|(plan, _)| plan.role != TaskRole::Poststop);
        let leader = tasks().find(|(plan, task)| plan.leader && task.progress() == Progress::Ended);
        let failed = tasks().find(|(_, task)| task.progress() == Progress::Failed);
        let only_sidecars_remain = tasks().all(|(plan, task)| plan.role.is_sidecar() || task.step == Step::Over);
        let (verdict, message) = match (leader, failed) {
            (Some((leader, _)), _) => (PodOutcome::Complete, format!("the leader, {}, has ended", leader.name)),
            (_, Some((failed, _))) => (PodOutcome::Failed, format!("task {} failed", failed.name)),
            _ if only_sidecars_remain => (PodOutcome::Complete, "the main tasks have ended".into()),
            _ => return,
        };
        self.stop(verdict, &message);
    }

    /// Kills the leader, then the other tasks but for sidecars, then the sidecars.
    pub(super) fn kill_in_waves(&mut self, now: Now) {
        let Some(PodEnding { message, .. }) = self.state.cause.clone() else { return };
        // A cut-off pod serves nobody, and its time is short.
        let skip_delays = self.state.permit.as_ref().is_some_and(Permit::has_lapsed);
        for (_, task) in self.tasks_mut().filter(|(plan, task)| plan.role != TaskRole::Poststop && task.is_waiting()) {
            if !task.round.started {
                task.dismiss(&message, now);
            }
        }
        for wave in 0..=2 {
            let mut is_over = true;
            for (plan, task) in self.tasks_mut().filter(|(plan, _)| plan.kill_wave() == Some(wave)) {
                if task.is_waiting() {
                    task.dismiss(&message, now);
                }
                task.stop(Why::Kill, if skip_delays { Millis(0) } else { plan.shutdown_delay }, &message, now);
                is_over &= task.step == Step::Over;
            }
            if !is_over {
                break;
            }
        }
    }

    /// The task whose failure came first.
    pub(super) fn culprit(&self) -> Option<(&TaskPlan, &Task)> {
        let failed = self.tasks().filter(|(_, task)| task.progress() == Progress::Failed);
        failed.min_by_key(|(plan, task)| (plan.role == TaskRole::Poststop, task.status.finished_at))
    }

    /// A failed task fails any run that was not cut short from outside.
    pub(super) fn ending(&self) -> Option<PodEnding> {
        let cause = self.state.cause.as_ref()?;
        Some(match (cause.verdict, self.culprit()) {
            (PodOutcome::Disrupted | PodOutcome::Disconnected, _) | (_, None) => cause.clone(),
            (_, Some((plan, task))) => PodEnding {
                verdict: PodOutcome::Failed,
                message: format!("task {} failed: {}", plan.name, task.status.message),
            },
        })
    }
}
