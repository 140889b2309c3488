//! The counts, the step in words and the conditions: the rest of the status, put for people and for kstatus.

use super::context::Context;
use super::effects::Holdup;
use super::goal::{Census, Counted, Goal};
use super::{rollout, write};
use crate::api::set::{SetStatus, selector};
use crate::api::{Condition, ConditionType, Reason, STATUS_MESSAGE_LIMIT};
use crate::base::{Deadlines, Millis, excerpt};
use crate::controller::set::view::Health;

/// The least time from one status to one that only says the same in other words. The message quotes a replica's, which
/// changes several times as its pod is replaced, and each write would slow that.
const REWORDING_GAP: Millis = Millis(300);

/// Sums up a set that is at work. `holdup` is the first that the earlier steps have found.
pub fn write(
    ctx: &Context,
    goal: &Goal,
    census: &Census,
    holdup: Option<Holdup>,
    status: &mut SetStatus,
    deadlines: &mut Deadlines,
) {
    if ctx.wanted.is_none() {
        return write_idle(ctx, status, deadlines);
    }
    let (step, mut words) = step(ctx, goal, census, status);
    let of_a_replica = replica_holdup(ctx, census, status, deadlines);
    let holdup = match (holdup, of_a_replica) {
        _ if step == Reason::Ready => Holdup::default(),
        (Some(first), Some(second)) if first.stall.is_none() && second.stall.is_some() => second,
        (first, second) => first.or(second).unwrap_or_default(),
    };
    let stall = if status.rollout.reverted.is_some() {
        Some(step.clone())
    } else if holdup.stall.is_none() && rollout::is_overdue(ctx, status, census, deadlines) {
        words = format!("no progress within {}: {words}", ctx.policy.update.progress_deadline);
        Some(Reason::ProgressDeadlineExceeded)
    } else {
        holdup.stall
    };
    if !holdup.message.is_empty() {
        words = format!("{words}; {}", holdup.message);
    }
    status.waiting_for = holdup.allocation;
    let condition = match (&stall, &step) {
        (Some(_), _) => ConditionType::Stalled,
        (None, Reason::Ready) => ConditionType::Ready,
        (None, _) => ConditionType::Reconciling,
    };
    finish(ctx, condition, stall.unwrap_or(step), &words, status, deadlines);
}

/// Sums up a set that is being deleted, or whose spec is invalid.
pub fn write_idle(ctx: &Context, status: &mut SetStatus, deadlines: &mut Deadlines) {
    status.waiting_for.clear();
    if ctx.seen.set.deleting {
        status.waiting_for.extend(ctx.replicas.values().next_back().map(|last| last.meta.name.as_str()));
        return finish(ctx, ConditionType::Reconciling, Reason::Deleted, "the set was deleted", status, deadlines);
    }
    let problems = ctx.seen.set.wanted.as_ref().as_ref().err().into_iter().flatten().map(ToString::to_string);
    let message = Vec::from_iter(problems).join(" | ");
    finish(ctx, ConditionType::Stalled, Reason::InvalidSpec, &message, status, deadlines);
}

/// Whether a status should be written for its own sake now.
pub fn is_worth_writing(ctx: &Context, status: &SetStatus, deadlines: &mut Deadlines) -> bool {
    let without_words = |status: &SetStatus| {
        let mut status = SetStatus { message: String::new(), ..status.clone() };
        status.conditions.iter_mut().for_each(|condition| condition.message.clear());
        status
    };
    let stored = &ctx.seen.set.status;
    status != stored
        && (without_words(status) != without_words(stored)
            || ctx.seen.written_at.is_none_or(|at| deadlines.reached(at + REWORDING_GAP)))
}

