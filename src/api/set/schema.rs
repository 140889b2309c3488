//! The schema of a set's spec, from which the CRD, the reference and the schema check all derive.

use std::sync::LazyLock;

use k8s_openapi::api::core::v1::PersistentVolumeClaimSpec;
use serde_json::{Value, json};

use super::messages;
use super::spec::SetSpec;
use crate::api::schema::openapi::{self, at};
use crate::api::template;

/// The schema of the spec, in which `template.spec` may be any mapping.
pub static SET_SPEC: LazyLock<Value> = LazyLock::new(|| {
    let mut spec = openapi::of::<SetSpec>();
    spec["required"] = json!(["template"]);
    spec["properties"]["selector"] = json!({"type": "object"});
    spec["properties"]["template"] =
        template::schema("What each replica runs.", "An Allocation's spec, of type Service.");
    openapi::refuse(&mut spec, &[("selector", messages::SELECTOR.into())]);
    for budget in ["update.maxUnavailable", "update.maxSurge"] {
        at(&mut spec, budget)["maxLength"] = json!(4);
    }

    let claim = at(&mut spec, "volumeClaimTemplates[]");
    openapi::embed(at(claim, "spec"), &openapi::of::<PersistentVolumeClaimSpec>());
    // So that a StatefulSet's templates can be pasted as they are.
    for (field, word) in [("apiVersion", "v1"), ("kind", "PersistentVolumeClaim")] {
        claim["properties"][field] = json!({"type": "string", "enum": [word], "description": "It may be left out."});
    }
    spec
});
