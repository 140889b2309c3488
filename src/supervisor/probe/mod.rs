//! One try of a network check. When to try, and what a result leads to, is the lifecycle's business.
//!
//! A try ends by its timeout, holds a bounded amount of memory whatever the server sends, and shares nothing with
//! other tries. It spawns no task, so dropping it closes its socket. Proxy variables play no part.

mod attempt;
mod grpc;
mod http;
mod http2;

use std::net::IpAddr;
use std::time::Duration;

use self::attempt::Deadline;
use crate::protocol::{Endpoint, GrpcProbe, HttpProbe, ProbeResult};

// The larger tries are boxed, so that a check takes their room only while one runs.

pub async fn http(probe: &HttpProbe, own_address: IpAddr, timeout: Duration) -> ProbeResult {
    Box::pin(http::check(probe, &host(&probe.endpoint, own_address), Deadline::after(timeout))).await
}

pub async fn grpc(probe: &GrpcProbe, own_address: IpAddr, timeout: Duration) -> ProbeResult {
    Box::pin(grpc::check(probe, &host(&probe.endpoint, own_address), Deadline::after(timeout))).await
}

pub async fn tcp(endpoint: &Endpoint, own_address: IpAddr, timeout: Duration) -> ProbeResult {
    attempt::connect(&host(endpoint, own_address), endpoint.port, Deadline::after(timeout)).await.map(drop)
}

fn host(endpoint: &Endpoint, own_address: IpAddr) -> String {
    endpoint.host.as_ref().map_or_else(|| own_address.to_string(), |host| host.trim_matches(['[', ']']).to_owned())
}

#[cfg(test)]
mod tests;
