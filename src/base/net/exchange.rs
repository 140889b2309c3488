//! One HTTP/1.1 request on one connection, driven by the caller's own future.
//!
//! Checks use this and not reqwest, whose code would count toward the supervisor's 10 MiB in every pod. They also need
//! a server that speaks first to get the same verdict every time.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Fuse};
use http::{HeaderMap, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::dial::Stream;
use super::error::Error;

/// The most bytes that are held at once, which is also the most that the headers may take.
const BUFFER_LIMIT: usize = 64 * 1024;

type Connection = Fuse<BoxFuture<'static, hyper::Result<()>>>;

/// An answer whose body has yet to be read.
pub struct Reply {
    response: Response<Incoming>,
    connection: Connection,
}

pub async fn send(stream: Stream, request: Request<Full<Bytes>>) -> Result<Reply, Error> {
    let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
        .max_buf_size(BUFFER_LIMIT)
        .title_case_headers(true)
        .allow_spaces_after_header_name_in_responses(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .handshake(TokioIo::new(SpeakFirst { stream, has_spoken: false, reader: None }))
        .await
        .map_err(|error| Error::http(&error))?;
    let mut connection = connection.with_upgrades().boxed().fuse();
    let response = drive(&mut connection, sender.send_request(request)).await.map_err(|error| Error::http(&error))?;
    Ok(Reply { response, connection })
}

impl Reply {
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub fn headers(&self) -> &HeaderMap {
        self.response.headers()
    }

    /// Reads until the body ends or `body` holds `limit` bytes. If cut short, `body` keeps what had arrived.
    pub async fn read(&mut self, body: &mut Vec<u8>, limit: usize) -> Result<(), Error> {
        while body.len() < limit {
            let Some(frame) = drive(&mut self.connection, self.response.body_mut().frame()).await else { break };
            let frame = frame.map_err(|error| Error::new("the answer was cut short", error))?;
            if let Some(data) = frame.data_ref() {
                body.extend_from_slice(&data[..data.len().min(limit - body.len())]);
            }
        }
        Ok(())
    }
}

/// Runs `work` and polls the connection meanwhile.
///
/// A connection that ends passes its error on to the request or the body, so its own result can be dropped.
async fn drive<T>(connection: &mut Connection, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    std::future::poll_fn(|context| {
        _ = connection.poll_unpin(context);
        work.as_mut().poll(context)
    })
    .await
}

/// Holds back reads until the request is on its way. Some servers answer as soon as they accept, and hyper would
/// take that for an error whenever the answer won the race.
struct SpeakFirst {
    stream: Stream,
    has_spoken: bool,
    reader: Option<Waker>,
}

impl AsyncRead for SpeakFirst {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if !self.has_spoken {
            self.reader = Some(context.waker().clone());
            return Poll::Pending;
        }
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for SpeakFirst {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write(context, bytes));
        self.has_spoken = true;
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
        Poll::Ready(written)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
