//! The proof of a release, and the migration that runs once.

use serde_json::{Value, json};

use super::traffic::*;
use crate::harness::*;
use crate::scripts::*;

const REVISION: Kind = Kind("apps/v1", "ControllerRevision");

fn migrate(test: &Test, script: &str) -> Value {
    test.task("migrate", script, json!({"hook": "Prestart", "restart": {"attempts": 0}}))
}

#[test]
fn one_replica_with_no_surge_serves_on_through_each_bad_release_though_a_deployment_does_not() {
    let test = Test::start();
    let from_secret = json!({"env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "late", "key": "key"}}}]});
    let mounts_secret = json!({"volumeMounts": [{"name": "keys", "mountPath": "/keys"}]});
    let cases = [
        ("tag", mistyped_tag(), "true", "container web cannot pull its image"),
        ("variable", from_secret, "true", r#"secret "late" not found"#),
        ("volume", mounts_secret, "true", "has yet to mount the pod's volumes"),
        ("migration", json!({}), "[ -e $SHARED/mended ]", "task migrate failed"),
    ];
    let apply = |name: &str, web: Value, migration: &str, volumes: Value| {
        let spec = json!({"update": {"runOnce": ["migrate"]}, "template": {"spec": {"pod": {"volumes": volumes}}}});
        test.apply(&test.set(name, &[migrate(&test, &format!("{migration} && mark {name} migrated")), web], spec));
    };
    let no_surge = json!({"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}});
    cases.iter().for_each(|(name, ..)| apply(name, web(&test, "v1", json!({})), ":", json!([])));
    test.apply(&test.peer(DEPLOYMENT, "peer", &web(&test, "v1", json!({})), no_surge.clone()));
    let clients = cases.each_ref().map(|(name, ..)| Client::start(&test, name));
    let peer = Client::start(&test, "peer");

    test.apply(&test.peer(DEPLOYMENT, "peer", &web(&test, "v2", mistyped_tag()), no_surge));
    for (name, fields, migration, _) in &cases {
        test.wait_set(name, "Ready");
        apply(
            name,
            web(&test, "v2", fields.clone()),
            migration,
            json!([{"name": "keys", "secret": {"secretName": "late"}}]),
        );
    }
    for ((name, _, _, words), client) in cases.iter().zip(&clients) {
        let stalled = test.wait_set(name, "ProofFailed");
        assert_mentions(&condition(&stalled, "Stalled")["message"], words);
        assert_eq!(stalled["status"]["waitingFor"], format!("{name}-once"));
        client.assert_served("v1");
        test.trace.assert_counts(&[(&format!("start v1 {name}-0"), 1), (&format!("{name} migrated"), 1)]);
    }
    eventually("the Deployment to fail a call", || (peer.failures() > 0).then_some(()).ok_or("none".into()));

    // Each goes on once its cause has been removed.
    test.kubectl(&["create", "secret", "generic", "late", "--from-literal=key=value"]);
    test.trace.touch("mended");
    assert_eq!(test.ask_set("migration", "restart", "again")["state"], "Accepted");
    for name in ["variable", "migration"] {
        test.wait_set(name, "Ready");
        test.trace.assert_counts(&[(&format!("start v2 {name}-0"), 1), (&format!("{name} migrated"), 2)]);
    }
}

#[test]
fn the_migration_runs_once_for_each_revision_with_its_sidecar_in_a_pod_that_never_serves() {
    let test = Test::start();
    let apply = |version: &str, replicas: u32| {
        let proxy = test.task("proxy", &serve("proxy-$CADENZA_INDEX"), json!({"hook": "Prestart", "sidecar": true}));
        let script =
            format!("mark {version} $CADENZA_SET migrates; until [ -e $SHARED/{version} ]; do sleep 0.1; done");
        let after = json!({"after": [{"task": "migrate", "state": "Succeeded"}]});
        let tasks = [proxy, migrate(&test, &script), test.task("app", &serve(version), after)];
        let spec = json!({"replicas": replicas, "update": {"runOnce": ["migrate"]}, "revisionHistoryLimit": 1});
        test.apply(&test.set("shop", &tasks, spec));
    };
    apply("v1", 3);
    test.trace.wait_for("v1 shop migrates");
    test.trace.wait_for("proxy- start");
    let (set, pod) = (test.wait_set("shop", "Proving"), test.get(POD, &test.pod_of("shop-once")));
    assert_eq!((&pod["metadata"]["labels"]["app"], serving(&test, "shop").len()), (&json!("shop"), 0));
    assert_eq!(pod["metadata"]["ownerReferences"][1]["uid"], set["metadata"]["uid"]);
    test.wait_for_only(POD, set["status"]["selector"].as_str().unwrap(), &[]);
    test.wait_for_only(ALLOCATION, "", &["shop-once"]);

    for (version, replicas) in [("v1", 3), ("v1", 4), ("v2", 2), ("v1", 2)] {
        test.trace.touch(version);
        apply(version, replicas);
        test.wait_set("shop", "Ready");
    }
    test.trace.assert_counts(&[("v1 shop migrates", 1), ("v2 shop migrates", 1), ("v1 start", 6), ("v2 start", 2)]);
    test.trace.assert_order(&["v2 shop migrates", "v2 start"]);

    test.trace.touch("v3");
    apply("v3", 0);
    test.wait_set("shop", "Ready");
    eventually("the history to be cut", || {
        let mut numbers = Vec::from_iter(test.list(REVISION, "").iter().map(|it| it["revision"].as_i64().unwrap()));
        numbers.sort_unstable();
        (numbers == [3, 4]).then_some(()).ok_or(format!("{numbers:?}"))
    });
}

#[test]
fn the_proof_gives_way_to_a_quota_a_limit_range_and_the_replicas_anti_affinity() {
    let full = Test::start();
    let [counted, ranged, spread] = [(); 3].map(|()| full.sibling());
    let object = |kind, spec| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "policy"}, "spec": spec});
    for (test, resource) in [(&full, "pods"), (&counted, "count/allocations.cadenza.dev")] {
        test.apply(&object("ResourceQuota", json!({"hard": {resource: 2}})));
        test.wait_until(Kind("v1", "ResourceQuota"), "policy", "a count", |quota| quota["status"]["used"].is_object());
    }
    ranged.apply(&object("LimitRange", json!({"limits": [{"type": "Container", "min": {"memory": "32Mi"}}]})));
    let term = json!({"labelSelector": {"matchLabels": {"app": "shop"}}, "topologyKey": "kubernetes.io/hostname"});
    let one_on_each_node =
        json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    let cases = [
        (&full, json!({}), "skipsImages"),
        (&counted, json!({}), "skipsImages"),
        (&ranged, json!({}), "keepsResources"),
        (&spread, one_on_each_node, "evadesAntiAffinity"),
    ];

    for version in ["v1", "v2"] {
        for (test, pod, _) in &cases {
            let app = test.task("app", &serve(version), json!({"resources": {"requests": {"memory": "40Mi"}}}));
            test.apply(&test.set("shop", &[app], json!({"replicas": 2, "template": {"spec": {"pod": pod}}})));
        }
        cases.iter().for_each(|(test, ..)| drop(test.wait_set("shop", "Ready")));
    }
    for (test, _, concession) in &cases {
        assert_eq!(test.get(SET, "shop")["status"]["rollout"][concession], true, "{concession}");
        let is_skipped = test.list(EVENT, "").iter().any(|event| event["reason"] == "ProofSkipped");
        assert_eq!((is_skipped, test.trace.count("v2 start")), (*concession == "skipsImages", 2));
    }
}
