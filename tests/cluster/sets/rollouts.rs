//! Rollouts as a client of the Service sees them, beside a Deployment's.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use super::traffic::*;
use crate::harness::*;
use crate::operations::argo_cd_health;
use crate::scripts::*;

fn revisions(test: &Test, set: &str) -> Vec<Value> {
    let replicas = test.list(ALLOCATION, &format!("cadenza.dev/set={set}"));
    replicas.iter().map(|replica| replica["metadata"]["labels"]["cadenza.dev/revision"].clone()).collect()
}

fn never_ready() -> Value {
    json!({"readinessProbe": {"httpGet": {"path": "/missing"}}})
}

#[test]
fn no_request_fails_in_a_rollout_of_three_or_in_a_rolling_restart() {
    let test = Test::start();
    let apply = |version| {
        let (web, three) = (web(&test, version, json!({})), json!({"replicas": 3}));
        test.apply(&test.set("shop", std::slice::from_ref(&web), three.clone()));
        test.apply(&test.peer(DEPLOYMENT, "peer", &web, three));
        test.wait_set("shop", "Ready");
        wait_deployment(&test, "peer");
    };
    apply("v1");
    let clients = ["shop", "peer"].map(|app| Client::start(&test, app));

    assert_eq!(fewest_serving(&test, "shop", || apply("v2")), 2);
    clients.iter().for_each(|client| client.assert_served("v2"));
    test.trace.assert_order(&["start v2 shop-2", "start v2 shop-1", "start v2 shop-0"]);

    let before = test.get(SET, "shop");
    let restart = || {
        test.kubectl(&["rollout", "restart", "deployment/peer"]);
        assert_eq!(test.ask_set("shop", "restart", "1")["state"], "Accepted");
        test.wait_set("shop", "Ready");
        wait_deployment(&test, "peer");
    };
    assert_eq!(fewest_serving(&test, "shop", restart), 2);
    clients.iter().for_each(|client| client.assert_served("v2"));
    test.trace.assert_counts(&[("start v2 shop-0", 2), ("start v2 shop-1", 2), ("start v2 shop-2", 2)]);
    let after = test.get(SET, "shop");
    assert_eq!(
        [&after["spec"], &after["status"]["stableRevision"]],
        [&before["spec"], &before["status"]["updateRevision"]]
    );

    // No pod of the old revision, and none of the proof, is left.
    let pods = [0, 1, 2].map(|index| test.pod_of(&format!("shop-{index}")));
    test.wait_for_only(POD, "app=shop", &pods.each_ref().map(String::as_str));
    let reasons = Vec::from_iter(
        test.list(EVENT, "").into_iter().filter(|it| it["regarding"]["kind"] == SET.1).map(|it| it["reason"].clone()),
    );
    assert!(
        ["Proving", "RollingOut", "Restarting", "Ready"].iter().all(|reason| reasons.contains(&json!(reason))),
        "{reasons:?}"
    );
}

#[test]
fn no_request_fails_for_one_replica_with_a_surge_even_with_a_mistyped_tag() {
    let test = Test::start();
    let apply = |web: Value| {
        test.apply(&test.set("shop", std::slice::from_ref(&web), json!({"update": {"maxSurge": 1}})));
        test.apply(&test.peer(DEPLOYMENT, "peer", &web, json!({})));
    };
    apply(web(&test, "v1", json!({})));
    test.wait_set("shop", "Ready");
    let clients = ["shop", "peer"].map(|app| Client::start(&test, app));

    apply(web(&test, "v2", mistyped_tag()));
    let stalled = test.wait_set("shop", "ReplicaFailed");
    assert_mentions(&condition(&stalled, "Stalled")["message"], "replica shop-1: container web cannot pull its image");
    clients.iter().for_each(|client| client.assert_served("v1"));

    apply(web(&test, "v2", json!({})));
    test.wait_set("shop", "Ready");
    clients.iter().for_each(|client| client.assert_served("v2"));
    test.trace.assert_order(&["start v2 shop-1", "start v2 shop-0"]);
    test.wait_for_only(ALLOCATION, "", &["shop-0"]);
}

