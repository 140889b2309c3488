//! JSON merge patches, and as much of strategic merge patches as a pod's scheduling gates need.

use serde_json::{Map, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Lists {
    /// A list in the patch replaces the one in the object.
    Replace,
    /// The entries of a list are matched by their `name`, and one that says `$patch: delete` removes its match.
    MergeByName,
}

/// Applies the patch, and returns whether that changed anything.
pub fn apply(target: &mut Value, patch: Value, lists: Lists) -> bool {
    match patch {
        Value::Object(fields) => {
            if !target.is_object() {
                *target = Value::Object(Map::new());
            }
            let target = target.as_object_mut().expect("it is a map");
            let mut has_changed = false;
            for (name, value) in fields {
                has_changed |= match value {
                    Value::Null => target.remove(&name).is_some(),
                    value => apply(target.entry(name).or_insert(Value::Null), value, lists),
                };
            }
            has_changed
        }
        Value::Array(entries) if lists == Lists::MergeByName => {
            let mut merged = target.as_array().cloned().unwrap_or_default();
            for entry in entries {
                merged.retain(|old| old["name"] != entry["name"]);
                if entry["$patch"] != "delete" {
                    merged.push(entry);
                }
            }
            apply(target, Value::Array(merged), Lists::Replace)
        }
        value => std::mem::replace(target, value) != *target,
    }
}
