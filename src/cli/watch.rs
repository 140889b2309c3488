//! Follows one Allocation by name, through outages. It needs `list` and `watch` on that name alone.

use std::time::Duration;

use anyhow::{Error, Result, anyhow};
use futures::stream::{self, BoxStream, StreamExt};
use kube::runtime::watcher::{self, Event, watcher};
use tokio::time::{Instant, sleep};

use super::allocation::Allocation;
use super::cluster::{Cluster, code_of};
use super::error::explain;
use crate::base::Backoff;

/// How many refusals are final. A new grant, or an API server that is starting, can refuse for a moment.
const TRIES: u32 = 4;
const BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(2));
/// How long after the last failure the next is counted afresh.
const RESET_AFTER: Duration = Duration::from_secs(15);

/// What a watch has to tell.
pub enum Update {
    /// The Allocation, or None if it does not exist.
    Object(Option<Box<Allocation>>),
    /// Contact is lost, and is being sought again. An `Object` follows once it is back.
    Disconnected(String),
}

/// Watches an Allocation. The first item is the Allocation as it is now. An error is final.
pub fn follow(cluster: &Cluster, name: &str) -> BoxStream<'static, Result<Update>> {
    let state = Watcher {
        cluster: cluster.clone(),
        config: watcher::Config::default().fields(&format!("metadata.name={name}")),
        events: None,
        has_synced: false,
        failures: 0,
        refusals: 0,
        failed_at: Instant::now(),
    };
    stream::unfold(state, async |mut state| Some((state.next().await, state))).boxed()
}

type Events = BoxStream<'static, watcher::Result<Event<Allocation>>>;

struct Watcher {
    cluster: Cluster,
    config: watcher::Config,
    events: Option<Events>,
    has_synced: bool,
    failures: u32,
    refusals: u32,
    failed_at: Instant,
}

impl Watcher {
    async fn next(&mut self) -> Result<Update> {
        loop {
            let seen = match &mut self.events {
                Some(events) => next_state(&self.cluster, events).await,
                None => self.sync().await?,
            };
            let error = match seen {
                Ok(object) => {
                    self.has_synced = true;
                    return Ok(Update::Object(object.map(Box::new)));
                }
                Err(error) => error,
            };
            self.events = None;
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
    async fn sync(&mut self) -> Result<Result<Option<Allocation>>> {
        if self.failures > 0 {
            sleep(BACKOFF.pause(self.failures - 1)).await;
        }
        let events = self.events.insert(watcher(self.cluster.api(), self.config.clone()).boxed());
        let answer = self.cluster.with_timeout(next_state(&self.cluster, events)).await;
        if self.has_synced { Ok(answer.flatten()) } else { answer }
    }
}

async fn next_state(cluster: &Cluster, events: &mut Events) -> Result<Option<Allocation>> {
    let mut listed = None;
    while let Some(event) = events.next().await {
        match event.map_err(|error| user_error(cluster, error))? {
            Event::Init => listed = None,
            Event::InitApply(object) => listed = Some(object),
            Event::InitDone => return Ok(listed),
            Event::Apply(object) => return Ok(Some(object)),
            Event::Delete(_) => return Ok(None),
        }
    }
    Err(anyhow!("the watch ended"))
}

fn user_error(cluster: &Cluster, error: watcher::Error) -> Error {
    use watcher::Error::*;
    match error {
        InitialListFailed(error) | WatchStartFailed(error) => cluster.user_error(error),
        WatchFailed(error) => anyhow!("lost contact with {}: {}", cluster.server, Error::new(error).root_cause()),
        WatchError(status) => cluster.user_error(kube::Error::Api(status)),
        NoResourceVersion => error.into(),
    }
}
