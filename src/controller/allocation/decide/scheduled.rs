//! What differs for an Allocation that is a schedule's run. The schedule relies on both rules.

use super::context::Context;
use crate::api::Status;

/// Whether it must not begin yet. Its schedule may have made it twice, and releases only the one that it has recorded.
/// A set holds its migration in the same way.
pub fn is_held(ctx: &Context) -> bool {
    let is_untouched = ctx.stored.observed_generation == Status::default().observed_generation;
    ctx.seen.allocation.is_held && is_untouched && !ctx.deleting
}

/// The name of its schedule, once it has ended. No edit or request then starts it again, since the next may be running.
pub fn ended_for_good<'a>(ctx: &Context<'a>) -> Option<&'a str> {
    ctx.seen.allocation.cron.as_deref().filter(|_| ctx.stored.final_result().is_some())
}
