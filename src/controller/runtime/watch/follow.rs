//! A list and then a watch, for ever.

use std::collections::BTreeSet;
use std::time::Duration;

use kube::api::ListParams;
use kube::{Client, Error, Result};
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::Ration;
use super::stream::{Collection, Happening, within};
use super::trim::{Shape, trim};

const WATCH_SECONDS: u32 = 60;
/// The API server itself gives up after a minute, so a connection that is silent for longer has died.
const PATIENCE: Duration = Duration::from_secs(65);
const PAUSE: Duration = Duration::from_millis(200);

pub enum Event<K> {
    /// A list begins. One that fails is begun again.
    Listing,
    Listed,
    Apply(K),
    /// It has been deleted, or the selector no longer matches it.
    Delete(K),
}

/// How a group of feeds is doing. The sets hold their paths.
#[derive(Default)]
pub struct Health {
    /// Those whose first list is still awaited.
    pub unlisted: BTreeSet<String>,
    /// Those that the API server now forbids.
    pub forbidden: BTreeSet<String>,
}

pub struct Feed {
    collection: Collection,
    selector: ListParams,
    health: watch::Sender<Health>,
    is_optional: bool,
}

impl Feed {
    pub fn new(client: &Client, path: String, labels: Option<&str>, health: &watch::Sender<Health>) -> Self {
        health.send_modify(|health| _ = health.unlisted.insert(path.clone()));
        Self {
            collection: Collection {
                client: client.clone(),
                path,
                is_metadata_only: false,
                patience: PATIENCE,
                ration: Ration::default(),
            },
            selector: ListParams { label_selector: labels.map(Into::into), ..ListParams::default() },
            health: health.clone(),
            is_optional: false,
        }
    }

    /// Only the objects' metadata, and nothing waits for it once it has failed: an older chart grants no right to it.
    pub fn optional_metadata(mut self) -> Self {
        (self.collection.is_metadata_only, self.is_optional) = (true, true);
        self
    }

    pub fn path(&self) -> &str {
        &self.collection.path
    }

    /// Never returns.
    pub async fn follow<K: DeserializeOwned>(self, mut take: impl FnMut(Event<K>)) {
        let (mut version, mut failures) = (None, 0u32);
        loop {
            let began_at = Instant::now();
            let result = match &mut version {
                None => self.list(&mut take).await.map(|listed| version = Some(listed)),
                Some(version) => {
                    let result = self.watch(version, &mut take).await;
                    sleep_until(began_at + PAUSE).await;
                    result
                }
            };
            let Err(error) = result else {
                failures = 0;
                continue;
            };
            let code = if let Error::Api(status) = &error { status.code } else { 0 };
            // The version has expired, or is ahead of a server that was restored; or an event cannot be read.
            if matches!(code, 410 | 504) || matches!(error, Error::SerdeError(_)) {
                version = None;
            }
            if self.is_optional {
                self.note(|health| health.unlisted.remove(self.path()));
            } else if code == 403 {
                self.note(|health| health.forbidden.insert(self.path().to_owned()));
            }
            failures = failures.saturating_add(1);
            if failures.is_power_of_two() && code != 410 {
                tracing::warn!(%error, "cannot watch {}, and will keep trying", self.path());
            }
            sleep(PAUSE * failures.min(if self.is_optional { 100 } else { 10 })).await;
        }
    }

    async fn list<K: DeserializeOwned>(&self, take: &mut impl FnMut(Event<K>)) -> Result<String> {
        take(Event::Listing);
        let take_each = |json: &[u8]| {
            self.read(json).map(Event::Apply).into_iter().for_each(&mut *take);
            Ok(())
        };
        let version = self.collection.list(&self.selector, take_each).await?;
        take(Event::Listed);
        self.note(|health| health.unlisted.remove(self.path()));
        Ok(version)
    }

    async fn watch<K: DeserializeOwned>(&self, version: &mut String, take: &mut impl FnMut(Event<K>)) -> Result<()> {
        let mut events = self.collection.watch(&self.selector, version, WATCH_SECONDS).await?;
        self.note(|health| health.forbidden.remove(self.path()));
        while let Some(change) = within(PATIENCE, events.next()).await? {
            *version = change.head.resource_version;
            let event = match change.happening {
                Happening::Added | Happening::Modified => Event::Apply,
                Happening::Deleted => Event::Delete,
                Happening::Bookmark | Happening::Error => continue,
            };
            self.read(&change.json).map(event).into_iter().for_each(&mut *take);
        }
        Ok(())
    }

    /// An object that cannot be typed is passed over, so that it stalls no other.
    fn read<K: DeserializeOwned>(&self, json: &[u8]) -> Option<K> {
        let object = trim(json, Shape::at(self.path())).map_or_else(|| serde_json::from_slice(json), K::deserialize);
        object.inspect_err(|error| tracing::warn!(%error, "cannot read an object of {}", self.path())).ok()
    }

    fn note(&self, change: impl FnOnce(&mut Health) -> bool) {
        self.health.send_if_modified(change);
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Node;
    use kube::ResourceExt;
    use serde_json::json;
    use tokio::sync::mpsc;

    use super::*;
    use crate::testing::mock::{Server, pass};

    const NODES: &str = "/api/v1/nodes";

    fn follow_names(server: &Server) -> mpsc::UnboundedReceiver<String> {
        let (names, seen) = mpsc::unbounded_channel();
        let take = move |event: Event<Node>| {
            if let Event::Apply(node) = event {
                names.send(node.name_any()).unwrap();
            }
        };
        tokio::spawn(Feed::new(&server.client(), NODES.into(), None, &watch::Sender::default()).follow(take));
        seen
    }

    #[tokio::test(start_paused = true)]
    async fn a_list_or_a_watch_that_is_dropped_in_silence_is_made_again() {
        let server = Server::default();
        let mut seen = follow_names(&server);
        for name in ["listed", "watched"] {
            server.state().abandon_watches();
            server.state().silent = true;
            server.state().put(NODES, name, json!({}));
            pass(100).await;
            assert!(seen.is_empty());
            server.state().silent = false;
            pass(70).await;
            assert_eq!(seen.try_recv().as_deref(), Ok(name));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn every_page_is_read_past_an_object_that_cannot_be_typed_and_again_once_the_version_expires() {
        let server = Server::default();
        server.state().put(NODES, "-odd", json!({"spec": 7}));
        (0..700).for_each(|number| server.state().put(NODES, &number.to_string(), json!({})));
        let seen = follow_names(&server);
        pass(1).await;
        assert_eq!(seen.len(), 700);
        server.state().end_watches();
        server.state().delete(NODES, "7");
        server.state().compact();
        pass(1).await;
        assert_eq!(seen.len(), 700 + 699);
    }
}
