//! Reads from one repository of an OCI registry, with at most one login.
//!
//! Users choose the host, and read the errors. So everything needs verified TLS, unless it all stays on loopback;
//! a login goes only to the registry and the token service that it names; and no error quotes a body.

use std::collections::BTreeMap;
use std::time::Duration;

use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Response;
use serde::Deserialize;
use url::Url;

use super::credentials::Login;
use super::error::{ErrorKind, LookupError};
use super::manifest::MEDIA_TYPES;
use super::reference::{Digest, Reference};
use super::transport::{Transport, is_loopback};
use crate::base::net;

const DOCUMENT_LIMIT: usize = 1 << 20;
const REDIRECT_LIMIT: usize = 5;
/// The characters that are escaped in a query's value.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub struct Session<'a> {
    transport: &'a Transport<'a>,
    api: Url,
    scope: String,
    login: Option<&'a Login>,
    /// The `Authorization` header that the registry's last challenge led to.
    authorization: Option<HeaderValue>,
}

impl<'a> Session<'a> {
    pub fn new(image: &Reference, login: Option<&'a Login>, transport: &'a Transport) -> Option<Self> {
        let scope = format!("repository:{}:pull", image.repository);
        Some(Self { transport, api: image.api()?, scope, login, authorization: None })
    }

    /// What a tag points to, if the registry says. This does not count toward rate limits.
    pub async fn digest_of(&mut self, tag: &str) -> Result<Option<Digest>, LookupError> {
        let response = self.request(Method::HEAD, &format!("manifests/{tag}")).await?;
        Ok(response.headers().get("docker-content-digest").and_then(|digest| Digest::parse(digest.to_str().ok()?)))
    }

    pub async fn tagged(&mut self, tag: &str) -> Result<Vec<u8>, LookupError> {
        document(self.request(Method::GET, &format!("manifests/{tag}")).await?).await
    }

    /// Fetches content by its digest, and verifies it. `endpoint` is `manifests` or `blobs`.
    pub async fn content(&mut self, endpoint: &str, digest: &Digest) -> Result<Vec<u8>, LookupError> {
        let content = document(self.request(Method::GET, &format!("{endpoint}/{digest}")).await?).await?;
        if !digest.matches(&content) {
            return Err(format!("what the registry sent for {digest} has another digest").into());
        }
        Ok(content)
    }

    /// Sends a request to the repository, and answers a challenge if there is one.
    async fn request(&mut self, method: Method, path: &str) -> Result<Response, LookupError> {
        let mut answer = self.send(&method, path).await;
        // As runtimes do, allow plain HTTP for a registry on this machine.
        if is_loopback(&self.api) && answer.as_ref().is_err_and(|error| error.kind == ErrorKind::NotTls) {
            let port = self.api.port_or_known_default();
            _ = self.api.set_scheme("http");
            _ = self.api.set_port(port);
            answer = self.send(&method, path).await;
        }
        let mut response = answer?;
        if response.status() == StatusCode::UNAUTHORIZED && response.url().origin() == self.api.origin() {
            self.authorization = match bearer_challenge(&response) {
                Some(challenge) => Some(self.token(&challenge, &self.scope, self.login).await?),
                None => self.login.cloned(),
            };
            if self.authorization.is_some() {
                response = self.send(&method, path).await?;
            }
        }
        // A registry may be a front for another, which has its own token service and its own name for the repository.
        if response.status() == StatusCode::UNAUTHORIZED
            && response.url().origin() != self.api.origin()
            && let Some(challenge) = bearer_challenge(&response)
        {
            let token = self.token(&challenge, challenge.get("scope").unwrap_or(&self.scope), None).await?;
            response = self.follow(&method, response.url().clone(), Some(&token)).await?;
        }
        self.accept(response)
    }

