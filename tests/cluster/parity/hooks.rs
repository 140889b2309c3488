//! `postStart` and `preStop`, beside the kubelet's.

use serde_json::json;

use super::probes::server;
use super::{Case, SERVE, exec};
use crate::harness::*;

/// A script that waits until the task has marked its start so many times.
fn after_start(count: &str) -> String {
    format!("until [ $(grep -c \"^$WHO start\" /trace/trace) -ge {count} ]; do sleep 0.1; done")
}

#[test]
fn post_start_holds_back_readiness_and_leaves_its_children_and_pre_stop_comes_before_the_signal() {
    let test = Test::start();
    let child = "(until [ -e $SHARED/$WHO.child ]; do sleep 0.1; done; mark $WHO child) >/dev/null 2>&1 &";
    let post_start =
        format!("{}; {child} mark $WHO '$(WHO)' $PWD; until [ -e $SHARED/$WHO ]; do sleep 0.1; done", after_start("1"));
    let hooks =
        json!({"postStart": exec(&test, &post_start), "preStop": exec(&test, "sleep 1; mark $WHO preStop; exit 1")});
    let app = test.task("app", SERVE, json!({"lifecycle": hooks, "workingDir": "/tmp"}));
    let marks = Case::new("order", "Service", app).compare(&test, |twin| {
        twin.wait_for("$(WHO) /tmp", 1);
        holds_for(std::time::Duration::from_secs(3), "it is not ready", || {
            condition(&twin.pod(), "Ready")["status"] != "True"
        });
        test.trace.touch(&twin.name);
        twin.wait_ready(true);
        test.trace.touch(&format!("{}.child", twin.name));
        twin.wait_for("child", 1);
        twin.delete();
        twin.marks()
    });
    assert_eq!(marks, ["start", "$(WHO) /tmp", "child", "preStop", "term"]);
}

#[test]
fn a_failed_post_start_stops_and_restarts_the_task_and_runs_again() {
    let test = Test::start();
    let fails_once = format!(
        "if mkdir $SHARED/$WHO; then {}; mark $WHO fails; exit 1; fi; {}; mark $WHO passes",
        after_start("1"),
        after_start("2")
    );
    let hooks = json!({"postStart": exec(&test, &fails_once), "preStop": exec(&test, "mark $WHO preStop")});
    let marks =
        Case::new("fail", "Service", test.task("app", SERVE, json!({"lifecycle": hooks}))).compare(&test, |twin| {
            twin.wait_for("passes", 1);
            twin.wait_ready(true);
            twin.wait_restarts(1);
            twin.marks()
        });
    assert_eq!(marks, ["start", "fails", "preStop", "term", "start", "passes"]);
}

#[test]
fn a_request_passes_on_any_answer_and_a_hook_that_hangs_is_cut_short_by_the_grace_period() {
    let test = Test::start();
    let hooks = json!({"lifecycle": {"preStop": {"httpGet": {"port": "web", "path": "/cgi-bin/answer?500="}}}});
    let hangs = json!({"lifecycle": {"preStop": exec(&test, "mark $WHO hangs; sleep 3600")}});
    let sleeps = json!({"lifecycle": {"postStart": {"sleep": {"seconds": 1}}, "preStop": {"sleep": {"seconds": 1}}}});
    let pod = json!({"terminationGracePeriodSeconds": 5});
    for (name, app, expected) in [
        ("request", server(&test, hooks), &["start", "500= kube-lifecycle <*/*> ", "term"][..]),
        ("hangs", test.task("app", SERVE, hangs), &["start", "hangs", "term"]),
        ("sleeps", test.task("app", SERVE, sleeps), &["start", "term"]),
    ] {
        let marks = Case { pod: pod.clone(), ..Case::new(name, "Service", app) }.compare(&test, |twin| {
            twin.wait_ready(true);
            twin.wait_for("start", 1);
            twin.delete();
            twin.marks()
        });
        assert_eq!(marks, expected);
    }
}
