//! Why an epoch ended. Whatever a pod brings on itself is a failure, and only what is done to it is a disruption.

use super::Pass;
use super::ending::Proof;
use crate::api::EndReason;
use crate::controller::allocation::view::{PodView, Termination};
use crate::protocol::{PodEnding, PodOutcome, TaskOutcome};

impl Pass<'_> {
    pub(super) fn explain_end(&self, pod: Option<&PodView>, proof: Proof) -> (EndReason, String) {
        let (verdict, said) = self.reported_result(pod).map(|ending| (ending.verdict, ending.message)).unzip();
        let said_or = |otherwise: &str| said.clone().unwrap_or_else(|| otherwise.to_owned());
        let asked = self.status.pod.as_ref().and_then(|record| record.stopping);
        let termination = pod.and_then(|pod| pod.termination.as_ref());
        let is_present = self.recorded_pod().is_some();
        match (asked, verdict, proof) {
            (None | Some(EndReason::Stopped), Some(PodOutcome::Complete), _) => (EndReason::Complete, said_or("")),
            (None, ..) if let Some(Termination::SelfInflicted(why)) = termination => {
                (EndReason::TaskFailed, format!("the kubelet failed the pod: {why}"))
            }
            (None | Some(EndReason::Stopped), Some(PodOutcome::Failed), _) => (EndReason::TaskFailed, said_or("")),
            (_, _, Proof::Fenced { ran: true }) if is_present => (EndReason::HeartbeatLost, self.describe_loss()),
            (Some(reason), ..) => (reason, describe_request(reason).into()),
            (_, Some(PodOutcome::Disconnected), _) if self.seen.access_fault.is_some() => {
                (EndReason::HeartbeatLost, format!("the pod could not renew its Lease: {}", self.why_no_access()))
            }
            (_, Some(PodOutcome::Disconnected), _) => (EndReason::HeartbeatLost, said_or("")),
            _ if let Some(Termination::Imposed(why)) = termination => {
                (EndReason::Evicted, format!("the pod was evicted: {why}"))
            }
            _ if pod.is_none_or(|pod| pod.meta.deleting) => (EndReason::PodDeleted, "the pod was deleted".into()),
            _ if let Some(failure) = pod.and_then(|pod| self.failed_container(pod)) => (EndReason::TaskFailed, failure),
            (.., Proof::Fenced { .. }) => {
                (EndReason::NeverStarted, format!("node {} never started the pod", self.status.node_name))
            }
            _ => (EndReason::Disrupted, said_or("the pod's containers ended before its tasks had")),
        }
    }

    /// How the pod says it ended, by report or else by termination message.
    fn reported_result(&self, pod: Option<&PodView>) -> Option<PodEnding> {
        let report = self.report();
        if let Some(ending) = report.filter(|report| report.finished).and_then(|report| report.ending.clone()) {
            return Some(ending);
        }
        let termination_messages = || {
            pod.into_iter()
                .flat_map(|pod| &pod.container_exits)
                .filter_map(|(task, it)| Some((task, it.termination_message.as_ref()?)))
        };
        if let Some((_, termination_message)) = termination_messages().next() {
            let failed = termination_messages()
                .find(|(_, termination_message)| termination_message.outcome == TaskOutcome::Failed);
            let message = match (termination_message.verdict, failed) {
                (PodOutcome::Disconnected, _) => {
                    "the pod could not renew its Lease; it needs egress to the API server".into()
                }
                (PodOutcome::Disrupted, _) => "the pod was disrupted; its supervisor's log says how".into(),
                (_, Some((task, _))) => format!("task {task} failed"),
                (_, None) => "the tasks have ended".into(),
            };
            return Some(PodEnding { verdict: termination_message.verdict, message });
        }
        // Work that was done must not be done again only because its clean-up was cut short.
        let ending =
            report?.ending.as_ref().filter(|it| matches!(it.verdict, PodOutcome::Complete | PodOutcome::Failed))?;
        Some(PodEnding {
            verdict: PodOutcome::Failed,
            message: format!("{}, but the pod was lost while stopping", ending.message),
        })
    }

    /// A task's container that failed by itself. With no shim left to hear from, a supervisor takes that for a
    /// disruption.
    fn failed_container(&self, pod: &PodView) -> Option<String> {
        self.status.tasks.iter().find_map(|task| {
            let (name, has_started) = (&task.name, task.started_at.is_some());
            let exit = pod.container_exits.get(name).filter(|exit| exit.is_self_inflicted(has_started))?;
            Some(match exit.reason.as_str() {
                "OOMKilled" => format!("task {name} failed: its container ended: {exit}"),
                "Error" => format!(
                    "task {name} failed: its container could not start: {exit}. Its log says why; \
                     the usual cause is a variable or an argument of over 128 KiB"
                ),
                _ => format!("task {name} failed: its container could not start: {exit}"),
            })
        })
    }

    fn describe_loss(&self) -> String {
        let heartbeat = self.status.heartbeat.as_ref();
        let (last, safe) = heartbeat.and_then(|it| it.last_seen_at.zip(it.safe_at)).unwrap_or_default();
        format!("no heartbeat from node {} since {last}; safe to replace since {safe}", self.status.node_name)
    }
}

pub(super) fn describe_request(reason: EndReason) -> &'static str {
    match reason {
        EndReason::Edited => "the spec was edited",
        EndReason::RestartRequested => "a new pod was requested",
        EndReason::Deleted => "the Allocation was deleted",
        _ => "spec.stop was set",
    }
}
