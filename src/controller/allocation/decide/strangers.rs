//! Pods that bear the Allocation's name and are none of its epochs': a predecessor's, or a restored copy.

use super::{Action, Deletion, Pass};
use crate::controller::allocation::view::{Owner, PodView};

impl<'a> Pass<'a> {
    pub(super) fn is_recorded(&self, pod: &PodView) -> bool {
        self.status.pod.as_ref().is_some_and(|record| record.uid == pod.meta.uid)
    }

    /// A pod that runs tasks under this name and has no owner, so that nothing else would ever stop it.
    pub(super) fn is_stray(&self, pod: &PodView) -> bool {
        pod.has_tasks && pod.owner == Owner::Nobody && !self.is_recorded(pod)
    }

    /// Deletion gives a pod its ordered stop.
    pub(super) fn stop_strays(&mut self) {
        for pod in &self.seen.pods {
            if self.is_stray(pod) && !pod.meta.deleting {
                self.actions.push(Action::DeletePod(pod.meta.clone(), Deletion::Graceful));
            }
        }
    }

    /// A pod whose tasks may be running, and of whose end no epoch of ours has proof.
    pub(super) fn running_stranger(&self) -> Option<&'a PodView> {
        let may_run = |pod: &&PodView| {
            let is_of_this_name = pod.owner == Owner::Allocation(self.seen.key.name.clone());
            let is_accounted_for =
                self.is_recorded(pod) || (self.is_ours(&pod.meta) && pod.meta.epoch <= self.status.epoch);
            let is_stranger = self.is_stray(pod) || (is_of_this_name && !is_accounted_for);
            is_stranger && !pod.exited && !pod.has_scheduling_gate
        };
        self.seen.pods.iter().map(AsRef::as_ref).find(may_run)
    }

    pub(super) fn describe_stranger(&self, pod: &PodView) -> String {
        if self.is_stray(pod) {
            format!("stops pod {}, which has no owner, as after a restore from a backup", pod.meta.name)
        } else {
            format!("waits for pod {}, of an earlier Allocation of this name, to end", pod.meta.name)
        }
    }
}
