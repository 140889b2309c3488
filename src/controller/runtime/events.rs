//! Kubernetes Events. They are a courtesy: none is retried, and none delays a decision. Pure.
//!
//! Namespaces take turns, and a full backlog drops the Events of the namespace that has the most in it. kube's
//! `Recorder` would take two tasks' messages of one reason for repeats, and drop the second.

use std::time::Duration;

use serde_json::json;

use super::fair_queue::{FairQueue, Workers};
use crate::base::rest::{Key, Request, Resource, Verb};
use crate::base::{WallTime, excerpt};

const BACKLOG: usize = 2048;
const SENDERS: Workers = Workers { shared: 2, most: 16 };
/// The API server's limit on an Event's note.
const LONGEST_NOTE: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub event_type: EventType,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub enum EventType {
    Normal,
    Warning,
}

impl Event {
    pub fn normal(reason: &str, message: impl Into<String>) -> Self {
        Self { event_type: EventType::Normal, reason: reason.to_owned(), message: message.into() }
    }

    pub fn warning(reason: &str, message: impl Into<String>) -> Self {
        Self { event_type: EventType::Warning, ..Self::normal(reason, message) }
    }
}

/// The Events that have yet to be sent.
pub struct EventRecorder {
    /// This replica's name.
    instance: String,
    backlog: FairQueue<Recorded>,
    latest: WallTime,
}

struct Recorded {
    resource: Resource,
    key: Key,
    uid: String,
    event: Event,
    time: WallTime,
}

impl EventRecorder {
    pub fn new(instance: String) -> Self {
        Self { instance, backlog: FairQueue::default(), latest: WallTime::default() }
    }

    /// Queues an Event about the object with this resource, key and UID.
    pub fn record(&mut self, resource: Resource, key: Key, uid: String, mut event: Event, now: WallTime) {
        // The time is part of its name, so no two may have the same.
        self.latest = now.max(self.latest.plus(Duration::from_micros(1)));
        event.message = excerpt(&event.message, LONGEST_NOTE);
        self.backlog.push(&key.namespace.clone(), Recorded { resource, key, uid, event, time: self.latest });
        if self.backlog.waiting() > BACKLOG {
            self.backlog.shed();
        }
    }

    /// The next Event to send. Call [`EventRecorder::finish`] with its namespace afterwards.
    pub fn poll_request(&mut self) -> Option<Request> {
        let Recorded { resource, key, uid, event, time } = self.backlog.start(SENDERS)?;
        // Names in time order, since kubectl lists Events by name.
        let name = format!("{}.{:x}", key.name, time.0.as_nanosecond());
        let body = json!({
            "apiVersion": Resource::EVENT.api_version,
            "kind": Resource::EVENT.kind,
            "metadata": {"name": name, "namespace": key.namespace},
            "regarding": {
                "apiVersion": resource.api_version, "kind": resource.kind,
                "name": key.name, "namespace": key.namespace, "uid": uid,
            },
            "eventTime": format!("{:.6}", time.0),
            "type": event.event_type,
            "action": "Reconcile",
            "reason": event.reason,
            "note": event.message,
            "reportingController": "cadenza.dev/controller",
            "reportingInstance": self.instance,
        });
        Some(Request { resource: Resource::EVENT, key: Key { name, ..key }, verb: Verb::Create(body) })
    }

    pub fn finish(&mut self, namespace: &str) {
        self.backlog.finish(namespace);
    }
}
