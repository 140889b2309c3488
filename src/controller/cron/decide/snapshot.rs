//! What a decision about a schedule is made from. No step may change it.

use std::collections::BTreeSet;

use crate::base::{Moment, Now};
use crate::controller::cron::view::{CronView, RunView, Wanted};

/// Everything that is known of one schedule, possibly out of date.
pub struct Snapshot<'a> {
    pub name: &'a str,
    pub cron: &'a CronView,
    /// Its Allocations, and those of an earlier schedule of its name.
    pub runs: Vec<&'a RunView>,
    /// The last states of those that were just seen to be deleted.
    pub deleted_runs: Vec<&'a RunView>,
    /// The UIDs of active runs that the API server has said it no longer has.
    pub missing_runs: &'a BTreeSet<String>,
    pub refusal: Option<&'a Refusal>,
    /// When this controller first saw the schedule.
    pub first_seen: Now,
}

/// Why the last request to make a run failed.
#[derive(Debug)]
pub struct Refusal {
    pub run: String,
    pub message: String,
    pub failures: u32,
    pub retry_at: Moment,
}

impl<'a> Snapshot<'a> {
    /// What the spec asks for, unless it is invalid or the schedule is being deleted.
    pub fn wanted(&self) -> Option<&'a Wanted> {
        self.cron.wanted.as_ref().as_ref().ok().filter(|_| !self.cron.deleting)
    }

    pub fn own_runs(&self) -> impl Iterator<Item = &'a RunView> {
        self.runs.iter().copied().filter(|run| run.cron_uid == self.cron.uid)
    }

    pub fn own_run(&self, uid: &str) -> Option<&'a RunView> {
        self.own_runs().find(|run| run.meta.uid == uid)
    }

    pub fn deleted_run(&self, uid: &str) -> Option<&'a RunView> {
        self.deleted_runs.iter().copied().find(|run| run.meta.uid == uid)
    }
}
