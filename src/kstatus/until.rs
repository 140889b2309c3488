//! The alternatives to readiness, as `kubectl wait` means them. None of them ever fails a gate early.

use serde_json::Value;

use super::fields::{Fields, RuleResult};
use super::result::{GateResult, UNSEEN_SPEC};
use super::{JsonPath, ObjectKind};
use crate::base::excerpt;

/// What a gate awaits of its object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Until {
    Ready,
    Exists,
    Deleted,
    Condition {
        kind: String,
        status: String,
    },
    /// A value at a path. With no value, the path only has to exist.
    JsonPath {
        path: String,
        value: Option<String>,
    },
}

pub fn deleted(object: Fields) -> RuleResult {
    let begun = !object.text("metadata.deletionTimestamp")?.is_empty();
    Ok(GateResult::closed(if begun { "still being deleted" } else { "still exists" }))
}

pub fn condition(object: Fields, kind: &str, status: &str) -> RuleResult {
    let Some(found) = object.condition(kind)? else {
        return Ok(GateResult::closed(format!("has no condition {kind}")));
    };
    if object.is_stale(Some(&found))? {
        return Ok(GateResult::closed(UNSEEN_SPEC));
    }
    let state = format!("condition {} is {}", found.kind, found.status);
    Ok(if found.status.eq_ignore_ascii_case(status) {
        GateResult::open(state)
    } else {
        GateResult::closed(found.explain(&format!("{state}, not {status}")))
    })
}

pub fn json_path(kind: &ObjectKind, object: &Value, path: &str, expected: Option<&str>) -> GateResult {
    let found = match JsonPath::parse(path) {
        Ok(parsed) => parsed.find(object),
        Err(error) => return GateResult::closed(format!("jsonPath {error}")),
    };
    let (value, expected) = match (found.as_slice(), expected) {
        ([], _) => return GateResult::closed(format!("nothing is at jsonPath {path}")),
        ([_], None) => return GateResult::open(format!("{path} is set")),
        ([Value::Array(_) | Value::Object(_)], _) => {
            return GateResult::closed(format!("jsonPath {path} is a list or an object; name one value inside it"));
        }
        ([value], Some(expected)) => (value.as_str().map_or_else(|| value.to_string(), str::to_owned), expected),
        _ => return GateResult::closed(format!("jsonPath {path} matches several values; narrow it to one")),
    };
    let is_secret = kind.group.is_empty() && kind.kind == "Secret";
    match (value.trim() == expected.trim(), is_secret) {
        (true, true) => GateResult::open(format!("{path} has the awaited value")),
        (false, true) => GateResult::closed(format!("{path} does not have the awaited value")),
        (true, false) => GateResult::open(format!("{path} is {expected:?}")),
        (false, false) => GateResult::closed(format!("{path} is {:?}, not {expected:?}", excerpt(&value, 80))),
    }
}
