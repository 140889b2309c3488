//! A pod that may be running: copy its report, pass on edits and requests, and see that a stop happens.

use std::collections::BTreeMap;

use super::{Action, Deletion, Pass};
use crate::api::{EndReason, PodRecord, RestartState};
use crate::base::Millis;
use crate::controller::allocation::view::PodView;
use crate::podspec::{self, USER_METADATA_ANNOTATION, UserMetadata};
use crate::protocol::{AllocationType, Report, TaskReason, TaskState};

/// A supervisor that has not acknowledged a stop by then may be unable to reach the API. The kubelet can tell it.
const ACKNOWLEDGEMENT_WAIT: Millis = Millis::seconds(10);

impl<'a> Pass<'a> {
    pub(super) fn tend_pod(&mut self) {
        self.notice_cpu_limit();
        let Some(record) = self.live_record().cloned() else { return };
        let pod = self.recorded_pod();
        if let Some(pod) = pod.or(self.seen.deleted_pod.as_deref()) {
            self.status.node_name.clone_from(&pod.node);
        }
        self.copy_report();
        self.choose_to_stop();
        if self.end_if_proven(&record) {
            return;
        }
        let Some(pod) = pod else { return };
        if self.is_stopping() {
            self.press_stop(&record, pod);
        } else if pod.has_scheduling_gate {
            self.actions.push(Action::Ungate { pod: pod.meta.clone(), lease_uid: record.lease_uid.clone() });
        } else {
            self.pass_on_settings(&record);
            self.sync_metadata(pod);
            if self.pod_is_current() {
                self.recover_images(pod);
            }
        }
        self.pass_on_container_exits(&record, pod);
        self.expect_reports(&record, pod);
    }

    /// A resize can add a limit, and an earlier release recorded none. The wait for a loss then begins afresh.
    fn notice_cpu_limit(&mut self) {
        let is_limited = self.recorded_pod().is_some_and(|pod| pod.cpu_limited);
        if let Some(record) = self.status.pod.as_mut().filter(|record| record.disconnect.is_some() && !record.ended) {
            record.cpu_limited |= is_limited || self.memory.pod.cpu_limited;
            if record.cpu_limited && !self.memory.pod.cpu_limited {
                self.memory.pod.cpu_limited = true;
                self.memory.pod.loss_clock = None;
            }
        }
    }

