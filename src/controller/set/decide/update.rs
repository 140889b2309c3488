//! Which outdated replicas are updated now. This is where the budgets are kept.

use std::collections::BTreeSet;

use super::context::Context;
use super::effects::Effects;
use super::goal::{Census, Counted, Goal};
use super::write;
use crate::base::Deadlines;
use crate::controller::set::action::Action;
use crate::controller::set::view::{Health, Written};

pub fn advance(ctx: &Context, goal: &Goal, census: &Census, deadlines: &mut Deadlines) -> Effects {
    let mut chosen = if goal.may_update { choose(ctx, goal, census) } else { Vec::new() };
    if census.may_be_stale() {
        // What is left of the budget is unknown, so only a choice that is on record may be carried out.
        chosen.retain(|replica| replica.unseen.is_some_and(|entry| entry.revision == goal.revision));
    }
    let mut effects = Effects::default();
    for replica in &chosen {
        effects.add(write::replica(ctx, replica.index, &goal.revision, &goal.restart_id, deadlines));
    }
    let chosen = BTreeSet::from_iter(chosen.iter().map(|replica| replica.index));
    for replica in census.replicas.iter().filter(|it| !chosen.contains(&it.index)) {
        let view = replica.view;
        let own = Some(&view.written.revision).filter(|own| ctx.revisions.contains_key(own.as_str()));
        if view.is_edited
            && let Some(revision) = own.or(goal.stable.as_ref())
        {
            effects.add(write::replica(ctx, replica.index, revision, &view.written.restart_id, deadlines));
        } else if replica.may_be_stale() {
            let written = Written { serial: ctx.serial, ..view.written.clone() };
            effects.add(Effects::attempt(ctx, Action::CancelUpdate(view.meta.clone(), Box::new(written)), deadlines));
        }
    }
    effects
}

/// The replicas to update: first those that are down anyway, then the highest, as far as the budget allows.
fn choose<'a>(ctx: &Context, goal: &Goal, census: &Census<'a>) -> Vec<Counted<'a>> {
    let update = &ctx.policy.update;
    let outdated = || census.replicas.iter().filter(|replica| !replica.is_up_to_date);

    // A stable replica that is drained or fails over must not come back as a release that is itself in doubt.
    let is_in_doubt =
        census.count(|it| it.is_up_to_date && !it.is_available) > 0 && goal.stable.as_ref() != Some(&goal.revision);
    let has_nothing_to_lose = |it: &&Counted| {
        let is_stable = goal.stable.as_ref() == Some(&it.view.written.revision);
        it.view.health == Health::Unready && (!is_in_doubt || !is_stable || it.view.health_since <= goal.since)
    };

    let serving = census.count(|it| if it.is_up_to_date { it.is_available } else { it.view.health == Health::Ready });
    let mut spare = serving.saturating_sub(ctx.policy.replicas.saturating_sub(update.max_unavailable));
    // With a surge there has been no proof of the images, so an extra replica must show first that they work.
    let is_untried = update.max_surge > 0 && census.done() == 0;
    let may_go_down = |it: &&Counted| it.view.health == Health::Ready && (it.is_surge || !is_untried);

    let candidates = outdated().filter(has_nothing_to_lose).chain(outdated().filter(may_go_down));
    let surge_to_come = (census.size - ctx.policy.replicas) - census.count(|it| it.is_surge);
    let mut room = census.room_for_canaries(goal).saturating_sub(surge_to_come);
    let mut chosen = Vec::new();
    for replica in candidates {
        let needs_spare = u32::from(replica.view.health == Health::Ready);
        let needs_room = u32::from(!replica.has_revision);
        if needs_spare <= spare && needs_room <= room {
            (spare, room) = (spare - needs_spare, room - needs_room);
            chosen.push(*replica);
        }
    }
    chosen
}
