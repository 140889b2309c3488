//! One namespace of a cluster. Every request has a time limit, and its error is put in the user's terms.

use anyhow::{Error, Result, anyhow};
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource};

use super::allocation::Allocation;
use super::scope::ListScope;
use crate::base::Millis;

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

    pub async fn allocation(&self, name: &str) -> Result<Allocation> {
        self.request(self.api().get(name)).await
    }

    /// Makes a request, within the time limit.
    pub async fn request<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
        self.with_timeout(request).await?.map_err(|error| self.user_error(error))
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

    /// Puts an error in the user's terms.
    pub fn user_error(&self, error: kube::Error) -> Error {
        let status = match error {
            kube::Error::Api(status) => status,
            kube::Error::Service(_) | kube::Error::HyperError(_) => {
                return anyhow!("cannot reach {}: {}", self.server, Error::new(error).root_cause());
            }
            _ => return error.into(),
        };
        let about = status.details.as_ref().filter(|details| !details.name.is_empty());
        let message = match (status.code, about) {
            (404, Some(about)) if about.kind == "allocations" => {
                format!("there is no Allocation {} in namespace {}", about.name, self.namespace)
            }
            (404, None) => format!("{} does not know Allocations; install Cadenza's chart", self.server),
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
