//! The controller's view of the cluster, grouped by Allocation. Pure.
//!
//! Watches feed it, and so do the answers to our own requests, so a decision sees the writes that came before it.
//! Resource versions put the two in order. An absence has no version, and a watch tells of it only once, so a slow
//! answer must not bring back what has gone meanwhile: nothing would ever remove it again.

mod accounts;
mod room;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use self::accounts::Accounts;
use self::room::{Claim, Room};
use super::Key;
use super::decide::Snapshot;
use super::queue::Lane;
use super::view::{AllocationView, ChildMeta, LeaseView, PodView};

/// Anyone can make pods and Leases with our labels. Of one that no status names, a view heavier than this is outlined.
const HEAVIEST_STRANGER: usize = 1024;

#[derive(Default)]
pub struct Cache {
    families: BTreeMap<Key, Family>,
    pub unreachable_nodes: BTreeSet<String>,
    pub terminating_namespaces: BTreeSet<String>,
    pub accounts: Accounts,
    room: Room,
    updates: Mark,
    /// When a list of any kind last ended.
    listed_at: Mark,
}

/// A point in the sequence of the cache's updates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(u64);

#[derive(Default)]
pub struct Family {
    allocation: Shelf<AllocationView>,
    pods: Shelf<PodView>,
    leases: Shelf<LeaseView>,
    is_worked_on: bool,
}

/// Objects of one kind. There are seldom more than two.
pub struct Shelf<V> {
    entries: Vec<Entry<V>>,
    forgot_at: Mark,
}

impl<V> Default for Shelf<V> {
    fn default() -> Self {
        Self { entries: Vec::new(), forgot_at: Mark::default() }
    }
}

struct Entry<V> {
    name: String,
    version: u64,
    put_at: Mark,
    value: Arc<V>,
    form: Form,
    claim: Option<Claim>,
    /// Kept, so that a slower message about the object does not bring it back.
    deleted: bool,
    /// The latest list, or the watch that follows it, has named it.
    watched: bool,
}

/// How much of an object its view tells.
#[derive(Clone, Debug)]
pub struct Form {
    /// About how many bytes the whole view takes.
    pub weight: usize,
    /// If not, it is an outline, and no decision may rest on what that leaves out.
    pub is_whole: bool,
    /// Why an Allocation's status could not be read. Its view then tells only of the pod's grant.
    pub unreadable: Option<Arc<str>>,
}

impl Default for Form {
    fn default() -> Self {
        Self { weight: 0, is_whole: true, unreadable: None }
    }
}

pub trait View: Sized + 'static {
    const IS_CHILD: bool = true;

    fn shelf(family: &mut Family) -> &mut Shelf<Self>;

    /// Without whatever can be large.
    fn outline(&self) -> Self;
}

impl View for AllocationView {
    const IS_CHILD: bool = false;

    fn shelf(family: &mut Family) -> &mut Shelf<Self> {
        &mut family.allocation
    }

    fn outline(&self) -> Self {
        self.without_details()
    }
}

impl View for PodView {
    fn shelf(family: &mut Family) -> &mut Shelf<Self> {
        &mut family.pods
    }

    fn outline(&self) -> Self {
        Self { user_metadata: Default::default(), ..self.clone() }
    }
}

impl View for LeaseView {
    fn shelf(family: &mut Family) -> &mut Shelf<Self> {
        &mut family.leases
    }

    fn outline(&self) -> Self {
        Self { report: None, ..self.clone() }
    }
}

impl<V: View> Shelf<V> {
    fn find(&self, name: &str) -> Option<&Entry<V>> {
        self.entries.iter().find(|entry| entry.name == name && !entry.deleted)
    }

    fn is_outlined(&self, name: &str) -> bool {
        self.find(name).is_some_and(|entry| !entry.form.is_whole)
    }

    fn outline_what_does_not_fit(&mut self, room: &Room) {
        for entry in self.entries.iter_mut().filter(|entry| entry.form.is_whole) {
            if !room.fits(entry.form.weight, entry.claim.as_ref()) {
                (entry.value, entry.form.is_whole, entry.claim) = (Arc::new(entry.value.outline()), false, None);
            }
        }
    }
}

/// An object that must be read again before a decision.
#[derive(Debug, PartialEq)]
pub enum Outlined {
    Allocation,
    Pod(String),
    Lease(String),
}

impl<V> Shelf<V> {
    fn present(&self) -> impl Iterator<Item = &Arc<V>> {
        self.entries.iter().filter(|entry| !entry.deleted).map(|entry| &entry.value)
    }
}

/// One version of one object.
pub struct Update<V> {
    pub key: Key,
    pub name: String,
    pub version: String,
    pub value: V,
    pub deleted: bool,
    pub source: Source,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// Or the list that comes before it.
    Watch,
    Answer {
        asked_at: Mark,
    },
}

