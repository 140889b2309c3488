//! What has happened between two versions of a schedule's status, and the Events for that. Pure.

use crate::api::ConditionType;
use crate::api::cron::{ActiveRun, CronStatus, EndedRun, Outcome, TriggerState};
use crate::controller::runtime::Event;

pub fn started<'a>(old: &CronStatus, new: &'a CronStatus) -> impl Iterator<Item = &'a ActiveRun> {
    new.active.iter().filter(|run| old.active.iter().all(|earlier| earlier.uid != run.uid))
}

pub fn ended<'a>(old: &CronStatus, new: &'a CronStatus) -> impl Iterator<Item = &'a EndedRun> {
    new.recent.iter().take_while(|run| old.recent.first() != Some(run))
}

pub fn events_for(old: &CronStatus, new: &CronStatus) -> Vec<Event> {
    let mut events = Vec::from_iter(ended(old, new).map(|EndedRun { name, outcome, message, .. }| match outcome {
        Outcome::Complete => Event::normal("RunComplete", format!("run {name} is complete")),
        Outcome::Failed | Outcome::Lost => Event::warning(&format!("Run{outcome}"), format!("run {name}: {message}")),
        _ => Event::normal(&format!("Run{outcome}"), format!("run {name}: {message}")),
    }));
    if let Some(skip) = &new.last_skip {
        let what = match new.skipped_runs - old.skipped_runs {
            ..=0 => None,
            1 => Some(format!("the run for {}", skip.scheduled_at)),
            count => Some(format!("{count} runs, the last for {}", skip.scheduled_at)),
        };
        events.extend(what.map(|what| Event::warning("RunSkipped", format!("skipped {what}: {}", skip.message))));
    }
    for ActiveRun { name, occasion, .. } in started(old, new) {
        let cause = match occasion.trigger.as_str() {
            "" => occasion.scheduled_at.to_string(),
            id => format!("trigger {id}"),
        };
        events.push(Event::normal("RunStarted", format!("started run {name}, for {cause}")));
    }
    if let Some(answer) =
        new.trigger.as_ref().filter(|it| it.state == TriggerState::Refused && new.trigger != old.trigger)
    {
        events.push(Event::warning("TriggerRefused", format!("trigger {}: {}", answer.id, answer.message)));
    }
    if let Some(stall) = new.holds(ConditionType::Stalled).filter(|_| new.reason != old.reason) {
        events.push(Event::warning(stall.reason.as_str(), stall.message.clone()));
    }
    events
}