    async fn send(&self, method: &Method, path: &str) -> Result<Response, LookupError> {
        let url = self.api.join(path).map_err(|_| "the registry's address is not valid")?;
        self.follow(method, url, self.authorization.as_ref()).await
    }

    /// Gets a bearer token from the service that `challenge` names.
    async fn token(
        &self,
        challenge: &BTreeMap<String, String>,
        scope: &String,
        login: Option<&Login>,
    ) -> Result<HeaderValue, LookupError> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }
        let realm = challenge.get("realm").and_then(|realm| net::parse_url(realm));
        let mut url = realm.ok_or("the registry names no valid token service")?;
        let mut query = Vec::from_iter(url.query().map(str::to_owned));
        for (name, value) in [("service", challenge.get("service")), ("scope", Some(scope))] {
            if let Some(value) = value {
                query.push(format!("{name}={}", utf8_percent_encode(value, ESCAPED)));
            }
        }
        url.set_query(Some(&query.join("&")));
        let response = self.accept(self.follow(&Method::GET, url, login).await?)?;
        let service = response.url().authority().to_owned();
        let grant = serde_json::from_slice::<Grant>(&document(response).await?).ok();
        let token = grant.and_then(|grant| grant.token.filter(|token| !token.is_empty()).or(grant.access_token));
        let bearer = token.and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
        bearer.ok_or_else(|| format!("{service} gave no token").into())
    }

    /// Sends a request and follows its redirects. `authorization` goes only to the origin of `url`.
    ///
    /// reqwest's own redirects would not do: they compare each origin only with the one before it, so another server
    /// that redirects to itself is sent the login.
    async fn follow(
        &self,
        method: &Method,
        mut url: Url,
        authorization: Option<&HeaderValue>,
    ) -> Result<Response, LookupError> {
        let origin = url.origin();
        for _ in 0..=REDIRECT_LIMIT {
            if url.scheme() != "https" && !(is_loopback(&url) && is_loopback(&self.api)) {
                let origin = url.origin().ascii_serialization();
                return Err(format!("the registry points to {origin}, which is not HTTPS").into());
            }
            let mut headers = HeaderMap::from_iter([(header::ACCEPT, HeaderValue::from_static(MEDIA_TYPES))]);
            if let Some(authorization) = authorization
                && url.origin() == origin
            {
                headers.insert(header::AUTHORIZATION, authorization.clone());
            }
            let response = self.transport.send(method, &url, headers).await?;
            match net::redirect_target(&url, response.headers()) {
                Some(next) if response.status().is_redirection() => url = next,
                _ => return Ok(response),
            }
        }
        Err("the registry redirects without end".into())
    }

    /// Passes a 200 on, and explains any other status.
    fn accept(&self, response: Response) -> Result<Response, LookupError> {
        let status = response.status().as_u16();
        let meaning = match status {
            200 => return Ok(response),
            401 | 403 if self.login.is_some() => ": the image does not exist, or the pull secret does not give access",
            401 | 403 => ": the image does not exist, or needs a pull secret",
            404 => ": the image was not found",
            429 => ": too many requests",
            _ => "",
        };
        let retry_after =
            response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(LookupError {
            message: format!("{} answered HTTP {status}{meaning}", response.url().authority()),
            // Some registries hide a private image behind a 404.
            kind: if matches!(status, 401 | 403 | 404) { ErrorKind::Denied } else { ErrorKind::Other },
            retry_after: Duration::from_secs(retry_after.unwrap_or(0)),
        })
    }
}

/// The body of an answer. Users choose the host, so it is read only up to a limit.
async fn document(mut response: Response) -> Result<Vec<u8>, LookupError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|_| "the answer was cut short")? {
        if body.len() + chunk.len() > DOCUMENT_LIMIT {
            return Err("the registry's answer is over 1 MiB".into());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn bearer_challenge(response: &Response) -> Option<BTreeMap<String, String>> {
    let mut challenges = response.headers().get_all(header::WWW_AUTHENTICATE).iter();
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
