//! What the chart renders, refuses and grants.

use serde_json::{Value, json};

use crate::harness::{Kind, Test, checkout, eventually, try_run};

fn render(values: &Value) -> Result<Vec<Value>, String> {
    let template = ["template", "trial", "charts/cadenza", "--kube-version=1.34.0", "--no-hooks"];
    let text =
        try_run("helm", &[&template[..], &["--set=crds.install=false", "--set-json", &values.to_string()]].concat())?;
    Ok(serde_saphyr::from_multiple(&text).unwrap())
}

#[test]
fn a_bad_value_is_refused_by_name() {
    let gate = |group: &str, resource: &str| json!({"gates": {"extraKinds": [{"group": group, "resource": resource}]}});
    for (values, complaint) in [
        (json!({"replicaCount": 1}), "replicaCount"),
        (json!({"image": {"tags": "1"}}), "tags"),
        (json!({"log": {"level": "loud"}}), "/log/level"),
        (json!({"imageLookup": {"pullSecretNames": ["a"]}}), "set imageLookup.readPullSecrets=true"),
        (gate("", "secrets"), "gates.extraKinds[0]: gates may not watch Secrets"),
        (gate("*", "secrets"), "gates.extraKinds[0]: a wildcard"),
        (gate("apps", "*"), "gates.extraKinds[0]: a wildcard"),
        (gate("", "nodes/proxy"), "gates.extraKinds[0]: give a group"),
    ] {
        let error = render(&values).expect_err(&values.to_string());
        assert!(error.contains(complaint), "{values}: {error}");
    }
}

#[test]
fn the_dashboard_arrives_whole_and_an_earlier_releases_values_still_render() {
    let objects = render(&json!({"dashboard": {"enabled": true}})).unwrap();
    let map = objects.iter().find(|object| object["metadata"]["labels"]["grafana_dashboard"] == "1").unwrap();
    assert_eq!(map["data"]["cadenza.json"], include_str!("../../charts/cadenza/files/dashboard.json"));
    // As with `helm upgrade --reuse-values`.
    let earlier = json!(render(&json!({"dashboard": null, "objectMetrics": null})).unwrap());
    assert!(!earlier.to_string().contains("--no-object-metrics"));
}

#[test]
fn the_readme_describes_every_value() {
    let read = |name| std::fs::read_to_string(checkout().join("charts/cadenza").join(name)).unwrap();
    let readme = read("README.md");
    let schema: Value = serde_json::from_str(&read("values.schema.json")).unwrap();
    for (name, property) in schema["properties"].as_object().unwrap().iter().filter(|(name, _)| *name != "global") {
        let paths = match property["properties"].as_object() {
            Some(children) => children.keys().map(|child| format!("{name}.{child}")).collect(),
            None => vec![name.clone()],
        };
        for path in paths {
            assert!(readme.contains(&format!("`{path}`")), "the README lacks {path}");
        }
    }
}

#[test]
fn chosen_namespaces_leave_only_cluster_scoped_kinds_cluster_wide() {
    let objects = render(&json!({"namespaces": ["a"], "imageLookup": {"readPullSecrets": true}})).unwrap();
    let role = objects
        .iter()
        .find(|object| object["kind"] == "ClusterRole" && object["metadata"]["name"] == "trial-cadenza-controller");
    let rules = role.unwrap()["rules"].as_array().unwrap();
    let resources = rules.iter().flat_map(|rule| rule["resources"].as_array().unwrap()).filter_map(Value::as_str);
    let expected = ["customresourcedefinitions", "namespaces", "nodes", "subjectaccessreviews"];
    assert_eq!(std::collections::BTreeSet::from_iter(resources), expected.into());
}

#[test]
fn with_every_option_on_the_api_server_accepts_it_at_the_restricted_level() {
    let test = Test::start();
    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}});
    test.patch(Kind("v1", "Namespace"), &test.namespace, &restricted);
    let values = json!({
        "crds": {"install": false},
        "namespaces": [test.namespace],
        "imagePullSecrets": [{"name": "mirror"}],
        "supervisor": {"pullSecret": "mirror"},
        "imageLookup": {"readPullSecrets": true, "pullSecretNames": ["mirror"], "caConfigMap": "authorities"},
        "networkPolicy": {"enabled": true, "metricsFrom": [{"podSelector": {}}]},
        "priorityClassName": "system-cluster-critical",
    });
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().to_str().unwrap();
    let template = ["template", "trial", "charts/cadenza", "--kube-version=1.34.0", "--output-dir", folder];
    try_run("helm", &[&template[..], &["-n", &test.namespace, "--set-json", &values.to_string()]].concat()).unwrap();
    // The pod of `helm test` is admitted only if its ServiceAccount exists.
    test.kubectl(&["create", "serviceaccount", "trial-cadenza-test"]);
    test.kubectl(&["apply", "--server-side", "--dry-run=server", "--warnings-as-errors", "--recursive", "-f", folder]);
}

#[test]
fn viewers_read_allocations_and_editors_write_all_but_their_status() {
    let test = Test::start();
    for role in ["view", "edit", "admin"] {
        test.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role]);
        for kind in ["allocations.cadenza.dev", "cronallocations.cadenza.dev"] {
            let may = |verb: &str, subresource: &str| {
                test.try_kubectl(&["auth", "can-i", verb, kind, "--subresource", subresource, "--as", role]).map(drop)
            };
            eventually("the grant", || may("watch", ""));
            assert_eq!(may("create", "").is_ok(), role != "view", "{role}");
            assert!(may("patch", "status").is_err(), "{role}");
        }
    }
}

#[test]
fn heartbeats_get_the_charts_flow_schema_and_others_leader_elections_do_not() {
    let test = Test::start();
    let schema = test.get(Kind("flowcontrol.apiserver.k8s.io/v1", "FlowSchema"), "cadenza-leases");
    let uid = schema["metadata"]["uid"].as_str().unwrap();
    let account = format!("--as=system:serviceaccount:{}:default", test.namespace);
    // Requests are classified before they are authorized, and a refusal's log shows its headers.
    let headers = |kind| test.try_kubectl(&["get", kind, "any", &account, "-v=8"]).unwrap_err();
    assert!(headers("lease").contains(uid));
    assert!(!headers("configmap").contains(uid));

    let lease = |namespace: &str| format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/any");
    let update = |account: &str, namespace| {
        test.try_kubectl(&["replace", "--raw", &lease(namespace), "--filename=/dev/null", account, "-v=8"]).unwrap_err()
    };
    let others = update(&account, &test.namespace);
    assert!(others.contains("Flowschema-Uid") && !others.contains(uid), "{others}");
    assert!(update("--as=system:serviceaccount:cadenza-system:cadenza", "cadenza-system").contains(uid));

    // kubectl reads an object before it patches it.
    test.apply(&json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "any"}}));
    test.kubectl(&["create", "role", "reader", "--verb=get", "--resource=leases"]);
    test.kubectl(&["create", "rolebinding", "reader", "--role=reader", "--group=system:serviceaccounts"]);
    let patch = eventually("a patch to be sent", || {
        let log = test.try_kubectl(&["patch", "lease", "any", "--patch={}", &account, "-v=8"]).unwrap_err();
        log.split_once(r#"verb="PATCH""#).map(|(_, rest)| rest.to_owned()).ok_or_else(|| log.clone())
    });
    assert!(patch.contains(uid), "{patch}");
}
