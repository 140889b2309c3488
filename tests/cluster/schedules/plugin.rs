//! `kubectl alloc` on CronAllocations.

use serde_json::json;

use crate::harness::*;
use crate::plugin_command::{Running, data, says};

#[test]
fn a_run_is_triggered_awaited_explained_and_read() {
    let test = Test::start();
    let apply = |policy: &str, script: &str| {
        let spec = json!({"concurrencyPolicy": policy, "timeZone": "Asia/Tokyo", "template": {"spec": {"restart": {"attempts": 0}}}});
        test.apply(&test.cron("report", "0 0 29 2 *", &[test.task("main", script, json!({}))], spec));
        says(&test, "wait cronalloc/report", 0, &["cronalloc/report: ready"]);
    };
    apply("Skip", "echo first; until [ -e $SHARED/go ]; do sleep 0.1; done");
    says(&test, "status report", 1, &["write cronalloc/report"]);
    says(&test, "logs cronalloc/report", 1, &["has had no run yet"]);
    says(&test, "status cronalloc/report", 0, &["is scheduled", "-02-29 00:00:00 JST"]);
    let watching = Running::start(&test, "status cronalloc/report -w");

    let first = Running::start(&test, "trigger report --wait");
    first.prints("has started");
    let logs = Running::start(&test, "logs cronalloc/report -f");
    logs.prints("main | first");
    says(&test, "trigger cronalloc/report", 1, &["refused: run report-t", "was active"]);
    apply("Forbid", "echo second; exit 3");
    let second = Running::start(&test, "trigger report --wait");
    second.prints("waits for run report-t");
    says(&test, "status cronalloc/report", 0, &["is waiting to start a run", "kubectl alloc stop report-t", "Active"]);

    test.trace.touch("go");
    assert!(first.exits(0).ends_with("is complete\n"));
    logs.exits(0);
    assert!(second.exits(1).contains("ended as Failed"));
    watching.prints("Failed");
    let shown = data(&test, "status cronalloc/report");
    let recent = &shown["status"]["recent"];
    assert_eq!((&recent[0]["outcome"], &recent[1]["outcome"]), (&json!("Failed"), &json!("Complete")));
    assert_eq!(shown["nextTimes"].as_array().unwrap().len(), 3);
    eventually("the log", || {
        let printed = Running::start(&test, "logs cronalloc/report").ends().1;
        printed.contains("main | second").then_some(()).ok_or(printed)
    });
    says(&test, &format!("start {}", recent[0]["name"].as_str().unwrap()), 1, &["kubectl alloc trigger report"]);

    test.delete(CRON, "report");
    assert!(watching.exits(0).ends_with("cronalloc/report was deleted\n"));
}
