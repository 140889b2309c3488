//! Pods that bear the Allocation's name and are none of its epochs': an earlier Allocation's, or a restored copy.

use super::context::Context;
use super::decision::{Action, Deletion};
use super::effects::Explanation;
use crate::api::Reason;
use crate::controller::allocation::view::{Owner, PodView};

/// Whether a pod runs tasks under this name and has no owner, so that nothing else would ever stop it.
pub fn is_unowned(ctx: &Context, pod: &PodView) -> bool {
    pod.has_tasks && matches!(pod.owner, Owner::Nobody | Owner::OnlyASet) && !ctx.is_recorded(pod)
}

/// Deletes the unowned pods, which gives each its ordered stop.
pub fn delete_unowned(ctx: &Context) -> Vec<Action> {
    let unowned = ctx.seen.pods.iter().filter(|pod| is_unowned(ctx, pod) && !pod.meta.deleting);
    unowned.map(|pod| Action::DeletePod(pod.meta.clone(), Deletion::Graceful)).collect()
}

/// Names a pod whose tasks may be running, and of whose end no epoch of ours has proof, if there is one.
pub fn explain_wait(ctx: &Context) -> Option<Explanation> {
    for pod in ctx.seen.pods.iter().filter(|pod| !pod.exited && !pod.has_scheduling_gate) {
        let name = &pod.meta.name;
        let is_of_this_name = matches!(&pod.owner, Owner::Allocation(owner) if *owner == ctx.seen.key.name);
        let is_an_epoch = ctx.is_recorded(pod) || (ctx.is_ours(&pod.meta) && pod.meta.epoch <= ctx.stored.epoch);
        let message = if is_unowned(ctx, pod) {
            format!("stops pod {name}, which has no owner, as after a restore from a backup")
        } else if is_of_this_name && !is_an_epoch {
            format!("waits for pod {name}, of an earlier Allocation of this name, to end")
        } else {
            continue;
        };
        return Some(Explanation::new(Reason::WaitingForPredecessor, message));
    }
    None
}
