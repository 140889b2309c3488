//! Plain stories of a set, with no faults but those that they name.

use serde_json::{Value, json};

use super::user::{self, Flaw};
use crate::api::set::RequestKind;
use crate::base::Millis;
use crate::base::rest::{Resource, Verb};
use crate::controller::runtime::View;
use crate::controller::set::SetView;
use crate::testing::simulation::api::ALLOCATION;
use crate::testing::simulation::set_judge::{MIGRATION, revision_of};
use crate::testing::simulation::set_record::{PROOF, REPLICAS, SET};
use crate::testing::simulation::world::World;

struct Story {
    world: World,
    spec: Value,
}

impl Story {
    /// A set that is Ready at version 1.
    fn begin(replicas: u64, mut update: Value) -> Self {
        for (field, usual) in [("maxUnavailable", json!(1)), ("minHealthyTime", json!("0s"))] {
            update.as_object_mut().unwrap().entry(field).or_insert(usual);
        }
        let mut story = Self { world: World::new(1), spec: user::spec(replicas, update) };
        story.world.start_controller();
        story.release(1, Flaw::None);
        story.wait_for("Ready");
        story
    }

    fn release(&mut self, version: u64, flaw: Flaw) {
        self.spec["template"]["spec"]["tasks"] = user::tasks(version, flaw, !self.spec["update"]["runOnce"].is_null());
        self.world.apply_set(&self.spec);
    }

    fn edit(&mut self, change: impl FnOnce(&mut Value)) {
        change(&mut self.spec);
        self.world.apply_set(&self.spec);
    }

    /// Returns how many seconds it took.
    #[track_caller]
    fn wait_for(&mut self, reason: &str) -> u64 {
        for tenths in 0..10_000 {
            self.world.pass(Millis(100));
            assert_eq!(self.world.violation, None);
            if self.world.set_reason() == reason {
                return tenths / 10;
            }
        }
        panic!("it is not {reason}: {}", self.world.set()["status"]);
    }

    /// The image of each replica.
    fn images(&self) -> Vec<&str> {
        let replicas = REPLICAS.iter().filter_map(|replica| self.world.allocation(*replica));
        replicas.map(|replica| replica["spec"]["tasks"][0]["image"].as_str().unwrap()).collect()
    }

    fn migrations(&self) -> usize {
        let tasks = self.world.sandboxes.iter().flat_map(|sandbox| sandbox.plan.tasks.iter().zip(&sandbox.containers));
        tasks.filter(|(task, _)| task.name == MIGRATION).map(|(_, container)| container.history.starts).sum()
    }
}

#[test]
fn the_migration_runs_once_whichever_request_the_controller_dies_at() {
    for requests in 1.. {
        let mut story = Story::begin(2, json!({"runOnce": [MIGRATION]}));
        story.world.replicas[0].as_mut().unwrap().requests_left = Some(requests);
        story.release(2, Flaw::None);
        story.wait_for("Ready");
        story.world.wait(10);
        assert_eq!((story.migrations(), story.images()), (2, vec!["app:2"; 2]), "at request {requests}");
        if story.world.replicas[0].is_some() {
            return assert!(requests > 40, "a rollout takes more requests than {requests}");
        }
    }
}

#[test]
fn a_request_to_make_the_proof_that_lands_after_its_success_migrates_nothing() {
    let mut story = Story::begin(1, json!({"runOnce": [MIGRATION]}));
    story.release(2, Flaw::None);
    let is_new = |proof: &&Value| proof["spec"]["tasks"][0]["image"] == "app:2";
    let request = loop {
        story.world.pass(Millis(1));
        if let Some(proof) = story.world.allocation(PROOF).filter(is_new) {
            let kept = ["labels", "annotations", "ownerReferences"].map(|it| (it, proof["metadata"][it].clone()));
            break json!({"metadata": Value::from_iter(kept), "spec": proof["spec"]});
        }
    };
    story.wait_for("Ready");
    story.world.delete_by_name(ALLOCATION, PROOF.key());
    story.world.wait(10);

    // A set whose status cannot be read is left alone, so it is too slow to delete the late one.
    let unreadable = json!({"metadata": story.world.set()["metadata"], "status": {"replicas": "many"}});
    story.world.call(SetView::RESOURCE, SET.key(), Verb::UpdateStatus(unreadable)).unwrap();
    story.world.wait(1);
    story.world.call(ALLOCATION, PROOF.key(), Verb::Create(request)).unwrap();
    story.world.wait(60);
    assert_eq!((story.world.allocation(PROOF).is_some(), story.migrations()), (true, 2));
}

