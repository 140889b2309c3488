//! The controller's view of the cluster, grouped by Allocation. Pure.
//!
//! Watches feed it, and so do the answers to our own requests, so a decision sees the writes that came before it.
//! Resource versions put the two in order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Key;
use super::decide::Snapshot;
use super::view::{AllocationView, LeaseView, PodView};

#[derive(Default)]
pub struct Cache {
    families: BTreeMap<Key, Family>,
    pub unreachable_nodes: BTreeSet<String>,
    updates: Mark,
}

/// A point in the sequence of the cache's updates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(u64);

#[derive(Default)]
pub struct Family {
    allocation: Shelf<AllocationView>,
    pods: Shelf<PodView>,
    leases: Shelf<LeaseView>,
}

/// Objects of one kind. There are seldom more than two.
pub struct Shelf<V>(Vec<Entry<V>>);

impl<V> Default for Shelf<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

struct Entry<V> {
    name: String,
    version: u64,
    put_at: Mark,
    value: Arc<V>,
    /// Kept, so that a slower message about the object does not bring it back.
    deleted: bool,
    /// A new list has begun and has not yet named it.
    doubted: bool,
}

pub trait View: Sized {
    fn shelf(family: &mut Family) -> &mut Shelf<Self>;
}

impl View for AllocationView {
    fn shelf(family: &mut Family) -> &mut Shelf<Self> {
        &mut family.allocation
    }
}

impl View for PodView {
    fn shelf(family: &mut Family) -> &mut Shelf<Self> {
        &mut family.pods
    }
}

impl View for LeaseView {
    fn shelf(family: &mut Family) -> &mut Shelf<Self> {
        &mut family.leases
    }
}

impl<V> Shelf<V> {
    fn present(&self) -> impl Iterator<Item = &Arc<V>> {
        self.0.iter().filter(|entry| !entry.deleted).map(|entry| &entry.value)
    }
}

/// One version of one object.
pub struct Update<V> {
    pub key: Key,
    pub name: String,
    pub version: String,
    pub value: V,
    pub deleted: bool,
}

impl Cache {
    /// Returns whether it was news.
    pub fn put<V: View>(&mut self, Update { key, name, version, value, deleted }: Update<V>) -> bool {
        let version = version.parse().unwrap_or_default();
        self.updates.0 += 1;
        let shelf = &mut V::shelf(self.families.entry(key).or_default()).0;
        let entry = Entry { name, version, put_at: self.updates, value: Arc::new(value), deleted, doubted: false };
        match shelf.iter_mut().find(|old| old.name == entry.name) {
            // A list is the truth, even after a restore of etcd has turned versions back.
            Some(old) if old.doubted || version > old.version || version == 0 => *old = entry,
            Some(old) if version == old.version && deleted && !old.deleted => *old = entry,
            Some(_) => return false,
            None => {
                shelf.reserve_exact(1);
                shelf.push(entry);
            }
        }
        true
    }

    pub fn mark(&self) -> Mark {
        self.updates
    }

    /// The API server has said that there is no such object, and nothing of how it ended. That has no version to
    /// order it by, so it does not touch what was learnt after `asked_at`: the name may have been taken again.
    pub fn forget<V: View>(&mut self, key: &Key, name: &str, asked_at: Mark) {
        if let Some(family) = self.families.get_mut(key) {
            V::shelf(family).0.retain(|entry| entry.name != name || entry.deleted || entry.put_at > asked_at);
        }
    }

    /// Before a list. No namespace means all.
    pub fn doubt<V: View>(&mut self, namespace: Option<&str>) {
        for (_, family) in self.families_in(namespace) {
            V::shelf(family).0.iter_mut().for_each(|entry| entry.doubted = !entry.deleted);
        }
    }

    /// After a list. Returns the Allocations that have lost something.
    pub fn drop_doubted<V: View>(&mut self, namespace: Option<&str>) -> Vec<Key> {
        let has_lost = |(key, family): (&Key, &mut Family)| {
            (V::shelf(family).0.extract_if(.., |entry| entry.doubted).count() > 0).then(|| key.clone())
        };
        self.families_in(namespace).filter_map(has_lost).collect()
    }

    fn families_in(&mut self, namespace: Option<&str>) -> impl Iterator<Item = (&Key, &mut Family)> {
        self.families.iter_mut().filter(move |(key, _)| namespace.is_none_or(|namespace| key.namespace == namespace))
    }

    /// Drops what has been deleted, but for the last sight of the recorded pod. Call it with no request in flight.
    pub fn prune(&mut self, key: &Key) {
        let recorded =
            self.allocation(key).and_then(|it| Some(it.status.pod.as_ref().filter(|it| !it.ended)?.uid.clone()));
        let Some(family) = self.families.get_mut(key) else { return };
        family.allocation.0.retain(|entry| !entry.deleted);
        family.leases.0.retain(|entry| !entry.deleted);
        family.pods.0.retain(|entry| !entry.deleted || Some(&entry.value.meta.uid) == recorded.as_ref());
        if family.allocation.0.is_empty() && family.pods.0.is_empty() && family.leases.0.is_empty() {
            self.families.remove(key);
        }
    }

    pub fn allocation(&self, key: &Key) -> Option<&Arc<AllocationView>> {
        self.families.get(key)?.allocation.present().next()
    }

    pub fn allocations(&self) -> impl Iterator<Item = (&Key, &Arc<AllocationView>)> {
        self.families.iter().filter_map(|(key, family)| Some((key, family.allocation.present().next()?)))
    }

    pub fn allocations_on(&self, node: &str) -> Vec<Key> {
        let is_there = |family: &Family| family.pods.present().any(|pod| pod.node == node);
        self.families.iter().filter(|(_, family)| is_there(family)).map(|(key, _)| key.clone()).collect()
    }

    /// With no gate judgements or images yet.
    pub fn snapshot(&self, key: &Key) -> Option<Snapshot> {
        let (family, allocation) = (self.families.get(key)?, self.allocation(key)?.clone());
        let recorded = allocation.status.pod.as_ref().map(|record| &record.uid);
        let deleted_pod = family.pods.0.iter().find(|entry| entry.deleted && Some(&entry.value.meta.uid) == recorded);
        let nodes = family.pods.present().map(|pod| &pod.node);
        Some(Snapshot {
            key: key.clone(),
            pods: family.pods.present().cloned().collect(),
            leases: family.leases.present().cloned().collect(),
            deleted_pod: deleted_pod.map(|entry| entry.value.clone()),
            unreachable_nodes: nodes.filter(|node| self.unreachable_nodes.contains(*node)).cloned().collect(),
            judgements: BTreeMap::new(),
            images: BTreeMap::new(),
            allocation,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_not_found_does_not_hide_an_object_that_was_made_again_meanwhile() {
        let (mut cache, key) = (Cache::default(), Key { namespace: "test".into(), name: "a".into() });
        let pod = |version: &str| Update {
            key: key.clone(),
            name: "pod".into(),
            version: version.into(),
            value: PodView { node: "node".into(), ..PodView::default() },
            deleted: false,
        };
        cache.put(pod("1"));
        let asked_at = cache.mark();
        cache.put(pod("3"));
        cache.forget::<PodView>(&key, "pod", asked_at);
        assert_eq!(cache.allocations_on("node").len(), 1);
        cache.forget::<PodView>(&key, "pod", cache.mark());
        assert_eq!(cache.allocations_on("node").len(), 0);
    }
}
