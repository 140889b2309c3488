//! Performs a decision's writes, and puts each answer in the cache.

mod create;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{Api, DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions};
use serde_json::{Value, json};

use super::cache::{Mark, Source};
use super::decide::{Action, Deletion, Memory};
use super::request::{self, Error, send};
use super::view::{AllocationView, ChildMeta};
use super::watch::Cached;
use super::{Context, Key};
use crate::api::Status;
use crate::base::clock;
use crate::podspec::{LEASE_UID_ANNOTATION, SCHEDULING_GATE};

/// The API, as far as one Allocation needs it.
pub struct Writer<'a> {
    context: &'a Context,
    key: &'a Key,
    pub allocations: Api<DynamicObject>,
    pub pods: Api<Pod>,
    pub leases: Api<Lease>,
}

impl<'a> Writer<'a> {
    pub fn new(context: &'a Context, key: &'a Key) -> Self {
        let (client, namespace) = (|| context.client.clone(), &key.namespace);
        Self {
            context,
            key,
            allocations: context.allocations(Some(namespace)),
            pods: Api::namespaced(client(), namespace),
            leases: Api::namespaced(client(), namespace),
        }
    }

    /// Reads an object afresh.
    pub async fn refresh<K: Cached>(&self, api: &Api<K>, name: &str) -> request::Result<Option<K>> {
        let asked_at = self.mark();
        match send(api.get(name)).await {
            Err(Error::NotFound(_)) => {
                self.context.cache.lock().forget::<K::View>(self.key, name, asked_at);
                Ok(None)
            }
            answer => answer.map(|object| Some(self.learn(object, asked_at))),
        }
    }

    fn mark(&self) -> Mark {
        self.context.cache.lock().mark()
    }

    fn learn<K: Cached>(&self, object: K, asked_at: Mark) -> K {
        // The answer to the request that removes an object is its last state.
        let meta = object.meta();
        let is_gone = meta.deletion_grace_period_seconds == Some(0) && object.finalizers().is_empty();
        self.context.learn(self.key, &object, is_gone, Source::Answer { asked_at });
        object
    }

    /// After losing a race, reads the object so that the next decision is better informed.
    async fn settle<K: Cached>(
        &self,
        api: &Api<K>,
        name: &str,
        asked_at: Mark,
        answer: request::Result<K>,
    ) -> request::Result<()> {
        if answer.as_ref().is_err_and(Error::is_race) {
            self.refresh(api, name).await?;
        }
        answer.map(|object| drop(self.learn(object, asked_at)))
    }

    /// By compare-and-swap on the version that the decision saw.
    pub async fn write_status(&self, seen: &AllocationView, status: &Status) -> request::Result<()> {
        let name = &self.key.name;
        let mut object = DynamicObject::new(name, &self.context.resource).data(json!({"status": status}));
        (object.metadata.resource_version, object.metadata.uid) = (Some(seen.version.clone()), Some(seen.uid.clone()));
        let asked_at = self.mark();
        let answer = send(self.allocations.replace_status(name, &PostParams::default(), &object)).await;
        self.settle(&self.allocations, name, asked_at, answer).await
    }

    pub async fn perform(&self, action: Action, seen: &AllocationView, memory: &mut Memory) -> request::Result<()> {
        match action {
            Action::SetFinalizers(finalizers) => {
                // A status written since is our own, and the version guards the others' finalizers.
                let latest = self.context.cache.lock().allocation(self.key).cloned();
                let latest = latest.filter(|it| it.uid == seen.uid && it.finalizers == seen.finalizers);
                let version = latest.as_ref().map_or(&seen.version, |latest| &latest.version);
                let patch = json!({"metadata": {"resourceVersion": version, "finalizers": finalizers}});
                self.patch(&self.allocations, &self.key.name, Patch::Merge(patch)).await?;
                if seen.deleting && finalizers.is_empty() {
                    self.refresh(&self.allocations, &self.key.name).await?;
                }
                Ok(())
            }
            // A refusal is the user's to see, so it goes to the next decision and is no error.
            Action::CreatePod(pod) => {
                let refusal = self.create_pod(*pod, seen, memory).await?;
                refusal.into_iter().for_each(|it| memory.creation_refused(seen.generation, it, clock::moment()));
                Ok(())
            }
            Action::CreateLease(lease) => {
                let refusal = self.create_lease(&lease, seen).await?;
                refusal.into_iter().for_each(|it| memory.creation_refused(seen.generation, it, clock::moment()));
                Ok(())
            }
            Action::Ungate { pod, lease_uid } => {
                let gates = json!([{"name": SCHEDULING_GATE, "$patch": "delete"}]);
                let metadata = json!({"uid": pod.uid, "annotations": {LEASE_UID_ANNOTATION: lease_uid}});
                self.patch_pod(&pod, json!({"metadata": metadata, "spec": {"schedulingGates": gates}})).await
            }
            Action::PatchMetadata { pod, labels, annotations } => {
                self.patch_pod(
                    &pod,
                    json!({"metadata": {"uid": pod.uid, "labels": labels, "annotations": annotations}}),
                )
                .await
            }
            Action::SetActiveDeadline(pod) => {
                self.patch_pod(&pod, json!({"metadata": {"uid": pod.uid}, "spec": {"activeDeadlineSeconds": 1}})).await
            }
            Action::DeletePod(pod, how) => {
                let grace = match how {
                    Deletion::Graceful | Deletion::IfUnchanged => None,
                    Deletion::OneSecond => Some(1),
                    Deletion::Forced => Some(0),
                };
                self.delete(&self.pods, &pod, how == Deletion::IfUnchanged, grace).await
            }
            Action::DeleteLease(lease) => self.delete(&self.leases, &lease, false, None).await,
            Action::RevokeLease(lease) => {
                self.delete(&self.leases, &lease, true, None).await.map(|()| memory.lease_revoked())
            }
            Action::ConfirmSilence { lease, since } => {
                self.refresh(&self.leases, &lease).await.map(|_| memory.silence_confirmed(since))
            }
        }
    }

    /// The UID in a patch makes it fail on any other pod of that name.
    async fn patch_pod(&self, pod: &ChildMeta, patch: Value) -> request::Result<()> {
        self.patch(&self.pods, &pod.name, Patch::Strategic(patch)).await
    }

    async fn patch<K: Cached>(&self, api: &Api<K>, name: &str, patch: Patch<Value>) -> request::Result<()> {
        let asked_at = self.mark();
        let answer = send(api.patch(name, &PatchParams::default(), &patch)).await;
        self.settle(api, name, asked_at, answer).await
    }

    async fn delete<K: Cached>(
        &self,
        api: &Api<K>,
        child: &ChildMeta,
        if_unchanged: bool,
        grace: Option<u32>,
    ) -> request::Result<()> {
        let resource_version = if_unchanged.then(|| child.version.clone());
        let preconditions = Some(Preconditions { uid: Some(child.uid.clone()), resource_version });
        let parameters = DeleteParams { preconditions, grace_period_seconds: grace, ..DeleteParams::default() };
        let asked_at = self.mark();
        match send(api.delete(&child.name, &parameters)).await.map(|answer| answer.left()).transpose() {
            Some(answer) => self.settle(api, &child.name, asked_at, answer).await,
            None => {
                self.context.cache.lock().forget::<K::View>(self.key, &child.name, asked_at);
                Ok(())
            }
        }
    }
}
