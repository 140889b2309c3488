//! Schedules whose node is cut off in mid-run, beside a CronJob.

use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use super::writer::{Writer, each, timings};
use crate::harness::*;

#[test]
fn no_two_runs_overlap_across_a_cut_and_later_ones_resume_where_a_cron_jobs_overlap() {
    let test = Alone::start();
    let [node, other] = workers();
    let lost = merged(timings(15, 2), json!({"reschedule": {"onDisruption": "Fail"}}));
    let cases = [
        ("forbid", "Forbid", lost.clone()),
        ("skip", "Skip", lost),
        ("replace", "Replace", timings(15, 2)),
        ("unfenced", "Replace", json!({})),
    ];
    let (writers, peer) = (cases.each_ref().map(|(name, ..)| Writer::new(&test, name)), Writer::new(&test, "peer"));

    // Each has one run on the node, and is suspended until the cut, so that nothing else can be the cause of an overlap.
    let cordon = test.cordon(&other);
    for (writer, (name, policy, template)) in writers.iter().zip(cases) {
        let spec = json!({"concurrencyPolicy": policy, "suspend": true, "template": {"spec": template}});
        test.apply(&test.cron(name, "@every 10s", &[writer.task(json!({"killTimeout": "1s"}))], spec));
        test.trigger(name, "first");
    }
    test.apply(&test.cron_job("peer", &peer.task(json!({})), json!({"concurrencyPolicy": "Replace", "suspend": true})));
    // A CronJob that has missed a time starts at once.
    test.patch_status(CRON_JOB, "peer", &json!({"lastScheduleTime": Timestamp::now() - 2.minutes()}));
    test.set_suspended(CRON_JOB, "peer", false);
    test.wait_until(CRON_JOB, "peer", "a Job", |peer| peer["status"]["active"].is_array());
    test.set_suspended(CRON_JOB, "peer", true);
    each(&writers, |_, writer| writer.wait_writing());
    peer.wait_writing();
    cordon.heal();

    // The scheduler would go on using the node until it is marked unreachable.
    let (cut, _cordon) = (test.cut(&node), test.cordon(&node));
    writers.iter().for_each(|writer| test.set_suspended(CRON, &writer.name, false));
    test.set_suspended(CRON_JOB, "peer", false);
    let has_resumed = |status: &Value| status["lastScheduleTime"].is_string();
    each(&writers[..3], |_, writer| {
        let status = test.wait_cron(&writer.name, "a later run", has_resumed);
        let first = status["recent"].as_array().unwrap().last().unwrap();
        assert_eq!(first["outcome"], if writer.name == "replace" { "Replaced" } else { "Lost" });
        assert!(writer.name != "skip" || status["lastSkip"]["reason"] == "RunActive", "{status}");
        // Not before: under Replace, the next time may have stopped that run already.
        writer.wait_replaced();
        test.set_suspended(CRON, &writer.name, true);
    });
    eventually("the CronJob's runs to overlap", || {
        peer.has_overlapped().then_some(()).ok_or(format!("{:?}", peer.turns()))
    });

    // With no heartbeat nothing proves its end, so its run goes on alone until the node is back.
    let unfenced = &writers[3];
    unfenced.wait_writing();
    assert!(!has_resumed(&test.wait_cron("unfenced", "to wait", |status| status["reason"] == "WaitingForRun")));
    cut.heal();
    test.wait_cron("unfenced", "a later run", has_resumed);
    unfenced.wait_replaced();
    assert!(writers.iter().all(|writer| !writer.has_overlapped()));
}
