//! The fields of a pod that are newer than the oldest Kubernetes that Cadenza runs on.
//!
//! An API server that does not know one, or has its feature gate off, drops it and stores the rest.

use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use crate::api::NEWER_POD_FIELDS;

/// The first such field that a pod has, as its Allocation spells it.
pub fn newer_field(pod: &Pod) -> Option<String> {
    dropped_field(pod, &Pod::default())
}

/// The first such field that was sent and not stored, as the Allocation spells it.
pub fn dropped_field(sent: &Pod, stored: &Pod) -> Option<String> {
    let sent = json!(sent.spec);
    let mut used = NEWER_POD_FIELDS.into_iter().filter(|path| count(&sent, path) > 0).peekable();
    used.peek()?;
    let stored = json!(stored.spec);
    let path = used.find(|path| count(&stored, path) < count(&sent, path))?;
    Some(path.strip_prefix("containers.").map_or(format!("spec.pod.{path}"), |rest| format!("spec.tasks.{rest}")))
}

fn count(value: &Value, path: &str) -> usize {
    match value {
        Value::Null => 0,
        Value::Array(items) => items.iter().map(|item| count(item, path)).sum(),
        _ if path.is_empty() => 1,
        _ => {
            let (field, rest) = path.split_once('.').unwrap_or((path, ""));
            count(&value[field], rest)
        }
    }
}
