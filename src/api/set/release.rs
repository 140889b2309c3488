//! A release: the part of a set's spec that decides what replicas run. Each is kept in a ControllerRevision.
//!
//! Its revision is a digest of what the user wrote, not of our types, so that an upgrade of Cadenza rolls nothing. Never
//! change how it is computed.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PersistentVolumeClaimSpec;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// The annotation that marks a ControllerRevision whose `runOnce` tasks have succeeded.
pub const RAN_ONCE_ANNOTATION: &str = "cadenza.dev/ran-once";
/// The annotation that says why a set was edited. It is copied to the revision.
pub const CHANGE_CAUSE_ANNOTATION: &str = "kubernetes.io/change-cause";

/// The `data` of a ControllerRevision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Release {
    /// `spec.template.spec`, with no nulls and with its type.
    pub template: Value,
    pub run_once: Vec<String>,
    pub service_name: Option<String>,
    /// The claim templates as they first were. Only their names count towards the revision.
    pub claims: Vec<ClaimTemplate>,
    /// The images that were looked up, each with its digest. They do not count towards the revision.
    pub images: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClaimTemplate {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub spec: PersistentVolumeClaimSpec,
}

impl Release {
    /// Its revision in the set with this UID, which keeps a set's ControllerRevisions apart from a predecessor's.
    pub fn revision(&self, set_uid: &str) -> String {
        let (mut run_once, mut claims) = (self.run_once.clone(), Vec::from_iter(self.claims.iter().map(|it| &it.name)));
        run_once.sort();
        claims.sort();
        let mut counted = json!([set_uid, self.template, run_once, self.service_name, claims]);
        counted.sort_all_objects();
        format!("{:x}", Sha256::digest(counted.to_string()))[..10].to_owned()
    }

    /// The template's tasks, each with its image's digest if that was looked up.
    pub(super) fn pinned_tasks(&self) -> Vec<Value> {
        let mut tasks = self.template["tasks"].as_array().cloned().unwrap_or_default();
        for task in &mut tasks {
            if let Some(pinned) = task["image"].as_str().and_then(|image| self.images.get(image)) {
                task["image"] = pinned.as_str().into();
            }
        }
        tasks
    }

    pub(super) fn runs_once(&self, task_name: &Value) -> bool {
        self.run_once.iter().any(|name| task_name == name)
    }
}

/// The name of the ControllerRevision that holds a revision.
pub fn revision_name(set: &str, revision: &str) -> String {
    format!("{set}-{revision}")
}
