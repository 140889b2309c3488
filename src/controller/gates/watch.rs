//! One shared watch: list, then follow events, and look up the subjects of questions that come later.
//!
//! kube's own watcher would not do: it cannot read one object between events, and never says that it has recovered.

use std::time::Duration;

use kube::Client;
use kube::api::ListParams;
use tokio::time::{Instant, timeout_at};

use super::Link;
use super::jobs::Source;
use super::questions::{Object, Questions, Sheet};
use super::requests::{Backoff, Fault, REQUEST_TIMEOUT};
use crate::controller::runtime::watch::{Change, Collection, Events, Happening, Head, Ration};

/// The server ends each watch after this long. One that outlasts it by `SLACK` has been dropped in silence.
const WATCH_SECONDS: u32 = 30;
const SLACK: Duration = Duration::from_secs(5);
/// A watch that ends sooner than this is not renewed at once.
const SHORT_LIVED: Duration = Duration::from_secs(5);
/// With more subjects than this, one list is cheaper than a lookup for each.
const MOST_LOOKUPS: usize = 16;

struct Watch {
    collection: Collection,
    source: Source,
    link: Link,
}

pub async fn keep_watching(client: Client, ration: Ration, source: Source, link: Link) {
    let collection =
        Collection { client, path: source.path(), is_metadata_only: false, patience: REQUEST_TIMEOUT, ration };
    let watch = Watch { collection, source, link };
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
        let (sheet, version) = self.read(self.sheet(Questions::all)).await?;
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
                event = timeout_at(deadline, events.next()) => event.map_err(|_| Fault::Unreachable)??,
            };
            let Some(Change { happening, head, json }) = event else { return Ok(()) };
            version.clone_from(&head.resource_version);
            if happening != Happening::Bookmark {
                let (source, object, exists) =
                    (&self.source, Object::new(&head, &json), happening != Happening::Deleted);
                self.link.with_board(|board| board.watched(source, |asked| asked.observe(source, &object, exists)));
            }
        }
    }

    async fn look_up(&self) -> Result<(), Fault> {
        let sheet = self.sheet(Questions::unanswered);
        if !sheet.0.is_empty() {
            self.record(self.read(sheet).await?.0);
        }
        Ok(())
    }

    /// Fills in the sheet, and returns a resourceVersion that is no later than any of its answers.
    async fn read(&self, mut sheet: Sheet) -> Result<(Sheet, String), Fault> {
        if sheet.0.is_empty() || sheet.0.len() > MOST_LOOKUPS {
            let version = self.list(&mut sheet, &ListParams::default()).await?;
            return Ok((sheet, version));
        }
        let mut earliest = None;
        for (subject, asked) in std::mem::take(&mut sheet.0) {
            let (selector, mut alone) = (self.source.select(&subject), Sheet([(subject, asked)].into()));
            earliest.get_or_insert(self.list(&mut alone, &selector).await?);
            sheet.0.append(&mut alone.0);
        }
        Ok((sheet, earliest.unwrap_or_default()))
    }

    /// Fills in the sheet from a consistent list, and returns that list's resourceVersion.
    async fn list(&self, sheet: &mut Sheet, selector: &ListParams) -> Result<String, Fault> {
        let fill_in = |json: &[u8]| Head::of(json).map(|head| sheet.fill_in(&self.source, &Object::new(&head, json)));
        let version = self.collection.list(selector, fill_in).await?;
        let answers = sheet.0.values_mut().flat_map(|asked| asked.values_mut());
        answers.for_each(|answer| answer.read_at = version.parse().ok());
        Ok(version)
    }

    async fn open(&self, version: &str) -> Result<Events, Fault> {
        Ok(self.collection.watch(&ListParams::default(), version, WATCH_SECONDS).await?)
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
