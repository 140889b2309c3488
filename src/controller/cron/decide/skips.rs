//! The record of what has had no run.

use crate::api::cron::{CronStatus, Skip, SkipReason, TriggerState, WaitingRun};
use crate::base::WallTime;

/// Records that this many instants had no run, of which `last` is the latest.
pub fn count(status: &mut CronStatus, instants: u64, last: WallTime, reason: SkipReason, message: String) {
    status.skipped_runs = status.skipped_runs.saturating_add_unsigned(instants);
    status.last_skip = Some(Skip { scheduled_at: last, reason, message });
}

/// Records that a run which was waiting will never start. For a trigger's, that is its answer.
pub fn give_up(status: &mut CronStatus, run: WaitingRun, reason: SkipReason, why: &str) {
    let message = if run.message.is_empty() { why.to_owned() } else { format!("{why}; it {}", run.message) };
    if run.occasion.trigger.is_empty() {
        count(status, 1, run.occasion.scheduled_at, reason, message);
    } else if let Some(answer) = status.trigger.as_mut().filter(|answer| answer.id == run.occasion.trigger) {
        (answer.state, answer.message) = (TriggerState::Refused, message);
    }
}
