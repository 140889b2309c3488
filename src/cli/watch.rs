//! Follows one object by name, or all that have some labels, through outages.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Error, Result, anyhow};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use kube::ResourceExt;
use kube::runtime::watcher::{self, Event, watcher};
use tokio::time::{Instant, sleep};

use super::cluster::{Cluster, Kind, code_of};
use super::error::explain;
use crate::base::Backoff;

/// How many refusals are final. A new grant, or an API server that is starting, can refuse for a moment.
const TRIES: u32 = 4;
const BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(2));
/// How long after the last failure the next is counted afresh.
const RESET_AFTER: Duration = Duration::from_secs(15);

/// What a watch has to tell.
pub enum Update<T> {
    /// What is watched, as it now is.
    Seen(T),
    /// Contact is lost, and is being sought again. A `Seen` follows once it is back.
    Disconnected(String),
}

/// The first item is the state of things now. An error is final.
pub type Updates<T> = BoxStream<'static, Result<Update<T>>>;

/// Watches an object, which is None while it does not exist. It needs `list` and `watch` on that name alone.
pub fn follow<K: Kind>(cluster: &Cluster, name: &str) -> Updates<Option<Box<K>>> {
    let only = |mut all: Vec<Arc<K>>| all.pop().map(|object| Box::new(Arc::unwrap_or_clone(object)));
    let named = watcher::Config::default().fields(&format!("metadata.name={name}"));
    converted(watch(cluster, named), only)
}

/// Watches all the objects that match a label selector.
pub fn follow_all<K: Kind>(cluster: &Cluster, selector: &str) -> Updates<Vec<Arc<K>>> {
    watch(cluster, watcher::Config::default().labels(selector))
}

/// The same updates, with `convert` applied to all that is seen.
pub fn converted<T: 'static, U>(updates: Updates<T>, mut convert: impl FnMut(T) -> U + Send + 'static) -> Updates<U> {
    let convert = move |update| match update {
        Update::Seen(seen) => Update::Seen(convert(seen)),
        Update::Disconnected(trouble) => Update::Disconnected(trouble),
    };
    updates.map_ok(convert).boxed()
}

fn watch<K: Kind>(cluster: &Cluster, config: watcher::Config) -> Updates<Vec<Arc<K>>> {
    let state = Watcher {
        cluster: cluster.clone(),
        config,
        listing: None,
        has_synced: false,
        failures: 0,
        refusals: 0,
        failed_at: Instant::now(),
    };
    stream::unfold(state, |mut state| async move { Some((state.next().await, state)) }).boxed()
}

/// One list and the watch that follows it, with the objects that they have told of.
struct Listing<K> {
    events: BoxStream<'static, watcher::Result<Event<K>>>,
    objects: BTreeMap<String, Arc<K>>,
}

struct Watcher<K> {
    cluster: Cluster,
    config: watcher::Config,
    listing: Option<Listing<K>>,
    has_synced: bool,
    failures: u32,
    refusals: u32,
    failed_at: Instant,
}

impl<K: Kind> Watcher<K> {
    async fn next(&mut self) -> Result<Update<Vec<Arc<K>>>> {
        loop {
            let seen = match &mut self.listing {
                Some(listing) => listing.next_state(&self.cluster).await,
                None => self.sync().await?,
            };
            let error = match seen {
                Ok(objects) => {
                    self.has_synced = true;
                    return Ok(Update::Seen(objects));
                }
                Err(error) => error,
            };
            self.listing = None;
            if self.failed_at.elapsed() > RESET_AFTER && self.has_synced {
                (self.failures, self.refusals) = (0, 0);
            }
            self.failed_at = Instant::now();
            self.failures += 1;
            let is_lasting = matches!(code_of(&error), Some(400..=404)) || error.is::<kube::Error>();
            self.refusals += u32::from(is_lasting || !self.has_synced);
            let tries = if self.has_synced { 2 * TRIES } else { TRIES };
            if self.refusals >= tries {
                return Err(error);
            }
            // One failure is routine: servers drop watches, and let their versions expire.
            if self.has_synced && self.failures > 1 {
                return Ok(Update::Disconnected(explain(&error)));
            }
        }
    }

    /// Relists. The outer error is a server that has never answered at all.
    async fn sync(&mut self) -> Result<Result<Vec<Arc<K>>>> {
        if self.failures > 0 {
            sleep(BACKOFF.pause(self.failures - 1)).await;
        }
        let events = watcher(self.cluster.api(), self.config.clone()).boxed();
        let listing = self.listing.insert(Listing { events, objects: BTreeMap::new() });
        let answer = self.cluster.with_timeout(listing.next_state(&self.cluster)).await;
        if self.has_synced { Ok(answer.flatten()) } else { answer }
    }
}

impl<K: Kind> Listing<K> {
    async fn next_state(&mut self, cluster: &Cluster) -> Result<Vec<Arc<K>>> {
        while let Some(event) = self.events.next().await {
            let event = event.map_err(|error| user_error::<K>(cluster, error))?;
            let is_whole = !matches!(event, Event::Init | Event::InitApply(_));
            match event {
                Event::Init => self.objects.clear(),
                Event::InitApply(object) | Event::Apply(object) => {
                    self.objects.insert(object.name_any(), Arc::new(object));
                }
                Event::Delete(object) => drop(self.objects.remove(&object.name_any())),
                Event::InitDone => {}
            }
            if is_whole {
                return Ok(self.objects.values().cloned().collect());
            }
        }
        Err(anyhow!("the watch ended"))
    }
}

fn user_error<K: Kind>(cluster: &Cluster, error: watcher::Error) -> Error {
    use watcher::Error::*;
    match error {
        InitialListFailed(error) | WatchStartFailed(error) => cluster.user_error::<K>(error),
        WatchFailed(error) => anyhow!("lost contact with {}: {}", cluster.server, Error::new(error).root_cause()),
        WatchError(status) => cluster.user_error::<K>(kube::Error::Api(status)),
        NoResourceVersion => error.into(),
    }
}
