//! An Allocation's spec as the template of another kind, at `spec.template.spec`.

use std::sync::LazyLock;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::allocation::{SpecSchema, check_size_at};
use super::schema::openapi::{self, at};
use super::schema::problems::Problems;
use super::schema::schema_check;
use crate::protocol::AllocationType;

pub const TEMPLATE_ROOT: &str = "spec.template.spec";
const METADATA: &str = "has no effect; move its labels and annotations to spec.template.spec.pod";

pub static TEMPLATE: LazyLock<SpecSchema> = LazyLock::new(|| SpecSchema::new(TEMPLATE_ROOT));

/// The schema of the field `template`, in which `spec` may be any mapping.
pub fn schema(about: &str, about_spec: &str) -> Value {
    let mut template = json!({
        "type": "object",
        "description": about,
        "required": ["spec"],
        "properties": {"metadata": {"type": "object"}, "spec": {"type": "object", "description": about_spec}},
    });
    openapi::refuse(&mut template, &[("metadata", METADATA.into())]);
    template
}

/// Puts the whole schema of a spec, with its rules, into that of an object which has a [`schema`].
pub fn add_spec(object: &mut Value, kind: AllocationType) {
    let about = at(object, TEMPLATE_ROOT)["description"].take();
    TEMPLATE.add_to(object);
    let spec = at(object, TEMPLATE_ROOT);
    spec["description"] = about;
    at(spec, "type")["default"] = json!(kind);
}

/// Reads the spec around a template, and gives it with the template, which has no nulls and is yet to be checked.
pub fn read_owner<T: DeserializeOwned>(spec: &Value, schema: &Value, problems: &mut Problems) -> Option<(T, Value)> {
    let size = check_size_at(TEMPLATE_ROOT, &spec["template"]["spec"]).and_then(|()| check_size_at("spec", spec));
    if let Err(problem) = size {
        problems.errors.push(problem);
        return None;
    }
    let mut value = spec.clone();
    if !schema_check::conform(&mut value, schema, "spec", problems) {
        return None;
    }
    let given = serde_path_to_error::deserialize(&value)
        .map_err(|error| problems.unreadable(&format!("spec.{}", error.path()), error.inner().to_string()))
        .ok()?;
    let mut template = value["template"]["spec"].take();
    drop_nulls(&mut template);
    Some((given, template))
}

/// Removes the fields that are null, as the API server does.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Refuses each task's variables that have one of these names.
pub fn refuse_variables(template: &Value, names: &[&str], message: &str, problems: &mut Problems) {
    for (task_index, task) in entries(&template["tasks"]).enumerate() {
        for (index, variable) in entries(&task["env"]).enumerate() {
            if names.iter().any(|name| variable["name"] == *name) {
                problems.refuse(format!("{TEMPLATE_ROOT}.tasks[{task_index}].env[{index}].name"), message);
            }
        }
    }
}

/// Gives a task variables ahead of its own, which may then refer to them.
pub fn prepend_variables<'a>(task: &mut Value, variables: impl IntoIterator<Item = (&'a str, String)>) {
    let variables = variables.into_iter().map(|(name, value)| json!({"name": name, "value": value}));
    list(&mut task["env"]).splice(..0, variables);
}

/// The entries of a field that may be a list.
pub fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The list that a field holds, which is made if there is none.
pub fn list(field: &mut Value) -> &mut Vec<Value> {
    if !field.is_array() {
        *field = json!([]);
    }
    field.as_array_mut().expect("it is a list")
}
