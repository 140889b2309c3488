//! Which edits replace the pod: all but those of the fields that are listed here as `in_place`.
//!
//! A spec's revision is a digest of the rest. It is taken from what the user wrote, not from our types, so that a
//! release that adds a field or changes a default replaces no pod. Never change how it is computed.
//!
//! It comes in two parts, so that a rollback replaces no pod either. The CRD of the first release drops the fields that
//! it does not know from the spec, and with them the second part from the status.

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

/// Our own fields that the first release lacks, and whose edit needs a new pod.
const NEWER_FIELDS: [&str; 4] = ["disconnect.outageTolerance", "reserve", "supervisor", "tasks.onChange"];
/// The fields of a PodSpec that are newer than Kubernetes 1.33 and our first release. Paths pass through lists.
pub const NEWER_POD_FIELDS: [&str; 19] = [
    "containers.env.valueFrom.fileKeyRef",
    "containers.volumeMounts.bindMountOptions",
    "evictionResponders",
    "hostnameOverride",
    "schedulingGroup",
    "volumes.configMap.defaultUser",
    "volumes.configMap.items.user",
    "volumes.downwardAPI.defaultUser",
    "volumes.downwardAPI.items.user",
    "volumes.emptyDir.mode",
    "volumes.projected.defaultUser",
    "volumes.projected.sources.clusterTrustBundle.user",
    "volumes.projected.sources.configMap.items.user",
    "volumes.projected.sources.downwardAPI.items.user",
    "volumes.projected.sources.podCertificate",
    "volumes.projected.sources.secret.items.user",
    "volumes.projected.sources.serviceAccountToken.user",
    "volumes.secret.defaultUser",
    "volumes.secret.items.user",
];

/// The revision of a spec that has no nulls, and its extension: a digest of the whole, if it has any newer field.
pub fn revision(spec: &Value) -> (String, String) {
    let mut older = spec.clone();
    NEWER_FIELDS.into_iter().for_each(|path| remove(&mut older, path));
    for path in NEWER_POD_FIELDS {
        let path = path.strip_prefix("containers.").map_or(format!("pod.{path}"), |rest| format!("tasks.{rest}"));
        remove(&mut older, &path);
    }
    let (older, whole) = (digest(older), digest(spec.clone()));
    let extension = if whole == older { String::new() } else { whole };
    (older, extension)
}

fn remove(value: &mut Value, path: &str) {
    match (value, path.split_once('.')) {
        (Value::Array(items), _) => items.iter_mut().for_each(|item| remove(item, path)),
        (Value::Object(fields), Some((first, rest))) => {
            fields.get_mut(first).into_iter().for_each(|it| remove(it, rest))
        }
        (Value::Object(fields), None) => drop(fields.remove(path)),
        _ => {}
    }
}

fn digest(mut spec: Value) -> String {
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
