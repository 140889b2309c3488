//! Stored objects and running pods outlive an upgrade, so every build must read the samples in `tests/frozen/`.
//! Never edit a sample. When a format gains a field, add a folder for the new version.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::{self, Status};
use crate::controller::pure::read_report;
use crate::fuzzing::sample;
use crate::lifecycle::Lifecycle;
use crate::plan;
use crate::supervisor::{Found, decode_state};
use crate::wire::{Directive, Epitaph, FromShim, Now, Plan, ToShim};

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// Readers ignore what they do not know, so a renamed field shows only when the value is written again.
#[track_caller]
fn assert_kept(frozen: &Value, read: &impl Serialize) {
    fn compare(frozen: &Value, kept: &Value, path: &str) {
        match (frozen, kept) {
            (Value::Object(fields), Value::Object(_)) => {
                fields.iter().for_each(|(name, value)| compare(value, &kept[name], &format!("{path}.{name}")));
            }
            (Value::Array(items), Value::Array(kept)) if items.len() == kept.len() => {
                items.iter().zip(kept).for_each(|(item, kept)| compare(item, kept, &format!("{path}[]")));
            }
            _ => assert_eq!(frozen, kept, "at {path}"),
        }
    }
    compare(frozen, &serde_json::to_value(read).unwrap(), "");
}

#[track_caller]
fn read_whole<T: Serialize + DeserializeOwned>(text: &str) -> T {
    let read = serde_json::from_str(text).unwrap();
    assert_kept(&json(text), &read);
    read
}

#[test]
fn an_allocation_is_read_whole_and_its_pod_needs_no_replacing() {
    let allocation = json(&sample("allocation.json"));
    let record = read_whole::<Status>(&allocation["status"].to_string()).pod.unwrap();
    let spec = api::check("shop", &allocation["spec"]).unwrap();
    assert_eq!(spec.revision, record.revision);
    assert_kept(&json(&sample("plan.json"))["disconnect"], &plan::plan(&spec).disconnect);
}

#[test]
fn a_plan_and_a_directive_are_read_whole() {
    read_whole::<Plan>(&sample("plan.json"));
    read_whole::<Directive>(&sample("directive.json"));
}

#[test]
fn a_report_and_a_termination_message_are_read_whole() {
    assert_kept(&json(&sample("report.json")), &read_report(&sample("report.json")).unwrap());
    read_whole::<Epitaph>(&sample("termination-message.json"));
}

#[test]
fn saved_state_is_restored_whole() {
    let Found::State(state) = decode_state(sample("state.json").as_bytes(), "boot") else { panic!("it is refused") };
    let lifecycle = Lifecycle::restore(read_whole(&sample("plan.json")), *state, Now::default());
    assert_kept(&json(&sample("state.json"))["state"], lifecycle.state());
}

#[test]
fn shim_messages_are_read_whole() {
    sample("to-shim.jsonl").lines().for_each(|line| drop(read_whole::<ToShim>(line)));
    sample("from-shim.jsonl").lines().for_each(|line| drop(read_whole::<FromShim>(line)));
}
