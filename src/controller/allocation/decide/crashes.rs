//! Failures counted across the pods of a run, so that a crash loop shows for what it is.

use super::context::{Context, is_service};
use super::reschedule::STABLE_AFTER;
use crate::api::{ConditionType, EndReason, EndedEpoch, FirstFailure, RunStatus, Status};
use crate::base::{Deadlines, Millis, excerpt};
use crate::protocol::{MESSAGE_LIMIT, TaskEventReason, TaskStatus};

/// This many failures, with no stable spell between them, are a loop.
const LOOP_LENGTH: u32 = 3;

/// Counts what has failed since the stored status, and forgets the count after a stable spell.
pub fn count(
    ctx: &Context,
    tasks: &[TaskStatus],
    history: &[EndedEpoch],
    run: &mut RunStatus,
    deadlines: &mut Deadlines,
) {
    if !ctx.pod_is_current(run) {
        return;
    }
    let mut causes: Vec<_> = tasks.iter().zip(&ctx.stored.tasks).flat_map(|(task, old)| crashes(task, old)).collect();
    if let Some(ended) = history.last()
        && ended.reason == EndReason::TaskFailed
        && ctx.stored.history.last() != Some(ended)
    {
        causes.push(ended.message.clone());
    }
    if let Some(cause) = causes.first() {
        run.crashes = run.crashes.saturating_add(causes.len() as u32);
        run.first_failure.get_or_insert_with(|| FirstFailure {
            time: ctx.now.wall,
            pod_name: ctx.stored.pod_name.clone(),
            message: excerpt(cause, 3 * MESSAGE_LIMIT),
        });
    } else if run.crashes > 0 && has_been_ready_for(ctx, STABLE_AFTER, deadlines) {
        (run.crashes, run.first_failure) = (0, None);
    }
}

/// The causes of a task's restarts since `old`, less those that were asked for.
fn crashes<'a>(task: &'a TaskStatus, old: &TaskStatus) -> impl Iterator<Item = String> + use<'a> {
    let known = old.events.last().map_or(0, |event| event.number);
    let restarts =
        task.events.iter().filter(move |event| event.number > known && event.reason == TaskEventReason::Restarting);
    // A supervisor says "after a delay of 15s: CAUSE", or "on request".
    restarts.filter_map(|event| Some(format!("task {} failed: {}", task.name, event.message.split_once(": ")?.1)))
}

/// Adds the recorded pod's restarts to the run's, as a new pod takes its place. A failed pod counts as one more.
pub fn carry_restarts_over(ctx: &Context, tasks: &[TaskStatus], history: &[EndedEpoch], run: &mut RunStatus) {
    if ctx.pod_is_current(run) {
        let has_failed = history.last().is_some_and(|ended| ended.reason == EndReason::TaskFailed);
        let restarts = tasks.iter().map(|task| task.restarts).fold(has_failed.into(), u32::saturating_add);
        run.earlier_restarts = run.earlier_restarts.saturating_add(restarts);
    }
}

/// The failure whose pod is kept for its logs. A Batch's tries are all alike, and it keeps only its last.
pub fn kept_failure(status: &Status) -> Option<&FirstFailure> {
    if is_service(status) { status.run.first_failure.as_ref() } else { None }
}

/// The failure with which a crash loop began, if a Service is in one.
pub fn loop_start(status: &Status) -> Option<&FirstFailure> {
    let run = &status.run;
    if run.crashes >= LOOP_LENGTH && run.result.is_none() && !run.stopped { kept_failure(status) } else { None }
}

pub fn describe_loop(run: &RunStatus, first: &FirstFailure) -> String {
    format!("{} failures since {}; the first, in pod {}: {}", run.crashes, first.time, first.pod_name, first.message)
}

/// Whether the stored Ready condition has been true for `span`.
pub fn has_been_ready_for(ctx: &Context, span: Millis, deadlines: &mut Deadlines) -> bool {
    let ready = ctx.stored.holds(ConditionType::Ready);
    ready.is_some_and(|ready| deadlines.reached_wall(ready.last_transition_time.plus(span.duration())))
}
