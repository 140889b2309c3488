//! What pods may do: read their own Allocation and write their own Lease.
//!
//! One Role and one RoleBinding for each namespace and ServiceAccount list those by name. A binding for each
//! Allocation would slow down every request in the namespace. A [`Key`] here names a ServiceAccount.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject};
use kube::api::{Api, DeleteParams, ObjectMeta, PostParams, Preconditions};
use kube::runtime::watcher::Event;
use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;

use super::cache::Cache;
use super::{Context, Key, request};
use crate::api::Allocation;
use crate::clock;

pub const LABEL: &str = "cadenza.dev/grant";
const NAME_PREFIX: &str = "cadenza-pods-";

/// The ServiceAccount and the Lease of an Allocation's live pod. They come from the status, which no pod can write.
pub fn needed(cache: &Cache, key: &Key) -> Option<(Key, String)> {
    let status = &cache.allocation(key)?.status;
    let record = status.pod.as_ref().filter(|record| !record.ended)?;
    Some((Key { namespace: key.namespace.clone(), name: record.service_account.clone() }, status.pod_name.clone()))
}

/// Looks again at any grant that changes, so that an edit by someone else is undone.
pub fn events<K: Resource>(context: Arc<Context>) -> impl FnMut(Event<K>) {
    move |event| {
        if let Event::Apply(object) | Event::InitApply(object) | Event::Delete(object) = event
            && let Some(account) = object.name_any().strip_prefix(NAME_PREFIX)
        {
            context
                .grants
                .push(&Key { namespace: object.namespace().unwrap_or_default(), name: account.into() }, false);
        }
    }
}

/// Only once the cache is complete: a Role written from part of it would cut running pods off.
pub async fn maintain(context: Arc<Context>) {
    let mut workers = JoinSet::new();
    loop {
        let (account, context) = (context.grants.pop().await, context.clone());
        while workers.try_join_next().is_some() {}
        workers.spawn(async move {
            match sync(&context, &account).await {
                Ok(pods) => {
                    // The bigger the Role, the more each write costs, and the more changes should share one.
                    tokio::time::sleep(Duration::from_millis(20 + pods as u64 / 2)).await;
                    context.grants.done(&account, None, pods == 0);
                }
                Err(error) => {
                    if !error.is_race() {
                        tracing::warn!(%account, %error, "cannot grant pods access to their Leases");
                    }
                    context.grants.done(&account, Some(clock::moment() + Duration::from_secs(1)), false);
                }
            }
        });
    }
}

/// Returns how many pods the grant is for.
async fn sync(context: &Context, account: &Key) -> request::Result<usize> {
    let (allocations, leases): (BTreeSet<_>, BTreeSet<_>) = {
        let cache = context.cache.lock();
        let neighbours = cache.allocations().map(|(key, _)| key).filter(|key| key.namespace == account.namespace);
        let lease = |key| needed(&cache, key).filter(|(its, _)| its == account).map(|(_, lease)| lease);
        neighbours.filter_map(|key| Some((key.name.clone(), lease(key)?))).unzip()
    };
    let (name, pods) = (format!("{NAME_PREFIX}{}", account.name), leases.len());
    let labels = BTreeMap::from([(LABEL.to_owned(), "pods".to_owned())]);
    let metadata = ObjectMeta { name: Some(name.clone()), labels: Some(labels), ..ObjectMeta::default() };
    let rules = Some(vec![
        rule::<Allocation>(&["get", "list", "watch"], allocations),
        rule::<Lease>(&["get", "patch"], leases),
    ]);
    let role = Role { metadata: metadata.clone(), rules };
    let subject = Subject {
        kind: "ServiceAccount".into(),
        name: account.name.clone(),
        namespace: Some(account.namespace.clone()),
        api_group: None,
    };
    let role_ref = RoleRef { api_group: "rbac.authorization.k8s.io".into(), kind: "Role".into(), name: name.clone() };
    let binding = RoleBinding { metadata, role_ref, subjects: Some(vec![subject]) };
    // A rule with no names would grant every name, so an empty grant is deleted.
    let (role, binding) = (pods > 0).then_some((role, binding)).unzip();
    converge(context, account, &name, role, |old, new| old.rules == new.rules).await?;
    converge(context, account, &name, binding, |old, new| old.subjects == new.subjects).await?;
    Ok(pods)
}

fn rule<K: Resource<DynamicType = ()>>(verbs: &[&str], names: BTreeSet<String>) -> PolicyRule {
    PolicyRule {
        api_groups: Some(vec![K::group(&()).into()]),
        resources: Some(vec![K::plural(&()).into()]),
        verbs: verbs.iter().map(|&verb| verb.into()).collect(),
        resource_names: Some(names.into_iter().collect()),
        non_resource_urls: None,
    }
}

async fn converge<K>(
    context: &Context,
    account: &Key,
    name: &str,
    wanted: Option<K>,
    same: fn(&K, &K) -> bool,
) -> request::Result<()>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned,
{
    let api: Api<K> = Api::namespaced(context.client.clone(), &account.namespace);
    match (request::send(api.get_opt(name)).await?, wanted) {
        (Some(old), Some(_)) if !old.labels().contains_key(LABEL) => {
            Err(request::Error::Other(format!("{} {name} exists and is not ours; rename it", K::kind(&()))))
        }
        (Some(old), Some(mut new)) if !same(&old, &new) => {
            *new.meta_mut() = old.meta().clone();
            request::send(api.replace(name, &PostParams::default(), &new)).await.map(drop)
        }
        (Some(old), None) if old.labels().contains_key(LABEL) => {
            let unchanged = Preconditions { uid: old.uid(), resource_version: old.resource_version() };
            request::send(api.delete(name, &DeleteParams::default().preconditions(unchanged))).await.map(drop)
        }
        (None, Some(new)) => request::send(api.create(&PostParams::default(), &new)).await.map(drop),
        _ => Ok(()),
    }
}
