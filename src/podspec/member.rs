//! What the pod of a set's or a schedule's Allocation has besides.

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};

use crate::api::cron::CRON_LABEL;
use crate::api::set::{AllocationSet, Membership};

/// Gives a pod the set's labels, and makes the set its controlling owner, with the Allocation as a second one.
///
/// A PodDisruptionBudget asks a pod's controlling owner how many replicas there should be, and looks no further up.
pub fn join_set(pod: &mut Pod, member: &Membership) {
    pod.labels_mut().extend(member.labels().into_iter().map(|(key, value)| (key.to_owned(), value)));
    let owners = pod.owner_references_mut();
    owners.iter_mut().for_each(|allocation| allocation.controller = None);
    owners.push(set_as_owner(&member.set, &member.set_uid));
}

pub fn join_schedule(pod: &mut Pod, cron: &str) {
    pod.labels_mut().insert(CRON_LABEL.into(), cron.into());
}

pub fn set_as_owner(name: &str, uid: &str) -> OwnerReference {
    OwnerReference {
        api_version: AllocationSet::api_version(&()).into(),
        kind: AllocationSet::kind(&()).into(),
        name: name.into(),
        uid: uid.into(),
        controller: Some(true),
        block_owner_deletion: None,
    }
}
