//! One long cut of a node, and all that can go wrong during it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::writer::{Writer, each, seconds, start_on_first_worker, timings};
use crate::harness::{
    ALLOCATION, Alone, DEPLOYMENT, EVENT, Kind, LEASE, POD, Process, cluster, condition, eventually, merged, workers,
};

/// Its name, its spec, and what it does and expects while its node is cut off.
type Case = (&'static str, Value, fn(&Writer));

/// Taking this name keeps the controller from granting the ServiceAccount `mute` its Lease.
const GRANT: &str = "cadenza-pods-mute";

fn cases(cut_node: &str) -> Vec<Case> {
    let pinned = json!({
        "pod": {"nodeSelector": {"kubernetes.io/hostname": cut_node}, "tolerations": [{"operator": "Exists"}]},
        "reschedule": {"delay": "1s", "maxDelay": "8s"},
    });
    vec![
        ("ignores-term", timings(15, 4), is_killed_then_replaced_elsewhere_and_says_so),
        ("frozen", timings(20, 2), needs_no_supervisor),
        ("restarted", timings(20, 2), is_not_rerun_by_a_container_restart),
        // A grace that outlasts the start of a replacement shows up one that comes too soon.
        ("pod-deleted", timings(15, 15), outlasts_a_forced_deletion),
        ("pod-failed", timings(15, 15), outlasts_a_phase_that_no_kubelet_saw),
        ("lease-deleted", timings(15, 15), outlasts_its_lease),
        ("recreated", timings(15, 15), holds_back_an_allocation_of_the_same_name),
        ("shortened", timings(40, 2), keeps_the_timings_that_it_began_with),
        ("rebound", merged(timings(15, 2), pinned), gives_up_a_replacement_on_the_same_node),
        ("no-replace", merged(timings(15, 2), json!({"reschedule": {"onDisruption": "Fail"}})), ends_as_lost),
        ("no-disconnect", json!({}), runs_on_unreplaced_and_says_why),
    ]
}

#[test]
fn a_cut_off_pod_never_runs_beside_its_replacement_though_a_deployments_does() {
    let test = Alone::start();
    let [node, other] = workers();
    let cases = cases(&node);
    let mut writers =
        start_on_first_worker(&test, cases.iter().map(|(name, spec, _)| (name.to_string(), spec.clone())));
    let mut checks: Vec<_> = cases.iter().map(|case| case.2).collect();
    let cordon = test.cordon(&other);
    let control = start_deployment(&test);
    writers.push(start_unable_to_renew(&test));
    checks.push(is_replaced_having_run_nothing);
    cordon.heal();

    let cut = test.cut(&node);
    each(&writers, |index, writer| checks[index](writer));
    eventually("the Deployment to overlap", || control.has_overlapped().then_some(()).ok_or("no overlap".into()));
    drop(control);

    // Whatever has moved is left alone when the node returns, and its old pod stays stopped.
    let before: Vec<_> = writers.iter().map(|writer| (writer.status(), writer.count("start"))).collect();
    cut.heal();
    let rebound = writers.iter().find(|writer| writer.name == "rebound").unwrap();
    rebound.wait_replaced();
    each(&writers, |index, writer| match writer.name.as_str() {
        "rebound" => assert_eq!(writer.count("start"), 2),
        "no-replace" => assert_eq!((&writer.status()["phase"], writer.count("start")), (&json!("Lost"), 1)),
        _ => {
            writer.wait_running();
            let (status, starts) = &before[index];
            assert_eq!((&writer.status()["podName"], writer.count("start")), (&status["podName"], *starts));
        }
    });
}

fn is_killed_then_replaced_elsewhere_and_says_so(writer: &Writer) {
    let [node, other] = workers();
    writer.wait_replaced();
    let status = writer.wait_status("a live heartbeat", |status| status["heartbeat"]["state"] == "Alive");
    let lost = &status["history"][0];
    assert_eq!((&status["epoch"], &status["nodeName"]), (&json!(2), &json!(other)));
    assert_eq!((&lost["reason"], &lost["nodeName"]), (&json!("HeartbeatLost"), &json!(node)));
    assert!(writer.turns()[0].last_at < seconds(&lost["endedAt"]), "it wrote after {lost}");
    assert_eq!(writer.count("term"), 1);

    let old_pod = lost["podName"].as_str().unwrap();
    writer.test.wait_gone(POD, old_pod);
    writer.test.wait_gone(LEASE, old_pod);
    for (reason, words) in [("HeartbeatLate", "safe to replace at 2"), ("HeartbeatLost", "safe to replace since 2")] {
        eventually(&format!("a {reason} Event"), || {
            let events = writer.test.list(EVENT, "");
            let warnings = events.iter().filter(|event| event["reason"] == reason && event["type"] == "Warning");
            let notes: Vec<_> = warnings.filter_map(|event| event["note"].as_str()).collect();
            let tells_all = |note: &&str| [old_pod, &node, words].iter().all(|part| note.contains(part));
            notes.iter().any(tells_all).then_some(()).ok_or_else(|| format!("{notes:?}"))
        });
    }
}

/// Freezes the supervisor until a replacement writes, and gives the process to thaw.
fn fail_over_frozen(writer: &Writer) -> Process {
    let supervisor = writer.test.processes(&writer.pod(), "cadenza").swap_remove(1);
    supervisor.signal("STOP");
    writer.wait_replaced();
    assert_eq!(writer.count("term"), 0, "the supervisor was not frozen in time");
    supervisor
}

fn needs_no_supervisor(writer: &Writer) {
    fail_over_frozen(writer).signal("CONT");
    writer.wait_writing();
}

/// The supervisor wakes to a new shim, believing that its task should be running.
fn is_not_rerun_by_a_container_restart(writer: &Writer) {
    let shim = writer.test.processes(&writer.pod(), &writer.name).swap_remove(0);
    let supervisor = fail_over_frozen(writer);
    let shims = || -> BTreeSet<String> {
        let script = r#"for process in /proc/[0-9]*; do
            grep -qs ^/.cadenza/shim $process/cmdline || continue
            tr '\0' '\n' <$process/environ | grep -qx "CADENZA_TASK=$1" && echo $process
        done; true"#;
        let found =
            cluster(&["node-exec", &shim.node, "/cadenza-test/bin/busybox", "sh", "-c", script, "sh", &writer.name]);
        found.lines().map(Into::into).collect()
    };
    let before = shims();
    shim.signal("KILL");
    eventually("the container to restart", || (!shims().is_subset(&before)).then_some(()).ok_or("no new shim".into()));
    supervisor.signal("CONT");
    writer.wait_writing();
    assert_eq!(writer.count("start"), 2);
}

fn outlasts_a_forced_deletion(writer: &Writer) {
    writer.test.force_delete(POD, &writer.pod());
    writer.wait_replaced();
}

fn outlasts_a_phase_that_no_kubelet_saw(writer: &Writer) {
    writer.test.patch_status(POD, &writer.pod(), &json!({"phase": "Failed", "containerStatuses": null}));
    writer.wait_replaced();
}

fn outlasts_its_lease(writer: &Writer) {
    writer.test.delete(LEASE, &writer.pod());
    writer.wait_replaced();
}

fn holds_back_an_allocation_of_the_same_name(writer: &Writer) {
    writer.test.delete(ALLOCATION, &writer.name);
    writer.test.wait_gone(ALLOCATION, &writer.name);
    writer.apply(merged(timings(15, 15), on_second_worker()));
    writer.wait_replaced();
}

/// For a pod that has no history to keep it off the cut node.
fn on_second_worker() -> Value {
    json!({"pod": {"nodeSelector": {"kubernetes.io/hostname": workers()[1]}}})
}

fn keeps_the_timings_that_it_began_with(writer: &Writer) {
    writer.apply(merged(timings(12, 1), on_second_worker()));
    writer.wait_replaced();
}

fn gives_up_a_replacement_on_the_same_node(writer: &Writer) {
    let [node, _] = workers();
    writer.wait_status("a replacement that never started", |status| {
        let mut history = status["history"].as_array().into_iter().flatten();
        history.any(|ended| ended["reason"] == "NeverStarted" && ended["nodeName"] == node.as_str())
    });
}

fn ends_as_lost(writer: &Writer) {
    let lost = writer.test.wait_phase(ALLOCATION, &writer.name, "Lost");
    let (status, heartbeat) = (&lost["status"], &lost["status"]["heartbeat"]);
    assert_eq!((&status["reason"], &heartbeat["state"]), (&json!("HeartbeatLost"), &json!("Lost")));
    assert_eq!(condition(&lost, "Failed")["status"], "True");
    writer.test.wait_gone(POD, &writer.pod());
    let times = [seconds(&heartbeat["lastSeenAt"]), writer.turns()[0].last_at, seconds(&heartbeat["safeAt"])];
    assert!(times.is_sorted(), "last seen, last write and safe: {times:?}");
}

fn runs_on_unreplaced_and_says_why(writer: &Writer) {
    let status = writer.wait_status("the reason", |status| status["reason"] == "NodeUnreachable");
    assert!(status["message"].as_str().unwrap().contains("spec.disconnect"), "{status}");
    writer.wait_writing();
    assert_eq!((&writer.status()["epoch"], writer.count("start"), writer.count("term")), (&json!(1), 1, 0));
}

fn start_unable_to_renew(test: &Alone) -> Writer<'_> {
    test.kubectl(&["create", "serviceaccount", "mute"]);
    test.apply(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": GRANT}}));
    let writer =
        Writer::start(test, "unrenewed", merged(timings(15, 2), json!({"pod": {"serviceAccountName": "mute"}})));
    test.processes(&writer.pod(), &writer.name);
    writer
}

fn is_replaced_having_run_nothing(writer: &Writer) {
    assert_eq!(writer.status()["heartbeat"]["state"], "Pending");
    writer.test.delete(Kind("rbac.authorization.k8s.io/v1", "Role"), GRANT);
    writer.wait_running();
    let status = writer.status();
    assert_eq!((&status["history"][0]["reason"], writer.count("start")), (&json!("NeverStarted"), 1));
    assert_eq!(status["pod"]["uid"], writer.turns()[0].pod_uid);
}

/// The control, which shows that the judge can see an overlap.
fn start_deployment(test: &Alone) -> Writer<'_> {
    let writer = Writer::new(test, "deployment");
    let labels = json!({"app": writer.name});
    let toleration = json!({"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1});
    let pod = json!({
        "containers": [writer.task(json!({}))],
        "volumes": [test.trace.volume()],
        "tolerations": [toleration],
        "terminationGracePeriodSeconds": 1,
    });
    test.apply(&json!({
        "apiVersion": DEPLOYMENT.0, "kind": DEPLOYMENT.1, "metadata": {"name": writer.name},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    }));
    writer.wait_writing();
    writer
}
