//! Kubernetes' probes and lifecycle hooks.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::harness::*;

fn exec(script: &str) -> Value {
    json!({"exec": {"command": ["busybox", "sh", "-c", script]}})
}

#[test]
fn post_start_comes_before_what_waits_for_the_task_and_pre_stop_before_its_signal() {
    let post_start = exec("until grep -qsx app trace; do sleep 0.02; done; echo postStart >> trace");
    let hooks = json!({"lifecycle": {"postStart": post_start, "preStop": exec("echo preStop >> trace")}});
    let app = task("app", &format!("trap 'mark term; exit' TERM; mark app; {IDLE}"), hooks);
    let next = task("next", &format!("mark next; {IDLE}"), json!({"after": [{"task": "app", "state": "Started"}]}));
    let mut run = Run::start(&spec("Service", &[app, next]));
    run.wait_for("next");
    run.signal(Signal::SIGINT);
    assert_eq!(run.exit_code(), Some(0));
    assert_eq!(run.trace(), ["app", "postStart", "next", "preStop", "term"]);
}

#[test]
fn a_failing_liveness_probe_fails_a_task_that_has_no_attempts_and_is_named() {
    let mut probe = exec("exit 1");
    probe["periodSeconds"] = json!(1);
    let mut run = Run::start(&spec("Service", &[task("app", IDLE, json!({"livenessProbe": probe}))]));
    run.ends("Failed", &["Failed"]);
    let message = run.task("app")["message"].to_string();
    assert!(message.contains("liveness failed 3 times in a row"), "{message}");
}