impl Cache {
    /// Returns whether it was news.
    #[cfg(test)]
    pub fn put<V: View>(&mut self, update: Update<V>) -> bool {
        self.put_as(update, Form::default())
    }

    /// Whether a view of this weight may be put whole.
    pub fn has_room<V: View>(&mut self, key: &Key, name: &str, weight: usize, source: Source) -> bool {
        if V::IS_CHILD && self.allocation(key).is_none_or(|it| it.status.pod_name != name) {
            return weight <= HEAVIEST_STRANGER;
        }
        let Some(family) = self.families.get_mut(key) else { return self.room.fits(weight, None) };
        let (is_worked_on, old) = (family.is_worked_on, V::shelf(family).find(name));
        (is_worked_on && (source != Source::Watch || old.is_some_and(|old| old.form.is_whole)))
            || self.room.fits(weight, old.and_then(|old| old.claim.as_ref()))
    }

    /// Returns whether it was news.
    pub fn put_as<V: View>(&mut self, update: Update<V>, form: Form) -> bool {
        let Update { key, name, version, value, deleted, source } = update;
        let (version, put_at, watched) = (version.parse().unwrap_or_default(), self.tick(), source == Source::Watch);
        let shelf = V::shelf(self.families.entry(key).or_default());
        let swept_at = self.listed_at.max(shelf.forgot_at);
        let may_have_gone = !deleted && matches!(source, Source::Answer { asked_at } if asked_at < swept_at);
        let claim = self.room.claim(if form.is_whole { form.weight } else { 0 });
        let entry = Entry { name, version, put_at, value: Arc::new(value), form, claim, deleted, watched };
        match shelf.entries.iter_mut().find(|old| old.name == entry.name) {
            // If it is still there, the watch will say so, or the next read.
            None | Some(Entry { deleted: true, .. }) if may_have_gone => false,
            Some(old) => {
                old.watched |= watched;
                let is_news = version == 0 || (version, deleted) > (old.version, old.deleted);
                let is_fuller = (version, deleted) == (old.version, old.deleted) && !old.form.is_whole;
                if is_news || is_fuller {
                    *old = Entry { watched: old.watched, ..entry };
                }
                is_news
            }
            None => {
                shelf.entries.reserve_exact(1);
                shelf.entries.push(entry);
                true
            }
        }
    }

    fn tick(&mut self) -> Mark {
        self.updates.0 += 1;
        self.updates
    }

    pub fn mark(&self) -> Mark {
        self.updates
    }

    /// The API server has said that there is no such object, and nothing of how it ended. That has no version to
    /// order it by, so it does not touch what was learnt after `asked_at`: the name may have been taken again.
    pub fn forget<V: View>(&mut self, key: &Key, name: &str, asked_at: Mark) {
        let now = self.tick();
        if let Some(shelf) = self.families.get_mut(key).map(V::shelf) {
            shelf.entries.retain(|entry| entry.name != name || entry.deleted || entry.put_at > asked_at);
            shelf.forgot_at = now;
        }
    }

    /// Before a list. No namespace means all.
    pub fn doubt<V: View>(&mut self, namespace: Option<&str>) {
        for entry in self.families_in(namespace).flat_map(|(_, family)| &mut V::shelf(family).entries) {
            entry.watched = false;
            if !entry.deleted {
                // A list is the truth, even after a restore of etcd has turned versions back.
                entry.version = 0;
            }
        }
    }

    /// After a list. Returns the Allocations that have lost something.
    pub fn drop_doubted<V: View>(&mut self, namespace: Option<&str>) -> Vec<Key> {
        self.listed_at = self.tick();
        let has_lost = |(key, family): (&Key, &mut Family)| {
            let lost = V::shelf(family).entries.extract_if(.., |entry| !entry.watched && !entry.deleted);
            (lost.count() > 0).then(|| key.clone())
        };
        self.families_in(namespace).filter_map(has_lost).collect()
    }

    fn families_in(&mut self, namespace: Option<&str>) -> impl Iterator<Item = (&Key, &mut Family)> {
        self.families.iter_mut().filter(move |(key, _)| key.is_in(namespace))
    }

    /// Until [`Cache::prune`], what is read for this Allocation stays whole.
    pub fn begin_turn(&mut self, key: &Key) {
        self.families.get_mut(key).into_iter().for_each(|family| family.is_worked_on = true);
    }

    /// The first of the Allocation, its recorded pod and that pod's Lease of which there is only an outline.
    pub fn outlined(&self, key: &Key) -> Option<Outlined> {
        let (family, name) = (self.families.get(key)?, &self.allocation(key)?.status.pod_name);
        let allocation = family.allocation.is_outlined(&key.name).then_some(Outlined::Allocation);
        allocation
            .or_else(|| family.pods.is_outlined(name).then(|| Outlined::Pod(name.clone())))
            .or_else(|| family.leases.is_outlined(name).then(|| Outlined::Lease(name.clone())))
    }

