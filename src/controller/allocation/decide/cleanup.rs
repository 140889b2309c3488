//! What is left of ended epochs, and at last the finalizer.
//!
//! The last pod that ended stays for its logs, and so does the one in which a Service began to fail. Either gives way
//! to a successor that needs what it holds.

use super::{Action, Deletion, Pass};
use crate::api::{EndReason, Reason};
use crate::base::Millis;
use crate::controller::allocation::view::{ChildMeta, FINALIZER, PodView};
use crate::protocol::AllocationType;

/// How long an ended pod's containers get to exit by themselves. One that a mesh injected never will.
const LINGER_WAIT: Millis = Millis::seconds(10);

impl Pass<'_> {
    pub(super) fn clean_up(&mut self) {
        let (seen, epoch) = (self.seen, self.status.epoch);
        let live = self.live_record().map(|record| record.uid.clone());
        let is_leaving = seen.allocation.deleting && live.is_none();
        let has_no_future = seen.allocation.deleting || self.status.run.result.is_some();
        let is_spare = |child: &ChildMeta| child.epoch <= epoch || has_no_future;

        for pod in &seen.pods {
            let is_ours = self.is_recorded(pod) || (self.is_ours(&pod.meta) && !self.is_stray(pod));
            if is_ours && Some(&pod.meta.uid) != live.as_ref() && is_spare(&pod.meta) {
                let action = self.disposal(pod, is_leaving);
                self.actions.extend(action);
            }
        }
        for lease in seen.leases.iter().filter(|lease| !lease.meta.deleting && is_spare(&lease.meta)) {
            let is_live = live.is_some() && lease.meta.name == self.status.pod_name;
            // One for the next epoch goes only once its pod has: our view of the Allocation may be behind.
            let is_claimed = lease.meta.epoch > epoch && seen.pods.iter().any(|pod| pod.meta.uid == lease.holder);
            if self.is_ours(&lease.meta) && !is_live && (is_leaving || !is_claimed) {
                self.actions.push(Action::DeleteLease(lease.meta.clone()));
            }
        }
        let finalizers = &seen.allocation.finalizers;
        let is_recorded_as_over = seen.allocation.status.pod.as_ref().is_none_or(|record| record.ended);
        let is_our_charge = |pod: &PodView| self.is_ours(&pod.meta) || self.is_stray(pod);
        let may_run = seen.pods.iter().any(|pod| is_our_charge(pod) && !pod.exited && !pod.node.is_empty());
        if is_leaving && is_recorded_as_over && !may_run && finalizers.iter().any(|it| it == FINALIZER) {
            self.actions
                .push(Action::SetFinalizers(finalizers.iter().filter(|it| *it != FINALIZER).cloned().collect()));
        }
    }

    /// A successor that cannot be scheduled may lack the storage quota that an ended pod's claims take up.
    fn is_in_the_way(&self, ended: &PodView) -> bool {
        let obstacle = self.live_record().and(self.recorded_pod()).and_then(|pod| pod.obstacle.as_ref());
        let lacks_claim = |(_, message): &(Reason, String)| message.contains("waiting for ephemeral volume controller");
        self.takes_needed_quota(ended) || (ended.owns_claims && obstacle.is_some_and(lacks_claim))
    }

    fn disposal(&mut self, pod: &PodView, is_leaving: bool) -> Option<Action> {
        let delete = |how| Some(Action::DeletePod(pod.meta.clone(), how));
        let history = &self.status.history;
        let ended =
            history.iter().position(|epoch| epoch.pod_name == pod.meta.name).filter(|_| !pod.has_scheduling_gate);
        let is_beyond_reach = ended.is_some_and(|index| history[index].fenced || self.is_unreachable(pod));
        let is_last = ended.is_some_and(|index| index + 1 == history.len());
        let is_kept = is_last || self.kept_failure().is_some_and(|failure| failure.pod_name == pod.meta.name);
        // A Service's failed container waits for the kubelet's signal, since an earlier exit would be restarted.
        let is_service = self.status.pod.as_ref().is_some_and(|record| record.kind == AllocationType::Service);
        let awaits_signal = is_service && ended.is_some_and(|index| history[index].reason == EndReason::TaskFailed);
        // Its kubelet may never confirm a deletion, and until then the pod holds its name, quota and volumes.
        if is_beyond_reach && !pod.meta.forced && (!pod.exited || pod.meta.deleting) {
            return delete(Deletion::Forced);
        }
        match () {
            () if pod.meta.deleting => None,
            () if is_leaving => delete(Deletion::Graceful),
            () if pod.meta.epoch > self.status.epoch => {
                delete(Deletion::IfUnchanged).filter(|_| pod.has_scheduling_gate)
            }
            () if !is_kept || self.is_in_the_way(pod) => delete(Deletion::Graceful),
            () if pod.is_ending => None,
            () if !awaits_signal && !self.has_lasted(|pod| &mut pod.ended_at, LINGER_WAIT) => None,
            () => Some(Action::SetActiveDeadline(pod.meta.clone())),
        }
    }
}
