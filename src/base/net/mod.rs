//! Connections for one request each: what checks and registry look-ups have in common.
//!
//! Nothing here has a time limit or spawns a task. The caller sets the limit, and dropping a future closes its socket.

mod dns;
mod exchange;
#[cfg(test)]
pub mod testing;
mod tls;
mod url;

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

pub use dns::use_built_in_resolver;
pub use exchange::{Reply, send, tunnel};
pub use tls::{NOT_TLS, Protocol, Trust, certificates};
pub use url::{Url, authority, percent_encode};

pub const USER_AGENT: &str = concat!("cadenza/", env!("CARGO_PKG_VERSION"));

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// A connection, with or without TLS.
pub type Stream = Box<dyn Duplex>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Error {
    /// The same words every time for the same fault.
    pub reason: String,
    /// What the library or the system said, which may vary.
    pub detail: String,
}

impl Error {
    pub fn new(reason: impl Into<String>, detail: impl ToString) -> Self {
        Self { reason: reason.into(), detail: detail.to_string() }
    }

    /// Whether a close shows as an end of file, a reset or a broken pipe is a race, so all have one reason.
    pub fn closed(detail: impl ToString) -> Self {
        Self::new("the server closed the connection without an answer", detail)
    }
}

/// Connects to the first address of `host` that answers.
pub async fn connect(host: &str, port: u16) -> Result<Stream, Error> {
    let addresses = dns::resolve(host).await?.into_iter().map(|address| SocketAddr::new(address, port));
    match first_to_answer(addresses).await {
        Ok(stream) => Ok(Box::new(stream)),
        Err(error) => Err(Error::new(format!("cannot connect to {}: {}", authority(host, port), error.kind()), error)),
    }
}

async fn first_to_answer(mut addresses: impl ExactSizeIterator<Item = SocketAddr>) -> io::Result<TcpStream> {
    /// How long a silent address has to itself before the next one is tried beside it.
    const HEAD_START: Duration = Duration::from_millis(250);
    let mut attempts = FuturesUnordered::new();
    let mut failure = None;
    loop {
        attempts.extend(addresses.next().map(dial));
        tokio::select! {
            attempt = attempts.next() => match attempt {
                Some(Ok(stream)) => return Ok(stream),
                Some(Err(error)) => failure = failure.or(Some(error)),
                None => return Err(failure.unwrap_or_else(|| io::ErrorKind::AddrNotAvailable.into())),
            },
            () = tokio::time::sleep(HEAD_START), if addresses.len() > 0 => {}
        }
    }
}

async fn dial(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address).await?;
    // Dialling a closed local port often enough ends with the kernel choosing it as the source, and that succeeds.
    if stream.local_addr()? == address {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    stream.set_nodelay(true)?;
    Ok(stream)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_address_that_refuses_gives_way_to_the_next() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let closed = testing::ClosedPort::new();
        let addresses = [SocketAddr::new(testing::LOOPBACK, closed.port()), listener.local_addr().unwrap()];
        let stream = first_to_answer(addresses.into_iter()).await.unwrap();
        assert_eq!(stream.peer_addr().unwrap(), addresses[1]);
    }
}
