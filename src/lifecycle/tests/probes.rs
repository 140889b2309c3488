//! Thresholds, initial delays, and the kubelet's schedule for its three probes.

use super::*;
use crate::protocol::CheckState::{Failing, Passing, Pending};

fn pod_with(mut task: Value) -> Pod {
    task["name"] = json!("app");
    Pod::new(json!({"restart": {"attempts": 1, "delay": "0s"}, "tasks": [task]}))
}

fn probe(mut fields: Value) -> Value {
    fields["tcpSocket"] = json!({"port": 80});
    fields
}

#[test]
fn a_check_waits_for_its_initial_delay_and_changes_state_only_at_its_thresholds() {
    let check = json!({"name": "up", "tcp": {"port": 80}, "interval": "10s", "initialDelay": "20s",
        "failureThreshold": 3, "successThreshold": 2});
    let mut pod = pod_with(json!({"checks": [check]}));
    assert_eq!(pod.answer_for(19_990, true), 0);
    assert_eq!((pod.answer_for(5000, true), pod.check_states()), (1, vec![Pending]));
    let states = [true, false, false, true, false, false, false, true, false, true, true].map(|passes| {
        assert_eq!(pod.answer_for(10_000, passes), 1);
        pod.check_states() == [Passing]
    });
    assert_eq!(states, [true, true, true, true, true, true, false, false, false, false, true]);
}

#[test]
fn a_liveness_probe_has_no_say_in_ready_and_restarts_at_its_third_failure() {
    let mut pod = pod_with(json!({"livenessProbe": probe(json!({"initialDelaySeconds": 15}))}));
    assert!(pod.lifecycle.report().ready);
    // The tries come at 20 s, 30 s and 40 s.
    assert_eq!(pod.answer_for(39_990, false), 2);
    assert!(pod.expect(&["start app"]).lifecycle.report().ready);
    pod.answer_for(100, false);
    pod.expect(&["signal app"]);
}

#[test]
fn a_startup_probe_holds_back_the_others_and_is_not_tried_once_it_has_passed() {
    let every = |seconds: u32| probe(json!({"periodSeconds": seconds, "failureThreshold": 30}));
    let mut pod =
        pod_with(json!({"startupProbe": every(5), "readinessProbe": every(100), "livenessProbe": every(100)}));
    assert_eq!((pod.answer_for(51_000, false), pod.check_states()), (10, vec![Failing, Pending, Passing]));
    assert!(!pod.lifecycle.report().ready);
    assert_eq!(pod.answer_for(5000, true), 2);
    assert!(pod.lifecycle.report().ready);
    assert_eq!(pod.answer_for(40_000, true), 0);
}

#[test]
fn a_probes_own_grace_period_stands_in_for_the_kill_timeout() {
    let probe = probe(json!({"failureThreshold": 1, "terminationGracePeriodSeconds": 3}));
    let mut pod = pod_with(json!({"killTimeout": "60s", "livenessProbe": probe}));
    pod.answer_for(10_100, false);
    pod.wait(2800).expect(&["start app", "signal app"]).wait(200).expect(&["kill app", "start app"]);
}

#[test]
fn a_readiness_probe_soon_notices_a_quick_server_and_then_keeps_to_its_period() {
    let ready_after = |millis| {
        let mut pod = pod_with(json!({"readinessProbe": probe(json!({"periodSeconds": 60}))}));
        let tries = pod.answer_for(millis, false);
        pod.answer_for(200, true);
        (tries, pod.lifecycle.report().ready)
    };
    assert!(ready_after(50).1);
    assert_eq!(ready_after(30_000), (9, false));
}
