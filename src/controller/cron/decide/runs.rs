//! The runs that have started: when each has ended, and which Allocations are released, stopped and deleted.
//!
//! A run has ended once its Allocation has a final result, or is gone: its finalizer outlasts anything that may run.

use std::cmp::Reverse;

use super::snapshot::Snapshot;
use crate::api::Phase;
use crate::api::cron::{ActiveRun, CronStatus, EndedRun, Outcome, Policy};
use crate::base::WallTime;
use crate::controller::cron::action::Action;
use crate::controller::cron::view::{RunEnd, RunView};

const RECENT_RUNS: usize = 10;

/// Reads of the active runs that the cache lacks, and that are not known to be gone.
pub fn read_missing(seen: &Snapshot) -> Vec<Action> {
    let is_known =
        |uid| seen.own_run(uid).is_some() || seen.deleted_run(uid).is_some() || seen.missing_runs.contains(uid);
    let unknown = seen.cron.status.active.iter().filter(|run| !is_known(&run.uid));
    unknown.map(|run| Action::Read { name: run.name.clone(), uid: run.uid.clone() }).collect()
}

/// Moves the runs that have ended from `active` to `recent`.
pub fn follow(seen: &Snapshot, status: &mut CronStatus, now: WallTime) {
    for run in std::mem::take(&mut status.active) {
        let end = match seen.own_run(&run.uid) {
            Some(RunView { end: None, .. }) => {
                status.active.push(run);
                continue;
            }
            view => view.or(seen.deleted_run(&run.uid)).and_then(|view| view.end.as_ref()),
        };
        let ended = ended(run, end, now);
        if ended.outcome == Outcome::Complete {
            status.last_successful_time = status.last_successful_time.max(Some(ended.ended_at));
        }
        status.recent.insert(0, ended);
    }
    status.recent.truncate(RECENT_RUNS);
}

fn ended(run: ActiveRun, end: Option<&RunEnd>, now: WallTime) -> EndedRun {
    let (outcome, message) = match end {
        None => (Outcome::Deleted, "its Allocation was deleted"),
        Some(RunEnd { phase: Phase::Complete, .. }) => (Outcome::Complete, ""),
        Some(RunEnd { phase: Phase::Stopped, .. }) if run.replaced => (Outcome::Replaced, "a later run was due"),
        Some(RunEnd { phase: Phase::Stopped, message, .. }) => (Outcome::Stopped, message.as_str()),
        Some(RunEnd { phase: Phase::Lost, message, .. }) => (Outcome::Lost, message.as_str()),
        Some(RunEnd { message, .. }) => (Outcome::Failed, message.as_str()),
    };
    let ended_at = end.and_then(|end| end.time).unwrap_or(now);
    EndedRun { name: run.name, occasion: run.occasion, ended_at, outcome, message: message.to_owned() }
}

/// What makes the Allocations match a status.
pub fn enforce(seen: &Snapshot, status: &CronStatus) -> Vec<Action> {
    let (mut actions, mut ended) = (Vec::new(), Vec::new());
    for view in seen.own_runs().filter(|view| !view.meta.deleting) {
        match status.active.iter().find(|run| run.uid == view.meta.uid) {
            Some(run) => {
                actions.extend((run.replaced && !view.is_told_to_stop).then(|| Action::Stop(view.meta.clone())));
                actions.extend(view.is_held.then(|| Action::Release(view.meta.clone())));
            }
            // Its turn has passed, or it is a second one for the same instant.
            None if view.is_held => actions.push(Action::Delete(view.meta.clone())),
            None => ended.extend(view.end.as_ref().map(|end| (view, end))),
        }
    }
    if let Some(wanted) = seen.wanted() {
        actions.extend(prune(&wanted.policy, ended));
    }
    actions
}

/// Deletes the oldest of the runs that have ended.
fn prune(policy: &Policy, mut ended: Vec<(&RunView, &RunEnd)>) -> impl Iterator<Item = Action> {
    ended.sort_by_key(|(run, _)| Reverse(&run.occasion));
    let (complete, failed): (Vec<_>, Vec<_>) = ended.into_iter().partition(|(_, end)| end.phase == Phase::Complete);
    let surplus = complete.into_iter().skip(policy.complete_runs_kept as usize);
    let surplus = surplus.chain(failed.into_iter().skip(policy.failed_runs_kept as usize));
    surplus.map(|(run, _)| Action::Delete(run.meta.clone()))
}
