//! `postStart` and `preStop`.

use super::*;
use crate::protocol::{ProbeFailure, TaskReason};

fn with_hook(name: &str) -> Pod {
    let app = json!({"name": "app", "shutdownDelay": "5s", "killTimeout": "20s",
        "lifecycle": {name: {"exec": {"command": ["hook"]}}}});
    let next = json!({"name": "next", "killTimeout": "1h", "after": [{"task": "app", "state": "Started"}]});
    let tasks = if name == "postStart" { json!([app, next]) } else { json!([app]) };
    Pod::new(json!({"restart": {"attempts": 1, "delay": "0s"}, "tasks": tasks}))
}

impl Pod {
    /// Ends the one hook that has begun.
    #[track_caller]
    fn end_hook(&mut self, succeeds: bool) -> &mut Self {
        let [hook] = &std::mem::take(&mut self.probes)[..] else { panic!("not exactly one hook runs") };
        let result = if succeeds { Ok(()) } else { Err(ProbeFailure::new("exit code 1", "")) };
        self.with(|lifecycle, now| lifecycle.probe_ended(hook.id, result, now))
    }
}

#[test]
fn a_task_is_started_only_once_its_post_start_has_succeeded_and_each_execution_has_one() {
    let mut pod = with_hook("postStart");
    assert_eq!(pod.wait(3_600_000).expect(&["start app"]).status("app").reason, TaskReason::PostStartHook);
    pod.end_hook(false).expect(&["signal app"]).exit("app", 0).expect(&["start app"]);
    assert!(!pod.lifecycle.report().ready);
    pod.end_hook(true).expect(&["start next"]);
    assert!(pod.lifecycle.report().ready);
}

#[test]
fn pre_stop_comes_between_the_shutdown_delay_and_the_signal_and_within_the_kill_timeout() {
    for succeeds in [true, false] {
        let mut pod = with_hook("preStop");
        assert!(pod.direct(json!({"stop": true})).wait(4999).probes.is_empty());
        pod.wait(8001).expect(&["start app"]).end_hook(succeeds).expect(&["signal app"]);
        pod.wait(11_999).expect(&[]).wait(1).expect(&["kill app"]);
    }
}

#[test]
fn a_pre_stop_that_hangs_leaves_the_task_two_seconds() {
    let mut pod = with_hook("preStop");
    pod.direct(json!({"stop": true})).wait(24_999).expect(&["start app"]).wait(1).expect(&["signal app"]);
    assert!(pod.lifecycle.awaited_probes().is_empty());
    pod.wait(1999).expect(&[]).wait(1).expect(&["kill app"]);
}

#[test]
fn a_hook_that_a_crash_of_the_supervisor_cuts_short_runs_again() {
    let mut pod = with_hook("postStart");
    pod.probes.clear();
    pod.crash_supervisor().end_hook(true).expect(&["start app", "start next"]);
    assert!(pod.crash_supervisor().probes.is_empty());
}