#[test]
fn a_settled_set_causes_no_request_and_a_new_controller_writes_nothing() {
    let mut story = Story::begin(3, json!({"runOnce": [MIGRATION], "minHealthyTime": "10s"}));
    story.world.wait(30);
    let (requests, version) = (story.world.requests, story.world.api.resource_version());
    story.world.wait(1200);
    story.world.crash_controller(0);
    story.world.wait(30);
    assert_eq!((story.world.requests, story.world.api.resource_version()), (requests, version));
}

#[test]
fn each_replica_is_healthy_for_the_minimum_time_before_the_next_goes_or_the_set_is_ready() {
    let mut story = Story::begin(3, json!({"minHealthyTime": "60s", "progressDeadline": "30s"}));
    story.release(2, Flaw::None);
    for expected in [["app:1", "app:1", "app:2"], ["app:1", "app:2", "app:2"], ["app:2"; 3]] {
        story.world.wait(55);
        assert_eq!((story.images(), story.world.set_reason()), (expected.into(), "RollingOut"));
        story.world.wait(8);
    }
    story.wait_for("Ready");
}

#[test]
fn the_deadline_covers_a_canary_that_cannot_start_and_survives_the_controller() {
    let mut story =
        Story::begin(2, json!({"canary": 1, "maxSurge": 1, "progressDeadline": "100s", "autoRevert": true}));
    story.release(2, Flaw::MistypedTag);
    story.wait_for("ReplicaFailed");
    story.world.wait(40);
    story.world.crash_controller(0);
    assert!((35..45).contains(&story.wait_for("Reverted")));
    assert_eq!((story.images(), story.world.sandboxes.len()), (vec!["app:1"; 2], 3));
}

#[test]
fn a_revert_needs_no_proof_and_no_promotion_and_holds_until_the_template_changes() {
    let mut story = Story::begin(3, json!({"canary": 2, "runOnce": [MIGRATION]}));
    story.release(2, Flaw::None);
    story.wait_for("AwaitingPromotion");
    story.world.wait(900);
    story.edit(|spec| spec["replicas"] = 4.into());
    story.world.wait(10);
    assert_eq!(
        (story.images(), story.world.set_reason()),
        (vec!["app:1", "app:2", "app:2", "app:1"], "AwaitingPromotion")
    );

    story.world.ask_set(RequestKind::Abort);
    story.wait_for("Reverted");
    story.edit(|spec| spec["replicas"] = 2.into());
    story.world.ask_set(RequestKind::Promote);
    story.world.wait(900);
    assert_eq!((story.images(), story.world.set_reason(), story.migrations()), (vec!["app:1"; 2], "Reverted", 2));

    story.release(3, Flaw::None);
    story.wait_for("AwaitingPromotion");
    story.world.ask_set(RequestKind::Promote);
    story.wait_for("Ready");
    assert_eq!((story.images(), story.migrations()), (vec!["app:3"; 2], 3));
}

#[test]
fn a_restart_of_a_canary_that_has_no_room_for_a_surge_waits_for_the_promotion() {
    for unavailable in [0, 1] {
        let mut story = Story::begin(2, json!({"canary": 1, "maxSurge": 1, "maxUnavailable": unavailable}));
        story.release(2, Flaw::None);
        story.wait_for("AwaitingPromotion");
        // The extra replica becomes an ordinary one, and is still the only canary that there may be.
        story.edit(|spec| spec["replicas"] = 3.into());
        story.world.ask_set(RequestKind::Restart);
        story.world.wait(900);
        assert_eq!((story.images(), story.world.set_reason()), (vec!["app:1", "app:1", "app:2"], "AwaitingPromotion"));

        story.world.ask_set(RequestKind::Promote);
        story.wait_for("Ready");
        let canary = story.world.allocation(REPLICAS[2]).unwrap();
        assert_eq!((story.images(), &canary["status"]["epoch"]), (vec!["app:2"; 3], &json!(2)));
    }
}

#[test]
fn a_pause_holds_the_rollout_and_its_deadline_but_not_scaling() {
    let mut story = Story::begin(2, json!({"progressDeadline": "30s", "runOnce": [MIGRATION]}));
    story.edit(|spec| spec["update"]["paused"] = true.into());
    story.release(2, Flaw::None);
    story.edit(|spec| spec["replicas"] = 3.into());
    story.world.wait(300);
    assert_eq!((story.images(), story.world.set_reason(), story.migrations()), (vec!["app:1"; 3], "Paused", 1));
    story.edit(|spec| spec["update"]["paused"] = false.into());
    story.wait_for("RollingOut");
    story.wait_for("Ready");
    assert_eq!(story.images(), ["app:2"; 3]);
}

