//! Plain stories, played in the simulation's world with no faults but those that they name.

mod supervisor;
mod truth;

use serde_json::{Value, json};

use super::api::ALLOCATION;
use super::uplink::GRANT;
use super::world::{SUBJECT, World};
use crate::api::{EndReason, Phase, RestartState};
use crate::base::Millis;
use crate::base::rest::{Resource, Verb};
use crate::protocol::REPORT_ANNOTATION;

/// One task that has no restart attempts. Its command is `work`, or `fail`.
fn spec(kind: &str, command: &str) -> Value {
    let task = json!({"name": "main", "image": "app:1", "command": [command], "killTimeout": "5s"});
    json!({"type": kind, "restart": {"attempts": 0}, "tasks": [task]})
}

fn with(mut spec: Value, field: &str, value: Value) -> Value {
    spec[field] = value;
    spec
}

fn service() -> Value {
    spec("Service", "work")
}

fn with_heartbeats() -> Value {
    with(service(), "disconnect", json!({"stopAfter": "10s", "grace": "2s"}))
}

fn with_controller() -> World {
    let mut world = World::new(1);
    world.start_controller();
    world
}

fn pod<'a>(world: &'a World, name: &str) -> Option<&'a Value> {
    world.api.get(Resource::POD, &SUBJECT.key().sibling(name)).map(AsRef::as_ref)
}

fn pods(world: &World) -> usize {
    world.api.list(Resource::POD, None).count()
}

fn started(spec: &Value) -> World {
    let mut world = with_controller();
    edit(&mut world, spec);
    world
}

fn edit(world: &mut World, spec: &Value) {
    assert!(world.apply(spec));
    world.wait(5);
}

fn state(world: &World) -> (Phase, u32, &str) {
    (world.status.phase, world.status.epoch, world.status.reason.as_str())
}

/// How often the task was started in each pod.
fn starts(world: &World) -> Vec<usize> {
    world.sandboxes.iter().map(|sandbox| sandbox.containers[0].history.starts).collect()
}

fn end_reasons(world: &World) -> Vec<EndReason> {
    world.status.history.iter().map(|epoch| epoch.reason).collect()
}

/// The whole seconds between one pod's end and the next one's creation.
fn gaps(world: &World) -> Vec<u64> {
    world.status.history.windows(2).map(|pair| pair[1].started_at.since(pair[0].ended_at).as_secs()).collect()
}

fn true_conditions(world: &World) -> Vec<&str> {
    world
        .status
        .conditions
        .iter()
        .filter(|condition| condition.status == "True")
        .map(|condition| condition.kind.as_str())
        .collect()
}

#[test]
fn reschedule_waits_double_up_to_their_limit_until_attempts_run_out() {
    let policy = json!({"attempts": 4, "delay": "2s", "maxDelay": "10s"});
    let mut world = started(&with(spec("Batch", "fail"), "reschedule", policy));
    world.wait(60);
    assert_eq!(gaps(&world), [2, 4, 8, 10]);
    assert_eq!(state(&world), (Phase::Failed, 5, "TaskFailed"));
    assert_eq!(pods(&world), 1, "the last pod is kept for its logs");
}

#[test]
fn disruptions_spend_no_attempts_and_wait_only_when_they_follow_closely() {
    let mut world = started(&with(service(), "reschedule", json!({"attempts": 0, "delay": "3s"})));
    for pod in 0..4 {
        world.evict(pod);
        world.wait(20);
    }
    assert_eq!(gaps(&world), [0, 3, 6]);
    assert_eq!(state(&world), (Phase::Running, 5, "Ready"));
}

#[test]
fn with_on_disruption_fail_an_eviction_is_failed_and_a_lost_heartbeat_is_lost() {
    let spec = with(with_heartbeats(), "reschedule", json!({"onDisruption": "Fail"}));
    let (mut evicted, mut cut_off) = (started(&spec), started(&spec));
    evicted.evict(0);
    evicted.wait(30);
    assert_eq!(state(&evicted), (Phase::Failed, 1, "PodDeleted"));
    cut_off.cut_off_node(cut_off.sandboxes[0].node, Millis::seconds(600));
    cut_off.wait(30);
    assert_eq!(state(&cut_off), (Phase::Lost, 1, "HeartbeatLost"));
}

