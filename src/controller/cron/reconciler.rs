//! Schedules as a [`Kind`]: their stores, and what feeds [`decide`]. Pure.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::action::Action;
use super::decide::{Decision, Refusal, Snapshot, decide};
use super::events::{events_for, started};
use super::metrics::CronMetrics;
use super::view::{CronView, RunView};
use crate::api::cron::{CronStatus, controlling_cron};
use crate::base::rest::{Error, ErrorKind, Key, Request};
use crate::base::{Backoff, Moment, Now, RateLimiter, excerpt};
use crate::controller::runtime::{AnyStore, Kind, MemoryBudget, OneLane, Reaction, Store, Writes, forget_strangers};
use crate::protocol::MESSAGE_LIMIT;

/// A schedule may send this many Events at once, and then one in each [`EVENT_GAP`].
const EVENT_BURST: u32 = 50;
const EVENT_GAP: Duration = Duration::from_secs(5);
const CREATION_BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(10));

pub struct Crons {
    crons: Store<CronView>,
    runs: Store<RunView>,
    metrics: CronMetrics,
}

/// What is remembered of a schedule between decisions. Losing it costs only some reads and retries.
#[derive(Default)]
pub struct Remembered {
    first_seen: Option<Now>,
    missing_runs: BTreeSet<String>,
    refusal: Option<Refusal>,
    event_limiter: RateLimiter,
}

impl Remembered {
    fn note_refusal(&mut self, run: String, message: &str, now: Moment) {
        let earlier = self.refusal.as_ref().map_or(0, |refusal| refusal.failures);
        let (message, retry_at) = (excerpt(message, 2 * MESSAGE_LIMIT), now + CREATION_BACKOFF.pause(earlier));
        self.refusal = Some(Refusal { run, message, failures: earlier.saturating_add(1), retry_at });
    }
}

impl Crons {
    pub fn new(budget: &MemoryBudget, metrics: CronMetrics) -> Self {
        Self { crons: Store::new(budget), runs: Store::new(budget), metrics }
    }
}

impl Kind for Crons {
    type View = CronView;
    type Operation = Action;
    type Memory = Remembered;
    type Lane = OneLane;

    fn objects(&self) -> &Store<CronView> {
        &self.crons
    }

    fn stores(&mut self) -> impl Iterator<Item = &mut dyn AnyStore> {
        [&mut self.crons as &mut dyn AnyStore, &mut self.runs].into_iter()
    }

    fn decide(&mut self, key: &Key, cron: &Arc<CronView>, remembered: &mut Remembered, now: Now) -> Writes<Self> {
        if cron.has_unreadable_status {
            return Writes::default();
        }
        forget_strangers(&mut self.runs, key, |run| &run.meta);
        remembered.missing_runs.retain(|uid| cron.status.active.iter().any(|run| run.uid == *uid));
        let seen = Snapshot {
            name: &key.name,
            cron,
            runs: self.runs.under(key).map(AsRef::as_ref).collect(),
            deleted_runs: self.runs.deleted_under(key).map(AsRef::as_ref).collect(),
            missing_runs: &remembered.missing_runs,
            refusal: remembered.refusal.as_ref(),
            first_seen: *remembered.first_seen.get_or_insert(now),
        };
        let Decision { status, actions, wake_at } = decide(&seen, now);
        Writes { status, operations: actions, wake_at, ..Writes::default() }
    }

    fn request(&self, key: &Key, action: &Action) -> Request {
        action.request(key)
    }

    fn handle_response(
        &mut self,
        key: &Key,
        action: Action,
        response: Result<Option<&Value>, Error>,
        remembered: &mut Remembered,
        now: Now,
    ) -> Result<Vec<Action>, Error> {
        match (action, response) {
            (Action::Read { uid, .. }, response) => {
                let is_ours = |run: &Value| controlling_cron(run).is_some_and(|(cron, _)| cron == key.name);
                if !response?.is_some_and(|run| run["metadata"]["uid"] == uid && is_ours(run)) {
                    remembered.missing_runs.insert(uid);
                }
            }
            // A refusal is the user's to see, so it goes to the next decision.
            (Action::Create(run), Err(error)) => {
                remembered.note_refusal(run.name, &error.message, now.moment);
                // It is usually our own, whose response was lost. After a conflict the runtime reads it.
                if error.kind == ErrorKind::Conflict {
                    return Err(error);
                }
            }
            (_, response) => _ = response?,
        }
        Ok(Vec::new())
    }

    fn status_written(&mut self, cron: &CronView, new: &CronStatus, remembered: &mut Remembered, now: Now) -> Reaction {
        self.metrics.status_changed(&cron.status, new, now.wall);
        remembered.refusal.take_if(|_| started(&cron.status, new).next().is_some());
        let mut events = events_for(&cron.status, new);
        events.retain(|_| remembered.event_limiter.take(EVENT_GAP, EVENT_BURST, now.moment).is_ok());
        Reaction { events, throttle_until: None }
    }

    fn clean_up(&mut self, key: &Key) -> Vec<Action> {
        forget_strangers(&mut self.runs, key, |run| &run.meta);
        Vec::new()
    }
}
