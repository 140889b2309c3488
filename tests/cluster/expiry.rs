//! `ttlAfterFinished`.

use serde_json::json;

use crate::harness::*;
use crate::scripts::*;

#[test]
fn a_finished_allocation_is_deleted_with_its_pod_and_a_stopped_one_is_kept() {
    let test = Test::start();
    let batch = |name, script: &str, fields| {
        let spec = json!({"type": "Batch", "tasks": [test.task("app", script, json!({}))]});
        test.apply(&test.allocation(name, no_second_chance(merged(spec, fields))));
    };
    batch("stopped", "true", json!({"ttlAfterFinished": "0s", "stop": true}));
    test.wait_phase(ALLOCATION, "stopped", "Stopped");
    batch("good", "mark good", json!({"ttlAfterFinished": "2s"}));
    batch("bad", "mark bad; exit 1", json!({"ttlAfterFinished": "0s"}));
    batch("later", "mark later", json!({"ttlAfterFinished": "24h"}));
    test.wait_phase(ALLOCATION, "later", "Complete");
    test.wait_for_only(ALLOCATION, "", &["later", "stopped"]);

    test.patch(ALLOCATION, "later", &json!({"spec": {"ttlAfterFinished": "1s"}}));
    test.wait_for_only(ALLOCATION, "", &["stopped"]);
    test.wait_for_only(POD, "", &[]);
    test.trace.assert_counts(&[("good", 1), ("bad", 1), ("later", 1)]);
}
