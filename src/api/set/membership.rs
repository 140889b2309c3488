//! The names of what a set makes, and how an Allocation says that it belongs to a set.

use serde_json::Value;

use super::spec::CLAIM_TEMPLATE_LIMIT;
use crate::api::owner::controlling_owner;
use crate::api::schema::syntax;

/// The label with the set's name, on its replicas, claims and revisions, and on the pods that an autoscaler should count.
pub const SET_LABEL: &str = "cadenza.dev/set";
/// The label with a replica's index, on it, its pods and its claims.
pub const INDEX_LABEL: &str = "cadenza.dev/index";
/// The label with a revision, on its ControllerRevision and on the Allocations and pods that run it.
pub const REVISION_LABEL: &str = "cadenza.dev/revision";
/// The label with the set's name on the Allocation that proves a revision, and on its pod, in place of [`SET_LABEL`].
pub const PROOF_LABEL: &str = "cadenza.dev/proof-of";
/// The annotation on a replica that lists its claim templates, with commas between.
pub const CLAIMS_ANNOTATION: &str = "cadenza.dev/claims";
/// The annotation on a claim with the last epoch of the replica that used it. Its next replica counts on from there.
pub const LAST_EPOCH_ANNOTATION: &str = "cadenza.dev/last-epoch";
/// The variables that a set's tasks get, with its name and their replica's index.
pub const SET_VARIABLES: [&str; 2] = ["CADENZA_SET", "CADENZA_INDEX"];

pub const SET_KIND: &str = "AllocationSet";

pub fn replica_name(set: &str, index: u32) -> String {
    format!("{set}-{index}")
}

/// The index of the replica that has this name, if the set could have one.
pub fn index_of(set: &str, name: &str) -> Option<u32> {
    let index = name.strip_prefix(set)?.strip_prefix('-')?.parse().ok()?;
    (replica_name(set, index) == name).then_some(index)
}

/// The name of the Allocation that proves a revision. There is one name, so two proofs never run at once.
pub fn proof_name(set: &str) -> String {
    format!("{set}-once")
}

pub fn claim_name(template: &str, replica: &str) -> String {
    format!("{template}-{replica}")
}

/// The selector of the pods of a set's replicas.
pub fn selector(set: &str) -> String {
    format!("{SET_LABEL}={set}")
}

/// The name and the UID of the set that is an object's controlling owner.
pub fn controlling_set(object: &Value) -> Option<(&str, &str)> {
    controlling_owner(object, SET_KIND)
}

/// What an Allocation's metadata says of its place in a set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Membership {
    pub set: String,
    pub set_uid: String,
    /// None for the Allocation that proves a revision.
    pub index: Option<u32>,
    pub revision: String,
    /// The names of its claim templates.
    pub claim_templates: Vec<String>,
}

impl Membership {
    pub fn of(allocation: &Value) -> Option<Self> {
        let ((set, set_uid), metadata) = (controlling_set(allocation)?, &allocation["metadata"]);
        let name = metadata["name"].as_str()?;
        let index = if name == proof_name(set) { None } else { Some(index_of(set, name)?) };
        let claims = metadata["annotations"][CLAIMS_ANNOTATION].as_str().unwrap_or_default().split(',');
        let claims = claims.filter(|name| syntax::is_dns_label(name)).take(CLAIM_TEMPLATE_LIMIT);
        Some(Self {
            set: set.to_owned(),
            set_uid: set_uid.to_owned(),
            index,
            revision: metadata["labels"][REVISION_LABEL].as_str().unwrap_or_default().to_owned(),
            claim_templates: claims.map(String::from).collect(),
        })
    }

    /// The labels of the Allocation, and of its live pod.
    pub fn labels(&self) -> Vec<(&'static str, String)> {
        let mut labels = match self.index {
            Some(index) => vec![(SET_LABEL, self.set.clone()), (INDEX_LABEL, index.to_string())],
            None => vec![(PROOF_LABEL, self.set.clone())],
        };
        labels.push((REVISION_LABEL, self.revision.clone()));
        labels
    }

    /// The Allocation's name.
    pub fn name(&self) -> String {
        self.index.map_or_else(|| proof_name(&self.set), |index| replica_name(&self.set, index))
    }

    pub fn claim_names(&self) -> impl Iterator<Item = String> {
        self.claim_templates.iter().map(|template| claim_name(template, &self.name()))
    }
}