#[test]
fn an_edit_of_labels_or_restart_applies_in_place() {
    let mut world = started(&with(service(), "pod", json!({"labels": {"old": "1"}})));
    edit(&mut world, &with(with(service(), "pod", json!({"labels": {"new": "2"}})), "restart", json!({"delay": "0s"})));
    let labels = &pod(&world, &world.status.pod_name).unwrap()["metadata"]["labels"];
    assert!(labels["new"] == "2" && labels["old"].is_null());
    world.end_container(0, 0, 137, None);
    world.wait(20);
    assert_eq!(starts(&world), [2], "the new policy allows a restart");
}

#[test]
fn an_edit_of_the_image_waits_for_its_gate_and_then_replaces_the_pod() {
    let mut world = started(&service());
    let mut edited = with(service(), "waitFor", json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "load"}]));
    edited["tasks"][0]["image"] = json!("app:2");
    edit(&mut world, &edited);
    assert_eq!(state(&world), (Phase::Running, 1, "WaitingForGates"));
    world.set_awaited("load", crate::kstatus::GateResult::open("done"));
    world.wait(10);
    assert_eq!((state(&world), end_reasons(&world)), ((Phase::Running, 2, "Ready"), vec![EndReason::Edited]));
}

#[test]
fn an_edit_of_a_field_that_a_rollback_would_drop_replaces_the_pod() {
    let mut world = started(&service());
    edit(&mut world, &with(service(), "reserve", json!("Peak")));
    world.wait(10);
    assert_eq!((state(&world), end_reasons(&world)), ((Phase::Running, 2, "Ready"), vec![EndReason::Edited]));
}

#[test]
fn a_crd_that_hides_newer_fields_and_shows_them_again_replaces_no_pod() {
    let mut world = started(&with(service(), "reserve", json!("Peak")));
    let whole = world.allocation(SUBJECT).unwrap().clone();
    let mut pruned = whole.clone();
    for (parent, field) in
        [("/spec", "reserve"), ("/status/run", "revisionExtension"), ("/status/pod", "revisionExtension")]
    {
        pruned.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(field).unwrap();
    }
    for object in [pruned, whole] {
        world.api.put(ALLOCATION, SUBJECT.key(), object);
        // Any request has the watches told.
        world.call(ALLOCATION, SUBJECT.key(), Verb::Get).unwrap();
        world.wait(10);
        assert_eq!((state(&world), starts(&world)), ((Phase::Running, 1, "Ready"), vec![1]));
    }
}

#[test]
fn an_invalid_edit_and_its_undoing_leave_the_pod_alone() {
    let mut world = started(&service());
    assert!(!world.apply(&json!({"tasks": []})));
    world.wait(60);
    assert_eq!(state(&world), (Phase::Running, 1, "InvalidSpec"));
    edit(&mut world, &service());
    assert_eq!((state(&world), starts(&world)), ((Phase::Running, 1, "Ready"), vec![1]));
}

#[test]
fn stop_keeps_the_record_and_start_runs_anew() {
    let mut world = started(&service());
    edit(&mut world, &with(service(), "stop", json!(true)));
    assert_eq!((state(&world), pods(&world)), ((Phase::Stopped, 1, "Stopped"), 1));
    edit(&mut world, &service());
    assert_eq!((state(&world), starts(&world)), ((Phase::Running, 2, "Ready"), vec![1, 1]));
}

#[test]
fn each_restart_request_is_acted_on_once_even_if_it_comes_back() {
    let mut world = started(&service());
    for request in ["id=1", "id=2,task=main", "id=1", "id=3,scope=new-pod", "id=2,task=main"] {
        world.request_restart(request);
        world.crash_controller(world.replicas.len() - 1);
        world.wait(10);
        assert_eq!(world.status.restart.as_ref().unwrap().state, RestartState::Accepted);
    }
    assert_eq!((starts(&world), end_reasons(&world)), (vec![3, 1], vec![EndReason::RestartRequested]));
}

