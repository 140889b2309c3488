//! Creates a pod or a Lease, and turns what admission says into a [`Refusal`].

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, ListParams, PostParams};
use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Writer;
use crate::api::ALLOCATION_UID_LABEL;
use crate::controller::allocation::decide::{Memory, Refusal};
use crate::controller::allocation::view::{AllocationView, PodView};
use crate::controller::request::{self, Error, send};
use crate::controller::watch::Cached;
use crate::podspec;

const MOST_POLICIES: u32 = 16;

impl Writer<'_> {
    pub(super) async fn create_pod(
        &self,
        mut pod: Pod,
        seen: &AllocationView,
        memory: &Memory,
    ) -> request::Result<Option<Refusal>> {
        // A LimitRange's defaults can throttle the supervisor, or cost the pod its class, with no refusal to tell of it.
        let limit_ranges = self.policies().await;
        podspec::fit_to_namespace(&mut pod, &limit_ranges, &[]);
        let refusal = self.try_to_create_pod(&pod, seen, memory).await?;
        // A LimitRange's default can also make a pod invalid.
        if !matches!(refusal, Some(Refusal::PodDenied(_) | Refusal::InvalidPod(_))) {
            return Ok(refusal);
        }
        let mut fitted = pod.clone();
        podspec::fit_to_namespace(&mut fitted, &limit_ranges, &self.policies().await);
        if fitted == pod { Ok(refusal) } else { self.try_to_create_pod(&fitted, seen, memory).await }
    }

    /// The namespace's LimitRanges or ResourceQuotas. Without them the first refusal stands, and is shown.
    async fn policies<K>(&self) -> Vec<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + DeserializeOwned,
    {
        let api = Api::<K>::namespaced(self.context.client.clone(), &self.key.namespace);
        send(api.list(&ListParams::default().limit(MOST_POLICIES))).await.map(|list| list.items).unwrap_or_default()
    }

    async fn try_to_create_pod(
        &self,
        pod: &Pod,
        seen: &AllocationView,
        memory: &Memory,
    ) -> request::Result<Option<Refusal>> {
        let dry_run = PostParams { dry_run: true, ..PostParams::default() };
        if memory.distrusts_admission()
            && let Ok(admitted) = send(self.pods.create(&dry_run, pod)).await
            && let Some(refusal) = Refusal::of_altered_pod(pod, &admitted)
        {
            return Ok(Some(refusal));
        }
        match self.create(&self.pods, pod).await {
            Ok(admitted) => {
                let refusal = Refusal::of_altered_pod(pod, &admitted);
                if refusal.is_some() {
                    self.delete(&self.pods, &PodView::new(&admitted).meta, false, None).await?;
                }
                Ok(refusal)
            }
            Err(Error::Conflict(message)) => self.check_holder_of_name(&self.pods, pod, seen, message).await,
            Err(Error::Refused { message, invalid: true }) => Ok(Some(Refusal::InvalidPod(message))),
            Err(Error::Refused { message, .. }) => Ok(Some(Refusal::PodDenied(message))),
            Err(Error::NotFound(message) | Error::Other(message)) => Ok(Some(Refusal::Failed(message))),
        }
    }

    pub(super) async fn create_lease(&self, lease: &Lease, seen: &AllocationView) -> request::Result<Option<Refusal>> {
        match self.create(&self.leases, lease).await {
            Ok(_) => Ok(None),
            Err(Error::Conflict(message)) => self.check_holder_of_name(&self.leases, lease, seen, message).await,
            Err(Error::Refused { message, .. }) => Ok(Some(Refusal::LeaseDenied(message))),
            Err(Error::NotFound(message) | Error::Other(message)) => Ok(Some(Refusal::Failed(message))),
        }
    }

    async fn create<K: Cached + Serialize>(&self, api: &Api<K>, object: &K) -> request::Result<K> {
        let asked_at = self.mark();
        send(api.create(&PostParams::default(), object)).await.map(|created| self.learn(created, asked_at))
    }

    /// A name that is taken is usually taken by our own object, whose answer was lost.
    async fn check_holder_of_name<K: Cached>(
        &self,
        api: &Api<K>,
        object: &K,
        seen: &AllocationView,
        message: String,
    ) -> request::Result<Option<Refusal>> {
        let name = object.name_any();
        let holder = self.refresh(api, &name).await?;
        if holder.is_none_or(|holder| holder.labels().get(ALLOCATION_UID_LABEL) == Some(&seen.uid)) {
            return Ok(None);
        }
        let read_at = self.mark();
        self.context.cache.lock().forget::<K::View>(self.key, &name, read_at);
        Ok(Some(Refusal::NameTaken(message)))
    }
}
