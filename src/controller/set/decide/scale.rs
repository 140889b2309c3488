//! Which indexes have a replica: those below `spec.replicas`, and during a rollout a surge above them.

use super::context::Context;
use super::effects::{Effects, Holdup};
use super::goal::{Census, Goal};
use super::{claims, write};
use crate::api::set::StartOrder;
use crate::base::Deadlines;
use crate::controller::set::action::Action;
use crate::controller::set::view::MemberView;

/// How many extra indexes are in use, given how many were. They stay until every other replica is available.
pub fn surge(ctx: &Context, goal: &Goal, present: u32, deadlines: &mut Deadlines) -> u32 {
    let census = Census::take(ctx, goal, 0, deadlines);
    if census.is_all_available() {
        return 0;
    }
    let needed = if goal.may_update { census.outdated().min(goal.canaries.unwrap_or(u32::MAX)) } else { 0 };
    present.max(needed).min(ctx.policy.update.max_surge)
}

pub fn advance(ctx: &Context, goal: &Goal, census: &Census, deadlines: &mut Deadlines) -> Effects {
    let mut effects = Effects::default();
    let usual = revision_for_new_replicas(goal, census);
    let mut room = if goal.may_update && !census.may_be_stale() { census.room_for_canaries(goal) } else { 0 };
    for index in 0..census.size {
        let revision = match ctx.replicas.get(&index) {
            Some(replica) if replica.meta.deleting => {
                effects.add(await_removal(replica));
                None
            }
            None if index < ctx.policy.replicas => usual.filter(|_| ctx.is_turn_of(index)),
            None if room > 0 => {
                room -= 1;
                Some(&goal.revision)
            }
            _ => None,
        };
        if let Some(revision) = revision {
            effects.add(write::replica(ctx, index, revision, &goal.restart_id, deadlines));
        }
    }
    effects.then(remove_from(ctx, census.size, deadlines))
}

/// A replica that is added gets the stable revision, until the new one is promoted and has been seen to work.
fn revision_for_new_replicas<'a>(goal: &'a Goal, census: &Census) -> Option<&'a String> {
    let is_trusted = goal.may_update && goal.canaries.is_none() && census.done() > 0;
    match &goal.stable {
        Some(stable) if !is_trusted => Some(stable),
        _ => goal.is_proven.then_some(&goal.revision),
    }
}

/// Deletes the replicas from this index up: all at once, or with `Ordered` each when the one above has gone.
pub fn remove_from(ctx: &Context, first: u32, deadlines: &mut Deadlines) -> Effects {
    let at_once = if ctx.policy.start_order == StartOrder::Ordered { 1 } else { usize::MAX };
    let mut effects = Effects::default();
    for (index, replica) in ctx.replicas.range(first..).rev().take(at_once) {
        if replica.meta.deleting {
            effects.add(await_removal(replica));
        } else if claims::have_their_owner(ctx, *index) {
            effects.add(Effects::attempt(ctx, Action::DeleteAllocation(replica.meta.clone()), deadlines));
        }
    }
    effects
}

fn await_removal(replica: &MemberView) -> Effects {
    let allocation = replica.meta.name.clone();
    Effects::held_up(Holdup { message: format!("waits for replica {allocation} to stop"), allocation, stall: None })
}
