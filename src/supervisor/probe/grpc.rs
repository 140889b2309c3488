//! A gRPC check calls `grpc.health.v1.Health/Check` and passes on SERVING.
//!
//! The request and the answer have one field each, so they are encoded here by hand. tonic's code would count toward
//! the supervisor's 10 MiB in every pod.

use bytes::Bytes;
use http::{HeaderMap, Request, StatusCode, header};

use super::attempt::{Deadline, failure, open};
use crate::base::net::{self, Alpn, Stream};
use crate::protocol::{GrpcProbe, ProbeFailure, ProbeResult};

/// The most bytes of an answer's message, and of its headers.
const ANSWER_LIMIT: u32 = 16 * 1024;

pub async fn check(probe: &GrpcProbe, host: &str, deadline: Deadline) -> ProbeResult {
    let (port, tls) = (probe.endpoint.port, probe.tls.as_ref());
    let scheme = if tls.is_some() { "https" } else { "http" };
    let authority = net::authority(tls.and_then(|tls| tls.server_name.as_deref()).unwrap_or(host), port);
    let request = Request::post(format!("{scheme}://{authority}/grpc.health.v1.Health/Check"))
        .header(header::CONTENT_TYPE, "application/grpc")
        .header(header::TE, "trailers")
        .header(header::USER_AGENT, net::USER_AGENT)
        .body(())
        .map_err(|error| failure("the host is not valid", error.to_string()))?;
    let stream = open(host, port, tls, Alpn::Http2, deadline).await?;
    deadline.limit("waiting for an answer", call(stream, request, &probe.service)).await
}

async fn call(stream: Stream, request: Request<()>, service: &str) -> ProbeResult {
    let mut settings = h2::client::Builder::new();
    settings.enable_push(false).max_header_list_size(ANSWER_LIMIT);
    let (mut sender, connection) = settings.handshake(stream).await.map_err(broken)?;
    let (answer, mut upload) = sender.send_request(request, false).map_err(broken)?;
    upload.send_data(encode(service), true).map_err(broken)?;
    let mut verdict = std::pin::pin!(judge(answer));
    tokio::select! {
        verdict = &mut verdict => return verdict,
        _ = connection => {}
    }
    // The connection is gone, so what it had received is all that there is.
    verdict.await
}

async fn judge(answer: h2::client::ResponseFuture) -> ProbeResult {
    let (head, mut body) = answer.await.map_err(broken)?.into_parts();
    if head.status != StatusCode::OK {
        return Err(failure(format!("HTTP {} in place of a gRPC answer", head.status.as_u16()), ""));
    }
    let mut message = Vec::new();
    while let Some(data) = body.data().await {
        message.extend(data.map_err(broken)?);
        if message.len() > ANSWER_LIMIT as usize {
            return Err(failure("the gRPC answer is too large", ""));
        }
    }
    // A call that fails at once has its status in the headers.
    call_status(&body.trailers().await.map_err(broken)?.unwrap_or(head.headers))?;
    match serving_status(&message) {
        Some(1) => Ok(()),
        Some(2) => Err(failure("gRPC health is NOT_SERVING", "")),
        Some(3) => Err(failure("gRPC health is SERVICE_UNKNOWN", "")),
        Some(_) => Err(failure("gRPC health is UNKNOWN", "")),
        None => Err(failure("the answer is not a gRPC health status", message)),
    }
}

fn call_status(headers: &HeaderMap) -> ProbeResult {
    let code = headers.get("grpc-status").and_then(|code| code.to_str().ok()?.parse::<u8>().ok());
    let reason = match code {
        Some(0) => return Ok(()),
        Some(5) => "the gRPC server does not know the service".into(),
        Some(12) => "the gRPC server has no health service".into(),
        Some(code) => format!("gRPC status {code}"),
        None => "the answer has no gRPC status".into(),
    };
    Err(failure(reason, headers.get("grpc-message").map_or(&[][..], |message| message.as_bytes())))
}

/// The failure for any HTTP/2 error. A server that speaks something else may reset, close or send nonsense, in any
/// order, so all have one reason.
fn broken(error: h2::Error) -> ProbeFailure {
    failure("the server gave no gRPC answer", error.to_string())
}

/// A frame that holds `HealthCheckRequest { string service = 1; }`.
fn encode(service: &str) -> Bytes {
    let mut message = Vec::new();
    if !service.is_empty() {
        message.push(0x0a);
        let mut length = service.len();
        while length >= 0x80 {
            message.push(length as u8 | 0x80);
            length >>= 7;
        }
        message.push(length as u8);
        message.extend(service.as_bytes());
    }
    [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat().into()
}

/// Reads a frame that holds `HealthCheckResponse { ServingStatus status = 1; }`, skipping any other field.
fn serving_status(frame: &[u8]) -> Option<u64> {
    let (length, rest) = frame.strip_prefix(&[0])?.split_first_chunk()?;
    let mut message = rest.get(..u32::from_be_bytes(*length) as usize)?;
    let mut status = 0;
    while !message.is_empty() {
        let tag = varint(&mut message)?;
        let skip = match tag & 7 {
            0 => {
                let value = varint(&mut message)?;
                status = if tag >> 3 == 1 { value } else { status };
                0
            }
            1 => 8,
            2 => varint(&mut message)?.try_into().ok()?,
            5 => 4,
            _ => return None,
        };
        message = message.get(skip..)?;
    }
    Some(status)
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(value);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_service_name_gets_a_length_of_two_bytes() {
        assert_eq!(encode(""), [0, 0, 0, 0, 0][..]);
        assert_eq!(encode(&"a".repeat(300))[..9], [0, 0, 0, 1, 47, 0x0a, 0xac, 0x02, b'a']);
    }

    #[test]
    fn unknown_fields_are_skipped_and_broken_frames_refused() {
        assert_eq!(serving_status(&[0, 0, 0, 0, 0]), Some(0));
        assert_eq!(serving_status(&[0, 0, 0, 0, 8, 0x12, 2, 8, 2, 8, 1, 0x18, 2]), Some(1));
        for frame in [&[][..], &[1, 0, 0, 0, 2, 8, 1], &[0, 0, 0, 0, 3, 8, 1], &[0, 0, 0, 0, 2, 0x12, 9]] {
            assert_eq!(serving_status(frame), None, "{frame:?}");
        }
    }
}
