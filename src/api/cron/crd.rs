//! The CronAllocation's CustomResourceDefinition, and its field reference.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};

use super::messages::NAME_LIMIT;
use super::resource::CronAllocation;
use super::rules;
use super::run::SCHEDULED_AT_VARIABLE;
use super::schema::CRON_SPEC;
use super::status::CronStatus;
use crate::api::schema::crd::{self, Column, Shown};
use crate::api::schema::openapi::{self, at};
use crate::api::schema::reference::Reference;
use crate::api::template;
use crate::protocol::AllocationType;

const ABOUT: &str = "A CronAllocation runs a Batch Allocation on a schedule. Each scheduled time gives at most one run, \
                     and unless overlaps are allowed, a run starts only on proof that the last has ended.";

const COLUMNS: [Column; 10] = [
    ("Schedule", "string", ".spec.schedule", Shown::Always),
    ("Reason", "string", ".status.reason", Shown::Always),
    ("Active", "integer", ".status.activeRuns", Shown::Always),
    ("Last", "string", ".status.recent[0].outcome", Shown::Always),
    ("Next", "string", ".status.nextScheduleTime", Shown::Always),
    ("Age", "date", ".metadata.creationTimestamp", Shown::Always),
    ("Zone", "string", ".spec.timeZone", Shown::Wide),
    ("Succeeded", "date", ".status.lastSuccessfulTime", Shown::Wide),
    ("Skipped", "integer", ".status.skippedRuns", Shown::Wide),
    ("Message", "string", ".status.message", Shown::Wide),
];

pub fn definition() -> CustomResourceDefinition {
    crd::definition::<CronAllocation>(object_schema(), &COLUMNS)
}

pub fn object_schema() -> Value {
    let mut object = json!({
        "type": "object",
        "description": ABOUT,
        "required": ["spec"],
        "properties": {"spec": *CRON_SPEC, "status": openapi::of::<CronStatus>()},
    });
    template::add_spec(&mut object, AllocationType::Batch);
    rules::add_rules(&mut object);
    at(&mut object, "status")["default"] = json!(CronStatus::default());
    object
}

/// The field reference, in Markdown.
pub fn reference() -> String {
    let reference = Reference { alike: &[], internal: &["status.cursor"] };
    format!(
        "# CronAllocation reference

These are the fields of a `CronAllocation`, in `cadenza.dev/v1alpha1`. `kubectl explain cronalloc.spec` shows the same text.
[Schedules](schedules.md) says how they work together.

- `spec.template.spec` has [the fields of an Allocation's spec](reference.md#spec), but for `type: Service` and `stop: true`.
- A schedule's name has at most {NAME_LIMIT} characters.
- Besides an Allocation's environment variables, Cadenza sets `{SCHEDULED_AT_VARIABLE}`, so a task may not.
{}{}",
        reference.sections("spec", &CRON_SPEC),
        reference.sections("status", &openapi::of::<CronStatus>()),
    )
}
