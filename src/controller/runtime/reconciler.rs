//! Reconciles every object of one kind, as a machine with no I/O. Pure.
//!
//! Feed it watch events and responses, and after each call [`Reconciler::poll_output`] until it has nothing more.
//! Call that again by [`Reconciler::poll_timeout`].

use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::Value;

use super::events::Event;
use super::kind::Kind;
use super::queue::{Lane, Queue};
use super::reconcile::{Next, Reconcile, ReconcileState};

use super::watch_event::WatchEvent;
use crate::base::rest::{Error, Key, Request, Resource};
use crate::base::{Moment, Now};

pub struct Reconciler<K: Kind> {
    pub kind: K,
    queue: Queue<K::Lane>,
    idle: BTreeMap<Key, Box<ReconcileState<K>>>,
    active: BTreeMap<Key, Reconcile<K>>,
    /// The active keys whose response has come.
    runnable: VecDeque<Key>,
    outputs: VecDeque<Output>,
}

pub enum Output {
    /// Send this, and hand in its response under that key.
    Request(Key, Request),
    /// Record an Event about the object with this key and UID.
    Event(Key, String, Event),
    Reconciled(Reconciled),
}

/// A reconcile that has ended.
pub struct Reconciled {
    pub key: Key,
    pub began_at: Moment,
    pub result: Result<(), Error>,
}

impl<K: Kind> Reconciler<K> {
    /// A reconciler none of whose lanes has more workers than this.
    pub fn new(kind: K, most_workers: usize) -> Self {
        let (idle, active, runnable, outputs) = Default::default();
        Self { kind, queue: Queue::new(most_workers), idle, active, runnable, outputs }
    }

    /// Puts an event in the store of its resource, if there is one, and returns the keys to [`Reconciler::wake`].
    pub fn handle_event(&mut self, resource: Resource, namespace: Option<&str>, event: WatchEvent) -> Vec<Key> {
        let store = self.kind.stores().find(|store| store.resource() == resource);
        let changed = store.map(|store| store.handle_event(namespace, event)).unwrap_or_default();
        changed.iter().for_each(|key| self.kind.cache_changed(key));
        changed
    }

    /// Every key that has an object or a child, in one namespace or in all.
    pub fn keys(&mut self, namespace: Option<&str>) -> Vec<Key> {
        self.kind.stores().flat_map(|store| store.keys(namespace)).collect()
    }

    /// Asks for a reconcile. The stores must have listed the key's namespace.
    pub fn wake(&mut self, key: &Key) {
        self.queue.push(key, self.kind.lane(key));
    }

    pub fn handle_response(&mut self, key: Key, response: Result<&Value, Error>, now: Now) {
        let Some(reconcile) = self.active.get_mut(&key) else { return };
        if let Err(panic) = contain(|| reconcile.handle_response(&mut self.kind, response, now)) {
            reconcile.abort(panic);
        }
        self.runnable.push_back(key);
    }

    pub fn poll_output(&mut self, now: Now) -> Option<Output> {
        if self.outputs.is_empty() {
            let key = self.runnable.pop_front().or_else(|| self.begin_next(now.moment))?;
            self.advance(key, now);
        }
        self.outputs.pop_front()
    }

    pub fn poll_timeout(&self) -> Option<Moment> {
        self.queue.poll_timeout()
    }

    /// Throttles its queue for as long as another's is.
    pub fn give_way_like(&mut self, other: &Reconciler<impl Kind>) {
        if let Some(until) = other.queue.throttled_until() {
            self.queue.throttle(until);
        }
    }

    pub fn queue_depth(&self) -> usize {
        self.queue.depth()
    }

    fn begin_next(&mut self, now: Moment) -> Option<Key> {
        let key = self.queue.pop(now)?;
        self.kind.stores().for_each(|store| store.begin_reconcile(&key));
        let state = self.idle.remove(&key).unwrap_or_default();
        self.active.insert(key.clone(), Reconcile::new(key.clone(), state, now));
        Some(key)
    }

    fn advance(&mut self, key: Key, now: Now) {
        let Some(reconcile) = self.active.get_mut(&key) else { return };
        let next = contain(|| reconcile.advance(&mut self.kind, now)).unwrap_or_else(|panic| Next::Done(Err(panic)));
        self.outputs.extend(reconcile.events.drain(..).map(|(uid, event)| Output::Event(key.clone(), uid, event)));
        if let Some(until) = reconcile.throttle_until.take() {
            self.queue.throttle(until);
        }
        match next {
            Next::Send(request) => self.outputs.push_back(Output::Request(key, request)),
            Next::Done(result) => self.finish(key, result, now.moment),
        }
    }

    fn finish(&mut self, key: Key, result: Result<Option<Moment>, Error>, now: Moment) {
        let Some(Reconcile { mut state, began_at, .. }) = self.active.remove(&key) else { return };
        let again_at = match &result {
            Ok(wake_at) => {
                state.failures = 0;
                *wake_at
            }
            Err(_) => {
                state.failures += 1;
                Some(now + self.kind.backoff(&key).pause(state.failures - 1))
            }
        };
        self.kind.stores().for_each(|store| store.end_reconcile(&key));
        self.queue.done(&key, again_at.map(|at| (at, self.kind.lane(&key).on_timer())));
        if again_at.is_some() || self.kind.objects().get(&key).is_some() {
            self.idle.insert(key.clone(), state);
        } else {
            self.queue.forget(&key);
        }
        self.outputs.push_back(Output::Reconciled(Reconciled { key, began_at, result: result.map(drop) }));
    }
}

/// Turns a panic into an error, so that one object cannot stop the controller for all.
fn contain<T>(work: impl FnOnce() -> T) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| Error::other("the controller panicked; please report this"))
}
