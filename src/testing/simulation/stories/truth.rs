//! Stories of what the status says over time: of crash loops, silent pods and images.

use serde_json::{Value, json};

use super::*;
use crate::protocol::CheckState;

fn with_check(interval: &str) -> Value {
    let mut spec = service();
    spec["tasks"][0]["checks"] = json!([{"name": "up", "exec": {"command": ["true"]}, "interval": interval}]);
    spec
}

fn without_command() -> Value {
    let mut spec = with_heartbeats();
    spec["tasks"][0].as_object_mut().unwrap().remove("command");
    spec
}

fn image(world: &World) -> &str {
    pod(world, &world.status.pod_name).unwrap()["spec"]["containers"][1]["image"].as_str().unwrap()
}

/// Kills the task's container, and gives the next pod time to become Ready.
fn crash(world: &mut World) {
    world.end_container(world.sandboxes.len() - 1, 0, 137, None);
    world.wait(25);
}

#[test]
fn a_crash_loop_stalls_at_its_deadline_despite_ready_spells_and_is_forgotten_after_a_stable_one() {
    let policy = json!({"delay": "1s", "maxDelay": "1s"});
    let mut world = started(&with(with(service(), "progressDeadline", json!("2m")), "reschedule", policy));
    let first_pod = world.status.pod_name.clone();
    for _ in 0..4 {
        crash(&mut world);
        assert_eq!(true_conditions(&world), ["Ready"]);
    }
    crash(&mut world);
    assert_eq!((true_conditions(&world), world.status.total_restarts), (vec!["Ready", "Stalled"], 5));
    assert_eq!(world.status.run.first_failure.as_ref().unwrap().pod_name, first_pod);
    assert!(pod(&world, &first_pod).is_some() && pods(&world) == 3);

    world.wait(30);
    assert_eq!(true_conditions(&world), ["Ready"]);
    world.wait(300);
    assert_eq!((&world.status.run.first_failure, world.status.total_restarts), (&None, 5));
    assert!(pod(&world, &first_pod).is_none());
}

#[test]
fn restarts_in_place_are_a_crash_loop_too_unless_they_were_asked_for() {
    let policy = json!({"attempts": 100, "delay": "20s"});
    let mut failing = started(&with(spec("Service", "fail"), "restart", policy));
    assert_eq!(state(&failing), (Phase::Running, 1, "TaskRestarting"));
    failing.wait(52);
    assert_eq!(state(&failing), (Phase::Running, 1, "CrashLoop"));

    let mut asked = started(&service());
    for id in 0..4 {
        asked.request_restart(&format!("id={id}"));
        asked.wait(10);
    }
    assert_eq!((asked.status.total_restarts, asked.status.run.crashes), (4, 0));
}

#[test]
fn a_pod_that_leaves_a_request_unanswered_has_stopped_reporting_until_it_answers() {
    let mut world = started(&with_check("1s"));
    world.sandboxes[0].cut_until = world.now + Millis::seconds(200);
    world.wait(100);
    assert_eq!(world.status.reason, "Ready", "silence alone means nothing");
    world.request_restart("id=1");
    world.wait(31);
    assert_eq!(world.status.reason, "ReportsStopped");
    assert_eq!(world.status.tasks[0].checks[0].state, CheckState::Pending);
    world.wait(100);
    assert_eq!(world.status.reason, "Ready");
    assert_eq!(world.status.tasks[0].checks[0].state, CheckState::Passing);
}

#[test]
fn the_checks_of_a_pod_that_is_out_of_reach_do_not_read_as_passing() {
    let disconnect = json!({"stopAfter": "10s", "grace": "1m"});
    for spec in [with_check("1s"), with(with_check("1s"), "disconnect", disconnect)] {
        let mut world = started(&spec);
        assert_eq!(world.status.tasks[0].checks[0].state, CheckState::Passing);
        world.cut_off_node(world.sandboxes[0].node, Millis::seconds(600));
        world.wait(15);
        assert_eq!(world.status.tasks[0].checks[0].state, CheckState::Pending, "{spec}");
    }
}

#[test]
fn a_stop_leaves_edited_checks_out_of_the_status() {
    let mut world = started(&with_check("1s"));
    edit(&mut world, &with_check("2s"));
    assert!(!world.status.directive.as_ref().unwrap().settings.is_empty());
    edit(&mut world, &with(with_check("2s"), "stop", json!(true)));
    assert!(world.status.directive.as_ref().unwrap().settings.is_empty());
}

#[test]
fn a_failover_keeps_the_digest_and_needs_no_registry_and_a_new_run_looks_again() {
    let mut world = started(&without_command());
    world.registry = None;
    world.crash_controller(0);
    world.cut_off_node(world.sandboxes[0].node, Millis::seconds(30));
    world.wait(60);
    assert!(world.status.epoch > 1);
    assert_eq!((world.status.reason.as_str(), image(&world)), ("Ready", "app:1@sha256:1"));
    world.registry = Some("sha256:2");
    world.request_restart("id=1,scope=new-pod");
    world.wait(20);
    assert_eq!(image(&world), "app:1@sha256:2");
}

#[test]
fn a_run_that_an_earlier_release_began_keeps_the_digest_of_its_pod() {
    let mut world = started(&without_command());
    world.registry = Some("sha256:2");
    world.patch(ALLOCATION, SUBJECT.key(), json!({"status": {"run": {"images": null}}}));
    world.wait(5);
    world.evict(0);
    world.wait(20);
    assert_eq!((world.status.epoch, image(&world)), (2, "app:1@sha256:1"));
}
