//! Reads the pull secrets that a pod or its ServiceAccount names: by name, in its own namespace, and no others.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;

use super::cache::TtlCache;
use super::credentials::Keyring;

/// How long logins are cached: enough for a burst of Allocations to share one reading.
const LIFETIME: Duration = Duration::from_secs(2);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const SECRET_LIMIT: usize = 32;
const CACHED_KEYRINGS: usize = 32;

/// On whose behalf an image is looked up.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Requester {
    pub namespace: String,
    pub service_account: String,
    pub pull_secrets: Vec<String>,
}

/// The logins in one pod's pull secrets.
#[derive(Default)]
pub struct PodLogins {
    pub keyring: Keyring,
    /// What could not be read. As for the kubelet, that matters only if the registry then says no.
    pub problems: Vec<String>,
}

pub struct PullSecrets {
    /// The client to read Secrets with. None if the controller may not read them.
    client: Option<Client>,
    cache: TtlCache<Requester, Arc<PodLogins>>,
}

impl PullSecrets {
    pub fn new(client: Option<Client>) -> Self {
        Self { client, cache: TtlCache::new(CACHED_KEYRINGS) }
    }

    pub async fn of(&self, requester: &Requester) -> Arc<PodLogins> {
        let Some(client) = &self.client else {
            let problems = vec!["the controller is not set up to read pull secrets".to_owned()];
            return Arc::new(PodLogins { problems, ..PodLogins::default() });
        };
        self.cache.get(requester.clone(), |_| async { (Arc::new(read(client, requester).await), LIFETIME) }).await
    }
}

async fn read(client: &Client, requester: &Requester) -> PodLogins {
    let mut logins = PodLogins::default();
    let mut names = requester.pull_secrets.clone();
    match get::<ServiceAccount>(client, &requester.namespace, &requester.service_account).await {
        Ok(account) => names.extend(account.image_pull_secrets.into_iter().flatten().map(|secret| secret.name)),
        Err(problem) => logins.problems.push(format!("ServiceAccount {} {problem}", requester.service_account)),
    }
    for name in names.iter().take(SECRET_LIMIT) {
        let secret = get::<Secret>(client, &requester.namespace, name).await;
        if let Err(problem) = secret.and_then(|secret| logins.keyring.add(&secret)) {
            logins.problems.push(format!("Secret {name} {problem}"));
        }
    }
    logins
}

async fn get<K>(client: &Client, namespace: &str, name: &str) -> Result<K, &'static str>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + std::fmt::Debug,
{
    // The name becomes part of a URL.
    let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'));
    if !is_name {
        return Err("has an invalid name");
    }
    match tokio::time::timeout(REQUEST_TIMEOUT, Api::<K>::namespaced(client.clone(), namespace).get(name)).await {
        Ok(Ok(object)) => Ok(object),
        Ok(Err(kube::Error::Api(status))) if status.code == 404 => Err("does not exist"),
        Ok(Err(kube::Error::Api(status))) if status.code == 403 => Err("may not be read by the controller"),
        _ => Err("could not be read"),
    }
}