#[test]
fn a_release_that_fails_its_check_takes_down_no_more_than_the_budget_and_is_reverted() {
    let test = Test::start();
    let apply = |web: Value, update: Value| {
        let strategy = json!({"rollingUpdate": {"maxUnavailable": 1, "maxSurge": 0}});
        test.apply(&test.peer(DEPLOYMENT, "peer", &web, json!({"replicas": 3, "strategy": strategy})));
        test.apply(&test.set("shop", &[web], json!({"replicas": 3, "update": update})))
    };
    apply(web(&test, "v1", json!({})), json!({}));
    let stable = test.wait_set("shop", "Ready")["status"]["stableRevision"].take();
    wait_deployment(&test, "peer");
    let clients = ["shop", "peer"].map(|app| Client::start(&test, app));

    let bad = web(&test, "v2", never_ready());
    let fewest = fewest_serving(&test, "shop", || {
        apply(bad.clone(), json!({}));
        test.wait_until(SET, "shop", "the check", |set| {
            set["status"]["message"].to_string().contains("check readiness")
        });
        let applied = apply(bad.clone(), json!({"progressDeadline": "10s"}));
        let stalled = test.wait_set("shop", "ProgressDeadlineExceeded");
        assert_mentions(&stalled["status"]["message"], "replica shop-2: check readiness");
        assert_eq!((&stalled["status"]["waitingFor"], argo_cd_health(&stalled)), (&json!("shop-2"), "Degraded".into()));

        apply(bad.clone(), json!({"progressDeadline": "10s", "autoRevert": true}));
        let reverted = test.wait_set("shop", "Reverted");
        assert_eq!(reverted["spec"]["template"], applied["spec"]["template"]);
        assert_eq!(
            (&reverted["status"]["readyReplicas"], &condition(&reverted, "Stalled")["status"]),
            (&json!(3), &json!("True"))
        );
    });
    assert_eq!((fewest, revisions(&test, "shop")), (2, vec![stable; 3]));
    clients.iter().for_each(|client| client.assert_served("v1"));
    // The Deployment keeps its budget too, but stays a replica short.
    test.wait_until(DEPLOYMENT, "peer", "one replica down", |peer| {
        peer["status"]["updatedReplicas"] == 1 && peer["status"]["readyReplicas"] == 2
    });
    test.trace.assert_counts(&[
        ("start v1 shop-0", 1),
        ("start v1 shop-1", 1),
        ("start v1 shop-2", 2),
        ("start v2 shop-2", 1),
    ]);
}

#[test]
fn a_stuck_rollout_spreads_to_no_evicted_or_added_replica_and_a_corrected_template_frees_it() {
    let test = Test::start();
    let apply = |version, fields: Value, replicas: u32| {
        let web = web(&test, version, merged(fields, json!({"lifecycle": {"preStop": {"sleep": {"seconds": 1}}}})));
        test.apply(&test.set("shop", &[web], json!({"replicas": replicas})));
    };
    apply("v1", json!({}), 2);
    test.wait_set("shop", "Ready");
    apply("v2", never_ready(), 2);
    test.trace.wait_for("start v2 shop-1");

    test.evict(&test.pod_of("shop-0"));
    apply("v2", never_ready(), 3);
    test.wait_ready_in_epoch("shop-0", 2);
    test.wait_ready(ALLOCATION, "shop-2");
    test.trace.assert_counts(&[
        ("start v1 shop-0", 2),
        ("start v1 shop-2", 1),
        ("start v2 shop-0", 0),
        ("start v2 shop-2", 0),
    ]);

    apply("v3", json!({}), 3);
    test.wait_set("shop", "Ready");
    test.trace.assert_order(&["start v3 shop-1", "start v3 shop-2", "start v3 shop-0"]);
}

#[test]
fn an_edit_of_a_probe_rolls_in_place_and_stops_at_the_first_replica_that_fails_it() {
    let test = Test::start();
    let apply = |fields| test.apply(&test.set("shop", &[web(&test, "v1", fields)], json!({"replicas": 3})));
    apply(json!({}));
    test.wait_set("shop", "Ready");
    apply(never_ready());
    test.wait_reason("shop-2", "CheckFailing");
    holds_for(Duration::from_secs(3), "one replica has the edit", || {
        test.get(SET, "shop")["status"]["updatedReplicas"] == 1
    });

    apply(json!({"readinessProbe": {"httpGet": {"path": "/index.html"}}}));
    let revision = test.wait_set("shop", "Ready")["status"]["stableRevision"].take();
    let pods = [0, 1, 2].map(|index| test.pod_of(&format!("shop-{index}")));
    let selector = format!("cadenza.dev/set=shop,cadenza.dev/revision={}", revision.as_str().unwrap());
    test.wait_for_only(POD, &selector, &pods.each_ref().map(String::as_str));
    test.trace.assert_counts(&[("start v1 shop-0", 1), ("start v1 shop-1", 1), ("start v1 shop-2", 1)]);
}

