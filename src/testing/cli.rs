//! Allocations, sets and schedules for the plugin's tests, on a clock that started at the Unix epoch.

use std::time::Duration;

use k8s_openapi::api::apps::v1::ControllerRevision;
use serde_json::{Value, json};

use crate::base::WallTime;
use crate::cli::allocation::Allocation;
use crate::cli::cron::Cron;
use crate::cli::page::{Page, Style};
use crate::cli::set::Set;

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

/// A set of three on its way from revision `aaa` to `bbb`, with `changes` merged in.
pub fn shop_set(changes: Value) -> Set {
    let mut object = json!({
        "metadata": {"name": "shop", "namespace": "prod", "uid": "s1", "generation": 1, "creationTimestamp": at(0)},
        "spec": {"replicas": 3, "template": {"spec": {"tasks": [
            {"name": "web", "image": "shop:2", "command": ["shop"]},
            {"name": "migrate", "image": "shop:2", "command": ["migrate"], "hook": "Prestart"},
        ]}}},
        "status": {
            "observedGeneration": 1, "replicas": 3, "readyReplicas": 2, "availableReplicas": 2, "updatedReplicas": 1,
            "stableRevision": "aaa", "updateRevision": "bbb", "reason": "RollingOut", "message": "1 of 3 are updated",
        },
    });
    merge(&mut object, changes);
    serde_json::from_value(object).unwrap()
}

/// A nightly schedule that has had no run, with `changes` merged in.
pub fn report_cron(changes: Value) -> Cron {
    let task = json!({"name": "main", "image": "report:1", "command": ["report"]});
    let mut object = json!({
        "metadata": {"name": "report", "namespace": "prod", "uid": "c1", "generation": 1, "creationTimestamp": at(0)},
        "spec": {"schedule": "0 3 * * *", "timeZone": "Europe/Berlin", "template": {"spec": {"tasks": [task]}}},
        "status": {"observedGeneration": 1, "reason": "Scheduled"},
    });
    merge(&mut object, changes);
    serde_json::from_value(object).unwrap()
}

/// The metadata of something that [`shop_set`] has made for a revision.
fn made_by_the_set(name: &str, revision: &str) -> Value {
    let owner = json!({"apiVersion": "cadenza.dev/v1alpha1", "kind": "AllocationSet", "name": "shop", "uid": "s1",
        "controller": true});
    json!({"name": name, "uid": name, "creationTimestamp": at(0), "labels": {"cadenza.dev/revision": revision},
        "ownerReferences": [owner]})
}

/// An Allocation of [`shop_set`] at revision `bbb`: a replica by its index, or the proof by `"once"`.
pub fn replica(suffix: impl std::fmt::Display, changes: Value) -> Allocation {
    let mut object = json!({"metadata": made_by_the_set(&format!("shop-{suffix}"), "bbb")});
    merge(&mut object, changes);
    shop(object)
}

pub fn stored_revision(number: i64, revision: &str, release: Value) -> ControllerRevision {
    let mut metadata = made_by_the_set(&format!("shop-{revision}"), revision);
    metadata["annotations"] = json!({"kubernetes.io/change-cause": format!("release {number}")});
    serde_json::from_value(json!({"metadata": metadata, "revision": number, "data": release})).unwrap()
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
