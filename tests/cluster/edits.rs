//! Edits, `spec.stop` and restart requests.

use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::*;

/// Marks `VERSION.EPOCH start` and `VERSION.EPOCH term`.
fn service(test: &Test, version: &str, fields: Value) -> Value {
    let tasks = [test.task("app", &serve(&format!("{version}.$CADENZA_EPOCH")), json!({})), poststop(test)];
    test.allocation("a", merged(json!({"tasks": tasks}), fields))
}

fn apply_and_wait_until_seen(test: &Test, manifest: &Value) -> Value {
    let generation = test.apply(manifest)["metadata"]["generation"].take();
    test.wait_until(ALLOCATION, "a", "the edit", |allocation| allocation["status"]["observedGeneration"] == generation)
}

#[test]
fn labels_annotations_and_policies_change_in_place() {
    let test = Test::start();
    let pod = json!({"labels": {"old": "1", "kept": "1"}, "annotations": {"old": "1"}});
    test.apply(&service(&test, "v1", no_second_chance(json!({"pod": pod}))));
    test.wait_ready(ALLOCATION, "a");
    let name = test.pod_of("a");
    test.patch(POD, &name, &json!({"metadata": {"labels": {"theirs": "1"}}}));
    let pod = json!({"labels": {"kept": "2"}, "annotations": {"new": "1"}});
    apply_and_wait_until_seen(
        &test,
        &service(&test, "v1", json!({"pod": pod, "restart": {"attempts": 1, "delay": "100ms"}})),
    );
    let pod = test.wait_until(POD, &name, "the new label", |pod| pod["metadata"]["labels"]["kept"] == "2");
    let (labels, annotations) = (&pod["metadata"]["labels"], &pod["metadata"]["annotations"]);
    assert_eq!(
        json!([labels["old"], labels["theirs"], annotations["old"], annotations["new"]]),
        json!([null, "1", null, "1"])
    );

    // An answer shows that the pod has the directive with the new policy.
    test.request_restart("a", "1", ",task=last");
    test.processes(&name, "app")[1].signal("KILL");
    test.trace.wait_for_count("v1.1 start", 2);
    test.wait_ready_in_epoch("a", 1);
}

#[test]
fn any_other_edit_waits_for_its_gates_then_replaces_the_pod_and_an_invalid_one_touches_nothing() {
    let test = Test::start();
    test.apply(&service(&test, "v1", json!({})));
    test.wait_ready(ALLOCATION, "a");

    let mut invalid = service(&test, "v2", json!({}));
    invalid["spec"]["tasks"][0]["resources"] = json!({"limits": {"cpu": true}});
    let seen = apply_and_wait_until_seen(&test, &invalid);
    assert_eq!([&seen["status"]["phase"], &condition(&seen, "Stalled")["reason"]], ["Running", "InvalidSpec"]);

    let gated = service(&test, "v2", json!({"waitFor": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "go"}]}));
    test.apply(&gated);
    assert_eq!(test.wait_reason("a", "WaitingForGates")["status"]["phase"], "Running");
    assert_eq!(test.trace.lines(), ["v1.1 start"]);

    test.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "go"}}));
    assert_eq!(endings(&test.wait_ready_in_epoch("a", 2)), ["Edited"]);
    assert_eq!(test.trace.lines(), ["v1.1 start", "v1.1 term", "last Stopped", "v2.2 start"]);
}

#[test]
fn an_edit_runs_a_finished_batch_anew_unless_it_applies_in_place() {
    let test = Test::start();
    let batch = |script, labels| {
        test.allocation(
            "a",
            json!({"type": "Batch", "pod": {"labels": labels}, "tasks": [test.task("app", script, json!({}))]}),
        )
    };
    test.apply(&batch("mark one", json!({"a": "a"})));
    let done = test.wait_phase(ALLOCATION, "a", "Complete");
    assert!(condition(&done, "Ready").is_null(), "kstatus would read Ready=False as in progress");
    assert_eq!(apply_and_wait_until_seen(&test, &batch("mark one", json!({"a": "b"})))["status"]["phase"], "Complete");
    assert_ne!(apply_and_wait_until_seen(&test, &batch("mark two", json!({"a": "b"})))["status"]["phase"], "Complete");
    assert_eq!(test.wait_phase(ALLOCATION, "a", "Complete")["status"]["epoch"], 2);
    assert_eq!(test.trace.lines(), ["one", "two"]);
}

#[test]
fn stop_keeps_the_record_and_start_and_a_new_pod_request_run_anew() {
    let test = Test::start();
    test.apply(&service(&test, "v1", json!({})));
    test.wait_ready(ALLOCATION, "a");
    test.patch(ALLOCATION, "a", &json!({"spec": {"stop": true}}));
    assert_eq!(outcomes(&test.wait_phase(ALLOCATION, "a", "Stopped")), ["Killed", "Succeeded"]);
    test.wait_phase(POD, &test.pod_of("a"), "Succeeded");
    assert_mentions(&test.request_restart("a", "1", ",scope=new-pod")["message"], "spec.stop");

    test.patch(ALLOCATION, "a", &json!({"spec": {"stop": false}}));
    test.wait_ready_in_epoch("a", 2);
    assert_eq!(test.request_restart("a", "2", ",scope=new-pod")["state"], "Accepted");
    assert_eq!(endings(&test.wait_ready_in_epoch("a", 3)), ["Stopped", "RestartRequested"]);
    let epoch = |epoch| [format!("v1.{epoch} start"), format!("v1.{epoch} term"), "last Stopped".into()];
    assert_eq!(test.trace.lines(), [&epoch(1)[..], &epoch(2), &epoch(3)[..1]].concat());
}

#[test]
fn a_restart_of_running_tasks_happens_once_and_leaves_hooks_alone() {
    let test = Test::start();
    test.apply(&test.allocation(
        "a",
        no_second_chance(json!({"tasks": [
            test.task("init", "mark init", json!({"hook": "Prestart"})),
            test.task("side", &serve("side"), json!({"hook": "Prestart", "sidecar": true})),
            test.task("app", &serve("app"), json!({})),
        ]})),
    ));
    test.wait_ready(ALLOCATION, "a");
    assert_eq!(test.request_restart("a", "1", "")["state"], "Accepted");
    test.trace.wait_for_count("app start", 2);
    test.trace.wait_for_count("side start", 2);
    assert_mentions(&test.request_restart("a", "2", ",task=init")["message"], "init is not running");
    // A GitOps tool may put an old request back.
    test.patch(ALLOCATION, "a", &json!({"metadata": {"annotations": {"cadenza.dev/restart": "id=1"}}}));
    assert_mentions(&test.request_restart("a", "3", ",task=nope")["message"], "init, side, app");
    let after = test.wait_ready_in_epoch("a", 1);
    assert_eq!([&after["metadata"]["generation"], &after["status"]["restarts"]], [1, 2]);
    test.trace.assert_counts(&[("init", 1), ("side start", 2), ("app start", 2)]);
}
