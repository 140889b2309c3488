//! One reconcile of one key: decide, write, and again until there is nothing to do. Pure.
//!
//! It has one request in flight at a time, and puts each response in the stores before anything follows from it.

use std::collections::VecDeque;

use serde_json::Value;

use super::events::Event;
use super::kind::{Kind, Writes};
use super::status_writer::{Length, StatusWrite, StatusWriter, WriteProgress, is_too_large};
use super::store::CacheSeq;
use super::view::{RootView, View};
use crate::base::rest::{Error, ErrorKind, Key, Request, Resource, Verb};
use crate::base::{Moment, Now};

/// A key that needs more decisions than this goes to the back of the queue. Making a pod takes five.
const MOST_ROUNDS: usize = 8;

/// What is kept of a key from one reconcile to the next.
pub struct ReconcileState<K: Kind> {
    memory: K::Memory,
    status_writer: StatusWriter<K::View>,
    /// How many reconciles in a row have failed.
    pub failures: u32,
}

impl<K: Kind> Default for ReconcileState<K> {
    fn default() -> Self {
        Self { memory: K::Memory::default(), status_writer: StatusWriter::default(), failures: 0 }
    }
}

pub struct Reconcile<K: Kind> {
    key: Key,
    pub state: Box<ReconcileState<K>>,
    pub began_at: Moment,
    rounds_left: usize,
    /// When to come again once no round is left. None means at once.
    resume_at: Option<Moment>,
    /// What is left of the latest decision.
    steps: VecDeque<Step<K>>,
    in_flight: Option<(Step<K>, Sent)>,
    /// The first failure. The reconcile ends with it once the steps are done.
    error: Option<Error>,
    /// The Events to record, each with its object's UID. The caller takes them.
    pub events: Vec<(String, Event)>,
    /// Until when to throttle the queue. The caller takes it.
    pub throttle_until: Option<Moment>,
}

enum Step<K: Kind> {
    /// Read an object, only for the stores.
    Refresh(Resource, String),
    WriteStatus(Box<StatusWrite<K::View>>, Length),
    Operation(K::Operation),
    FinalOperation(K::Operation),
}

/// What the stores need to know of a request in order to take in its response.
struct Sent {
    resource: Resource,
    name: String,
    is_get: bool,
    /// Where its store stood when it was sent. None if no store takes its response.
    at: Option<CacheSeq>,
}

pub enum Next {
    Send(Request),
    /// It is over. `Ok` says when to come again, even if nothing changes.
    Done(Result<Option<Moment>, Error>),
}

impl<K: Kind> Reconcile<K> {
    pub fn new(key: Key, state: Box<ReconcileState<K>>, now: Moment) -> Self {
        let (resume_at, steps, in_flight, error, events, throttle_until) = Default::default();
        let rounds_left = MOST_ROUNDS;
        Self { key, state, began_at: now, rounds_left, resume_at, steps, in_flight, error, events, throttle_until }
    }

    /// Goes on until it needs a response, or is over.
    pub fn advance(&mut self, kind: &mut K, now: Now) -> Next {
        loop {
            match self.steps.pop_front() {
                Some(Step::FinalOperation(_)) if self.error.is_some() => continue,
                Some(step) => return Next::Send(self.send(kind, step)),
                None => {}
            }
            if let Some(error) = self.error.take() {
                return Next::Done(Err(error));
            }
            if self.rounds_left == 0 {
                return Next::Done(Ok(Some(self.resume_at.unwrap_or(now.moment))));
            }
            self.rounds_left -= 1;
            let wake_at = self.decide(kind, now);
            if self.steps.is_empty() && self.resume_at.is_none() {
                return Next::Done(Ok(wake_at));
            }
        }
    }

    /// Lines up the steps of one round, and returns when to come again if there are none.
    fn decide(&mut self, kind: &mut K, now: Now) -> Option<Moment> {
        let key = &self.key;
        let Some(mut object) = kind.objects().get(key).cloned() else {
            self.steps.extend(kind.clean_up(key).into_iter().map(Step::Operation));
            self.rounds_left = 0;
            return None;
        };
        let partial = kind.stores().find_map(|store| Some((store.resource(), store.needs_read(key)?.to_owned())));
        if let Some((resource, name)) = partial {
            self.steps.push_back(Step::Refresh(resource, name));
            return None;
        }
        self.state.status_writer.recall(&mut object);
        let Writes { status, operations, final_operations, events, wake_at } =
            kind.decide(key, &object, &mut self.state.memory, now);
        self.record(&object, events);
        self.steps.extend(operations.into_iter().map(Step::Operation));
        self.steps.extend(final_operations.into_iter().map(Step::FinalOperation));
        if let Some(status) = status {
            let write = Box::new(StatusWrite { seen: object, status });
            let progress = self.state.status_writer.begin(&write, now.moment);
            self.follow_status(kind, write, progress, now);
            if self.steps.is_empty() && self.resume_at.is_none() {
                // The status was only remembered. A decision that sees it may have more to do.
                return Some(now.moment);
            }
        }
        wake_at
    }

