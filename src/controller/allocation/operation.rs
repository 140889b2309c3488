//! The requests that reconciling an Allocation takes, each with what is needed to understand its response. Pure.

use std::sync::Arc;

use super::claim_epochs::ClaimRequest;
use super::create::PodCreation;
use super::decide::Action;
use super::live_read::LiveRead;
use super::view::{AllocationView, ChildMeta};
use super::volume_release::VolumeRelease;
use crate::base::rest::Resource;

pub enum Operation {
    /// An action of the decision that saw this view. Creating a pod takes more, and is [`Operation::CreatePod`].
    Act(Action, Arc<AllocationView>),
    CreatePod(Box<PodCreation>),
    /// Read the object whose name was in the way of a creation. It is usually our own, whose response was lost.
    CheckNameHolder {
        resource: Resource,
        name: String,
        message: String,
        seen: Arc<AllocationView>,
    },
    LiveRead(LiveRead),
    /// Read the Allocation, and if there is none, delete these Leases of its name.
    ReadAllocation {
        orphans: Vec<ChildMeta>,
    },
    DeleteOrphan(ChildMeta),
    /// Delete a pod that has outlived its Allocation, and that a set keeps from the garbage collector.
    DeleteStray(ChildMeta),
    Claim(ClaimRequest),
    Release(VolumeRelease),
}
