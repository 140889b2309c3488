//! The disks that a fenced pod leaves attached to its node, from the fence until a successor has them.
//!
//! Kubernetes detaches a volume once its kubelet says that it is unmounted, or else after six minutes.
//! `volume_release.rs` cuts that short where the administrator allows it.

use std::time::Duration;

use super::context::{Context, live_record};
use super::decision::Action;
use super::effects::Effects;
use super::memory::Timer;
use super::release_tries::{ReleaseOutcome, ReleaseTries};
use crate::api::{CLAIM_LIMIT, DiskState, HeldDisk, PodRecord, Reason, Status};
use crate::base::{Deadlines, Millis};

/// How long Kubernetes waits for a silent kubelet before it detaches a volume anyway.
const FORCED_DETACH: Duration = Duration::from_secs(6 * 60);
const FORGET_AFTER: Duration = Duration::from_secs(7 * 60);
/// A volume that needs no attaching is mounted within this time.
const USUAL_MOUNT: Millis = Millis::seconds(5);

/// Records the claims of a pod that can be fenced, since it may be gone from the API by then.
pub fn note_claims(ctx: &Context, record: &mut PodRecord) {
    if let Some(pod) = ctx.last_seen_pod().filter(|pod| record.disconnect.is_some() && !pod.node.is_empty()) {
        record.claims.clone_from(&pod.claims);
    }
}

/// Adds the disks of a pod that has just been fenced.
pub fn hold(ctx: &Context, record: &PodRecord, node: &str, disks: &mut Vec<HeldDisk>) {
    disks.retain(|disk| disk.node_name != node || !record.claims.contains(&disk.claim));
    disks.extend(record.claims.iter().map(|claim| HeldDisk {
        claim: claim.clone(),
        node_name: node.to_owned(),
        since: ctx.now.wall,
        state: DiskState::Pending,
        message: String::new(),
    }));
    disks.drain(..disks.len().saturating_sub(2 * CLAIM_LIMIT));
}

/// Takes in how the tries have gone, asks for the next, and forgets the disks that nothing waits for any more.
pub fn release(ctx: &Context, status: &mut Status, tries: &mut ReleaseTries, deadlines: &mut Deadlines) -> Vec<Action> {
    tries.keep(&ctx.stored.disks);
    // No container starts before all the pod's volumes are mounted.
    let successor = ctx.recorded.pod.filter(|pod| live_record(status).is_some() && pod.supervisor_started);
    let mut actions = Vec::new();
    status.disks.retain_mut(|disk| {
        if successor.is_some() || deadlines.reached_wall(disk.since.plus(FORGET_AFTER)) {
            return false;
        }
        if disk.state != DiskState::Pending {
            return true;
        }
        let tried = tries.of(disk);
        (disk.state, disk.message) = match tried.map(|tried| &tried.outcome) {
            Some(ReleaseOutcome::NotExclusive) => return false,
            Some(ReleaseOutcome::Released) => (DiskState::Released, String::new()),
            Some(ReleaseOutcome::Kept(why)) => (DiskState::Kept, why.clone()),
            Some(ReleaseOutcome::NotYet(why)) => (DiskState::Pending, why.clone()),
            None => (DiskState::Pending, disk.message.clone()),
        };
        if disk.state == DiskState::Pending && tried.is_none_or(|tried| deadlines.reached(tried.again_at)) {
            actions.push(Action::ReleaseDisk(disk.clone()));
        }
        true
    });
    actions
}

/// Says which disk a successor waits for, for how long, and the remedy.
pub fn explain_wait(ctx: &Context, status: &Status, unmounted: &mut Timer, deadlines: &mut Deadlines) -> Effects {
    let is_live = live_record(ctx.stored).is_some() && live_record(status).is_some();
    if let Some(pod) = ctx.recorded.pod.filter(|pod| is_live && pod.awaits_sandbox)
        && let Some(disk) = status.disks.iter().find(|disk| {
            disk.state != DiskState::Released && disk.node_name != pod.node && pod.claims.contains(&disk.claim)
        })
        && unmounted.has_lasted(USUAL_MOUNT, deadlines)
    {
        let HeldDisk { claim, node_name, since, message, .. } = disk;
        let message = format!(
            "the disk of claim {claim} has been held by node {node_name} since {since}, \
             and Kubernetes frees it at about {}; {message}",
            since.plus(FORCED_DETACH)
        );
        return Effects::blocked(Reason::WaitingForDisk, message);
    }
    Effects::default()
}
