//! Objects by the thousand. Their pods name a scheduler that does not exist, so no scheduler or node works on them.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::process::{Command, Stdio};
use std::thread;

use serde_json::{Value, json};

use crate::harness::{ALLOCATION, Api, BUSYBOX, CRON, merged};
use crate::workload::{now, seconds_since};

const CLIENTS: usize = 16;
const PATIENCE_SECONDS: f64 = 1200.0;

fn container() -> Value {
    json!({"name": "main", "image": BUSYBOX, "command": ["true"]})
}

fn object(api_version: &str, kind: &str, number: usize, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": format!("crowd-{number}")}, "spec": spec})
}

pub fn allocation(number: usize) -> Value {
    let spec = json!({"type": "Batch", "pod": {"schedulerName": "nobody"}, "tasks": [container()]});
    object(ALLOCATION.0, ALLOCATION.1, number, spec)
}

pub fn schedule(number: usize, schedule: &str) -> Value {
    object(CRON.0, CRON.1, number, json!({"schedule": schedule, "template": {"spec": allocation(number)["spec"]}}))
}

pub fn account(number: usize) -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": format!("crowd-{number}")}})
}

/// It runs as the [`account`] of the same number.
pub fn allocation_with_account(number: usize) -> Value {
    with_spec(allocation(number), json!({"pod": {"serviceAccountName": format!("crowd-{number}")}}))
}

pub fn pod(number: usize) -> Value {
    let spec = json!({"schedulerName": "nobody", "restartPolicy": "Never", "containers": [container()]});
    object("v1", "Pod", number, spec)
}

pub fn job(number: usize) -> Value {
    object("batch/v1", "Job", number, json!({"template": {"spec": pod(number)["spec"]}}))
}

pub fn lease(number: usize) -> Value {
    object("coordination.k8s.io/v1", "Lease", number, json!({"holderIdentity": "someone"}))
}

pub fn with_spec(manifest: Value, spec: Value) -> Value {
    merged(manifest, json!({"spec": spec}))
}

pub fn apply_all(api: &Api, numbers: Range<usize>, manifest: impl Fn(usize) -> Value + Sync) {
    thread::scope(|scope| {
        for client in 0..CLIENTS {
            let (share, manifest) = (numbers.clone().skip(client).step_by(CLIENTS), &manifest);
            scope.spawn(move || share.for_each(|number| drop(api.apply(&manifest(number)))));
        }
    });
}

/// Applies them, and gives the seconds until the namespace has `numbers.end` pods with no scheduling gate.
pub fn launch(api: &Api, numbers: Range<usize>, manifest: fn(usize) -> Value) -> f64 {
    let (began_at, count) = (now(), numbers.end);
    thread::scope(|scope| {
        scope.spawn(|| apply_all(api, numbers, manifest));
        wait_for(api, "pods", count);
        seconds_since(began_at)
    })
}

/// Waits until the namespace has this many objects of a resource. A pod counts once it has no scheduling gate.
pub fn wait_for(api: &Api, resource: &str, count: usize) {
    let (began_at, mut ungated) = (now(), HashSet::new());
    while ungated.len() < count {
        assert!(seconds_since(began_at) < PATIENCE_SECONDS, "only {} of {count} {resource} came", ungated.len());
        watch(&api.namespace, resource, &mut ungated, count);
    }
}

/// Returns once there are enough, or the watch has ended.
fn watch(namespace: &str, resource: &str, ungated: &mut HashSet<String>, enough: usize) {
    let mut kubectl = Command::new("kubectl")
        .args(["get", resource, "--watch", "--request-timeout=5m", "--namespace", namespace])
        // Given a list of several pages, kubectl prints a line for each page instead of each object.
        .arg("--chunk-size=0")
        .arg(r#"--output=jsonpath={.metadata.name} {.spec.schedulingGates}{"\n"}"#)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(kubectl.stdout.take().unwrap()).lines();
    while ungated.len() < enough
        && let Some(Ok(line)) = lines.next()
    {
        ungated.extend(line.strip_suffix(' ').map(String::from));
    }
    kubectl.kill().unwrap();
    kubectl.wait().unwrap();
}
