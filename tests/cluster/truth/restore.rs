//! Objects that come back from a backup, with no UID, owner, status or node.

use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::*;

/// What a backup tool restores of an object, for another namespace.
fn restored(object: &Value) -> Value {
    let mut spec = object["spec"].clone();
    spec.as_object_mut().unwrap().remove("nodeName");
    let fields = ["name", "labels", "annotations", "finalizers"].into_iter();
    let metadata: Value = fields.filter_map(|field| Some((field, object["metadata"].get(field)?.clone()))).collect();
    let kind = if object["spec"]["tasks"].is_array() { ALLOCATION } else { POD };
    json!({"apiVersion": kind.0, "kind": kind.1, "metadata": metadata, "spec": spec})
}

/// Backs up a running Service, stops it, and restores its pod in another namespace. Gives that, and the Allocation.
fn restore_pod(source: &Test) -> (Test, Value) {
    let last = source.task("last", &work_until_touched("last"), json!({"hook": "Poststop"}));
    source.apply(&source.allocation("a", json!({"tasks": [source.task("app", &serve("app"), json!({})), last]})));
    let allocation = source.wait_ready(ALLOCATION, "a");
    let pod = source.get(POD, &source.pod_of("a"));
    source.trace.touch("last");
    source.delete(ALLOCATION, "a");
    source.wait_gone(ALLOCATION, "a");
    std::fs::remove_file(source.trace.shared("last")).unwrap();

    let target = source.sibling();
    target.apply(&restored(&pod));
    source.trace.wait_for_count("app start", 2);
    (target, restored(&allocation))
}

#[test]
fn a_restored_pod_is_stopped_in_order_and_then_replaced() {
    let source = Test::start();
    let (target, allocation) = restore_pod(&source);
    target.apply(&allocation);
    source.trace.wait_for_count("last start", 2);
    assert_mentions(&target.wait_reason("a", "WaitingForPredecessor")["status"]["message"], "no owner");
    source.trace.touch("last");
    target.wait_ready_in_epoch("a", 1);
    assert_eq!(source.trace.lines()[4..], ["app start", "app term", "last start", "last end", "app start"]);
    target.wait_for_only(POD, "", &[&target.pod_of("a")]);
}

#[test]
fn a_stopped_allocation_does_not_read_stopped_until_its_restored_pod_has() {
    let source = Test::start();
    let (target, allocation) = restore_pod(&source);
    target.apply(&merged(allocation, json!({"spec": {"stop": true}})));
    source.trace.wait_for_count("last start", 2);
    assert_eq!(target.wait_reason("a", "WaitingForPredecessor")["status"]["phase"], "Stopping");
    source.trace.touch("last");
    target.wait_phase(ALLOCATION, "a", "Stopped");
    source.trace.assert_counts(&[("last end", 2), ("app start", 2)]);
}

#[test]
fn a_finished_batch_that_is_restored_stopped_and_given_its_status_does_not_run_again() {
    let source = Test::start();
    source.apply(
        &source.allocation("a", json!({"type": "Batch", "tasks": [source.task("app", "mark work", json!({}))]})),
    );
    let finished = source.wait_phase(ALLOCATION, "a", "Complete");

    let target = source.sibling();
    target.apply(&merged(restored(&finished), json!({"spec": {"stop": true}})));
    target.wait_phase(ALLOCATION, "a", "Stopped");
    target.patch_status(ALLOCATION, "a", &finished["status"]);
    let complete = target.wait_until(ALLOCATION, "a", "its old result", |allocation| {
        allocation["status"]["run"]["stopped"] == true && allocation["status"]["phase"] == "Complete"
    });
    assert_eq!((endings(&complete), target.list(POD, "").len()), (vec!["Complete"], 0));
    assert_eq!(source.trace.lines(), ["work"]);
}
