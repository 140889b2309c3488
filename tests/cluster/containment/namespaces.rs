//! One namespace's trouble is no other's.

use std::net::SocketAddr;
use std::time::Duration;

use serde_json::{Value, json};

use super::{ROLE, service, unscheduled};
use crate::harness::*;
use crate::scripts::*;

#[test]
fn a_new_allocation_does_not_wait_behind_namespaces_whose_webhooks_hang() {
    const EACH: usize = 50;
    let test = Test::start();
    let stuck = [test.sibling(), test.sibling()];
    let hang = |_: &Value| {
        std::thread::sleep(Duration::from_secs(600));
        None
    };
    let _webhooks = stuck.each_ref().map(|namespace| Webhook::start(namespace, hang));
    let names = || (0..EACH).map(|number| format!("a{number}"));
    names().for_each(|name| stuck.iter().for_each(|namespace| drop(namespace.apply(&unscheduled(namespace, &name)))));

    test.apply(&unscheduled(&test, "new"));
    test.pod_of("new");
    // In one line for all, it would have come after the first try of every one of them.
    for namespace in &stuck {
        let untried =
            namespace.list(ALLOCATION, "").iter().filter(|object| object["status"]["reason"].is_null()).count();
        assert!(untried > EACH / 3, "only {untried} had not yet been tried");
    }
}

fn leaders_metrics(test: &Alone) -> String {
    let leader = Api::in_namespace(CONTROLLER_NAMESPACE).get(POD, &test.leader());
    let address = SocketAddr::new(leader["status"]["podIP"].as_str().unwrap().parse().unwrap(), 8080);
    let (node, url) = (leader["spec"]["nodeName"].as_str().unwrap(), format!("http://{address}/metrics"));
    cluster(&["node-exec", node, "/cadenza-test/bin/busybox", "wget", "-qO-", &url])
}

#[test]
fn a_chosen_namespace_that_is_missing_is_named_and_the_others_are_served_across_a_restart() {
    let test = Alone::start();
    let lost = test.sibling();
    let _chosen = test.set_chart_values(&json!({"namespaces": [test.namespace, lost.namespace]}));
    let (namespace, account) = (Kind("v1", "Namespace"), Kind("v1", "ServiceAccount"));
    let named = |kind: Kind, name: &str| json!({"apiVersion": kind.0, "kind": kind.1, "metadata": {"name": name}});
    let binding = Kind(ROLE.0, "RoleBinding");
    let rights = [ROLE, binding].map(|kind| {
        merged(lost.get(kind, "cadenza-controller"), json!({"metadata": null})).as_object().unwrap().clone()
    });
    test.delete(namespace, &lost.namespace);
    for name in ["gone", "younger"] {
        test.apply(&named(account, name));
        test.apply(&service(&test, name, json!({"pod": {"serviceAccountName": name}})));
    }
    ["gone", "younger"].iter().for_each(|name| drop(test.wait_ready(ALLOCATION, name)));
    test.wait_gone(namespace, &lost.namespace);

    let stopped = test.stop_controller();
    ["gone", "younger"].iter().for_each(|name| test.delete(account, name));
    test.apply(&named(account, "younger"));
    stopped.heal();
    test.apply(&unscheduled(&test, "new"));
    test.pod_of("new");
    for name in ["gone", "younger"] {
        assert_mentions(&test.wait_reason(name, "ReportsStopped")["status"]["message"], "was deleted");
    }
    let wait_for_metric = |name: &str, value: u8| {
        let line = format!("cadenza_namespace_unserved{{name=\"{name}\"}} {value}");
        eventually(&line, || Some(leaders_metrics(&test)).filter(|all| all.contains(&line)).ok_or("none".into()))
    };
    wait_for_metric(&lost.namespace, 1);
    wait_for_metric(&test.namespace, 0);
    let log = run("kubectl", &["logs", "--namespace", CONTROLLER_NAMESPACE, &test.leader()]);
    assert!(log.contains(&format!("cannot serve namespace {}", lost.namespace)), "{log}");

    // It comes back with the rights of a chart that lets the controller watch no ServiceAccounts.
    test.apply(&named(namespace, &lost.namespace));
    for mut right in rights.map(Value::from) {
        right["metadata"] = json!({"name": "cadenza-controller"});
        let rules = right.get_mut("rules").and_then(Value::as_array_mut).into_iter().flatten();
        rules.filter(|rule| rule["resources"][0] == "serviceaccounts").for_each(|rule| rule["verbs"] = json!(["get"]));
        lost.apply(&right);
    }
    lost.apply(&unscheduled(&lost, "back"));
    lost.pod_of("back");
    wait_for_metric(&lost.namespace, 0);
}
