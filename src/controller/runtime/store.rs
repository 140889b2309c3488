//! The controller's cache of one resource. Pure.
//!
//! Watches feed it, and so do the responses to our own requests, so a decision sees the writes that came before it.
//! kube's reflector does not. resourceVersions put the two in order. An absence has no version, and a watch tells of it
//! only once, so a slow response must not bring back what has gone meanwhile: nothing would ever remove it again.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::budget::{MemoryBudget, Reservation};
use super::view::View;
use super::watch_event::WatchEvent;
use crate::base::rest::{Key, Resource};

/// Anyone can make objects with our labels. Of a child that its parent does not expect, a larger view is partial.
const LARGEST_UNEXPECTED: usize = 1024;

pub struct Store<V> {
    /// The objects, by the key that is reconciled when one of them changes.
    groups: BTreeMap<Key, Group<V>>,
    /// The name that the watch last filed each child under, since its label can be changed.
    parents: BTreeMap<Key, String>,
    budget: MemoryBudget,
    seq: CacheSeq,
    /// When a list last ended.
    listed_at: CacheSeq,
}

/// A point in the sequence of a store's updates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CacheSeq(u64);

/// The child that a parent's status names.
#[derive(PartialEq)]
pub struct Expected {
    pub name: String,
    /// It may be running, so its last state is kept if it is deleted.
    pub is_live: bool,
}

/// The objects that are filed under one key. There are seldom more than two.
struct Group<V> {
    entries: Vec<Entry<V>>,
    expected: Option<Expected>,
    /// When one of them was last found to be absent.
    forgot_at: CacheSeq,
    is_being_reconciled: bool,
}

struct Entry<V> {
    name: String,
    resource_version: u64,
    put_at: CacheSeq,
    view: Arc<V>,
    /// About how many bytes the whole view takes.
    size: usize,
    is_partial: bool,
    reservation: Option<Reservation>,
    /// It is a tombstone, which keeps a slower message about the object from bringing it back.
    is_deleted: bool,
    /// The latest list, or the watch that follows it, has named it.
    is_listed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Watch,
    Response { sent_at: CacheSeq },
}

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Exists,
    Deleted,
}

/// What the reconciler does with a store, whatever its view.
pub trait AnyStore {
    fn resource(&self) -> Resource;

    fn seq(&self) -> CacheSeq;

    /// Takes in an event of the watch on `namespace`, or on all, and returns the keys to reconcile.
    fn handle_event(&mut self, namespace: Option<&str>, event: WatchEvent) -> Vec<Key>;

    /// Takes in the object in the response to a request that was sent at `sent_at`.
    fn put_response(&mut self, key: &Key, object: &Value, sent_at: CacheSeq) -> serde_json::Result<()>;

    /// Drops an object of which the API server has said only that it does not exist. That has no version to order it
    /// by, so what was learnt after `sent_at` stays: the name may have been taken again.
    fn forget(&mut self, key: &Key, name: &str, sent_at: CacheSeq);

    /// The name of an object that must be read again before a decision, since its view is partial.
    fn needs_read(&self, key: &Key) -> Option<&str>;

    /// Keeps the views under this key whole until [`AnyStore::end_reconcile`].
    fn begin_reconcile(&mut self, key: &Key);

    /// Drops tombstones, and whatever is over the budget. No request may be in flight for the key.
    fn end_reconcile(&mut self, key: &Key);

    /// Every key with something filed under it, in one namespace or in all.
    fn keys(&self, namespace: Option<&str>) -> Vec<Key>;
}

impl<V> Default for Group<V> {
    fn default() -> Self {
        Self { entries: Vec::new(), expected: None, forgot_at: CacheSeq::default(), is_being_reconciled: false }
    }
}

impl<V: View> Group<V> {
    fn present(&self) -> impl Iterator<Item = &Entry<V>> {
        self.entries.iter().filter(|entry| !entry.is_deleted)
    }

    fn expects(&self, name: &str) -> bool {
        !V::IS_CHILD || self.expected.as_ref().is_some_and(|expected| expected.name == name)
    }
}

impl<V: View> Store<V> {
    pub fn new(budget: &MemoryBudget) -> Self {
        let (groups, parents, seq, listed_at) = Default::default();
        Self { groups, parents, budget: budget.clone(), seq, listed_at }
    }