#[test]
fn a_request_to_restart_an_unknown_task_is_refused_with_the_real_names() {
    let mut world = started(&service());
    world.request_restart("id=1,task=mian");
    world.wait(5);
    let answer = world.status.restart.clone().unwrap();
    assert_eq!((answer.state, starts(&world)), (RestartState::Refused, vec![1]));
    assert!(answer.message.ends_with("the tasks are main"), "{}", answer.message);
}

#[test]
fn a_deletion_waits_for_a_pod_that_is_cut_off_and_then_leaves_nothing() {
    let mut world = started(&service());
    world.cut_off_node(world.sandboxes[0].node, Millis::seconds(100));
    world.delete_allocation();
    world.wait(99);
    assert_eq!(state(&world), (Phase::Stopping, 1, "NodeUnreachable"));
    world.wait(10);
    assert!(
        [ALLOCATION, Resource::POD, Resource::LEASE].into_iter().all(|kind| world.api.list(kind, None).count() == 0)
    );
}

#[test]
fn a_new_allocation_waits_for_the_pod_of_its_predecessor() {
    let mut world = started(&service());
    world.cut_off_node(world.sandboxes[0].node, Millis::seconds(60));
    world.delete_allocation();
    world.patch(ALLOCATION, SUBJECT.key(), json!({"metadata": {"finalizers": []}}));
    edit(&mut world, &service());
    assert_eq!(state(&world), (Phase::Pending, 0, "WaitingForPredecessor"));
    world.wait(70);
    assert_eq!(state(&world), (Phase::Running, 1, "Ready"));
}

#[test]
fn a_pod_that_vanishes_in_silence_is_replaced_after_its_grace_period() {
    let mut world = started(&service());
    world.cut_off_node(world.sandboxes[0].node, Millis::seconds(600));
    world.force_delete(0);
    world.wait(14);
    assert_eq!(state(&world), (Phase::Stopping, 1, "PodVanished"));
    world.wait(2);
    assert_eq!((world.status.epoch, end_reasons(&world)), (2, vec![EndReason::PodDeleted]));
}

#[test]
fn a_controller_that_has_just_started_waits_the_whole_period_afresh() {
    let mut world = started(&with_heartbeats());
    world.cut_off_node(world.sandboxes[0].node, Millis::seconds(600));
    world.wait(9);
    world.start_controller();
    world.crash_controller(0);
    world.wait(13);
    assert_eq!(world.status.epoch, 1);
    world.wait(1);
    assert_eq!(end_reasons(&world).first(), Some(&EndReason::HeartbeatLost));
}

#[test]
fn conditions_tell_kstatus_how_each_story_ends() {
    let gated = with(service(), "waitFor", json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "load"}]));
    let stories: [(Value, &[&str]); 6] = [
        (service(), &["Ready"]),
        (spec("Batch", "work"), &["Complete"]),
        (spec("Batch", "fail"), &["Failed", "Stalled"]),
        (with(service(), "stop", json!(true)), &[]),
        (gated.clone(), &["Reconciling"]),
        (with(gated, "progressDeadline", json!("2s")), &["Stalled"]),
    ];
    for (spec, expected) in stories {
        let world = started(&spec);
        assert_eq!(true_conditions(&world), expected, "{spec}");
        let has_ready = world.status.conditions.iter().any(|condition| condition.kind == "Ready");
        assert_eq!(has_ready, !matches!(world.status.phase, Phase::Complete | Phase::Stopped), "{spec}");
    }
}

#[test]
fn a_steady_service_costs_the_controller_no_writes_even_across_a_restart() {
    let mut world = started(&with_heartbeats());
    let writes = world.requests;
    world.crash_controller(0);
    world.wait(120);
    assert_eq!(world.requests, writes);
}

