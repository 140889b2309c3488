//! Whether a run that is due may start: its deadline, and the concurrency policy.

use std::time::Duration;

use super::skips;
use super::snapshot::{Refusal, Snapshot};
use crate::api::cron::{
    ActiveRun, ConcurrencyPolicy, CronStatus, Policy, SkipReason, TriggerState, WaitingRun, run_name,
};
use crate::base::Deadlines;
use crate::controller::cron::action::NewRun;
use crate::controller::cron::view::{RunView, Wanted};

/// The most runs that may be active under Allow. It bounds what a schedule whose runs never end costs others.
const MOST_ACTIVE: usize = 100;
/// How long a new leader takes to record the end of a run that ended while there was none.
const CATCH_UP: Duration = Duration::from_secs(10);

pub enum Start<'a> {
    /// This run must be made before anything else is decided.
    Create(NewRun),
    /// The status says what has started and what waits. The refusal is there if a run waits for nothing else.
    Decided(Option<&'a Refusal>),
}

/// What becomes of one waiting run.
enum Turn<'a> {
    Create(NewRun),
    /// It becomes active, as this Allocation.
    Record(&'a RunView),
    /// It waits on. The words follow "it".
    Wait(String),
    /// It waits for the next try at making it.
    Retry(&'a Refusal),
    Skip(SkipReason, String),
}

/// Gives each waiting run its turn, the earliest first.
pub fn advance<'a>(
    seen: &Snapshot<'a>,
    wanted: &Wanted,
    status: &mut CronStatus,
    deadlines: &mut Deadlines,
) -> Start<'a> {
    status.waiting.sort_by(|left, right| left.occasion.cmp(&right.occasion));
    let mut refused = None;
    for run in std::mem::take(&mut status.waiting) {
        match turn(seen, wanted, &run, &mut status.active, deadlines) {
            Turn::Create(run) => return Start::Create(run),
            Turn::Record(view) => record(view, status),
            Turn::Wait(message) => status.waiting.push(WaitingRun { message, ..run }),
            Turn::Retry(refusal) => {
                status.waiting.push(WaitingRun { message: format!("cannot be made: {}", refusal.message), ..run });
                refused = Some(refusal);
            }
            Turn::Skip(reason, why) => skips::give_up(status, run, reason, &why),
        }
    }
    Start::Decided(refused)
}

fn turn<'a>(
    seen: &Snapshot<'a>,
    Wanted { policy, template }: &Wanted,
    WaitingRun { occasion, .. }: &WaitingRun,
    active: &mut [ActiveRun],
    deadlines: &mut Deadlines,
) -> Turn<'a> {
    if let Some(limit) = policy.starting_deadline
        && deadlines.reached_wall(occasion.scheduled_at.plus(limit.duration()))
    {
        return Turn::Skip(SkipReason::TooLate, format!("it could not start within its startingDeadline of {limit}"));
    }
    if policy.suspend && occasion.trigger.is_empty() {
        return Turn::Wait("waits for spec.suspend to be cleared".into());
    }
    let name = run_name(seen.name, &seen.cron.uid, occasion);
    let was_missed = occasion.scheduled_at < seen.first_seen.wall;
    let is_informed = |deadlines: &mut Deadlines| !was_missed || deadlines.reached(seen.first_seen.moment + CATCH_UP);
    if let Some(turn) = apply_policy(seen, policy, &name, active, || is_informed(deadlines)) {
        return turn;
    }
    match seen.runs.iter().find(|run| run.meta.name == name) {
        Some(run) if run.cron_uid == seen.cron.uid && !run.meta.deleting => Turn::Record(run),
        Some(_) => Turn::Wait(format!("waits for Allocation {name} to go")),
        None => match seen.refusal.filter(|refusal| refusal.run == name && !deadlines.reached(refusal.retry_at)) {
            Some(refusal) => Turn::Retry(refusal),
            None => {
                let (cron_uid, occasion) = (seen.cron.uid.clone(), occasion.clone());
                Turn::Create(NewRun { name, cron_uid, occasion, template: template.clone() })
            }
        },
    }
}

/// What the policy makes of the run called `name`, unless it lets it start.
fn apply_policy<'a>(
    seen: &Snapshot,
    policy: &Policy,
    name: &str,
    active: &mut [ActiveRun],
    is_informed: impl FnOnce() -> bool,
) -> Option<Turn<'a>> {
    if policy.concurrency == ConcurrencyPolicy::Allow {
        let why = || format!("{MOST_ACTIVE} runs were active, which is the most that may be");
        return (active.len() >= MOST_ACTIVE).then(|| Turn::Skip(SkipReason::TooManyActive, why()));
    }
    // Those that no status has: an earlier schedule's, or any after a restore from a backup.
    let mut unrecorded = seen.runs.iter().filter(|run| run.end.is_none() && !run.is_held && run.meta.name != name);
    let other = active.first().map(|run| &run.name).or_else(|| unrecorded.next().map(|run| &run.meta.name))?.clone();
    Some(match policy.concurrency {
        ConcurrencyPolicy::Skip if is_informed() => {
            Turn::Skip(SkipReason::RunActive, format!("run {other} was active"))
        }
        ConcurrencyPolicy::Replace => {
            active.iter_mut().for_each(|run| run.replaced = true);
            Turn::Wait(format!("waits for run {other} to stop"))
        }
        _ => Turn::Wait(format!("waits for run {other} to end")),
    })
}

fn record(view: &RunView, status: &mut CronStatus) {
    let (name, occasion) = (view.meta.name.clone(), view.occasion.clone());
    if occasion.trigger.is_empty() {
        status.last_schedule_time = Some(occasion.scheduled_at);
    } else if let Some(answer) = status.trigger.as_mut().filter(|answer| answer.id == occasion.trigger) {
        (answer.state, answer.run) = (TriggerState::Started, name.clone());
    }
    status.active.push(ActiveRun { name, uid: view.meta.uid.clone(), occasion, replaced: false });
}