    /// Drops what has been deleted, but for the last sight of the recorded pod. Call it with no request in flight.
    pub fn prune(&mut self, key: &Key) {
        let recorded =
            self.allocation(key).and_then(|it| Some(it.status.pod.as_ref().filter(|it| !it.ended)?.uid.clone()));
        let Some(family) = self.families.get_mut(key) else { return };
        family.allocation.entries.retain(|entry| !entry.deleted);
        family.leases.entries.retain(|entry| !entry.deleted);
        family.pods.entries.retain(|entry| !entry.deleted || Some(&entry.value.meta.uid) == recorded.as_ref());
        family.is_worked_on = false;
        family.allocation.outline_what_does_not_fit(&self.room);
        family.pods.outline_what_does_not_fit(&self.room);
        family.leases.outline_what_does_not_fit(&self.room);
        if family.allocation.entries.is_empty() && family.pods.entries.is_empty() && family.leases.entries.is_empty() {
            self.families.remove(key);
        }
    }

    pub fn allocation(&self, key: &Key) -> Option<&Arc<AllocationView>> {
        self.families.get(key)?.allocation.present().next()
    }

    pub fn form(&self, key: &Key) -> Form {
        let entry = self.families.get(key).and_then(|family| family.allocation.find(&key.name));
        entry.map(|entry| entry.form.clone()).unwrap_or_default()
    }

    pub fn lane(&self, key: &Key) -> Lane {
        self.allocation(key).map_or(Lane::Ordinary, |it| Lane::of(&it.status, self.form(key).weight))
    }

    /// Brings the accounts up to date with an Allocation, and returns those whose grant must change.
    pub fn follow_account(&mut self, key: &Key) -> Vec<Key> {
        let allocation = self.allocation(key).cloned();
        self.accounts.set(key, allocation.as_ref().map(|it| &it.status))
    }

    /// Every Allocation that exists, or that something is labelled with. No namespace means all.
    pub fn keys(&self, namespace: Option<&str>) -> Vec<Key> {
        let first = Key { namespace: namespace.unwrap_or_default().into(), name: String::new() };
        self.families.range(first..).map(|(key, _)| key).take_while(|key| key.is_in(namespace)).cloned().collect()
    }

