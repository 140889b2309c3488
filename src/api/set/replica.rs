//! The spec of one replica's Allocation.

use serde_json::{Value, json};

use super::membership::{SET_VARIABLES, claim_name, replica_name};
use super::release::Release;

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

/// Gives a task the first of [`SET_VARIABLES`], ahead of its own, which may then refer to them.
pub(super) fn add_variables(task: &mut Value, values: &[String]) {
    let variables = SET_VARIABLES.iter().zip(values).map(|(name, value)| json!({"name": name, "value": value}));
    list(&mut task["env"]).splice(..0, variables);
}

/// The list that a field holds, which is made if there is none.
pub(super) fn list(field: &mut Value) -> &mut Vec<Value> {
    if !field.is_array() {
        *field = json!([]);
    }
    field.as_array_mut().expect("it is a list")
}
