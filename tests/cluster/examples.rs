//! Every file of `examples/` and the manual's first workload, on images made here under the names that they use.
//! The single writer needs a whole cluster, and is in `failover/disks.rs`.

use std::fs;
use std::sync::Once;

use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::*;
use crate::sets::claims::Disks;

pub fn load_images() {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| {
        let folder = tempfile::tempdir().unwrap();
        run("hack/example-images", &[folder.path().to_str().unwrap()]);
        for archive in fs::read_dir(&folder).unwrap() {
            cluster(&["load", archive.unwrap().path().to_str().unwrap()]);
        }
    });
}

/// The test clusters have no DNS, so Services go first, and Allocations get their names as host aliases.
pub fn apply_to(test: &Test, text: &str) {
    load_images();
    let objects: Vec<Value> = serde_saphyr::from_multiple(text).unwrap();
    let (services, others): (Vec<_>, Vec<_>) = objects.into_iter().partition(|object| object["kind"] == "Service");
    let alias =
        |service: Value| json!({"ip": service["spec"]["clusterIP"], "hostnames": [service["metadata"]["name"]]});
    let mut aliases: Vec<_> = services.iter().map(|service| alias(test.apply(service))).collect();
    aliases.retain(|alias| alias["ip"] != "None");
    for mut object in others {
        let place = if object["spec"]["template"].is_object() { "/spec/template/spec" } else { "/spec" };
        if let Some(spec) = object.pointer_mut(place).filter(|spec| spec["tasks"].is_array()) {
            let tasks = spec["tasks"].as_array().unwrap();
            assert!(tasks.iter().all(|task| task["command"].is_array()), "this would ask a public registry");
            spec["pod"]["hostAliases"] = json!(aliases);
        }
        test.apply(&object);
    }
}

fn apply_text(text: &str) -> Test {
    let test = Test::start();
    apply_to(&test, text);
    test
}

pub fn read_example(name: &str) -> String {
    fs::read_to_string(checkout().join(format!("examples/{name}.yaml"))).unwrap()
}

fn apply_example(name: &str) -> Test {
    apply_text(&read_example(name))
}

fn fetch(test: &Test, allocation: &str, task: &str, url: &str) -> String {
    eventually(url, || {
        test.try_kubectl(&["exec", &test.pod_of(allocation), "-c", task, "--", "timeout", "5", "wget", "-qO-", url])
    })
}

#[test]
fn every_example_has_a_test() {
    for file in fs::read_dir(checkout().join("examples")).unwrap() {
        let call = format!("_example({:?})", file.unwrap().path().file_stem().unwrap());
        let tests = [include_str!("examples.rs"), include_str!("failover/disks.rs")];
        assert!(tests.iter().any(|source| source.contains(&call)), "no test has {call}");
    }
}

#[test]
fn the_manuals_first_workload_serves_what_its_prestart_made() {
    let page = include_str!("../../docs/getting-started.md");
    let test = apply_text(page.split_once("<<'YAML'\n").unwrap().1.split_once("\nYAML\n").unwrap().0);
    test.wait_ready(ALLOCATION, "web");
    assert!(fetch(&test, "web", "serve", "http://127.0.0.1:8080").contains("UTC"));
}

#[test]
fn the_demo_completes() {
    let test = apply_example("lifecycle");
    let done = test.wait_phase(ALLOCATION, "lifecycle", "Complete");
    assert_eq!(outcomes(&done), ["Succeeded", "Killed", "Succeeded", "Succeeded", "Succeeded"]);
}

#[test]
fn the_migration_waits_for_a_real_postgresql_and_makes_its_table() {
    let test = apply_example("migration");
    test.wait_ready(ALLOCATION, "shop");
    let count = ["exec", &test.pod_of("shop"), "-c", "migrate", "--", "psql", "-Atc", "SELECT count(*) FROM orders"];
    assert_eq!(test.kubectl(&count), "0\n");
}

#[test]
fn the_proxy_serves_its_app_once_it_is_warm() {
    let test = apply_example("proxy");
    test.wait_ready(ALLOCATION, "proxy");
    assert_eq!(fetch(&test, "proxy", "app", "http://proxy"), "hello\n");
}

#[test]
fn the_batch_job_uploads_its_results() {
    let test = apply_example("batch-upload");
    test.wait_phase(ALLOCATION, "report", "Complete");
    let stored = fetch(&test, "report-store", "store", "http://127.0.0.1:8080/latest");
    assert!(stored.ends_with("part 3 is done\noutcome: Complete \n"), "{stored}");
}

#[test]
fn the_web_service_migrates_a_real_postgresql_once_and_serves() {
    let test = apply_example("web-service");
    test.wait_set("store-front", "Ready");
    assert_eq!(
        test.kubectl(&["logs", "--selector=cadenza.dev/proof-of=store-front", "-c", "migrate"])
            .matches("CREATE TABLE")
            .count(),
        1
    );
    assert_eq!(fetch(&test, "store-front-2", "web", "http://store-front"), "Welcome");
}

#[test]
fn the_stores_followers_copy_what_its_leader_writes() {
    let test = Test::start();
    let _disks = Disks::new(&test, 3);
    let with_class = format!("storageClassName: {}\n        accessModes:", test.namespace);
    apply_to(&test, &read_example("replicated-store").replace("accessModes:", &with_class));
    test.wait_set("journal", "Ready");
    assert!(fetch(&test, "journal-2", "serve", "http://127.0.0.1:8080/journal").starts_with("written in epoch 1\n"));
}

#[test]
fn the_nightly_backup_dumps_a_real_postgresql_and_uploads_its_log_whether_or_not_that_works() {
    let test = apply_example("nightly-backup");
    test.set_suspended(CRON, "backup", true);
    test.wait_ready(ALLOCATION, "backup-store");
    let run = |id: &str, outcome: &str| {
        test.trigger("backup", id);
        let status = test.wait_cron("backup", "its run", |status| status["recent"][0]["trigger"] == id);
        assert_eq!(status["recent"][0]["outcome"], outcome);
        fetch(&test, "backup-store", "store", "http://127.0.0.1:8080/log")
    };
    assert!(run("1", "Complete").ends_with("outcome: Complete \n"));
    assert!(fetch(&test, "backup-store", "store", "http://127.0.0.1:8080/dump").contains("PostgreSQL database dump"));

    let missing = r#"[{"op": "add", "path": "/spec/template/spec/tasks/0/env/-", "value": {"name": "PGDATABASE", "value": "none"}},
        {"op": "replace", "path": "/spec/template/spec/tasks/0/restart", "value": {"attempts": 0}}]"#;
    test.kubectl(&["patch", "cronalloc/backup", "--type=json", "--patch", missing]);
    let log = run("2", "Failed");
    assert!(log.contains("does not exist") && log.ends_with("outcome: Failed dump\n"), "{log}");
}
