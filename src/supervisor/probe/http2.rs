//! One request over HTTP/2 in plain text, for a probe or a hook with `protocol: HTTP2`.

use http::{Request, StatusCode};

use super::attempt::failure;
use crate::base::net::Stream;
use crate::protocol::ProbeFailure;

const HEADER_LIMIT: u32 = 64 * 1024;

/// The status of the answer. Its body is not read.
pub async fn status(stream: Stream, request: Request<()>) -> Result<StatusCode, ProbeFailure> {
    let broken = |error: h2::Error| failure("the server gave no HTTP/2 answer", error.to_string());
    let mut settings = h2::client::Builder::new();
    settings.enable_push(false).max_header_list_size(HEADER_LIMIT);
    let (mut sender, connection) = settings.handshake::<_, bytes::Bytes>(stream).await.map_err(broken)?;
    let (mut answer, _) = sender.send_request(request, true).map_err(broken)?;
    let answer = tokio::select! {
        answer = &mut answer => answer,
        // What the connection had received is then all that there is.
        _ = connection => answer.await,
    };
    Ok(answer.map_err(broken)?.status())
}
