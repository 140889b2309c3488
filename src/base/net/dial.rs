//! TCP connections, made by hyper-util's connector from the addresses that [`dns`] finds.

use std::convert::Infallible;
use std::error::Error as _;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use hyper_util::client::legacy::connect::HttpConnector;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tower::{ServiceExt, service_fn};

use super::dns;
use super::error::Error;
use super::url::authority;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// A connection, with or without TLS.
pub type Stream = Box<dyn Duplex>;

/// Connects to the first address of `host` that answers. The addresses of one family share `timeout` between them.
pub async fn connect(host: &str, port: u16, timeout: Duration) -> Result<Stream, Error> {
    let addresses = dns::resolve(host).await?.into_iter().map(|address| SocketAddr::new(address, port));
    match first_to_answer(addresses.collect(), timeout).await {
        Ok(stream) => Ok(Box::new(stream)),
        Err(error) => Err(Error::cannot_connect(&authority(host, port), &error)),
    }
}

async fn first_to_answer(addresses: Vec<SocketAddr>, timeout: Duration) -> io::Result<TcpStream> {
    let resolver = service_fn(move |_| std::future::ready(Ok::<_, Infallible>(addresses.clone().into_iter())));
    let mut connector = HttpConnector::new_with_resolver(resolver);
    connector.set_nodelay(true);
    connector.set_connect_timeout(Some(timeout));
    let stream = match connector.oneshot(http::Uri::from_static("http://resolved")).await {
        Ok(stream) => stream.into_inner(),
        Err(error) => {
            let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
            return Err(
                cause.map_or(io::ErrorKind::Other.into(), |cause| io::Error::new(cause.kind(), cause.to_string()))
            );
        }
    };
    // Dialling a closed local port often enough ends with the kernel choosing it as the source, and that succeeds.
    if stream.peer_addr().ok() == Some(stream.local_addr()?) {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    Ok(stream)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::net::{ClosedPort, LOOPBACK};

    #[tokio::test]
    async fn an_address_that_refuses_gives_way_to_the_next() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let closed = ClosedPort::new();
        let addresses = [SocketAddr::new(LOOPBACK, closed.port()), listener.local_addr().unwrap()];
        let stream = first_to_answer(addresses.into(), Duration::from_secs(60)).await.unwrap();
        assert_eq!(stream.peer_addr().unwrap(), addresses[1]);
    }
}
