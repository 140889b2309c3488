//! The reconciler of a kind that owns Allocations, with the watches that only it needs. Pure.
//!
//! No Allocation waits for those watches, so a cluster may lack the kind's CRD.

use super::runtime::{Kind, Reconciler, Watch, WatchEvent, WatchId, Watches};
use crate::base::rest::Key;

pub struct Owner<K: Kind> {
    pub watches: Watches,
    pub reconciler: Reconciler<K>,
}

impl<K: Kind> Owner<K> {
    pub fn new(kind: K, watches: &[Watch], namespaces: &[String], most_workers: usize) -> Self {
        Self { watches: Watches::new(&[], watches, namespaces), reconciler: Reconciler::new(kind, most_workers) }
    }

    /// Takes in an event of one of its own watches. `shared` are the Allocations' watches.
    pub fn handle_event(&mut self, id: WatchId, event: WatchEvent, shared: &Watches) {
        let watch = self.watches.get(id).clone();
        let newly_served = self.watches.handle_event(id, event);
        self.take_in(&watch, event, &newly_served, shared);
    }

    /// Takes in an event of any watch, after which these namespaces have come to be served.
    pub fn take_in(&mut self, watch: &Watch, event: WatchEvent, newly_served: &[Option<String>], shared: &Watches) {
        let mut keys = self.reconciler.handle_event(watch.resource, watch.namespace.as_deref(), event);
        keys.extend(newly_served.iter().flat_map(|namespace| self.reconciler.keys(namespace.as_deref())));
        self.wake(keys, shared);
    }

    /// Queues work in the namespaces that are served. The rest is queued when its namespace comes to be.
    pub fn wake(&mut self, keys: Vec<Key>, shared: &Watches) {
        for key in keys {
            if shared.is_served(&key.namespace) && self.watches.is_served(&key.namespace) {
                self.reconciler.wake(&key);
            }
        }
    }
}
