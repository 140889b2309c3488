//! One namespace of a cluster. Every request has a time limit, and its error is put in the user's terms.

use std::fmt::Debug;

use anyhow::{Error, Result, anyhow};
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;

use super::allocation::Allocation;
use super::cron::Cron;
use super::scope::ListScope;
use super::set::Set;
use crate::base::Millis;

/// One of Cadenza's kinds, as the plugin reads it.
pub trait Kind:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

impl Kind for Allocation {}
impl Kind for Cron {}
impl Kind for Set {}

#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    pub namespace: String,
    pub server: String,
    /// How long an answer may take. Zero means for ever.
    pub request_timeout: Millis,
}

/// An error status from the API server.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    code: u16,
    message: String,
}

/// The HTTP status of an error that is an [`ApiError`].
pub fn code_of(error: &Error) -> Option<u16> {
    error.downcast_ref::<ApiError>().map(|api_error| api_error.code)
}

impl Cluster {
    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    pub fn api_in<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self, scope: ListScope) -> Api<K> {
        match scope {
            ListScope::Namespace => self.api(),
            ListScope::AllNamespaces => Api::all(self.client.clone()),
        }
    }

    pub async fn get<K: Kind>(&self, name: &str) -> Result<K> {
        self.request_object(self.api().get(name)).await
    }

    /// Gets an Allocation. If there is none but a set or a schedule has the name, the error says so.
    pub async fn allocation(&self, name: &str) -> Result<Allocation> {
        match self.get(name).await {
            Err(error) if code_of(&error) == Some(404) && self.get::<Set>(name).await.is_ok() => {
                Err(anyhow!("{error}, but there is a set; write allocset/{name}, or name a replica such as {name}-0"))
            }
            Err(error) if code_of(&error) == Some(404) && self.get::<Cron>(name).await.is_ok() => {
                Err(anyhow!("{error}, but there is a schedule; write cronalloc/{name}, or name one of its runs"))
            }
            answer => answer,
        }
    }

    /// Makes a request for one of our objects. If the cluster lacks its kind, the error names that kind.
    pub async fn request_object<K: Kind>(&self, request: impl Future<Output = kube::Result<K>>) -> Result<K> {
        self.with_timeout(request).await?.map_err(|error| self.user_error::<K>(error))
    }

    /// Makes a request, within the time limit.
    pub async fn request<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
        self.with_timeout(request).await?.map_err(|error| self.user_error::<Allocation>(error))
    }

    /// Makes a request that the user may lack the right to. None if it is forbidden.
    pub async fn request_if_allowed<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<Option<T>> {
        match self.request(request).await {
            Err(error) if code_of(&error) == Some(403) => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub async fn with_timeout<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let limit = self.request_timeout;
        tokio::select! {
            answer = work => Ok(answer),
            () = expiry(limit) => Err(anyhow!("{} did not answer within {limit}", self.server)),
        }
    }

    /// Puts the error of a request about `K` in the user's terms.
    pub fn user_error<K: Kind>(&self, error: kube::Error) -> Error {
        let status = match error {
            kube::Error::Api(status) => status,
            kube::Error::Service(_) | kube::Error::HyperError(_) => {
                return anyhow!("cannot reach {}: {}", self.server, Error::new(error).root_cause());
            }
            _ => return error.into(),
        };
        let about = status.details.as_ref().filter(|details| !details.name.is_empty());
        let message = match (status.code, about) {
            (404, Some(about)) if about.kind == K::plural(&()) => {
                format!("there is no {} {} in namespace {}", K::kind(&()), about.name, self.namespace)
            }
            (404, None) => {
                format!("{} does not know {}s; install or upgrade Cadenza's chart", self.server, K::kind(&()))
            }
            (401, _) => format!("{} does not accept your credentials; log in again", self.server),
            _ => status.message,
        };
        ApiError { code: status.code, message }.into()
    }
}

/// Returns once `limit` has passed, and never if that is zero.
pub async fn expiry(limit: Millis) {
    match limit {
        Millis(0) => std::future::pending().await,
        _ => tokio::time::sleep(limit.duration()).await,
    }
}
