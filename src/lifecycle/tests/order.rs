use super::TaskOutcome::{Failed, Killed, Skipped, Succeeded};
use super::*;
use crate::protocol::TaskState;

#[test]
fn a_stop_kills_the_leader_then_other_tasks_then_sidecars_then_runs_poststop() {
    let mut pod = Pod::new(json!({"tasks": [
        {"name": "side", "hook": "Prestart", "sidecar": true}, {"name": "boss", "leader": true},
        {"name": "app", "killTimeout": "2s"}, {"name": "last", "hook": "Poststop"},
    ]}));
    pod.expect(&["start side", "start boss", "start app"]);
    pod.direct(json!({"stop": true})).expect(&["signal boss"]);
    pod.exit("boss", 1).expect(&["signal app"]);
    pod.wait(1999).expect(&[]).wait(1).expect(&["kill app", "signal side"]);
    pod.exit("side", 143).expect(&["start last"]);
    assert_eq!(pod.environment("last"), ["CADENZA_OUTCOME=Stopped"]);
    pod.exit("last", 0).assert_ended(PodOutcome::Stopped, &[Killed, Killed, Killed, Succeeded]);
}

#[test]
fn readiness_drops_before_the_shutdown_delay_and_an_exit_within_it_is_no_failure() {
    let spec = json!({"tasks": [{"name": "app", "shutdownDelay": "5s"}]});
    let mut pod = Pod::new(spec.clone());
    assert!(pod.lifecycle.report().ready);
    pod.expect(&["start app"]).direct(json!({"stop": true}));
    assert_eq!((pod.lifecycle.report().ready, pod.status("app").state), (false, TaskState::Running));
    pod.wait(4999).expect(&[]).wait(1).expect(&["signal app"]);

    Pod::new(spec).direct(json!({"stop": true})).wait(1000).exit("app", 0).assert_ended(PodOutcome::Stopped, &[Killed]);
}

#[test]
fn a_kill_timeout_of_zero_sends_no_signal_first() {
    let mut pod = Pod::new(json!({"tasks": [{"name": "app", "killTimeout": "0s"}]}));
    pod.direct(json!({"stop": true})).expect(&["start app", "kill app"]);
}

#[test]
fn poststop_learns_which_task_failed_and_main_is_skipped() {
    let mut pod = Pod::new(json!({"tasks": [
        {"name": "init", "hook": "Prestart"}, {"name": "app"}, {"name": "last", "hook": "Poststop"},
    ]}));
    pod.exit("init", 3).expect(&["start init", "start last"]);
    let expected = ["CADENZA_OUTCOME=Failed", "CADENZA_FAILED_TASK=init", "CADENZA_FAILED_EXIT_CODE=3"];
    assert_eq!(pod.environment("last"), expected);
    pod.exit("last", 0).assert_ended(PodOutcome::Failed, &[Failed, Skipped, Succeeded]);
}

#[test]
fn a_failed_poststop_fails_a_good_run_and_leaves_other_poststops_alone() {
    let mut pod = Pod::new(json!({"type": "Batch", "tasks": [
        {"name": "app"}, {"name": "one", "hook": "Poststop"}, {"name": "two", "hook": "Poststop"},
    ]}));
    pod.exit("app", 0).exit("one", 1).wait(60_000).expect(&["start app", "start one", "start two"]);
    pod.exit("two", 0).assert_ended(PodOutcome::Failed, &[Succeeded, Failed, Succeeded]);
}

#[test]
fn a_timeout_covers_retries_and_fails_a_task_that_exits_zero_on_the_signal() {
    let spec = json!({"type": "Batch", "restart": {"attempts": 9, "delay": "4s"}, "tasks": [{"name": "app", "timeout": "10s"}]});
    let mut pod = Pod::new(spec.clone());
    pod.exit("app", 1).wait(9999).expect(&["start app", "start app"]).wait(1).expect(&["signal app"]);
    pod.exit("app", 0).assert_ended(PodOutcome::Failed, &[Failed]);

    let mut pod = Pod::new(spec);
    pod.wait(9000).exit("app", 1).wait(1000).assert_ended(PodOutcome::Failed, &[Failed]);
    assert_eq!(pod.status("app").reason, "TimedOut");
}

#[test]
fn a_hung_poststop_is_killed_at_its_default_timeout() {
    let mut pod = Pod::new(json!({"type": "Batch", "tasks": [{"name": "app"}, {"name": "last", "hook": "Poststop"}]}));
    pod.exit("app", 0).wait(299_999).expect(&["start app", "start last"]);
    pod.wait(30_001).expect(&["signal last", "kill last"]).assert_ended(PodOutcome::Failed, &[Succeeded, Failed]);
}

