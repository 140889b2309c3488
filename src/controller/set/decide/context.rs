//! What a decision about a set is made from. No step may change it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::set::{Policy, Release, StartOrder};
use crate::base::{Deadlines, Moment, Now, WallTime};
use crate::controller::set::refusals::Refusals;
use crate::controller::set::view::{ClaimView, Health, MemberView, RevisionView, SetView, Wanted};
use crate::podspec::ResolvedImage;

/// Everything that is known of one set, possibly out of date. The children may be those of a predecessor of its name.
pub struct Snapshot<'a> {
    pub name: &'a str,
    pub set: &'a SetView,
    pub members: Vec<&'a MemberView>,
    pub revisions: Vec<&'a RevisionView>,
    pub claims: Vec<&'a ClaimView>,
    /// The registries' answers for the template's images, if the last decision wanted them.
    pub images: BTreeMap<String, Result<ResolvedImage, String>>,
    /// What the revisions that have been read run.
    pub releases: &'a BTreeMap<String, Arc<Release>>,
    pub refusals: &'a Refusals,
    /// When this controller last wrote the status.
    pub written_at: Option<Moment>,
}

pub struct Context<'a> {
    pub seen: &'a Snapshot<'a>,
    pub policy: Policy,
    /// What the spec wants, unless it is invalid.
    pub wanted: Option<&'a Wanted>,
    /// This set's replicas, by index, with those that are being deleted.
    pub replicas: BTreeMap<u32, &'a MemberView>,
    pub proof: Option<&'a MemberView>,
    /// The Allocations of an earlier set of this name, by their names.
    pub predecessors: BTreeMap<&'a str, &'a MemberView>,
    /// This set's ControllerRevisions, by revision.
    pub revisions: BTreeMap<&'a str, &'a RevisionView>,
    /// The claims that have the set's label and one of its names, by that name.
    pub claims: BTreeMap<&'a str, &'a ClaimView>,
    /// The serial number for this decision's writes to replicas.
    pub serial: u32,
    pub now: Now,
}

impl<'a> Context<'a> {
    pub fn new(seen: &'a Snapshot<'a>, now: Now) -> Self {
        let (mut replicas, mut proof, mut predecessors) = (BTreeMap::new(), None, BTreeMap::new());
        for view in seen.members.iter().copied() {
            match view.member.as_ref().map(|member| (member.set_uid == seen.set.uid, member.index)) {
                Some((true, Some(index))) => _ = replicas.insert(index, view),
                Some((true, None)) => proof = Some(view),
                Some((false, _)) => _ = predecessors.insert(view.meta.name.as_str(), view),
                None => {}
            }
        }
        let revisions = seen.revisions.iter().filter(|it| it.set_uid == seen.set.uid);
        let status = &seen.set.status;
        let recorded = status.updating.iter().map(|it| it.serial).chain(status.removals.iter().map(|it| it.serial));
        // The replicas' own count too, since a set that is restored from a backup may have lost its status.
        let serials = replicas.values().map(|it| it.written.serial).chain(recorded);
        Self {
            seen,
            serial: serials.fold(status.last_serial, u32::max).saturating_add(1),
            policy: seen.set.policy.unwrap_or_default(),
            wanted: seen.set.wanted.as_ref().as_ref().ok(),
            replicas,
            proof,
            predecessors,
            revisions: revisions.map(|it| (it.revision.as_str(), *it)).collect(),
            claims: seen.claims.iter().filter(|it| it.place.is_some()).map(|it| (it.meta.name.as_str(), *it)).collect(),
            now,
        }
    }

    /// The replicas below this index that are not being deleted, the highest first.
    pub fn replicas_below(&self, end: u32) -> impl Iterator<Item = (u32, &'a MemberView)> {
        self.replicas.range(..end).rev().map(|(index, it)| (*index, *it)).filter(|(_, it)| !it.meta.deleting)
    }

    /// Whether the set has decided to delete this replica, so that it may be gone although it is seen.
    pub fn was_removed(&self, index: u32, replica: &MemberView) -> bool {
        self.seen.set.status.removals.iter().any(|it| it.index <= index && replica.written.serial < it.serial)
    }

    /// Whether `startOrder` lets a replica be made at this index now.
    pub fn is_turn_of(&self, index: u32) -> bool {
        let is_ready = |before| self.replicas.get(&before).is_some_and(|replica| replica.health == Health::Ready);
        self.policy.start_order == StartOrder::Parallel || index.checked_sub(1).is_none_or(is_ready)
    }

    /// Whether a replica has been Ready for `minHealthyTime`, since the set last edited it.
    pub fn is_available(&self, replica: &MemberView, deadlines: &mut Deadlines) -> bool {
        let wait = self.policy.update.min_healthy_time.duration();
        replica.health == Health::Ready && (wait.is_zero() || deadlines.reached_wall(healthy_since(replica).plus(wait)))
    }
}

pub fn healthy_since(replica: &MemberView) -> WallTime {
    replica.health_since.max(replica.written.time)
}
