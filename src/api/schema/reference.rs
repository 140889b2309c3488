//! Writes a field reference in Markdown, from the schema that a CRD is made of.

use serde_json::Value;

use super::openapi::{INT_OR_STRING, KUBERNETES, LEAST_MILLIS, REFUSED};
use crate::base::Millis;

/// The objects that get no section of their own in a kind's reference, by their paths.
pub struct Reference {
    /// Objects whose fields are listed elsewhere, each with the path of that place.
    pub alike: &'static [(&'static str, &'static str)],
    /// The controller's notes to itself and to the pod.
    pub internal: &'static [&'static str],
}

impl Reference {
    /// A section for the object at `path`, and then one for each object inside it.
    pub fn sections(&self, path: &str, object: &Value) -> String {
        let fields = || object["properties"].as_object().into_iter().flatten();
        let own = || fields().filter(|(_, field)| field.get(KUBERNETES).is_none() && field.get(REFUSED).is_none());
        let mut page = format!("\n## `{path}`\n\n{}", description(object));
        page += if object.get("description").is_some() { "\n\n" } else { "" };
        page += "| Field | Type | Meaning |\n|---|---|---|\n";
        let is_input = path.starts_with("spec");
        let mut inner = Vec::new();
        for (name, field) in own() {
            let (path, item) = match field.get("items") {
                Some(item) => (format!("{path}.{name}[]"), item),
                None => (format!("{path}.{name}"), field),
            };
            let mut kind = type_name(field);
            if item.get("properties").is_some() && !self.internal.contains(&&*path) {
                let alike = self.alike.iter().find(|(other, _)| *other == path).map(|(_, first)| *first);
                kind = format!("[{kind}](#{})", alike.unwrap_or(&path).replace(['.', '[', ']'], "").to_lowercase());
                if alike.is_none() {
                    inner.push((path, item));
                }
            }
            if is_input && is_required(object, name) {
                kind += ", required";
            }
            page += &format!("| `{name}` | {kind} | {} |\n", description(field));
        }
        let from_kubernetes: Vec<_> = fields().filter(|(_, field)| field.get(KUBERNETES).is_some()).collect();
        if !from_kubernetes.is_empty() {
            let names = quoted(from_kubernetes.iter().map(|(name, _)| name.as_str()));
            page += &format!("\nAs in Kubernetes: {names}.\n");
        }
        let refused = Vec::from_iter(fields().filter_map(|(name, field)| Some((name, field[REFUSED].as_str()?))));
        page += if refused.is_empty() { "" } else { "\nRefused:\n\n" };
        for (name, message) in refused {
            page += &format!("- `{name}` {message}.\n");
        }
        for (path, item) in inner {
            page += &self.sections(&path, item);
        }
        page
    }
}

fn is_required(object: &Value, name: &str) -> bool {
    object["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

fn type_name(field: &Value) -> String {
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

/// A list of words, each as code.
pub fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}
