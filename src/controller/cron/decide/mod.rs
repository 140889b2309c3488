//! What to do about one schedule. Pure.
//!
//! ```text
//!  an instant passes ─┐            the policy allows      the status has its UID            proof of its end
//!      times.rs       ├─► waiting ─────────────────► held ──────────────────────► active ──────────────────► recent
//!  a trigger ─────────┘      │         start.rs                  runs.rs                       runs.rs
//!     trigger.rs             └─► skipped, in skips.rs
//! ```
//!
//! A run is made held, which is harmless. One compare-and-swap of the status then moves it from waiting to active, with its
//! UID, and only that UID is ever released. So an instant has one run at most, whatever crashes, whichever request arrives
//! late, and even if the run is deleted. The status is written before every other action, even when it has not changed.

mod runs;
mod skips;
mod snapshot;
mod start;
mod summary;
mod times;
mod trigger;

pub use self::snapshot::{Refusal, Snapshot};
use self::start::Start;
use super::action::Action;
use crate::api::cron::CronStatus;
use crate::base::{Deadlines, Moment, Now};

#[derive(Debug)]
pub struct Decision {
    /// The status to write.
    pub status: Option<CronStatus>,
    /// What to do, in order, once that status is stored.
    pub actions: Vec<Action>,
    /// When to decide again, even if nothing has changed.
    pub wake_at: Option<Moment>,
}

impl Decision {
    /// Actions that can do no harm, and without which no status can be decided.
    fn first(actions: Vec<Action>) -> Self {
        Self { status: None, actions, wake_at: None }
    }
}

pub fn decide(seen: &Snapshot, now: Now) -> Decision {
    let reads = runs::read_missing(seen);
    if !reads.is_empty() {
        return Decision::first(reads);
    }
    let (mut status, deadlines) = (seen.cron.status.clone(), &mut Deadlines::new(now));
    runs::follow(seen, &mut status, now.wall);
    times::begin(seen, &mut status);
    trigger::take(seen, &mut status, now.wall);
    match seen.wanted() {
        Some(wanted) => {
            times::take_due(seen, &wanted.policy, &mut status, deadlines);
            if let Start::Create(run) = start::advance(seen, wanted, &mut status, deadlines) {
                return Decision::first(vec![Action::Create(run)]);
            }
        }
        None => status.next_schedule_time = None,
    }
    let actions = runs::enforce(seen, &status);
    summary::write(seen, &mut status, deadlines);
    let is_due = status != seen.cron.status || !actions.is_empty();
    Decision { status: is_due.then_some(status), actions, wake_at: deadlines.next() }
}
