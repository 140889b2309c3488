//! The spec of the Batch Allocation that proves a revision before any replica gets it.
//!
//! It does one or both of two things. It runs the `runOnce` tasks, with the prestarts that they need. And it starts a
//! *stand-in* for each other task: the task's image, variables and mounted configuration, with only the shim to run.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::release::Release;
use super::replica::add_variables;
use crate::api::MOUNT_PATH;
use crate::api::template::{entries, list};

/// A readiness gate that nothing opens. The pod has the template's labels, so Services would route to it otherwise.
const NEVER_READY: &str = "cadenza.dev/never-ready";
/// The fields of the template that the proof keeps, besides `pod` and `tasks`.
const SPEC_FIELDS: [&str; 4] = ["restart", "disconnect", "supervisor", "waitFor"];
const STAND_IN_FIELDS: [&str; 7] =
    ["name", "image", "imagePullPolicy", "env", "envFrom", "volumeMounts", "securityContext"];
/// The kinds of volume that a stand-in mounts. Others may be in use by a replica, on another node.
const CONFIGURATION: [&str; 6] = ["configMap", "secret", "projected", "downwardAPI", "image", "csi"];

/// What one proof does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProofPlan {
    pub runs_once: bool,
    pub has_stand_ins: bool,
    /// The stand-ins have their tasks' own resources, and not the least that will do.
    pub keeps_resources: bool,
    /// The pod lacks the labels by which the replicas' anti-affinity would keep it off their nodes.
    pub evades_anti_affinity: bool,
    /// The node that should pull the images, if there is one.
    pub preferred_node: Option<String>,
}

pub fn proof_spec(release: &Release, set: &str, plan: &ProofPlan) -> Value {
    let all = release.pinned_tasks();
    let real = if plan.runs_once { needed_by_run_once(release, &all) } else { BTreeSet::new() };
    let mut volumes = Vec::from_iter(entries(&release.template["pod"]["volumes"]).cloned());
    volumes.extend(release.claims.iter().map(|claim| json!({"name": claim.name, "emptyDir": {}})));

    let mut tasks = Vec::new();
    for task in &all {
        if real.contains(name(task)) {
            tasks.push(real_task(task, release, &all, &real));
        } else if plan.has_stand_ins && !release.runs_once(&task["name"]) {
            let mut stand_in = stand_in(task, &volumes);
            if plan.keeps_resources {
                stand_in["resources"] = only(&task["resources"], &["requests", "limits"]);
            }
            if !real.is_empty() {
                // So that a release which cannot start migrates nothing.
                stand_in["hook"] = "Prestart".into();
            }
            tasks.push(stand_in);
        }
    }
    tasks.iter_mut().for_each(|task| add_variables(task, &[set.to_owned()]));
    volumes.retain(|volume| tasks.iter().any(|task| uses_volume(task, &volume["name"])));

    let mut spec = only(&release.template, &SPEC_FIELDS);
    spec["type"] = "Batch".into();
    spec["pod"] = pod(&release.template["pod"], volumes, plan);
    spec["tasks"] = tasks.into();
    spec
}

fn name(task: &Value) -> &str {
    task["name"].as_str().unwrap_or_default()
}

fn only(object: &Value, fields: &[&str]) -> Value {
    fields.iter().filter_map(|field| Some((*field, object.get(field)?.clone()))).collect()
}

fn remove(object: &mut Value, field: &str) {
    object.as_object_mut().map(|fields| fields.remove(field));
}

/// A task's name, and those of all that its `after` leads to.
fn with_awaited<'a>(task: &'a Value, all: &'a [Value]) -> BTreeSet<&'a str> {
    let (mut found, mut to_visit) = (BTreeSet::new(), vec![task]);
    while let Some(task) = to_visit.pop() {
        if found.insert(name(task)) {
            let is_awaited = |other: &&Value| entries(&task["after"]).any(|after| after["task"] == other["name"]);
            to_visit.extend(all.iter().filter(is_awaited));
        }
    }
    found
}

/// The `runOnce` tasks, the prestart sidecars that do not themselves wait for one, and whatever those wait for.
fn needed_by_run_once<'a>(release: &Release, all: &'a [Value]) -> BTreeSet<&'a str> {
    let mut needed = BTreeSet::new();
    for task in all {
        let chain = with_awaited(task, all);
        let follows_run_once = release.run_once.iter().any(|name| chain.contains(name.as_str()));
        let is_sidecar = task["hook"] == "Prestart" && task["sidecar"] == true;
        if release.runs_once(&task["name"]) || (is_sidecar && !follows_run_once) {
            needed.extend(chain);
        }
    }
    needed
}

