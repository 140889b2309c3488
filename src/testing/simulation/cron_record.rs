//! The one schedule of the simulation, and what has been seen of it.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;

use super::sandbox::Owner;
use crate::api::cron::CronStatus;
use crate::base::WallTime;
use crate::base::rest::Key;

pub const CRON: Owner = Owner { namespace: "default", name: "nightly" };

#[derive(Default)]
pub struct CronRecord {
    /// The policy has at some time been Allow.
    pub may_overlap: bool,
    /// The seconds between the instants of each schedule that has been applied, by its digest. None for an uneven one.
    pub periods: BTreeMap<String, Option<u64>>,
    /// The last status, with the UID of its schedule.
    pub status: (String, CronStatus),
    /// Every scheduled time that has been recorded as started, in order.
    pub started: Vec<WallTime>,
    /// The UID of the Allocation whose tasks have run under each run's name.
    pub ran: BTreeMap<&'static str, String>,
    /// The runs that a status has called ended.
    pub ended: BTreeSet<String>,
}

/// The run that has this key, if it is one of the schedule's.
pub fn run_of(key: &Key) -> Option<Owner> {
    // Few names ever occur, and an `Owner` is cheap to copy only if its name lives for ever.
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    key.name.strip_prefix(CRON.name)?.strip_prefix('-')?;
    let mut names = NAMES.lock();
    let name = names.get(key.name.as_str()).copied().unwrap_or_else(|| key.name.clone().leak());
    names.insert(name);
    Some(Owner { name, ..CRON })
}
