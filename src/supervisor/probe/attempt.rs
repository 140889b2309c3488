//! What the tries of every kind of check share: the time limit, the connection, and the form of a failure.

use std::time::Duration;

use tokio::time::Instant;

use crate::base::net::{self, Alpn, Stream, Trust};
use crate::base::{Millis, excerpt};
use crate::protocol::{CHECK_OUTPUT_LIMIT, ProbeFailure, Tls};

pub async fn connect(host: &str, port: u16, deadline: Deadline) -> Result<Stream, ProbeFailure> {
    // The connector's limit is the later one, so that a silent host always fails in the deadline's words.
    let timeout = deadline.timeout + Duration::from_millis(100);
    deadline.limit("connecting", net::connect(host, port, timeout)).await
}

/// Connects, and shakes hands if there are `tls` settings.
pub async fn open(
    host: &str,
    port: u16,
    tls: Option<&Tls>,
    protocol: Alpn,
    deadline: Deadline,
) -> Result<Stream, ProbeFailure> {
    let stream = connect(host, port, deadline).await?;
    let Some(tls) = tls else { return Ok(stream) };
    let trust = match &tls.ca {
        _ if tls.skip_verify => Trust::anyone(),
        Some(pem) => Trust::only(net::certificates(pem.as_bytes()))?,
        None => Trust::public()?,
    };
    let name = tls.server_name.as_deref().unwrap_or(host);
    deadline.limit("in the TLS handshake", trust.secure(stream, name, protocol)).await
}

/// The one time limit that all the steps of a try share.
#[derive(Clone, Copy)]
pub struct Deadline {
    start: Instant,
    timeout: Duration,
}

impl Deadline {
    pub fn after(timeout: Duration) -> Self {
        Self { start: Instant::now(), timeout }
    }

    /// Runs `work` in the time that is left. `step` names it in the failure.
    pub async fn limit<T, E>(self, step: &str, work: impl Future<Output = Result<T, E>>) -> Result<T, ProbeFailure>
    where
        E: Into<ProbeFailure>,
    {
        match tokio::time::timeout(self.timeout.saturating_sub(self.start.elapsed()), work).await {
            Ok(result) => result.map_err(Into::into),
            Err(_) => Err(failure(format!("timed out after {} {step}", Millis::from(self.timeout)), "")),
        }
    }
}

pub fn failure(reason: impl Into<String>, output: impl AsRef<[u8]>) -> ProbeFailure {
    ProbeFailure::new(reason, excerpt(&String::from_utf8_lossy(output.as_ref()), CHECK_OUTPUT_LIMIT))
}

impl From<net::Error> for ProbeFailure {
    fn from(error: net::Error) -> Self {
        failure(error.reason, error.detail)
    }
}
