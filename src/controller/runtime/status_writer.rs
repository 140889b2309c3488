//! Writes a status by compare-and-swap, and copes with an API server that will not store all of it. Pure.
//!
//! An older CRD prunes the fields that it does not know, and an object that is nearly too large has no room for a long
//! status. What was not stored is remembered until the object changes, so that the next decision does not ask again.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::view::{Meta, RootView};
use crate::base::Moment;
use crate::base::rest::{Error, Key, Request, Verb};

const PAUSE_WHEN_FULL: Duration = Duration::from_secs(60);

/// What is known of how much of one object's status the API server stores.
pub struct StatusWriter<V: RootView> {
    /// The status that this resourceVersion should have had.
    unstored: Option<Box<(String, V::Status)>>,
    /// The generation that had no room for a whole status.
    cramped: Option<i64>,
    /// The resourceVersion that had no room for any, and when to try it again.
    full: Option<(String, Moment)>,
}

/// A status, and the view of the object from which it was decided.
pub struct StatusWrite<V: RootView> {
    pub seen: Arc<V>,
    pub status: V::Status,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Whole,
    Shortened,
}

/// Where a write stands.
pub enum WriteProgress {
    Send(Length),
    Stored,
    /// The object is as it was, but what follows from the status may be done.
    Remembered,
    /// Nothing may follow from the status. Try again then.
    NoRoom(Moment),
}

impl<V: RootView> StatusWrite<V> {
    pub fn request(&self, key: &Key, length: Length) -> Request {
        let Meta { uid, resource_version, .. } = self.seen.meta();
        let mut body = json!({"apiVersion": V::RESOURCE.api_version, "kind": V::RESOURCE.kind});
        // The resourceVersion makes it a compare-and-swap: it fails unless the decision saw the latest object.
        body["metadata"] = json!({"name": key.name, "uid": uid, "resourceVersion": resource_version});
        body["status"] = match length {
            Length::Whole => json!(self.status),
            Length::Shortened => json!(V::shortened(&self.status)),
        };
        Request { resource: V::RESOURCE, key: key.clone(), verb: Verb::UpdateStatus(body) }
    }
}

impl<V: RootView> Default for StatusWriter<V> {
    fn default() -> Self {
        Self { unstored: None, cramped: None, full: None }
    }
}

impl<V: RootView> StatusWriter<V> {
    /// Gives an object the status that was last written to it, if that is more than was stored.
    pub fn recall(&mut self, object: &mut Arc<V>) {
        self.unstored.take_if(|unstored| unstored.0 != object.meta().resource_version);
        if let Some(unstored) = &self.unstored {
            Arc::make_mut(object).set_status(unstored.1.clone());
        }
    }

    /// The first step of a write, or the next one after the API server has found it too large.
    pub fn begin(&mut self, write: &StatusWrite<V>, now: Moment) -> WriteProgress {
        let Meta { resource_version, generation, deleting, .. } = write.seen.meta();
        if self.cramped != Some(generation) {
            return WriteProgress::Send(Length::Whole);
        }
        match &self.full {
            Some((version, retry_at)) if version == resource_version && *retry_at > now => {
                // Nothing is made for an object that is being deleted, so nothing rests on its status being on record.
                if deleting { self.remember(&write.seen, write) } else { WriteProgress::NoRoom(*retry_at) }
            }
            _ => WriteProgress::Send(Length::Shortened),
        }
    }

    /// Notes that a write was too large. Returns whether it is news that this version has no room for any status.
    pub fn note_too_large(&mut self, write: &StatusWrite<V>, length: Length, now: Moment) -> bool {
        let Meta { resource_version, generation, .. } = write.seen.meta();
        self.cramped = Some(generation);
        if length == Length::Whole {
            return false;
        }
        let earlier = self.full.replace((resource_version.to_owned(), now + PAUSE_WHEN_FULL));
        earlier.is_none_or(|(version, _)| version != resource_version)
    }

    /// Notes that a write succeeded, and that the object is now `cached`.
    pub fn note_success(&mut self, write: &StatusWrite<V>, length: Length, cached: Option<&V>) -> WriteProgress {
        let Some(cached) = cached else { return WriteProgress::Stored };
        if cached.meta().resource_version == write.seen.meta().resource_version {
            return self.remember(cached, write);
        }
        if length == Length::Shortened && *cached.status() == V::shortened(&write.status) {
            self.remember(cached, write);
        }
        WriteProgress::Stored
    }

    fn remember(&mut self, object: &V, write: &StatusWrite<V>) -> WriteProgress {
        self.unstored = Some(Box::new((object.meta().resource_version.to_owned(), write.status.clone())));
        WriteProgress::Remembered
    }
}

/// Whether a request failed for its size. The API server's own limit gives a 413, and etcd's two give a 500, so only
/// the words are alike from version to version.
pub fn is_too_large(error: &Error) -> bool {
    let words = error.message.to_lowercase();
    ["request is too large", "entity too large", "larger than max"].iter().any(|sign| words.contains(sign))
}
