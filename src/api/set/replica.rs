//! The spec of one replica's Allocation.

use serde_json::{Value, json};

use super::membership::{SET_VARIABLES, claim_name, replica_name};
use super::release::Release;
use crate::api::template::{list, prepend_variables};

/// The template, less the `runOnce` tasks, and with the replica's own hostname, variables and claims.
pub fn replica_spec(release: &Release, set: &str, index: u32) -> Value {
    let (mut spec, name) = (release.template.clone(), replica_name(set, index));
    let mut tasks = release.pinned_tasks();
    tasks.retain(|task| !release.runs_once(&task["name"]));
    for task in &mut tasks {
        if let Some(Value::Array(after)) = task.get_mut("after") {
            after.retain(|entry| !release.runs_once(&entry["task"]));
        }
        add_variables(task, &[set.to_owned(), index.to_string()]);
    }
    spec["tasks"] = tasks.into();
    let pod = &mut spec["pod"];
    pod["hostname"] = name.as_str().into();
    if let Some(service) = &release.service_name {
        pod["subdomain"] = service.as_str().into();
    }
    for claim in &release.claims {
        let source = json!({"claimName": claim_name(&claim.name, &name)});
        list(&mut pod["volumes"]).push(json!({"name": claim.name, "persistentVolumeClaim": source}));
    }
    spec
}

/// Gives a task the first of [`SET_VARIABLES`].
pub(super) fn add_variables(task: &mut Value, values: &[String]) {
    prepend_variables(task, SET_VARIABLES.into_iter().zip(values.iter().cloned()));
}
