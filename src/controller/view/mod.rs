//! What the controller keeps of each object: the few facts that decisions need. Pure.

mod lease;
mod pod;

use std::sync::Arc;

use kube::ResourceExt;
use kube::api::{DynamicObject, ObjectMeta};

pub use self::lease::*;
pub use self::pod::*;
use crate::api::{
    self, ALLOCATION_LABEL, ALLOCATION_UID_LABEL, Checked, EPOCH_LABEL, Problem, RESTART_ANNOTATION, Status,
};

pub const FINALIZER: &str = "cadenza.dev/ordered-stop";

#[derive(Clone, Debug)]
pub struct AllocationView {
    pub uid: String,
    pub version: String,
    pub generation: i64,
    pub deleting: bool,
    pub finalizers: Vec<String>,
    pub restart_request: Option<String>,
    pub spec: Arc<Result<Checked, Vec<Problem>>>,
    pub status: Status,
}

impl AllocationView {
    /// Nothing in the object can make this fail. `earlier` saves checking a spec that has not changed.
    pub fn new(object: &DynamicObject, earlier: Option<&Self>) -> Self {
        let (uid, generation) = (object.uid().unwrap_or_default(), object.metadata.generation.unwrap_or_default());
        let spec = match earlier {
            Some(earlier) if earlier.uid == uid && earlier.generation == generation => earlier.spec.clone(),
            _ => Arc::new(api::check(&object.name_any(), &object.data["spec"])),
        };
        Self {
            uid,
            version: object.resource_version().unwrap_or_default(),
            generation,
            deleting: object.metadata.deletion_timestamp.is_some(),
            finalizers: object.finalizers().to_vec(),
            restart_request: object.annotations().get(RESTART_ANNOTATION).cloned(),
            spec,
            status: serde::Deserialize::deserialize(&object.data["status"]).unwrap_or_default(),
        }
    }
}

/// One version of a pod or a Lease, and whose it says it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Child {
    pub name: String,
    pub uid: String,
    pub version: String,
    /// Empty if any of our labels has been removed.
    pub allocation_uid: String,
    pub epoch: u32,
    pub deleting: bool,
    /// Deleted with no grace period, and held only by someone's finalizer.
    pub forced: bool,
}

impl Child {
    fn new(metadata: &ObjectMeta) -> Self {
        let label = |key| metadata.labels.as_ref()?.get(key).cloned();
        Self {
            name: metadata.name.clone().unwrap_or_default(),
            uid: metadata.uid.clone().unwrap_or_default(),
            version: metadata.resource_version.clone().unwrap_or_default(),
            allocation_uid: label(ALLOCATION_LABEL).and(label(ALLOCATION_UID_LABEL)).unwrap_or_default(),
            epoch: label(EPOCH_LABEL).and_then(|epoch| epoch.parse().ok()).unwrap_or_default(),
            deleting: metadata.deletion_timestamp.is_some(),
            forced: metadata.deletion_grace_period_seconds == Some(0),
        }
    }
}
