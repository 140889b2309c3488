//! Writes `docs/reference.md` from the schema that the CRD is made of.

use serde_json::Value;

use super::schema::{self, INT_OR_STRING, KUBERNETES, LEAST_MILLIS, REFUSED};
use super::{RESERVED_VARIABLES, Status, duration};
use crate::base::Millis;

/// Fields whose own fields are listed elsewhere.
const ALIKE: [(&str, &str); 2] =
    [("spec.tasks[].restart", "spec.restart"), ("spec.tasks[].waitFor[]", "spec.waitFor[]")];
/// The controller's notes to itself and to the pod.
const INTERNAL: [&str; 3] = ["status.directive", "status.pod", "status.run"];

pub fn markdown() -> String {
    let mut page = format!(
        "# Field reference

These are the fields of an `Allocation`, in `cadenza.dev/v1alpha1`. `kubectl explain alloc.spec` shows the same text.

- A duration is a string with units, such as `250ms`, `30s` or `1h30m`, of at most {}.
- An Allocation's name has at most 63 characters.
- Cadenza sets these environment variables, so a task may not: {}.
",
        duration::LONGEST,
        quoted(RESERVED_VARIABLES),
    );
    section(&mut page, "spec", &schema::SPEC);
    section(&mut page, "status", &schema::of::<Status>());
    page
}

fn section(page: &mut String, path: &str, object: &Value) {
    let fields = || object["properties"].as_object().into_iter().flatten();
    let own = || fields().filter(|(_, field)| field.get(KUBERNETES).is_none() && field.get(REFUSED).is_none());
    *page += &format!("\n## `{path}`\n\n{}", description(object));
    *page += if object.get("description").is_some() { "\n\n" } else { "" };
    *page += "| Field | Type | Meaning |\n|---|---|---|\n";
    let is_input = path.starts_with("spec");
    let mut inner = Vec::new();
    for (name, field) in own() {
        let (path, item) = match field.get("items") {
            Some(item) => (format!("{path}.{name}[]"), item),
            None => (format!("{path}.{name}"), field),
        };
        let mut kind = kind(field);
        if item.get("properties").is_some() && !INTERNAL.contains(&&*path) {
            let alike = ALIKE.iter().find(|(other, _)| *other == path).map(|(_, first)| *first);
            kind = format!("[{kind}](#{})", alike.unwrap_or(&path).replace(['.', '[', ']'], "").to_lowercase());
            inner.extend(alike.is_none().then_some((path, item)));
        }
        if is_input && is_required(object, name) {
            kind += ", required";
        }
        *page += &format!("| `{name}` | {kind} | {} |\n", description(field));
    }
    let from_kubernetes: Vec<_> = fields().filter(|(_, field)| field.get(KUBERNETES).is_some()).collect();
    if !from_kubernetes.is_empty() {
        let names = quoted(from_kubernetes.iter().map(|(name, _)| name.as_str()));
        *page += &format!("\nAs in Kubernetes: {names}.\n\nRefused:\n\n");
    }
    for (name, remedy) in fields().filter_map(|(name, field)| Some((name, field[REFUSED].as_str()?))) {
        *page += &format!("- `{name}` {remedy}.\n");
    }
    for (path, item) in inner {
        section(page, &path, item);
    }
}

fn is_required(object: &Value, name: &str) -> bool {
    object["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

fn kind(field: &Value) -> String {
    if let Some(words) = field["enum"].as_array() {
        return quoted(words.iter().filter_map(Value::as_str));
    }
    match (field[LEAST_MILLIS].as_u64(), field["maxItems"].as_u64(), field["type"].as_str().unwrap_or_default()) {
        (Some(0), ..) => "duration".into(),
        (Some(least), ..) => format!("duration, at least {}", Millis(least)),
        (_, Some(most), _) => format!("list of at most {most}"),
        (.., "array") => "list".into(),
        _ if field[INT_OR_STRING] == true => "integer or string".into(),
        _ if field["format"] == "date-time" => "time".into(),
        _ if field.get("additionalProperties").is_some() => "map".into(),
        (.., kind) => kind.into(),
    }
}

fn description(field: &Value) -> &str {
    field["description"].as_str().unwrap_or_default()
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}
