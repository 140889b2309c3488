//! What the replicas should be now, and how many of them are.

use std::collections::BTreeMap;

use super::context::Context;
use crate::api::set::{SetStatus, Updating};
use crate::base::{Deadlines, WallTime};
use crate::controller::set::view::{Health, MemberView};

pub struct Goal {
    /// The template's revision, or after a revert the stable one.
    pub revision: String,
    pub restart_id: String,
    /// The stable revision, unless there is none yet or its ControllerRevision has been deleted.
    pub stable: Option<String>,
    /// Replicas may get the revision.
    pub is_proven: bool,
    /// Replicas that exist may be given it.
    pub may_update: bool,
    /// How many replicas may have it, until it is promoted.
    pub canaries: Option<u32>,
    pub since: WallTime,
}

impl Goal {
    pub fn of(ctx: &Context, status: &SetStatus) -> Self {
        let (rollout, update) = (&status.rollout, &ctx.policy.update);
        let is_reverted = rollout.reverted.is_some();
        let revision = if is_reverted { &status.stable_revision } else { &status.update_revision };
        let is_stable = !revision.is_empty() && *revision == status.stable_revision;
        let is_proven = is_stable || rollout.proven;
        let has_canaries = !is_stable && !rollout.promoted && !status.stable_revision.is_empty();
        Self {
            revision: revision.clone(),
            restart_id: status.restart_id.clone(),
            stable: Some(status.stable_revision.clone()).filter(|stable| ctx.revisions.contains_key(stable.as_str())),
            is_proven,
            may_update: is_reverted || (is_proven && !update.paused && ctx.wanted.is_some()),
            canaries: Some(update.canary).filter(|count| has_canaries && *count > 0 && ctx.policy.replicas > 0),
            since: rollout.started_at,
        }
    }
}

/// One replica that is to stay.
#[derive(Clone, Copy)]
pub struct Counted<'a> {
    pub index: u32,
    pub view: &'a MemberView,
    /// Its index is above `spec.replicas`.
    pub is_surge: bool,
    /// It has the goal's revision.
    pub has_revision: bool,
    /// It has had the last restart too.
    pub is_up_to_date: bool,
    pub is_available: bool,
    /// An update that the status records, and that this view does not show.
    pub unseen: Option<&'a Updating>,
    /// The status records its deletion, from before its index came back into use.
    pub was_removed: bool,
}

impl Counted<'_> {
    /// Whether the status records a write to it that may have landed unseen, or be on its way.
    pub fn may_be_stale(&self) -> bool {
        self.unseen.is_some() || self.was_removed
    }
}

/// The replicas that are to stay, a surge included, with the highest index first.
pub struct Census<'a> {
    pub replicas: Vec<Counted<'a>>,
    /// How many there should be.
    pub size: u32,
    desired: u32,
    /// The canaries that the status records and the view lacks.
    missing_canaries: u32,
}

impl<'a> Census<'a> {
    pub fn take(ctx: &Context<'a>, goal: &Goal, surge: u32, deadlines: &mut Deadlines) -> Self {
        let desired = ctx.policy.replicas;
        let updating = BTreeMap::from_iter(ctx.seen.set.status.updating.iter().map(|entry| (entry.index, entry)));
        let count = |(index, view): (u32, &'a MemberView)| {
            let has_revision = view.written.revision == goal.revision;
            let was_removed = ctx.was_removed(index, view);
            Counted {
                index,
                view,
                is_surge: index >= desired,
                has_revision,
                is_up_to_date: has_revision && view.written.restart_id == goal.restart_id,
                is_available: !was_removed && ctx.is_available(view, deadlines),
                unseen: updating.get(&index).copied().filter(|entry| view.written.serial < entry.serial),
                was_removed,
            }
        };
        let is_missing = |entry: &&Updating| match ctx.replicas.get(&entry.index) {
            // The view may be of an earlier replica at this index.
            Some(view) => view.meta.deleting && view.written.serial < entry.serial,
            // Making it again shows whether it has really gone. Until its turn, holding its place could hold up a cure.
            None => ctx.is_turn_of(entry.index),
        };
        let canaries = updating.values().copied().filter(|it| it.index < desired && it.revision == goal.revision);
        Self {
            replicas: ctx.replicas_below(desired + surge).map(count).collect(),
            size: desired + surge,
            desired,
            missing_canaries: canaries.filter(is_missing).count() as u32,
        }
    }

    pub fn get(&self, index: u32) -> Option<&Counted<'a>> {
        let position = self.replicas.binary_search_by(|replica| index.cmp(&replica.index)).ok()?;
        self.replicas.get(position)
    }

    pub fn may_be_stale(&self) -> bool {
        self.replicas.iter().any(Counted::may_be_stale)
    }

    pub fn count(&self, is_counted: impl Fn(&Counted) -> bool) -> u32 {
        self.replicas.iter().filter(|replica| is_counted(replica)).count() as u32
    }

    /// How many are up to date and available.
    pub fn done(&self) -> u32 {
        self.count(|replica| replica.is_up_to_date && replica.is_available)
    }

    /// How many below `spec.replicas` are not up to date.
    pub fn outdated(&self) -> u32 {
        self.count(|replica| !replica.is_surge && !replica.is_up_to_date)
    }

    /// Whether every index below `spec.replicas` has a replica that is up to date and available.
    pub fn is_all_available(&self) -> bool {
        self.count(|replica| !replica.is_surge && replica.is_up_to_date && replica.is_available) == self.desired
    }

    /// Whether every one of those has a replica that is up to date and Ready.
    pub fn is_all_ready(&self) -> bool {
        self.count(|it| !it.is_surge && it.is_up_to_date && it.view.health == Health::Ready) == self.desired
    }

    /// How many more replicas may get the revision before its promotion.
    pub fn room_for_canaries(&self, goal: &Goal) -> u32 {
        goal.canaries
            .map_or(u32::MAX, |most| most.saturating_sub(self.count(|it| it.has_revision) + self.missing_canaries))
    }

    /// How many have the revision and are available.
    ///
    /// One that is due a restart counts. Its restart may need a surge, for which only the promotion makes room.
    pub fn available_canaries(&self) -> u32 {
        self.count(|it| it.has_revision && it.is_available)
    }

    /// Whether there are canaries, and all are available.
    pub fn awaits_promotion(&self, goal: &Goal) -> bool {
        goal.is_proven && goal.canaries.is_some_and(|canaries| self.available_canaries() >= canaries.min(self.desired))
    }
}
