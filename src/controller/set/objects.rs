//! The JSON of the objects that a set writes. Pure.

use serde_json::{Value, json};

use super::action::Desired;
use super::view::{ClaimOwner, SetView, WRITTEN_ANNOTATION, Written, is_one_of_our_owners};
use crate::api::set::{
    self, CHANGE_CAUSE_ANNOTATION, CLAIMS_ANNOTATION, ClaimTemplate, INDEX_LABEL, REVISION_LABEL, Release, SET_LABEL,
};
use crate::api::{HELD_ANNOTATION, RESTART_ANNOTATION, RestartAnnotation, RestartScope};
use crate::base::rest::Resource;
use crate::controller::allocation::view::AllocationView;
use crate::controller::runtime::View;
use crate::podspec::set_as_owner;

fn empty(resource: Resource, name: &str) -> Value {
    json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": name}})
}

/// The owner references of what a set owns. A deletion in the foreground waits for it.
fn owned_by(set: &str, uid: &str) -> Value {
    let mut owner = set_as_owner(set, uid);
    owner.block_owner_deletion = Some(true);
    json!([owner])
}

pub fn revision(name: &str, set: &SetView, revision: &str, number: i64, release: &Release) -> Value {
    let mut object = empty(Resource::CONTROLLER_REVISION, &set::revision_name(name, revision));
    object["metadata"]["labels"] = json!({SET_LABEL: name, REVISION_LABEL: revision});
    object["metadata"]["ownerReferences"] = owned_by(name, &set.uid);
    if let Some(cause) = &set.change_cause {
        object["metadata"]["annotations"] = json!({CHANGE_CAUSE_ANNOTATION: cause});
    }
    object["revision"] = number.into();
    object["data"] = json!(release);
    object
}

pub fn new_allocation(desired: &Desired) -> Value {
    let mut object = empty(AllocationView::RESOURCE, &desired.member.name());
    object["metadata"]["ownerReferences"] = owned_by(&desired.member.set, &desired.member.set_uid);
    if desired.written.runs_once {
        object["metadata"]["annotations"] = json!({HELD_ANNOTATION: "true"});
    }
    edited_allocation(object, desired)
}

/// An Allocation with the desired spec, labels and annotations. Those of other people stay.
pub fn edited_allocation(mut object: Value, Desired { member, release, written, proof, new_pod }: &Desired) -> Value {
    let spec = match proof {
        Some(plan) => set::proof_spec(release, &member.set, plan),
        None => set::replica_spec(release, &member.set, member.index.unwrap_or_default()),
    };
    let generation = object["metadata"]["generation"].as_i64().unwrap_or(0) + i64::from(object["spec"] != spec);
    object["spec"] = spec;
    for (key, value) in member.labels() {
        object["metadata"]["labels"][key] = value.into();
    }
    let annotations = &mut object["metadata"]["annotations"];
    annotations[WRITTEN_ANNOTATION] = json!(Written { generation, ..written.clone() }).to_string().into();
    if !member.claim_templates.is_empty() || annotations.get(CLAIMS_ANNOTATION).is_some() {
        annotations[CLAIMS_ANNOTATION] = member.claim_templates.join(",").into();
    }
    if let Some(id) = new_pod.clone() {
        annotations[RESTART_ANNOTATION] = RestartAnnotation { id, scope: RestartScope::NewPod }.to_string().into();
    }
    object
}

pub fn claim_labels(set: &str, index: u32) -> Value {
    json!({SET_LABEL: set, INDEX_LABEL: index.to_string()})
}

pub fn claim(name: &str, set: &str, index: u32, template: &ClaimTemplate) -> Value {
    let mut object = empty(Resource::CLAIM, name);
    object["metadata"]["labels"] = claim_labels(set, index);
    for (key, value) in &template.labels {
        object["metadata"]["labels"][key] = value.as_str().into();
    }
    object["metadata"]["annotations"] = json!(template.annotations);
    object["spec"] = json!(template.spec);
    object
}

/// A claim's owner references, with this owner in place of whichever a set gave it before.
pub fn claim_owners(claim: &Value, set: &str, index: u32, owner: Option<&ClaimOwner>) -> Value {
    let reference = |resource: Resource, name: &str, uid: &str| json!({"apiVersion": resource.api_version, "kind": resource.kind, "name": name, "uid": uid});
    let ours = owner.map(|owner| match owner {
        ClaimOwner::Set(uid) => reference(SetView::RESOURCE, set, uid),
        ClaimOwner::Replica(uid) => reference(AllocationView::RESOURCE, &set::replica_name(set, index), uid),
    });
    let present = claim["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    present.filter(|reference| !is_one_of_our_owners(reference)).cloned().chain(ours).collect()
}
