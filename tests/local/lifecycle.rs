//! The corners of the lifecycle that the scenarios leave out.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::harness::*;

fn until_stopped(name: &str) -> String {
    format!("trap 'mark {name} term; exit 0' TERM; mark {name} start; {IDLE}")
}

#[test]
fn a_prestart_leader_that_succeeds_ends_the_allocation_before_main() {
    let lead = task("lead", "true", json!({"hook": "Prestart", "leader": true}));
    Run::start(&spec("Service", &[lead, task("app", IDLE, json!({}))])).ends("Complete", &["Succeeded", "Skipped"]);
}

#[test]
fn a_services_leader_that_exits_zero_is_restarted_before_it_takes_the_others_down() {
    let lead = task("lead", "await app start; mark lead", json!({"leader": true, "restart": {"attempts": 1}}));
    let mut run = Run::start(&spec("Service", &[lead, task("app", &until_stopped("app"), json!({}))]));
    run.ends("Failed", &["Failed", "Killed"]);
    assert_eq!(run.trace(), ["app start", "lead", "lead", "app term"]);
}

#[test]
fn a_sidecar_that_leads_is_stopped_first() {
    let side = task("side", &until_stopped("side"), json!({"hook": "Prestart", "sidecar": true, "leader": true}));
    let app = task("app", &format!("await side start; {}", until_stopped("app")), json!({}));
    let mut run = Run::start(&spec("Service", &[side, app]));
    run.wait_for("app start");
    run.signal(Signal::SIGINT);
    run.ends("Stopped", &["Killed", "Killed"]);
    assert_eq!(run.trace()[2..], ["side term", "app term"]);
}

#[test]
fn a_batchs_sidecar_that_exits_zero_with_no_attempts_fails_the_allocation() {
    let side = task("side", "await app start", json!({"hook": "Prestart", "sidecar": true}));
    Run::start(&spec("Batch", &[side, task("app", &until_stopped("app"), json!({}))]))
        .ends("Failed", &["Failed", "Killed"]);
}

#[test]
fn a_poststop_is_retried_and_its_failure_fails_the_allocation_but_not_its_sibling() {
    let bad = task("bad", "mark bad; exit 4", json!({"hook": "Poststop", "restart": {"attempts": 2}}));
    let good =
        task("good", "until grep -q '\"Failed\"' stdout; do sleep 0.02; done; mark good", json!({"hook": "Poststop"}));
    let mut run = Run::start(&spec("Batch", &[task("app", "true", json!({})), bad, good]));
    run.ends("Failed", &["Succeeded", "Failed", "Succeeded"]);
    assert_eq!(run.trace(), ["bad", "bad", "bad", "good"]);
}

#[test]
fn a_poststop_learns_the_outcome_and_the_task_to_blame() {
    let last = task(
        "last",
        "mark $CADENZA_OUTCOME $CADENZA_FAILED_TASK $CADENZA_FAILED_EXIT_CODE",
        json!({"hook": "Poststop"}),
    );
    for (script, expected) in [("true", "Complete"), ("exit 3", "Failed app 3"), ("kill -9 $$", "Failed app 137")] {
        let mut run = Run::start(&spec("Batch", &[task("app", script, json!({})), last.clone()]));
        run.exit_code();
        assert_eq!(run.trace(), [expected]);
    }
}

#[test]
fn a_stop_does_not_signal_a_running_poststop() {
    let last = task(
        "last",
        "trap 'mark term' TERM INT; mark last; until [ -e go ]; do sleep 0.02; done",
        json!({"hook": "Poststop"}),
    );
    let mut run = Run::of_file(manifest(&spec("Batch", &[task("app", "true", json!({})), last])), &[]);
    run.wait_for("last");
    run.signal(Signal::SIGINT);
    eventually("the stop", || run.read("stderr").contains("stopping in order").then_some(()));
    std::fs::write(run.path("go"), "").unwrap();
    assert_eq!((run.exit_code(), run.trace()), (Some(0), vec!["last".into()]));
}

#[test]
fn a_timeout_fails_a_hung_prestart_and_a_hung_poststop() {
    let hung = |name, hook| task(name, IDLE, json!({"hook": hook, "timeout": "200ms", "restart": {"attempts": 5}}));
    let mut run = Run::start(&spec(
        "Batch",
        &[hung("init", "Prestart"), task("app", "true", json!({})), hung("last", "Poststop")],
    ));
    run.ends("Failed", &["Failed", "Skipped", "Failed"]);
    assert_eq!(run.task("init")["restarts"], 0);
}

