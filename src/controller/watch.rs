//! What each watch's events do to the cache and the queues.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Debug;
use std::sync::Arc;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Namespace, Node, Pod, ServiceAccount};
use kube::api::{DynamicObject, PartialObjectMeta};
use kube::{Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::cache::{Cache, Form, Source, Update, View};
use super::feed::Event;
use super::view::{self, AllocationView, LeaseView, PodView};
use super::{Context, Key};
use crate::base::WallTime;

/// An object that the cache keeps a view of.
pub trait Cached: Resource<DynamicType: Send> + Clone + Debug + DeserializeOwned + Send + 'static {
    type View: View + Send;

    fn view(&self, key: &Key, cache: &Cache) -> Self::View;

    /// About how many bytes of its view an outline would save.
    fn weight(&self) -> usize;

    fn outline(&self, key: &Key, cache: &Cache) -> Self::View {
        self.view(key, cache).outline()
    }

    /// Why its view is not to be acted on.
    fn unreadable(&self) -> Option<String> {
        None
    }

    fn allocation_name(&self) -> Option<String> {
        view::allocation_name(self.meta()).cloned()
    }

    /// A watch also says "deleted" of an object that has only lost our label.
    fn is_surely_deleted(&self) -> bool {
        self.meta().deletion_timestamp.is_some()
    }
}

impl Cached for DynamicObject {
    type View = AllocationView;

    fn view(&self, key: &Key, cache: &Cache) -> AllocationView {
        AllocationView::new(self, cache.allocation(key).filter(|_| cache.form(key).is_whole).map(Arc::as_ref))
    }

    fn weight(&self) -> usize {
        AllocationView::weight(self)
    }

    fn outline(&self, _: &Key, _: &Cache) -> AllocationView {
        AllocationView::unchecked(self).outline()
    }

    fn unreadable(&self) -> Option<String> {
        view::read_status(self).err()
    }

    fn allocation_name(&self) -> Option<String> {
        Some(self.name_any())
    }

    fn is_surely_deleted(&self) -> bool {
        true
    }
}

impl Cached for Pod {
    type View = PodView;

    fn view(&self, key: &Key, _: &Cache) -> PodView {
        let mut view = PodView::new(self).bounded();
        view.meta.seen_from(&key.name, &self.metadata);
        view
    }

    fn weight(&self) -> usize {
        PodView::weight(self)
    }
}

impl Cached for Lease {
    type View = LeaseView;

    fn view(&self, key: &Key, _: &Cache) -> LeaseView {
        let mut view = LeaseView::new(self);
        view.meta.seen_from(&key.name, &self.metadata);
        view
    }

    fn weight(&self) -> usize {
        LeaseView::weight(self)
    }
}

impl Context {
    /// Puts an object in the cache, and returns whether it was news.
    pub(super) fn learn<K: Cached>(&self, key: &Key, object: &K, deleted: bool, source: Source) -> bool {
        let mut cache = self.cache.lock();
        let (name, version) = (object.name_any(), object.resource_version().unwrap_or_default());
        let weight = object.weight();
        let is_whole = cache.has_room::<K::View>(key, &name, weight, source);
        let value = if is_whole { object.view(key, &cache) } else { object.outline(key, &cache) };
        let form = Form { weight, is_whole, unreadable: object.unreadable().map(Into::into) };
        let is_news = cache.put_as(Update { key: key.clone(), name, version, value, deleted, source }, form);
        drop(cache);
        self.follow_grant(key);
        is_news
    }

    /// Has the grants follow what the cache now says of an Allocation.
    pub(super) fn follow_grant(&self, key: &Key) {
        let changed = self.cache.lock().follow_account(key);
        changed.iter().for_each(|account| self.wake_grant(account));
    }

    /// An Allocation that is not served yet is woken when it is.
    pub(super) fn wake(&self, key: &Key) {
        if self.is_served(&key.namespace) {
            let lane = self.cache.lock().lane(key);
            self.queue.push(key, lane);
        }
    }

    fn wake_all(&self, keys: Vec<Key>) {
        keys.iter().for_each(|key| self.wake(key));
    }

    /// For an object that may still exist, but that the watch no longer shows as this Allocation's.
    fn lose_sight_of<V: View>(&self, key: &Key, name: &str) {
        let mut cache = self.cache.lock();
        let now = cache.mark();
        cache.forget::<V>(key, name, now);
    }
}

