//! An HTTP check, probe or hook. The last two follow the kubelet's rules.
//!
//! | | A check | A probe | A hook |
//! |---|---|---|---|
//! | Passes on | a status below 400 | 200 to 399 | any answer |
//! | Waits for this much of the body | 3 KiB | 10 KiB | none |
//! | Follows 307 and 308, as it does 301 to 303 | no | yes | yes |
//! | Verifies a certificate after a redirect to HTTPS | yes | no | no |
//! | Shows the body of a failure | yes | no | |

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, header};
use http_body_util::Full;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use url::Position;

use super::attempt::{Deadline, failure, open};
use super::http2;
use crate::base::net::{self, Alpn, Reply};
use crate::protocol::{HttpProbe, HttpRules, ProbeFailure, ProbeResult, Tls};

const REDIRECT_LIMIT: usize = 10;
const NOT_VALID: &str = "the path or host is not valid";

/// How much of a body is waited for. The rest is never read.
const BODY_LIMIT: usize = 3072;
const KUBELET_BODY_LIMIT: usize = 10 * 1024;

// Servers know a probe by these names. The supervisor cannot learn the kubelet's version, so it gives that of the
// Kubernetes API that it was built with.
const PROBE_AGENT: &str = "kube-probe/1.37";
const HOOK_AGENT: &str = "kube-lifecycle/1.37";

/// The characters of a check's path that cannot go in a request line, besides all that are not ASCII.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

/// Where one request of a try goes. It is not a `Url`, which would resolve the dots in the path that the user wrote.
struct Destination<'a> {
    is_https: bool,
    host: &'a str,
    port: u16,
    /// The path and the query.
    target: String,
    rules: HttpRules,
}

impl<'a> Destination<'a> {
    fn of(probe: &HttpProbe, host: &'a str) -> Self {
        let path = probe.path.split('#').next().unwrap_or_default();
        let target = format!("/{}", utf8_percent_encode(path.strip_prefix('/').unwrap_or(path), ESCAPED));
        Self { is_https: probe.tls.is_some(), host, port: probe.endpoint.port, target, rules: probe.rules }
    }

    /// The value of the `Host` header. A check's leaves out a default port.
    fn authority(&self) -> String {
        let whole = net::authority(&self.host.to_ascii_lowercase(), self.port);
        if self.rules != HttpRules::Check {
            return whole;
        }
        whole.strip_suffix(if self.is_https { ":443" } else { ":80" }).unwrap_or(&whole).to_owned()
    }

    /// Where a redirect to the same host leads. Any other redirect is an answer like the rest, and so passes.
    fn redirect(&self, reply: &Reply) -> Option<Self> {
        match reply.status().as_u16() {
            301..=303 => {}
            307 | 308 if self.rules != HttpRules::Check => {}
            _ => return None,
        }
        let scheme = if self.is_https { "https" } else { "http" };
        let here = net::parse_url(&format!("{scheme}://{}{}", self.authority(), self.target))?;
        let next = net::redirect_target(&here, reply.headers()).filter(|next| next.host() == here.host())?;
        let (port, target) = (next.port_or_known_default()?, next[Position::BeforePath..].to_owned());
        Some(Self { is_https: next.scheme() == "https", port, target, ..*self })
    }
}

pub async fn check(probe: &HttpProbe, host: &str, deadline: Deadline) -> ProbeResult {
    let destination = Destination::of(probe, host);
    if probe.http2 {
        return check_over_http2(probe, destination, deadline).await;
    }
    match follow(probe, destination, deadline).await {
        // The kubelet tries a hook again in plain text, since it once ignored a hook's scheme.
        Err(failure) if probe.rules == HttpRules::KubeletHook && failure.reason == net::NOT_TLS => {
            follow(probe, Destination { is_https: false, ..Destination::of(probe, host) }, deadline).await
        }
        result => result,
    }
}

