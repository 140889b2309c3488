//! Indexes, scaling and ownership.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::*;

fn app(test: &Test) -> Value {
    let script = format!("mark $(hostname) is $CADENZA_SET $CADENZA_INDEX; {}", serve("$CADENZA_INDEX"));
    test.task("app", &script, json!({}))
}

#[test]
fn replicas_have_stable_names_scale_to_zero_and_open_a_gate() {
    let test = Test::start();
    let gate = json!([{"apiVersion": SET.0, "kind": SET.1, "name": "shop"}]);
    let waiter = json!({"type": "Batch", "waitFor": gate, "tasks": [test.task("app", "mark gate open", json!({}))]});
    test.apply(&test.allocation("waiter", waiter));
    test.wait_reason("waiter", "WaitingForGates");
    test.apply(&test.set("shop", &[app(&test)], json!({"serviceName": "shops"})));
    let set = test.wait_set("shop", "Ready");
    test.trace.wait_for("gate open");
    test.trace.assert_order(&["shop-0 is shop 0", "gate open"]);

    let pod = test.get(POD, &test.pod_of("shop-0"));
    let labels = ["set", "index", "revision"].map(|key| &pod["metadata"]["labels"][format!("cadenza.dev/{key}")]);
    assert_eq!(labels, [&json!("shop"), &json!("0"), &set["status"]["updateRevision"]]);
    let owners = pod["metadata"]["ownerReferences"].as_array().unwrap().iter();
    let owners = Vec::from_iter(owners.map(|owner| (owner["kind"].as_str().unwrap(), owner["controller"] == true)));
    assert_eq!(
        (owners, &pod["spec"]["subdomain"]),
        (vec![("Allocation", false), ("AllocationSet", true)], &json!("shops"))
    );

    test.kubectl(&["scale", "allocset/shop", "--replicas=3"]);
    test.wait_set("shop", "Ready");
    test.trace.assert_counts(&[("shop-0 is shop 0", 1), ("shop-1 is shop 1", 1), ("shop-2 is shop 2", 1)]);
    let table = test.kubectl(&["get", "allocset"]);
    assert_eq!(Vec::from_iter(table.split_whitespace().skip(6).take(5)), ["shop", "3", "3", "3", "Ready"], "{table}");
    assert!(test.try_kubectl(&["scale", "allocset/shop", "--replicas=1001"]).unwrap_err().contains("1000"));

    test.kubectl(&["scale", "allocset/shop", "--replicas=0"]);
    assert_eq!(test.wait_set("shop", "Ready")["status"]["replicas"], 0);
    test.wait_for_only(POD, "app=shop", &[]);
    test.wait_for_only(ALLOCATION, "", &["waiter"]);
}

#[test]
fn an_ordered_set_starts_upwards_and_stops_downwards_even_when_it_is_deleted() {
    let test = Test::start();
    let script = "trap 'sleep 1; mark $CADENZA_INDEX ended; exit' TERM; mark $CADENZA_INDEX start
        sleep 1; mark $CADENZA_INDEX ready; touch /tmp/ready; sleep 3600 & wait";
    let checks = json!({
        "checks": [{"name": "up", "exec": {"command": ["test", "-e", "/tmp/ready"]}, "timeout": "30s"}],
        "lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", "echo $CADENZA_INDEX stops >>/trace/trace"]}}},
    });
    test.apply(&test.set("db", &[test.task("app", script, checks)], json!({"replicas": 4, "startOrder": "Ordered"})));
    test.wait_set("db", "Ready");
    test.kubectl(&["scale", "allocset/db", "--replicas=2"]);
    test.wait_set("db", "Ready");
    test.delete(SET, "db");
    test.wait_gone(SET, "db");
    let up = (0..4).flat_map(|index| [format!("{index} start"), format!("{index} ready")]);
    let down = (0..4).rev().flat_map(|index| [format!("{index} stops"), format!("{index} ended")]);
    assert_eq!(test.trace.lines(), Vec::from_iter(up.chain(down)));
}

