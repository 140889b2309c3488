//! The chart and the controller as an operator meets them.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::*;

fn helm(arguments: &[&str]) -> Result<String, String> {
    try_run("helm", &[arguments, &["--namespace", CONTROLLER_NAMESPACE]].concat())
}

/// Puts the release back as the other tests expect it.
struct Reinstall(String);

impl Drop for Reinstall {
    fn drop(&mut self) {
        let upgrade =
            ["upgrade", "--install", "cadenza", "charts/cadenza", "--reset-values", "--force-conflicts", "--wait"];
        let result = helm(&[&upgrade[..], &["--set-json", &self.0]].concat());
        assert!(result.is_ok() || std::thread::panicking(), "{result:?}");
    }
}

#[test]
fn a_packaged_chart_installs_upgrades_rolls_back_and_uninstalls_under_a_running_allocation() {
    let test = Alone::start();
    let values = Reinstall(helm(&["get", "values", "cadenza", "--output=json"]).unwrap().trim().into());
    let folder = tempfile::tempdir().unwrap();
    run("helm", &["package", "charts/cadenza", "--destination", folder.path().to_str().unwrap()]);
    let package = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    let package = package.to_str().unwrap();
    for node in cluster(&["nodes", "--all"]).lines() {
        let tag = "ctr --namespace k8s.io images tag --force cadenza.local/cadenza:dev cadenza.local/cadenza:next";
        cluster(&[vec!["node-exec", node], tag.split(' ').collect()].concat());
    }
    let service = |name| {
        let tasks = [test.task("app", &serve(name), json!({})), poststop(&test)];
        test.apply(&test.allocation(name, json!({"disconnect": {"stopAfter": "30s"}, "tasks": tasks})));
        test.wait_ready(ALLOCATION, name)
    };
    service("old");
    // An answer shows that a controller is at work, and that it and the pod still understand each other.
    let assert_served = |id| assert_mentions(&test.request_restart("old", id, ",task=last")["message"], "not running");

    helm(&["uninstall", "cadenza", "--wait"]).unwrap();
    helm(&["install", "cadenza", package, "--wait", "--force-conflicts", "--set-json", &values.0]).unwrap();
    assert_served("installed");
    helm(&["test", "cadenza"]).unwrap();
    helm(&["upgrade", "cadenza", package, "--wait", "--reuse-values", "--set", "image.tag=next"]).unwrap();
    Api::in_namespace(CONTROLLER_NAMESPACE).wait_until(DEPLOYMENT, "cadenza", "one version", |deployment| {
        deployment["status"]["replicas"] == deployment["status"]["updatedReplicas"]
            && deployment["status"]["replicas"] == deployment["spec"]["replicas"]
    });
    assert_served("upgraded");
    helm(&["rollback", "cadenza", "--wait"]).unwrap();
    assert_served("rolled-back");
    helm(&["uninstall", "cadenza", "--wait"]).unwrap();
    assert_eq!(test.get(ALLOCATION, "old")["status"]["epoch"], 1);
    assert_eq!(test.trace.lines(), ["old start"]);

    // As the manual says.
    test.kubectl(&["delete", "pod", "-l", "cadenza.dev/allocation=old"]);
    test.kubectl(&["patch", "alloc", "old", "--type=merge", "-p", r#"{"metadata":{"finalizers":null}}"#]);
    test.kubectl(&["delete", "alloc", "old"]);
    test.kubectl(&["delete", "role,rolebinding", "-l", "cadenza.dev/grant"]);
    assert_eq!(test.trace.lines(), ["old start", "old term", "last Stopped"]);
}

#[test]
fn with_chosen_namespaces_only_those_are_served_and_the_metrics_of_single_objects_can_be_off() {
    let test = Alone::start();
    let other = test.sibling();
    let _confined =
        test.set_chart_values(&json!({"namespaces": [test.namespace], "objectMetrics": {"enabled": false}}));
    for test in [&other, &test] {
        let gate = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "kube-root-ca.crt"});
        let spec = json!({"type": "Batch", "waitFor": [gate], "tasks": [test.task("app", "true", json!({}))]});
        test.apply(&test.allocation("a", spec));
    }
    test.wait_phase(ALLOCATION, "a", "Complete");
    assert_eq!(other.get(ALLOCATION, "a")["status"]["observedGeneration"], -1);

    let leader = Api::in_namespace(CONTROLLER_NAMESPACE).get(POD, &test.leader());
    let address = std::net::SocketAddr::new(leader["status"]["podIP"].as_str().unwrap().parse().unwrap(), 8080);
    let url = format!("http://{address}/metrics");
    let node = leader["spec"]["nodeName"].as_str().unwrap();
    let metrics = cluster(&["node-exec", node, "/cadenza-test/bin/busybox", "wget", "-qO-", &url]);
    for line in ["cadenza_leader 1", "cadenza_allocations{phase=\"Complete\"} 1", "cadenza_gate_wait_seconds_count 1"] {
        assert!(metrics.lines().any(|metric| metric == line), "no {line} in {metrics}");
    }
    assert!(!metrics.contains("allocation=\"a\""), "{metrics}");
}

