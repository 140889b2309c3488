//! Stops and kills, and that they leave nothing running.

use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use crate::harness::*;

/// A Service that will not stop when asked, with a child, and a grandchild in a session of its own.
fn stubborn() -> Value {
    let script = format!("trap 'mark term' TERM; sleep 600 & (busybox setsid sleep 600 &); mark start; {IDLE}");
    spec(
        "Service",
        &[task("app", &script, json!({"killTimeout": "1h"})), task("last", "mark last", json!({"hook": "Poststop"}))],
    )
}

#[track_caller]
fn leaves_nothing(run: &Run) {
    eventually("every process to end", || run.processes().is_empty().then_some(()));
}

#[test]
fn ctrl_c_sigterm_and_a_hangup_each_stop_in_order_and_reach_no_task_directly() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let app = format!("trap 'mark wrong' INT HUP TERM; trap 'mark asked; exit' USR1; mark start; {IDLE}");
        let last = task("last", "mark $CADENZA_OUTCOME", json!({"hook": "Poststop"}));
        let mut run = Run::start(&spec("Service", &[task("app", &app, json!({"killSignal": "SIGUSR1"})), last]));
        run.wait_for("start");
        run.signal(signal);
        run.ends("Stopped", &["Killed", "Succeeded"]);
        assert_eq!(run.trace(), ["start", "asked", "Stopped"], "{signal}");
        let leftovers = std::fs::read_dir(run.path("")).unwrap().flatten();
        assert_eq!(leftovers.filter(|entry| entry.path().is_dir()).count(), 0);
    }
}

#[test]
fn under_nohup_a_hangup_stops_nothing() {
    let app = task("app", "mark start; until [ -e go ]; do sleep 0.02; done", json!({}));
    let file = manifest(&spec("Batch", &[app]));
    let mut run = Run::with(file, |command| ignore_hangup(command, true).args(["manifest", "-o", "json"]));
    run.wait_for("start");
    run.signal(Signal::SIGHUP);
    std::fs::write(run.path("go"), "").unwrap();
    run.ends("Complete", &["Succeeded"]);
}

#[test]
fn a_second_ctrl_c_kills_everything_and_runs_no_poststop() {
    let mut run = Run::start(&stubborn());
    run.wait_for("start");
    run.signal(Signal::SIGINT);
    run.wait_for("term");
    // One that follows the first at once counts as its echo.
    let status = eventually("the kill", || {
        run.child.try_wait().unwrap().or_else(|| {
            run.signal(Signal::SIGINT);
            None
        })
    });
    assert_eq!((status.code(), run.trace()), (Some(130), vec!["start".into(), "term".into()]));
    leaves_nothing(&run);
}

#[test]
fn nothing_outlives_a_cadenza_run_that_is_killed() {
    let mut run = Run::start(&stubborn());
    run.wait_for("start");
    assert!(run.processes().len() >= 5);
    run.signal(Signal::SIGKILL);
    assert_eq!(run.exit_code(), None);
    leaves_nothing(&run);
}

#[test]
fn what_a_task_leaves_behind_is_gone_before_the_next_starts() {
    let init = task("init", "busybox setsid sleep 600 & echo $! > daemon", json!({"hook": "Prestart"}));
    let app = task("app", "[ ! -e /proc/$(cat daemon) ]", json!({}));
    Run::start(&spec("Batch", &[init, app])).ends("Complete", &["Succeeded", "Succeeded"]);
}

#[test]
fn a_shim_that_is_killed_fails_its_task_and_takes_its_descendants_along() {
    let init = task("init", &format!("sleep 600 & echo $PPID > shim; {IDLE}"), json!({"hook": "Prestart"}));
    let tasks = [init, task("app", "true", json!({})), task("last", "true", json!({"hook": "Poststop"}))];
    let mut run = Run::start(&spec("Service", &tasks));
    kill(run.pid("shim"), Signal::SIGKILL).unwrap();
    run.ends("Failed", &["Failed", "Skipped", "Succeeded"]);
    leaves_nothing(&run);
}

#[test]
fn a_sidecar_and_its_child_that_ignore_sigterm_do_not_spoil_a_success() {
    let sidecar = || json!({"hook": "Prestart", "sidecar": true, "killTimeout": "200ms"});
    let deaf = task("deaf", &format!("trap '' TERM; sleep 600 & mark deaf; {IDLE}"), sidecar());
    let plain = task("plain", "exec sleep 600", json!({"hook": "Prestart", "sidecar": true}));
    let mut run = Run::start(&spec("Batch", &[deaf, plain, task("app", "await deaf", json!({}))]));
    run.ends("Complete", &["Killed", "Killed", "Succeeded"]);
    assert_eq!([&run.task("deaf")["exitCode"], &run.task("plain")["exitCode"]], [137, 143]);
    leaves_nothing(&run);
}
