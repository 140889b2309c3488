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
    let refusal = match seen.wanted() {
        Some(wanted) => {
            times::take_due(seen, &wanted.policy, &mut status, deadlines);
            match start::advance(seen, wanted, &mut status, deadlines) {
                Start::Create(run) => return Decision::first(vec![Action::Create(run)]),
                Start::Decided(refusal) => refusal,
            }
        }
        None => {
            status.next_schedule_time = None;
            None
        }
    };
    let actions = runs::enforce(seen, &status);
    summary::write(seen, refusal, &mut status, deadlines);
    let is_due = status != seen.cron.status || !actions.is_empty();
    Decision { status: is_due.then_some(status), actions, wake_at: deadlines.next() }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::api::Reason;
    use crate::base::WallTime;
    use crate::base::rest::Key;
    use crate::controller::cron::CronView;
    use crate::controller::runtime::View;

    #[test]
    fn a_refusal_is_a_stall_only_while_its_run_waits_for_nothing_else() {
        let due = "2027-01-01T00:01:00Z";
        let now = Now { wall: WallTime(due.parse().unwrap()), ..Now::default() };
        let retry_at = now.moment + Duration::from_secs(10);
        let refusal = Refusal { run: "job-1798761660".into(), message: "quota".into(), failures: 9, retry_at };
        let decide_on = |suspend: bool, status: Option<CronStatus>| {
            let template = json!({"spec": {"tasks": [{"name": "main", "image": "app:1", "command": ["work"]}]}});
            let object = json!({
                "metadata": {"uid": "1", "creationTimestamp": "2027-01-01T00:00:30Z"},
                "spec": {"schedule": "* * * * *", "suspend": suspend, "template": template},
                "status": status,
            });
            let seen = Snapshot {
                name: "job",
                cron: &CronView::read(&Key::new("default", "job"), &object, None).unwrap(),
                runs: Vec::new(),
                deleted_runs: Vec::new(),
                missing_runs: &Default::default(),
                refusal: Some(&refusal),
                first_seen: now,
            };
            decide(&seen, now).status.expect("the status does not change")
        };

        let refused = decide_on(false, None);
        assert_eq!((&refused.reason, refused.waiting.len()), (&Reason::RunRefused, 1));
        let suspended = decide_on(true, Some(refused));
        assert_eq!((&suspended.reason, suspended.waiting.len()), (&Reason::Suspended, 1));
        assert_eq!(decide_on(false, Some(suspended)).reason, Reason::RunRefused);
    }
}
