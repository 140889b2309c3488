//! What a pod does after a request has failed. Thousands of pods may fail at once, and must not come back at once.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{Request, StatusCode};
use kube::client::Body;
use kube::core::Status;
use kube::core::response::StatusDetails;

/// The longest `Retry-After` that is honoured in full.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

/// What a failure says about the next try.
#[derive(Clone, Copy, Default)]
pub struct Advice {
    /// The server is well and said no. A new connection would cost it a TLS handshake, and get the same answer.
    pub keep_connection: bool,
    pub retry_after: Option<Duration>,
}

impl Advice {
    pub fn of(error: &anyhow::Error) -> Self {
        let Some(kube::Error::Api(status)) = error.chain().find_map(|cause| cause.downcast_ref()) else {
            return Self::default();
        };
        let seconds = status.details.as_ref().map(|details| details.retry_after_seconds).filter(|it| *it > 0);
        Self {
            // After a 401 a new client reads the token again, and after a 5xx it may reach another server.
            keep_connection: (402..500).contains(&status.code),
            retry_after: seconds.map(|seconds| Duration::from_secs(seconds.into()).min(LONGEST_RETRY_AFTER)),
        }
    }

    /// At least as long as the server asked for, or nothing if it did not ask.
    pub fn wait(&self) -> Duration {
        self.retry_after.map_or(Duration::ZERO, |asked| asked / 2 + jittered(asked))
    }
}

/// Between half of `span` and all of it.
pub fn jittered(span: Duration) -> Duration {
    let chance = RandomState::new().hash_one(()) % 1000;
    span / 2 + span / 2000 * chance as u32
}

/// A client whose errors carry the `Retry-After` header. kube drops it, and a throttled request's body is plain text.
pub fn with_retry_after(client: kube::Client) -> kube::Client {
    let namespace = client.default_namespace().to_owned();
    let service = tower::service_fn(move |request: Request<Body>| {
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
    kube::Client::new(service, namespace)
}
