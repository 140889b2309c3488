//! The annotation that asks for a run now. Each ID is acted on once, and answered in the status.

use super::snapshot::Snapshot;
use crate::api::cron::{CronStatus, Occasion, TriggerAnswer, TriggerState, WaitingRun, trigger_id};
use crate::api::request::earlier_ids;
use crate::base::WallTime;

/// Has a new trigger wait for its run, in the place of any earlier one that still does.
pub fn take(seen: &Snapshot, status: &mut CronStatus, now: WallTime) {
    let Some(text) = &seen.cron.trigger else { return };
    let request = trigger_id(text);
    let id = request.clone().unwrap_or(text).to_owned();
    let Some(earlier) = earlier_ids(&id, status.trigger.as_ref().map(|last| (&last.id, &last.earlier))) else { return };
    status.waiting.retain(|run| run.occasion.trigger.is_empty());
    let (state, message) = match request {
        Err(why) => (TriggerState::Refused, why),
        Ok(_) if seen.cron.deleting => (TriggerState::Refused, "the schedule is being deleted".into()),
        Ok(_) if seen.wanted().is_none() => (TriggerState::Refused, "the spec is invalid; correct it first".into()),
        Ok(_) => {
            let occasion = Occasion { scheduled_at: now.whole_seconds(), trigger: id.clone() };
            status.waiting.push(WaitingRun { occasion, message: String::new() });
            (TriggerState::Waiting, String::new())
        }
    };
    status.trigger = Some(TriggerAnswer { id, state, run: String::new(), message, earlier });
}