#[test]
fn an_edit_by_hand_is_put_back_but_a_restart_request_is_obeyed() {
    let test = Test::start();
    test.apply(&test.set("shop", &[app(&test)], json!({})));
    test.wait_set("shop", "Ready");
    let written = test.get(ALLOCATION, "shop-0");
    let is_as_written =
        |it: &Value| it["spec"] == written["spec"] && it["metadata"]["labels"] == written["metadata"]["labels"];
    for edit in [
        json!({"spec": {"restart": {"attempts": 9}, "pod": {"labels": {"by": "hand"}}}}),
        json!({"metadata": {"labels": {"cadenza.dev/set": null, "cadenza.dev/revision": "other"}}}),
    ] {
        test.patch(ALLOCATION, "shop-0", &edit);
        test.wait_until(ALLOCATION, "shop-0", "to be put back", is_as_written);
    }
    assert_eq!(test.request_restart("shop-0", "1", ",scope=new-pod")["state"], "Accepted");
    test.wait_ready_in_epoch("shop-0", 2);

    test.delete(ALLOCATION, "shop-0");
    test.wait_until(ALLOCATION, "shop-0", "to be made again", |it| it["metadata"]["uid"] != written["metadata"]["uid"]);
    test.wait_ready(ALLOCATION, "shop-0");
    let settled = test.wait_set("shop", "Ready");
    test.trace.assert_counts(&[("0 start", 3), ("0 term", 2)]);
    holds_for(Duration::from_secs(2), "nothing is written", || test.get(SET, "shop") == settled);
}

#[test]
fn an_allocation_with_a_replicas_name_is_never_taken_over_even_an_orphan_of_the_same_set() {
    let test = Test::start();
    // Its template has the characters that Go spells out, which must not keep the revision from being orphaned.
    let set = |replicas: u32| {
        test.set("shop", &[test.task("app", &serve("$CADENZA_INDEX"), json!({}))], json!({"replicas": replicas}))
    };
    test.apply(&set(1));
    test.wait_set("shop", "Ready");
    test.kubectl(&["delete", "allocset/shop", "--cascade=orphan", "--timeout=3m"]);
    let orphan = test.get(ALLOCATION, "shop-0");

    test.apply(&set(2));
    test.wait_ready(ALLOCATION, "shop-1");
    assert_mentions(&test.wait_set("shop", "NameTaken")["status"]["message"], "Allocation shop-0 is not this set's");
    test.kubectl(&["scale", "allocset/shop", "--replicas=0"]);
    test.wait_set("shop", "Ready");
    assert_eq!(test.get(ALLOCATION, "shop-0"), orphan);

    test.kubectl(&["scale", "allocset/shop", "--replicas=1"]);
    test.wait_set("shop", "NameTaken");
    test.delete(ALLOCATION, "shop-0");
    test.wait_set("shop", "Ready");
    test.trace.assert_counts(&[("0 start", 2), ("0 term", 1)]);
    test.delete(SET, "shop");
    test.wait_for_only(POD, "", &[]);
}

#[test]
fn a_pod_that_is_kept_for_its_logs_leaves_the_selector() {
    let test = Test::start();
    let script = format!("[ $CADENZA_EPOCH != 1 ] || exit 3; {}", serve("app"));
    let quick = json!({"restart": {"attempts": 0}, "reschedule": {"delay": "100ms"}});
    test.apply(&test.set("shop", &[test.task("app", &script, json!({}))], json!({"template": {"spec": quick}})));
    let replica = test.wait_ready_in_epoch("shop-0", 2);
    let pods =
        [&replica["status"]["history"][0]["podName"], &replica["status"]["podName"]].map(|name| name.as_str().unwrap());
    test.wait_for_only(POD, test.get(SET, "shop")["status"]["selector"].as_str().unwrap(), &pods[1..]);
    test.wait_for_only(POD, "app=shop", &pods);
}
