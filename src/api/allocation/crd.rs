//! The Allocation's CustomResourceDefinition, and its field reference.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};

use super::resource::Allocation;
use super::rules;
use super::spec_schema::SPEC;
use super::status::Status;
use crate::api::RESERVED_VARIABLES;
use crate::api::schema::crd::{self, Column, Shown};
use crate::api::schema::duration;
use crate::api::schema::openapi::{self, at};
use crate::api::schema::reference::{Reference, quoted};

const ABOUT: &str = "An Allocation runs a group of tasks as one pod, in lifecycle order: Prestart, main, Poststart and \
                     Poststop. It can gate them on other objects, check their health, and make a pod that is cut off \
                     stop itself before it is replaced.";

/// The columns of `kubectl get`, whose usual ones fit in 80 characters. None counts running tasks, since hooks make a
/// healthy Allocation look short.
const COLUMNS: [Column; 10] = [
    ("Phase", "string", ".status.phase", Shown::Always),
    ("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#, Shown::Always),
    ("Restarts", "integer", ".status.totalRestarts", Shown::Always),
    ("Reason", "string", ".status.reason", Shown::Always),
    ("Age", "date", ".metadata.creationTimestamp", Shown::Always),
    ("Type", "string", ".spec.type", Shown::Wide),
    ("Epoch", "integer", ".status.epoch", Shown::Wide),
    ("Node", "string", ".status.nodeName", Shown::Wide),
    ("Pod", "string", ".status.podName", Shown::Wide),
    ("Message", "string", ".status.message", Shown::Wide),
];

pub fn definition() -> CustomResourceDefinition {
    crd::definition::<Allocation>(object_schema(), &COLUMNS)
}

pub fn object_schema() -> Value {
    let mut object = json!({
        "type": "object",
        "description": ABOUT,
        "required": ["spec"],
        "properties": {"spec": {}, "status": openapi::of::<Status>()},
    });
    rules::add_name_rule(&mut object);
    SPEC.add_to(&mut object);
    at(&mut object, "status")["default"] = json!({"observedGeneration": Status::default().observed_generation});
    at(&mut object, "status.totalRestarts")["default"] = json!(0);
    object
}

/// The field reference, in Markdown.
pub fn reference() -> String {
    let reference = Reference {
        alike: &[("spec.tasks[].restart", "spec.restart"), ("spec.tasks[].waitFor[]", "spec.waitFor[]")],
        internal: &["status.directive", "status.pod", "status.run"],
    };
    format!(
        "# Field reference

These are the fields of an `Allocation`, in `cadenza.dev/v1alpha1`. `kubectl explain alloc.spec` shows the same text.

- A duration is a string with units, such as `250ms`, `30s` or `1h30m`, of at most {}.
- An Allocation's name has at most 63 characters.
- Cadenza sets these environment variables, so a task may not: {}.
{}{}",
        duration::LONGEST,
        quoted(RESERVED_VARIABLES),
        reference.sections(SPEC.root, &SPEC.openapi),
        reference.sections("status", &openapi::of::<Status>()),
    )
}
