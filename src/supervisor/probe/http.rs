//! An HTTP check passes on a status below 400, once the start of the body has arrived.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, header};
use http_body_util::Full;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use url::Position;

use super::attempt::{Deadline, failure, open};
use crate::base::net::{self, Alpn, Reply};
use crate::protocol::{HttpProbe, ProbeFailure, ProbeResult, Tls};

const REDIRECT_LIMIT: usize = 10;

/// How much of a body is waited for. The rest is never read.
const BODY_LIMIT: usize = 3072;

/// The characters of a check's path that cannot go in a request line, besides all that are not ASCII.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

/// Where one request of a try goes. It is not a `Url`, which would resolve the dots in the path that the user wrote.
struct Destination<'a> {
    is_https: bool,
    host: &'a str,
    port: u16,
    /// The path and the query.
    target: String,
}

impl<'a> Destination<'a> {
    fn of(probe: &HttpProbe, host: &'a str) -> Self {
        let path = probe.path.split('#').next().unwrap_or_default();
        let target = format!("/{}", utf8_percent_encode(path.strip_prefix('/').unwrap_or(path), ESCAPED));
        Self { is_https: probe.tls.is_some(), host, port: probe.endpoint.port, target }
    }

    /// The value of the `Host` header, which leaves out a default port.
    fn authority(&self) -> String {
        let whole = net::authority(&self.host.to_ascii_lowercase(), self.port);
        whole.strip_suffix(if self.is_https { ":443" } else { ":80" }).unwrap_or(&whole).to_owned()
    }

    /// Where a 301, 302 or 303 to the same host leads. Any other redirect is an answer like the rest, and so passes.
    fn redirect(&self, reply: &Reply) -> Option<Self> {
        if !matches!(reply.status().as_u16(), 301..=303) {
            return None;
        }
        let scheme = if self.is_https { "https" } else { "http" };
        let here = net::parse_url(&format!("{scheme}://{}{}", self.authority(), self.target))?;
        let next = net::redirect_target(&here, reply.headers()).filter(|next| next.host() == here.host())?;
        let (port, target) = (next.port_or_known_default()?, next[Position::BeforePath..].to_owned());
        Some(Self { is_https: next.scheme() == "https", host: self.host, port, target })
    }
}

pub async fn check(probe: &HttpProbe, host: &str, deadline: Deadline) -> ProbeResult {
    let mut destination = Destination::of(probe, host);
    let mut method: Method = probe.method.parse().map_err(|_| failure("the method is not valid", &probe.method))?;
    let mut headers = headers(probe)?;
    let mut body = probe.body.as_str();
    let verified = Tls::default();
    for _ in 0..REDIRECT_LIMIT {
        let request = request(&method, &destination, &headers, body)?;
        let tls = destination.is_https.then(|| probe.tls.as_ref().unwrap_or(&verified));
        let stream = open(host, destination.port, tls, Alpn::Http1, deadline).await?;
        let reply = deadline.limit("waiting for an answer", net::send(stream, request)).await?;
        let Some(next) = destination.redirect(&reply) else { return judge(reply, deadline).await };
        destination = next;
        body = "";
        headers.remove(header::CONTENT_LENGTH);
        if method != Method::HEAD {
            method = Method::GET;
        }
    }
    Err(failure(format!("stopped after {REDIRECT_LIMIT} redirects"), destination.target))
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

fn request(
    method: &Method,
    destination: &Destination,
    headers: &HeaderMap,
    body: &str,
) -> Result<Request<Full<Bytes>>, ProbeFailure> {
    let mut request = Request::builder().method(method).uri(&destination.target);
    if !headers.contains_key(header::HOST) {
        request = request.header(header::HOST, destination.authority());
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
