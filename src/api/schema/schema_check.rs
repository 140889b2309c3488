//! Checks a value against a schema, as an API server does with strict validation: types, bounds and unknown fields.
//!
//! What does not fit is reported and then removed or replaced, so that the rest can still be parsed and validated.

use serde_json::{Map, Value, json};

use super::openapi::{INT_OR_STRING, LEAST_MILLIS, QUANTITY, REFUSED};
use super::problems::{Problems, field_path, nearest};
use super::{duration, syntax};
use crate::base::Millis;

/// Makes the value at `path` fit `schema`, and returns whether it could. If not, the caller must remove or replace it.
pub fn conform(value: &mut Value, schema: &Value, path: &str, problems: &mut Problems) -> bool {
    if let Some(message) = violation(value, schema) {
        problems.unreadable(path, message);
        let Some(meant) = value.as_str().and_then(|word| nearest(word, words(&schema["enum"]))) else { return false };
        *value = json!(meant);
    }
    match value {
        Value::Array(items) => conform_items(items, schema, path, problems),
        Value::Object(fields) => conform_fields(fields, schema, path, problems),
        _ => {}
    }
    true
}

fn conform_items(items: &mut Vec<Value>, schema: &Value, path: &str, problems: &mut Problems) {
    if let Some(most) = bound(schema, "maxItems").filter(|most| items.len() > *most) {
        problems.unreadable(path, format!("has {} entries; keep at most {most}", items.len()));
        items.truncate(most);
    }
    for (index, item) in items.iter_mut().enumerate() {
        if !conform(item, &schema["items"], &format!("{path}[{index}]"), problems) {
            *item = placeholder(&schema["items"]);
        }
    }
}

fn conform_fields(fields: &mut Map<String, Value>, schema: &Value, path: &str, problems: &mut Problems) {
    let known = || schema["properties"].as_object().into_iter().flatten();
    let mut misspelt = Vec::new();
    let mut present = Vec::new();
    fields.retain(|name, value| {
        let path = field_path(path, name);
        match schema["properties"].get(name).or(schema.get("additionalProperties")) {
            _ if value.is_null() => false,
            Some(field) => {
                let fits = conform(value, field, &path, problems);
                present.extend((!fits).then(|| name.clone()));
                fits
            }
            None if schema.get("properties").is_none() => true,
            None if problems.is_full() => false,
            None => {
                let allowed = known().filter(|(_, field)| field.get(REFUSED).is_none());
                let message = match nearest(name, allowed.map(|(name, _)| name.as_str())) {
                    Some(meant) => {
                        misspelt.push((meant, value.take()));
                        format!("unknown field; did you mean {meant}?")
                    }
                    None => "unknown field; remove it, or check its indentation".into(),
                };
                problems.unreadable(&path, message);
                false
            }
        }
    });
    for (meant, mut value) in misspelt {
        present.push(meant.into());
        if conform(&mut value, &schema["properties"][meant], "", &mut Problems::default()) {
            fields.entry(meant).or_insert(value);
        }
    }
    for name in words(&schema["required"]) {
        if !fields.contains_key(name) {
            let field = &schema["properties"][name];
            if !present.iter().any(|present| present == name) {
                problems.unreadable(&field_path(path, name), format!("is required; add it, as {}", expected(field)));
            }
            fields.insert(name.into(), placeholder(field));
        }
    }
}

/// What is wrong with `value` itself, whatever is inside it.
fn violation(value: &Value, schema: &Value) -> Option<String> {
    if let Some(message) = schema[REFUSED].as_str() {
        return Some(message.into());
    }
    if let Some(least) = schema[LEAST_MILLIS].as_u64().map(Millis) {
        return value
            .as_str()
            .and_then(|text| duration::parse(text, least))
            .is_none()
            .then(|| duration::message(least));
    }
    let fits = match (schema["type"].as_str(), value) {
        _ if schema[QUANTITY] == true => value.is_number() || value.as_str().is_some_and(syntax::is_quantity),
        _ if schema[INT_OR_STRING] == true => {
            value.is_string() || value.as_i64().is_some_and(|n| i32::try_from(n).is_ok())
        }
        _ if schema["enum"].is_array() => words(&schema["enum"]).any(|word| value == word),
        (Some("string"), Value::Bool(_) | Value::Number(_)) => {
            return Some(format!("must be a string, but reads as {value}; put it in quotes"));
        }
        (Some("string"), Value::String(text)) => return length_violation(text.chars().count(), schema),
        (Some("array"), Value::Array(items)) if items.len() < bound(schema, "minItems").unwrap_or(0) => {
            return Some("is empty; add an entry".into());
        }
        (Some("integer"), _) => value.as_i64().is_some_and(|number| integers(schema).contains(&number)),
        (Some("array"), Value::Array(_)) | (Some("object"), Value::Object(_)) | (Some("boolean"), Value::Bool(_)) => {
            true
        }
        (kind, _) => kind.is_none(),
    };
    (!fits).then(|| format!("must be {}", expected(schema)))
}

fn length_violation(length: usize, schema: &Value) -> Option<String> {
    if length < bound(schema, "minLength").unwrap_or(0) {
        return Some("is empty; give it a value".into());
    }
    let most = bound(schema, "maxLength").filter(|most| length > *most)?;
    Some(format!("has {length} characters; shorten it to at most {most}"))
}

fn expected(schema: &Value) -> String {
    if let Some(least) = schema[LEAST_MILLIS].as_u64() {
        return format!("a duration of at least {}", Millis(least));
    }
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => format!("one of {}", words(&schema["enum"]).collect::<Vec<_>>().join(", ")),
        _ if schema[QUANTITY] == true => "a quantity, such as 0.5, 250m or 64Mi".into(),
        Some("integer") => match integers(schema) {
            range if *range.end() == i64::MAX => "a whole number, with no quotes".into(),
            range => format!("a whole number from {} to {}, with no quotes", range.start(), range.end()),
        },
        Some("boolean") => "true or false, with no quotes".into(),
        Some("array") => "a list, such as [a, b]".into(),
        Some("object") => "a mapping, such as {key: value}".into(),
        Some(_) => "a string".into(),
        None => "a whole number or a name".into(),
    }
}

/// A value that parses as `schema` says.
fn placeholder(schema: &Value) -> Value {
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        _ if schema[LEAST_MILLIS].is_u64() => json!(duration::LONGEST.to_string()),
        Some("string") => json!(""),
        Some("boolean") => json!(false),
        Some("array") => json!([]),
        Some("object") => {
            words(&schema["required"]).map(|name| (name, placeholder(&schema["properties"][name]))).collect()
        }
        _ => json!(0),
    }
}

fn integers(schema: &Value) -> std::ops::RangeInclusive<i64> {
    let (least, most) =
        if schema["format"] == "int32" { (i32::MIN.into(), i32::MAX.into()) } else { (i64::MIN, i64::MAX) };
    schema["minimum"].as_i64().unwrap_or(least)..=schema["maximum"].as_i64().unwrap_or(most)
}

fn bound(schema: &Value, keyword: &str) -> Option<usize> {
    schema[keyword].as_u64()?.try_into().ok()
}

fn words(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}