fn key_of(object: &impl Resource) -> Key {
    Key { namespace: object.namespace().unwrap_or_default(), name: object.name_any() }
}

/// No namespace means all.
pub fn cache_events<K: Cached>(context: Arc<Context>, namespace: Option<String>) -> impl FnMut(Event<K>) {
    // The Allocation under which each pod or Lease was last filed, since its label can be changed.
    let mut filed: HashMap<Key, String> = HashMap::new();
    move |event| {
        let (object, deleted) = match event {
            Event::Listing => {
                filed.clear();
                return context.cache.lock().doubt::<K::View>(namespace.as_deref());
            }
            Event::Listed => {
                let bereft = context.cache.lock().drop_doubted::<K::View>(namespace.as_deref());
                bereft.iter().for_each(|key| context.follow_grant(key));
                return context.wake_all(bereft);
            }
            Event::Apply(object) => (object, false),
            Event::Delete(object) => (object, true),
        };
        let (own, name) = (key_of(&object), object.allocation_name());
        let former = match name.clone().filter(|name| !deleted && *name != own.name) {
            Some(name) => filed.insert(own.clone(), name),
            None => filed.remove(&own),
        };
        let key = |name| Key { namespace: own.namespace.clone(), name };
        if let Some(former) = former.filter(|former| Some(former) != name.as_ref()).map(key) {
            context.lose_sight_of::<K::View>(&former, &own.name);
            context.wake(&former);
        }
        let Some(key) = name.map(key) else { return };
        let is_doubtful = deleted && !object.is_surely_deleted();
        let is_news = context.learn(&key, &object, deleted && !is_doubtful, Source::Watch);
        if is_doubtful && is_news {
            context.lose_sight_of::<K::View>(&key, &own.name);
        }
        if is_news || deleted {
            context.wake(&key);
        }
    }
}

/// No namespace means all.
pub fn account_events(
    context: Arc<Context>,
    namespace: Option<String>,
) -> impl FnMut(Event<PartialObjectMeta<ServiceAccount>>) {
    move |event| {
        let mut cache = context.cache.lock();
        let woken = match event {
            Event::Listing => return cache.accounts.doubt(namespace.as_deref()),
            Event::Listed => cache.accounts.drop_doubted(namespace.as_deref()),
            Event::Apply(account) => {
                let created_at = account.creation_timestamp().map_or(WallTime::default(), |time| WallTime(time.0));
                cache.accounts.saw(&key_of(&account), Some(created_at))
            }
            Event::Delete(account) => cache.accounts.saw(&key_of(&account), None),
        };
        drop(cache);
        context.wake_all(woken);
    }
}

pub fn node_events(context: Arc<Context>) -> impl FnMut(Event<Node>) {
    let is_unreachable = |node: &Node| {
        let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
        conditions.any(|condition| condition.type_ == "Ready" && condition.status == "Unknown")
    };
    set_events(context, is_unreachable, |cache| &mut cache.unreachable_nodes, Cache::allocations_on)
}

pub fn namespace_events(context: Arc<Context>) -> impl FnMut(Event<PartialObjectMeta<Namespace>>) {
    let is_terminating = |namespace: &PartialObjectMeta<Namespace>| namespace.metadata.deletion_timestamp.is_some();
    set_events(context, is_terminating, |cache| &mut cache.terminating_namespaces, |cache, it| cache.keys(Some(it)))
}

/// Keeps the names of the objects that `belong` in one of the cache's sets, and wakes those whom a change `affects`.
fn set_events<K: Resource>(
    context: Arc<Context>,
    belongs: fn(&K) -> bool,
    set: fn(&mut Cache) -> &mut BTreeSet<String>,
    affects: fn(&Cache, &str) -> Vec<Key>,
) -> impl FnMut(Event<K>) {
    let (mut names, mut is_listing) = (BTreeSet::new(), false);
    move |event| {
        match event {
            Event::Listing => (names, is_listing) = (BTreeSet::new(), true),
            Event::Listed => is_listing = false,
            Event::Apply(object) if belongs(&object) => _ = names.insert(object.name_any()),
            Event::Apply(object) | Event::Delete(object) => _ = names.remove(&object.name_any()),
        }
        let mut cache = context.cache.lock();
        if !is_listing && *set(&mut cache) != names {
            let before = std::mem::replace(set(&mut cache), names.clone());
            let affected = before.symmetric_difference(&names).flat_map(|name| affects(&cache, name)).collect();
            drop(cache);
            context.wake_all(affected);
        }
    }
}
