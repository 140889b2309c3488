//! From a kind's schema to a JSON schema for editors and kubeconform, which refuses the fields that it does not know.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Map, Value, json};

use super::openapi::{self, INT_OR_STRING, QUANTITY, QUANTITY_PATTERN};
use super::{cel, duration};

pub fn strict(api_version: &str, kind: &str, mut object: Value) -> Value {
    let mut metadata = json!({"properties": {"metadata": openapi::of::<ObjectMeta>()}});
    openapi::embed(&mut metadata, &json!({"properties": {"metadata": {}}}));
    object["properties"]["metadata"] = metadata["properties"]["metadata"].take();
    // People do not write it, and one that was read from a later release may have more fields.
    object["properties"]["status"] = json!({"type": "object"});
    openapi::visit(&mut object, &mut tighten);
    object["properties"]["apiVersion"] = json!({"const": api_version});
    object["properties"]["kind"] = json!({"const": kind});
    object["required"] = json!(["apiVersion", "kind", "metadata", "spec"]);
    object["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    object
}

fn tighten(schema: &mut Map<String, Value>) {
    // Of the CEL rules, those of a refused field and of a duration can be said in a JSON schema.
    cel::replace_keywords(schema);
    let rules = schema.get("x-kubernetes-validations").cloned().unwrap_or_default();
    if rules[0]["rule"] == "false" {
        schema.insert("not".into(), json!({}));
    }
    if rules[0]["rule"].as_str().is_some_and(|rule| rule.contains(duration::PATTERN)) {
        schema.remove(INT_OR_STRING);
        schema.extend([("type".into(), "string".into()), ("pattern".into(), duration::PATTERN.into())]);
    }
    if schema.contains_key(INT_OR_STRING) {
        schema.insert("type".into(), json!(["string", "integer"]));
    }
    if schema.contains_key(QUANTITY) {
        schema.extend([("type".into(), json!(["string", "number"])), ("pattern".into(), QUANTITY_PATTERN.into())]);
    }
    schema.retain(|keyword, _| !keyword.starts_with("x-") && keyword != "format");
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let Some(Value::Object(fields)) = schema.get_mut("properties") else { return };
    // To the API server a null is no field, and templates often leave one.
    for (_, field) in fields.iter_mut().filter(|(name, _)| !required.contains(&name.as_str().into())) {
        if field["type"].is_string() && field.get("enum").is_none() {
            field["type"] = json!([field["type"], "null"]);
        }
    }
    schema.insert("additionalProperties".into(), false.into());
}
