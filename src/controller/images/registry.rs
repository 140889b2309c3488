//! Reads from one repository of an OCI registry, with at most one login.
//!
//! Users choose the host, and read the errors. So everything needs verified TLS, unless it all stays on loopback;
//! a login goes only to the registry and the token service that it names; and no error quotes a body.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use http::{HeaderValue, Method, Request, StatusCode, header};
use hyper_util::client::proxy::matcher::Matcher;
use serde::Deserialize;

use super::credentials::Login;
use super::manifest::MEDIA_TYPES;
use super::reference::{Digest, Reference};
use crate::base::net::{self, Protocol, Reply, Stream, Trust, Url};

const DOCUMENT_LIMIT: usize = 1 << 20;
const REDIRECT_LIMIT: usize = 5;

#[derive(Clone, Debug, Default)]
pub struct Failure {
    /// The same words for the same fault.
    pub message: String,
    /// Another login might succeed.
    pub is_denial: bool,
    pub retry_after: Duration,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { message, ..Self::default() }
    }
}

impl From<&str> for Failure {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

pub struct Session<'a> {
    trust: &'a Trust,
    proxies: &'a Matcher,
    api: Url,
    scope: String,
    login: Option<&'a Login>,
    /// What the registry's last challenge led to.
    authorization: Option<HeaderValue>,
}

impl<'a> Session<'a> {
    pub fn new(image: &Reference, login: Option<&'a Login>, trust: &'a Trust, proxies: &'a Matcher) -> Option<Self> {
        let scope = format!("repository:{}:pull", image.repository);
        Some(Self { trust, proxies, api: image.api()?, scope, login, authorization: None })
    }

    /// What a tag points to, if the registry says. This does not count toward rate limits.
    pub async fn digest_of(&mut self, tag: &str) -> Result<Option<Digest>, Failure> {
        let reply = self.request(Method::HEAD, &format!("manifests/{tag}")).await?;
        Ok(reply.headers().get("docker-content-digest").and_then(|digest| Digest::parse(digest.to_str().ok()?)))
    }

    pub async fn tagged(&mut self, tag: &str) -> Result<Vec<u8>, Failure> {
        document(self.request(Method::GET, &format!("manifests/{tag}")).await?).await
    }

    /// `shelf` is `manifests` or `blobs`.
    pub async fn content(&mut self, shelf: &str, digest: &Digest) -> Result<Vec<u8>, Failure> {
        let content = document(self.request(Method::GET, &format!("{shelf}/{digest}")).await?).await?;
        if !digest.matches(&content) {
            return Err(format!("what the registry sent for {digest} has another digest").into());
        }
        Ok(content)
    }

    async fn request(&mut self, method: Method, path: &str) -> Result<Reply, Failure> {
        let mut answer = self.ask(&method, path).await;
        // As runtimes do, allow plain HTTP for a registry on this machine.
        if is_local(&self.api) && answer.as_ref().is_err_and(|failure| failure.message.ends_with(net::NOT_TLS)) {
            self.api.secure = false;
            answer = self.ask(&method, path).await;
        }
        let (mut reply, mut source) = answer?;
        if reply.status() == StatusCode::UNAUTHORIZED && source.origin() == self.api.origin() {
            self.authorization = match bearer_challenge(&reply) {
                Some(challenge) => Some(self.token(&challenge, &self.scope, self.login).await?),
                None => self.login.cloned(),
            };
            if self.authorization.is_some() {
                (reply, source) = self.ask(&method, path).await?;
            }
        }
        // A registry may be a front for another, which has its own token service and its own name for the repository.
        if reply.status() == StatusCode::UNAUTHORIZED
            && source.origin() != self.api.origin()
            && let Some(challenge) = bearer_challenge(&reply)
        {
            let token = self.token(&challenge, challenge.get("scope").unwrap_or(&self.scope), None).await?;
            (reply, source) = self.follow(&method, source, Some(&token)).await?;
        }
        self.accept(reply, &source)
    }

    async fn ask(&self, method: &Method, path: &str) -> Result<(Reply, Url), Failure> {
        let url = Url { target: format!("{}{path}", self.api.target), ..self.api.clone() };
        self.follow(method, url, self.authorization.as_ref()).await
    }

