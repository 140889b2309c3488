//! The requests that carry out an action, and what their responses mean. Pure.
//!
//! ```text
//! make an Allocation    create ── the name is in use ──► read its holder
//! edit a replica        read ──► update, if it is as the decision saw it
//! give a claim an owner read ──► patch, likewise
//! provide a claim       read ── none ──► create
//!                            └─ someone's ──► read the pod of a StatefulSet that may use it ──► label it
//! ```

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::action::Action;
use super::objects;
use super::refusals::Refusal;
use super::view::{SetView, WRITTEN_ANNOTATION};
use crate::api::release_patch;
use crate::api::set::{self, CHANGE_CAUSE_ANNOTATION, RAN_ONCE_ANNOTATION, Release, SET_LABEL, controlling_set};
use crate::base::rest::{Error, ErrorKind, Key, Request, Resource, Verb};
use crate::controller::allocation::view::AllocationView;
use crate::controller::runtime::{Child, View};

const ALLOCATION: Resource = AllocationView::RESOURCE;
const REVISION: Resource = Resource::CONTROLLER_REVISION;

/// An action, and how far it has come.
pub struct Operation {
    pub action: Action,
    /// The set as the decision saw it.
    seen: Arc<SetView>,
    step: Step,
}

enum Step {
    First,
    ReadNameHolder,
    /// Read the pod that has the replica's name. The claim to take over has this resourceVersion.
    ReadFormerUser(Value),
    /// The last request, which was made from what the earlier ones read.
    Write(Request),
}

pub enum Progress {
    Continues(Box<Operation>),
    Done,
    /// A revision has been read or made.
    Release(String, Arc<Release>),
    Refused(Refusal),
}

impl Operation {
    pub fn new(action: Action, seen: Arc<SetView>) -> Self {
        Self { action, seen, step: Step::First }
    }

    /// `latest` is the set as it is cached now, which may be later than the decision's view by our own status.
    pub fn request(&self, key: &Key, latest: Option<&SetView>) -> Request {
        let on = |resource, name: &str, verb| Request { resource, key: key.sibling(name), verb };
        let create = |resource, object: Value| on(resource, &Key::of(&object).name, Verb::Create(object));
        let delete = |resource, child: &Child| {
            on(resource, &child.name, Verb::Delete { preconditions: child.unchanged(), grace_seconds: None })
        };
        let patch = |resource, child: &Child, mut patch: Value| {
            patch["metadata"]["uid"] = child.uid.as_str().into();
            on(resource, &child.name, Verb::MergePatch(patch))
        };
        match (&self.step, &self.action) {
            (Step::Write(request), _) => request.clone(),
            (Step::ReadNameHolder, Action::CreateAllocation(desired)) => {
                on(ALLOCATION, &desired.member.name(), Verb::Get)
            }
            (Step::ReadFormerUser(_), Action::ProvideClaim { index, .. }) => {
                on(Resource::POD, &set::replica_name(&key.name, *index), Verb::Get)
            }
            (_, Action::SetFinalizers(finalizers)) => {
                // The resourceVersion need only guard the others' finalizers.
                let latest = latest.filter(|it| it.uid == self.seen.uid && it.finalizers == self.seen.finalizers);
                let metadata =
                    json!({"resourceVersion": latest.unwrap_or(&self.seen).resource_version, "finalizers": finalizers});
                on(SetView::RESOURCE, &key.name, Verb::MergePatch(json!({"metadata": metadata})))
            }
            (_, Action::ReadRevision(revision)) => on(REVISION, &set::revision_name(&key.name, revision), Verb::Get),
            (_, Action::CreateRevision { revision, number, release }) => {
                create(REVISION, objects::revision(&key.name, &self.seen, revision, *number, release))
            }
            (_, Action::Renumber(revision, number)) => {
                let mut renumbered = json!({"revision": number});
                if let Some(cause) = &self.seen.change_cause {
                    renumbered["metadata"]["annotations"] = json!({CHANGE_CAUSE_ANNOTATION: cause});
                }
                patch(REVISION, revision, renumbered)
            }
            (_, Action::MarkRanOnce(revision)) => {
                patch(REVISION, revision, json!({"metadata": {"annotations": {RAN_ONCE_ANNOTATION: "true"}}}))
            }
            (_, Action::DeleteRevision(revision)) => delete(REVISION, revision),
            (_, Action::CreateAllocation(desired)) => create(ALLOCATION, objects::new_allocation(desired)),
            (_, Action::ReleaseProof(proof)) => patch(ALLOCATION, proof, release_patch()),
            (_, Action::EditReplica(replica, _)) => on(ALLOCATION, &replica.name, Verb::Get),
            (_, Action::CancelUpdate(replica, written)) => {
                let annotations = json!({WRITTEN_ANNOTATION: json!(written).to_string()});
                let metadata = json!({"resourceVersion": replica.resource_version, "annotations": annotations});
                patch(ALLOCATION, replica, json!({"metadata": metadata}))
            }
            (_, Action::DeleteAllocation(allocation)) => delete(ALLOCATION, allocation),
            (_, Action::ProvideClaim { name, .. }) => on(Resource::CLAIM, name, Verb::Get),
            (_, Action::SetClaimOwner { claim, .. }) => on(Resource::CLAIM, &claim.name, Verb::Get),
            (_, Action::GrowClaim(claim, size)) => {
                patch(Resource::CLAIM, claim, json!({"spec": {"resources": {"requests": {"storage": size}}}}))
            }
        }
    }