#[test]
fn every_replica_of_a_revision_runs_one_digest_though_the_tag_moves() {
    let mut story = Story::begin(1, json!({}));
    story.edit(|spec| spec["template"]["spec"]["tasks"][0]["command"] = Value::Null);
    story.wait_for("Ready");
    story.world.registry = Some("sha256:2");
    story.world.crash_controller(0);
    story.edit(|spec| spec["replicas"] = 3.into());
    story.world.ask_set(RequestKind::Restart);
    story.wait_for("Ready");
    assert_eq!(story.images(), ["app:1@sha256:1"; 3]);

    story.world.registry = None;
    story.edit(|spec| spec["template"]["spec"]["pod"] = json!({"labels": {"a": "b"}}));
    story.wait_for("ImageLookupFailed");
    assert_eq!(story.world.set()["status"]["readyReplicas"], 3);
}

#[test]
fn a_failed_proof_is_kept_to_read_and_goes_with_the_edit_that_is_undone() {
    let mut story = Story::begin(1, json!({"runOnce": [MIGRATION], "autoRevert": true, "progressDeadline": "30s"}));
    story.release(2, Flaw::FailingMigration);
    story.wait_for("ProofFailed");
    story.world.wait(600);
    let failed = story.world.allocation(PROOF).map(revision_of);
    assert_eq!(
        (story.world.set_reason(), failed),
        ("ProofFailed", story.world.set()["status"]["updateRevision"].as_str())
    );
    story.release(1, Flaw::None);
    story.wait_for("Ready");
    story.world.wait(10);
    assert_eq!((story.world.allocation(PROOF), story.world.api.list(Resource::POD, None).count()), (None, 1));
}

#[test]
fn replicas_that_were_down_before_a_release_get_it_at_once() {
    let mut story = Story::begin(0, json!({}));
    story.release(2, Flaw::FailingCheck);
    story.wait_for("Ready");
    story.edit(|spec| spec["replicas"] = 3.into());
    story.world.wait(30);
    story.release(3, Flaw::None);
    story.wait_for("RollingOut");
    story.world.wait(1);
    assert_eq!(story.images(), ["app:3"; 3]);
}

#[test]
fn a_restart_reaches_a_canary_that_has_stable_replicas_above_it() {
    let mut story = Story::begin(2, json!({"canary": 1}));
    story.release(2, Flaw::None);
    story.wait_for("AwaitingPromotion");
    story.edit(|spec| spec["replicas"] = 3.into());
    story.world.wait(10);
    story.world.ask_set(RequestKind::Restart);
    story.wait_for("Canary");
    story.wait_for("AwaitingPromotion");
    assert_eq!(story.images(), ["app:1", "app:2", "app:1"]);
}

/// Lets a second controller act alone, then lets the first act too, with the replicas as it saw them before.
fn images_after_two_leaders(mut story: Story, meanwhile: impl FnOnce(&mut Story)) -> Vec<String> {
    story.world.start_controller();
    story.world.wait(5);
    story.world.stall_watch(0, ALLOCATION, Millis::seconds(300));
    story.world.fail_requests(0, Millis::seconds(100));
    meanwhile(&mut story);
    story.world.wait(400);
    story.images().into_iter().map(String::from).collect()
}

#[test]
fn a_controller_that_has_not_heard_of_an_update_begins_no_other() {
    for (update, flaw) in [(json!({"canary": 1}), Flaw::None), (json!({}), Flaw::FailingCheck)] {
        let images = images_after_two_leaders(Story::begin(3, update), |story| {
            // So that the replica that is chosen is not the one that the first controller would choose.
            story.edit(|spec| spec["replicas"] = 2.into());
            story.release(2, flaw);
            story.world.wait(20);
            story.edit(|spec| spec["replicas"] = 3.into());
        });
        assert_eq!(images, ["app:1", "app:2", "app:1"], "{flaw:?}");
    }
}

#[test]
fn a_controller_that_has_not_heard_of_a_canary_at_all_makes_no_other() {
    let images = images_after_two_leaders(Story::begin(2, json!({"canary": 1, "maxUnavailable": 2})), |story| {
        story.edit(|spec| spec["replicas"] = 3.into());
        story.wait_for("Ready");
        story.release(2, Flaw::None);
    });
    assert_eq!(images, ["app:1", "app:1", "app:2"]);
}

#[test]
fn a_controller_that_last_saw_the_canarys_index_being_deleted_makes_no_other() {
    let mut story = Story::begin(2, json!({"canary": 1, "maxUnavailable": 2}));
    story.world.start_controller();
    story.world.wait(5);
    story.world.fail_requests(0, Millis::seconds(100));
    story.world.delete_by_name(ALLOCATION, REPLICAS[1].key());
    story.world.stall_watch(0, ALLOCATION, Millis::seconds(300));
    story.world.wait(20);
    story.release(2, Flaw::None);
    story.world.wait(400);
    assert_eq!(story.images(), ["app:1", "app:2"]);
}

