//! The digest that tells whether an edit needs a new pod.
//!
//! It is taken from what the user wrote, not from our types, so that a release that adds a field or changes a default
//! replaces no pod. Never change how it is computed.

use serde_json::Value;
use sha2::{Digest, Sha256};

/// `spec` has no nulls.
pub fn revision(spec: &Value) -> String {
    let mut spec = spec.clone();
    if let Some(pod) = spec.get_mut("pod") {
        strip(pod, &["labels", "annotations"], &[]);
    }
    for task in spec["tasks"].as_array_mut().into_iter().flatten() {
        strip(task, &["checks", "restart"], &["sidecar", "leader", "after", "waitFor"]);
    }
    if spec["type"] == "Service" {
        strip(&mut spec, &["type"], &[]);
    }
    strip(&mut spec, &["stop", "restart", "reschedule"], &["pod", "waitFor"]);
    spec.sort_all_objects();
    Sha256::digest(spec.to_string())[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Removes the fields that apply `in_place`, and those of `optional` that say nothing.
fn strip(object: &mut Value, in_place: &[&str], optional: &[&str]) {
    let is_blank = |value: &Value| match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other == false,
    };
    if let Value::Object(fields) = object {
        fields.retain(|name, value| !(in_place.contains(&&**name) || optional.contains(&&**name) && is_blank(value)));
    }
}
