//! What follows a pod that has ended, and what keeps one from being made.

use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::*;

fn time(value: &Value) -> jiff::Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

#[test]
fn a_failed_task_gets_new_pods_with_growing_waits_until_attempts_run_out() {
    let test = Test::start();
    let tasks = [test.task("app", "mark epoch $CADENZA_EPOCH; echo log $CADENZA_EPOCH; exit 1", json!({}))];
    let reschedule = json!({"attempts": 2, "delay": "2s"});
    test.apply(
        &test.allocation("a", no_second_chance(json!({"type": "Batch", "reschedule": reschedule, "tasks": tasks}))),
    );
    let failed = test.wait_phase(ALLOCATION, "a", "Failed");
    assert_eq!(test.trace.lines(), ["epoch 1", "epoch 2", "epoch 3"]);
    assert_eq!(endings(&failed), ["TaskFailed"; 3]);
    let history = &failed["status"]["history"];
    let wait = |epoch: usize| time(&history[epoch]["startedAt"]).duration_since(time(&history[epoch - 1]["endedAt"]));
    assert!(wait(1).as_secs() >= 2 && wait(2).as_secs() >= 4, "{history}");
    test.wait_for_only(POD, "", &[&test.pod_of("a")]);
    assert_eq!(test.kubectl(&["logs", &test.pod_of("a")]), "log 3\n");
}

#[test]
fn eviction_and_deletion_spend_no_attempts_and_the_successor_waits_for_poststop() {
    let test = Test::start();
    test.apply(&test.allocation(
        "a",
        json!({"reschedule": {"attempts": 0, "delay": "1s"}, "tasks": [
            test.task("app", &serve("$CADENZA_EPOCH"), json!({})),
            test.task("last", "sleep 2; mark $CADENZA_EPOCH cleaned", json!({"hook": "Poststop"})),
        ]}),
    ));
    test.wait_ready_in_epoch("a", 1);
    test.evict(&test.pod_of("a"));
    test.wait_ready_in_epoch("a", 2);
    test.delete(POD, &test.pod_of("a"));
    assert_eq!(endings(&test.wait_ready_in_epoch("a", 3)), ["Evicted", "PodDeleted"]);
    assert_eq!(test.trace.lines(), ["1 start", "1 term", "1 cleaned", "2 start", "2 term", "2 cleaned", "3 start"]);
    test.wait_for_only(LEASE, "", &[&test.pod_of("a")]);
}

#[test]
fn a_pod_that_loses_its_labels_or_its_lease_is_not_taken_for_gone() {
    let test = Test::start();
    test.apply(&test.allocation("a", json!({"tasks": [test.task("app", &serve("app"), json!({}))]})));
    test.wait_ready(ALLOCATION, "a");
    let pod = test.pod_of("a");
    test.patch(POD, &pod, &json!({"metadata": {"labels": null}}));
    test.wait_for_only(POD, "cadenza.dev/allocation=a", &[&pod]);
    test.delete(LEASE, &pod);
    // The answer travels on the new Lease.
    assert_eq!(test.request_restart("a", "1", "")["state"], "Accepted");
    test.trace.wait_for_count("app start", 2);
    test.wait_ready_in_epoch("a", 1);
}

#[test]
fn a_new_allocation_waits_for_the_pod_of_a_predecessor_whose_finalizer_was_stripped() {
    let test = Test::start();
    let script = format!("trap '{}; exit' TERM; mark running; sleep 3600 & wait", work_until_touched("drain"));
    let manifest = test.allocation("a", json!({"tasks": [test.task("app", &script, json!({"killTimeout": "5m"}))]}));
    test.apply(&manifest);
    test.wait_ready(ALLOCATION, "a");
    test.delete(ALLOCATION, "a");
    test.patch(ALLOCATION, "a", &json!({"metadata": {"finalizers": null}}));
    test.wait_gone(ALLOCATION, "a");
    test.apply(&manifest);
    test.wait_reason("a", "WaitingForPredecessor");
    test.trace.touch("drain");
    test.trace.wait_for_count("running", 2);
    assert_eq!(test.trace.lines(), ["running", "drain start", "drain end", "running"]);
}

#[test]
fn a_pod_that_is_refused_or_unschedulable_says_why_and_delays_no_other() {
    let test = Test::start();
    let batch = |name, pod: Value, fields: Value| {
        test.apply(
            &test.allocation(name, json!({"type": "Batch", "pod": pod, "tasks": [test.task("app", "true", fields)]})),
        );
    };
    batch("no-account", json!({"serviceAccountName": "absent"}), json!({}));
    batch("no-node", json!({"nodeSelector": {"no": "such"}}), json!({}));
    batch("invalid", json!({"dnsPolicy": "Sometimes"}), json!({}));
    batch("good", json!({}), json!({"resources": {"requests": {"cpu": 0.01}}}));

    test.wait_phase(ALLOCATION, "good", "Complete");
    test.wait_reason("no-node", "Unschedulable");
    assert_mentions(&condition(&test.wait_reason("invalid", "InvalidPod"), "Stalled")["message"], "dnsPolicy");
    assert_mentions(&test.wait_reason("no-account", "PodRefused")["status"]["message"], "absent");
    test.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "absent"}}));
    test.wait_phase(ALLOCATION, "no-account", "Complete");
    test.delete(ALLOCATION, "no-node");
    test.wait_gone(ALLOCATION, "no-node");
}

#[test]
fn a_pod_may_read_its_allocation_and_patch_its_lease_and_no_more() {
    let test = Test::start();
    test.apply(&test.allocation("a", json!({"tasks": [test.task("app", &serve("app"), json!({}))]})));
    test.apply(&test.allocation("other", json!({"stop": true, "tasks": [test.task("app", "true", json!({}))]})));
    test.wait_ready(ALLOCATION, "a");
    let pod = test.as_pod(&test.pod_of("a"), "default");
    eventually("the grant", || pod.try_get(ALLOCATION, "a").map_err(|refusal| refusal.to_string()));
    let refusals = [
        pod.try_get(ALLOCATION, "other"),
        pod.try_patch(ALLOCATION, "a", &json!({"spec": {"stop": true}})),
        pod.try_patch(ALLOCATION, "a/status", &json!({"status": {"epoch": 9}})),
        pod.try_get(POD, &test.pod_of("a")),
    ];
    assert_eq!(refusals.map(|answer| answer.unwrap_err().code), [403; 4]);
    assert_eq!(test.wait_phase(ALLOCATION, "other", "Stopped")["status"]["epoch"], 0);
}
