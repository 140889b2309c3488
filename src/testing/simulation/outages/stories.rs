//! Plain stories of outages. The world judges every start for an overlap.

use serde_json::json;

use super::scenario::tolerant_world;
use crate::api::{EndReason, Reason};
use crate::base::Millis;
use crate::base::rest::Resource;
use crate::testing::simulation::specs;
use crate::testing::simulation::world::{NEIGHBOURS, World};

/// `stopAfter`, `grace` and the margin, rounded up, and a pod's start.
const USUAL_FAILOVER: u64 = 15;

fn outage(world: &mut World, seconds: u64) {
    world.api_down_until = world.now + Millis::seconds(seconds);
}

/// Only for the first pod, since the scheduler here would as soon put the next on the same node.
fn cut_node(world: &mut World, seconds: u64) {
    let until = world.now + Millis::seconds(seconds);
    (world.sandboxes[0].cut_until, world.sandboxes[0].unattended_until) = (until, until);
}

/// Whether each pod that there has been runs its task now.
fn running(world: &World) -> Vec<bool> {
    world.sandboxes.iter().map(|sandbox| sandbox.runs_anything()).collect()
}

fn sets(world: &World) -> Vec<usize> {
    world.status.live_witnesses().unwrap().sets.iter().map(|set| set.members.len()).collect()
}

fn events(world: &World, reason: &str) -> usize {
    world.api.list(Resource::EVENT, None).filter(|(_, event)| event["reason"] == reason).count()
}

#[test]
fn an_outage_of_any_length_within_the_tolerance_stops_only_a_pod_without_it() {
    for seconds in (2..16).chain([120, 590]) {
        let mut world = tolerant_world(seconds, "10m");
        let mut plain = specs::plain_service();
        plain["disconnect"] = json!({"stopAfter": "10s", "grace": "2s"});
        world.apply_as(NEIGHBOURS[0], &plain);
        world.wait(5);
        outage(&mut world, seconds);
        world.wait(seconds + 40);
        assert_eq!(
            (world.status.epoch, &world.status.reason, running(&world)[0]),
            (1, &Reason::Ready, true),
            "{seconds}"
        );
        if seconds >= 11 {
            assert_eq!(running(&world), [true, false, true]);
            let lasted = world.status.last_outage.unwrap().duration.duration().as_secs();
            assert!((seconds..seconds + 8).contains(&lasted) && events(&world, "OutageRiddenOut") == 1, "{lasted}");
        }
    }
}

#[test]
fn the_pod_stops_once_its_tolerance_has_run_out_and_returns_afterwards() {
    let mut world = tolerant_world(1, "1m");
    outage(&mut world, 90);
    world.wait(55);
    assert_eq!(running(&world), [true]);
    world.wait(8);
    assert_eq!(running(&world), [false]);
    world.wait(45);
    assert_eq!((running(&world), world.status.history[0].reason), (vec![false, true], EndReason::HeartbeatLost));
    assert!(world.status.history[0].message.contains("all of its outageTolerance"));
}

#[test]
fn with_a_healthy_api_server_a_failover_takes_the_usual_time() {
    let mut world = tolerant_world(1, "1h");
    assert_eq!(sets(&world), [2]);
    cut_node(&mut world, 999);
    world.wait(USUAL_FAILOVER);
    assert_eq!(running(&world), [false, true]);
}

#[test]
fn a_node_that_is_cut_in_an_outage_fails_over_once_that_has_ended() {
    let mut world = tolerant_world(1, "1h");
    outage(&mut world, 60);
    world.wait(30);
    cut_node(&mut world, 999);
    world.wait(13);
    assert_eq!(running(&world), [false]);
    world.wait(17 + USUAL_FAILOVER);
    assert_eq!(running(&world), [false, true]);
}

#[test]
fn a_witness_that_restarts_in_an_outage_is_a_new_one_so_the_pod_stops() {
    let mut world = tolerant_world(1, "1h");
    outage(&mut world, 60);
    world.wait(20);
    let pod = world.kill_witness(1);
    world.start_witness(pod);
    world.wait(13);
    assert_eq!(running(&world), [false]);
}

#[test]
fn a_pod_that_is_cut_off_with_all_its_witnesses_runs_on_and_is_not_replaced_before_its_tolerance_ends() {
    let mut world = tolerant_world(1, "2m");
    cut_node(&mut world, 999);
    (0..2).for_each(|index| world.cut_off_witness(index, Millis::seconds(999)));
    world.wait(110);
    assert_eq!((running(&world), &world.status.reason), (vec![true], &Reason::WaitingForWitnesses));
    world.wait(25);
    assert_eq!(running(&world), [false, true]);
}

#[test]
fn a_leader_outside_the_pods_set_goes_by_an_echo_a_resignation_or_a_restart() {
    let ways: [fn(&mut World); 3] = [
        |_| {},
        |world| world.retire_witness(1),
        |world| {
            let pod = world.kill_witness(1);
            world.start_witness(pod);
        },
    ];
    for way in ways {
        let mut world = tolerant_world(1, "1h");
        cut_node(&mut world, 999);
        world.start_witness(2);
        // While it is cut off, the other member cannot be elected.
        world.cut_off_witness(1, Millis::seconds(5));
        world.kill_witness(0);
        world.wait(10);
        way(&mut world);
        world.wait(USUAL_FAILOVER + 10);
        assert_eq!(running(&world), [false, true]);
        assert_ne!(world.replicas.iter().flatten().next().unwrap().witness, Some(1));
    }
}

#[test]
fn members_that_are_lost_without_a_word_clear_nothing() {
    let mut world = tolerant_world(1, "2m");
    cut_node(&mut world, 999);
    (0..2).for_each(|index| _ = world.kill_witness(index));
    world.wait(110);
    assert_eq!((running(&world), events(&world, "WaitingForWitnesses")), (vec![false], 1));
    world.wait(25);
    assert_eq!(running(&world), [false, true]);
}

#[test]
fn a_pod_follows_an_upgrade_of_the_controllers_whose_old_leases_are_cleared_away() {
    let mut world = tolerant_world(1, "1h");
    for old in 0..2 {
        world.start_witness(2 + old);
        world.wait(3);
        world.retire_witness(old);
    }
    world.wait(15);
    assert_eq!(sets(&world), [2]);
    outage(&mut world, 60);
    world.wait(700);
    assert_eq!((running(&world), world.api.list(Resource::LEASE, Some("system")).count()), (vec![true], 2));
}

#[test]
fn a_pod_that_cannot_reach_its_witnesses_says_so_before_any_outage() {
    let mut world = tolerant_world(1, "1h");
    world.drops_datagrams = true;
    world.start_witness(2);
    world.wait(45);
    assert_eq!((world.status.live_witnesses().unwrap().unreachable, events(&world, "WitnessUnreachable")), (3, 1));
    world.drops_datagrams = false;
    world.wait(65);
    assert_eq!(world.status.live_witnesses().unwrap().unreachable, 0);
}

#[test]
fn a_new_pod_on_a_node_that_is_slow_to_return_from_an_outage_keeps_its_epoch() {
    let mut world = tolerant_world(1, "11s");
    outage(&mut world, 60);
    (0..2).for_each(|node| world.cut_off_node(node, Millis::seconds(60 + 115)));
    world.wait(60 + 125);
    assert_eq!((world.status.epoch, &world.status.reason), (2, &Reason::Ready));
}
