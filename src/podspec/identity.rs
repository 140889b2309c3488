//! The name, the labels and the owner of an epoch's pod and Lease.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::Resource;

use super::digest::short_digest;
use crate::api::{ALLOCATION_LABEL, ALLOCATION_UID_LABEL, Allocation, EPOCH_LABEL};

/// One epoch of one Allocation.
#[derive(Clone, Copy, Debug)]
pub struct Identity<'a> {
    pub namespace: &'a str,
    pub allocation: &'a str,
    pub uid: &'a str,
    pub epoch: u32,
}

impl Identity<'_> {
    /// The name of the pod and of its Lease. It has at most 63 characters, so that it serves as the hostname.
    pub fn pod_name(&self) -> String {
        const LONGEST_BASE: usize = 41;
        // Names that are cut may no longer differ, so more of the UID must tell them apart.
        let unique = short_digest(self.uid.as_bytes(), if self.allocation.len() > LONGEST_BASE { 10 } else { 5 });
        let base = &self.allocation[..self.allocation.floor_char_boundary(LONGEST_BASE)];
        format!("{}-{unique}-{}", base.trim_end_matches(['-', '.']), self.epoch)
    }

    /// The metadata of the pod and of its Lease.
    pub fn metadata(&self) -> ObjectMeta {
        let epoch = self.epoch.to_string();
        let labels = [(ALLOCATION_LABEL, self.allocation), (ALLOCATION_UID_LABEL, self.uid), (EPOCH_LABEL, &epoch)];
        let owner = OwnerReference {
            api_version: Allocation::api_version(&()).into(),
            kind: Allocation::kind(&()).into(),
            name: self.allocation.into(),
            uid: self.uid.into(),
            controller: Some(true),
            block_owner_deletion: None,
        };
        ObjectMeta {
            name: Some(self.pod_name()),
            namespace: Some(self.namespace.into()),
            labels: Some(labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect()),
            owner_references: Some(vec![owner]),
            ..ObjectMeta::default()
        }
    }
}
