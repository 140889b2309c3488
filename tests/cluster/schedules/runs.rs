//! What a schedule runs, keeps and stops.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::harness::*;
use crate::operations::argo_cd_health;
use crate::scripts::*;

fn ended(status: &Value) -> Vec<&str> {
    status["recent"].as_array().into_iter().flatten().map(|run| run["outcome"].as_str().unwrap()).collect()
}

#[test]
fn each_run_gets_its_own_time_and_only_the_latest_are_kept() {
    let test = Test::start();
    let task = test.task("main", "mark $CADENZA_ALLOCATION $CADENZA_SCHEDULED_AT", json!({}));
    let created = test.apply(&test.cron("tick", "@every 5s", &[task], json!({"history": {"complete": 1}})));
    test.kubectl(&["wait", "cronalloc/tick", "--for=condition=Ready", "--timeout=3m"]);
    assert_eq!(argo_cd_health(&test.get(CRON, "tick")), "Healthy");
    test.wait_cron("tick", "three runs", |status| ended(status).len() >= 3);
    test.set_suspended(CRON, "tick", true);
    let status = test.wait_cron("tick", "rest", |status| status["reason"] == "Suspended" && status["activeRuns"] == 0);

    let second = |time: &str| time.parse::<Timestamp>().unwrap().as_second();
    let (lines, start) = (test.trace.lines(), second(created["metadata"]["creationTimestamp"].as_str().unwrap()));
    let runs = Vec::from_iter(lines.iter().map(|line| line.split_once(' ').unwrap()));
    assert!(runs.is_sorted_by(|earlier, later| earlier.1 < later.1), "{lines:?}");
    assert!(
        runs.iter().all(|(name, time)| *name == format!("tick-{}", second(time)) && (second(time) - start) % 5 == 0)
    );
    let (last_run, last_time) = runs[runs.len() - 1];
    assert_eq!((&status["lastScheduleTime"], &status["recent"][0]["name"]), (&json!(last_time), &json!(last_run)));
    assert_eq!(status["lastSuccessfulTime"], status["recent"][0]["endedAt"]);
    // On a busy cluster a run outlasts its period. Every instant is accounted for all the same.
    let others = status["skippedRuns"].as_i64().unwrap() + status["waiting"].as_array().map_or(0, Vec::len) as i64;
    assert_eq!(runs.len() as i64 + others, (second(status["cursor"]["time"].as_str().unwrap()) - start) / 5);

    test.wait_for_only(ALLOCATION, "cadenza.dev/cron=tick", &[last_run]);
    test.wait_for_only(POD, "cadenza.dev/cron=tick", &[&test.pod_of(last_run)]);
    let table = test.kubectl(&["get", "cronalloc"]);
    assert!(table.contains("@every 5s   Suspended   0        Complete"), "{table}");
    eventually("the Events", || {
        let events = test.kubectl(&["events", "--for=cronalloc/tick"]);
        (events.contains("RunStarted") && events.contains("RunComplete")).then_some(()).ok_or(events)
    });
}

#[test]
fn replace_lets_the_old_run_stop_in_order_an_edit_reaches_only_the_new_and_a_deletion_stops_that() {
    let test = Test::start();
    let apply = |version: &str| {
        let last = test.task("last", &format!("mark {version} last $CADENZA_OUTCOME"), json!({"hook": "Poststop"}));
        let tasks = [test.task("main", &serve(version), json!({})), last];
        test.apply(&test.cron("job", "@yearly", &tasks, json!({"concurrencyPolicy": "Replace", "suspend": true})));
    };
    apply("one");
    let first = test.trigger("job", "1")["run"].take();
    test.trace.wait_for("one start");
    apply("two");
    test.wait_cron("job", "the edit", |_| true);
    assert_eq!(test.get(ALLOCATION, first.as_str().unwrap())["metadata"]["generation"], 1);

    test.trigger("job", "2");
    test.trace.wait_for("two start");
    test.trace.assert_order(&["one term", "one last Stopped", "two start"]);
    assert_eq!(ended(&test.wait_cron("job", "its status", |_| true)), ["Replaced"]);
    let refusal = test.request_restart(first.as_str().unwrap(), "again", ",scope=new-pod");
    assert_mentions(&refusal["message"], "kubectl alloc trigger job");

    test.kubectl(&["delete", "cronalloc/job", "--cascade=foreground", "--timeout=3m"]);
    test.trace.assert_order(&["two term", "two last Stopped"]);
    test.trace.assert_counts(&[("one start", 1), ("two start", 1)]);
    assert_eq!(test.list(ALLOCATION, ""), [json!(null); 0]);
}

#[test]
fn a_run_that_a_quota_refuses_stalls_the_schedule_and_starts_once_there_is_room() {
    let test = Test::start();
    let (quota, hard) = (Kind("v1", "ResourceQuota"), json!({"count/allocations.cadenza.dev": "0"}));
    test.apply(&json!({"apiVersion": quota.0, "kind": quota.1, "metadata": {"name": "none"}, "spec": {"hard": hard}}));
    test.wait_until(quota, "none", "to count", |quota| quota["status"]["hard"].is_object());
    test.apply(&test.cron("job", "@yearly", &[test.task("main", "mark ran", json!({}))], json!({"suspend": true})));
    assert_eq!(test.trigger("job", "1")["state"], "Waiting");
    let stalled = test.wait_cron("job", "a stall", |status| status["reason"] == "RunRefused");
    assert_mentions(&stalled["message"], "quota");
    assert_eq!(argo_cd_health(&test.get(CRON, "job")), "Degraded");
    test.delete(quota, "none");
    let status = test.wait_cron("job", "its run", |status| ended(status) == ["Complete"]);
    assert_eq!((&status["reason"], test.trace.count("ran")), (&json!("Suspended"), 1));
    assert_eq!(argo_cd_health(&test.get(CRON, "job")), "Suspended");
}