    /// Some of the Leases that are labelled with this name, if no Allocation is known to have it.
    pub fn orphaned_leases(&self, key: &Key, most: usize) -> Vec<ChildMeta> {
        let is_owner =
            |key: &Key, lease: &ChildMeta| self.allocation(key).is_some_and(|it| it.uid == lease.allocation_uid);
        // Its name label may have been changed. Its own name begins as its Allocation's does.
        let has_another_owner = |lease: &ChildMeta| {
            let base = lease.name.rsplitn(3, '-').last().unwrap_or_default();
            let others = self.families.range(Key { namespace: key.namespace.clone(), name: base.into() }..);
            let is_alike = |other: &&Key| other.namespace == key.namespace && other.name.starts_with(base);
            others.map(|(other, _)| other).take_while(is_alike).any(|other| is_owner(other, lease))
        };
        let family = self.families.get(key).filter(|_| self.allocation(key).is_none());
        let leases = family.into_iter().flat_map(|family| family.leases.present());
        let labelled = leases.map(|lease| &lease.meta).filter(|it| !it.allocation_uid.is_empty() && !it.deleting);
        labelled.filter(|lease| !has_another_owner(lease)).take(most).cloned().collect()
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
        let deleted_pod =
            family.pods.entries.iter().find(|entry| entry.deleted && Some(&entry.value.meta.uid) == recorded);
        let pod = family.pods.present().find(|pod| Some(&pod.meta.uid) == recorded);
        let nodes = family.pods.present().map(|pod| &pod.node);
        Some(Snapshot {
            key: key.clone(),
            pods: family.pods.present().cloned().collect(),
            leases: family.leases.present().cloned().collect(),
            deleted_pod: deleted_pod.map(|entry| entry.value.clone()),
            unreachable_nodes: nodes.filter(|node| self.unreachable_nodes.contains(*node)).cloned().collect(),
            namespace_terminating: self.terminating_namespaces.contains(&key.namespace),
            access_fault: self.accounts.fault(key, pod.and_then(|pod| pod.meta.created_at)),
            gate_results: BTreeMap::new(),
            images: BTreeMap::new(),
            allocation,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key() -> Key {
        Key { namespace: "test".into(), name: "a".into() }
    }

    /// A version of the one pod.
    fn pod(version: u64, source: Source) -> Update<PodView> {
        let value = PodView { node: version.to_string(), ..PodView::default() };
        Update { key: key(), name: "pod".into(), version: version.to_string(), value, deleted: false, source }
    }

    fn ask(cache: &Cache) -> Source {
        Source::Answer { asked_at: cache.mark() }
    }

    fn cached_version(cache: &Cache) -> Option<u64> {
        cache.families.get(&key())?.pods.present().next()?.node.parse().ok()
    }

    fn list(cache: &mut Cache, meanwhile: impl IntoIterator<Item = Update<PodView>>) {
        cache.doubt::<PodView>(None);
        meanwhile.into_iter().for_each(|update| _ = cache.put(update));
        cache.drop_doubted::<PodView>(None);
    }

    #[test]
    fn a_slow_not_found_does_not_hide_an_object_that_was_made_again_meanwhile() {
        let mut cache = Cache::default();
        cache.put(pod(1, Source::Watch));
        let asked_at = cache.mark();
        cache.put(pod(3, Source::Watch));
        cache.forget::<PodView>(&key(), "pod", asked_at);
        assert_eq!(cached_version(&cache), Some(3));
        cache.forget::<PodView>(&key(), "pod", cache.mark());
        assert_eq!(cached_version(&cache), None);
    }

    #[test]
    fn a_slow_answer_does_not_bring_back_what_has_gone_meanwhile_and_a_fresh_one_is_believed() {
        let ways_to_go: [fn(&mut Cache); 3] = [
            |cache| list(cache, []),
            |cache| cache.forget::<PodView>(&key(), "pod", cache.mark()),
            |cache| list(cache, [Update { deleted: true, ..pod(2, Source::Watch) }]),
        ];
        for go in ways_to_go {
            let mut cache = Cache::default();
            cache.put(pod(1, Source::Watch));
            let slow = ask(&cache);
            go(&mut cache);
            cache.put(pod(3, slow));
            assert_eq!(cached_version(&cache), None);
            cache.put(pod(5, ask(&cache)));
            assert_eq!(cached_version(&cache), Some(5));
        }
    }

    #[test]
    fn an_answer_during_a_list_stands_only_if_the_list_names_the_object() {
        let mut cache = Cache::default();
        let answer = pod(2, ask(&cache));
        list(&mut cache, [answer, pod(1, Source::Watch)]);
        assert_eq!(cached_version(&cache), Some(2));
        let answer = pod(3, ask(&cache));
        list(&mut cache, [answer]);
        assert_eq!(cached_version(&cache), None);
    }

    /// Puts a version of an Allocation of 1 MiB, and says whether it is then whole.
    fn put_heavy(cache: &mut Cache, name: &str, version: u64, source: Source) -> bool {
        let (key, weight) = (Key { name: name.into(), ..key() }, 1024 * 1024);
        let value = AllocationView::unchecked(&serde_json::from_str(r#"{"metadata": {}}"#).unwrap());
        let is_whole = cache.has_room::<AllocationView>(&key, name, weight, source);
        let update =
            Update { key: key.clone(), name: name.into(), version: version.to_string(), value, deleted: false, source };
        cache.put_as(update, Form { weight, is_whole, unreadable: None });
        cache.outlined(&key).is_none()
    }

    #[test]
    fn heavy_views_share_a_fixed_room_and_the_rest_are_whole_only_for_their_turn() {
        let mut cache = Cache::default();
        let whole = (0..1000).filter(|number| put_heavy(&mut cache, &number.to_string(), 1, Source::Watch));
        assert_eq!(whole.count(), 24);
        assert!(put_heavy(&mut cache, "0", 2, Source::Watch) && !put_heavy(&mut cache, "a", 1, Source::Watch));

        cache.begin_turn(&key());
        let answer = ask(&cache);
        assert!(put_heavy(&mut cache, "a", 1, answer) && put_heavy(&mut cache, "a", 2, Source::Watch));
        cache.prune(&key());
        assert_eq!(cache.outlined(&key()), Some(Outlined::Allocation));

        cache.forget::<AllocationView>(&Key { name: "0".into(), ..key() }, "0", cache.mark());
        assert!(put_heavy(&mut cache, "a", 3, Source::Watch));
    }

    #[test]
    fn a_lease_that_no_status_names_has_no_room_for_a_report() {
        let mut cache = Cache::default();
        assert!(cache.has_room::<LeaseView>(&key(), "forged", 0, Source::Watch));
        assert!(!cache.has_room::<LeaseView>(&key(), "forged", 2000, Source::Watch));
    }

    #[test]
    fn a_list_is_believed_even_if_versions_have_gone_back() {
        let mut cache = Cache::default();
        cache.put(pod(9, Source::Watch));
        list(&mut cache, [pod(4, Source::Watch)]);
        assert_eq!(cached_version(&cache), Some(4));
    }
}
