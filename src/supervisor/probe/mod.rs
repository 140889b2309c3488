//! One try of a network check. When to try, and what a result leads to, is the lifecycle's business.
//!
//! A try ends by its timeout, holds a bounded amount of memory whatever the server sends, and shares nothing with
//! other tries. It spawns no task, so dropping it closes its socket. Proxy variables play no part.

mod grpc;
mod http;

use std::net::IpAddr;
use std::time::Duration;

use tokio::time::Instant;

use crate::base::net::{self, Protocol, Stream, Trust};
use crate::base::{Millis, excerpt};
use crate::protocol::{CHECK_OUTPUT_LIMIT, Endpoint, GrpcProbe, HttpProbe, ProbeFailure, ProbeResult, Tls};

// The larger tries are boxed, so that a check takes their room only while one runs.

pub async fn http(probe: &HttpProbe, own_address: IpAddr, timeout: Duration) -> ProbeResult {
    Box::pin(http::check(probe, &host(&probe.endpoint, own_address), Deadline::after(timeout))).await
}

pub async fn grpc(probe: &GrpcProbe, own_address: IpAddr, timeout: Duration) -> ProbeResult {
    Box::pin(grpc::check(probe, &host(&probe.endpoint, own_address), Deadline::after(timeout))).await
}

pub async fn tcp(endpoint: &Endpoint, own_address: IpAddr, timeout: Duration) -> ProbeResult {
    let host = host(endpoint, own_address);
    Deadline::after(timeout).limit("connecting", net::connect(&host, endpoint.port)).await.map(drop)
}

fn host(endpoint: &Endpoint, own_address: IpAddr) -> String {
    endpoint.host.as_ref().map_or_else(|| own_address.to_string(), |host| host.trim_matches(['[', ']']).to_owned())
}

async fn open(
    host: &str,
    port: u16,
    tls: Option<&Tls>,
    protocol: Protocol,
    deadline: Deadline,
) -> Result<Stream, ProbeFailure> {
    let stream = deadline.limit("connecting", net::connect(host, port)).await?;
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
struct Deadline {
    start: Instant,
    timeout: Duration,
}

impl Deadline {
    fn after(timeout: Duration) -> Self {
        Self { start: Instant::now(), timeout }
    }

    async fn limit<T, E>(self, step: &str, work: impl Future<Output = Result<T, E>>) -> Result<T, ProbeFailure>
    where
        E: Into<ProbeFailure>,
    {
        match tokio::time::timeout(self.timeout.saturating_sub(self.start.elapsed()), work).await {
            Ok(result) => result.map_err(Into::into),
            Err(_) => Err(failure(format!("timed out after {} {step}", Millis::from(self.timeout)), "")),
        }
    }
}

fn failure(reason: impl Into<String>, output: impl AsRef<[u8]>) -> ProbeFailure {
    ProbeFailure {
        reason: reason.into(),
        output: excerpt(&String::from_utf8_lossy(output.as_ref()), CHECK_OUTPUT_LIMIT),
    }
}

impl From<net::Error> for ProbeFailure {
    fn from(error: net::Error) -> Self {
        failure(error.reason, error.detail)
    }
}

#[cfg(test)]
mod tests;
