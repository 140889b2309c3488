//! Watches that feed the cache and the queues. Only objects with our label are watched, nodes apart.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{Api, DynamicObject};
use kube::runtime::watcher::{self, Event};
use kube::{Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::cache::{Cache, Source, Update, View};
use super::view::{AllocationView, LeaseView, PodView};
use super::{Context, Key, grants};
use crate::api::ALLOCATION_LABEL;

/// Also bounds how long a connection that has silently died goes unnoticed.
const WATCH_SECONDS: u32 = 60;
/// For one page. kube's watcher would wait for ever, and the API server itself gives up after a minute.
const LIST_TIMEOUT: Duration = Duration::from_secs(65);

/// An object that the cache keeps a view of.
pub trait Cached: Resource<DynamicType: Send> + Clone + Debug + DeserializeOwned + Send + 'static {
    type View: View + Send;

    fn view(&self, key: &Key, cache: &Cache) -> Self::View;

    fn allocation_name(&self) -> Option<String> {
        self.labels().get(ALLOCATION_LABEL).cloned()
    }

    /// A watch also says "deleted" of an object that has only lost our label.
    fn is_surely_deleted(&self) -> bool {
        self.meta().deletion_timestamp.is_some()
    }
}

impl Cached for DynamicObject {
    type View = AllocationView;

    fn view(&self, key: &Key, cache: &Cache) -> AllocationView {
        AllocationView::new(self, cache.allocation(key).map(Arc::as_ref))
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

    fn view(&self, _: &Key, _: &Cache) -> PodView {
        PodView::new(self)
    }
}

impl Cached for Lease {
    type View = LeaseView;

    fn view(&self, _: &Key, _: &Cache) -> LeaseView {
        LeaseView::new(self)
    }
}

impl Context {
    /// Puts an object in the cache, and returns whether it was news.
    pub(super) fn learn<K: Cached>(&self, key: &Key, object: &K, deleted: bool, source: Source) -> bool {
        let mut cache = self.cache.lock();
        let granted = grants::needed(&cache, key);
        let (name, version) = (object.name_any(), object.resource_version().unwrap_or_default());
        let update = Update { key: key.clone(), name, version, value: object.view(key, &cache), deleted, source };
        let is_news = cache.put(update);
        let needed = grants::needed(&cache, key);
        if needed != granted {
            granted.into_iter().chain(needed).for_each(|(account, _)| self.grants.push(&account, false));
        }
        is_news
    }

    pub(super) fn wake(&self, key: &Key) {
        // One that has heartbeats, and is past its first creation, may be failing over.
        let is_urgent = self.cache.lock().allocation(key).is_some_and(|it| {
            it.status.heartbeat.is_some() && (!it.status.node_name.is_empty() || !it.status.history.is_empty())
        });
        self.queue.push(key, is_urgent);
    }
}

/// Never returns. `unsynced` is dropped once the first list is complete.
pub async fn follow<K>(api: Api<K>, labels: &str, unsynced: mpsc::Sender<()>, mut take: impl FnMut(Event<K>))
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let what = api.resource_url().to_owned();
    let config = watcher::Config::default().labels(labels).timeout(WATCH_SECONDS);
    let start = || watcher::watcher(api.clone(), config.clone()).boxed();
    let (mut events, mut unsynced, mut failures, mut is_listing) = (start(), Some(unsynced), 0u32, false);
    loop {
        let next = if is_listing { timeout(LIST_TIMEOUT, events.next()).await } else { Ok(events.next().await) };
        let Ok(Some(event)) = next else {
            tracing::warn!("the list of {what} got no answer, and will be tried again");
            events = start();
            continue;
        };
        match event {
            Ok(Event::Init) => {
                is_listing = true;
                take(Event::Init);
            }
            Ok(event) => {
                let is_synced = matches!(event, Event::InitDone);
                is_listing &= !is_synced;
                take(event);
                unsynced.take_if(|_| is_synced);
                failures = 0;
            }
            Err(error) => {
                failures += 1;
                if failures.is_power_of_two() {
                    tracing::warn!(%error, "cannot watch {what}, and will keep trying");
                }
                tokio::time::sleep(Duration::from_millis(200) * failures.min(10)).await;
            }
        }
    }
}

/// No namespace means all.
pub fn cache_events<K: Cached>(context: Arc<Context>, namespace: Option<String>) -> impl FnMut(Event<K>) {
    move |event| {
        let (object, deleted) = match event {
            Event::Init => return context.cache.lock().doubt::<K::View>(namespace.as_deref()),
            Event::InitDone => {
                let bereft = context.cache.lock().drop_doubted::<K::View>(namespace.as_deref());
                return bereft.iter().for_each(|key| context.wake(key));
            }
            Event::Apply(object) | Event::InitApply(object) => (object, false),
            Event::Delete(object) => (object, true),
        };
        let Some((namespace, name)) = object.namespace().zip(object.allocation_name()) else { return };
        let key = Key { namespace, name };
        let is_doubtful = deleted && !object.is_surely_deleted();
        let is_news = context.learn(&key, &object, deleted && !is_doubtful, Source::Watch);
        if is_doubtful && is_news {
            let mut cache = context.cache.lock();
            let now = cache.mark();
            cache.forget::<K::View>(&key, &object.name_any(), now);
        }
        if is_news || deleted {
            context.wake(&key);
        }
    }
}

pub fn node_events(context: Arc<Context>) -> impl FnMut(Event<Node>) {
    let is_unreachable = |node: &Node| {
        let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
        conditions.any(|condition| condition.type_ == "Ready" && condition.status == "Unknown")
    };
    let (mut unreachable, mut is_listing) = (BTreeSet::new(), false);
    move |event| {
        match event {
            Event::Init => (unreachable, is_listing) = (BTreeSet::new(), true),
            Event::InitDone => is_listing = false,
            Event::Apply(node) | Event::InitApply(node) if is_unreachable(&node) => {
                _ = unreachable.insert(node.name_any())
            }
            Event::Apply(node) | Event::InitApply(node) | Event::Delete(node) => {
                _ = unreachable.remove(&node.name_any())
            }
        }
        let mut cache = context.cache.lock();
        if !is_listing && cache.unreachable_nodes != unreachable {
            let before = std::mem::replace(&mut cache.unreachable_nodes, unreachable.clone());
            let affected: Vec<_> =
                before.symmetric_difference(&unreachable).flat_map(|it| cache.allocations_on(it)).collect();
            drop(cache);
            affected.iter().for_each(|key| context.wake(key));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::controller::mock::{Server, pass};

    #[tokio::test(start_paused = true)]
    async fn a_list_or_a_watch_that_is_dropped_in_silence_is_made_again() {
        let server = Server::default();
        let (names, mut seen) = mpsc::unbounded_channel();
        let take = move |event: Event<Node>| {
            if let Event::Apply(node) | Event::InitApply(node) = event {
                names.send(node.name_any()).unwrap();
            }
        };
        tokio::spawn(follow(Api::all(server.client()), "", mpsc::channel(1).0, take));
        for name in ["listed", "watched"] {
            server.state().abandon_watches();
            server.state().silent = true;
            server.state().put("/api/v1/nodes", name, json!({}));
            pass(100).await;
            assert!(seen.is_empty());
            server.state().silent = false;
            pass(70).await;
            assert_eq!(seen.try_recv().as_deref(), Ok(name));
        }
    }
}