#[test]
fn a_controller_that_last_saw_an_earlier_replica_at_the_canarys_index_makes_no_other() {
    let mut story = Story::begin(2, json!({"canary": 1}));
    // Only replica 1 is written to again and again, and then it goes.
    for version in 2..6 {
        story.release(version, Flaw::None);
        story.wait_for("AwaitingPromotion");
    }
    let images = images_after_two_leaders(story, |story| {
        story.release(1, Flaw::None);
        story.edit(|spec| spec["replicas"] = 1.into());
        story.wait_for("Ready");
        story.edit(|spec| spec["replicas"] = 2.into());
        story.wait_for("Ready");
        story.release(6, Flaw::None);
        story.wait_for("AwaitingPromotion");
        story.edit(|spec| spec["replicas"] = 3.into());
    });
    assert_eq!(images, ["app:1", "app:6", "app:1"]);
}

#[test]
fn a_controller_that_last_saw_a_replica_since_scaled_away_does_not_count_on_it() {
    // Its index comes back into use by a surge, or by scaling.
    for (replicas, max_surge) in [(1, 1), (2, 0)] {
        let mut story = Story::begin(2, json!({"canary": 1}));
        story.release(2, Flaw::None);
        story.wait_for("AwaitingPromotion");
        story.world.start_controller();
        story.world.wait(5);
        story.world.stall_watch(0, ALLOCATION, Millis::seconds(300));
        story.world.fail_requests(0, Millis::seconds(100));
        story.edit(|spec| (spec["replicas"], spec["update"]["paused"]) = (1.into(), true.into()));
        story.world.wait(20);
        assert_eq!(story.images(), ["app:1"]);

        story.world.fail_requests(1, Millis::seconds(300));
        let update = json!({"maxUnavailable": 1 - max_surge, "maxSurge": max_surge, "minHealthyTime": "0s"});
        story.edit(|spec| (spec["replicas"], spec["update"]) = (replicas.into(), update));
        for _ in 0..4000 {
            story.world.pass(Millis(100));
            assert!(story.world.set_record.replicas.values().any(|it| it.is_ready), "none of {replicas} serves");
        }
        story.wait_for("Ready");
        assert_eq!(story.images(), vec!["app:2"; replicas]);
    }
}

#[test]
fn a_choice_that_was_recorded_and_never_carried_out_holds_up_no_revert() {
    let mut cancelled = 0;
    for requests in 1..120 {
        let mut story = Story::begin(2, json!({}));
        story.world.replicas[0].as_mut().unwrap().requests_left = Some(requests);
        story.release(2, Flaw::None);
        while story.world.replicas[0].is_some() && story.world.set_reason() != "Ready" {
            story.world.pass(Millis(5));
        }
        story.world.pass(Millis(5));
        if story.world.set()["status"]["updating"][0]["index"] == 0 && story.images() == ["app:1", "app:2"] {
            story.world.ask_set(RequestKind::Abort);
            story.wait_for("Reverted");
            assert_eq!((story.images(), &story.world.set()["status"]["updating"]), (vec!["app:1"; 2], &Value::Null));
            cancelled += 1;
        }
    }
    assert!(cancelled > 0, "the controller never died between a choice and its edit");
}

#[test]
fn a_replicas_new_pod_does_not_wait_for_the_old_lease_to_be_deleted() {
    let mut story = Story::begin(1, json!({}));
    let pod_name = |story: &Story| story.world.allocation(REPLICAS[0]).unwrap()["status"]["podName"].clone();
    let old = pod_name(&story);
    let has_old_lease = |story: &Story| {
        story.world.api.get(Resource::LEASE, &REPLICAS[0].key().sibling(old.as_str().unwrap())).is_some()
    };
    story.release(2, Flaw::None);
    while pod_name(&story) == old {
        assert!(has_old_lease(&story));
        story.world.pass(Millis(1));
    }
    story.wait_for("Ready");
    assert!(!has_old_lease(&story));
}

#[test]
fn a_message_that_keeps_changing_is_written_at_a_slower_pace_and_ends_up_right() {
    let mut story = Story::begin(2, json!({}));
    story.release(2, Flaw::FailingCheck);
    let (mut status, mut written_at, mut rewordings) = (Value::Null, 0, 0);
    for millis in 0..20_000 {
        story.world.pass(Millis(1));
        let new = &story.world.set()["status"];
        let is_reworded = new["message"] != status["message"]
            && ["reason", "waitingFor", "readyReplicas", "updatedReplicas"].iter().all(|it| new[it] == status[it]);
        if is_reworded && new["reason"] == "RollingOut" {
            assert!(millis - written_at >= 300, "{} ms after {status}", millis - written_at);
            rewordings += 1;
        }
        if *new != status {
            (status, written_at) = (new.clone(), millis);
        }
    }
    let quoted = story.world.allocation(REPLICAS[1]).unwrap()["status"]["message"].as_str().unwrap();
    assert!(rewordings > 0 && status["message"].as_str().unwrap().ends_with(quoted), "{status}");
}
