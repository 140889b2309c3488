//! Pods and Leases whose labels have been changed, or name nothing.

use serde_json::json;

use super::{forged_lease, service};
use crate::harness::*;

#[test]
fn a_pod_that_is_labelled_as_another_allocations_gets_its_label_back_and_its_end_is_seen() {
    let test = Test::start();
    // Slow to stop, so that its label can be changed while nothing would put it back.
    let script = "trap 'mark term; until [ -e $SHARED/go ]; do sleep 0.1; done; exit 0' TERM; sleep 3600 & wait";
    test.apply(&service(&test, "a", json!({"tasks": [test.task("app", script, json!({"killTimeout": "10m"}))]})));
    test.wait_ready(ALLOCATION, "a");
    let pod = test.pod_of("a");
    let relabel = || test.kubectl(&["label", "pod", &pod, "cadenza.dev/allocation=debug", "--overwrite"]);
    relabel();
    test.wait_until(POD, &pod, "its label", |pod| pod["metadata"]["labels"]["cadenza.dev/allocation"] == "a");

    test.delete(ALLOCATION, "a");
    test.trace.wait_for("term");
    relabel();
    test.trace.touch("go");
    test.wait_gone(ALLOCATION, "a");
    test.wait_gone(POD, &pod);
}

#[test]
fn a_lease_whose_allocation_does_not_exist_is_deleted_and_no_other() {
    let test = Test::start();
    test.apply(&service(&test, "a", json!({"disconnect": {"stopAfter": "2m"}, "pod": {"schedulerName": "nobody"}})));
    let own = test.get(LEASE, &test.pod_of("a"));
    test.apply(&json!({"apiVersion": LEASE.0, "kind": LEASE.1, "metadata": {"name": "plain"}}));
    for number in 0..20 {
        test.apply(&forged_lease(&format!("orphan-{number}"), json!({})));
    }
    test.wait_for_only(LEASE, "", &[&test.pod_of("a"), "plain"]);
    assert_eq!(test.get(LEASE, &test.pod_of("a"))["metadata"]["uid"], own["metadata"]["uid"]);
}
