//! One shared watch: list, then follow events, and look up the subjects of queries that come later.
//!
//! kube's own watcher would not do: it cannot read one object between events, and never says that it has recovered.

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use kube::api::ListParams;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::index::IndexAccess;
use super::jobs::WatchScope;
use super::queries::{QueryResults, RawObject, WatchQueries};
use super::requests::{REQUEST_TIMEOUT, RequestError, Retries};
use crate::controller::runtime::watch::{Change, ChangeType, Collection, Events, Head, LargeReads};

/// The server ends each watch after this long. One that outlasts it by `SLACK` has been dropped in silence.
const WATCH_SECONDS: u32 = 30;
const SLACK: Duration = Duration::from_secs(5);
/// A watch that ends sooner than this is not renewed at once.
const SHORT_LIVED: Duration = Duration::from_secs(5);
/// With more subjects than this, one list is cheaper than a lookup for each.
const MOST_LOOKUPS: usize = 16;

struct Watch<I> {
    collection: Collection,
    scope: WatchScope,
    new_queries: Arc<Notify>,
    handle: I,
}

pub async fn keep_watching(
    client: Client,
    large_reads: LargeReads,
    scope: WatchScope,
    new_queries: Arc<Notify>,
    handle: impl IndexAccess,
) {
    let collection =
        Collection { client, path: scope.path(), is_metadata_only: false, timeout: REQUEST_TIMEOUT, large_reads };
    let watch = Watch { collection, scope, new_queries, handle };
    let mut retries = Retries::default();
    loop {
        match watch.sync().await {
            Ok((events, version)) => {
                let error = watch.follow(events, version, &mut retries).await;
                // An expired resourceVersion is routine, so gates hear of an error only if the next sync fails.
                tracing::debug!(path = watch.scope.path(), fault = %error, "a gate's watch must sync again");
            }
            Err(error) => watch.report(error),
        }
        retries.wait().await;
    }
}

impl<I: IndexAccess> Watch<I> {
    /// Reads every subject and opens the watch. Results are recorded last, so that a watch that cannot start shows a
    /// steady error.
    async fn sync(&self) -> Result<(Events, String), RequestError> {
        let (results, version) = self.read(self.empty_results(WatchQueries::all)).await?;
        let events = self.open(&version).await?;
        self.record(results);
        Ok((events, version))
    }

    /// Handles events, and renews the watch whenever it ends, until something fails.
    async fn follow(&self, mut events: Events, mut version: String, retries: &mut Retries) -> RequestError {
        loop {
            let began = Instant::now();
            let ending = self.drain(&mut events, &mut version).await;
            if began.elapsed() >= SHORT_LIVED {
                *retries = Retries::default();
            } else if ending.is_ok() {
                retries.wait().await;
            }
            if let Err(error) = ending {
                return error;
            }
            match self.open(&version).await {
                Ok(renewed) => events = renewed,
                Err(error) => return error,
            }
        }
    }

    /// Handles events until the server ends the stream. No event is handled during a lookup, so none is missed.
    async fn drain(&self, events: &mut Events, version: &mut String) -> Result<(), RequestError> {
        let deadline = Instant::now() + Duration::from_secs(WATCH_SECONDS.into()) + SLACK;
        loop {
            let event = tokio::select! {
                () = self.new_queries.notified() => {
                    self.look_up().await?;
                    continue;
                }
                event = timeout_at(deadline, events.next()) => event.map_err(|_| RequestError::Unreachable)??,
            };
            let Some(Change { change_type, head, json }) = event else { return Ok(()) };
            version.clone_from(&head.resource_version);
            if change_type != ChangeType::Bookmark {
                let (scope, object) = (&self.scope, RawObject::new(&head, &json));
                self.handle.with_index(|index| {
                    index.update_watch(scope, |queries| queries.observe(scope, &object, change_type))
                });
            }
        }
    }

    async fn look_up(&self) -> Result<(), RequestError> {
        let results = self.empty_results(WatchQueries::unanswered);
        if !results.0.is_empty() {
            self.record(self.read(results).await?.0);
        }
        Ok(())
    }

    /// Fills in the results, and returns a resourceVersion that is no later than any of them.
    async fn read(&self, mut results: QueryResults) -> Result<(QueryResults, String), RequestError> {
        if results.0.is_empty() || results.0.len() > MOST_LOOKUPS {
            let version = self.list(&mut results, &ListParams::default()).await?;
            return Ok((results, version));
        }
        let mut earliest = None;
        for (subject, by_until) in std::mem::take(&mut results.0) {
            let (selector, mut alone) = (self.scope.select(&subject), QueryResults([(subject, by_until)].into()));
            earliest.get_or_insert(self.list(&mut alone, &selector).await?);
            results.0.append(&mut alone.0);
        }
        Ok((results, earliest.unwrap_or_default()))
    }

    /// Fills in the results from a consistent list, and returns that list's resourceVersion.
    async fn list(&self, results: &mut QueryResults, selector: &ListParams) -> Result<String, RequestError> {
        let fill_in =
            |json: &[u8]| Head::of(json).map(|head| results.fill_in(&self.scope, &RawObject::new(&head, json)));
        let version = self.collection.list(selector, fill_in).await?;
        for result in results.0.values_mut().flat_map(|by_until| by_until.values_mut()) {
            result.read_at = version.parse().ok();
        }
        Ok(version)
    }

    async fn open(&self, version: &str) -> Result<Events, RequestError> {
        Ok(self.collection.watch(&ListParams::default(), version, WATCH_SECONDS).await?)
    }

    fn empty_results(&self, choose: fn(&WatchQueries) -> QueryResults) -> QueryResults {
        self.handle.with_index(|index| index.queries(&self.scope).map(choose).unwrap_or_default())
    }

    fn record(&self, results: QueryResults) {
        self.handle.with_index(|index| index.update_watch(&self.scope, |queries| queries.record(results)));
    }

    fn report(&self, error: RequestError) {
        let resource = &self.scope.resource;
        let name = resource.qualified_name();
        let error = match error {
            RequestError::Status(403) => {
                format!("the controller is forbidden to watch {name}; {}", resource.how_to_list())
            }
            RequestError::Status(404) => format!("the cluster no longer has {name}; install its CRD"),
            error => format!("cannot watch {name}: {error}; retrying"),
        };
        self.handle.with_index(|index| index.update_watch(&self.scope, |queries| queries.fail(error)));
    }
}
