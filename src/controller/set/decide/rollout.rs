//! What begins a rollout and what ends it: an edit, a promotion, the last replica, the deadline, a revert.

use super::context::{Context, healthy_since};
use super::goal::{Census, Goal};
use crate::api::set::{Progress, Rollout, SetStatus};
use crate::base::Deadlines;
use crate::controller::set::view::Health;

/// Begins a rollout if the template has another revision. That ends a revert too.
pub fn follow_template(ctx: &Context, status: &mut SetStatus) {
    if let Some(wanted) = ctx.wanted.filter(|wanted| wanted.revision != status.update_revision) {
        status.update_revision.clone_from(&wanted.revision);
        status.rollout = Rollout { proof: status.rollout.proof.wrapping_add(1), ..Rollout::default() };
        begin_again(ctx, status);
    }
}

/// Counts the deadline from now, and takes each replica that is down now for one that the rollout did not bring down.
pub fn begin_again(ctx: &Context, status: &mut SetStatus) {
    status.rollout.started_at = ctx.now.wall;
    status.progress = None;
}

pub fn revert(ctx: &Context, why: String, status: &mut SetStatus) {
    status.rollout.reverted = Some(why);
    begin_again(ctx, status);
}

/// Whether the template's revision is on its way to being the stable one.
pub fn is_under_way(status: &SetStatus) -> bool {
    status.update_revision != status.stable_revision && status.rollout.reverted.is_none()
}

/// Promotes, completes or reverts the rollout if that is due, and keeps the time of the last progress.
pub fn advance(ctx: &Context, status: &mut SetStatus, deadlines: &mut Deadlines) {
    let goal = Goal::of(ctx, status);
    let census = Census::take(ctx, &goal, status.surge, deadlines);
    let mut awaits_promotion = census.awaits_promotion(&goal);
    if awaits_promotion && ctx.policy.update.auto_promote && goal.may_update {
        (status.rollout.promoted, status.progress, awaits_promotion) = (true, None, false);
    }
    if is_under_way(status) && goal.is_proven && goal.canaries.is_none() && census.is_all_available() {
        status.stable_revision.clone_from(&status.update_revision);
    }

    let is_held = awaits_promotion || is_paused(ctx, status, &census) || ctx.wanted.is_none();
    if is_held || is_settled(ctx, status, &census) {
        status.progress = None;
    } else {
        note_progress(ctx, &census, status);
    }
    if ctx.policy.update.auto_revert
        && is_under_way(status)
        && !is_paused(ctx, status, &census)
        // With a failed proof and every replica as it was, there is nothing to take back, and it can be tried again.
        && goal.stable.as_ref().is_some_and(|stable| census.count(|it| it.view.written.revision != *stable) > 0)
        && let Some(why) = failure(ctx, status, &census, deadlines)
    {
        revert(ctx, why, status);
    }
}

/// Whether `update.paused` holds anything back. It holds neither a revert nor a set's first replicas.
pub fn is_paused(ctx: &Context, status: &SetStatus, census: &Census) -> bool {
    let has_work = census.outdated() > 0 || (is_under_way(status) && !status.stable_revision.is_empty());
    ctx.policy.update.paused && status.rollout.reverted.is_none() && has_work
}

/// Whether the replicas are all that they should be, and there are no others.
pub fn is_settled(ctx: &Context, status: &SetStatus, census: &Census) -> bool {
    !is_under_way(status) && census.is_all_ready() && ctx.replicas.len() == ctx.policy.replicas as usize
}

fn note_progress(ctx: &Context, census: &Census, status: &mut SetStatus) {
    let (now, available) = (ctx.now.wall, census.done());
    let has_removed_one = (ctx.replicas_below(u32::MAX).count() as u32) < ctx.seen.set.status.replicas;
    let progress = status.progress.get_or_insert(Progress { time: now, available });
    if available > progress.available || (has_removed_one && census.is_all_ready()) {
        *progress = Progress { time: now, available };
    }
    progress.available = progress.available.min(ctx.policy.replicas.saturating_sub(1).max(available));
}

/// Whether the deadline has passed. It waits for a replica that was Ready in time and lacks only `minHealthyTime`.
pub fn is_overdue(ctx: &Context, status: &SetStatus, census: &Census, deadlines: &mut Deadlines) -> bool {
    let Some(progress) = status.progress else { return false };
    let deadline = progress.time.plus(ctx.policy.update.progress_deadline.duration());
    let maturing =
        census.count(|it| !it.is_available && it.view.health == Health::Ready && healthy_since(it.view) <= deadline);
    deadlines.reached_wall(deadline) && maturing == 0
}

/// Why the rollout has failed, if it has.
fn failure(ctx: &Context, status: &SetStatus, census: &Census, deadlines: &mut Deadlines) -> Option<String> {
    let mut updated = census.replicas.iter().filter(|replica| replica.is_up_to_date).map(|replica| replica.view);
    if let Some((replica, why)) = updated.clone().find_map(|replica| Some((replica, replica.stall.as_ref()?))) {
        return Some(format!("replica {} failed: {why}", replica.meta.name));
    }
    is_overdue(ctx, status, census, deadlines).then(|| {
        let cause = updated.find(|replica| replica.health == Health::Unready);
        let cause = cause.map(|replica| format!("; replica {}: {}", replica.meta.name, replica.message));
        format!("no progress within {}{}", ctx.policy.update.progress_deadline, cause.unwrap_or_default())
    })
}