#[test]
fn a_report_that_is_deleted_unread_with_its_lease_is_sent_again() {
    let mut gated = service();
    gated["tasks"][0]["waitFor"] = json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "load"}]);
    let mut world = with_controller();
    world.set_awaited("load", crate::kstatus::GateResult::open("done"));
    assert!(world.apply(&gated));
    while world.sandboxes.is_empty() || world.api.list(Resource::ROLE_BINDING, None).count() == 0 {
        world.pass(Millis(1));
    }
    world.replicas[0] = None;
    world.wait(5);
    let lease = world.sandboxes[0].key.clone();
    assert!(world.api.get(Resource::LEASE, &lease).unwrap()["metadata"]["annotations"][REPORT_ANNOTATION].is_string());
    world.delete_by_name(Resource::LEASE, lease);
    world.start_controller();
    world.wait(5);
    assert_eq!(state(&world), (Phase::Running, 1, "Ready"));
}

#[test]
fn a_grant_that_comes_and_goes_while_its_watch_is_broken_is_made_again() {
    for resource in [Resource::ROLE, Resource::ROLE_BINDING] {
        let mut world = with_controller();
        world.wait(1);
        let streams = &mut world.replicas[0].as_mut().unwrap().streams;
        let stream = streams.iter().position(|stream| stream.watch.resource == resource).unwrap();
        streams[stream].is_broken = true;
        edit(&mut world, &service());
        let grant = SUBJECT.key().sibling(GRANT);
        world.delete_by_name(resource, grant.clone());
        world.wait(5);
        assert_eq!(world.api.get(resource, &grant), None);

        world.list(0, stream);
        world.wait(1);
        assert!(world.api.get(resource, &grant).is_some(), "the {} stays deleted", resource.kind);
    }
}

#[test]
fn an_edit_whose_gate_fails_for_good_leaves_no_task_of_the_old_pod_waiting_for_ever() {
    let gate = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "never"});
    let mut old = with(service(), "reschedule", json!({"attempts": 0}));
    old["tasks"][0]["waitFor"] = json!([gate]);
    let mut world = started(&old);
    assert_eq!(state(&world), (Phase::Pending, 1, "WaitingForGates"));
    edit(&mut world, &with(old, "waitFor", json!([with(gate, "timeout", json!("10s"))])));
    world.wait(30);
    assert_eq!((state(&world), starts(&world)), ((Phase::Failed, 1, "GateFailed"), vec![0]));
}

#[test]
fn a_supervisor_that_restarts_having_saved_nothing_of_its_end_is_stopped_and_never_overlaps() {
    let mut spec = with(service(), "restart", json!({"attempts": 5, "delay": "0s"}));
    let second = with(spec["tasks"][0].clone(), "name", json!("second"));
    spec["tasks"].as_array_mut().unwrap().push(second);
    let mut world = started(&spec);
    world.sandboxes[0].disk.read_only_until = world.now + Millis::seconds(2);
    world.remove_shim(0, 1);
    world.wait(5);
    assert_eq!(state(&world), (Phase::Stopping, 1, "Ending"), "the second container may yet come back");
    world.crash_supervisor(0);
    world.start_shim(0, 1);
    world.wait(60);
    assert_eq!(state(&world), (Phase::Running, 2, "Ready"));
}

#[test]
fn a_pod_that_lost_its_label_as_it_stopped_holds_up_no_later_pod() {
    let mut world = started(&service());
    // Its report proves its end, and its kubelet says nothing until the next pod has been made.
    world.sandboxes[0].unattended_until = world.now + Millis::seconds(8);
    world.request_restart("id=1,scope=new-pod");
    while world.allocation(SUBJECT).unwrap()["status"]["phase"] != "Stopping" {
        world.pass(Millis(1));
    }
    let key = world.sandboxes[0].key.clone();
    world.patch(Resource::POD, key, json!({"metadata": {"labels": {crate::api::ALLOCATION_LABEL: null}}}));
    world.wait(20);
    world.request_restart("id=2,scope=new-pod");
    world.wait(20);
    assert_eq!(state(&world), (Phase::Running, 3, "Ready"));
}

