//! Allocations for the plugin's tests, on a clock that started at the Unix epoch.

use std::time::Duration;

use serde_json::{Value, json};

use crate::base::WallTime;
use crate::cli::allocation::Allocation;
use crate::cli::page::{Page, Style};

pub fn at(seconds: u64) -> WallTime {
    WallTime::default().plus(Duration::from_secs(seconds))
}

pub fn condition(kind: &str, reason: &str, message: &str) -> Value {
    json!({"type": kind, "status": "True", "reason": reason, "message": message, "observedGeneration": 1,
        "lastTransitionTime": at(0)})
}

/// A Service in its first pod, with `changes` merged in.
pub fn shop(changes: Value) -> Allocation {
    let mut object = json!({
        "apiVersion": "cadenza.dev/v1alpha1",
        "kind": "Allocation",
        "metadata": {"name": "shop", "namespace": "prod", "uid": "u1", "generation": 1, "creationTimestamp": at(0)},
        "spec": {"tasks": [
            {"name": "web"},
            {"name": "upload", "hook": "Poststop"},
            {"name": "proxy", "hook": "Prestart", "sidecar": true},
            {"name": "migrate", "hook": "Prestart"},
        ]},
        "status": {
            "observedGeneration": 1, "phase": "Running", "epoch": 1, "podName": "shop-4f2a1-1", "nodeName": "worker-1",
            "pod": {"uid": "p1", "leaseUID": "l1", "revision": "r", "settings": "s", "type": "Service",
                "serviceAccount": "default", "gracePeriod": 40_000, "createdAt": at(0)},
        },
    });
    merge(&mut object, changes);
    serde_json::from_value(object).unwrap()
}

fn merge(base: &mut Value, changes: Value) {
    match changes {
        Value::Object(fields) => fields.into_iter().for_each(|(key, value)| merge(&mut base[key], value)),
        other => *base = other,
    }
}

/// What a terminal of 80 columns shows, less the colours.
pub fn screen(write: impl FnOnce(&mut Page)) -> String {
    Page::render(Style { width: Some(80), color: false }, write)
}