    /// Takes in the response, where `Ok(None)` says that the object does not exist.
    pub fn handle_response(self, key: &Key, response: Result<Option<&Value>, Error>) -> Result<Progress, Error> {
        let object = match (response, &self.action) {
            (Ok(object), _) => object,
            (Err(error), Action::CreateAllocation(_)) if error.kind == ErrorKind::Conflict => {
                return Ok(self.go_to(Step::ReadNameHolder));
            }
            (Err(error), _) if matches!(error.kind, ErrorKind::Denied | ErrorKind::Invalid) => {
                return Ok(Progress::Refused(Refusal::denied(&error.message)));
            }
            (Err(error), _) => return Err(error),
        };
        let write = |resource, name: &str, verb| Step::Write(Request { resource, key: key.sibling(name), verb });
        // If it has changed, the store has the news by now, and the next decision sees it.
        let as_seen = |child: &Child| object.filter(|it| it["metadata"]["resourceVersion"] == child.resource_version);
        let next = match (&self.step, &self.action) {
            (Step::Write(_), _) => None,
            (Step::ReadNameHolder, _) => match object {
                Some(holder) if controlling_set(holder).is_none_or(|(set, _)| set != key.name) => {
                    let name = Key::of(holder).name;
                    let why = format!(
                        "Allocation {name} is not this set's, and is never taken over; delete it, or rename the set"
                    );
                    return Ok(Progress::Refused(Refusal::NameTaken(why)));
                }
                _ => None,
            },
            (Step::ReadFormerUser(resource_version), Action::ProvideClaim { name, index, .. }) => {
                if let Some(pod) = object.filter(|pod| may_use(pod, name)) {
                    let why = format!(
                        "claim {name} is in use by pod {}; it is taken over once that has gone",
                        Key::of(pod).name
                    );
                    return Ok(Progress::Refused(Refusal::NotYet(why)));
                }
                let metadata =
                    json!({"resourceVersion": resource_version, "labels": objects::claim_labels(&key.name, *index)});
                Some(write(Resource::CLAIM, name, Verb::MergePatch(json!({"metadata": metadata}))))
            }
            (_, Action::ProvideClaim { name, index, template }) => match object {
                None => {
                    Some(write(Resource::CLAIM, name, Verb::Create(objects::claim(name, &key.name, *index, template))))
                }
                Some(claim) => match why_not_take_over(claim, &key.name) {
                    Some(refusal) => return Ok(Progress::Refused(refusal)),
                    None => Some(Step::ReadFormerUser(claim["metadata"]["resourceVersion"].clone())),
                },
            },
            (_, Action::SetClaimOwner { claim, index, owner }) => as_seen(claim).map(|object| {
                let owners = objects::claim_owners(object, &key.name, *index, owner.as_ref());
                let metadata = json!({"resourceVersion": claim.resource_version, "ownerReferences": owners});
                write(Resource::CLAIM, &claim.name, Verb::MergePatch(json!({"metadata": metadata})))
            }),
            (_, Action::EditReplica(replica, desired)) => as_seen(replica).map(|object| {
                write(ALLOCATION, &replica.name, Verb::Update(objects::edited_allocation(object.clone(), desired)))
            }),
            (_, Action::ReadRevision(revision) | Action::CreateRevision { revision, .. }) => match object {
                Some(object) => {
                    return Ok(Progress::Release(revision.clone(), Arc::new(Release::deserialize(&object["data"])?)));
                }
                None => None,
            },
            _ => None,
        };
        Ok(next.map_or(Progress::Done, |step| self.go_to(step)))
    }

    fn go_to(self, step: Step) -> Progress {
        Progress::Continues(Box::new(Self { step, ..self }))
    }
}

fn why_not_take_over(claim: &Value, set: &str) -> Option<Refusal> {
    let (name, metadata) = (Key::of(claim).name, &claim["metadata"]);
    if !metadata["deletionTimestamp"].is_null() {
        return Some(Refusal::NotYet(format!("claim {name} is being deleted")));
    }
    if let Some(other) = metadata["labels"][SET_LABEL].as_str().filter(|other| *other != set) {
        return Some(Refusal::NameTaken(format!("claim {name} belongs to set {other}; rename the claim template")));
    }
    let mut owners = metadata["ownerReferences"].as_array().into_iter().flatten();
    let owner = owners.find(|owner| owner["controller"] == true || owner["kind"] == "StatefulSet")?;
    let [kind, owner] = ["kind", "name"].map(|field| owner[field].as_str().unwrap_or_default());
    Some(Refusal::NameTaken(format!(
        "claim {name} would be deleted with {kind} {owner}; have that retain its claims, or remove the claim's ownerReferences"
    )))
}

fn may_use(pod: &Value, claim: &str) -> bool {
    let mut volumes = pod["spec"]["volumes"].as_array().into_iter().flatten();
    volumes.any(|volume| volume["persistentVolumeClaim"]["claimName"] == claim)
}
