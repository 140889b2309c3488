use super::TaskOutcome::{Killed, Skipped, Succeeded};
use super::*;

fn fenced_pod() -> Pod {
    Pod::new(json!({"disconnect": {"stopAfter": "10s", "grace": "3s"}, "tasks": [
        {"name": "app", "shutdownDelay": "1m", "killTimeout": "5m"}, {"name": "last", "hook": "Poststop"},
    ]}))
}

fn renew(lifecycle: &mut Lifecycle, now: Now) {
    lifecycle.renewed(now.moment, now);
}

#[test]
fn nothing_starts_without_a_first_permit_and_the_pod_gives_up() {
    fenced_pod().wait(60_000).expect(&[]).assert_ended(PodOutcome::Disconnected, &[Skipped, Skipped]);
}

#[test]
fn a_lapsed_permit_stops_tasks_with_no_delay_and_poststop_runs_within_grace() {
    let mut pod = fenced_pod();
    pod.with(renew).wait(5000).with(renew).wait(9999).expect(&["start app"]).wait(1).expect(&["signal app"]);
    assert!(!pod.lifecycle.wants_renewals());
    pod.with(renew).exit("app", 0).expect(&["start last"]);
    assert_eq!(pod.environment("last"), ["CADENZA_OUTCOME=Disconnected"]);
    pod.exit("last", 0).assert_ended(PodOutcome::Disconnected, &[Killed, Succeeded]);
}

#[test]
fn the_hard_deadline_survives_a_crash_and_ends_a_task_that_ignores_its_signal() {
    let mut pod = fenced_pod();
    pod.with(renew).wait(9000).crash_supervisor().wait(3999).expect(&["start app", "signal app"]);
    pod.wait(1).expect(&["kill app"]).assert_ended(PodOutcome::Disconnected, &[Killed, Skipped]);
}

#[test]
fn losing_the_heartbeat_cuts_short_a_shutdown_delay() {
    let mut pod = fenced_pod();
    pod.with(renew).direct(json!({"stop": true})).wait(9999).expect(&["start app"]).wait(1).expect(&["signal app"]);
}

#[test]
fn no_permit_is_asked_for_until_a_task_is_about_to_start() {
    let spec = json!({"disconnect": {"stopAfter": "10s"}, "tasks": [
        {"name": "app", "waitFor": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "go"}]},
    ]});
    let mut pod = Pod::with_late_shims(spec, &["app"]);
    pod.wait(3_600_000).start_shim("app").wait(3_600_000);
    assert_eq!((pod.lifecycle.wants_renewals(), pod.lifecycle.hard_deadline(), pod.wake_at), (false, None, None));
    pod.direct(json!({"openGates": ["app"]})).wait(59_000).expect(&[]);
    assert!(pod.lifecycle.wants_renewals());
    pod.with(renew).expect(&["start app"]);
}

#[test]
fn a_pod_that_once_reached_the_api_server_waits_longer_for_its_first_permit() {
    let mut pod = fenced_pod();
    pod.with(|lifecycle, _| lifecycle.reported()).crash_supervisor().wait(899_999);
    assert!(pod.lifecycle.wants_renewals());
    pod.wait(1).expect(&[]).assert_ended(PodOutcome::Disconnected, &[Skipped, Skipped]);
}

#[test]
fn the_keeper_holds_the_shims_deadline_until_nothing_is_left_to_kill() {
    let mut pod = fenced_pod();
    pod.with(renew).wait(5000).with(renew).crash_supervisor().wait(12_999);
    assert_eq!(pod.lifecycle.hard_deadline(), Some(Moment(0) + Millis(18_000)));
    assert_eq!(pod.wait(1).lifecycle.hard_deadline(), Some(Moment(u64::MAX)));
}

#[test]
fn a_shim_that_dies_once_the_permit_has_lapsed_leaves_the_final_report_no_proof() {
    let mut pod = fenced_pod();
    pod.with(renew).wait(10_000).kill_shim("app").exit("last", 0);
    let report = pod.lifecycle.report();
    assert!(report.finished && report.unconfirmed, "{report:?}");
}
