//! When an Allocation is Stalled: it will not get to what its spec asks for without someone's help.

use super::context::Context;
use super::crashes;
use super::effects::Explanation;
use super::ready::Readiness;
use crate::api::{Phase, Reason, RunStatus, Status};
use crate::base::{Deadlines, Millis};
use crate::protocol::AllocationType;

/// A crash loop stays Stalled for this long into a spell of being Ready, which may be only its next try.
const RECOVERY_WAIT: Millis = Millis::seconds(30);

/// Keeps `run.unreadySince`, from which a Service's progress deadline counts.
pub fn time_progress(ctx: &Context, readiness: Readiness, run: &mut RunStatus) {
    let Some(spec) = ctx.spec else { return };
    if ctx.deleting {
        return;
    }
    if spec.kind == AllocationType::Service && readiness != Readiness::Ready && !run.stopped && run.result.is_none() {
        run.unready_since.get_or_insert(ctx.now.wall);
    } else {
        run.unready_since = None;
    }
}

/// Why the Allocation is Stalled, if it is. `explanation` is that of its phase.
pub fn find(
    ctx: &Context,
    status: &Status,
    phase: Phase,
    readiness: Readiness,
    explanation: &Explanation,
    deadlines: &mut Deadlines,
) -> Option<Explanation> {
    if ctx.deleting {
        return None;
    }
    let deadline = match &*ctx.seen.allocation.spec {
        Ok(spec) => spec.progress_deadline,
        Err(problems) => {
            let problems: Vec<_> = problems.iter().map(ToString::to_string).collect();
            return Some(Explanation::new(Reason::InvalidSpec, problems.join(" | ")));
        }
    };
    let run = &status.run;
    let has_failed = run.result.as_ref().is_some_and(|result| matches!(result.phase, Phase::Failed | Phase::Lost));
    if (has_failed && phase != Phase::Stopping) || explanation.reason == Reason::InvalidPod {
        return Some(explanation.clone());
    }
    if run.unready_since.is_some_and(|since| deadlines.reached_wall(since.plus(deadline.duration()))) {
        let message = format!("not Ready within {deadline}: {}", explanation.message);
        return Some(Explanation::new(Reason::ProgressDeadlineExceeded, message));
    }
    // Short spells of being Ready are no progress, so a crash loop has the same deadline.
    if let Some(first) = crashes::loop_start(status)
        && deadlines.reached_wall(first.time.plus(deadline.duration()))
        && !(readiness == Readiness::Ready && crashes::has_been_ready_for(ctx, RECOVERY_WAIT, deadlines))
    {
        return Some(Explanation::new(Reason::CrashLoop, crashes::describe_loop(run, first)));
    }
    None
}
