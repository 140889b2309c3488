//! The annotations that ask for a promotion, an abort or a restart. Each is acted on once, and answered in the status.

use super::context::Context;
use super::goal::{Census, Goal};
use super::{proof, rollout};
use crate::api::request::earlier_ids;
use crate::api::set::{Answer, AnswerState, RequestKind, SetRequest, SetStatus};
use crate::base::{Deadlines, excerpt};
use crate::protocol::MESSAGE_LIMIT;

pub fn take(ctx: &Context, status: &mut SetStatus, deadlines: &mut Deadlines) {
    for (kind, text) in &ctx.seen.set.requests {
        let request = SetRequest::parse(*kind, text);
        let id = request.as_ref().map_or_else(|_| excerpt(text, MESSAGE_LIMIT), |request| request.id.clone());
        let last = status.answer(*kind).map(|last| (&last.id, &last.earlier));
        let Some(earlier) = earlier_ids(&id, last) else { continue };
        let (state, message) = match request.and_then(|request| act(ctx, *kind, request, status, deadlines)) {
            Ok(()) => (AnswerState::Accepted, String::new()),
            Err(why) => (AnswerState::Refused, why),
        };
        let answer = match kind {
            RequestKind::Promote => &mut status.promote,
            RequestKind::Abort => &mut status.abort,
            RequestKind::Restart => &mut status.restart,
        };
        *answer = Some(Answer { id, state, message, earlier });
    }
}

fn act(
    ctx: &Context,
    kind: RequestKind,
    request: SetRequest,
    status: &mut SetStatus,
    deadlines: &mut Deadlines,
) -> Result<(), String> {
    if let Some(named) = request.revision.filter(|named| *named != status.update_revision) {
        return Err(format!(
            "it is for revision {named}, and the template is now {}; ask again",
            status.update_revision
        ));
    }
    let goal = Goal::of(ctx, status);
    match kind {
        RequestKind::Promote if goal.canaries.is_none() => return Err("no canary awaits a promotion".into()),
        RequestKind::Promote => {
            if !Census::take(ctx, &goal, status.surge, deadlines).awaits_promotion(&goal) {
                return Err("the canaries are not available yet; ask again once they are".into());
            }
            status.rollout.promoted = true;
        }
        RequestKind::Abort if !rollout::is_under_way(status) => {
            return Err("no new revision is being rolled out; to go back from one that is stable, undo it".into());
        }
        RequestKind::Abort if goal.stable.is_none() => {
            return Err("there is no stable revision to go back to; correct the template".into());
        }
        RequestKind::Abort => rollout::revert(ctx, "the rollout was aborted".into(), status),
        RequestKind::Restart => {
            status.restart_id = request.id;
            proof::try_again_if_failed(ctx, &mut status.rollout);
            rollout::begin_again(ctx, status);
        }
    }
    Ok(())
}
