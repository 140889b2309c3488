//! A status that cannot be read, or has no room.

use std::time::Duration;

use serde_json::{Value, json};

use super::{ROLE, service};
use crate::harness::*;
use crate::scripts::*;

#[test]
fn a_status_that_cannot_be_read_is_left_alone_with_its_grant_and_one_warning() {
    let test = Test::start();
    test.apply(&service(&test, "a", json!({})));
    let ready = test.wait_until(ALLOCATION, "a", "a report", |allocation| {
        allocation["status"]["reason"] == "Ready" && task_status(allocation, "app")["state"] == "Running"
    });
    // The CRD would refuse a later version's phase, but takes this time, which is past the last that Cadenza knows.
    let written = test.patch_status(ALLOCATION, "a", &json!({"pod": {"createdAt": "9999-12-31T23:59:59Z"}}));
    let is_the_warning = |event: &Value| event["type"] == "Warning" && event["reason"] == "UnreadableStatus";
    let warnings = || Vec::from_iter(test.list(EVENT, "").into_iter().filter(is_the_warning));
    assert_mentions(&eventually("a Warning", || warnings().pop().ok_or("none".into()))["note"], "status.pod.createdAt");

    test.patch(ALLOCATION, "a", &json!({"spec": {"stop": true}}));
    test.delete(ROLE, "cadenza-pods-default");
    let pod = test.pod_of("a");
    test.wait_until(ROLE, "cadenza-pods-default", "the grant", |role| {
        role["rules"][1]["resourceNames"] == json!([pod])
    });
    holds_for(Duration::from_secs(2), "nothing was written", || {
        test.get(ALLOCATION, "a")["status"] == written["status"]
    });
    assert_eq!((warnings().len(), test.trace.lines()), (1, vec!["a start".into()]));

    test.patch_status(ALLOCATION, "a", &json!({"pod": {"createdAt": ready["status"]["pod"]["createdAt"]}}));
    assert_eq!(test.wait_phase(ALLOCATION, "a", "Stopped")["status"]["epoch"], 1);
}

#[test]
fn an_allocation_with_no_room_for_its_status_is_still_stopped_in_order_and_deleted() {
    let test = Test::start();
    test.apply(&service(&test, "a", json!({"tasks": [test.task("app", &serve("a"), json!({})), poststop(&test)]})));
    test.wait_ready(ALLOCATION, "a");
    // An owner's name can be any text. The garbage collector leaves alone an owner that it cannot look up.
    let fill = |length: usize| {
        let owner = json!({"apiVersion": "example.com/v1", "kind": "Filler", "name": "a".repeat(length), "uid": "0"});
        test.try_patch(ALLOCATION, "a", &json!({"metadata": {"ownerReferences": [owner]}})).is_ok()
    };
    let (mut fits, mut refused) = (1_560_000, 1_573_000);
    assert!(fill(fits) && !fill(refused));
    while refused - fits > 50 {
        let middle = fits.midpoint(refused);
        *if fill(middle) { &mut fits } else { &mut refused } = middle;
    }
    eventually("room for the deletion's own timestamp", || {
        fits -= 50;
        fill(fits);
        test.try_kubectl(&["delete", "allocation", "a", "--wait=false"])
    });
    test.wait_gone(ALLOCATION, "a");
    assert_eq!(test.trace.lines(), ["a start", "a term", "last Stopped"]);
}
