//! What a decision asks of its caller.

use std::collections::BTreeMap;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;

use crate::api::{HeldDisk, Status, Target};
use crate::base::Moment;
use crate::base::rest::Preconditions;
use crate::controller::allocation::view::ChildMeta;

#[derive(Clone, Debug)]
pub struct Decision {
    /// The status to write, if it has changed.
    pub status: Option<Status>,
    /// What to do, in order, once that status is stored.
    pub actions: Vec<Action>,
    pub wants: Wants,
    /// When to decide again, even if nothing has changed.
    pub wake_at: Option<Moment>,
}

/// One request to the API server. Those for a pod or a Lease that exists are aimed at its UID.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Replace the Allocation's finalizers, with its resourceVersion as a precondition.
    SetFinalizers(Vec<String>),
    DeleteAllocation(Preconditions),
    CreatePod(Box<Pod>),
    CreateLease(Box<Lease>),
    /// Remove the scheduling gate, and tell the pod its Lease.
    Ungate {
        pod: ChildMeta,
        lease_uid: String,
    },
    /// Set some of a pod's labels and annotations. None removes a key.
    PatchMetadata {
        pod: ChildMeta,
        labels: BTreeMap<String, Option<String>>,
        annotations: BTreeMap<String, Option<String>>,
    },
    /// Set `activeDeadlineSeconds`, so that the kubelet stops every container and keeps the pod.
    SetActiveDeadline(ChildMeta),
    DeletePod(ChildMeta, Deletion),
    DeleteLease(ChildMeta),
    /// Read the pod of the Lease's name, and delete the Lease unless that is its holder. The cache may lack the holder
    /// only because it is behind.
    DeleteUnheldLease {
        lease: ChildMeta,
        holder: String,
    },
    /// Delete the Lease with this resourceVersion as a precondition, then call `Memory::lease_revoked`.
    RevokeLease(ChildMeta),
    /// Read the Lease from the API server, then call `Memory::silence_confirmed`. A dead watch looks like a silent pod.
    ConfirmSilence {
        lease: String,
        since: Moment,
    },
    /// Try to release a fenced pod's disk, which takes several requests, then call `Memory::release_tried`.
    ReleaseDisk(HeldDisk),
}

/// How a pod is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    /// With its own grace period.
    Graceful,
    /// With this resourceVersion as a precondition, so that a pod that has since been ungated is spared.
    IfUnchanged,
    /// With a grace period of one second: its stop has already had its time.
    OneSecond,
    /// Without waiting for its kubelet. Only for a pod that is proven to run nothing.
    Forced,
}

/// What should be watched or looked up until the next decision.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wants {
    pub gates: Vec<Target>,
    pub images: Vec<String>,
    /// The other witnesses' word that they have been quiet.
    pub testimony: bool,
}

impl Wants {
    pub fn is_within(&self, other: &Wants) -> bool {
        self.gates.iter().all(|gate| other.gates.contains(gate))
            && self.images.iter().all(|image| other.images.contains(image))
    }
}