async fn check_over_http2(probe: &HttpProbe, destination: Destination<'_>, deadline: Deadline) -> ProbeResult {
    let mut headers = headers(probe)?;
    headers.remove(header::CONNECTION);
    let given = headers.remove(header::HOST).and_then(|host| host.to_str().ok().map(String::from));
    let url = format!("http://{}{}", given.unwrap_or_else(|| destination.authority()), destination.target);
    let mut request = Request::get(url).body(()).map_err(|error| failure(NOT_VALID, error.to_string()))?;
    *request.headers_mut() = headers;
    let stream = open(destination.host, destination.port, None, Alpn::Http2, deadline).await?;
    let status = deadline.limit("waiting for an answer", http2::status(stream, request)).await?.as_u16();
    if passes(probe.rules, status) { Ok(()) } else { Err(failure(format!("HTTP {status}"), "")) }
}

/// Makes the request and follows its redirects.
async fn follow(probe: &HttpProbe, mut destination: Destination<'_>, deadline: Deadline) -> ProbeResult {
    let mut method: Method = probe.method.parse().map_err(|_| failure("the method is not valid", &probe.method))?;
    let mut headers = headers(probe)?;
    let mut body = probe.body.as_str();
    let usual_tls = Tls { skip_verify: probe.rules != HttpRules::Check, ..Tls::default() };
    for _ in 0..REDIRECT_LIMIT {
        let request = request(&method, &destination, &headers, body)?;
        let tls = destination.is_https.then(|| probe.tls.as_ref().unwrap_or(&usual_tls));
        let stream = open(destination.host, destination.port, tls, Alpn::Http1, deadline).await?;
        let reply = deadline.limit("waiting for an answer", net::send(stream, request)).await?;
        let Some(next) = destination.redirect(&reply) else { return judge(reply, probe.rules, deadline).await };
        destination = next;
        body = "";
        headers.remove(header::CONTENT_LENGTH);
        if method != Method::HEAD {
            method = Method::GET;
        }
    }
    Err(failure(format!("stopped after {REDIRECT_LIMIT} redirects"), destination.target))
}

fn passes(rules: HttpRules, status: u16) -> bool {
    match rules {
        HttpRules::Check => status < 400,
        HttpRules::KubeletProbe => (200..400).contains(&status),
        HttpRules::KubeletHook => true,
    }
}

async fn judge(mut reply: Reply, rules: HttpRules, deadline: Deadline) -> ProbeResult {
    let status = reply.status().as_u16();
    let limit = match rules {
        HttpRules::Check => BODY_LIMIT,
        HttpRules::KubeletProbe => KUBELET_BODY_LIMIT,
        HttpRules::KubeletHook => 0,
    };
    let mut body = Vec::new();
    // The status has spoken, so a body that breaks off changes nothing. One that hangs is a hung server.
    let reading = async { reply.read(&mut body, limit).await.or(ProbeResult::Ok(())) };
    let read = deadline.limit(&format!("reading the body of HTTP {status}"), reading).await;
    if rules != HttpRules::Check {
        body.clear();
    }
    match read {
        _ if !passes(rules, status) => Err(failure(format!("HTTP {status}"), body)),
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
    let agent = match probe.rules {
        HttpRules::Check => net::USER_AGENT,
        HttpRules::KubeletProbe => PROBE_AGENT,
        HttpRules::KubeletHook => HOOK_AGENT,
    };
    for (name, value) in [(header::USER_AGENT, agent), (header::ACCEPT, "*/*"), (header::CONNECTION, "close")] {
        let is_empty = headers.entry(&name).or_insert(HeaderValue::from_static(value)).is_empty();
        // To the kubelet, an empty value says to leave the header out.
        if is_empty && probe.rules != HttpRules::Check {
            headers.remove(name);
        }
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
    request.body(body.to_owned().into()).map_err(|error| failure(NOT_VALID, error.to_string()))
}
