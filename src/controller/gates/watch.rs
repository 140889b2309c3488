//! One shared watch: list, then follow events, and look up the subjects of questions that come later.
//!
//! kube's own watcher would not do: it cannot read one object between events, and never says that it has recovered.

use std::time::Duration;

use futures::future::try_join_all;
use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use kube::Client;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::core::Request;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::Link;
use super::jobs::Source;
use super::questions::{Questions, Sheet};
use super::requests::{Backoff, Fault, bounded};

/// The server ends each watch after this long. One that outlasts it by `SLACK` has been dropped in silence.
const WATCH_SECONDS: u32 = 30;
const SLACK: Duration = Duration::from_secs(5);
/// A watch that ends sooner than this is not renewed at once.
const SHORT_LIVED: Duration = Duration::from_secs(5);
const PAGE_SIZE: u32 = 250;
/// With more new subjects than this, one list is cheaper than a lookup for each.
const MOST_LOOKUPS: usize = 16;

type Events = BoxStream<'static, kube::Result<WatchEvent<Value>>>;

struct Watch {
    client: Client,
    source: Source,
    link: Link,
}

pub async fn keep_watching(client: Client, source: Source, link: Link) {
    let watch = Watch { client, source, link };
    let mut backoff = Backoff::default();
    loop {
        match watch.sync().await {
            Ok((events, version)) => {
                let fault = watch.follow(events, version, &mut backoff).await;
                // An expired resourceVersion is routine, so gates hear of a fault only if the next sync fails.
                tracing::debug!(path = watch.source.path(), %fault, "a gate's watch must sync again");
            }
            Err(fault) => watch.report(fault),
        }
        backoff.wait().await;
    }
}

impl Watch {
    /// Answers are recorded only once the watch stands, so that one that cannot start shows a steady error.
    async fn sync(&self) -> Result<(Events, String), Fault> {
        let (sheet, version) = self.read(self.sheet(Questions::all), ListParams::default()).await?;
        let events = self.open(&version).await?;
        self.record(sheet);
        Ok((events, version))
    }

    async fn follow(&self, mut events: Events, mut version: String, backoff: &mut Backoff) -> Fault {
        loop {
            let began = Instant::now();
            let ending = self.drain(&mut events, &mut version).await;
            if began.elapsed() >= SHORT_LIVED {
                *backoff = Backoff::default();
            } else if ending.is_ok() {
                backoff.wait().await;
            }
            if let Err(fault) = ending {
                return fault;
            }
            match self.open(&version).await {
                Ok(renewed) => events = renewed,
                Err(fault) => return fault,
            }
        }
    }

    /// Returns when the server ends the stream. No event is handled during a lookup, so none is missed.
    async fn drain(&self, events: &mut Events, version: &mut String) -> Result<(), Fault> {
        let deadline = Instant::now() + Duration::from_secs(WATCH_SECONDS.into()) + SLACK;
        loop {
            let event = tokio::select! {
                () = self.link.asked.notified() => {
                    self.look_up().await?;
                    continue;
                }
                event = timeout_at(deadline, events.try_next()) => event.map_err(|_| Fault::Unreachable)??,
            };
            let (object, exists) = match event {
                None => return Ok(()),
                Some(WatchEvent::Error(status)) => return Err(Fault::Status(status.code)),
                Some(WatchEvent::Bookmark(bookmark)) => {
                    *version = bookmark.metadata.resource_version;
                    continue;
                }
                Some(WatchEvent::Added(object) | WatchEvent::Modified(object)) => (object, true),
                Some(WatchEvent::Deleted(object)) => (object, false),
            };
            *version = version_of(&object)?;
            let source = &self.source;
            self.link.with_board(|board| board.watched(source, |asked| asked.observe(source, &object, exists)));
        }
    }

    async fn look_up(&self) -> Result<(), Fault> {
        let sheet = self.sheet(Questions::unanswered);
        let reads: Vec<(Sheet, ListParams)> = if sheet.0.len() > MOST_LOOKUPS {
            vec![(sheet, ListParams::default())]
        } else {
            let alone = |(subject, asked): (String, _)| {
                let selector = self.source.select(&subject);
                (Sheet([(subject, asked)].into()), selector)
            };
            sheet.0.into_iter().map(alone).collect()
        };
        let sheets = try_join_all(reads.into_iter().map(|(sheet, selector)| self.read(sheet, selector))).await?;
        sheets.into_iter().for_each(|(sheet, _)| self.record(sheet));
        Ok(())
    }

    /// Fills in the sheet from a consistent list, and returns that list's resourceVersion.
    async fn read(&self, mut sheet: Sheet, selector: ListParams) -> Result<(Sheet, String), Fault> {
        let mut params = selector.limit(PAGE_SIZE);
        loop {
            let request = Request::new(self.source.path()).list(&params).map_err(kube::Error::BuildRequest)?;
            // Parsed here because the client logs a body that it cannot parse, and it might hold a Secret.
            let text = bounded(self.client.request_text(request)).await?;
            let page: Value = serde_json::from_str(&text).map_err(|_| Fault::Garbled)?;
            page["items"].as_array().into_iter().flatten().for_each(|object| sheet.fill_in(&self.source, object));
            params.continue_token = page["metadata"]["continue"].as_str().filter(|it| !it.is_empty()).map(Into::into);
            if params.continue_token.is_none() {
                let version = version_of(&page)?;
                let answers = sheet.0.values_mut().flat_map(|asked| asked.values_mut());
                answers.for_each(|answer| answer.read_at = version.parse().ok());
                return Ok((sheet, version));
            }
        }
    }

    async fn open(&self, version: &str) -> Result<Events, Fault> {
        let params = WatchParams::default().timeout(WATCH_SECONDS);
        let request = Request::new(self.source.path()).watch(&params, version).map_err(kube::Error::BuildRequest)?;
        Ok(bounded(self.client.request_events::<Value>(request)).await?.boxed())
    }

    fn sheet(&self, choose: fn(&Questions) -> Sheet) -> Sheet {
        self.link.with_board(|board| board.questions(&self.source).map(choose).unwrap_or_default())
    }

    fn record(&self, sheet: Sheet) {
        self.link.with_board(|board| board.watched(&self.source, |asked| asked.record(sheet)));
    }

    fn report(&self, fault: Fault) {
        let resource = &self.source.resource;
        let name = resource.qualified_name();
        let error = match fault {
            Fault::Status(403) => format!("the controller is forbidden to watch {name}; {}", resource.how_to_list()),
            Fault::Status(404) => format!("the cluster no longer has {name}; install its CRD"),
            fault => format!("cannot watch {name}: {fault}; retrying"),
        };
        self.link.with_board(|board| board.watched(&self.source, |asked| asked.fail(error)));
    }
}

fn version_of(object: &Value) -> Result<String, Fault> {
    let version = object["metadata"]["resourceVersion"].as_str().filter(|version| !version.is_empty());
    version.map(str::to_owned).ok_or(Fault::Garbled)
}
