//! What a kind must tell the [`Reconciler`](super::Reconciler). Pure.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::events::Event;
use super::queue::Lane;
use super::store::{AnyStore, Store};
use super::view::RootView;
use crate::base::rest::{Error, Key, Request};
use crate::base::{Backoff, Moment, Now};

pub type Status<K> = <<K as Kind>::View as RootView>::Status;

/// One kind of object that the controller reconciles. The methods with a body are optional.
pub trait Kind: Sized {
    type View: RootView;
    /// One request that a decision asks for, with whatever is needed to understand its response.
    type Operation;
    /// What is remembered of an object between decisions. It is lost when the leader changes.
    type Memory: Default;
    type Lane: Lane;

    /// The objects of this kind.
    fn objects(&self) -> &Store<Self::View>;

    /// That store, and those of the objects' children.
    fn stores(&mut self) -> impl Iterator<Item = &mut dyn AnyStore>;

    /// What to do about one object. It is asked again after its writes, until it asks for none.
    fn decide(&mut self, key: &Key, object: &Arc<Self::View>, memory: &mut Self::Memory, now: Now) -> Writes<Self>;

    fn request(&self, key: &Key, operation: &Self::Operation) -> Request;

    /// Learns the result of an operation, which the stores have taken in already, and returns those that follow from it.
    /// `Ok(None)` says that the object does not exist.
    fn handle_response(
        &mut self,
        _key: &Key,
        _operation: Self::Operation,
        response: Result<Option<&Value>, Error>,
        _memory: &mut Self::Memory,
        _now: Now,
    ) -> Result<Vec<Self::Operation>, Error> {
        response.map(|_| Vec::new())
    }

    /// Learns that `status` has been stored over that of `object`. Of two controllers, only one learns so.
    fn status_written(
        &mut self,
        _object: &Self::View,
        _status: &Status<Self>,
        _memory: &mut Self::Memory,
        _now: Now,
    ) -> Reaction {
        Reaction::default()
    }

    /// Learns that what the stores hold under this key may have changed.
    fn cache_changed(&mut self, _key: &Key) {}

    /// What to do about a key that has no object. It is asked again until it asks for nothing.
    fn clean_up(&mut self, _key: &Key) -> Vec<Self::Operation> {
        Vec::new()
    }

    fn lane(&self, _key: &Key) -> Self::Lane {
        Self::Lane::default()
    }

    /// The pauses after reconciles that fail.
    fn backoff(&self, _key: &Key) -> Backoff {
        Backoff::new(Duration::from_millis(5), Duration::from_secs(10))
    }
}

/// The writes that follow from one view of an object, in their order.
pub struct Writes<K: Kind> {
    /// It is written by compare-and-swap, and nothing else is done unless that succeeds.
    pub status: Option<Status<K>>,
    /// Each is tried, even if an earlier one has failed.
    pub operations: Vec<K::Operation>,
    /// These are tried only if nothing has failed, as a finalizer's removal must be.
    pub final_operations: Vec<K::Operation>,
    pub events: Vec<Event>,
    /// When to decide again, even if nothing changes.
    pub wake_at: Option<Moment>,
}

impl<K: Kind> Default for Writes<K> {
    fn default() -> Self {
        Self { status: None, operations: Vec::new(), final_operations: Vec::new(), events: Vec::new(), wake_at: None }
    }
}

/// What follows from a status that has been stored.
#[derive(Default)]
pub struct Reaction {
    pub events: Vec<Event>,
    /// Throttle the queue until then.
    pub throttle_until: Option<Moment>,
}