    /// The objects that are filed under this key.
    pub fn under(&self, key: &Key) -> impl Iterator<Item = &Arc<V>> + use<'_, V> {
        self.groups.get(key).into_iter().flat_map(Group::present).map(|entry| &entry.view)
    }

    /// The object with this key, in a store that is not of children.
    pub fn get(&self, key: &Key) -> Option<&Arc<V>> {
        self.under(key).next()
    }

    /// The last states of the objects under this key that were seen to be deleted.
    pub fn deleted_under(&self, key: &Key) -> impl Iterator<Item = &Arc<V>> + use<'_, V> {
        let entries = self.groups.get(key).into_iter().flat_map(|group| &group.entries);
        entries.filter(|entry| entry.is_deleted).map(|entry| &entry.view)
    }

    /// Every object from `first` on, with the key that it is filed under.
    pub fn iter_from(&self, first: Key) -> impl Iterator<Item = (&Key, &Arc<V>)> {
        self.groups.range(first..).flat_map(|(key, group)| group.present().map(move |entry| (key, &entry.view)))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Arc<V>)> {
        self.iter_from(Key::new("", ""))
    }

    /// About how many bytes the whole views under this key take.
    pub fn size(&self, key: &Key) -> usize {
        self.groups.get(key).map_or(0, |group| group.present().map(|entry| entry.size).sum())
    }

    /// Says which child the parent's status names. Only that one may have a large view.
    pub fn expect(&mut self, key: &Key, expected: Option<Expected>) {
        if self.groups.get(key).and_then(|group| group.expected.as_ref()) != expected.as_ref() {
            self.groups.entry(key.clone()).or_default().expected = expected;
        }
    }

    /// Drops an object that may still exist, but of which the watch will tell nothing more under this key.
    pub fn lose_sight_of(&mut self, key: &Key, name: &str) {
        self.forget(key, name, self.seq);
    }

    fn tick(&mut self) -> CacheSeq {
        self.seq.0 += 1;
        self.seq
    }

    /// Stores one version of an object, unless a later one is known. Returns whether it was news.
    fn put(&mut self, key: &Key, object: &Value, presence: Presence, origin: Origin) -> serde_json::Result<bool> {
        let (metadata, put_at) = (&object["metadata"], self.tick());
        let name = metadata["name"].as_str().unwrap_or_default();
        let resource_version = metadata["resourceVersion"].as_str().and_then(|text| text.parse().ok()).unwrap_or(0);
        let is_deleted = presence == Presence::Deleted;
        let group = self.groups.entry(key.clone()).or_default();
        let index = group.entries.iter().position(|entry| entry.name == name);

        let is_known = index.is_some_and(|index| !group.entries[index].is_deleted);
        if let Origin::Response { sent_at } = origin {
            group.is_being_reconciled = true;
            if !is_known && !is_deleted && sent_at < self.listed_at.max(group.forgot_at) {
                // It may have gone since. If it is still there, the watch will say so, or the next read.
                return Ok(false);
            }
        }
        let (mut is_news, mut is_listed) = (true, origin == Origin::Watch);
        if let Some(old) = index.map(|index| &mut group.entries[index]) {
            old.is_listed |= is_listed;
            is_listed = old.is_listed;
            let order = (resource_version, is_deleted).cmp(&(old.resource_version, old.is_deleted));
            is_news = resource_version == 0 || order.is_gt();
            let is_fuller = order.is_eq() && old.is_partial;
            if !is_news && !is_fuller {
                return Ok(false);
            }
        }

        let size = V::size(object);
        let whole = group.present().find(|entry| entry.name == name && !entry.is_partial);
        let has_room = if group.expects(name) {
            let is_in_use = group.is_being_reconciled && (origin != Origin::Watch || whole.is_some());
            is_in_use || self.budget.fits(size, whole.and_then(|entry| entry.reservation.as_ref()))
        } else {
            size <= LARGEST_UNEXPECTED
        };
        let (view, reservation) = match has_room {
            true => (V::read(key, object, whole.map(|entry| &*entry.view))?, self.budget.reserve(size)),
            false => (V::read_partial(key, object)?, None),
        };
        let (name, view, is_partial) = (name.to_owned(), Arc::new(view), !has_room);
        let entry =
            Entry { name, resource_version, put_at, view, size, is_partial, reservation, is_deleted, is_listed };
        match index {
            Some(index) => group.entries[index] = entry,
            None => {
                group.entries.reserve_exact(1);
                group.entries.push(entry);
            }
        }
        Ok(is_news)
    }

    fn begin_relist(&mut self, namespace: Option<&str>) {
        self.parents.retain(|child, _| !child.is_in(namespace));
        let groups = self.groups.iter_mut().filter(|(key, _)| key.is_in(namespace));
        for entry in groups.flat_map(|(_, group)| &mut group.entries) {
            entry.is_listed = false;
            if !entry.is_deleted {
                // A list is the truth, even after a restore of etcd has turned versions back.
                entry.resource_version = 0;
            }
        }
    }

    /// Drops what the list did not name, and returns the keys that have lost something.
    fn finish_relist(&mut self, namespace: Option<&str>) -> Vec<Key> {
        self.listed_at = self.tick();
        let mut changed = Vec::new();
        for (key, group) in self.groups.iter_mut().filter(|(key, _)| key.is_in(namespace)) {
            if group.entries.extract_if(.., |entry| !entry.is_listed && !entry.is_deleted).count() > 0 {
                changed.push(key.clone());
            }
        }
        changed
    }

    /// Files a watched object, and returns the keys to reconcile.
    fn watched(&mut self, object: &Value, presence: Presence) -> Vec<Key> {
        let (own, parent) = (Key::of(object), V::filed_under(object));
        let mut changed = Vec::new();
        if V::IS_CHILD {
            let former = match (parent, presence) {
                (Some(parent), Presence::Exists) => self.parents.insert(own.clone(), parent.to_owned()),
                _ => self.parents.remove(&own),
            };
            if let Some(former) = former.filter(|former| Some(former.as_str()) != parent) {
                self.lose_sight_of(&own.sibling(&former), &own.name);
                changed.push(own.sibling(&former));
            }
        }
        let Some(key) = parent.map(|parent| own.sibling(parent)) else { return changed };
        // A watch also says "deleted" of a child that has only lost our label, which a terminating pod can too.
        let may_exist =
            V::IS_CHILD && presence == Presence::Deleted && object["metadata"]["deletionGracePeriodSeconds"] != 0;
        let put = self.put(&key, object, if may_exist { Presence::Exists } else { presence }, Origin::Watch);
        // An object that cannot be read is passed over, so that it stalls no other.
        let is_news =
            put.inspect_err(|error| tracing::warn!(%error, "cannot read {} {own}", V::RESOURCE.kind)).unwrap_or(false);
        if may_exist && is_news {
            self.lose_sight_of(&key, &own.name);
        }
        if is_news || presence == Presence::Deleted {
            changed.push(key);
        }
        changed
    }
}

