//! The CRD on a real API server: what it refuses, what it takes, and what is left for the controller to refuse.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::harness::*;

/// The rows of one part of `refusals.yaml`: a spec, the field to blame, and words of the remedy.
fn rows(part: &str) -> Vec<(Value, String, String)> {
    let mut table: BTreeMap<String, Vec<_>> = serde_saphyr::from_str(include_str!("refusals.yaml")).unwrap();
    table.remove(part).unwrap()
}

fn allocation(name: &str, mut spec: Value) -> Value {
    for task in spec["tasks"].as_array_mut().unwrap().iter_mut().map(|task| task.as_object_mut().unwrap()) {
        task.entry("image").or_insert(json!(BUSYBOX));
        task.insert("command".into(), json!(["true"]));
    }
    json!({"apiVersion": ALLOCATION.0, "kind": ALLOCATION.1, "metadata": {"name": name}, "spec": spec})
}

fn many(count: usize, entry: impl Fn(usize) -> Value) -> Value {
    (0..count).map(entry).collect()
}

#[test]
fn each_refusal_at_apply_names_the_field_and_the_remedy() {
    let test = Test::start();
    let file = tempfile::NamedTempFile::new().unwrap();
    for (spec, field, remedy) in rows("atApply") {
        std::fs::write(&file, allocation("a", spec.clone()).to_string()).unwrap();
        let refusal = test.try_kubectl(&["apply", "-f", file.path().to_str().unwrap()]).expect_err(&spec.to_string());
        assert!(refusal.contains(&field) && refusal.contains(&remedy), "{spec}: {refusal}");
    }
    assert_eq!(test.list(ALLOCATION, ""), [Value::Null; 0]);
}

#[test]
fn the_rules_that_skip_an_unchanged_spec_still_judge_an_edit() {
    let test = Test::start();
    let first = json!({"name": "a", "resources": {"limits": {"cpu": 0.5}}});
    let tasks =
        |name: &str, awaited: &str| json!([first, {"name": name, "after": [{"task": awaited, "state": "Succeeded"}]}]);
    test.apply(&allocation("a", json!({"type": "Batch", "stop": true, "tasks": tasks("b", "a")})));
    test.wait_phase(ALLOCATION, "a", "Stopped");
    for (kind, tasks, remedy) in [
        ("Service", tasks("b", "a"), "never succeeds"),
        ("Batch", tasks("b", "c"), "which is not a task"),
        ("Batch", tasks("a", "a"), "give each its own"),
    ] {
        let edit = allocation("a", json!({"type": kind, "tasks": tasks}));
        let refusal = test.try_patch(ALLOCATION, "a", &edit).unwrap_err();
        assert!(refusal.message.contains(remedy), "{edit}: {refusal}");
    }
}

#[test]
fn what_is_over_a_limit_is_refused_with_the_limit() {
    let test = Test::start();
    let gates = |count| many(count, |n| json!({"apiVersion": "v1", "kind": "Pod", "name": format!("p{n}")}));
    let checks = many(17, |n| json!({"name": format!("c{n}"), "tcp": {"port": 1}}));
    for (name, spec, words) in [
        ("a".repeat(64), json!({"tasks": [{"name": "a"}]}), ["metadata.name", "at most 63"]),
        ("a".into(), json!({"tasks": many(33, |n| json!({"name": format!("t{n}")}))}), ["spec.tasks", "at most 32"]),
        ("a".into(), json!({"tasks": [{"name": "a", "checks": checks}]}), ["spec.tasks[0].checks", "at most 16"]),
        (
            "a".into(),
            json!({"waitFor": gates(32), "tasks": [{"name": "a", "waitFor": gates(33)}]}),
            ["spec.waitFor", "64"],
        ),
    ] {
        let refusal = test.try_apply(&allocation(&name, spec)).unwrap_err();
        assert!(words.iter().all(|word| refusal.message.contains(word)), "{words:?}: {refusal}");
    }
}

#[test]
fn a_spec_at_every_limit_is_within_the_servers_budget_for_rules() {
    // Checking it can keep a small API server from anything else.
    let test = Alone::start();
    let headers = many(16, |n| json!({"name": format!("X-Header-{n}"), "value": "a value"}));
    let check = |n| json!({"name": format!("c{n}"), "interval": "1m30s", "http": {"port": 80, "headers": headers}});
    let task = |n| {
        let after = many(n, |earlier| json!({"task": format!("t{earlier}"), "state": "Healthy"}));
        let gates = many(2, |n| json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": format!("d{n}")}));
        json!({"name": format!("t{n}"), "after": after, "waitFor": gates, "checks": many(16, check)})
    };
    let stored = test.apply(&allocation("a", json!({"stop": true, "tasks": many(32, task)})));
    assert_eq!(stored["spec"]["tasks"].as_array().unwrap().len(), 32);
}

#[test]
fn a_new_allocation_keeps_a_fractional_quantity_and_does_not_read_as_ready() {
    let test = Test::start();
    let resources = json!({"limits": {"cpu": 0.5, "memory": "64Mi", "ephemeral-storage": 1_000_000}});
    let stored = test.apply(&allocation("a", json!({"stop": true, "tasks": [{"name": "a", "resources": resources}]})));
    assert_eq!((&stored["spec"]["tasks"][0]["resources"], &stored["spec"]["type"]), (&resources, &json!("Service")));
    assert_eq!(stored["status"], json!({"observedGeneration": -1, "totalRestarts": 0}));

    let table = test.kubectl(&["get", "alloc", "--output=wide"]);
    let columns = table.lines().next().unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(columns, "NAME PHASE READY RESTARTS REASON AGE TYPE EPOCH NODE POD MESSAGE");
    assert!(test.kubectl(&["explain", "alloc.spec.tasks.killTimeout"]).contains("SIGKILL"));
}

#[test]
fn what_only_the_controller_can_refuse_stalls_with_no_pod_and_can_be_deleted() {
    let test = Test::start();
    let rows: Vec<_> = (0..).map(|index| format!("a{index}")).zip(rows("inCondition")).collect();
    for (name, (spec, ..)) in &rows {
        test.apply(&allocation(name, spec.clone()));
    }
    for (name, (_, field, remedy)) in &rows {
        let found = test
            .wait_until(ALLOCATION, name, "Stalled", |allocation| condition(allocation, "Stalled")["status"] == "True");
        let stalled = condition(&found, "Stalled");
        let message = stalled["message"].as_str().unwrap();
        assert!(stalled["reason"] == "InvalidSpec" && message.contains(field) && message.contains(remedy), "{stalled}");
    }
    assert_eq!(test.list(POD, ""), [Value::Null; 0]);
    for (name, _) in &rows {
        test.delete(ALLOCATION, name);
        test.wait_gone(ALLOCATION, name);
    }
}