/// A task that really runs. A `runOnce` task for which no other waits is a main task here.
fn real_task(task: &Value, release: &Release, all: &[Value], real: &BTreeSet<&str>) -> Value {
    let mut task = task.clone();
    remove(&mut task, "leader");
    if let Some(Value::Array(ports)) = task.get_mut("ports") {
        ports.iter_mut().for_each(|port| remove(port, "hostPort"));
    }
    let mut waits = all.iter().filter(|other| real.contains(name(other))).flat_map(|other| entries(&other["after"]));
    if release.runs_once(&task["name"]) && !waits.any(|after| after["task"] == task["name"]) {
        remove(&mut task, "hook");
        if let Some(Value::Array(after)) = task.get_mut("after") {
            // The other prestarts have ended by the time that a main task starts.
            after.retain(|after| all.iter().any(|other| other["name"] == after["task"] && other["sidecar"] == true));
        }
    }
    task
}

fn stand_in(task: &Value, volumes: &[Value]) -> Value {
    let mut stand_in = only(task, &STAND_IN_FIELDS);
    stand_in["command"] = json!([format!("{MOUNT_PATH}/shim"), "exists", "/"]);
    // Such a variable comes from a file that an earlier task writes.
    list(&mut stand_in["env"]).retain(|variable| variable["valueFrom"]["fileKeyRef"].is_null());
    let is_configuration = |volume: &Value| CONFIGURATION.iter().any(|kind| volume.get(kind).is_some());
    list(&mut stand_in["volumeMounts"])
        .retain(|mount| volumes.iter().any(|volume| volume["name"] == mount["name"] && is_configuration(volume)));

    // It must fit beside the replica on a full node, and name each resource that a quota may require of it.
    let mut resources = Map::new();
    for (bound, amounts) in [("requests", ["10m", "16Mi", "1Mi"]), ("limits", ["100m", "64Mi", "64Mi"])] {
        let is_named = |(resource, _): &(&str, &str)| {
            [bound, "limits"].iter().any(|bound| !task["resources"][bound][resource].is_null())
        };
        let named = ["cpu", "memory", "ephemeral-storage"].into_iter().zip(amounts).filter(is_named);
        resources.insert(bound.into(), named.collect());
    }
    stand_in["resources"] = resources.into();
    stand_in
}

fn uses_volume(task: &Value, volume: &Value) -> bool {
    let mut mounts = entries(&task["volumeMounts"]).chain(entries(&task["volumeDevices"]));
    mounts.any(|mount| mount["name"] == *volume)
        || entries(&task["env"]).any(|variable| variable["valueFrom"]["fileKeyRef"]["volumeName"] == *volume)
}

fn pod(template: &Value, volumes: Vec<Value>, plan: &ProofPlan) -> Value {
    let mut pod = template.clone();
    pod["volumes"] = volumes.into();
    pod["readinessGates"] = json!([{"conditionType": NEVER_READY}]);
    remove(&mut pod, "topologySpreadConstraints");
    remove(&mut pod, "subdomain");
    if let Some(affinity) = pod.get_mut("affinity") {
        remove(affinity, "podAntiAffinity");
    }
    if !plan.runs_once {
        remove(&mut pod, "resources");
        remove(&mut pod, "resourceClaims");
    }
    if plan.evades_anti_affinity {
        let repellent = anti_affinity_keys(template);
        if let Some(Value::Object(labels)) = pod.get_mut("labels") {
            // If the template names none, it is an earlier revision's rule, and any of them may be the one.
            labels.retain(|key, _| !repellent.is_empty() && !repellent.contains(&key.as_str()));
        }
    }
    if let Some(node) = &plan.preferred_node {
        let is_that_node = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
        list(&mut pod["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"])
            .push(json!({"weight": 100, "preference": is_that_node}));
    }
    pod
}

/// The keys of the labels by which a pod's required anti-affinity selects others.
fn anti_affinity_keys(pod: &Value) -> Vec<&str> {
    let mut keys = Vec::new();
    for term in entries(&pod["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]) {
        let selector = &term["labelSelector"];
        keys.extend(selector["matchLabels"].as_object().into_iter().flat_map(Map::keys).map(String::as_str));
        keys.extend(entries(&selector["matchExpressions"]).filter_map(|rule| rule["key"].as_str()));
    }
    keys
}