impl<V: View> AnyStore for Store<V> {
    fn resource(&self) -> Resource {
        V::RESOURCE
    }

    fn seq(&self) -> CacheSeq {
        self.seq
    }

    fn handle_event(&mut self, namespace: Option<&str>, event: WatchEvent) -> Vec<Key> {
        match event {
            WatchEvent::Applied(object) => return self.watched(object, Presence::Exists),
            WatchEvent::Deleted(object) => return self.watched(object, Presence::Deleted),
            WatchEvent::ListEnded => return self.finish_relist(namespace),
            WatchEvent::ListBegan => self.begin_relist(namespace),
            WatchEvent::Connected | WatchEvent::Forbidden | WatchEvent::Failed => {}
        }
        Vec::new()
    }

    fn put_response(&mut self, key: &Key, object: &Value, sent_at: CacheSeq) -> serde_json::Result<()> {
        // The response to the request that removes an object is its last state.
        let metadata = &object["metadata"];
        let is_gone = metadata["deletionGracePeriodSeconds"] == 0 && metadata["finalizers"][0].is_null();
        let presence = if is_gone { Presence::Deleted } else { Presence::Exists };
        self.put(key, object, presence, Origin::Response { sent_at }).map(drop)
    }

    fn forget(&mut self, key: &Key, name: &str, sent_at: CacheSeq) {
        let now = self.tick();
        if let Some(group) = self.groups.get_mut(key) {
            group.entries.retain(|entry| entry.name != name || entry.is_deleted || entry.put_at > sent_at);
            group.forgot_at = now;
        }
    }

    fn needs_read(&self, key: &Key) -> Option<&str> {
        let group = self.groups.get(key)?;
        group.present().find(|entry| entry.is_partial && group.expects(&entry.name)).map(|entry| entry.name.as_str())
    }

    fn begin_reconcile(&mut self, key: &Key) {
        if let Some(group) = self.groups.get_mut(key) {
            group.is_being_reconciled = true;
        }
    }

    fn end_reconcile(&mut self, key: &Key) {
        let Some(group) = self.groups.get_mut(key) else { return };
        group.is_being_reconciled = false;
        let live = group.expected.as_ref().filter(|expected| expected.is_live).map(|expected| &expected.name);
        group.entries.retain(|entry| !entry.is_deleted || Some(&entry.name) == live);
        for entry in &mut group.entries {
            if !entry.is_partial && !self.budget.fits(entry.size, entry.reservation.as_ref()) {
                (entry.view, entry.is_partial, entry.reservation) = (Arc::new(entry.view.partial()), true, None);
            }
        }
        if group.entries.is_empty() && group.expected.is_none() {
            self.groups.remove(key);
        }
    }

    fn keys(&self, namespace: Option<&str>) -> Vec<Key> {
        let from = self.groups.range(Key::new(namespace.unwrap_or_default(), "")..).map(|(key, _)| key);
        from.take_while(|key| key.is_in(namespace)).cloned().collect()
    }
}
