//! Deletions that the garbage collector or the namespace controller carries out.

use std::time::Duration;

use serde_json::json;

use super::{service, warnings};
use crate::harness::*;
use crate::scripts::*;

#[test]
fn a_foreground_deletion_leaves_a_pod_with_heartbeats_its_whole_ordered_stop() {
    let test = Test::start();
    let last = test.task("last", &work_until_touched("last"), json!({"hook": "Poststop"}));
    let disconnect = json!({"stopAfter": "15s", "grace": "1s"});
    test.apply(&test.allocation(
        "a",
        json!({"disconnect": disconnect, "tasks": [test.task("app", &serve("app"), json!({})), last]}),
    ));
    test.wait_ready(ALLOCATION, "a");
    let pod = test.pod_of("a");
    test.kubectl(&["delete", "alloc", "a", "--cascade=foreground", "--wait=false"]);
    test.trace.wait_for("last start");
    holds_for(Duration::from_secs(18), "the Lease is there", || test.try_get(LEASE, &pod).is_ok());
    test.trace.touch("last");
    test.wait_gone(ALLOCATION, "a");
    assert_eq!(test.trace.lines(), ["app start", "app term", "last start", "last end"]);
    test.wait_for_only(LEASE, "", &[]);
}

#[test]
fn a_deletion_that_asks_for_orphans_still_stops_the_pod_in_order() {
    let test = Test::start();
    test.apply(&test.allocation("a", json!({"tasks": [test.task("app", &serve("app"), json!({})), poststop(&test)]})));
    test.wait_ready(ALLOCATION, "a");
    test.kubectl(&["delete", "alloc", "a", "--cascade=orphan", "--wait=false"]);
    test.wait_gone(ALLOCATION, "a");
    assert_eq!(test.trace.lines(), ["app start", "app term", "last Stopped"]);
    test.wait_for_only(POD, "", &[]);
    test.wait_for_only(LEASE, "", &[]);
}

#[test]
fn nothing_is_tried_in_a_namespace_that_is_being_deleted() {
    let test = Test::start();
    let namespace = Kind("v1", "Namespace");
    // The namespace controller deletes nothing else until every pod has gone, and this one waits for the test.
    let script = format!("trap '{}; exit' TERM; mark holding; sleep 3600 & wait", work_until_touched("hold"));
    test.apply(&test.pod("holder", &script, json!({"terminationGracePeriodSeconds": 60})));
    test.apply(&service(&test, "a", json!({}), json!({})));
    test.wait_ready(ALLOCATION, "a");
    test.trace.wait_for("holding");
    test.delete(namespace, &test.namespace);

    let waiting = test.wait_reason("a", "NamespaceTerminating");
    assert_eq!((endings(&waiting), &waiting["status"]["epoch"]), (vec!["PodDeleted"], &json!(1)));
    assert!(warnings(&test, "a").iter().all(|warning| !warning.contains("Refused")));
    test.trace.touch("hold");
    test.wait_gone(namespace, &test.namespace);
    test.trace.assert_counts(&[("a start", 1), ("a term", 1)]);
}
