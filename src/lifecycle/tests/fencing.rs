use super::Outcome::{Killed, Skipped, Succeeded};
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
    fenced_pod().wait(60_000).expect(&[]).assert_ended(Verdict::Disconnected, &[Skipped, Skipped]);
}

#[test]
fn a_lapsed_permit_stops_tasks_with_no_delay_and_poststop_runs_within_grace() {
    let mut pod = fenced_pod();
    pod.with(renew).wait(5000).with(renew).wait(9999).expect(&["start app"]).wait(1).expect(&["signal app"]);
    assert!(!pod.lifecycle.wants_renewals());
    pod.with(renew).exit("app", 0).expect(&["start last"]);
    assert_eq!(pod.environment("last"), ["CADENZA_OUTCOME=Disconnected"]);
    pod.exit("last", 0).assert_ended(Verdict::Disconnected, &[Killed, Succeeded]);
}

#[test]
fn the_hard_deadline_survives_a_crash_and_ends_a_task_that_ignores_its_signal() {
    let mut pod = fenced_pod();
    pod.with(renew).wait(9000).crash_supervisor().wait(3999).expect(&["start app", "signal app"]);
    pod.wait(1).expect(&["kill app"]).assert_ended(Verdict::Disconnected, &[Killed, Skipped]);
}

#[test]
fn losing_the_heartbeat_cuts_short_a_shutdown_delay() {
    let mut pod = fenced_pod();
    pod.with(renew).direct(json!({"stop": true})).wait(9999).expect(&["start app"]).wait(1).expect(&["signal app"]);
}
