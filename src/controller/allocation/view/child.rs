//! What a pod and a Lease have in common. Pure.

use kube::api::ObjectMeta;

use crate::api::{ALLOCATION_LABEL, ALLOCATION_UID_LABEL, EPOCH_LABEL};
use crate::base::WallTime;

/// Longer than any UID or digest of ours.
const LONGEST_ID: usize = 128;

/// A UID or a digest from a field that anyone can fill, cut to a length that ours could have.
pub fn id(text: &str) -> String {
    text[..text.floor_char_boundary(LONGEST_ID)].to_owned()
}

/// One version of a pod or a Lease, and whose it says it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChildMeta {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    /// The UID of its Allocation. It is empty if any of our labels has been removed.
    pub allocation_uid: String,
    /// It lacks the label with its Allocation's name, so it was read by its own name.
    pub is_unwatched: bool,
    pub epoch: u32,
    /// When it was made, by the API server's clock and in whole seconds.
    pub created_at: Option<WallTime>,
    pub deleting: bool,
    /// It was deleted with no grace period, and is held only by someone's finalizer.
    pub forced: bool,
}

impl ChildMeta {
    pub fn new(metadata: &ObjectMeta) -> Self {
        let label = |key| metadata.labels.as_ref()?.get(key);
        Self {
            name: metadata.name.clone().unwrap_or_default(),
            uid: metadata.uid.clone().unwrap_or_default(),
            resource_version: metadata.resource_version.clone().unwrap_or_default(),
            allocation_uid: label(ALLOCATION_LABEL).and(label(ALLOCATION_UID_LABEL)).cloned().unwrap_or_default(),
            is_unwatched: false,
            epoch: label(EPOCH_LABEL).and_then(|epoch| epoch.parse().ok()).unwrap_or_default(),
            created_at: metadata.creation_timestamp.as_ref().map(|time| WallTime(time.0)),
            deleting: metadata.deletion_timestamp.is_some(),
            forced: metadata.deletion_grace_period_seconds == Some(0),
        }
    }
}
