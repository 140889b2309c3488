//! Sets under faults that the whole cluster feels: a drain, a controller that is killed, and a node that is cut off.

use serde_json::{Value, json};

use super::writer::{Writer, timings};
use crate::harness::*;
use crate::scripts::*;
use crate::sets::traffic::*;

#[test]
fn a_drain_under_an_ordinary_budget_lets_one_pod_go_at_a_time_and_fails_no_request() {
    let test = Alone::start();
    let [drained, other] = workers();
    let cordon = test.cordon(&other);
    let (web, three) = (web(&test, "v1", json!({})), json!({"replicas": 3}));
    test.apply(&test.set("shop", std::slice::from_ref(&web), three.clone()));
    test.apply(&test.peer(DEPLOYMENT, "peer", &web, three));
    let budget = Kind("policy/v1", "PodDisruptionBudget");
    for app in ["shop", "peer"] {
        let spec = json!({"maxUnavailable": 1, "selector": {"matchLabels": {"app": app}}});
        test.apply(&json!({"apiVersion": budget.0, "kind": budget.1, "metadata": {"name": app}, "spec": spec}));
        test.wait_until(budget, app, "room for one", |it| {
            it["status"]["expectedPods"] == 3 && it["status"]["disruptionsAllowed"] == 1
        });
    }
    cordon.heal();
    let clients = ["shop", "peer"].map(|app| Client::start(&test, app));

    let _cordon = test.cordon(&drained);
    let drain = || {
        drop(test.kubectl(&[
            "drain",
            &drained,
            "--pod-selector=app in (shop,peer)",
            "--delete-emptydir-data",
            "--timeout=3m",
        ]))
    };
    assert_eq!(fewest_serving(&test, "shop", drain), 2);
    clients.iter().for_each(|client| client.assert_served("v1"));
    test.wait_set("shop", "Ready");
    assert_eq!(
        Vec::from_iter(serving(&test, "shop").iter().map(|pod| pod["spec"]["nodeName"].clone())),
        [other.as_str(); 3]
    );
}

#[test]
fn the_migration_runs_once_though_the_controller_is_killed_before_during_and_after_it() {
    let test = Alone::start();
    let apply = |version: &str| {
        let migrate = test.task("migrate", &work_until_touched(version), json!({"hook": "Prestart"}));
        let tasks = [migrate, test.task("app", &serve(&format!("app-{version}")), json!({}))];
        test.apply(&test.set("shop", &tasks, json!({"replicas": 3, "update": {"runOnce": ["migrate"]}})));
    };
    test.trace.touch("v1");
    apply("v1");
    test.wait_set("shop", "Ready");

    apply("v2");
    test.kill_leader();
    test.trace.wait_for("v2 start");
    test.kill_leader();
    test.trace.touch("v2");
    test.trace.wait_for("app-v2 start");
    test.kill_leader();
    test.wait_set("shop", "Ready");
    test.trace.assert_counts(&[("v1 start", 1), ("v2 start", 1), ("app-v1 start", 3), ("app-v2 start", 3)]);
    test.trace.assert_order(&["v2 end", "app-v1 term"]);
}

#[test]
fn a_node_that_is_cut_in_mid_rollout_runs_no_index_twice_and_a_stateful_set_stays_down() {
    let test = Alone::start();
    let [node, other] = workers();
    let writers = ["db-0", "db-1", "db-2", "peer-0"].map(|name| Writer::new(&test, name));
    // Each is ready once the test says so of its version, which holds the rollout where it is wanted.
    let task = |version: &str| {
        let probe = json!({"exec": {"command": ["test", "-e", format!("/trace/shared/{version}")]}, "periodSeconds": 1, "timeoutSeconds": 30});
        merged(Writer::new(&test, "$HOSTNAME").task(json!({"readinessProbe": probe})), json!({"name": "db"}))
    };
    let apply = |version: &str| {
        let tasks =
            [merged(task(version), json!({"killTimeout": "1s", "env": [{"name": "VERSION", "value": version}]}))];
        test.apply(&test.set("db", &tasks, json!({"replicas": 3, "template": {"spec": timings(15, 2)}})));
    };
    let cordon = test.cordon(&other);
    test.trace.touch("v1");
    apply("v1");
    let toleration = json!({"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1});
    let eager = json!({"template": {"spec": {"tolerations": [toleration], "terminationGracePeriodSeconds": 1}}});
    test.apply(&test.peer(STATEFUL_SET, "peer", &task("v1"), eager));
    test.wait_set("db", "Ready");
    writers[3].wait_writing();
    apply("v2");
    writers[2].wait_replaced();
    cordon.heal();

    let _cut = test.cut(&node);
    test.trace.touch("v2");
    let set = test.wait_set("db", "Ready");
    assert_eq!(set["status"]["stableRevision"], set["status"]["updateRevision"]);
    for writer in &writers[..3] {
        writer.wait_running();
        assert_eq!(writer.status()["nodeName"], other);
        assert!(endings(&test.get(ALLOCATION, &writer.name)).contains(&"HeartbeatLost"));
    }

    // Its pod is evicted, and with no kubelet to confirm that, it is never replaced.
    let is_evicted = |pod: &Value| pod["metadata"]["deletionTimestamp"].is_string();
    let stuck = test.wait_until(POD, "peer-0", "its eviction", is_evicted);
    holds_for(std::time::Duration::from_secs(5), "the StatefulSet is down", || {
        test.get(POD, "peer-0")["metadata"]["uid"] == stuck["metadata"]["uid"] && serving(&test, "peer").is_empty()
    });
    assert!(writers.iter().all(|writer| !writer.has_overlapped()));
}
