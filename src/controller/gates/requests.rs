//! Discovery and access reviews, and how every request of this module is bounded, retried and explained.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::Link;
use super::jobs::{KindName, Resource, Review, api_path};
use crate::kstatus::ObjectKind;

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a discovered kind or a granted access is trusted.
const REFRESH: Duration = Duration::from_secs(60);

/// Its text leaves out details, which would change a gate's message on every retry. They are logged.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Fault {
    #[error("the API server answers with status {0}")]
    Status(u16),
    #[error("the API server does not answer")]
    Unreachable,
    #[error("the API server's answer cannot be read")]
    Garbled,
}

impl From<kube::Error> for Fault {
    fn from(error: kube::Error) -> Self {
        tracing::debug!(%error, "a request for a gate failed");
        match error {
            kube::Error::Api(status) => Fault::Status(status.code),
            kube::Error::SerdeError(_) | kube::Error::FromUtf8(_) => Fault::Garbled,
            _ => Fault::Unreachable,
        }
    }
}

async fn bounded<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Fault> {
    Ok(timeout(REQUEST_TIMEOUT, request).await.map_err(|_| Fault::Unreachable)??)
}

#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    pub async fn wait(&mut self) {
        self.0 = (self.0 * 2).clamp(Duration::from_millis(200), Duration::from_secs(8));
        sleep(self.0).await;
    }
}

/// Reports a result for ever: a refusal is soon tried again, and a fault does not take back a success.
async fn keep_asking<T, F: Future<Output = Result<Result<T, String>, Fault>>>(
    action: &str,
    ask: impl Fn() -> F,
    report: impl Fn(Result<T, String>),
) {
    let (mut backoff, mut succeeded) = (Backoff::default(), false);
    loop {
        match ask().await {
            Ok(result) => {
                succeeded = result.is_ok();
                report(result);
            }
            Err(_) if succeeded => {}
            Err(fault) => report(Err(format!("cannot {action}: {fault}; retrying"))),
        }
        if succeeded {
            backoff = Backoff::default();
            sleep(REFRESH).await;
        } else {
            backoff.wait().await;
        }
    }
}

pub async fn keep_discovering(client: Client, kind: KindName, link: Link) {
    let report = |result| link.with_board(|board| board.discovered(&kind, result));
    keep_asking(&format!("look up {}", kind.api_version), || discover(&client, &kind), report).await;
}

async fn discover(client: &Client, name: &KindName) -> Result<Result<Resource, String>, Fault> {
    let version = &name.api_version;
    let unknown = format!("the cluster has no apiVersion {version}; correct it, or install its CRD");
    let request = http::Request::get(api_path(version)).body(Vec::new()).map_err(kube::Error::HttpError)?;
    match bounded(client.request::<APIResourceList>(request)).await {
        Ok(list) => Ok(find_kind(&list, name)),
        Err(Fault::Status(404)) => Ok(Err(unknown)),
        // Kubernetes lets everyone discover what exists, but under /api only v1.
        Err(Fault::Status(403)) if !version.contains('/') => Ok(Err(unknown)),
        Err(fault) => Err(fault),
    }
}

fn find_kind(list: &APIResourceList, KindName { api_version, kind }: &KindName) -> Result<Resource, String> {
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
    Ok(Resource {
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

/// It takes its namespace's turn first, so that few of one namespace's reviews are ever ahead of another's.
pub async fn keep_reviewing(client: Client, review: Review, turns: [Arc<Semaphore>; 2], link: Link) {
    let ask = || async {
        let _turns = (turns[0].acquire().await, turns[1].acquire().await);
        Box::pin(may_get(&client, &review)).await
    };
    let report = |result| link.with_board(|board| board.reviewed(&review, result));
    keep_asking("check access with a SubjectAccessReview", ask, report).await;
}

async fn may_get(client: &Client, review: &Review) -> Result<Result<(), String>, Fault> {
    let Review { account_namespace, account, source, name } = review;
    let groups =
        ["system:serviceaccounts", &format!("system:serviceaccounts:{account_namespace}"), "system:authenticated"];
    let spec = SubjectAccessReviewSpec {
        user: Some(format!("system:serviceaccount:{account_namespace}:{account}")),
        groups: Some(groups.map(str::to_owned).into()),
        resource_attributes: Some(ResourceAttributes {
            verb: Some("get".into()),
            group: Some(source.resource.kind.group.clone()),
            resource: Some(source.resource.plural.clone()),
            namespace: source.namespace.clone(),
            name: Some(name.clone()),
            ..Default::default()
        }),
        ..Default::default()
    };
    let request = SubjectAccessReview { spec, ..Default::default() };
    let answer = bounded(Api::all(client.clone()).create(&PostParams::default(), &request)).await?;
    if answer.status.is_some_and(|status| status.allowed) {
        return Ok(Ok(()));
    }
    let binding = match &source.namespace {
        Some(namespace) => format!("a RoleBinding in namespace {namespace}"),
        None => "a ClusterRoleBinding".to_owned(),
    };
    let resource = source.resource.qualified_name();
    Ok(Err(format!("ServiceAccount {account} may not get it; grant it get on {resource} with {binding}")))
}
