//! Faults that end, or that are only partial.

use serde_json::json;

use super::writer::{each, start_on_first_worker, timings};
use crate::harness::{Alone, workers};

/// The network heals as the first of these is revoked, some 13 s after its last renewal. The others' deadlines lie
/// close on both sides of that moment, in steps smaller than the spread of their last renewals.
const LADDER: [(&str, u32, u32); 9] = [
    ("after-revoke", 10, 2),
    ("around-revoke", 10, 3),
    ("after-kill", 11, 2),
    ("around-kill", 10, 4),
    ("before-kill", 10, 6),
    ("after-stop", 12, 8),
    ("around-stop", 15, 8),
    ("before-stop", 18, 8),
    ("long-before-stop", 60, 8),
];

#[test]
fn a_network_that_heals_around_any_deadline_leaves_one_writer() {
    let test = Alone::start();
    let cases = LADDER.map(|(name, stop_after, grace)| (name.into(), timings(stop_after, grace)));
    let writers = start_on_first_worker(&test, cases);
    let cut = test.cut(&workers()[0]);
    writers[0].wait_status("its loss", |status| status["history"][0]["fenced"] == true);
    cut.heal();
    let healed_at = jiff::Timestamp::now();
    each(&writers, |_, writer| writer.wait_settled(healed_at));
    assert_eq!([&writers[0], &writers[8]].map(|writer| writer.count("start")), [2, 1]);
}

#[test]
fn a_pod_whose_renewals_arrive_but_get_no_reply_stops_before_it_is_replaced() {
    let test = Alone::start();
    let writers = start_on_first_worker(&test, [("no-replies".into(), timings(10, 2))]);
    let _fault = test.drop_replies(&workers()[0]);
    writers[0].wait_replaced();
    assert_eq!(writers[0].status()["history"][0]["reason"], "HeartbeatLost");
}

#[test]
fn a_node_that_restarts_reruns_nothing_in_its_old_pods() {
    let test = Alone::start();
    let cases = [("with-disconnect".into(), timings(10, 2)), ("without-disconnect".into(), json!({}))];
    let writers = start_on_first_worker(&test, cases);
    test.restart_node(&workers()[0]);
    each(&writers, |_, writer| {
        writer.wait_replaced();
        let status = writer.status();
        assert_eq!((&status["epoch"], writer.count("start")), (&json!(2), 2));
        assert_eq!(status["run"].get("attempts"), None, "a disruption spends no attempt");
    });
}
