//! `/healthz`, `/readyz` and `/metrics`.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use http::{Response, StatusCode, header};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use nix::sys::socket::{setsockopt, sockopt};
use tokio::net::{TcpListener, TcpSocket};

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// What the endpoints tell of.
pub trait Endpoints: Send + Sync + 'static {
    fn is_ready(&self) -> bool;

    fn metrics(&self) -> String;
}

/// `[::]` means every address of both families, or of IPv4 on a host that has IPv6 turned off.
pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    listen_with(address, bind)
}

fn listen_with<T>(address: SocketAddr, bind: fn(SocketAddr) -> io::Result<T>) -> io::Result<T> {
    bind(address).or_else(|error| {
        let may_lack_ipv6 = address.ip() == Ipv6Addr::UNSPECIFIED && error.kind() != io::ErrorKind::AddrInUse;
        if may_lack_ipv6 { bind((Ipv4Addr::UNSPECIFIED, address.port()).into()) } else { Err(error) }
    })
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv6() { TcpSocket::new_v6() } else { TcpSocket::new_v4() }?;
    if address.is_ipv6() {
        // The default is the host's to choose.
        setsockopt(&socket, sockopt::Ipv6V6Only, &false)?;
    }
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(1024)
}

pub async fn serve(listener: TcpListener, endpoints: Arc<dyn Endpoints>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let endpoints = endpoints.clone();
        let service = service_fn(move |request: http::Request<_>| {
            std::future::ready(Ok::<_, Infallible>(answer(request.uri().path(), &*endpoints)))
        });
        let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        tokio::spawn(tokio::time::timeout(Duration::from_secs(30), connection));
    }
}

fn answer(path: &str, endpoints: &dyn Endpoints) -> Response<String> {
    let (status, kind, body) = match path {
        "/readyz" if !endpoints.is_ready() => (StatusCode::SERVICE_UNAVAILABLE, "text/plain", "not yet\n".into()),
        "/healthz" | "/readyz" => (StatusCode::OK, "text/plain", "ok\n".into()),
        "/metrics" => (StatusCode::OK, OPENMETRICS, endpoints.metrics()),
        _ => (StatusCode::NOT_FOUND, "text/plain", "try /healthz, /readyz or /metrics\n".into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(kind));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_wildcard_of_ipv6_takes_ipv4_too() {
        let listener = listen("[::]:0".parse().unwrap()).unwrap();
        tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, listener.local_addr().unwrap().port())).await.unwrap();
    }

    #[test]
    fn without_ipv6_only_the_wildcard_falls_back_to_ipv4() {
        let bind = |address: SocketAddr| {
            if address.is_ipv4() { Ok(address.to_string()) } else { Err(nix::Error::EAFNOSUPPORT.into()) }
        };
        assert_eq!(listen_with("[::]:8080".parse().unwrap(), bind).unwrap(), "0.0.0.0:8080");
        assert!(listen_with("[::1]:8080".parse().unwrap(), bind).is_err());
    }
}
