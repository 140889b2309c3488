//! Which indexes have a replica: those below `spec.replicas`, and during a rollout a surge above them.

use super::context::Context;
use super::effects::{Effects, Holdup};
use super::goal::{Census, Goal};
use super::{claims, write};
use crate::api::set::StartOrder;
use crate::base::Deadlines;
use crate::controller::set::action::Action;
use crate::controller::set::view::{Health, MemberView};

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
    for index in 0..census.size {
        let is_surge = index >= ctx.policy.replicas;
        let revision = if is_surge { goal.may_update.then_some(&goal.revision) } else { usual };
        match (ctx.replicas.get(&index), revision) {
            (Some(replica), _) if replica.meta.deleting => effects.add(await_removal(replica)),
            (None, Some(revision)) if is_surge || is_its_turn(ctx, index) => {
                effects.add(write::replica(ctx, index, revision, &goal.restart_id, deadlines));
            }
            _ => {}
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

fn is_its_turn(ctx: &Context, index: u32) -> bool {
    let is_ready = |before| ctx.replicas.get(&before).is_some_and(|replica| replica.health == Health::Ready);
    ctx.policy.start_order == StartOrder::Parallel || index.checked_sub(1).is_none_or(is_ready)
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
