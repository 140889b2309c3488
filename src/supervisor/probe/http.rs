//! An HTTP check passes on a status below 400, once the start of the body has arrived.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, header};
use http_body_util::Full;

use super::{Deadline, failure, open};
use crate::base::net::{self, Protocol, Reply, Url};
use crate::protocol::{HttpProbe, ProbeFailure, ProbeResult, Tls};

const REDIRECT_LIMIT: usize = 10;

/// How much of a body is waited for. The rest is never read.
const BODY_LIMIT: usize = 3072;

pub async fn check(probe: &HttpProbe, host: &str, deadline: Deadline) -> ProbeResult {
    let mut url = Url::new(probe.tls.is_some(), host, probe.endpoint.port, &probe.path);
    let mut method: Method = probe.method.parse().map_err(|_| failure("the method is not valid", &probe.method))?;
    let mut headers = headers(probe)?;
    let mut body = probe.body.as_str();
    let verified = Tls::default();
    for _ in 0..REDIRECT_LIMIT {
        let request = request(&method, &url, &headers, body)?;
        let tls = url.secure.then(|| probe.tls.as_ref().unwrap_or(&verified));
        let stream = open(host, url.port, tls, Protocol::Http1, deadline).await?;
        let reply = deadline.limit("waiting for an answer", net::send(stream, request)).await?;
        let Some(next) = redirect(&reply, &url) else { return judge(reply, deadline).await };
        url = next;
        body = "";
        headers.remove(header::CONTENT_LENGTH);
        if method != Method::HEAD {
            method = Method::GET;
        }
    }
    Err(failure(format!("stopped after {REDIRECT_LIMIT} redirects"), url.target))
}

/// Where to go next. Any other redirect is an answer like the rest, and so passes.
fn redirect(reply: &Reply, url: &Url) -> Option<Url> {
    let location = reply.location().filter(|_| matches!(reply.status().as_u16(), 301..=303))?;
    url.join(&location).filter(|next| next.host == url.host)
}

async fn judge(mut reply: Reply, deadline: Deadline) -> ProbeResult {
    let status = reply.status().as_u16();
    let mut body = Vec::new();
    // The status has spoken, so a body that breaks off changes nothing. One that hangs is a hung server.
    let reading = async { reply.read(&mut body, BODY_LIMIT).await.or(ProbeResult::Ok(())) };
    let read = deadline.limit(&format!("reading the body of HTTP {status}"), reading).await;
    match read {
        _ if status >= 400 => Err(failure(format!("HTTP {status}"), body)),
        Err(timeout) => Err(failure(timeout.reason, body)),
        Ok(()) => Ok(()),
    }
}

fn headers(probe: &HttpProbe) -> Result<HeaderMap, ProbeFailure> {
    let mut headers = HeaderMap::new();
    for (name, value) in &probe.headers {
        let invalid = || failure("a header is not valid", name);
        let name: HeaderName = name.parse().map_err(|_| invalid())?;
        headers.try_append(name, value.parse().map_err(|_| invalid())?).map_err(|_| invalid())?;
    }
    for (name, value) in [(header::USER_AGENT, net::USER_AGENT), (header::ACCEPT, "*/*"), (header::CONNECTION, "close")]
    {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    Ok(headers)
}

fn request(method: &Method, url: &Url, headers: &HeaderMap, body: &str) -> Result<Request<Full<Bytes>>, ProbeFailure> {
    let mut request = Request::builder().method(method).uri(&url.target);
    if !headers.contains_key(header::HOST) {
        request = request.header(header::HOST, url.authority());
    }
    for (name, value) in headers {
        request = request.header(name, value);
    }
    // Some servers insist on a length for these, even when it is zero.
    if [Method::POST, Method::PUT, Method::PATCH].contains(method) && !headers.contains_key(header::CONTENT_LENGTH) {
        request = request.header(header::CONTENT_LENGTH, body.len());
    }
    request.body(body.to_owned().into()).map_err(|error| failure("the path or host is not valid", error.to_string()))
}
