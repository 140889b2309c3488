//! The set's CRD on a real API server, beside the plugin's offline check.

use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::*;

fn set(name: &str, spec: Value) -> Value {
    let task = |name, fields| merged(json!({"name": name, "image": BUSYBOX, "command": ["true"]}), fields);
    let tasks = [
        task("migrate", json!({"hook": "Prestart"})),
        task("proxy", json!({"hook": "Prestart", "sidecar": true})),
        task("warm", json!({"hook": "Poststart"})),
        task("web", json!({})),
    ];
    let spec = merged(json!({"template": {"spec": {"tasks": tasks}}}), spec);
    json!({"apiVersion": SET.0, "kind": SET.1, "metadata": {"name": name}, "spec": spec})
}

fn claim(name: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})
}

#[test]
fn bad_input_is_refused_at_apply_and_by_validate_with_the_field_and_the_remedy() {
    let test = Test::start();
    let update = |update: Value| json!({"update": update});
    let template = |spec: Value| json!({"template": {"spec": spec}});
    let surge = |spec: Value| merged(update(json!({"maxSurge": "25%"})), spec);
    let variable = json!({"tasks": [{"name": "a", "image": "a", "env": [{"name": "CADENZA_INDEX"}]}]});
    let mut rows = vec![
        (set(&"a".repeat(59), json!({})), "metadata.name", "at most 58"),
        (set("a.b", json!({})), "metadata.name", "use '-'"),
    ];
    let specs = [
        (update(json!({"maxUnavailable": 0})), "spec.update.maxUnavailable", "raise one"),
        (update(json!({"maxUnavailable": "0%", "maxSurge": 0})), "spec.update.maxUnavailable", "raise one"),
        (update(json!({"maxSurge": -1})), "spec.update.maxSurge", "such as 25%"),
        (update(json!({"maxUnavailable": "2"})), "spec.update.maxUnavailable", "such as 25%"),
        (update(json!({"maxUnavailable": "101%"})), "spec.update.maxUnavailable", "such as 25%"),
        (update(json!({"minHealthyTime": "5"})), "spec.update.minHealthyTime", "with a unit"),
        (update(json!({"runOnce": ["web"]})), "spec.update.runOnce", "hook: Prestart"),
        (update(json!({"runOnce": ["migrate", "proxy"]})), "spec.update.runOnce", "not sidecars"),
        (update(json!({"runOnce": ["warm"]})), "spec.update.runOnce", "hook: Prestart"),
        (update(json!({"runOnce": ["other"]})), "spec.update.runOnce", "tasks of the template"),
        (surge(template(json!({"disconnect": {"stopAfter": "30s"}}))), "spec.update.maxSurge", "remove disconnect"),
        (
            surge(json!({"volumeClaimTemplates": [claim("data")]})),
            "spec.update.maxSurge",
            "remove volumeClaimTemplates",
        ),
        (json!({"volumeClaimTemplates": [claim("a"), claim("a")]}), "spec.volumeClaimTemplates", "give each its own"),
        (json!({"volumeClaimTemplates": [claim("A")]}), "spec.volumeClaimTemplates[0].metadata.name", "lower-case"),
        (json!({"serviceName": "a.b"}), "spec.serviceName", "lower-case"),
        (json!({"selector": {"matchLabels": {"a": "b"}}}), "spec.selector", "remove it"),
        (json!({"template": {"metadata": {"labels": {"a": "b"}}}}), "spec.template.metadata", "spec.template.spec.pod"),
        (template(json!({"type": "Batch"})), "spec.template.spec.type", "as an Allocation"),
        (template(json!({"stop": true})), "spec.template.spec.stop", "replicas to 0"),
        (template(json!({"pod": {"hostname": "a"}})), "spec.template.spec.pod.hostname", "remove it"),
        (template(json!({"tasks": []})), "spec.template.spec.tasks", "add a task with no hook"),
        (template(variable), "spec.template.spec.tasks[0].env[0].name", "another name"),
    ];
    rows.extend(specs.map(|(spec, field, remedy)| (set("a", spec), field, remedy)));
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    for (set, field, remedy) in rows {
        std::fs::write(path, set.to_string()).unwrap();
        let by_the_server = test.try_apply(&set).expect_err(field).message;
        let offline = try_run(env!("CARGO_BIN_EXE_kubectl-alloc"), &["validate", "-f", path]).expect_err(field);
        for refusal in [by_the_server, offline] {
            let refusal = Vec::from_iter(refusal.split_whitespace()).join(" ");
            assert!(refusal.contains(field) && refusal.contains(remedy), "{field}, {remedy}: {refusal}");
        }
    }
    let longest = json!({"replicas": 0, "volumeClaimTemplates": [claim("data")], "update": {"maxSurge": "0%"}});
    test.apply(&set(&"a".repeat(58), longest));
    test.wait_set(&"a".repeat(58), "Ready");
}

#[test]
fn a_template_that_only_the_controller_can_refuse_stalls_the_set_which_still_scales() {
    let test = Test::start();
    let set = |fields, replicas: u32| {
        test.set("shop", &[test.task("app", &serve("app"), fields)], json!({"replicas": replicas}))
    };
    test.apply(&set(json!({}), 1));
    test.wait_set("shop", "Ready");
    test.apply(&set(json!({"volumeMounts": [{"name": "missing", "mountPath": "/m"}]}), 2));
    let stalled = test.wait_set("shop", "InvalidSpec");
    assert_mentions(
        &stalled["status"]["message"],
        "spec.template.spec.tasks[0].volumeMounts[1].name: there is no volume",
    );
    test.wait_ready(ALLOCATION, "shop-1");
    test.trace.assert_counts(&[("app start", 2), ("app term", 0)]);
}

#[test]
fn every_crd_installs_with_a_plain_apply_and_the_release_is_far_from_helms_limit() {
    let test = Test::start();
    // Under another group, as a dry run, so that the installed ones stay as Helm wrote them.
    let file = tempfile::NamedTempFile::new().unwrap();
    let crds = run(env!("CARGO_BIN_EXE_cadenza"), &["crd"]).replace("cadenza.dev\n", "cadenza.local\n");
    std::fs::write(&file, crds).unwrap();
    let applied = test.kubectl(&["apply", "--dry-run=server", "-f", file.path().to_str().unwrap()]);
    assert_eq!(applied.matches("cadenza.local created").count(), 3, "{applied}");

    let releases = Api::in_namespace(CONTROLLER_NAMESPACE).list(Kind("v1", "Secret"), "owner=helm,status=deployed");
    let bytes = releases[0]["data"]["release"].as_str().unwrap().len() / 4 * 3;
    assert!(bytes < 512 * 1024, "the release takes {bytes} bytes of 1 MiB");
    assert!(test.kubectl(&["explain", "allocset.spec.update.runOnce"]).contains("once for each revision"));
}