    fn record(&mut self, object: &K::View, events: Vec<Event>) {
        self.events.extend(events.into_iter().map(|event| (object.meta().uid.to_owned(), event)));
    }

    fn send(&mut self, kind: &mut K, step: Step<K>) -> Request {
        let request = match &step {
            Step::Refresh(resource, name) => {
                Request { resource: *resource, key: self.key.sibling(name), verb: Verb::Get }
            }
            Step::WriteStatus(write, length) => write.request(&self.key, *length),
            Step::Operation(operation) | Step::FinalOperation(operation) => kind.request(&self.key, operation),
        };
        let Request { resource, key, verb } = &request;
        let is_stored = !matches!(verb, Verb::List { .. } | Verb::NextOnNode { .. } | Verb::DryRunCreate(_));
        let at = kind.stores().find(|store| is_stored && store.resource() == *resource).map(|store| store.seq());
        self.in_flight =
            Some((step, Sent { resource: *resource, name: key.name.clone(), is_get: matches!(verb, Verb::Get), at }));
        request
    }

    pub fn handle_response(&mut self, kind: &mut K, response: Result<&Value, Error>, now: Now) {
        let Some((step, sent)) = self.in_flight.take() else { return };
        let response = self.cache(kind, &sent, response);
        let result = match step {
            Step::Refresh(..) => response.map(drop),
            Step::WriteStatus(write, length) => self.status_answered(kind, write, length, response.map(drop), now),
            Step::Operation(operation) | Step::FinalOperation(operation) => {
                kind.handle_response(&self.key, operation, response, &mut self.state.memory, now).map(|next| {
                    next.into_iter().rev().for_each(|operation| self.steps.push_front(Step::Operation(operation)));
                })
            }
        };
        if let Err(error) = result {
            if error.is_race() && !sent.is_get {
                // So that the next decision is better informed.
                self.steps.push_front(Step::Refresh(sent.resource, sent.name));
            }
            self.error.get_or_insert(error);
        }
    }

    /// Puts a response in its store, and returns the object, or None if the response says that there is none.
    fn cache<'a>(
        &self,
        kind: &mut K,
        sent: &Sent,
        response: Result<&'a Value, Error>,
    ) -> Result<Option<&'a Value>, Error> {
        let object = match response {
            Ok(deleted) if deleted["kind"] == "Status" => None,
            Ok(object) => Some(object),
            Err(error) if sent.is_get && error.kind == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let Some(sent_at) = sent.at else { return Ok(object) };
        for store in kind.stores().filter(|store| store.resource() == sent.resource) {
            match object {
                Some(object) => store.put_response(&self.key, object, sent_at)?,
                None => store.forget(&self.key, &sent.name, sent_at),
            }
        }
        kind.cache_changed(&self.key);
        Ok(object)
    }

    fn status_answered(
        &mut self,
        kind: &mut K,
        write: Box<StatusWrite<K::View>>,
        length: Length,
        result: Result<(), Error>,
        now: Now,
    ) -> Result<(), Error> {
        let progress = match result {
            Ok(()) => {
                let cached = kind.objects().get(&self.key);
                self.state.status_writer.note_success(&write, length, cached.map(AsRef::as_ref))
            }
            Err(error) if is_too_large(&error) => {
                if self.state.status_writer.note_too_large(&write, length, now.moment) {
                    let message = format!(
                        "the {} is too large for the API server to store its status; \
                         make its spec, annotations or finalizers smaller, or delete it",
                        K::View::RESOURCE.kind
                    );
                    self.record(&write.seen, vec![Event::warning("TooLarge", message)]);
                }
                self.state.status_writer.begin(&write, now.moment)
            }
            Err(error) => {
                self.steps.clear();
                return Err(error);
            }
        };
        self.follow_status(kind, write, progress, now);
        Ok(())
    }

    fn follow_status(&mut self, kind: &mut K, write: Box<StatusWrite<K::View>>, progress: WriteProgress, now: Now) {
        match progress {
            WriteProgress::Send(length) => self.steps.push_front(Step::WriteStatus(write, length)),
            WriteProgress::Stored => {
                let reaction = kind.status_written(&write.seen, &write.status, &mut self.state.memory, now);
                self.record(&write.seen, reaction.events);
                self.throttle_until = reaction.throttle_until;
            }
            WriteProgress::Remembered => {}
            WriteProgress::NoRoom(retry_at) => {
                self.steps.clear();
                (self.rounds_left, self.resume_at) = (0, Some(retry_at));
            }
        }
    }

    /// Ends the reconcile with this error, whatever it was doing.
    pub fn abort(&mut self, error: Error) {
        (self.steps, self.in_flight, self.error) = (VecDeque::new(), None, Some(error));
    }
}
