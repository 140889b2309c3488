//! The logins in pull secrets, matched to images by the kubelet's rules. Pure.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use http::HeaderValue;
use k8s_openapi::api::core::v1::Secret;
use serde::Deserialize;

use super::reference::{Reference, canonical_registry};

/// The most logins that are tried for one image.
const LOGIN_LIMIT: usize = 8;
/// The most bytes of one login. No server takes a longer header.
const LOGIN_SIZE_LIMIT: usize = 16 * 1024;
/// The most bytes that one pod's pull secrets may take up in memory.
const KEYRING_SIZE_LIMIT: usize = 512 * 1024;

/// The value of an `Authorization` header. It is marked as sensitive, so it never prints.
pub type Login = HeaderValue;

#[derive(Default)]
pub struct Keyring(Vec<Entry>);

struct Entry {
    /// A host, each of whose labels may hold `*`, and maybe a port.
    registry: String,
    /// The start of a repository's name.
    path: String,
    login: Login,
}

#[derive(Deserialize)]
struct DockerConfig {
    auths: BTreeMap<String, Auth>,
}

#[derive(Deserialize)]
struct Auth {
    username: Option<String>,
    password: Option<String>,
    auth: Option<String>,
}

impl Keyring {
    /// Adds a Secret's logins. The error never quotes the Secret.
    pub fn add(&mut self, secret: &Secret) -> Result<(), &'static str> {
        let data = |key: &str| secret.data.as_ref().and_then(|data| data.get(key)).map_or(&[][..], |value| &value.0);
        let auths = match secret.type_.as_deref() {
            Some("kubernetes.io/dockerconfigjson") => {
                serde_json::from_slice(data(".dockerconfigjson")).map(|config: DockerConfig| config.auths)
            }
            Some("kubernetes.io/dockercfg") => serde_json::from_slice(data(".dockercfg")),
            _ => return Err("is not of type kubernetes.io/dockerconfigjson"),
        };
        let mut size: usize = self.0.iter().map(Entry::size).sum();
        for (server, auth) in auths.map_err(|_| "does not hold a Docker configuration")? {
            let server = server.split_once("://").map_or(server.as_str(), |(_, rest)| rest);
            let (registry, path) = server.split_once('/').unwrap_or((server, ""));
            let path = path.strip_prefix("v1/").or(path.strip_prefix("v2/")).unwrap_or(path).to_owned();
            let Some(login) = auth.login() else { continue };
            let entry = Entry { registry: canonical_registry(registry), path, login };
            size += entry.size();
            if size > KEYRING_SIZE_LIMIT {
                return Err("takes the pod's logins past 512 KiB; remove those that it does not need");
            }
            self.0.push(entry);
        }
        Ok(())
    }

    /// The logins for an image, the most specific first.
    pub fn matching(&self, image: &Reference) -> Vec<Login> {
        let mut entries: Vec<_> = self.0.iter().filter(|entry| entry.covers(image)).collect();
        entries.sort_by_key(|entry| (entry.registry.contains('*'), std::cmp::Reverse(entry.path.len())));
        let mut logins = Vec::new();
        for entry in entries {
            if logins.len() < LOGIN_LIMIT && !logins.contains(&entry.login) {
                logins.push(entry.login.clone());
            }
        }
        logins
    }
}

impl Auth {
    fn login(self) -> Option<Login> {
        let pair = match self.auth.filter(|auth| !auth.is_empty()) {
            Some(auth) => BASE64_STANDARD_NO_PAD.decode(auth.replace(['\r', '\n', '='], "")).ok()?,
            None => format!("{}:{}", self.username?, self.password?).into_bytes(),
        };
        let mut login = Login::try_from(format!("Basic {}", BASE64_STANDARD.encode(pair))).ok()?;
        login.set_sensitive(true);
        (login.len() <= LOGIN_SIZE_LIMIT).then_some(login)
    }
}

impl Entry {
    fn size(&self) -> usize {
        size_of::<Self>() + self.registry.len() + self.path.len() + self.login.len()
    }

    fn covers(&self, image: &Reference) -> bool {
        let ((pattern, own_port), (host, port)) = (host_and_port(&self.registry), host_and_port(&image.registry));
        own_port == port
            && pattern.split('.').count() == host.split('.').count()
            && pattern.split('.').zip(host.split('.')).all(|(pattern, label)| fits(pattern, label))
            && image.repository.starts_with(&self.path)
    }
}

fn host_and_port(registry: &str) -> (&str, &str) {
    registry.rsplit_once(':').unwrap_or((registry, ""))
}

fn fits(pattern: &str, label: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == label };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = label.strip_prefix(first).and_then(|label| label.strip_suffix(last));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::registry::secret;

    fn users(keyring: &Keyring, image: &str) -> Vec<String> {
        let logins = keyring.matching(&Reference::parse(image).unwrap());
        assert!(!format!("{logins:?}").contains("Basic"));
        let decode = |login: &Login| BASE64_STANDARD.decode(&login.as_bytes()["Basic ".len()..]).unwrap();
        logins.iter().map(|login| String::from_utf8(decode(login)).unwrap().replace(":pw", "")).collect()
    }

    #[test]
    fn a_login_goes_only_to_the_registry_that_it_is_for() {
        let user = |name: &str| json!({"username": name, "password": "pw"});
        let auths = json!({
            "https://index.docker.io/v1/": {"auth": BASE64_STANDARD.encode("hub:pw")},
            "*.corp.test": user("any"),
            "eu.corp.test": user("eu"),
            "eu.corp.test/team": user("team"),
            "http://eu.corp.test:5000": user("port"),
            "empty.test": {},
        });
        let mut keyring = Keyring::default();
        keyring.add(&secret("kubernetes.io/dockercfg", ".dockercfg", &auths)).unwrap();
        for (image, expected) in [
            ("nginx", &["hub"][..]),
            ("eu.corp.test/team/app", &["team", "eu", "any"]),
            ("us.corp.test/app", &["any"]),
            ("eu.corp.test:5000/app", &["port"]),
            ("a.eu.corp.test/app", &[]),
            ("eu.corp.test.other.test/app", &[]),
            ("empty.test/app", &[]),
        ] {
            assert_eq!(users(&keyring, image), expected, "{image}");
        }
    }

    #[test]
    fn other_secrets_are_refused_without_being_quoted() {
        let config = json!({"auths": {"a.test": "hunter2"}});
        let add = |kind| Keyring::default().add(&secret(kind, ".dockerconfigjson", &config));
        assert_eq!(add("Opaque"), Err("is not of type kubernetes.io/dockerconfigjson"));
        assert_eq!(add("kubernetes.io/dockerconfigjson"), Err("does not hold a Docker configuration"));
    }
}
