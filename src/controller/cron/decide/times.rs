//! Which scheduled instants have come. The cursor passes each of them once, and only the latest waits for a run.

use jiff::SignedDuration;

use super::skips;
use super::snapshot::Snapshot;
use crate::api::cron::{CronStatus, Cursor, Occasion, Policy, Schedule, SkipReason, WaitingRun};
use crate::base::{Deadlines, WallTime};

const SUPERSEDED: &str = "a later time came before it could start";

/// Gives a new schedule its cursor, at its creation.
pub fn begin(seen: &Snapshot, status: &mut CronStatus) {
    status
        .cursor
        .get_or_insert_with(|| Cursor { time: seen.cron.created_at, schedule: seen.cron.schedule_digest.clone() });
}

pub fn take_due(seen: &Snapshot, policy: &Policy, status: &mut CronStatus, deadlines: &mut Deadlines) {
    let Some(mut cursor) = status.cursor.take() else { return };
    let (schedule, now) = (&policy.schedule, deadlines.now.wall);
    if cursor.schedule != seen.cron.schedule_digest {
        cursor.time = cursor.time.max(start_of_edited(schedule, status, now));
        cursor.schedule.clone_from(&seen.cron.schedule_digest);
    }
    status.next_schedule_time = None;
    if !policy.suspend {
        cursor.time = take_passed(schedule, cursor.time, status, now);
        status.next_schedule_time = schedule.next_after(cursor.time).filter(|next| !deadlines.reached_wall(*next));
    }
    status.cursor = Some(cursor);
}

/// The time from which an edited schedule counts. That is now, so that an edit starts nothing, unless a run was overdue.
fn start_of_edited(schedule: &Schedule, status: &mut CronStatus, now: WallTime) -> WallTime {
    if let Some(overdue) = status.next_schedule_time.filter(|next| *next <= now) {
        let just_before = WallTime(overdue.0 - SignedDuration::from_secs(1));
        if schedule.passed(just_before, now).is_some() {
            return just_before;
        }
        skips::count(status, 1, overdue, SkipReason::Edited, "the schedule was edited before it could start".into());
    }
    now.whole_seconds()
}

/// Has the latest instant since `cursor` wait for its run, skips those before it, and returns the new cursor.
fn take_passed(schedule: &Schedule, cursor: WallTime, status: &mut CronStatus, now: WallTime) -> WallTime {
    let Some(passed) = schedule.passed(cursor, now) else { return cursor };
    if let Some(index) = status.waiting.iter().position(|run| run.occasion.trigger.is_empty()) {
        let earlier = status.waiting.remove(index);
        skips::give_up(status, earlier, SkipReason::Superseded, SUPERSEDED);
    }
    if let Some(previous) = passed.previous {
        skips::count(status, passed.count - 1, previous, SkipReason::Superseded, SUPERSEDED.into());
    }
    let occasion = Occasion { scheduled_at: passed.latest, trigger: String::new() };
    status.waiting.push(WaitingRun { occasion, message: String::new() });
    passed.latest
}
