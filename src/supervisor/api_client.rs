//! The pod's traffic with the API server: the I/O of the [`LeaseWriter`] and the [`DirectiveReader`].

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};
use http::StatusCode;
use http::header::RETRY_AFTER;
use kube::Client;
use kube::api::{Api, ObjectMeta};
use kube::client::Body;
use kube::core::Status;
use kube::core::response::StatusDetails;
use kube::runtime::{WatchStreamExt, watcher};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::directive_reader::DirectiveReader;
use super::lease_writer::{AttemptId, Connection, LeaseOutput, LeaseWriter};
use super::machine::Input;
use super::retry::{WatchBackoff, keeps_connection};
use crate::base::{clock, rest};
use crate::protocol::Report;

/// Makes a client that has connections of its own.
pub type Connect = Box<dyn Fn() -> BoxFuture<'static, anyhow::Result<Client>> + Send + Sync>;

/// Connects to the pod's own cluster, with a client that makes no retries behind our back.
pub fn in_cluster() -> Connect {
    Box::new(|| {
        Box::pin(async {
            let mut config = kube::Config::infer().await?;
            config.default_retry = false;
            Ok(with_retry_after(config.try_into()?))
        })
    })
}

pub fn random_seed() -> u64 {
    RandomState::new().hash_one(())
}

/// A request in flight. It gives its client back, if it could make one.
type Exchange = BoxFuture<'static, (Option<Client>, rest::Response)>;

/// Drives `writer` until it is done. Each of `reports` says whether the Lease needs renewals too.
pub async fn write_lease(
    mut writer: LeaseWriter,
    connect: Connect,
    mut reports: UnboundedReceiver<(Arc<Report>, bool)>,
    supervisor: UnboundedSender<Input>,
) {
    let mut in_flight: Vec<(AttemptId, Exchange)> = Vec::new();
    let mut idle_clients = BTreeMap::new();
    loop {
        while let Some(output) = writer.poll_output(clock::now()) {
            match output {
                LeaseOutput::Send { attempt, connection, request } => {
                    let kept = match connection {
                        Connection::KeptFrom(earlier) => idle_clients.remove(&earlier),
                        Connection::Fresh => None,
                    };
                    let client = kept.map_or_else(&connect, |client| async { Ok(client) }.boxed());
                    in_flight.push((attempt, exchange(client, request).boxed()));
                }
                LeaseOutput::Abandon(attempt) => {
                    in_flight.retain(|(other, _)| *other != attempt);
                    idle_clients.remove(&attempt);
                }
                LeaseOutput::Notify(input) => drop(supervisor.send(input)),
                LeaseOutput::Done => return,
            }
        }
        tokio::select! {
            biased;
            report = reports.recv(), if !writer.is_closed() => match report {
                Some((report, wants_renewals)) => writer.publish(report, wants_renewals),
                None => writer.close(clock::now()),
            },
            (attempt, (client, response)) = first_to_end(&mut in_flight) => {
                if let Some(client) = client {
                    idle_clients.insert(attempt, client);
                }
                writer.handle_response(attempt, response, clock::now());
            }
            () = clock::sleep_until(writer.poll_timeout()) => {}
        }
    }
}

async fn exchange(
    client: BoxFuture<'static, anyhow::Result<Client>>,
    request: rest::Request,
) -> (Option<Client>, rest::Response) {
    match client.await {
        Ok(client) => {
            // The writer says when to give up.
            let response = rest::send(&client, request, Duration::MAX).await;
            (Some(client), response)
        }
        Err(error) => (None, Err(rest::Error::other(format!("{error:#}")))),
    }
}

/// Waits for one of the exchanges to end, and removes it.
async fn first_to_end(in_flight: &mut Vec<(AttemptId, Exchange)>) -> (AttemptId, (Option<Client>, rest::Response)) {
    poll_fn(|context| {
        for index in 0..in_flight.len() {
            if let Poll::Ready(result) = in_flight[index].1.poll_unpin(context) {
                return Poll::Ready((in_flight.remove(index).0, result));
            }
        }
        Poll::Pending
    })
    .await
}

/// As much of an Allocation as a pod reads. The rest takes no memory.
#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = crate::api::Allocation)]
struct WatchedAllocation {
    metadata: ObjectMeta,
    status: Option<WatchedStatus>,
}

#[derive(Clone, Debug, Deserialize)]
struct WatchedStatus {
    /// The directive, in any shape, since a later controller may have written it.
    #[serde(default)]
    directive: Value,
}

/// Watches `allocation` for ever, and hands its directives to the supervisor.
pub async fn watch_directives(
    allocation: rest::Key,
    mut reader: DirectiveReader,
    connect: Connect,
    supervisor: UnboundedSender<Input>,
) {
    let (mut kept, mut backoff) = (None, WatchBackoff::new(random_seed()));
    loop {
        let began_at = clock::moment();
        let watch = async {
            let client = match &kept {
                Some(client) => client,
                None => kept.insert(connect().await?),
            };
            watch_once(client.clone(), &allocation, &mut reader, &supervisor).await
        };
        let error = match watch.await {
            Ok(()) => rest::Error::other("the watch ended"),
            Err(error) => watch_error(&error),
        };
        if !keeps_connection(&error) {
            kept = None;
        }
        tokio::time::sleep(backoff.pause(clock::moment().since(began_at), &error)).await;
    }
}

async fn watch_once(
    client: Client,
    allocation: &rest::Key,
    reader: &mut DirectiveReader,
    supervisor: &UnboundedSender<Input>,
) -> anyhow::Result<()> {
    let api: Api<WatchedAllocation> = Api::namespaced(client, &allocation.namespace);
    // A short timeout bounds how long a connection that has silently died can keep a directive from us.
    let config = watcher::Config::default().fields(&format!("metadata.name={}", allocation.name)).timeout(60);
    let mut allocations = pin!(watcher(api, config).applied_objects());
    while let Some(allocation) = allocations.try_next().await? {
        let Some(status) = allocation.status else { continue };
        if let Some(directive) = reader.read(&Value::from_iter([("directive", status.directive)])) {
            supervisor.send(Input::Directive(directive))?;
        }
    }
    Ok(())
}

/// The whole text of `error`, with the code and the `Retry-After` of the server's answer if that is its cause.
fn watch_error(error: &anyhow::Error) -> rest::Error {
    let message = format!("{error:#}");
    match error.chain().find_map(|cause| cause.downcast_ref()) {
        Some(kube::Error::Api(status)) => rest::Error { message, ..kube::Error::Api(status.clone()).into() },
        _ => rest::Error::other(message),
    }
}

/// A client whose errors carry the `Retry-After` header. kube drops it, and a throttled request's body is plain text.
pub fn with_retry_after(client: Client) -> Client {
    let namespace = client.default_namespace().to_owned();
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let client = client.clone();
        async move {
            let response = client.send(request).await?;
            let code = response.status();
            let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            let is_refusal = code == StatusCode::TOO_MANY_REQUESTS || code.is_server_error();
            let Some(retry_after_seconds) = seconds.filter(|_| is_refusal) else { return Ok(response) };
            // A connection can be used again only once the answer has been read.
            response.into_body().collect_bytes().await?;
            let (name, group, kind, uid, causes) = Default::default();
            let details = StatusDetails { name, group, kind, uid, causes, retry_after_seconds };
            let status = Status::failure(&format!("{code}; retry after {retry_after_seconds}s"), "RetryAfter");
            Err(kube::Error::Api(status.with_code(code.as_u16()).with_details(details).boxed()))
        }
    });
    Client::new(service, namespace)
}
