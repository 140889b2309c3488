//! The reason, the message and the conditions: the rest of the status, put for people and for kstatus.
//!
//! A schedule is Ready whenever it would start a run that is due, and also while it is suspended. A run that fails does not
//! change that, so that it holds up no deployment.

use std::time::Duration;

use super::snapshot::{Refusal, Snapshot};
use crate::api::cron::CronStatus;
use crate::api::{Condition, ConditionType, Reason, STATUS_MESSAGE_LIMIT};
use crate::base::{Deadlines, WallTime, excerpt};

/// A clock that is less behind than this soon catches up.
const CLOCK_SLACK: Duration = Duration::from_secs(60);
/// A request can fail once for many causes that pass.
const FAILURES_TO_STALL: u32 = 3;

pub fn write(seen: &Snapshot, refusal: Option<&Refusal>, status: &mut CronStatus, deadlines: &mut Deadlines) {
    let stall = find_stall(seen, refusal, status, deadlines);
    let is_stalled = stall.is_some();
    let (reason, message) = stall.unwrap_or_else(|| explain(seen, status));
    (status.reason, status.message) = (reason, excerpt(&message, STATUS_MESSAGE_LIMIT));
    (status.observed_generation, status.active_runs) = (seen.cron.generation, status.active.len() as u32);

    let (reason, message) = match is_stalled {
        true => (status.reason.clone(), status.message.clone()),
        false => (Reason::Ready, String::new()),
    };
    let conditions =
        [(ConditionType::Ready, !is_stalled), (ConditionType::Stalled, is_stalled)].map(|(kind, is_true)| {
            let truth = (is_true, reason.clone(), message.clone());
            Condition::following(&status.conditions, kind, truth, seen.cron.generation, deadlines.now.wall)
        });
    status.conditions = conditions.into();
}

fn find_stall(
    seen: &Snapshot,
    refusal: Option<&Refusal>,
    status: &CronStatus,
    deadlines: &mut Deadlines,
) -> Option<(Reason, String)> {
    if let Err(problems) = &*seen.cron.wanted {
        let problems: Vec<_> = problems.iter().map(ToString::to_string).collect();
        return Some((Reason::InvalidSpec, problems.join("; ")));
    }
    if let Some(cursor) = &status.cursor
        && !deadlines.reached_wall(WallTime(cursor.time.0.saturating_sub(CLOCK_SLACK).unwrap_or_default()))
    {
        let message = format!(
            "the controller's clock is behind {}, up to which every time has had its turn, so nothing runs until then; \
             correct the clock, or if it is right, delete the schedule and apply it again",
            cursor.time
        );
        return Some((Reason::ClockBehind, message));
    }
    let refusal = refusal.filter(|refusal| refusal.failures >= FAILURES_TO_STALL)?;
    Some((Reason::RunRefused, format!("run {} cannot be made: {}", refusal.run, refusal.message)))
}

fn explain(seen: &Snapshot, status: &CronStatus) -> (Reason, String) {
    let Some(wanted) = seen.wanted() else { return (Reason::Deleted, "its runs are being stopped".into()) };
    if wanted.policy.suspend {
        return (Reason::Suspended, "spec.suspend is true".into());
    }
    match (status.waiting.first(), &status.active[..]) {
        (Some(run), _) => (Reason::WaitingForRun, format!("the run for {} {}", run.occasion.scheduled_at, run.message)),
        (None, [run]) => (Reason::Running, format!("run {} is active", run.name)),
        (None, [_, ..]) => (Reason::Running, format!("{} runs are active", status.active.len())),
        (None, []) => (
            Reason::Scheduled,
            status.next_schedule_time.map(|next| format!("runs next at {next}")).unwrap_or_default(),
        ),
    }
}