/// The step that the set is at, as a reason and in words.
fn step(ctx: &Context, goal: &Goal, census: &Census, status: &SetStatus) -> (Reason, String) {
    let (revision, desired) = (&goal.revision, ctx.policy.replicas);
    let updated = format!("{} of {desired} replicas", census.count(|it| !it.is_surge && it.is_up_to_date));
    let ready = format!("{} of {desired} replicas are ready", census.count(|it| it.view.health == Health::Ready));
    let has_other_revision = census.count(|it| !it.has_revision) > 0;
    let before = &ctx.seen.set.status.reason;

    if let Some(why) = &status.rollout.reverted {
        let failed = &status.update_revision;
        return match rollout::is_settled(ctx, status, census) || (*before == Reason::Reverted && !has_other_revision) {
            true => (
                Reason::Reverted,
                format!("went back from revision {failed} to {revision}, until the template changes: {why}"),
            ),
            false => (Reason::Reverting, format!("goes back from revision {failed} to {revision}: {why}")),
        };
    }
    if rollout::is_settled(ctx, status, census) {
        (Reason::Ready, format!("{ready}, at revision {revision}"))
    } else if rollout::is_paused(ctx, status, census) {
        (Reason::Paused, format!("spec.update.paused holds revision {revision} at {updated}"))
    } else if !goal.is_proven {
        (Reason::Proving, format!("proves revision {revision} before any replica gets it"))
    } else if census.awaits_promotion(goal) {
        (Reason::AwaitingPromotion, format!("the canaries of revision {revision} are available, and await a promotion"))
    } else if let Some(canaries) = goal.canaries {
        let (available, wanted) = (census.available_canaries(), canaries.min(desired));
        (Reason::Canary, format!("{available} of {wanted} canaries of revision {revision} are available"))
    } else if rollout::is_under_way(status) || has_other_revision || *before == Reason::RollingOut {
        (Reason::RollingOut, format!("{updated} have revision {revision}"))
    } else if census.outdated() > 0 || *before == Reason::Restarting {
        (Reason::Restarting, format!("{updated} have been given a new pod"))
    } else if ctx.replicas.len() != desired as usize || *before == Reason::Scaling {
        (Reason::Scaling, ready)
    } else {
        (Reason::ReplicaNotReady, ready)
    }
}

/// The replica that the set waits for: one that has failed, or else one that is not ready, or else not available.
fn replica_holdup(ctx: &Context, census: &Census, status: &SetStatus, deadlines: &mut Deadlines) -> Option<Holdup> {
    let about = |replica: &Counted, words: &str, stall| {
        let allocation = replica.view.meta.name.clone();
        Holdup { message: format!("replica {allocation}{words}"), allocation, stall }
    };
    let updated = || census.replicas.iter().rev().filter(|replica| replica.is_up_to_date);
    for replica in updated() {
        let is_stuck = rollout::is_under_way(status) && write::is_stuck(replica.view, deadlines);
        if let Some(why) = replica.view.stall.as_ref().or(is_stuck.then_some(&replica.view.message)) {
            return Some(about(replica, &format!(": {why}"), Some(Reason::ReplicaFailed)));
        }
    }
    let outdated = census.replicas.iter().filter(|replica| !replica.is_up_to_date);
    if let Some(replica) = updated().chain(outdated).find(|replica| replica.view.health != Health::Ready) {
        let has_words = replica.view.health == Health::Unready && !replica.view.message.is_empty();
        return Some(about(
            replica,
            &if has_words { format!(": {}", replica.view.message) } else { " is not ready".into() },
            None,
        ));
    }
    let maturing = updated().find(|replica| !replica.is_available)?;
    Some(about(maturing, &format!(" has yet to be ready for {}", ctx.policy.update.min_healthy_time), None))
}

/// Writes the counts, the reason and the conditions, of which `holding` is the one that is true.
fn finish(
    ctx: &Context,
    holding: ConditionType,
    reason: Reason,
    message: &str,
    status: &mut SetStatus,
    deadlines: &mut Deadlines,
) {
    let replicas = || ctx.replicas_below(u32::MAX).map(|(_, replica)| replica);
    status.observed_generation = ctx.seen.set.generation;
    status.selector = selector(ctx.seen.name);
    status.replicas = replicas().count() as u32;
    status.ready_replicas = replicas().filter(|replica| replica.health == Health::Ready).count() as u32;
    status.available_replicas = replicas().filter(|replica| ctx.is_available(replica, deadlines)).count() as u32;
    status.updated_replicas = replicas().filter(|it| it.written.revision == status.update_revision).count() as u32;
    (status.reason, status.message) = (reason, excerpt(message, STATUS_MESSAGE_LIMIT));

    let condition = |kind: ConditionType| {
        let has_words = kind == holding || kind == ConditionType::Ready;
        let message = if has_words { status.message.clone() } else { String::new() };
        let truth = (kind == holding, status.reason.clone(), message);
        Condition::following(&ctx.seen.set.status.conditions, kind, truth, status.observed_generation, ctx.now.wall)
    };
    status.conditions =
        [ConditionType::Ready, ConditionType::Reconciling, ConditionType::Stalled].map(condition).into();
}
