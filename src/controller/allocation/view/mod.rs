//! What the controller keeps of each object: the few facts that decisions need. Pure.

mod allocation;
mod lease;
mod pod;

use k8s_openapi::api::core::v1::Pod;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};

pub use self::allocation::*;
pub use self::lease::*;
pub use self::pod::*;
use crate::api::{ALLOCATION_LABEL, ALLOCATION_UID_LABEL, Allocation, EPOCH_LABEL};
use crate::base::WallTime;
use crate::podspec::USER_METADATA_ANNOTATION;

pub const FINALIZER: &str = "cadenza.dev/ordered-stop";
/// Longer than any UID or digest of ours, in a field that anyone can fill.
const LONGEST_ID: usize = 128;

fn id(text: &str) -> String {
    text[..text.floor_char_boundary(LONGEST_ID)].to_owned()
}

/// The Allocation that a pod or a Lease is labelled with, unless another Allocation owns it.
pub fn allocation_name(metadata: &ObjectMeta) -> Option<&String> {
    let name = metadata.labels.as_ref()?.get(ALLOCATION_LABEL).filter(|name| !name.is_empty())?;
    let mut owners = metadata.owner_references.iter().flatten().filter(|owner| owner.controller == Some(true));
    (!owners.any(|owner| owner.kind == Allocation::kind(&()) && owner.name != *name)).then_some(name)
}

impl PodView {
    /// About how many bytes the keys of the user's labels and annotations take.
    pub fn weight(pod: &Pod) -> usize {
        pod.annotations().get(USER_METADATA_ANNOTATION).map_or(0, |keys| keys.len() + 32 * keys.matches('"').count())
    }

    /// Cuts down a pod that anyone may have made to what one of ours could hold.
    pub fn bounded(mut self) -> Self {
        self.built_from = id(&self.built_from);
        self
    }
}

/// One version of a pod or a Lease, and whose it says it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChildMeta {
    pub name: String,
    pub uid: String,
    pub version: String,
    /// Empty if any of our labels has been removed.
    pub allocation_uid: String,
    /// It lacks the label with its Allocation's name, so it was read by its own name.
    pub is_unwatched: bool,
    pub epoch: u32,
    /// By the API server's clock, in whole seconds.
    pub created_at: Option<WallTime>,
    pub deleting: bool,
    /// Deleted with no grace period, and held only by someone's finalizer.
    pub forced: bool,
}

impl ChildMeta {
    /// To this Allocation, one whose label names another has lost its label.
    pub fn seen_from(&mut self, allocation: &str, metadata: &ObjectMeta) {
        if allocation_name(metadata).is_none_or(|name| name != allocation) {
            (self.allocation_uid, self.is_unwatched) = (String::new(), true);
        }
    }

    fn new(metadata: &ObjectMeta) -> Self {
        let label = |key| metadata.labels.as_ref()?.get(key).cloned();
        Self {
            name: metadata.name.clone().unwrap_or_default(),
            uid: metadata.uid.clone().unwrap_or_default(),
            version: metadata.resource_version.clone().unwrap_or_default(),
            allocation_uid: label(ALLOCATION_LABEL).and(label(ALLOCATION_UID_LABEL)).unwrap_or_default(),
            is_unwatched: false,
            epoch: label(EPOCH_LABEL).and_then(|epoch| epoch.parse().ok()).unwrap_or_default(),
            created_at: metadata.creation_timestamp.as_ref().map(|time| WallTime(time.0)),
            deleting: metadata.deletion_timestamp.is_some(),
            forced: metadata.deletion_grace_period_seconds == Some(0),
        }
    }
}
