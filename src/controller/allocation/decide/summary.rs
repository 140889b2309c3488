//! The phase, the reason and the conditions: the rest of the status, put for people and for kstatus.
//!
//! kstatus reads `Reconciling=True` as in progress, `Stalled=True` as failed, and `Ready=False` as in progress for
//! ever. So a Complete or Stopped Allocation has no Ready condition at all.

use super::context::{Context, PodState, Recorded, is_service};
use super::effects::Explanation;
use super::ready::{self, Readiness};
use super::{cause, crashes, predecessors};
use crate::api::{Condition, ConditionType, Phase, Reason, RunOutcome, STATUS_MESSAGE_LIMIT, Status};
use crate::base::excerpt;
use crate::protocol::{PodOutcome, TaskState};

/// The reasons that get a Warning only once a pod is slow. They may never pass unless someone helps.
const SLOW_WARNING_REASONS: [Reason; 7] = [
    Reason::CheckFailing,
    Reason::ContainerError,
    Reason::ImagePull,
    Reason::PodNotReady,
    Reason::PodNotStarted,
    Reason::SchedulingGated,
    Reason::Unschedulable,
];

/// The phase, and why the Allocation is in it. `blocker` is the first that the earlier steps have found.
pub fn explain(
    ctx: &Context,
    status: &Status,
    recorded: Recorded,
    readiness: Readiness,
    blocker: Option<Explanation>,
) -> (Phase, Explanation) {
    let (phase, explanation) = match recorded.state(status) {
        PodState::Over => explain_without_pod(ctx, status, blocker),
        PodState::Stopping => (Phase::Stopping, blocker.unwrap_or_else(|| explain_stop(status, recorded))),
        PodState::Active => {
            let is_ready = readiness == Readiness::Ready;
            let has_begun = is_ready || status.tasks.iter().any(|task| task.started_at.is_some());
            let explanation = match (blocker, &status.run.result) {
                (Some(blocker), _) => blocker,
                // An edit's run has failed, and the old pod runs on.
                (None, Some(result)) => explain_result(result),
                (None, None) if is_ready => Explanation::new(Reason::Ready, ""),
                (None, None) => ready::explain_unready(ctx, &status.tasks, recorded, readiness),
            };
            (if has_begun { Phase::Running } else { Phase::Pending }, explanation)
        }
    };
    (phase, name_crash_loop(status, recorded, explanation))
}

fn explain_without_pod(ctx: &Context, status: &Status, blocker: Option<Explanation>) -> (Phase, Explanation) {
    // A final phase says that nothing runs.
    if (ctx.deleting || status.run.result.is_some())
        && let Some(predecessor) = predecessors::explain_wait(ctx)
    {
        return (Phase::Stopping, predecessor);
    }
    if ctx.deleting {
        return (Phase::Stopped, Explanation::new(Reason::Deleted, "the Allocation was deleted"));
    }
    match &status.run.result {
        Some(result) if ctx.spec.is_some() => (result.phase, explain_result(result)),
        _ => (Phase::Pending, blocker.unwrap_or_else(|| Explanation::new(Reason::Starting, "makes a pod"))),
    }
}

fn explain_stop(status: &Status, recorded: Recorded) -> Explanation {
    if let Some(reason) = status.pod.as_ref().and_then(|record| record.stopping) {
        Explanation::new(reason.into(), cause::describe_request(reason))
    } else if let Some(fault) = status.pod.as_ref().and_then(|record| record.supervisor_fault.as_ref()) {
        Explanation::new(Reason::ContainerError, &fault.message)
    } else if recorded.is_deleted() {
        Explanation::new(Reason::PodDeleted, "the pod was deleted")
    } else {
        Explanation::new(Reason::Ending, recorded.ending().map_or("", |ending| &ending.message))
    }
}

fn explain_result(result: &RunOutcome) -> Explanation {
    Explanation::new(result.reason.clone(), &result.message)
}

/// Calls a wait between the tries of a crash loop by that name, since the loop is the news.
fn name_crash_loop(status: &Status, recorded: Recorded, latest: Explanation) -> Explanation {
    let is_between_tries = match latest.reason {
        Reason::TaskRestarting | Reason::Rescheduling => true,
        Reason::Ending => recorded.ending().is_some_and(|ending| ending.outcome == PodOutcome::Failed),
        _ => false,
    };
    match crashes::loop_start(status) {
        Some(first) if is_between_tries => {
            let story = crashes::describe_loop(&status.run, first);
            let message = if latest.message.is_empty() { story } else { format!("{} ({story})", latest.message) };
            Explanation::new(Reason::CrashLoop, message)
        }
        _ => latest,
    }
}

/// Writes the fields that sum up the others.
pub fn write(
    ctx: &Context,
    phase: Phase,
    explanation: Explanation,
    readiness: Readiness,
    stall: Option<Explanation>,
    status: &mut Status,
) {
    let explanation = match &stall {
        Some(stall) if stall.reason == Reason::InvalidSpec => stall.clone(),
        _ => explanation,
    };
    status.observed_generation = ctx.seen.allocation.generation;
    status.phase = phase;
    status.reason = explanation.reason;
    status.message = excerpt(&explanation.message, STATUS_MESSAGE_LIMIT);
    let running = status.tasks.iter().filter(|task| task.state == TaskState::Running).count();
    let all = match ctx.spec {
        Some(spec) if status.pod.is_none() => spec.tasks.len(),
        _ => status.tasks.len(),
    };
    status.running = format!("{running}/{all}");
    status.restarts = status.tasks.iter().map(|task| task.restarts).sum();
    // The schema's integers are signed.
    status.total_restarts = status.run.earlier_restarts.saturating_add(status.restarts).min(i32::MAX.cast_unsigned());
    // A change of this field is what sends the Warning.
    match readiness {
        Readiness::Ready | Readiness::NoPod => status.run.warned_of = Reason::Unset,
        Readiness::Slow if SLOW_WARNING_REASONS.contains(&status.reason) => {
            status.run.warned_of = status.reason.clone()
        }
        Readiness::Slow | Readiness::Unready => {}
    }
    status.conditions = conditions(ctx, status, readiness, stall);
}

fn conditions(ctx: &Context, status: &Status, readiness: Readiness, stall: Option<Explanation>) -> Vec<Condition> {
    let (phase, is_ready) = (status.phase, readiness == Readiness::Ready);
    let is_at_rest = phase.is_final() || (is_ready && is_service(status));
    let condition = |kind: ConditionType, is_true: bool| {
        let (reason, message) = match &stall {
            Some(stall) if kind == ConditionType::Stalled => {
                (stall.reason.clone(), excerpt(&stall.message, STATUS_MESSAGE_LIMIT))
            }
            _ if is_true || kind == ConditionType::Ready => (status.reason.clone(), status.message.clone()),
            _ => (phase.into(), String::new()),
        };
        Condition::following(
            &ctx.stored.conditions,
            kind,
            (is_true, reason, message),
            status.observed_generation,
            ctx.now.wall,
        )
    };
    let mut conditions = Vec::with_capacity(5);
    if !matches!(phase, Phase::Complete | Phase::Stopped) {
        conditions.push(condition(ConditionType::Ready, is_ready));
    }
    conditions.push(condition(ConditionType::Complete, phase == Phase::Complete));
    conditions.push(condition(ConditionType::Failed, matches!(phase, Phase::Failed | Phase::Lost)));
    conditions.push(condition(ConditionType::Reconciling, !is_at_rest && stall.is_none()));
    conditions.push(condition(ConditionType::Stalled, stall.is_some()));
    conditions
}