#[test]
fn helm_kubectl_and_argo_cd_tell_the_truth_at_every_step_of_a_canary() {
    let test = Test::start();
    let chart = tempfile::tempdir().unwrap();
    fs::create_dir(chart.path().join("templates")).unwrap();
    fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}").unwrap();
    let upgrade = |version: &str, update: Value, timeout: &str| {
        let set =
            test.set("shop", &[test.task("app", &serve(version), json!({}))], json!({"replicas": 2, "update": update}));
        fs::write(chart.path().join("templates/set.yaml"), format!("{set:#}")).unwrap();
        let release = ["upgrade", "--install", "shop", chart.path().to_str().unwrap(), "--namespace", &test.namespace];
        try_run("helm", &[&release[..], &["--wait", "--timeout", timeout]].concat()).is_ok()
    };
    let verdicts = || {
        let is_ready = test.try_kubectl(&["wait", "allocset/shop", "--for=condition=Ready", "--timeout=0"]).is_ok();
        (is_ready, argo_cd_health(&test.get(SET, "shop")))
    };
    assert!(upgrade("v1", json!({}), "3m"));
    assert_eq!((test.trace.count("v1 start"), verdicts()), (2, (true, "Healthy".into())));
    assert_eq!(test.ask_set("shop", "promote", "early")["state"], "Refused");

    assert!(!upgrade("v2", json!({"canary": 1, "paused": true}), "3s"));
    test.wait_set("shop", "Paused");
    assert_eq!((test.trace.count("v2 start"), verdicts()), (0, (false, "Suspended".into())));

    assert!(!upgrade("v2", json!({"canary": 1}), "5s"));
    let waiting = test.wait_set("shop", "AwaitingPromotion");
    assert_eq!(condition(&waiting, "Reconciling")["status"], "True");
    assert_eq!((test.trace.count("v2 start"), verdicts()), (1, (false, "Progressing".into())));

    assert_eq!(test.ask_set("shop", "abort", "1")["state"], "Accepted");
    test.wait_set("shop", "Reverted");
    assert!(!upgrade("v2", json!({"canary": 1}), "3s"));
    assert_eq!((test.trace.count("v1 start"), verdicts()), (3, (false, "Degraded".into())));

    std::thread::scope(|scope| {
        let helm = scope.spawn(|| upgrade("v3", json!({"canary": 1}), "3m"));
        test.trace.wait_for("v3 start");
        test.wait_set("shop", "AwaitingPromotion");
        assert!(!helm.is_finished());
        assert_eq!(test.ask_set("shop", "promote", "1")["state"], "Accepted");
        assert!(helm.join().unwrap());
    });
    assert_eq!((test.trace.count("v3 start"), verdicts()), (2, (true, "Healthy".into())));

    assert!(upgrade("v4", json!({"canary": 1, "autoPromote": true}), "3m"));
    assert_eq!((test.trace.count("v4 start"), verdicts()), (2, (true, "Healthy".into())));
}

#[test]
fn a_canary_is_on_record_and_a_choice_that_was_never_carried_out_is_cancelled_with_no_restart() {
    let test = Test::start();
    let apply = |version: &str| {
        let spec = json!({"replicas": 2, "update": {"canary": 1}});
        test.apply(&test.set("shop", &[test.task("app", &serve(version), json!({}))], spec));
    };
    apply("v1");
    test.wait_set("shop", "Ready");

    // What a controller leaves that dies between its choice and the edit.
    let left = json!({"status": {"updating": [{"index": 0, "revision": "abandoned", "serial": 50}]}});
    test.kubectl(&["patch", "allocset/shop", "--subresource=status", "--type=merge", "--patch", &left.to_string()]);
    test.wait_until(SET, "shop", "no choice on record", |set| set["status"]["updating"].is_null());

    apply("v2");
    let status = &test.wait_set("shop", "AwaitingPromotion")["status"];
    let [canary] = &status["updating"].as_array().unwrap()[..] else { panic!("{status}") };
    assert_eq!((&canary["index"], &canary["revision"]), (&json!(1), &status["updateRevision"]));
    assert_eq!((test.trace.count("v1 start"), test.trace.count("v2 start")), (2, 1));
}

#[test]
fn a_deletion_is_on_record_and_one_that_was_never_carried_out_is_cancelled_with_no_restart() {
    let test = Test::start();
    test.apply(&test.set("shop", &[test.task("app", &serve("v1"), json!({}))], json!({"replicas": 2})));
    test.wait_set("shop", "Ready");

    // What a controller leaves that dies before it deletes a replica, which is then wanted again.
    let left = json!({"status": {"removals": [{"index": 1, "serial": 50}]}});
    test.kubectl(&["patch", "allocset/shop", "--subresource=status", "--type=merge", "--patch", &left.to_string()]);
    test.wait_until(SET, "shop", "both to count again", |set| {
        set["status"]["lastSerial"].as_u64() > Some(50) && set["status"]["reason"] == "Ready"
    });
    assert_eq!(test.trace.count("v1 start"), 2);

    test.kubectl(&["scale", "allocset/shop", "--replicas=0"]);
    let status = &test.wait_set("shop", "Ready")["status"];
    let [removal] = &status["removals"].as_array().unwrap()[..] else { panic!("{status}") };
    assert_eq!(removal["index"], 0);
}