#[test]
fn a_restart_of_all_tasks_replays_hooks_once_everything_has_stopped() {
    let mut pod = Pod::new(json!({"tasks": [
        {"name": "init", "hook": "Prestart"}, {"name": "a"}, {"name": "b"}, {"name": "last", "hook": "Poststop"},
    ]}));
    pod.exit("init", 0).expect(&["start init", "start a", "start b"]);
    let request = json!({"restart": {"id": "1", "allTasks": true}});
    pod.direct(request.clone()).exit("a", 0).expect(&["signal a", "signal b"]);
    pod.exit("b", 0).expect(&["start init"]).exit("init", 0).expect(&["start a", "start b"]);
    pod.crash_supervisor().direct(request).expect(&[]);
}

#[test]
fn a_restart_of_a_task_that_is_not_running_is_refused() {
    let mut pod = Pod::new(json!({"tasks": [{"name": "init", "hook": "Prestart"}, {"name": "app"}]}));
    pod.direct(json!({"restart": {"id": "1", "task": "app"}})).expect(&["start init"]);
    assert_eq!(pod.lifecycle.report().restart.unwrap().refusal.unwrap(), "app is not running");
}

#[test]
fn tasks_of_a_stage_wait_a_bounded_time_for_each_others_containers() {
    let spec = json!({"tasks": [{"name": "a"}, {"name": "b"}]});
    Pod::with_late_shims(spec.clone(), &["b"]).wait(1000).expect(&[]).start_shim("b").expect(&["start a", "start b"]);
    Pod::with_late_shims(spec, &["b"]).wait(9999).expect(&[]).wait(1).expect(&["start a"]);
}

#[test]
fn a_shim_that_comes_after_the_end_is_told_to_exit() {
    let spec =
        json!({"type": "Batch", "tasks": [{"name": "app"}, {"name": "tail", "hook": "Poststart", "sidecar": true}]});
    let mut pod = Pod::with_late_shims(spec, &["tail"]);
    pod.exit("app", 0).wait(5000).start_shim("tail").expect(&["start app"]);
    pod.assert_ended(PodOutcome::Complete, &[Succeeded, Skipped]);
    assert_eq!(pod.lifecycle.order(1).exit.unwrap().code, 0);
}

#[test]
fn after_holds_a_task_and_an_impossible_dependency_fails_it() {
    let mut pod = Pod::new(json!({"type": "Batch", "tasks": [
        {"name": "first", "checks": [{"name": "up", "tcp": {"port": 1}}]},
        {"name": "second", "after": [{"task": "first", "state": "Started"}]},
        {"name": "third", "after": [{"task": "second", "state": "Succeeded"}]},
        {"name": "never", "after": [{"task": "first", "state": "Healthy"}]},
    ]}));
    pod.expect(&["start first", "start second"]).exit("second", 0).expect(&["start third"]);
    pod.exit("first", 0).exit("third", 0).assert_ended(PodOutcome::Failed, &[Succeeded, Succeeded, Killed, Failed]);
}

#[test]
fn a_gated_task_starts_or_fails_only_on_a_directive() {
    let gate = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "go"}]);
    let spec = json!({"tasks": [{"name": "app", "waitFor": gate}]});
    Pod::new(spec.clone()).wait(60_000).expect(&[]).direct(json!({"openGates": ["app"]})).expect(&["start app"]);
    Pod::new(spec).direct(json!({"failedGates": {"app": "timed out"}})).assert_ended(PodOutcome::Failed, &[Failed]);
}

#[test]
fn the_first_restart_interval_begins_with_the_pods_first_task() {
    let restart = json!({"attempts": 1, "interval": "10s", "delay": "0s", "mode": "Delay"});
    let spec = json!({"restart": restart, "tasks": [{"name": "init", "hook": "Prestart"}, {"name": "app"}]});
    let mut pod = Pod::with_late_shims(spec, &["init"]);
    pod.wait(7000).start_shim("init").wait(4000).exit("init", 0).exit("app", 1).exit("app", 1);
    pod.wait(5999).expect(&["start init", "start app", "start app"]).wait(1).expect(&["start app"]);
}

#[test]
fn a_services_containers_show_a_failure_or_a_disruption_once_the_kubelet_ends_the_pod() {
    let spec = json!({"tasks": [{"name": "init", "hook": "Prestart"}, {"name": "app"}]});
    let codes = |pod: &Pod| {
        [0, 1]
            .map(|task| pod.lifecycle.order(task).exit.unwrap())
            .map(|exit| (exit.code, exit.code_if_signalled, exit.linger.0))
    };
    for (real, shown) in [(3, 3), (0, 1)] {
        assert_eq!(
            codes(Pod::new(spec.clone()).exit("init", 0).exit("app", real)),
            [(0, None, 0), (0, Some(shown), 20_000)]
        );
    }
    let mut evicted = Pod::new(spec);
    evicted.exit("init", 0).with(|lifecycle, _| lifecycle.terminate()).exit("app", 0);
    assert_eq!(codes(&evicted), [(0, None, 0), (0, Some(143), 3000)]);
}
