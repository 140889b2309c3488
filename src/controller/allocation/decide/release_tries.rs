//! How the tries at releasing a fenced pod's disks have gone, and when the next is due.

use std::time::Duration;

use crate::api::HeldDisk;
use crate::base::{Backoff, Moment};

const RETRIES: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(20));

/// How a try at releasing a disk has ended. Each text is a clause for the status.
#[derive(Clone, Debug, PartialEq)]
pub enum ReleaseOutcome {
    Released,
    /// The claim keeps no other node waiting.
    NotExclusive,
    /// It is left to Kubernetes.
    Kept(String),
    /// It may work later.
    NotYet(String),
}

/// The latest try at each disk that is still Pending.
#[derive(Clone, Debug, Default)]
pub struct ReleaseTries(Vec<ReleaseTry>);

#[derive(Clone, Debug)]
pub struct ReleaseTry {
    disk: HeldDisk,
    pub outcome: ReleaseOutcome,
    count: u32,
    pub again_at: Moment,
}

impl ReleaseTries {
    pub fn add(&mut self, disk: HeldDisk, outcome: ReleaseOutcome, now: Moment) {
        let count = self.of(&disk).map_or(0, |earlier| earlier.count);
        self.0.retain(|earlier| !is_same(&earlier.disk, &disk));
        self.0.push(ReleaseTry { disk, outcome, count: count + 1, again_at: now + RETRIES.pause(count) });
    }

    /// Forgets the tries at any disk but these.
    pub fn keep(&mut self, disks: &[HeldDisk]) {
        self.0.retain(|tried| disks.iter().any(|disk| is_same(disk, &tried.disk)));
    }

    pub fn of(&self, disk: &HeldDisk) -> Option<&ReleaseTry> {
        self.0.iter().find(|tried| is_same(&tried.disk, disk))
    }
}

fn is_same(one: &HeldDisk, other: &HeldDisk) -> bool {
    (&one.claim, &one.node_name, one.since) == (&other.claim, &other.node_name, other.since)
}
