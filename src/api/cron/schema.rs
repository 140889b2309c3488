//! The schema of a schedule's spec, from which the CRD, the reference and the schema check all derive.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::messages;
use super::spec::CronSpec;
use crate::api::schema::openapi;
use crate::api::template;

/// The schema of the spec, in which `template.spec` may be any mapping.
pub static CRON_SPEC: LazyLock<Value> = LazyLock::new(|| {
    let mut spec = openapi::of::<CronSpec>();
    spec["required"] = json!(["schedule", "template"]);
    spec["properties"]["template"] =
        template::schema("What each run does.", "An Allocation's spec. Its type is Batch, and may be left out.");
    spec["properties"]["jobTemplate"] = json!({"type": "object"});
    openapi::refuse(&mut spec, &[("jobTemplate", messages::JOB_TEMPLATE.into())]);
    spec
});