    async fn token(
        &self,
        challenge: &BTreeMap<String, String>,
        scope: &String,
        login: Option<&Login>,
    ) -> Result<HeaderValue, Failure> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }
        let realm = challenge.get("realm").and_then(|realm| Url::parse(realm));
        let mut url = realm.ok_or("the registry names no valid token service")?;
        for (name, value) in [("service", challenge.get("service")), ("scope", Some(scope))] {
            let Some(value) = value else { continue };
            let value = net::percent_encode(value, |byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
            let separator = if url.target.contains('?') { '&' } else { '?' };
            url.target.push_str(&format!("{separator}{name}={value}"));
        }
        let (reply, source) = self.follow(&Method::GET, url, login).await?;
        let grant = serde_json::from_slice::<Grant>(&document(self.accept(reply, &source)?).await?).ok();
        let token = grant.and_then(|grant| grant.token.filter(|token| !token.is_empty()).or(grant.access_token));
        let bearer = token.and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
        bearer.ok_or_else(|| format!("{} gave no token", source.authority()).into())
    }

    /// Returns the last answer and its URL. `authorization` is not passed on to another origin.
    async fn follow(
        &self,
        method: &Method,
        mut url: Url,
        authorization: Option<&HeaderValue>,
    ) -> Result<(Reply, Url), Failure> {
        let origin = url.origin();
        for _ in 0..=REDIRECT_LIMIT {
            if !(url.secure || is_local(&url) && is_local(&self.api)) {
                return Err(format!("the registry points to {}, which is not HTTPS", url.origin()).into());
            }
            let mut request = Request::builder()
                .method(method)
                .uri(&url.target)
                .header(header::HOST, url.authority())
                .header(header::USER_AGENT, net::USER_AGENT)
                .header(header::ACCEPT, format!("{MEDIA_TYPES}, */*"));
            if let Some(authorization) = authorization.filter(|_| url.origin() == origin) {
                request = request.header(header::AUTHORIZATION, authorization);
            }
            let request = request.body(Default::default()).map_err(|_| "the registry points to an invalid URL")?;
            let reply = async { net::send(self.open(&url).await?, request).await }.await;
            let reply = reply.map_err(|error| format!("{}: {error}", url.authority()))?;
            match reply.location().filter(|_| reply.status().is_redirection()).and_then(|next| url.join(&next)) {
                Some(next) => url = next,
                None => return Ok((reply, url)),
            }
        }
        Err("the registry redirects without end".into())
    }

    async fn open(&self, url: &Url) -> Result<Stream, net::Error> {
        let destination = url.origin().parse().ok().filter(|_| !is_local(url));
        let stream = match destination.and_then(|destination| self.proxies.intercept(&destination)) {
            None => net::connect(&url.host, url.port).await?,
            Some(proxy) => {
                let address = Url::parse(&proxy.uri().to_string());
                let address = address.ok_or_else(|| net::Error::new("HTTPS_PROXY is not an HTTP proxy", ""))?;
                let stream = self.secure(net::connect(&address.host, address.port).await?, &address).await?;
                net::tunnel(stream, &net::authority(&url.host, url.port), proxy.basic_auth()).await?
            }
        };
        self.secure(stream, url).await
    }

    async fn secure(&self, stream: Stream, url: &Url) -> Result<Stream, net::Error> {
        if url.secure { self.trust.secure(stream, &url.host, Protocol::Http1).await } else { Ok(stream) }
    }

    fn accept(&self, reply: Reply, source: &Url) -> Result<Reply, Failure> {
        let status = reply.status().as_u16();
        let meaning = match status {
            200 => return Ok(reply),
            401 | 403 if self.login.is_some() => ": the image does not exist, or the pull secret does not give access",
            401 | 403 => ": the image does not exist, or needs a pull secret",
            404 => ": the image was not found",
            429 => ": too many requests",
            _ => "",
        };
        let retry_after = reply.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(Failure {
            message: format!("{} answered HTTP {status}{meaning}", source.authority()),
            // Some registries hide a private image behind a 404.
            is_denial: matches!(status, 401 | 403 | 404),
            retry_after: Duration::from_secs(retry_after.unwrap_or(0)),
        })
    }
}

async fn document(mut reply: Reply) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    reply.read(&mut body, DOCUMENT_LIMIT + 1).await.map_err(|error| error.reason)?;
    if body.len() > DOCUMENT_LIMIT {
        return Err("the registry's answer is over 1 MiB".into());
    }
    Ok(body)
}

fn is_local(url: &Url) -> bool {
    url.host == "localhost" || url.host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn bearer_challenge(reply: &Reply) -> Option<BTreeMap<String, String>> {
    let mut challenges = reply.headers().get_all(header::WWW_AUTHENTICATE).iter();
    challenges.find_map(|challenge| bearer_parameters(challenge.to_str().ok()?))
}

/// The parameters of a challenge such as `Bearer realm="https://auth.test/token",service="registry"`.
fn bearer_parameters(challenge: &str) -> Option<BTreeMap<String, String>> {
    let (_, mut rest) = challenge.trim().split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
    let mut parameters = BTreeMap::new();
    while let Some((name, tail)) = rest.split_once('=') {
        let value;
        (value, rest) = match tail.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => tail.split_once(',').unwrap_or((tail, "")),
        };
        parameters.insert(name.trim_matches([',', ' ']).to_ascii_lowercase(), value.trim().to_owned());
    }
    Some(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_may_hold_commas_and_bare_values() {
        let parameters = bearer_parameters(r#"bearer scope="a:pull,push", Service=hub,realm="https://a.test/?b=c""#);
        let expected = [("scope", "a:pull,push"), ("service", "hub"), ("realm", "https://a.test/?b=c")];
        assert_eq!(parameters, Some(expected.map(|(name, value)| (name.into(), value.into())).into()));
        assert_eq!(bearer_parameters(r#"Basic realm="x""#), None);
    }
}
