//! The limits on a spec's size: what is within them converges, and what is past them is refused by name.

use serde_json::{Value, json};

use super::{many, service, try_kubectl_on};
use crate::harness::*;
use crate::scripts::*;

const LIMIT: usize = 256 * 1024;

/// As the API server stores it.
fn stored_bytes(value: &Value) -> usize {
    let json = value.to_string();
    json.len() + 5 * json.matches(['<', '>', '&']).count()
}

fn padding(length: usize) -> Value {
    many(4, |number| json!({"name": format!("PAD_{number}"), "value": "a".repeat(length / 4)}))
}

/// The most tasks and checks, whose commands and output are as long as may be, in a spec just short of the limit.
fn largest(test: &Test, interval: &str) -> Value {
    let html = "printf '%0300d' 0 | tr 0 '\\074'; exit 1";
    let check = |number| {
        let command = ["sh", "-c", html, &"a".repeat(100)];
        json!({"name": format!("c{number}"), "interval": interval, "timeout": "2m", "exec": {"command": command}})
    };
    let task = |number| {
        let command = ["sleep", "3600"];
        json!({"name": format!("t{number}"), "image": BUSYBOX, "command": command, "checks": many(16, check)})
    };
    let mut allocation = test.allocation("a", json!({"tasks": many(32, task)}));
    // kubectl's copy of the whole manifest must fit in 256 KiB of annotations.
    allocation["spec"]["tasks"][0]["env"] = padding(LIMIT - 500 - stored_bytes(&allocation["spec"]));
    allocation
}

#[test]
#[ignore = "slow; make soak runs it"]
fn the_largest_spec_starts_and_is_edited_in_place_under_the_largest_report() {
    let test = Test::start();
    try_kubectl_on(&test, "apply", &largest(&test, "50m")).unwrap();
    let has_all_output = |allocation: &Value| {
        let tasks = allocation["status"]["tasks"].as_array().into_iter().flatten();
        let checks = tasks.flat_map(|task| task["checks"].as_array().into_iter().flatten());
        checks.filter(|check| check["state"] == "Failing").count() == 512
    };
    test.wait_until(ALLOCATION, "a", "512 failing checks", has_all_output);
    try_kubectl_on(&test, "apply", &largest(&test, "55m")).unwrap();
    let edited = test.wait_until(ALLOCATION, "a", "the edit", |allocation| {
        allocation["status"]["observedGeneration"] == 2
            && allocation["status"]["directive"]["settings"].is_object()
            && has_all_output(allocation)
    });
    assert_eq!(edited["status"]["epoch"], 1);
    println!("the API server stores {} bytes", stored_bytes(&edited));
    assert!(stored_bytes(&edited) < 1200 * 1024);
    test.delete(ALLOCATION, "a");
    test.wait_gone(ALLOCATION, "a");
}

#[test]
fn an_edit_past_the_limit_is_refused_in_a_condition_and_leaves_the_pod_running_and_deletable() {
    let test = Test::start();
    let padded = |length| {
        let tasks = [test.task("app", &serve("a"), json!({"env": padding(length)})), poststop(&test)];
        service(&test, "a", json!({"tasks": tasks}))
    };
    let room = LIMIT - stored_bytes(&test.apply(&merged(padded(0), json!({"spec": {"stop": true}})))["spec"]);
    test.apply(&padded(room));
    test.wait_ready(ALLOCATION, "a");

    test.apply(&padded(room + 100));
    let refused = test.wait_reason("a", "InvalidSpec");
    assert_mentions(
        &condition(&refused, "Stalled")["message"],
        "spec: takes 257 KiB as JSON, and the limit is 256 KiB",
    );
    assert_eq!(test.trace.lines(), ["a start"]);
    test.delete(ALLOCATION, "a");
    test.wait_gone(ALLOCATION, "a");
    assert_eq!(test.trace.lines(), ["a start", "a term", "last Stopped"]);
}

#[test]
fn what_the_api_server_can_measure_is_refused_at_apply() {
    let test = Test::start();
    let volumes = many(1000, |number| json!({"name": format!("v{number}")}));
    let check = |number| json!({"name": format!("c{number}"), "http": {"port": 80, "body": "a".repeat(8000)}});
    let checked = many(2, |number| test.task(&format!("t{number}"), "true", json!({"checks": many(16, check)})));
    let wordy = test.task("app", "true", json!({"args": vec!["a"; 10_000]}));
    for (spec, words) in [
        (json!({"pod": {"volumes": volumes}}), ["spec.pod.volumes", "more than 1000 entries"]),
        (json!({"tasks": checked}), ["spec.tasks", "128 KiB"]),
        (json!({"tasks": [wordy]}), ["spec.tasks", "more than 10000 fields"]),
    ] {
        let refusal = test.try_apply(&service(&test, "a", spec)).unwrap_err();
        assert!(words.iter().all(|word| refusal.message.contains(word)), "{words:?}: {refusal}");
    }
}

#[test]
fn a_spec_that_was_stored_before_the_rules_still_gets_its_status_and_can_be_deleted() {
    let test = Alone::start();
    let (crd, name) = (Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition"), "allocations.cadenza.dev");
    let volumes = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/pod/properties/volumes";
    let path = format!("{volumes}/x-kubernetes-validations");
    let rules = test.get(crd, name).pointer(&path).unwrap().clone();
    let set_rules = |rules: &Value| test.patch(crd, name, &json!([{"op": "replace", "path": path, "value": rules}]));
    let spec = json!({"pod": {"volumes": many(2000, |number| json!({"name": format!("v{number}")}))}});
    let mut old = service(&test, "old", spec.clone());
    old["metadata"]["finalizers"] = json!(["cadenza.dev/ordered-stop"]);
    set_rules(&json!([]));
    eventually("the older CRD", || test.try_apply(&old).map_err(|refusal| refusal.to_string()));
    set_rules(&rules);
    let newer = service(&test, "new", spec);
    eventually("the rules", || {
        test.try_apply(&newer).map_or(Ok(()), |_| Err(test.kubectl(&["delete", "alloc", "new"])))
    });

    let generation = test.patch(ALLOCATION, "old", &json!({"spec": {"stop": true}}))["metadata"]["generation"].take();
    let refused = test.wait_until(ALLOCATION, "old", "a status", |allocation| {
        allocation["status"]["observedGeneration"] == generation
    });
    assert_mentions(&refused["status"]["message"], "spec.pod.volumes: has more than 1000 entries");
    test.delete(ALLOCATION, "old");
    test.wait_gone(ALLOCATION, "old");
}
