//! Whether a pod that has ended gets a successor, and when.

use std::time::Duration;

use super::context::{Context, PodState};
use crate::api::{EndReason, EndedEpoch, Phase, Reason, Reschedule, RunOutcome, RunStatus};
use crate::base::{Backoff, Deadlines, Millis};

/// A pod that lasted this long was stable: what ends it does not follow closely on what came before.
pub const STABLE_AFTER: Millis = Millis::seconds(300);

/// With no pod alive, gives the run its result or the time of its next pod.
pub fn settle(ctx: &Context, pod: PodState, history: &[EndedEpoch], run: &mut RunStatus) {
    let Some(spec) = ctx.spec else { return };
    if pod != PodState::Over || run.result.is_some() {
        return;
    }
    let policy = spec.reschedule;
    let is_unsettled = ctx.pod_is_current(run) && run.next_pod_at.is_none();
    let last = if is_unsettled { history.last() } else { None };
    match last {
        Some(last) if last.reason == EndReason::Complete => {
            conclude(Phase::Complete, Reason::Complete, &last.message, run);
        }
        Some(last) if last.reason == EndReason::TaskFailed && spec.stop => {
            conclude(Phase::Failed, Reason::TaskFailed, &last.message, run);
        }
        _ if spec.stop => conclude(Phase::Stopped, Reason::Stopped, "spec.stop is true", run),
        Some(last) if last.reason == EndReason::TaskFailed => {
            if policy.attempts.is_none() && lifetime(last) >= STABLE_AFTER.max(policy.max_delay) {
                run.attempts = 0;
            }
            run.disruptions = 0;
            spend_attempt(ctx, policy, Reason::TaskFailed, &last.message, run);
        }
        Some(last) if last.ran_nothing => {
            run.next_pod_at = Some(ctx.now.wall.plus(backoff(policy).pause(run.disruptions)));
            run.disruptions = run.disruptions.saturating_add(1);
        }
        Some(last) if last.reason.is_disruption() && !policy.replace_on_disruption => {
            let phase = if last.reason == EndReason::HeartbeatLost { Phase::Lost } else { Phase::Failed };
            conclude(phase, last.reason.into(), &last.message, run);
        }
        Some(last) => {
            // The first disruption in a row is made good at once.
            let earlier = if lifetime(last) < STABLE_AFTER { run.disruptions } else { 0 };
            let pause = if earlier == 0 { Duration::ZERO } else { backoff(policy).pause(earlier - 1) };
            run.disruptions = earlier.saturating_add(1);
            run.next_pod_at = Some(ctx.now.wall.plus(pause));
        }
        None => {}
    }
}

/// Spends a reschedule attempt on a failure, or ends the run with it if none is left.
pub fn spend_attempt(ctx: &Context, policy: Reschedule, reason: Reason, message: &str, run: &mut RunStatus) {
    if policy.attempts.is_some_and(|attempts| run.attempts >= attempts) {
        conclude(Phase::Failed, reason, message, run);
    } else {
        run.next_pod_at = Some(ctx.now.wall.plus(backoff(policy).pause(run.attempts)));
        run.attempts += 1;
    }
}

/// Whether the run wants a new pod now, but for its gates and any old pod.
pub fn is_pod_due(ctx: &Context, run: &RunStatus, deadlines: &mut Deadlines) -> bool {
    if ctx.spec.is_none() || ctx.deleting || ctx.seen.namespace_terminating || run.stopped || run.result.is_some() {
        return false;
    }
    match run.next_pod_at {
        Some(at) => deadlines.reached_wall(at),
        None => !ctx.pod_is_current(run),
    }
}

fn conclude(phase: Phase, reason: Reason, message: &str, run: &mut RunStatus) {
    run.next_pod_at = None;
    run.result = Some(RunOutcome { phase, reason, message: message.to_owned() });
}

fn backoff(policy: Reschedule) -> Backoff {
    Backoff::new(policy.delay.duration(), policy.max_delay.duration())
}

fn lifetime(epoch: &EndedEpoch) -> Millis {
    epoch.ended_at.since(epoch.started_at).into()
}