    pub(super) fn report(&self) -> Option<&'a Report> {
        self.recorded_lease()?.report.as_ref()
    }

    /// Whoever began it.
    pub(super) fn is_stopping(&self) -> bool {
        self.status.directive.as_ref().is_some_and(|it| it.stop) || self.report().is_some_and(|it| it.ending.is_some())
    }

    /// Only the tasks that the pod is known to have.
    fn copy_report(&mut self) {
        let Some(report) = self.report() else { return };
        let container_exits = self.recorded_pod().map(|pod| &pod.container_exits);
        for task in &mut self.status.tasks {
            if let Some(reported) = report.tasks.iter().find(|reported| reported.name == task.name) {
                task.clone_from(reported);
            }
            // Only the kubelet knows why a whole container died.
            let was_oom =
                container_exits.and_then(|it| it.get(&task.name)).is_some_and(|exit| exit.reason == "OOMKilled");
            if task.reason == TaskReason::ContainerDied && was_oom {
                task.reason = TaskReason::OOMKilled;
            }
        }
        if let Some(answer) = &report.restart
            && self.status.restart.as_ref().is_some_and(|request| request.id == answer.id)
        {
            self.answer_restart(answer.refusal.clone());
        }
    }

    pub(super) fn answer_restart(&mut self, refusal: Option<String>) {
        if let Some(request) = self.status.restart.as_mut().filter(|request| request.state == RestartState::Pending) {
            request.state = if refusal.is_some() { RestartState::Refused } else { RestartState::Accepted };
            request.message = refusal.unwrap_or_default();
            self.status.directive.iter_mut().for_each(|directive| directive.restart = None);
        }
    }

    fn choose_to_stop(&mut self) {
        let is_edited = self.status.pod.as_ref().is_some_and(|record| record.revision != self.status.run.revision);
        let reason = if self.seen.allocation.deleting {
            Some(EndReason::Deleted)
        } else if self.status.run.stopped {
            Some(EndReason::Stopped)
        } else if !self.pod_is_current() && self.is_pod_due() && self.are_gates_open("") {
            self.look_up_images().then_some(if is_edited { EndReason::Edited } else { EndReason::RestartRequested })
        } else {
            None
        };
        // The kubelet's signal says the same, unless the node is cut off or the image's stop signal is an odd one.
        let is_deleted = self.recorded_pod().is_none_or(|pod| pod.meta.deleting);
        let must_stop = is_deleted || self.has_forgotten_its_end();
        if let Some(record) = &mut self.status.pod {
            record.stopping = record.stopping.or(reason);
            let directive = self.status.directive.get_or_insert_default();
            directive.stop |= record.stopping.is_some() || must_stop;
            if directive.stop {
                // They are the largest part of a status, and must not be what keeps a stop from being written.
                directive.settings.clear();
            }
        }
    }

    /// A supervisor that could not save its end, and restarted, would wait for ever for the containers that it let go.
    fn has_forgotten_its_end(&self) -> bool {
        let has_termination_message =
            |pod: &PodView| pod.container_exits.values().any(|exit| exit.termination_message.is_some());
        self.recorded_pod().is_some_and(has_termination_message)
            && self.report().is_some_and(|report| report.ending.is_none())
    }

    /// A directive leaves the pod in being, for its logs. Deleting it is the fallback.
    fn press_stop(&mut self, record: &PodRecord, pod: &PodView) {
        let report = self.report();
        let is_acknowledged = report.is_some_and(|report| report.ending.is_some());
        let cannot_hear = report.is_none() && !pod.supervisor_started;
        let is_overdue = self.has_lasted(|pod| &mut pod.stopping_at, record.grace_period + ACKNOWLEDGEMENT_WAIT);
        let is_unheard = !is_acknowledged && self.has_lasted(|pod| &mut pod.stopping_at, ACKNOWLEDGEMENT_WAIT);
        if !pod.meta.deleting && (is_overdue || cannot_hear || is_unheard) {
            let how = if is_overdue { Deletion::OneSecond } else { Deletion::Graceful };
            self.actions.push(Action::DeletePod(pod.meta.clone(), how));
        }
        if let Some(lease) = self.recorded_lease().filter(|_| is_overdue && record.disconnect.is_some()) {
            // It may be renewing still. With no Lease it cannot, and the full wait ends it.
            self.actions.push(Action::DeleteLease(lease.meta.clone()));
        }
    }

    fn pass_on_settings(&mut self, record: &PodRecord) {
        let Some(spec) = self.spec.filter(|spec| spec.revision == record.revision) else { return };
        let directive = self.status.directive.get_or_insert_default();
        if !directive.settings.is_empty() || podspec::settings_digest(spec) != record.settings {
            directive.settings = podspec::settings(spec);
        }
    }

    /// Sets the user's labels and annotations after an edit, and puts back our labels, which our watch depends on.
    fn sync_metadata(&mut self, pod: &PodView) {
        let (mut labels, mut annotations) = (BTreeMap::new(), BTreeMap::new());
        let set = |(key, value): (&String, &String)| (key.clone(), Some(value.clone()));
        if !self.is_ours(&pod.meta) || pod.meta.epoch != self.status.epoch {
            labels.extend(self.identity(self.status.epoch).metadata().labels.iter().flatten().map(set));
        }
        if let Some(spec) = self.spec.filter(|_| self.pod_is_current())
            && let wanted = UserMetadata::of(spec)
            && wanted != pod.user_metadata
        {
            labels.extend(pod.user_metadata.labels.iter().map(|key| (key.clone(), None)));
            labels.extend(spec.labels.iter().map(set));
            annotations.extend(pod.user_metadata.annotations.iter().map(|key| (key.clone(), None)));
            annotations.extend(podspec::annotations(spec).iter().map(set));
            annotations.insert(USER_METADATA_ANNOTATION.into(), Some(serde_json::json!(wanted).to_string()));
        }
        if !labels.is_empty() || !annotations.is_empty() {
            self.actions.push(Action::PatchMetadata { pod: pod.meta.clone(), labels, annotations });
        }
    }

    /// The supervisor cannot tell a container that failed to start from one that is slow.
    fn pass_on_container_exits(&mut self, record: &PodRecord, pod: &PodView) {
        let is_waiting = |name| self.status.tasks.iter().any(|it| it.name == name && it.state == TaskState::Waiting);
        for (task, exit) in &pod.container_exits {
            if record.kind == AllocationType::Batch && exit.termination_message.is_none() && is_waiting(task.as_str()) {
                let why = format!("its container ended: {exit}");
                self.status.directive.get_or_insert_default().dead_containers.insert(task.clone(), why);
            }
        }
    }
}
