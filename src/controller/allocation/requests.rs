//! From actions to requests. Every precondition that a failover rests on is set here. Pure.

use serde_json::{Value, json};

use super::decide::{Action, Deletion};
use super::view::{AllocationView, ChildMeta};
use super::volume_release::VolumeRelease;
use crate::base::rest::{Key, Preconditions, Request, Resource, Verb};
use crate::controller::runtime::View;
use crate::podspec::{LEASE_UID_ANNOTATION, SCHEDULING_GATE};

/// The request that carries out an action for the Allocation with this key and resourceVersion.
pub fn request(key: &Key, resource_version: &str, action: &Action) -> Request {
    let on = |resource, name: &str, verb| Request { resource, key: key.sibling(name), verb };
    let delete = |resource, child: &ChildMeta, preconditions, grace_seconds| {
        on(resource, &child.name, Verb::Delete { preconditions, grace_seconds })
    };
    let same = |child: &ChildMeta| Preconditions::same_object(&child.uid);
    let unchanged = |child: &ChildMeta| Preconditions::unchanged(&child.uid, &child.resource_version);
    let patch_pod = |pod: &ChildMeta, mut patch: Value| {
        // The UID makes it fail on any other pod of that name.
        patch["metadata"]["uid"] = pod.uid.as_str().into();
        on(Resource::POD, &pod.name, Verb::StrategicPatch(patch))
    };
    let create = |resource, object: Value| on(resource, &Key::of(&object).name, Verb::Create(object));
    match action {
        Action::SetFinalizers(finalizers) => {
            let patch = json!({"metadata": {"resourceVersion": resource_version, "finalizers": finalizers}});
            on(AllocationView::RESOURCE, &key.name, Verb::MergePatch(patch))
        }
        Action::DeleteAllocation(preconditions) => {
            let preconditions = preconditions.clone();
            on(AllocationView::RESOURCE, &key.name, Verb::Delete { preconditions, grace_seconds: None })
        }
        Action::CreatePod(pod) => create(Resource::POD, json!(pod)),
        Action::CreateLease(lease) => create(Resource::LEASE, json!(lease)),
        Action::Ungate { pod, lease_uid } => {
            let (annotations, gate) =
                (json!({LEASE_UID_ANNOTATION: lease_uid}), json!({"name": SCHEDULING_GATE, "$patch": "delete"}));
            patch_pod(pod, json!({"metadata": {"annotations": annotations}, "spec": {"schedulingGates": [gate]}}))
        }
        Action::PatchMetadata { pod, labels, annotations } => {
            patch_pod(pod, json!({"metadata": {"labels": labels, "annotations": annotations}}))
        }
        Action::SetActiveDeadline(pod) => patch_pod(pod, json!({"spec": {"activeDeadlineSeconds": 1}})),
        Action::DeletePod(pod, Deletion::Graceful) => delete(Resource::POD, pod, same(pod), None),
        Action::DeletePod(pod, Deletion::IfUnchanged) => delete(Resource::POD, pod, unchanged(pod), None),
        Action::DeletePod(pod, Deletion::OneSecond) => delete(Resource::POD, pod, same(pod), Some(1)),
        Action::DeletePod(pod, Deletion::Forced) => delete(Resource::POD, pod, same(pod), Some(0)),
        Action::DeleteLease(lease) => delete(Resource::LEASE, lease, same(lease), None),
        Action::DeleteUnheldLease { lease, .. } => on(Resource::POD, &lease.name, Verb::Get),
        // Every renewal changes the resourceVersion, so this fails if there was one that the controller has not timed.
        Action::RevokeLease(lease) => delete(Resource::LEASE, lease, unchanged(lease), None),
        Action::ConfirmSilence { lease, .. } => on(Resource::LEASE, lease, Verb::Get),
        Action::ReleaseDisk(disk) => VolumeRelease::new(disk.clone()).request(key),
    }
}
