//! `status.updating`: the record of which replicas have been chosen, which holds the budgets when a view is stale.
//!
//! A compare-and-swap on one replica says nothing of the others. So a choice is written to the status before it is
//! carried out, with a serial number that the write then puts on the replica. While a replica shows a lower one, the
//! write may have landed unseen, or be on its way, and no other replica is chosen.
//!
//! `status.removals` does the same for deletions. Without it, a stale view would count a deleted replica as serving
//! once a surge or scaling had brought its index back into use.

use std::collections::BTreeSet;

use super::context::Context;
use super::goal::{Census, Goal};
use crate::api::set::{Removal, Updating};
use crate::controller::set::action::Action;
use crate::controller::set::view::Health;

/// The serial number of the latest writes to replicas, once `actions` are done.
pub fn last_serial(ctx: &Context, actions: &[Action]) -> u32 {
    let is_write =
        |it: &Action| matches!(it, Action::CreateAllocation(_) | Action::EditReplica(..) | Action::CancelUpdate(..));
    if actions.iter().any(is_write) { ctx.serial } else { ctx.seen.set.status.last_serial }
}

/// The record, less what no longer costs anything, and with those of `actions` that do.
pub fn record(ctx: &Context, goal: &Goal, census: &Census, actions: &[Action]) -> Vec<Updating> {
    let is_canary = |revision: &str| goal.canaries.is_some() && revision == goal.revision;
    let is_over = |entry: &Updating| {
        let replica = census.get(entry.index);
        !is_canary(&entry.revision) && replica.is_some_and(|it| it.unseen.is_none() && it.is_available)
    };
    let mut record = ctx.seen.set.status.updating.clone();
    record.retain(|entry| entry.index < census.size && !is_over(entry));

    for action in actions {
        let (Action::CreateAllocation(desired) | Action::EditReplica(_, desired)) = action else { continue };
        let Some(index) = desired.member.index.filter(|_| desired.written.revision == goal.revision) else { continue };
        let replica = census.get(index);
        let is_costly = is_canary(&goal.revision) || replica.is_some_and(|it| it.view.health == Health::Ready);
        // A write that is sent again keeps its number, in case the first has landed.
        if is_costly && replica.is_none_or(|it| it.unseen.is_none()) {
            record.retain(|entry| entry.index != index);
            record.push(Updating { index, revision: goal.revision.clone(), serial: desired.written.serial });
        }
    }
    record
}

/// The record of deletions, with those of `actions`. Replicas go from the highest down, so one entry stands for many.
pub fn removals(ctx: &Context, actions: &[Action]) -> Vec<Removal> {
    let deleted = BTreeSet::from_iter(actions.iter().filter_map(|action| match action {
        Action::DeleteAllocation(allocation) => Some(&allocation.name),
        _ => None,
    }));
    // A deletion that is sent again is on record already.
    let lowest =
        ctx.replicas.iter().find(|(index, it)| deleted.contains(&it.meta.name) && !ctx.was_removed(**index, it));
    let mut record = ctx.seen.set.status.removals.clone();
    if let Some((&index, _)) = lowest {
        record.retain(|entry| entry.index < index);
        record.push(Removal { index, serial: ctx.serial });
    }
    record
}
