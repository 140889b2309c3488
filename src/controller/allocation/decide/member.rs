//! What differs for an Allocation that belongs to a set.

use std::collections::BTreeMap;

use super::context::{Context, live_record};
use super::decision::Action;
use crate::api::set::SET_LABEL;
use crate::api::{EndReason, RunStatus, Status};
use crate::controller::allocation::view::PodView;

pub fn is_replica(ctx: &Context) -> bool {
    ctx.seen.allocation.member.as_ref().is_some_and(|member| member.index.is_some())
}

/// Whether a pod that is stopped for this reason is deleted, and not kept for its logs.
///
/// Services drop a deleted pod at once, where they would learn of a stop only by the kubelet's next probe.
pub fn is_discarded(ctx: &Context, reason: EndReason) -> bool {
    is_replica(ctx) && matches!(reason, EndReason::Edited | EndReason::RestartRequested | EndReason::Deleted)
}

/// Whether this decision records that a replica's pod has stopped for its successor. A rollout waits for that to be
/// made, so the old Lease is deleted afterwards.
pub fn has_just_made_way(ctx: &Context, status: &Status) -> bool {
    let has_just_ended = live_record(ctx.stored).is_some() && live_record(status).is_none();
    has_just_ended && !ctx.deleting && status.history.last().is_some_and(|last| is_discarded(ctx, last.reason))
}

/// Gives the live pod its Allocation's revision after an edit in place, and puts back the set's other labels.
pub fn sync_labels(ctx: &Context, run: &RunStatus, pod: &PodView) -> Option<Action> {
    let member = ctx.seen.allocation.member.as_ref().filter(|_| ctx.pod_is_current(run))?;
    let wrong = member.labels().into_iter().filter(|label| !label.1.is_empty() && !pod.set_labels.contains(label));
    let labels = BTreeMap::from_iter(wrong.map(|(key, value)| (key.to_owned(), Some(value))));
    (!labels.is_empty()).then(|| Action::PatchMetadata { pod: pod.meta.clone(), labels, annotations: BTreeMap::new() })
}

/// Takes an ended pod out of the set's selector. An autoscaler would count it as a replica that has no metrics.
pub fn leave_selector(pod: &PodView) -> Option<Action> {
    let labels = [(SET_LABEL.to_owned(), None)].into();
    let is_selected = pod.set_labels.iter().any(|(key, _)| *key == SET_LABEL);
    is_selected.then(|| Action::PatchMetadata { pod: pod.meta.clone(), labels, annotations: BTreeMap::new() })
}
