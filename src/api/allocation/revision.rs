//! Which edits replace the pod: all but those of the fields that are listed here as `in_place`.
//!
//! A spec's revision is a digest of the rest. It is taken from what the user wrote, not from our types, so that a
//! release that adds a field or changes a default replaces no pod. Never change how it is computed.

use serde_json::Value;
use sha2::{Digest, Sha256};

/// The fields of one object that the revision leaves out.
struct Ignored {
    /// Fields whose edits apply to the running pod.
    in_place: &'static [&'static str],
    /// Fields that are the same when false or empty as when absent.
    if_blank: &'static [&'static str],
}

const IN_SPEC: Ignored = Ignored {
    in_place: &["stop", "restart", "reschedule", "ttlAfterFinished"],
    if_blank: &["pod", "waitFor", "supervisor"],
};
const IN_POD: Ignored = Ignored { in_place: &["labels", "annotations"], if_blank: &[] };
const IN_TASK: Ignored = Ignored {
    in_place: &["checks", "restart", "startupProbe", "readinessProbe", "livenessProbe"],
    if_blank: &["sidecar", "leader", "after", "waitFor", "onChange", "lifecycle"],
};

/// The revision of a spec that has no nulls.
pub fn revision(spec: &Value) -> String {
    let mut spec = spec.clone();
    if let Some(pod) = spec.get_mut("pod") {
        IN_POD.remove_from(pod);
    }
    for task in spec["tasks"].as_array_mut().into_iter().flatten() {
        IN_TASK.remove_from(task);
    }
    IN_SPEC.remove_from(&mut spec);
    // The API server writes the default type into the spec, so a file and its stored object would otherwise differ.
    if let Value::Object(fields) = &mut spec {
        fields.retain(|name, value| name != "type" || value != "Service");
        fields.retain(|name, value| name != "reserve" || value != "Sum");
    }
    spec.sort_all_objects();
    Sha256::digest(spec.to_string())[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Ignored {
    fn remove_from(&self, object: &mut Value) {
        let Value::Object(fields) = object else { return };
        fields.retain(|name, _| !self.in_place.contains(&name.as_str()));
        fields.retain(|name, value| !(self.if_blank.contains(&name.as_str()) && is_blank(value)));
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other == false,
    }
}
