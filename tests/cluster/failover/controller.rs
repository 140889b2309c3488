//! Faults of the controller and of the API server.

use std::time::Duration;

use serde_json::json;

use super::writer::{Writer, each, seconds, start_on_first_worker, timings, tolerating};
use crate::harness::{Alone, Api, CONTROLLER_NAMESPACE, LEASE, POD, holds_for, merged, workers};

const ELECTION: &str = "cadenza-controller";

/// A standby that waited for expiry could not take over until a whole lease after the last renewal.
fn hand_over(test: &Alone) {
    let (system, leader) = (Api::in_namespace(CONTROLLER_NAMESPACE), test.leader());
    let old = system.get(LEASE, ELECTION)["spec"].take();
    system.delete(POD, &leader);
    let new = system.wait_until(LEASE, ELECTION, "a new leader", |lease| {
        lease["spec"]["holderIdentity"].as_str().is_some_and(|holder| holder != leader)
    });
    let gap = seconds(&new["spec"]["acquireTime"]) - seconds(&old["renewTime"]);
    assert!(gap < old["leaseDurationSeconds"].as_f64().unwrap(), "the standby waited for expiry: {gap} s");
}

/// No controller runs for ten times the steady pod's `stopAfter`. The other pod is cut off just before they return,
/// and then sees three leaders come.
#[test]
fn a_controller_that_is_down_stops_nothing_and_each_new_leader_waits_afresh() {
    let test = Alone::start();
    let [node, other] = workers();
    let elsewhere = json!({"pod": {"nodeSelector": {"kubernetes.io/hostname": other}}});
    let steady = Writer::start(&test, "steady", merged(timings(6, 1), elsewhere));
    steady.wait_running();
    let writers = start_on_first_worker(&test, [("cut-off".into(), timings(10, 20))]);
    let down = test.stop_controller();
    holds_for(Duration::from_secs(60), "the steady pod was not signalled", || steady.count("term") == 0);
    writers[0].assert_undisturbed();

    let _cut = test.cut(&node);
    down.heal();
    hand_over(&test);
    test.kill_leader();
    let killed_at = jiff::Timestamp::now().as_duration().as_secs_f64();
    writers[0].wait_replaced();
    let lost = &writers[0].status()["history"][0];
    assert!(seconds(&lost["endedAt"]) > killed_at + 30.0, "the last leader cut the wait short: {lost}");
    steady.assert_undisturbed();
}

#[test]
fn an_api_outage_stops_only_those_whose_stop_after_and_tolerance_it_exceeds_and_they_return() {
    let test = Alone::start();
    let cases = [("exceeded", timings(10, 1)), ("under-half", timings(30, 1)), ("no-disconnect", json!({}))];
    let writers = cases.map(|(name, spec)| Writer::start(&test, name, spec));
    each(&writers, |_, writer| writer.wait_running());
    let tolerant = Writer::start(&test, "tolerant", tolerating(10, 1, 3600));
    tolerant.wait_witnessed();
    let outage = test.cut_api();
    std::thread::sleep(Duration::from_secs(13));
    outage.heal();
    writers[0].wait_replaced();
    assert_eq!(writers[0].status()["history"][0]["reason"], "HeartbeatLost");
    let ended_at = jiff::Timestamp::now();
    test.wait_until(LEASE, &writers[1].pod(), "a renewal", |lease| {
        seconds(&lease["spec"]["renewTime"]) > ended_at.as_duration().as_secs_f64()
    });
    each(&writers[1..], |_, writer| writer.assert_undisturbed());
    tolerant.wait_status("the outage on record", |status| status["lastOutage"]["duration"].as_u64() >= Some(13_000));
    tolerant.assert_undisturbed();
    assert!(test.kubectl(&["events", "--for=allocation/tolerant"]).contains("OutageRiddenOut"));
}