#[test]
fn a_terminating_pod_that_loses_its_label_on_a_cut_off_node_is_not_taken_for_gone() {
    let mut world = started(&service());
    world.cut_off_node(world.sandboxes[0].node, Millis::seconds(200));
    world.evict(0);
    world.wait(2);
    let key = world.sandboxes[0].key.clone();
    world.patch(Resource::POD, key, json!({"metadata": {"labels": {crate::api::ALLOCATION_LABEL: null}}}));
    world.wait(150);
    assert_eq!(starts(&world), [1]);
    world.wait(100);
    assert_eq!(state(&world), (Phase::Running, 2, "Ready"));
}

#[test]
fn a_finished_allocation_expires_on_time_and_a_stopped_one_never() {
    let expiring = |spec| started(&with(spec, "ttlAfterFinished", json!("1h")));
    let mut failed = expiring(with(spec("Batch", "fail"), "reschedule", json!({"attempts": 0})));
    let mut stopped = expiring(with(service(), "stop", json!(true)));
    failed.wait(3590);
    assert_eq!(failed.status.phase, Phase::Failed);
    failed.wait(20);
    assert_eq!((failed.allocation(SUBJECT), pods(&failed)), (None, 0));
    stopped.wait(7200);
    assert_eq!(stopped.allocation(SUBJECT).unwrap()["status"]["phase"], "Stopped");
}

#[test]
fn a_rival_that_has_missed_a_new_try_at_a_pod_leaves_that_pods_lease_alone() {
    let mut world = with_controller();
    assert!(world.apply(&with_heartbeats()));
    while pods(&world) == 0 {
        world.pass(Millis(1));
    }
    // It has made a gated pod, and hears of nothing more. An edit has the other controller make that pod anew.
    let (now, stale) = (world.now, world.replicas[0].as_mut().unwrap());
    stale.cut_until = now + Millis::seconds(8);
    stale.streams.iter_mut().for_each(|stream| stream.stalled_until = now + Millis::seconds(40));
    world.start_controller();
    assert!(world.apply(&with(with_heartbeats(), "pod", json!({"hostname": "edited"}))));
    world.wait(60);
    assert_eq!((state(&world), starts(&world)), ((Phase::Running, 1, "Ready"), vec![1]));
}

#[test]
fn a_lease_for_an_earlier_try_at_the_pod_gives_way_to_the_pods_own() {
    let mut world = started(&service());
    let key = SUBJECT.key().sibling(&world.status.pod_name);
    let mut late = Value::clone(world.api.get(Resource::LEASE, &key).unwrap());
    late["spec"] = json!({"holderIdentity": "an-earlier-try"});
    world.delete_by_name(Resource::LEASE, key.clone());
    world.call(Resource::LEASE, key.clone(), Verb::Create(late)).unwrap();
    world.wait(10);
    assert_eq!(world.api.get(Resource::LEASE, &key).unwrap()["spec"]["holderIdentity"], world.sandboxes[0].uid);
    assert_eq!((state(&world), starts(&world)), ((Phase::Running, 1, "Ready"), vec![1]));
}

#[test]
fn a_status_that_an_earlier_release_wrote_during_an_upgrade_is_no_edit_but_a_newer_field_is() {
    let mut world = started(&with(service(), "disconnect", json!({"stopAfter": "10s"})));
    edit(&mut world, &with(service(), "disconnect", json!({"stopAfter": "10s", "outageTolerance": "1m"})));
    world.wait(20);
    assert_eq!(state(&world), (Phase::Running, 2, "Ready"));

    let dropped = json!({"revisionExtension": null});
    world.patch(ALLOCATION, SUBJECT.key(), json!({"status": {"run": dropped, "pod": dropped}}));
    world.wait(20);
    assert_eq!((state(&world), starts(&world)), ((Phase::Running, 2, "Ready"), vec![1, 1]));
    assert_ne!(world.status.run.revision_extension, "");
}
