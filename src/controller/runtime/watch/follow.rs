//! A list and then a watch, for ever.
//!
//! kube's watcher would hold a whole page of objects, and has no deadline for a list.

use std::time::Duration;

use kube::api::ListParams;
use kube::{Client, Error, Result};
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until};

use super::head::ChangeType;
use super::large_reads::LargeReads;
use super::stream::{Collection, within};
use super::trim::{Shape, trim};
use crate::base::Backoff;
use crate::controller::runtime::{Watch, WatchEvent};

const WATCH_SECONDS: u32 = 60;
/// The API server itself gives up after a minute, so a connection that is silent for longer has died.
const TIMEOUT: Duration = Duration::from_secs(65);
/// The least time from the start of one watch to the next.
const PAUSE: Duration = Duration::from_millis(200);
const BACKOFF: Backoff = Backoff::new(PAUSE, Duration::from_secs(2));
const OPTIONAL_BACKOFF: Backoff = Backoff::new(PAUSE, Duration::from_secs(20));

struct Follower<F> {
    collection: Collection,
    selector: ListParams,
    take: F,
}

/// Tells `take` all that happens to the watch. It never returns.
pub async fn follow(client: Client, watch: Watch, take: impl FnMut(WatchEvent)) {
    let (path, is_metadata_only) = (watch.resource.path(watch.namespace.as_deref()), watch.is_optional);
    let mut follower = Follower {
        collection: Collection { client, path, is_metadata_only, timeout: TIMEOUT, large_reads: LargeReads::default() },
        selector: ListParams { label_selector: watch.label.map(Into::into), ..ListParams::default() },
        take,
    };
    let backoff = if watch.is_optional { OPTIONAL_BACKOFF } else { BACKOFF };
    let (mut version, mut failures) = (None, 0u32);
    loop {
        let began_at = Instant::now();
        let result = match &mut version {
            None => follower.list().await.map(|listed| version = Some(listed)),
            Some(version) => {
                let result = follower.watch(version).await;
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
        (follower.take)(if code == 403 { WatchEvent::Forbidden } else { WatchEvent::Failed });
        failures = failures.saturating_add(1);
        if failures.is_power_of_two() && code != 410 {
            tracing::warn!(%error, "cannot watch {}, and will keep trying", follower.collection.path);
        }
        sleep(backoff.pause(failures - 1)).await;
    }
}

impl<F: FnMut(WatchEvent)> Follower<F> {
    /// Returns the list's resourceVersion.
    async fn list(&mut self) -> Result<String> {
        let Self { collection, selector, take } = self;
        take(WatchEvent::ListBegan);
        let take_each = |json: &[u8]| {
            if let Some(object) = read(&collection.path, json) {
                take(WatchEvent::Applied(&object));
            }
            Ok(())
        };
        let version = collection.list(selector, take_each).await?;
        take(WatchEvent::ListEnded);
        Ok(version)
    }

    /// Watches from `version` on, and keeps that up to date.
    async fn watch(&mut self, version: &mut String) -> Result<()> {
        let Self { collection, selector, take } = self;
        let mut events = collection.watch(selector, version, WATCH_SECONDS).await?;
        take(WatchEvent::Connected);
        while let Some(change) = within(TIMEOUT, events.next()).await? {
            *version = change.head.resource_version;
            let Some(object) = read(&collection.path, &change.json) else { continue };
            match change.change_type {
                ChangeType::Added | ChangeType::Modified => take(WatchEvent::Applied(&object)),
                ChangeType::Deleted => take(WatchEvent::Deleted(&object)),
                ChangeType::Bookmark | ChangeType::Error => {}
            }
        }
        Ok(())
    }
}

/// Parses an object. One that cannot be parsed is passed over, so that it stalls no other.
fn read(path: &str, json: &[u8]) -> Option<Value> {
    let object = trim(json, Shape::at(path)).map_or_else(|| serde_json::from_slice(json), Ok);
    object.inspect_err(|error| tracing::warn!(%error, "cannot read an object of {path}")).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::sync::mpsc;

    use super::*;
    use crate::base::rest::{Key, Resource};
    use crate::testing::api_server::{HttpServer, pass};

    const NODES: &str = "/api/v1/nodes";

    fn follow_names(server: &HttpServer) -> mpsc::UnboundedReceiver<String> {
        let (names, seen) = mpsc::unbounded_channel();
        let take = move |event: WatchEvent| {
            if let WatchEvent::Applied(node) = event {
                names.send(Key::of(node).name).unwrap();
            }
        };
        tokio::spawn(follow(server.client(), Watch::of(Resource::NODE), take));
        seen
    }

    #[tokio::test(start_paused = true)]
    async fn a_list_or_a_watch_that_is_dropped_in_silence_is_made_again() {
        let server = HttpServer::default();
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
        let server = HttpServer::default();
        let too_deep = (0..200).fold(json!(7), |inner, _| json!([inner]));
        server.state().put(NODES, "-odd", json!({"spec": too_deep}));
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