fn lua_literal(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    match value {
        Value::Object(map) => {
            table(map.iter().map(|(key, field)| format!("[{key:?}]={}", lua_literal(field))).collect())
        }
        Value::Array(list) => table(list.iter().map(lua_literal).collect()),
        Value::Null => "nil".into(),
        scalar => scalar.to_string(),
    }
}

pub fn argo_cd_health(allocation: &Value) -> String {
    let object =
        json!({"metadata": {"generation": allocation["metadata"]["generation"]}, "status": allocation["status"]});
    let script =
        format!("obj = {} io.write(dofile('charts/cadenza/files/argocd-health.lua').status)", lua_literal(&object));
    run("lua5.1", &["-e", &script])
}

#[test]
fn helm_kubectl_and_argo_cd_judge_an_allocation_by_its_conditions() {
    let test = Test::start();
    let install = |name: &str, spec: Value, timeout: &str| {
        let chart = tempfile::tempdir().unwrap();
        fs::create_dir(chart.path().join("templates")).unwrap();
        fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: one, version: 1.0.0}").unwrap();
        fs::write(chart.path().join("templates/one.yaml"), format!("{:#}", test.allocation(name, spec))).unwrap();
        let chart = chart.path().to_str().unwrap();
        let result =
            try_run("helm", &["install", name, chart, "--namespace", &test.namespace, "--wait", "--timeout", timeout]);
        (result, test.get(ALLOCATION, name))
    };
    let one = |script: &str| json!([test.task("app", script, json!({}))]);
    let judge = |name, spec, timeout| {
        let (result, allocation) = install(name, spec, timeout);
        format!(
            "{} {} {}",
            result.is_ok(),
            allocation["status"]["phase"].as_str().unwrap(),
            argo_cd_health(&allocation)
        )
    };
    assert_eq!(judge("service", json!({"tasks": one(&serve("app"))}), "3m"), "true Running Healthy");
    test.kubectl(&["wait", "allocation/service", "--for=condition=Ready", "--timeout=0"]);
    assert_eq!(judge("batch", json!({"type": "Batch", "tasks": one("sleep 3")}), "3m"), "true Complete Healthy");
    test.kubectl(&["wait", "allocation/batch", "--for=condition=Complete", "--timeout=0"]);
    assert_eq!(judge("stopped", json!({"stop": true, "tasks": one("true")}), "3m"), "true Stopped Suspended");
    let nowhere = json!({"nodeSelector": {"no": "such"}});
    assert_eq!(judge("pending", json!({"pod": nowhere, "tasks": one("true")}), "3s"), "false Pending Progressing");

    let (result, _) = install("failed", no_second_chance(json!({"tasks": one("exit 1")})), "3s");
    assert!(result.is_err());
    assert_eq!(argo_cd_health(&test.wait_phase(ALLOCATION, "failed", "Failed")), "Degraded");
    assert_eq!(argo_cd_health(&test.patch(ALLOCATION, "failed", &json!({"spec": {"stop": true}}))), "Progressing");
}
