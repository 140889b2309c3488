//! A pod that has stopped reporting is said to have, and its last report does not pass for the present.

use serde_json::json;

use super::{service, wait_for_warning};
use crate::harness::*;
use crate::scripts::*;

#[test]
fn a_service_account_that_is_made_again_is_named_as_why_reports_stopped_and_a_new_pod_mends_it() {
    let test = Test::start();
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "app"}});
    let check = json!({"name": "up", "interval": "1s", "exec": {"command": ["test", "-e", "/trace/shared/up"]}});
    test.apply(&account);
    test.apply(&service(&test, "a", json!({"serviceAccountName": "app"}), json!({"checks": [check]})));
    test.wait_reason("a", "CheckFailing");
    test.delete(Kind("v1", "ServiceAccount"), "app");
    test.apply(&account);

    let silent = test.wait_reason("a", "ReportsStopped");
    assert_mentions(&silent["status"]["message"], "ServiceAccount app was deleted");
    assert_eq!(task_status(&silent, "app")["checks"][0]["state"], "Pending");
    wait_for_warning(&test, "a", "ReportsStopped");

    // From here on the old token is surely void, and only the kubelet can say that the check passes.
    test.wait_until(ALLOCATION, "a", "a ping", |allocation| allocation["status"]["directive"]["newLease"].is_string());
    test.trace.touch("up");
    assert_eq!(test.wait_ready(ALLOCATION, "a")["status"]["reason"], "ReportsStopped");

    test.request_restart("a", "1", ",scope=new-pod");
    let mended = test.wait_until(ALLOCATION, "a", "a passing check", |allocation| {
        allocation["status"]["reason"] == "Ready" && task_status(allocation, "app")["checks"][0]["state"] == "Passing"
    });
    assert_eq!(endings(&mended), ["RestartRequested"]);
    assert_eq!(test.trace.lines(), ["a start", "a term", "a start"]);
}
