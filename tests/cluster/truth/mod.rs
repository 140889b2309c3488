//! An Allocation converges, and its status tells the truth about what happened to it.

mod deletion;
mod failures;
mod holdups;
mod reports;
mod restore;

use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::*;

/// A Service whose one task, `app`, has `fields` too.
fn service(test: &Test, name: &str, pod: Value, fields: Value) -> Value {
    test.allocation(name, json!({"pod": pod, "tasks": [test.task("app", &serve(name), fields)]}))
}

/// The Warning Events of an Allocation, as `REASON: NOTE`.
fn warnings(test: &Test, allocation: &str) -> Vec<String> {
    let is_its_warning = |event: &&Value| {
        event["type"] == "Warning"
            && event["regarding"]["kind"] == ALLOCATION.1
            && event["regarding"]["name"] == allocation
    };
    let line =
        |event: &Value| format!("{}: {}", event["reason"].as_str().unwrap(), event["note"].as_str().unwrap_or(""));
    test.list(EVENT, "").iter().filter(is_its_warning).map(line).collect()
}

#[track_caller]
fn wait_for_warning(test: &Test, allocation: &str, reason: &str) -> Value {
    eventually(&format!("a Warning {reason} on {allocation}"), || {
        let all = warnings(test, allocation);
        all.iter()
            .find(|warning| warning.starts_with(&format!("{reason}:")))
            .map(|warning| json!(warning))
            .ok_or_else(|| format!("{all:?}"))
    })
}
