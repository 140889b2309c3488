//! One request to a registry or its token service, sent by reqwest with our resolver, our CAs and the proxy.

use std::error::Error;
use std::io;
use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
use std::net::SocketAddr;
use std::time::Duration;

use http::{HeaderMap, Method};
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Proxy, Response, redirect};
use url::{Host, Url};

use super::error::{ErrorKind, LookupError};
use crate::base::Millis;
use crate::base::net::{self, Alpn, Trust};

/// How long one look-up may take.
pub const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Transport<'a> {
    pub trust: Trust,
    pub proxies: &'a Matcher,
}

impl Transport<'_> {
    /// Sends a request on a connection of its own, and follows no redirect.
    pub async fn send(&self, method: &Method, url: &Url, headers: HeaderMap) -> Result<Response, LookupError> {
        let failed = |reason: &str| LookupError::from(format!("{}: {reason}", url.authority()));
        let mut client = Client::builder()
            .tls_backend_preconfigured(self.trust.config(Alpn::Http1).map_err(|error| failed(&error.reason))?)
            .dns_resolver(Resolver)
            .no_proxy()
            .redirect(redirect::Policy::none())
            .pool_max_idle_per_host(0)
            // A host's addresses share this, so that a silent one gives way to the next.
            .connect_timeout(TIMEOUT + Duration::from_secs(1))
            .user_agent(net::USER_AGENT)
            .http1_title_case_headers()
            .http1_allow_spaces_after_header_name_in_responses(true)
            .http1_allow_obsolete_multiline_headers_in_responses(true);
        let mut dialled = url.clone();
        if !is_loopback(url)
            && let Ok(destination) = url.as_str().parse()
            && let Some(intercept) = self.proxies.intercept(&destination)
        {
            let not_http = || failed("HTTPS_PROXY is not an HTTP proxy");
            dialled = net::parse_url(&intercept.uri().to_string()).ok_or_else(not_http)?;
            let mut proxy = Proxy::all(dialled.clone()).map_err(|_| not_http())?;
            if let Some(login) = intercept.basic_auth() {
                proxy = proxy.custom_http_auth(login.clone());
            }
            client = client.proxy(proxy);
        }
        let sent = async { client.build()?.request(method.clone(), url.clone()).headers(headers).send().await };
        sent.await.map_err(|error| explain(&error, url, &dialled))
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    }
}

pub fn timed_out(server: &str) -> LookupError {
    format!("{server} did not answer within {}", Millis::from(TIMEOUT)).into()
}

/// Puts reqwest's error in our words. Its own hold the whole URL, which may have a credential in it.
fn explain(error: &reqwest::Error, url: &Url, dialled: &Url) -> LookupError {
    if error.is_builder() {
        return "the registry points to an invalid URL".into();
    }
    if error.is_timeout() {
        return timed_out(url.authority());
    }
    let mut kind = ErrorKind::Other;
    let explained = if let Some(unresolved) = find::<net::Error>(error) {
        unresolved.clone()
    } else if let Some(http) = find::<hyper::Error>(error) {
        net::Error::http(http)
    } else if let Some(tls) = find::<rustls::Error>(error) {
        if matches!(tls, rustls::Error::InvalidMessage(_)) {
            kind = ErrorKind::NotTls;
        }
        net::tls_error(tls, url.host_str().unwrap_or_default().trim_matches(['[', ']']))
    } else if let Some(io) = find::<io::Error>(error) {
        if matches!(io.kind(), UnexpectedEof | ConnectionReset | BrokenPipe) {
            net::Error::closed(io)
        } else {
            let (host, port) = (dialled.host_str().unwrap_or_default(), dialled.port_or_known_default().unwrap_or(0));
            net::Error::cannot_connect(&format!("{host}:{port}"), io)
        }
    } else {
        // What is left is a proxy's refusal, for which hyper-util has fixed words and no public type.
        net::Error::new(causes(error).last().unwrap_or(error).to_string(), "")
    };
    LookupError { kind, ..format!("{}: {explained}", url.authority()).into() }
}

/// The innermost cause of type `E`.
fn find<E: Error + 'static>(error: &reqwest::Error) -> Option<&E> {
    causes(error).filter_map(|cause| cause.downcast_ref()).last()
}

/// `error` and its causes, outermost first. That includes what an [`io::Error`] wraps, which its `source` skips.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => Some(wrapper.get_ref()?),
        None => error.source(),
    })
}

struct Resolver;

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses = net::resolve(name.as_str()).await?;
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}
