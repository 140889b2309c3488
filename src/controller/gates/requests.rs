//! Discovery and access reviews, and how every request of this module is bounded, retried and explained.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::index::IndexAccess;
use super::jobs::{AccessReview, DiscoveredResource, KindName, api_path};
use crate::base::{Backoff, KeyedSemaphore};
use crate::kstatus::ObjectKind;

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a discovered kind or a granted access is trusted.
const REFRESH: Duration = Duration::from_secs(60);
const BACKOFF: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(8));
const REVIEWS_AT_ONCE: usize = 16;
const REVIEWS_AT_ONCE_FOR_A_NAMESPACE: usize = 4;

/// Why a request failed. The details are only logged, since they would change a gate's message on every retry.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum RequestError {
    #[error("the API server answers with status {0}")]
    Status(u16),
    #[error("the API server does not answer")]
    Unreachable,
    #[error("the API server's answer cannot be read")]
    Unreadable,
}

impl From<kube::Error> for RequestError {
    fn from(error: kube::Error) -> Self {
        tracing::debug!(%error, "a request for a gate failed");
        match error {
            kube::Error::Api(status) => RequestError::Status(status.code),
            kube::Error::SerdeError(_) | kube::Error::FromUtf8(_) => RequestError::Unreadable,
            _ => RequestError::Unreachable,
        }
    }
}

async fn with_timeout<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, RequestError> {
    Ok(timeout(REQUEST_TIMEOUT, request).await.map_err(|_| RequestError::Unreachable)??)
}

/// The number of retries in a row.
#[derive(Default)]
pub struct Retries(u32);

impl Retries {
    /// Pauses before the next one.
    pub async fn wait(&mut self) {
        sleep(BACKOFF.pause(self.0)).await;
        self.0 = self.0.saturating_add(1);
    }
}

/// Repeats a request for ever and reports each result: a refusal is soon tried again, and a failed request does not
/// take back a success.
async fn keep_requesting<T, F: Future<Output = Result<Result<T, String>, RequestError>>>(
    action: &str,
    request: impl Fn() -> F,
    report: impl Fn(Result<T, String>),
) {
    let (mut retries, mut succeeded) = (Retries::default(), false);
    loop {
        match request().await {
            Ok(result) => {
                succeeded = result.is_ok();
                report(result);
            }
            Err(_) if succeeded => {}
            Err(error) => report(Err(format!("cannot {action}: {error}; retrying"))),
        }
        if succeeded {
            retries = Retries::default();
            sleep(REFRESH).await;
        } else {
            retries.wait().await;
        }
    }
}

pub async fn keep_discovering(client: Client, kind: KindName, handle: impl IndexAccess) {
    let report = |result| handle.with_index(|index| index.discovered(&kind, result));
    keep_requesting(&format!("look up {}", kind.api_version), || discover(&client, &kind), report).await;
}

async fn discover(client: &Client, name: &KindName) -> Result<Result<DiscoveredResource, String>, RequestError> {
    let version = &name.api_version;
    let unknown = format!("the cluster has no apiVersion {version}; correct it, or install its CRD");
    let request = http::Request::get(api_path(version)).body(Vec::new()).map_err(kube::Error::HttpError)?;
    match with_timeout(client.request::<APIResourceList>(request)).await {
        Ok(list) => Ok(find_kind(&list, name)),
        Err(RequestError::Status(404)) => Ok(Err(unknown)),
        // Kubernetes lets everyone discover what exists, but under /api only v1.
        Err(RequestError::Status(403)) if !version.contains('/') => Ok(Err(unknown)),
        Err(error) => Err(error),
    }
}

fn find_kind(list: &APIResourceList, KindName { api_version, kind }: &KindName) -> Result<DiscoveredResource, String> {
    let resources = || list.resources.iter().filter(|resource| !resource.name.contains('/'));
    let Some(found) = resources().find(|resource| resource.kind == *kind) else {
        let mut kinds: Vec<&str> = resources().map(|resource| resource.kind.as_str()).collect();
        kinds.sort_unstable();
        return Err(format!("{api_version} has no kind {kind}; install its CRD, or use one of {}", kinds.join(", ")));
    };
    if !found.verbs.iter().any(|verb| verb == "watch") {
        return Err(format!("the API server cannot watch kind {kind}; wait for another kind"));
    }
    let status = format!("{}/status", found.name);
    Ok(DiscoveredResource {
        api_version: api_version.clone(),
        plural: found.name.clone(),
        namespaced: found.namespaced,
        kind: ObjectKind {
            group: api_version.split_once('/').map_or("", |(group, _)| group).to_owned(),
            kind: kind.clone(),
            has_status_subresource: list.resources.iter().any(|resource| resource.name == status),
        },
    })
}

/// The limits on how many access reviews are in flight.
pub struct ReviewLimits {
    by_namespace: KeyedSemaphore<String>,
    overall: Semaphore,
}

impl ReviewLimits {
    pub fn new() -> Self {
        Self {
            by_namespace: KeyedSemaphore::new(REVIEWS_AT_ONCE_FOR_A_NAMESPACE),
            overall: Semaphore::new(REVIEWS_AT_ONCE),
        }
    }
}

pub async fn keep_reviewing(client: Client, review: AccessReview, limits: Arc<ReviewLimits>, handle: impl IndexAccess) {
    let request = || async {
        // The namespace's permit comes first, so that few of one namespace's reviews are ever ahead of another's.
        let _namespace_permit = limits.by_namespace.acquire(review.account_namespace.clone()).await;
        let _permit = limits.overall.acquire().await;
        Box::pin(may_get(&client, &review)).await
    };
    let report = |result| handle.with_index(|index| index.reviewed(&review, result));
    keep_requesting("check access with a SubjectAccessReview", request, report).await;
}

async fn may_get(client: &Client, review: &AccessReview) -> Result<Result<(), String>, RequestError> {
    let AccessReview { account_namespace, account, scope, name } = review;
    let groups =
        ["system:serviceaccounts", &format!("system:serviceaccounts:{account_namespace}"), "system:authenticated"];
    let spec = SubjectAccessReviewSpec {
        user: Some(format!("system:serviceaccount:{account_namespace}:{account}")),
        groups: Some(groups.map(str::to_owned).into()),
        resource_attributes: Some(ResourceAttributes {
            verb: Some("get".into()),
            group: Some(scope.resource.kind.group.clone()),
            resource: Some(scope.resource.plural.clone()),
            namespace: scope.namespace.clone(),
            name: Some(name.clone()),
            ..Default::default()
        }),
        ..Default::default()
    };
    let request = SubjectAccessReview { spec, ..Default::default() };
    let answer = with_timeout(Api::all(client.clone()).create(&PostParams::default(), &request)).await?;
    if answer.status.is_some_and(|status| status.allowed) {
        return Ok(Ok(()));
    }
    let binding = match &scope.namespace {
        Some(namespace) => format!("a RoleBinding in namespace {namespace}"),
        None => "a ClusterRoleBinding".to_owned(),
    };
    let resource = scope.resource.qualified_name();
    Ok(Err(format!("ServiceAccount {account} may not get it; grant it get on {resource} with {binding}")))
}
