//! OpenAPI schemas of Rust types, and the means to edit them.
//!
//! They have four keywords of our own, which a CRD turns into what an API server understands.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

/// The keyword for a duration's least value.
pub const LEAST_MILLIS: &str = "x-least-millis";
/// The keyword for why a field may not be set, and what to do instead.
pub const REFUSED: &str = "x-refused";
/// The keyword that marks a Kubernetes quantity, which may be a string, an integer or a fraction.
pub const QUANTITY: &str = "x-quantity";
pub const QUANTITY_PATTERN: &str = "^[-+]?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$";
/// The keyword that marks a field that passes to Kubernetes unchanged.
pub const KUBERNETES: &str = "x-from-kubernetes";
pub const INT_OR_STRING: &str = "x-kubernetes-int-or-string";

/// The schema of `T`, with nothing in it that an API server would refuse or act on.
pub fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    visit(&mut schema, &mut simplify);
    schema
}

/// The part of `schema` at a path such as `tasks[].name`.
pub fn at<'a>(schema: &'a mut Value, path: &str) -> &'a mut Value {
    let steps = path.split('.').filter(|step| !step.is_empty());
    let pointer: String = steps.map(|step| format!("/properties/{}", step.replace("[]", "/items"))).collect();
    schema.pointer_mut(&pointer).unwrap_or_else(|| panic!("the schema has no {path}"))
}

/// Calls `change` on `schema`, and then on every schema inside it.
pub fn visit(schema: &mut Value, change: &mut impl FnMut(&mut Map<String, Value>)) {
    let Value::Object(schema) = schema else { return };
    change(schema);
    for (keyword, inner) in schema {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(|field| visit(field, change)),
            ("items" | "additionalProperties", inner) => visit(inner, change),
            _ => {}
        }
    }
}

/// Rewrites what schemars makes into the structural subset that a CRD allows.
fn simplify(schema: &mut Map<String, Value>) {
    // A null counts as absent, here as in the API server, so an optional field is just its inner type.
    if let Some(Value::Array(choices)) = schema.remove("anyOf")
        && let Some(Value::Object(inner)) = choices.into_iter().next()
    {
        for (keyword, value) in inner {
            schema.entry(keyword).or_insert(value);
        }
    }
    if let Some(Value::Array(types)) = schema.get("type") {
        schema.insert("type".into(), types[0].clone());
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    // An enum whose variants have comments comes as a choice of constants and smaller enums.
    if let Some(Value::Array(choices)) = schema.remove("oneOf") {
        let words =
            |choice: &Value| choice["enum"].as_array().cloned().unwrap_or_else(|| vec![choice["const"].clone()]);
        schema.insert("enum".into(), choices.iter().flat_map(words).collect());
        schema.insert("type".into(), json!("string"));
    }
    schema.remove("default");
    schema.remove("title");
    if schema.get("format").is_some_and(|format| format == "uint32") {
        schema.insert("format".into(), json!("int64"));
        schema.entry("maximum").or_insert(json!(u32::MAX));
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.split_whitespace().collect::<Vec<_>>().join(" ");
    }
    mark_quantities(schema);
}

/// Marks the fields that hold a quantity. They are known by name, as Kubernetes' schemas do not tell one from a port.
fn mark_quantities(schema: &mut Map<String, Value>) {
    let Some(Value::Object(fields)) = schema.get_mut("properties") else { return };
    for (name, field) in fields {
        let quantity = match name.as_str() {
            "limits" | "requests" | "overhead" => field.get_mut("additionalProperties"),
            "sizeLimit" | "divisor" => Some(field),
            _ => None,
        };
        if let Some(Value::Object(quantity)) = quantity {
            quantity.remove(INT_OR_STRING);
            quantity.insert(QUANTITY.into(), json!(true));
        }
    }
}

/// Marks the fields that `parent` takes from `source`, and cuts their descriptions to a sentence. In full they would
/// make the CRD too large for `kubectl apply`.
pub fn embed(parent: &mut Value, source: &Value) {
    for name in source["properties"].as_object().into_iter().flat_map(Map::keys) {
        let field = at(parent, name);
        field[KUBERNETES] = json!(true);
        visit(field, &mut |inner| {
            if let Some(Value::String(text)) = inner.get_mut("description") {
                let is_end = |at: &usize| !["e.g", "i.e"].iter().any(|short| text[..*at].ends_with(short));
                let end = text.match_indices(". ").map(|(at, _)| at).find(is_end);
                text.truncate(end.map_or(text.len(), |at| at + 1));
            }
        });
    }
}

/// Marks fields as refused, each with its message. One that was left out of the schema would be dropped without a word.
pub fn refuse(parent: &mut Value, fields: &[(&str, String)]) {
    for (name, message) in fields {
        let field = at(parent, name);
        *field = json!({"type": field["type"], "description": format!("Refused: it {message}."), REFUSED: message});
    }
}
