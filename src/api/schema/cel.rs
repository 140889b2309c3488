//! Adds CEL rules to a schema. A rule sits on the field that it is about, so it holds wherever that is nested.

use serde_json::{Map, Value, json};

use super::duration;
use super::openapi::{INT_OR_STRING, LEAST_MILLIS, REFUSED};
use crate::base::Millis;

pub const IS_DNS_LABEL: &str = "self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')";

/// Adds a rule to `field`.
pub fn require(field: &mut Value, rule: &str, message: &str) {
    push(field, json!({"rule": rule, "message": message}));
}

/// Adds a rule to `parent` whose failure is reported at its `field`.
pub fn require_of(parent: &mut Value, field: &str, rule: &str, message: &str) {
    push(parent, json!({"rule": rule, "message": message, "fieldPath": format!(".{field}")}));
}

/// Adds a whole entry of `x-kubernetes-validations` to `field`.
pub fn push(field: &mut Value, rule: Value) {
    match &mut field["x-kubernetes-validations"] {
        Value::Array(rules) => rules.push(rule),
        none => *none = json!([rule]),
    }
}

/// An expression for how many of `fields` are set.
pub fn count(fields: &[&str]) -> String {
    fields.iter().map(|field| format!("(has(self.{field}) ? 1 : 0)")).collect::<Vec<_>>().join(" + ")
}

/// Makes `rule` pass at once while the fields at `paths` have not changed. The server runs every rule again on each
/// write of the status, which is dear for one that compares each entry of a list with every other.
pub fn unless_unchanged(paths: &[&str], mut rule: Value) -> Value {
    let same = paths.iter().map(|path| format!(" && self{path} == oldSelf.value(){path}")).collect::<String>();
    rule["rule"] = json!(format!("(oldSelf.hasValue(){same}) || {}", rule["rule"].as_str().expect("a rule is text")));
    rule["optionalOldSelf"] = json!(true);
    rule
}

/// Lets a bare number past the test of a duration's type, so that its rule can answer with the minimum. The rule then
/// costs too much for a field inside a list.
pub fn explain_bare_numbers(duration: &mut Value) {
    duration.as_object_mut().expect("a schema").remove("type");
    duration[INT_OR_STRING] = json!(true);
    let rule = &mut duration["x-kubernetes-validations"][0]["rule"];
    *rule = json!(format!("type(self) == string && {}", rule.as_str().expect("a duration has a rule")));
}

/// Turns the keywords for a duration and for a refused field into rules.
pub fn replace_keywords(field: &mut Map<String, Value>) {
    let rule = if let Some(least) = field.remove(LEAST_MILLIS).and_then(|least| least.as_u64()).map(Millis) {
        let (pattern, longest) = (duration::PATTERN, duration::LONGEST);
        let within = format!("duration(self) >= duration('{least}') && duration(self) <= duration('{longest}')");
        json!({"rule": format!("self.matches('{pattern}') && {within}"), "message": duration::message(least)})
    } else if let Some(message) = field.remove(REFUSED) {
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        match field["type"].as_str() {
            Some("object") => field.insert("x-kubernetes-preserve-unknown-fields".into(), json!(true)),
            Some("array") => field.insert("items".into(), anything),
            _ => None,
        };
        json!({"rule": "false", "message": message, "reason": "FieldValueForbidden"})
    } else {
        return;
    };
    field.insert("x-kubernetes-validations".into(), json!([rule]));
}
