//! `ttlAfterFinished`: when a finished Allocation is deleted.

use super::context::Context;
use super::decision::Action;
use crate::api::{ConditionType, Status};
use crate::base::Deadlines;
use crate::base::rest::Preconditions;

/// The deletion, once it is due. It names the version that was seen, so an edit or a restart that comes first wins.
pub fn delete_if_expired(ctx: &Context, status: &Status, deadlines: &mut Deadlines) -> Option<Action> {
    let ttl = ctx.spec?.ttl_after_finished.filter(|_| !ctx.deleting && status == ctx.stored)?;
    let finished = status.holds(ConditionType::Complete).or(status.holds(ConditionType::Failed))?;
    let allocation = &ctx.seen.allocation;
    deadlines
        .reached_wall(finished.last_transition_time.plus(ttl.duration()))
        .then(|| Action::DeleteAllocation(Preconditions::unchanged(&allocation.uid, &allocation.resource_version)))
}
