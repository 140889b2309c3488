//! Pods with `outageTolerance` in long outages and partitions. `controller.rs` and `disks.rs` have short ones.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::writer::{Writer, each, start_on_first_worker, timings, tolerating};
use crate::harness::*;

/// Twelve times the writers' `stopAfter`.
const LONG: Duration = Duration::from_secs(120);

fn wait_stopped(writer: &Writer) {
    eventually("its stop", || (writer.count("term") == 1).then_some(()).ok_or("no signal".into()));
}

fn ride_out(cause: fn(&Alone) -> Fault<'_>) {
    let test = Alone::start();
    let tolerant = ["tolerant-1", "tolerant-2"].map(|name| Writer::start(&test, name, tolerating(10, 2, 3600)));
    let plain = ["plain-1", "plain-2"].map(|name| Writer::start(&test, name, timings(10, 2)));
    each(&tolerant, |_, writer| writer.wait_witnessed());
    each(&plain, |_, writer| writer.wait_running());

    let outage = cause(&test);
    holds_for(LONG, "no tolerant pod is signalled", || tolerant.iter().all(|writer| writer.count("term") == 0));
    each(&tolerant, |_, writer| writer.wait_writing());
    each(&plain, |_, writer| assert_eq!(writer.count("term"), 1));
    outage.heal();

    each(&plain, |_, writer| {
        writer.wait_replaced();
        assert_eq!(writer.status()["epoch"], 2, "it lost an epoch to a node that was only coming back");
    });
    each(&tolerant, |_, writer| {
        let status = writer.wait_status("the outage on record", |status| status["lastOutage"].is_object());
        assert!(status["lastOutage"]["duration"].as_u64().unwrap() >= LONG.as_millis() as u64, "{status}");
        writer.assert_undisturbed();
        assert_eq!((&status["epoch"], writer.turns().len()), (&json!(1), 1));
    });
}

#[test]
#[ignore = "slow; make soak runs it"]
fn a_stopped_api_server_stops_no_tolerant_pod() {
    ride_out(Alone::stop_api);
}

#[test]
#[ignore = "slow; make soak runs it"]
fn an_unreachable_api_server_stops_no_tolerant_pod() {
    ride_out(Alone::cut_api);
}

#[test]
#[ignore = "slow; make soak runs it"]
fn an_api_server_that_fails_its_writes_stops_no_tolerant_pod() {
    ride_out(Alone::fail_writes);
}

#[test]
#[ignore = "slow; make soak runs it"]
fn a_node_that_is_cut_in_an_outage_stops_and_so_does_every_pod_once_a_witness_is_killed() {
    let test = Alone::start();
    let [node, other] = workers();
    let elsewhere = json!({"pod": {"nodeSelector": {"kubernetes.io/hostname": other}}});
    let bystander = Writer::start(&test, "bystander", merged(tolerating(10, 2, 3600), elsewhere));
    bystander.wait_witnessed();
    let cut_off = start_on_first_worker(&test, [("cut-off".into(), tolerating(10, 2, 3600))]).remove(0);
    cut_off.wait_witnessed();
    let witness = Api::in_namespace(CONTROLLER_NAMESPACE).processes(&test.leader(), "controller").remove(0);

    let outage = test.cut_api();
    holds_for(Duration::from_secs(15), "both run on", || bystander.count("term") + cut_off.count("term") == 0);
    let _cut = test.cut(&node);
    wait_stopped(&cut_off);
    holds_for(Duration::from_secs(10), "the other node's pod runs on", || bystander.count("term") == 0);
    witness.signal("KILL");
    wait_stopped(&bystander);
    outage.heal();
    cut_off.wait_replaced();
    bystander.wait_replaced();
}

#[test]
#[ignore = "slow; make soak runs it"]
fn a_pod_that_is_cut_off_with_every_witness_runs_on_and_new_controllers_wait_out_its_tolerance() {
    let test = Alone::start();
    let [node, other] = workers();
    let cordon = test.cordon(&other);
    let _values = test.set_chart_values(&json!({"nodeSelector": null, "tolerations": []}));
    cordon.heal();
    let writer = start_on_first_worker(&test, [("with-them".into(), tolerating(10, 2, 90))]).remove(0);
    writer.wait_witnessed();

    let _cut = test.cut(&node);
    let _cordon = test.cordon(&node);
    run("kubectl", &["rollout", "restart", "deployment/cadenza", "--namespace", CONTROLLER_NAMESPACE]);
    writer.wait_status("the wait", |status| status["reason"] == "WaitingForWitnesses");
    writer.wait_writing();
    assert_eq!((writer.count("start"), writer.count("term")), (1, 0));
    writer.wait_replaced();
    assert_eq!(writer.status()["history"][0]["fenced"], true);
}

/// The outage lasts 30 s, and the last renewal before it is up to 2.5 s older. A pod renews again within 2.5 s more.
#[test]
#[ignore = "slow; make soak runs it"]
fn an_outage_that_ends_around_any_deadline_leaves_one_writer() {
    let test = Alone::start();
    let case = |(name, spec): (String, Value)| Writer::start(&test, &name, spec);
    let of_tolerance = [15, 24, 27, 29, 31, 33, 35, 90].map(|it| (format!("tolerance-{it}"), tolerating(10, 3, it)));
    let of_stop_after = [30, 36].map(|it| (format!("stop-after-{it}"), tolerating(it, 3, 90)));
    let writers = Vec::from_iter(of_tolerance.into_iter().chain(of_stop_after).map(case));
    each(&writers, |_, writer| writer.wait_witnessed());
    let outage = test.cut_api();
    sleep(Duration::from_secs(30));
    outage.heal();
    let healed_at = jiff::Timestamp::now();
    each(&writers, |_, writer| writer.wait_settled(healed_at));
    assert_eq!([0, 7, 8, 9].map(|index| writers[index].count("start")), [2, 1, 1, 1]);
}
