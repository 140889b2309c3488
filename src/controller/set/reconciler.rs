//! Sets as a [`Kind`]: their stores, and what feeds [`decide`]. Pure.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::action::Action;
use super::decide::{Snapshot, decide};
use super::events::events_for;
use super::metrics::SetMetrics;
use super::operation::{Operation, Progress};
use super::refusals::Refusals;
use super::view::{ClaimView, MemberView, RevisionView, SetView};
use crate::api::set::{Release, SetStatus};
use crate::base::rest::{Error, Key, Request};
use crate::base::{Moment, Now, RateLimiter};
use crate::controller::runtime::{AnyStore, Kind, MemoryBudget, OneLane, Reaction, Store, Writes, forget_strangers};
use crate::podspec::ResolvedImage;

/// A set may send this many Events at once, and then one in each [`EVENT_GAP`].
const EVENT_BURST: u32 = 50;
const EVENT_GAP: Duration = Duration::from_secs(5);
/// What sets a set's look-ups apart from those of an Allocation with its name. No name has a slash.
const LOOKUP_PREFIX: &str = "set/";

/// Look-ups of images that run in the background. No method waits, and the waiter is woken when an answer changes.
pub trait ImageLookups: Send {
    /// Declares all the images that a waiter now needs.
    fn want_images(&mut self, waiter: &Key, service_account: &str, pull_secrets: &[String], images: &[String]);

    fn answers(&self, waiter: &Key) -> BTreeMap<String, Result<ResolvedImage, String>>;
}

/// The key under which a set waits for its look-ups.
fn lookup_key(set: &Key) -> Key {
    set.sibling(&format!("{LOOKUP_PREFIX}{}", set.name))
}

/// The set that waits under this key, if it is a set's.
pub fn set_of_lookup(waiter: &Key) -> Option<Key> {
    waiter.name.strip_prefix(LOOKUP_PREFIX).map(|name| waiter.sibling(name))
}

pub struct Sets {
    sets: Store<SetView>,
    members: Store<MemberView>,
    revisions: Store<RevisionView>,
    claims: Store<ClaimView>,
    lookups: Box<dyn ImageLookups>,
    metrics: SetMetrics,
}

/// What is remembered of a set between decisions. Losing it costs only some reads and retries.
#[derive(Default)]
pub struct Remembered {
    /// The UID and the generation that `refusals` are about.
    spec: (String, i64),
    refusals: Refusals,
    /// What some revisions run. They may be large, so they are kept only while there is work to do.
    releases: BTreeMap<String, Arc<Release>>,
    written_at: Option<Moment>,
    event_limiter: RateLimiter,
}

impl Sets {
    pub fn new(budget: &MemoryBudget, lookups: Box<dyn ImageLookups>, metrics: SetMetrics) -> Self {
        let (sets, members, revisions, claims) =
            (Store::new(budget), Store::new(budget), Store::new(budget), Store::new(budget));
        Self { sets, members, revisions, claims, lookups, metrics }
    }

    fn forget_strangers(&mut self, key: &Key) {
        forget_strangers(&mut self.members, key, |view| &view.meta);
        forget_strangers(&mut self.revisions, key, |view| &view.meta);
        forget_strangers(&mut self.claims, key, |view| &view.meta);
    }
}

impl Kind for Sets {
    type View = SetView;
    type Operation = Operation;
    type Memory = Remembered;
    type Lane = OneLane;

    fn objects(&self) -> &Store<SetView> {
        &self.sets
    }

    fn stores(&mut self) -> impl Iterator<Item = &mut dyn AnyStore> {
        [&mut self.sets as &mut dyn AnyStore, &mut self.members, &mut self.revisions, &mut self.claims].into_iter()
    }

    fn decide(&mut self, key: &Key, set: &Arc<SetView>, remembered: &mut Remembered, now: Now) -> Writes<Self> {
        if set.has_unreadable_status {
            return Writes::default();
        }
        let spec = (set.uid.clone(), set.generation);
        if std::mem::replace(&mut remembered.spec, spec) != remembered.spec {
            remembered.refusals = Refusals::default();
        }
        self.forget_strangers(key);
        let waiter = lookup_key(key);
        let seen = Snapshot {
            name: &key.name,
            set,
            members: self.members.under(key).map(AsRef::as_ref).collect(),
            revisions: self.revisions.under(key).map(AsRef::as_ref).collect(),
            claims: self.claims.under(key).map(AsRef::as_ref).collect(),
            images: self.lookups.answers(&waiter),
            releases: &remembered.releases,
            refusals: &remembered.refusals,
            written_at: remembered.written_at,
        };
        let decision = decide(&seen, now);
        match &*set.wanted {
            Ok(it) if decision.wants_images => {
                self.lookups.want_images(&waiter, &it.service_account, &it.pull_secrets, &it.images);
            }
            _ => self.lookups.want_images(&waiter, "", &[], &[]),
        }
        if decision.status.is_none() && decision.actions.is_empty() {
            remembered.releases.clear();
        }
        let mut writes = Writes { status: decision.status, wake_at: decision.wake_at, ..Writes::default() };
        for action in decision.actions {
            let is_final = matches!(action, Action::SetFinalizers(_));
            let list = if is_final { &mut writes.final_operations } else { &mut writes.operations };
            list.push(Operation::new(action, set.clone()));
        }
        writes
    }

    fn request(&self, key: &Key, operation: &Operation) -> Request {
        operation.request(key, self.sets.get(key).map(AsRef::as_ref))
    }

    fn handle_response(
        &mut self,
        key: &Key,
        operation: Operation,
        response: Result<Option<&Value>, Error>,
        remembered: &mut Remembered,
        now: Now,
    ) -> Result<Vec<Operation>, Error> {
        let subject = operation.action.subject();
        match operation.handle_response(key, response)? {
            Progress::Continues(next) => return Ok(vec![*next]),
            Progress::Refused(refusal) => remembered.refusals.add(subject, refusal, now.moment),
            Progress::Release(revision, release) => {
                remembered.releases.insert(revision, release);
                remembered.refusals.remove(&subject);
            }
            Progress::Done => remembered.refusals.remove(&subject),
        }
        Ok(Vec::new())
    }

    fn status_written(&mut self, set: &SetView, new: &SetStatus, remembered: &mut Remembered, now: Now) -> Reaction {
        self.metrics.status_changed(&set.status, new);
        remembered.written_at = Some(now.moment);
        let mut events = events_for(&set.status, new);
        events.retain(|_| remembered.event_limiter.take(EVENT_GAP, EVENT_BURST, now.moment).is_ok());
        Reaction { events, throttle_until: None }
    }

    fn clean_up(&mut self, key: &Key) -> Vec<Operation> {
        self.lookups.want_images(&lookup_key(key), "", &[], &[]);
        self.forget_strangers(key);
        Vec::new()
    }
}