#[test]
fn a_task_that_exits_during_its_shutdown_delay_gets_no_signal_and_counts_as_killed() {
    let script = "trap 'mark term' TERM; mark start; until grep -q Stopping stdout; do sleep 0.02; done; exit 1";
    let mut run = Run::start(&spec("Service", &[task("app", script, json!({"shutdownDelay": "1h"}))]));
    run.wait_for("start");
    run.signal(Signal::SIGINT);
    run.ends("Stopped", &["Killed"]);
    assert_eq!(run.trace(), ["start"]);
}

#[test]
fn a_kill_timeout_of_zero_kills_with_no_warning() {
    let mut run = Run::start(&spec("Service", &[task("app", &until_stopped("app"), json!({"killTimeout": "0s"}))]));
    run.wait_for("app start");
    run.signal(Signal::SIGINT);
    run.ends("Stopped", &["Killed"]);
    assert_eq!((run.task("app")["exitCode"].as_i64(), run.trace().len()), (Some(137), 1));
}

#[test]
fn a_stop_ends_the_wait_for_a_restart() {
    let mut run =
        Run::start(&spec("Service", &[task("app", "exit 1", json!({"restart": {"attempts": 1, "delay": "10m"}}))]));
    eventually("the restart to be decided", || (run.task("app")["restarts"] == 1).then_some(()));
    assert_eq!(run.task("app")["state"], "Waiting");
    run.signal(Signal::SIGINT);
    run.ends("Stopped", &["Killed"]);
}

#[test]
fn a_program_that_is_missing_fails_at_once_and_is_named() {
    let mut run = Run::start(&json!({"tasks": [{"name": "app", "command": ["/no/such/program"]}]}));
    run.ends("Failed", &["Failed"]);
    let app = run.task("app");
    assert!(app["restarts"] == 0 && app["message"].as_str().unwrap().contains("/no/such/program"), "{app}");
}

#[test]
fn after_waits_for_a_port_to_open_and_for_a_task_to_succeed() {
    let port = free_port();
    let fields = json!({
        "hook": "Prestart", "sidecar": true,
        "ports": [{"name": "web", "containerPort": port}],
        "checks": [{"name": "open", "tcp": {"port": "web"}, "interval": "1h"}],
    });
    let server = task("server", &format!("sleep 0.3; mark opening; exec busybox httpd -f -p 127.0.0.1:{port}"), fields);
    let first = task(
        "first",
        "mark first; sleep 0.1; mark first end",
        json!({"after": [{"task": "server", "state": "Healthy"}]}),
    );
    let second = task("second", "mark second", json!({"after": [{"task": "first", "state": "Succeeded"}]}));
    let mut run = Run::start(&spec("Batch", &[second, first, server]));
    run.ends("Complete", &["Succeeded", "Succeeded", "Killed"]);
    assert_eq!(run.trace(), ["opening", "first", "first end", "second"]);
}

#[test]
fn a_task_that_ends_without_ever_being_healthy_fails_its_waiter() {
    let first = task("first", "true", json!({"checks": [{"name": "never", "exec": {"command": ["false"]}}]}));
    let second = task("second", "true", json!({"after": [{"task": "first", "state": "Healthy"}]}));
    Run::start(&spec("Batch", &[first, second])).ends("Failed", &["Succeeded", "Failed"]);
}

#[test]
fn a_batch_task_that_answers_a_checks_restart_with_exit_zero_runs_again() {
    let check = json!({
        "name": "ok", "exec": {"command": ["test", "!", "-e", "sick"]}, "interval": "100ms", "timeout": "30s",
        "checkRestart": {"limit": 1, "grace": "0s"},
    });
    let script = format!("mark run; [ -e ran ] && exit; trap 'rm sick; exit 0' TERM; touch ran sick; {IDLE}");
    let mut run =
        Run::start(&spec("Batch", &[task("app", &script, json!({"checks": [check], "restart": {"attempts": 1}}))]));
    run.ends("Complete", &["Succeeded"]);
    assert_eq!(run.trace(), ["run", "run"]);
}

#[test]
fn a_spec_that_is_already_stopped_starts_nothing() {
    let mut run = Run::start(&json!({"stop": true, "tasks": [task("app", "mark app", json!({}))]}));
    run.ends("Stopped", &["Skipped"]);
    assert_eq!(run.trace(), [""; 0]);
}
