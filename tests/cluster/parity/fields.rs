//! Every field of Container and PodSpec reaches the pod as it was written, or is accounted for here.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Case, Side};
use crate::harness::*;
use crate::scripts::*;

/// Cadenza gives these their meaning itself, and the other modules compare that.
const TRANSLATED: [&str; 6] =
    ["command", "lifecycle", "livenessProbe", "readinessProbe", "startupProbe", "terminationGracePeriodSeconds"];
/// These are refused with a remedy, as `refusals.yaml` shows.
const REFUSED: [&str; 6] =
    ["containers", "ephemeralContainers", "initContainers", "nodeName", "restartPolicy", "restartPolicyRules"];
/// The test cluster lacks these, and says so.
const TOO_NEW: [&str; 3] = ["evictionResponders", "hostnameOverride", "schedulingGroup"];
/// Cadenza adds entries of its own to these.
const EXTENDED: [&str; 4] = ["env", "schedulingGates", "volumeMounts", "volumes"];

fn every_container_field() -> Value {
    json!({
        "name": "app", "image": BUSYBOX, "imagePullPolicy": "Never", "command": ["true"], "args": ["$(A)", "--"],
        "workingDir": "/tmp", "stdin": true, "stdinOnce": true, "tty": true,
        "env": [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        "envFrom": [{"prefix": "B_", "secretRef": {"name": "b", "optional": true}}],
        "ports": [{"name": "dns", "containerPort": 53, "protocol": "UDP"}],
        "resources": {"requests": {"cpu": "10m"}, "limits": {"memory": "64Mi"}, "claims": [{"name": "gpu"}]},
        "resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}],
        "securityContext": {"runAsUser": 7, "capabilities": {"drop": ["ALL"]}, "procMount": "Default"},
        "terminationMessagePath": "/tmp/why", "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{"name": "data", "mountPath": "/data", "readOnly": true, "mountPropagation": "HostToContainer"}],
        "volumeDevices": [{"name": "disk", "devicePath": "/dev/disk"}],
    })
}

fn every_pod_field(class: &str) -> Value {
    let spread = json!({"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"});
    let near = json!({"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "db"}}});
    json!({
        "activeDeadlineSeconds": 600, "automountServiceAccountToken": false, "enableServiceLinks": false,
        "affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [near]}},
        "dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.1"]},
        "hostAliases": [{"ip": "127.0.0.1", "hostnames": ["db"]}],
        "hostIPC": true, "hostNetwork": true, "hostPID": true, "hostUsers": true, "shareProcessNamespace": false,
        "hostname": "one", "subdomain": "many", "setHostnameAsFQDN": true,
        "imagePullSecrets": [{"name": "login"}], "nodeSelector": {"disk": "fast"}, "os": {"name": "linux"},
        "runtimeClassName": class, "overhead": {"cpu": "5m"},
        "priorityClassName": class, "priority": 5, "preemptionPolicy": "Never",
        "readinessGates": [{"conditionType": "example.com/lb"}],
        "resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "128Mi"}},
        "schedulerName": "other", "schedulingGates": [{"name": "example.com/queue"}],
        "securityContext": {"fsGroup": 5, "supplementalGroups": [6]},
        "serviceAccount": "default", "serviceAccountName": "default",
        "tolerations": [{"key": "busy", "operator": "Exists"}], "topologySpreadConstraints": [spread],
        "volumes": [{"name": "data", "emptyDir": {}}, {"name": "disk", "persistentVolumeClaim": {"claimName": "disk"}}],
    })
}

fn keys(object: &Value) -> impl Iterator<Item = &str> {
    object.as_object().unwrap().keys().map(String::as_str)
}

#[test]
fn the_cases_here_name_every_field_that_the_libraries_know() {
    use k8s_openapi::api::core::v1::{Container, PodSpec};
    let schemas = [schemars::schema_for!(Container), schemars::schema_for!(PodSpec)].map(|schema| schema.to_value());
    let known: BTreeSet<_> = schemas.iter().flat_map(|schema| keys(&schema["properties"])).collect();
    let given = [every_container_field(), every_pod_field("")];
    let named: BTreeSet<_> = given.iter().flat_map(keys).chain(TRANSLATED).chain(REFUSED).chain(TOO_NEW).collect();
    assert_eq!(named, known);
}

#[test]
fn the_api_server_stores_each_field_as_it_does_for_a_plain_pod() {
    let test = Test::start();
    let class = &test.namespace;
    let classes = [
        json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runc", "overhead": {"podFixed": {"cpu": "5m"}}}),
        json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 5, "preemptionPolicy": "Never"}),
    ];
    for object in classes {
        test.apply(&merged(object, json!({"metadata": {"name": class}})));
    }
    let case = Case { pod: every_pod_field(class), ..Case::new("all", "Service", every_container_field()) };
    // Admission learns of a class a moment after it is made.
    eventually("the plain pod", || {
        test.try_apply(&case.manifest(&test, Side::Plain, "all-plain")).map_err(|refusal| refusal.message)
    });
    let stored = case.compare(&test, |twin| {
        let pod = twin.pod();
        let (mut spec, mut app) = (pod["spec"].clone(), container(&pod, "/spec/containers", "app").clone());
        for fields in [&mut spec, &mut app].map(|object| object.as_object_mut().unwrap()) {
            fields.retain(|name, _| !TRANSLATED.contains(&&**name) && !REFUSED.contains(&&**name));
            for (_, list) in fields.iter_mut().filter(|(name, _)| EXTENDED.contains(&name.as_str())) {
                let is_ours = |name: String| name.starts_with("cadenza") || name == "who";
                list.as_array_mut().unwrap().retain(|entry| !is_ours(entry["name"].as_str().unwrap().to_lowercase()));
            }
        }
        (spec, app)
    });
    assert_eq!((&stored.0["hostname"], &stored.1["tty"]), (&json!("one"), &json!(true)));
    test.kubectl(&["delete", "runtimeclass,priorityclass", class]);
}

#[test]
fn a_field_that_the_cluster_lacks_is_named_and_no_pod_runs_without_it() {
    let test = Test::start();
    let file = json!({"name": "A", "valueFrom": {"fileKeyRef": {"volumeName": "data", "path": "env", "key": "A"}}});
    let cases = [
        (json!({"hostnameOverride": "one"}), json!({}), "spec.pod.hostnameOverride"),
        (json!({"schedulingGroup": {"podGroupName": "all"}}), json!({}), "spec.pod.schedulingGroup"),
        (
            json!({"evictionResponders": [{"name": "example.com/drain", "priority": 1}]}),
            json!({}),
            "evictionResponders",
        ),
        (json!({"volumes": [{"name": "data", "emptyDir": {"mode": 448}}]}), json!({}), "volumes.emptyDir.mode"),
        (json!({"volumes": [{"name": "data", "emptyDir": {}}]}), json!({"env": [file]}), "env.valueFrom.fileKeyRef"),
    ];
    for (number, (pod, fields, _)) in cases.iter().enumerate() {
        let tasks = [test.task("app", "mark ran", fields.clone())];
        test.apply(&test.allocation(&format!("a{number}"), json!({"pod": pod, "tasks": tasks})));
    }
    for (number, (.., field)) in cases.iter().enumerate() {
        let refused = test.wait_reason(&format!("a{number}"), "InvalidPod");
        assert_mentions(&refused["status"]["message"], field);
        assert_mentions(&refused["status"]["message"], "feature gate");
    }
    test.wait_for_only(POD, "", &[]);
    test.trace.assert_counts(&[("ran", 0)]);
}
