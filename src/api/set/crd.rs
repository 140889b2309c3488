//! The AllocationSet's CustomResourceDefinition, and its field reference.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};

use super::membership::SET_VARIABLES;
use super::messages::NAME_LIMIT;
use super::policy::DEFAULT_REPLICAS;
use super::resource::AllocationSet;
use super::rules;
use super::schema::SET_SPEC;
use super::status::SetStatus;
use crate::api::schema::crd::{self, Column, Shown};
use crate::api::schema::openapi::{self, at};
use crate::api::schema::reference::{Reference, quoted};
use crate::api::template;
use crate::protocol::AllocationType;

const ABOUT: &str = "An AllocationSet runs replicas of an Allocation, each with a stable index, hostname and claims. It \
                     proves a new revision first, runs its migration once, and then rolls it out within a budget.";

const COLUMNS: [Column; 8] = [
    ("Desired", "integer", ".spec.replicas", Shown::Always),
    ("Ready", "integer", ".status.readyReplicas", Shown::Always),
    ("Updated", "integer", ".status.updatedReplicas", Shown::Always),
    ("Reason", "string", ".status.reason", Shown::Always),
    ("Age", "date", ".metadata.creationTimestamp", Shown::Always),
    ("Stable", "string", ".status.stableRevision", Shown::Wide),
    ("Revision", "string", ".status.updateRevision", Shown::Wide),
    ("Message", "string", ".status.message", Shown::Wide),
];

pub fn definition() -> CustomResourceDefinition {
    crd::definition::<AllocationSet>(object_schema(), &COLUMNS)
}

pub fn object_schema() -> Value {
    let mut object = json!({
        "type": "object",
        "description": ABOUT,
        "required": ["spec"],
        "properties": {"spec": *SET_SPEC, "status": openapi::of::<SetStatus>()},
    });
    template::add_spec(&mut object, AllocationType::Service);
    rules::add_rules(&mut object);
    // The scale subresource cannot be read without these.
    at(&mut object, "spec.replicas")["default"] = json!(DEFAULT_REPLICAS);
    at(&mut object, "status")["default"] = json!(SetStatus::default());
    object
}

/// The field reference, in Markdown.
pub fn reference() -> String {
    let reference = Reference {
        alike: &[("status.abort", "status.promote"), ("status.restart", "status.promote")],
        internal: &["status.rollout", "status.progress"],
    };
    format!(
        "# AllocationSet reference

These are the fields of an `AllocationSet`, in `cadenza.dev/v1alpha1`. `kubectl explain allocset.spec` shows the same text.
[Sets](sets.md) says how they work together.

- `spec.template.spec` has [the fields of an Allocation's spec](reference.md#spec), but for `type: Batch`, `stop: true` and
  `pod.hostname`.
- A set's name has at most {NAME_LIMIT} characters, and no dots.
- Besides an Allocation's environment variables, Cadenza sets these, so a task may not: {}.
{}{}",
        quoted(SET_VARIABLES),
        reference.sections("spec", &SET_SPEC),
        reference.sections("status", &openapi::of::<SetStatus>()),
    )
}
